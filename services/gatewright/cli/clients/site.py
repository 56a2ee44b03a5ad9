"""The cluster that a command is about, with the settings that apply to it."""

from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from gatewright.cli.clients.deployed import Deployed, find_deployed
from gatewright.cli.clients.kube import open_kube
from gatewright.cli.terminal import note
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.api.inheritance import effective
from gatewright.model.errors import GatewrightError
from gatewright.model.names import Names
from gatewright.model.objects import Json, dig, name_of
from gatewright.model.privacy.private import private_in
from gatewright.model.privacy.private_settings import public_names
from gatewright.model.privacy.redact import OF_THE_CLUSTER, Memory
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.model.settings import Settings
from gatewright.model.wording import listed
from gatewright.runtime.config import load_settings
from gatewright.runtime.hosted import hosted_access, secret_name

THIS_MACHINE = "this machine"


@dataclass(frozen=True)
class Address:
    """The flags that say where to look."""

    cluster: str | None
    namespace: str | None
    context: str | None
    kubeconfig: str | None
    config: Path | None


@dataclass(frozen=True)
class Site:
    name: str
    kube: Kube
    management: Kube
    settings: Settings  # this machine's, over the deployed ones
    own_settings: Settings  # this machine's alone; they say how to reach the console
    deployed: Deployed | None
    names: Names  # the profile's at first, and the cluster's own after `enter`
    notes: list[str] = field(default_factory=list)

    @property
    def hosted(self) -> bool:
        return self.name != self.settings.cluster_name

    @property
    def settings_origin(self) -> str:
        return f"ConfigMap {self.deployed.namespace}/{self.deployed.config_map}" if self.deployed else THIS_MACHINE

    def print_notes(self) -> None:
        for text in self.notes:
            note(f"note: {text}")

    async def has_installation_crd(self) -> bool:
        return await self.management.serves(INSTALLATION.api_versions[0], INSTALLATION.plural)

    async def installation(self, *, required: bool = True) -> Json | None:
        """The Installation with the spec that applies, which includes what it inherits from a Fleet."""
        found = await self.stored_installation(required=required)
        return found and effective(found)

    async def stored_installation(self, *, required: bool = True) -> Json | None:
        """With `required`, a hosted cluster must have one. One with a kubeconfigSecretRef is never the local one."""
        found = await self.management.get(INSTALLATION.ref(self.name))
        if found is None and self.hosted and required:
            others = await self.management.list_all(INSTALLATION.ref(), metadata_only=True)
            names = list(dict.fromkeys([self.settings.cluster_name, *sorted(map(name_of, others))]))
            cause = f"there is no cluster named {self.name[:253]}"
            raise GatewrightError(cause, f"Choose one of: {listed(names, 10)}.")
        return None if not found or (secret_name(found) and not self.hosted) else found

    async def kubernetes_version(self) -> str:
        return str(dig(await self.kube.read("/version"), "gitVersion", default=""))


@asynccontextmanager
async def open_management(address: Address) -> AsyncIterator[Site]:
    """The site before a hosted cluster is contacted: its `kube` is still the management cluster's."""
    flags = {"namespace": address.namespace}
    own, notes = load_settings(flags, address.config), list[str]()
    async with open_kube(address.context, address.kubeconfig) as kube:
        try:
            deployed = await find_deployed(kube, own.namespace, elsewhere_too="namespace" not in own.model_fields_set)
        except Forbidden:
            deployed = None
            notes.append(
                f"You may not list ConfigMaps in namespace {own.namespace}, so any deployed settings are unknown "
                "and this machine's apply."
            )
        settings = load_settings(flags, address.config, base=deployed.values) if deployed else own
        if deployed:
            notes += _differences(deployed, settings)
        yield Site(address.cluster or settings.cluster_name, kube, kube, settings, own, deployed, settings.names, notes)


@asynccontextmanager
async def enter(site: Site, installation: Json | None = None) -> AsyncIterator[Site]:
    """The site with its own cluster's client. `installation` stands in for the stored one."""
    if not site.hosted:
        with suppress(Forbidden):  # whoever may only look at Gateways gets the profile's names
            installation = installation or await site.installation()
        yield replace(site, names=site.settings.names_for(installation))
        return
    installation = installation or await site.installation() or {}
    access = partial(hosted_access, site.management, site.settings, installation, read_only=False)
    async with Kube(access, site.management.manager) as kube:
        yield replace(site, kube=kube, names=site.settings.names_for(installation))


def _differences(deployed: Deployed, settings: Settings) -> list[str]:
    notes = []
    if deployed.unknown:
        notes.append(
            f"The deployed settings have {', '.join(deployed.unknown)}, which this `gatewright` does not know. "
            f"Use the deployed version, {deployed.version}."
        )
    try:
        theirs = Settings.model_validate(deployed.values)
    except ValueError:  # this machine's settings override a value with which the pods cannot start
        return [*notes, f"The settings in ConfigMap {deployed.namespace}/{deployed.config_map} are not valid."]
    local = ("charts", "schema_dir", "http", "log_level", "lease_seconds", "credential_commands")
    changed = [
        key
        for key, value in settings
        if value != getattr(theirs, key) and key not in local and not key.startswith(("nats_", "chart_"))
    ]
    if changed:
        notes.append(f"This machine's settings override the deployed {', '.join(changed)}.")
    return notes


def hide_values_of(site: Site, installations: Iterable[Json | None]) -> None:
    """Redacts their values in all that this task prints, since istiod's log and the API server can quote them."""
    OF_THE_CLUSTER.set(memory := Memory(public_names(site.settings)))
    memory.add(*(private_in(dig(effective(each), "spec", "values")) for each in installations if each))
