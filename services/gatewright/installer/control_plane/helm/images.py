"""Which images a release gets. One that another program made keeps its own until the admin asks for others."""

from typing import NamedTuple

from gatewright.installer.control_plane.helm.labels import IMAGES_LABEL, MADE_FOR_LABEL, is_ours
from gatewright.installer.control_plane.helm.record import Record
from gatewright.installer.control_plane.values.layers import is_community
from gatewright.installer.desired import Desired
from gatewright.model.istio.release import Release
from gatewright.model.objects import Json, dig, digest, merge
from gatewright.model.settings import Settings

# The value of the images label when we chose the images. For adopted images it is a digest of the image settings at
# adoption.
OWN_IMAGES = "own"

_IMAGE_PATHS = (
    *(("pilot", key) for key in ("image", "hub", "tag", "variant")),
    *(("global", key) for key in ("hub", "tag", "variant")),
    ("global", "proxy", "image"),
    ("global", "proxy_init", "image"),
)


class ImageChoice(NamedTuple):
    values: Json
    label: str

    @property
    def adopted(self) -> bool:
        return self.label != OWN_IMAGES


def image_settings(settings: Settings, version: str) -> str:
    whole = settings.images.get(version)
    return digest([settings.hub, whole and whole.model_dump()])


def images_label(desired: Desired, release: Release) -> str | None:
    """The release's images label.

    None if another program made this revision, even though Helm may have copied our label to it.
    """
    label = release.labels.get(IMAGES_LABEL)
    if is_ours(release) or label is None:
        return label
    own = merge(_own_images(desired.settings, release.version), desired.spec.values)
    if MADE_FOR_LABEL in release.labels:
        return label if label == OWN_IMAGES and _images_in(own) == _images_in(release.values) else None
    # Our first release stored no label that says who made a revision. Its images label is believed, unless that would
    # change the vendor.
    return None if label == OWN_IMAGES and is_community(own) and not is_community(release.values) else label


def adoption_mark(desired: Desired, deployed: Release | None, record: Record) -> str:
    """A digest of the image settings at the time we met another program's release.

    It is empty once our own label carries it.
    """
    if deployed and images_label(desired, deployed) is None:
        return record.adopted_with or image_settings(desired.settings, deployed.version)
    return "" if deployed and is_ours(deployed) and record.good_labels.get(IMAGES_LABEL) else record.adopted_with


def choose_images(desired: Desired, version: str, release: Release | None, record: Record) -> ImageChoice:
    current = image_settings(desired.settings, version)
    if (
        release
        and release.version == version
        and (images_label(desired, release) or record.adopted_with or current) == current
    ):
        return ImageChoice(_images_in(release.values), current)
    return ImageChoice(_own_images(desired.settings, version), OWN_IMAGES)


def whole_images(settings: Settings, version: str) -> Json:
    if not (whole := settings.images.get(version)):
        return {}
    return {
        "pilot": {"image": whole.istiod},
        "global": {"proxy": {"image": whole.proxy}, "proxy_init": {"image": whole.proxy}},
    }


def _own_images(settings: Settings, version: str) -> Json:
    return whole_images(settings, version) or {"global": {"hub": settings.hub}}


def _images_in(values: Json) -> Json:
    return merge(*(_only(values, path) for path in _IMAGE_PATHS))


def _only(values: Json, path: tuple[str, ...]) -> Json:
    nested = dig(values, *path)
    if nested is None:
        return {}
    for key in reversed(path):
        nested = {key: nested}
    return dict(nested)
