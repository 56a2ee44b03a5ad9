"""The Installation that `--version`, `--mode`, `-f` and `--fleet` ask about."""

from dataclasses import dataclass, field

from gatewright.installer.api import Inputs
from gatewright.model.api.inheritance import effective
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, annotations_of, dig, labels_of, merge
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.model.settings import Settings
from gatewright.runtime.hosted import secret_name


@dataclass(frozen=True)
class WhatIf:
    manifest: Json | None = None
    version: str | None = None
    mode: str | None = None
    fleet: str = ""
    template: Json = field(default_factory=dict, repr=False)  # that Fleet's

    def applied_to(self, stored: Json | None, cluster: str, settings: Settings) -> Json | None:
        """With the spec that would apply; None when nothing is asked.

        A file replaces all of the spec but what is inherited. The flags go on top, or with a Fleet into its template.
        """
        if self == WhatIf():
            return None
        installation = stored or INSTALLATION.ref(cluster).stub()
        if self.manifest:
            if secret_name(self.manifest) and cluster == settings.cluster_name:
                raise GatewrightError(
                    f"{cluster} is the cluster that Gatewright runs on, so its Installation cannot have a "
                    "kubeconfigSecretRef",
                    "Give the Installation another name.",
                )
            marks = {"metadata": {"annotations": annotations_of(self.manifest), "labels": labels_of(self.manifest)}}
            kept = {key: value for key, value in dig(stored, "spec", default={}).items() if key == "inherited"}
            installation = merge(installation, marks) | {"spec": kept | self.manifest["spec"]}
        flags = {key: value for key, value in (("version", self.version), ("mode", self.mode)) if value}
        if self.fleet:
            return effective(inheriting(installation, self.fleet, self.template | flags))
        return effective(merge(installation, {"spec": flags}))

    def notes(self, inputs: Inputs, settings: Settings) -> list[str]:
        asked = ["the Installation were as in the file"] * bool(self.manifest)
        asked += [f"it had the template of Fleet {self.fleet}"] * bool(self.fleet)
        flags, whose = (("version", self.version), ("mode", self.mode)), "spec.template" if self.fleet else "spec"
        asked += [f"{whose}.{key} were {value}" for key, value in flags if value]
        found = [f"This is what would happen if {' and '.join(asked)}."] if asked else []
        desired, version = inputs.desired(settings), self.version or dig(self.manifest, "spec", "version")
        if version and desired and "istio-version" in desired.overrides and desired.version != version:
            found.append(
                f"{version} has no effect: {desired.version_origin} wins, with {desired.version!r}. Remove it first."
            )
        if _has_null(dig(self.manifest, "spec", "values")):
            found.append(
                "Apply the file with `kubectl apply --server-side`. A plain apply drops the nulls in its values."
            )
        return found


def inheriting(installation: Json, fleet: str, template: Json) -> Json:
    """The Installation as the fleet service would write it. Any revision shows that it has been given a template."""
    inherited = dig(installation, "spec", "inherited", default={}) | {"fleet": fleet, "revision": "planned"}
    return installation | {
        "spec": dig(installation, "spec", default={}) | {"inherited": inherited | {"spec": template}}
    }


def _has_null(values: object) -> bool:
    return isinstance(values, dict) and any(each is None or _has_null(each) for each in values.values())
