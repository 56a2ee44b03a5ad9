"""Which values shape a gateway's pods, so that changing one is sure to restart them."""

from typing import NamedTuple

from gatewright.model.names import PROXY_CONTAINER
from gatewright.model.objects import Json, dig, list_at, merge

# What Istio's gateway template always puts in the pod. Other values may get there, depending on its version.
IMAGE_VALUES = ("global.hub", "global.tag", "global.variant", "global.proxy.image")
RESOURCE_VALUES = "global.proxy.resources"
POD_VALUES = (
    *("global.imagePullPolicy", "global.imagePullSecrets", "global.logging", "global.logAsJson", "global.network"),
    *("global.proxy.logLevel", "global.proxy.componentLogLevel", "global.proxy.lifecycle"),
    *("global.proxy.clusterDomain", "global.meshID", "global.trustBundleName", "gateways"),
)
MESH_VALUES = ("meshConfig.defaultConfig", "meshConfig.trustDomain")


class Configuration(NamedTuple):
    """An Istio version with its values."""

    version: str
    values: Json
    adopted: bool = False  # a class may then have Gateways and no overlay

    def overlay(self, class_name: str) -> Json | None:
        overlay = dig(self.values, "gatewayClasses", class_name)
        return overlay if isinstance(overlay, dict) else None


def pod_spec(overlay: Json | None) -> Json:
    spec = dig(overlay, "deployment", "spec", "template", "spec")
    return spec if isinstance(spec, dict) else {}


def named(items: list[Json], name: str) -> Json:
    return next((each for each in items if dig(each, "name") == name), {})


def proxy_container(overlay: Json | None) -> Json:
    return named(list_at(pod_spec(overlay), "containers"), PROXY_CONTAINER)


def overrides(overlay: Json | None, path: str) -> bool:
    """Whether the overlay overrides the value at that dotted path, which then does not reach the class's pods."""
    container = proxy_container(overlay)
    if path.startswith(IMAGE_VALUES):
        return "image" in container
    for prefix in ("global.proxy.", "global."):
        field, *within = path.removeprefix(prefix).split(".", 2)
        if field in ("resources", "lifecycle", "imagePullPolicy"):
            parent = dig(container, *[field, *within][:-1], default={})
            return (within or [field])[-1] in parent
    return False


def proxy_image(configuration: Configuration, class_name: str, chart_defaults: Json) -> str:
    """The proxy image as Istio's template spells it, for a Gateway that chooses none of its own."""
    given = {"global": dig(configuration.values, "global", default={})}
    values = merge({"global": dig(chart_defaults, "global", default={})}, given)
    hub, _, variant, image = (dig(values, *path.split("."), default="") for path in IMAGE_VALUES)
    tag = dig(given, "global", "tag") or configuration.version.removeprefix("v")
    whole = image if "/" in str(image) else f"{hub}/{image}:{tag}{f'-{variant}' if variant else ''}"
    return str(proxy_container(configuration.overlay(class_name)).get("image") or whole)


def pod_inputs(configuration: Configuration, overlay: Json | None, chart_defaults: Json) -> object:
    """What a class's pods are made from. If two results differ, so do the pods.

    A value that the overlay overrides, or that repeats the chart's default, makes no difference.
    """
    given = {key: value for key, value in configuration.values.items() if key != "gatewayClasses"}
    values, container = merge(chart_defaults, given), proxy_container(overlay)
    hub, _, variant, image = (dig(values, *path.split(".")) for path in IMAGE_VALUES)
    if "/" not in str(image):
        image = (hub, image, dig(given, "global", "tag") or configuration.version.removeprefix("v"), variant)
    paths = (*POD_VALUES, *MESH_VALUES, *(() if "resources" in container else (RESOURCE_VALUES,)))
    return (
        container.get("image") or image,
        [dig(values, *path.split(".")) or None for path in paths],
        dig(overlay, "deployment", "spec", "template"),
    )
