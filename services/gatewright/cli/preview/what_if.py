"""The Installation that `--version`, `--mode` and `-f` ask about."""

from dataclasses import dataclass

from gatewright.installer.api import Inputs
from gatewright.model.errors import GatewrightError
from gatewright.model.kinds import INSTALLATION
from gatewright.model.objects import Json, annotations_of, dig, merge
from gatewright.model.settings import Settings
from gatewright.runtime.hosted import secret_name


@dataclass(frozen=True)
class WhatIf:
    manifest: Json | None = None
    version: str | None = None
    mode: str | None = None

    def applied_to(self, stored: Json | None, cluster: str, settings: Settings) -> Json | None:
        """None when nothing is asked. A file replaces the whole spec, and the flags go on top."""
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
            notes = {"metadata": {"annotations": annotations_of(self.manifest)}}
            installation = merge(installation, notes) | {"spec": self.manifest["spec"]}
        flags = {"version": self.version, "mode": self.mode}
        return merge(installation, {"spec": {key: value for key, value in flags.items() if value}})

    def notes(self, inputs: Inputs, settings: Settings) -> list[str]:
        asked = ["the Installation were as in the file"] * bool(self.manifest)
        asked += [
            f"spec.{key} were {value}" for key, value in (("version", self.version), ("mode", self.mode)) if value
        ]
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


def _has_null(values: object) -> bool:
    return isinstance(values, dict) and any(each is None or _has_null(each) for each in values.values())
