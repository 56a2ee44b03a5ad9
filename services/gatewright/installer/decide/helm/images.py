"""Which images a release gets. One that another program made keeps its own until the admin asks for others."""

from typing import NamedTuple

from gatewright.installer.decide.helm.record import Record
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json, dig, digest, merge
from gatewright.model.release import Release
from gatewright.model.settings import Settings

# On every release that we write: OWN_IMAGES, or the image settings under which the adopted images are kept.
IMAGES_LABEL = OWN_PREFIX + "images"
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


def choose_images(settings: Settings, version: str, release: Release | None, record: Record) -> ImageChoice:
    current = image_settings(settings, version)
    if (
        release
        and release.version == version
        and release.labels.get(IMAGES_LABEL, record.adopted_with or current) == current
    ):
        return ImageChoice(merge(*(_only(release.values, path) for path in _IMAGE_PATHS)), current)
    if whole := settings.images.get(version):
        proxy = {"image": whole.proxy}
        return ImageChoice(
            {"pilot": {"image": whole.istiod}, "global": {"proxy": proxy, "proxy_init": proxy}}, OWN_IMAGES
        )
    return ImageChoice({"global": {"hub": settings.hub}}, OWN_IMAGES)


def _only(values: Json, path: tuple[str, ...]) -> Json:
    nested = dig(values, *path)
    if nested is None:
        return {}
    for key in reversed(path):
        nested = {key: nested}
    return dict(nested)
