"""Finds the Gatewright that the Helm chart has deployed, and the settings that its installer runs with."""

from dataclasses import dataclass

from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.errors import GatewrightError
from gatewright.model.names import INSTANCE_LABEL, Names
from gatewright.model.objects import Json, Ref, dig, labels_of, name_of, namespace_of
from gatewright.model.profiles import with_profile
from gatewright.model.registry.rights import RIGHTS
from gatewright.model.settings import Settings
from gatewright.runtime.config import PREFIX, parse_config

CHART_LABEL = "app.kubernetes.io/name=gatewright"

_CONFIG_KEY = "config.yaml"
# These settings, and all that start with `nats_`, apply only inside the pods. `credential_commands` is among them
# because a cluster's ConfigMap must not choose the programs that run on this machine.
_IN_POD = ("charts", "schema_dir", "http", "chart_pull", "credential_commands")


@dataclass(frozen=True)
class Deployed:
    namespace: str
    config_map: str
    release: str
    version: str
    values: Json
    unknown: list[str]  # settings of another version of Gatewright
    workloads: dict[str, Json]  # the Deployments, by component

    @property
    def selector(self) -> str:
        return f"{CHART_LABEL},{INSTANCE_LABEL}={self.release}"

    @property
    def accounts(self) -> dict[str, Ref]:
        """By service."""
        at = ("spec", "template", "spec", "serviceAccountName")
        return {
            service: Ref("v1", "ServiceAccount", self.namespace, dig(each, *at, default="default"))
            for service, each in sorted(self.workloads.items())
            if service in RIGHTS or service == "all"
        }


async def find_deployed(kube: Kube, namespace: str, *, elsewhere_too: bool) -> Deployed | None:
    """Raises `Forbidden` when we may not look in `namespace`."""
    found = await config_maps(kube, namespace)
    if not found and elsewhere_too:
        try:
            found = await config_maps(kube)
        except Forbidden:
            return None
    if not found:
        return None
    if len(found) > 1:
        places = ", ".join(sorted(f"{namespace_of(each)}/{name_of(each)}" for each in found))
        raise GatewrightError(
            f"Gatewright is deployed more than once, with the settings in {places}",
            "Choose one with --namespace, or uninstall the others.",
        )
    config, labels = found[0], labels_of(found[0])
    home, release = namespace_of(config), labels.get(INSTANCE_LABEL, "")
    workloads = await _workloads(kube, home, release)
    values = settings_in(config) | _variables(workloads.get("installer") or workloads.get("all"))
    return Deployed(
        namespace=home,
        config_map=name_of(config),
        release=release,
        version=labels.get("app.kubernetes.io/version", ""),
        values={"namespace": home} | {key: value for key, value in values.items() if _applies_here(key)},
        unknown=sorted(values.keys() - Settings.model_fields.keys()),
        workloads=workloads,
    )


def settings_in(config: Json) -> Json:
    return parse_config(config["data"][_CONFIG_KEY], f"ConfigMap {namespace_of(config)}/{name_of(config)}")


def controller_name_in(config: Json) -> str:
    return str(with_profile(settings_in(config)).get("controller_name", Names().controller_name))


async def config_maps(kube: Kube, namespace: str = "") -> list[Json]:
    """One for each Gatewright that the chart has deployed."""
    maps = await kube.list_all(Ref("v1", "ConfigMap", namespace, ""), labels=CHART_LABEL)
    return [each for each in maps if dig(each, "data", _CONFIG_KEY) is not None]


async def _workloads(kube: Kube, namespace: str, release: str) -> dict[str, Json]:
    try:
        of = Ref("apps/v1", "Deployment", namespace, "")
        found = await kube.list_all(of, labels=f"{CHART_LABEL},{INSTANCE_LABEL}={release}")
    except Forbidden:
        return {}
    return {labels_of(each).get("app.kubernetes.io/component", name_of(each)): each for each in found}


def _variables(deployment: Json | None) -> Json:
    """Settings that the pod gets as variables, which beat its file."""
    container = dig(deployment, "spec", "template", "spec", "containers", default=[{}])[0]
    given = {each["name"]: each["value"] for each in container.get("env") or [] if each.get("value")}
    named = {name.removeprefix(PREFIX).lower(): value for name, value in given.items() if name.startswith(PREFIX)}
    return {key: value for key, value in named.items() if key in Settings.model_fields}


def _applies_here(key: str) -> bool:
    return key in Settings.model_fields and key not in _IN_POD and not key.startswith("nats_")
