"""Checks an Installation's extra values, which the chart would accept whatever they said."""

from collections.abc import Iterator

from gatewright.installer.control_plane.values.mistyped import as_meant
from gatewright.installer.control_plane.values.tree import Path, leaves, spellings
from gatewright.model.objects import Json, dig, list_at

# Each would make this control plane serve, or replace parts of, a mesh of the user's own.
_FORBIDDEN: tuple[Path, ...] = (
    ("revision",),
    ("revisionTags",),
    ("defaultRevision",),
    ("sidecarInjectorWebhook", "enableNamespacesByDefault"),
    ("meshConfig", "rootNamespace"),
    ("_internal_defaults_do_not_set",),
    *(
        ("env", name)
        for name in ("REVISION", "POD_NAME", "POD_NAMESPACE", "SERVICE_ACCOUNT", "PILOT_CA_CERT_CONFIGMAP")
    ),
)
# The chart reads these though it has no default for them, or passes them on as they are.
_UNDECLARED = frozenset(
    {
        *("meshConfig", "gatewayClasses", "profile", "compatibilityVersion", "platform", "trafficDistribution"),
        *("enabled", "seLinuxOptions", "base", "pdb", "resources", "crlConfigMapName", "jwksResolverExtraRootCA"),
        *("global.platform", "global.profile", "global.trustBundleName", "global.trustDomain"),
        *("global.defaultResources", "global.proxy.resources", "global.proxy.lifecycle", "global.proxy_init.resources"),
        *("global.defaultNodeSelector", "global.defaultTolerations", "global.tracer", "global.waypoint"),
    }
)


def admit(values: Json, enforced: Json, classes: list[str]) -> tuple[Json, list[str]]:
    """The values that may be used, and a sentence for each that may not or that has a catch."""
    if not values:
        return {}, []
    admitted = as_meant(values)
    problems = [
        f"spec.values.{name} is ignored: it keeps this istiod apart from other meshes."
        for name in _take_guarded(admitted, enforced)
    ]
    entries = admitted.get("gatewayClasses")
    for name in [name for name in entries if name not in classes] if isinstance(entries, dict) else ():
        del admitted["gatewayClasses"][name]
        problems.append(f"spec.values.gatewayClasses.{name} applies once a class of ours has that name.")
    secrets = dig(admitted, "global", "imagePullSecrets")
    if isinstance(secrets, list):  # the chart wants names, and renders an object as garbage
        admitted["global"]["imagePullSecrets"] = [dig(each, "name", default=each) for each in secrets]
    return admitted, problems + list(_catches(admitted))


def whole_image_paths(values: Json) -> list[Path]:
    """The values that name an image with its registry, for which the chart ignores the hub and the tag."""
    paths = (("pilot", "image"), ("image",), ("global", "proxy", "image"))
    return [path for path in paths if "/" in str(dig(values, *path, default=""))]


def unknown_paths(values: Json, defaults: Json, path: Path = ()) -> Iterator[str]:
    """The paths of the values that the chart does not know. An empty map among its defaults accepts any key."""
    for key, value in values.items():
        here = (*path, key)
        if here == ("pilot",) and isinstance(value, dict):
            yield from (f"pilot.{name}" for name in unknown_paths(value, defaults))
        elif ".".join(here) in _UNDECLARED or here in _FORBIDDEN:
            continue
        elif key not in defaults:
            yield ".".join(here)
        elif isinstance(value, dict) and isinstance(defaults[key], dict) and defaults[key]:
            yield from unknown_paths(value, defaults[key], here)


def _take_guarded(values: Json, enforced: Json) -> Iterator[str]:
    """Removes the values that the admin may not set, and yields the names of those that differed from ours."""
    guarded = dict(leaves(enforced)) | {path: dig(enforced, *path) for path in _FORBIDDEN}
    for path, ours in guarded.items():
        yield from (".".join(each) for each in spellings(path) if _take(values, each) not in (None, ours))
    # A variable can also come in a list, which the chart puts last.
    variables = {path[-1] for path in guarded if "env" in path}
    for path in spellings(("envVarFrom",)):
        for entry in [each for each in list_at(values, *path) if str(dig(each, "name")) in variables]:
            list_at(values, *path).remove(entry)
            yield f"{'.'.join(path)}.{entry['name']}"


def _take(tree: Json, path: Path) -> object:
    parent = dig(tree, *path[:-1])
    return parent.pop(path[-1], None) if isinstance(parent, dict) else None


def _catches(values: Json) -> Iterator[str]:
    for path in whole_image_paths(values):
        yield f"spec.values.{'.'.join(path)} is a whole image, so it beats the hub and does not follow upgrades."
