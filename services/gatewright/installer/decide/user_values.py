"""Checks an Installation's extra values, which the chart would accept whatever they said."""

from collections.abc import Iterator

from gatewright.model.objects import Json, dig, merge

_Path = tuple[str, ...]

# Each would make this control plane serve, or replace parts of, a mesh of the user's own.
_FORBIDDEN: tuple[_Path, ...] = (
    ("revision",),
    ("revisionTags",),
    ("defaultRevision",),
    ("sidecarInjectorWebhook", "enableNamespacesByDefault"),
    ("meshConfig", "rootNamespace"),
    ("_internal_defaults_do_not_set",),
)
_CLASS_KEYS = ("deployment", "service", "serviceAccount", "horizontalPodAutoscaler", "podDisruptionBudget")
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
    admitted, problems = merge(values), []
    guarded = [*_leaves(enforced), *_FORBIDDEN]
    # The chart copies `pilot` over its top level, so each value has a second spelling.
    for path in [*guarded, *(("pilot", *path) for path in guarded if path[0] != "pilot")]:
        value = _take(admitted, path)
        if value is not None and value != dig(enforced, *path):
            problems.append(f"spec.values.{'.'.join(path)} is ignored: it keeps this istiod apart from other meshes.")
    for key in [key for key in ("global", "pilot", "meshConfig", "gatewayClasses") if key in admitted]:
        if not isinstance(admitted[key], dict):
            del admitted[key]
            problems.append(f"spec.values.{key} is ignored: it must be a map.")
    problems += _admit_classes(admitted.get("gatewayClasses", {}), classes)
    secrets = dig(admitted, "global", "imagePullSecrets")
    if isinstance(secrets, list):  # the chart wants names, and renders an object as garbage
        admitted["global"]["imagePullSecrets"] = [dig(each, "name", default=each) for each in secrets]
    return admitted, problems + list(_catches(admitted))


def unknown_paths(values: Json, defaults: Json, path: _Path = ()) -> Iterator[str]:
    """An empty map among the defaults takes any key."""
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


def _leaves(tree: Json, path: _Path = ()) -> Iterator[_Path]:
    for key, value in tree.items():
        yield from _leaves(value, (*path, key)) if isinstance(value, dict) else [(*path, key)]


def _take(tree: Json, path: _Path) -> object:
    parent = dig(tree, *path[:-1])
    return parent.pop(path[-1], None) if isinstance(parent, dict) else None


def _admit_classes(entries: Json, classes: list[str]) -> list[str]:
    problems = []
    for name, entry in list(entries.items()):
        if name not in classes or not isinstance(entry, dict):
            del entries[name]
            problems.append(f"spec.values.gatewayClasses.{name} is ignored: it must be a map, for a class of ours.")
            continue
        # One unknown key would make istiod skip every Gateway of the class.
        for key in sorted(entry.keys() - _CLASS_KEYS):
            del entry[key]
            problems.append(f"spec.values.gatewayClasses.{name}.{key} is ignored: use {', '.join(_CLASS_KEYS)}.")
    return problems


def _catches(values: Json) -> Iterator[str]:
    for path in (("pilot", "image"), ("image",), ("global", "proxy", "image")):
        if "/" in str(dig(values, *path, default="")):
            yield f"spec.values.{'.'.join(path)} is a whole image, so it beats the hub and does not follow upgrades."
    if dig(values, "gateways", "securityContext"):
        yield (
            "spec.values.gateways.securityContext replaces the gateways' seccomp profile and the sysctl "
            "net.ipv4.ip_unprivileged_port_start, which ports 80 and 443 need. Include both."
        )
