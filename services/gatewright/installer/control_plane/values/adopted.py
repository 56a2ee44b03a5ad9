"""The values of an adopted istiod: its admin's own, with nothing of ours that they have not asked for."""

from gatewright.installer.control_plane.values.user_values import whole_image_paths
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import Outcome, combine, warn
from gatewright.installer.results import VALUES_NEED_ATTENTION
from gatewright.model.istio.adoption import names_in
from gatewright.model.objects import dig

_PINNING = (("global", "tag"), ("pilot", "tag"), ("tag",))


def misnamed(desired: Desired) -> list[str]:
    """A sentence for each value that would make it another istiod than the one that we watch."""
    names = desired.names
    ours = {
        "revision": names.chart_revision,
        "controllerName": names.controller_name,
        "defaultClassName": names.default_class_name,
        "trustBundle": names.trust_bundle,
    }
    return [
        f"spec.values would give istiod the {key} {theirs or 'none'}, and spec.names has {ours[key] or 'none'}."
        for key, theirs in names_in(desired.spec.values).items()
        if theirs != ours[key]
    ]


def pinned_images(desired: Desired) -> Outcome:
    values = desired.spec.values
    paths = [*(path for path in _PINNING if dig(values, *path)), *whole_image_paths(values)]
    said = "spec.values.{} pins an image, which does not follow upgrades. Change or remove it with the version."
    return combine(warn(VALUES_NEED_ATTENTION, said.format(".".join(path))) for path in paths)
