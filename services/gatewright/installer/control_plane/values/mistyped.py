"""Values of the wrong shape. Those whose meaning is plain are read as meant, and the others are refused."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any

from gatewright.installer.control_plane.values.tree import Path, spellings
from gatewright.model.objects import Json, dig, list_at, merge
from gatewright.model.registry.kinds import OVERLAID

# The maps that we fill, whatever the chart's defaults say.
_OUR_MAPS: Json = {
    "env": {},
    "podAnnotations": {},
    "cni": {},
    "seccompProfile": {},
    "gateways": {"seccompProfile": {}},
    "sidecarInjectorWebhook": {},
    "gatewayClasses": {},
    "global": {"proxy": {}, "proxy_init": {}, "defaultPodDisruptionBudget": {}},
    "meshConfig": {
        "tlsDefaults": {},
        "meshMTLS": {},
        "defaultConfig": {
            "proxyMetadata": {},
            "proxyHeaders": {"server": {}, "envoyDebugHeaders": {}, "metadataExchangeHeaders": {}},
        },
    },
}
# A null removes our defaults in these. Elsewhere it is a key that was left with nothing beneath it.
_REMOVABLE = (
    "seccompProfile",
    "podAnnotations",
    "proxyHeaders",
    "server",
    "envoyDebugHeaders",
    "metadataExchangeHeaders",
)
_VARIABLES = (*spellings(("env",)), ("meshConfig", "defaultConfig", "proxyMetadata"))
_NAMES = {dict: "a map", list: "a list", bool: "true or false, without quotes"}


def as_meant(values: Json) -> Json:
    """A copy of the values in the form that the chart expects.

    Variables that are listed as in a pod's spec become a map, and an empty value is dropped where a map belongs.
    """
    meant = merge(values)
    for path in _VARIABLES:
        listed, parent = list_at(meant, *path), dig(meant, *path[:-1])
        plain = [each for each in listed if dig(each, "name") and each.keys() <= {"name", "value"}]
        sourced = [each for each in listed if path[-1] == "env" and dig(each, "name") and "valueFrom" in each]
        if listed and len(plain) + len(sourced) == len(listed):
            parent[path[-1]] = {str(each["name"]): each.get("value", "") for each in plain}
            parent |= {"envVarFrom": [*list_at(parent, "envVarFrom"), *sourced]} if sourced else {}
    for path in spellings(("envVarFrom",)):
        if listed := list_at(meant, *path):
            dig(meant, *path[:-1])[path[-1]] = list(listed)
    _drop_empty(meant, _OUR_MAPS | {"pilot": _OUR_MAPS})
    return meant


def mistyped(values: Json, defaults: Json, classes: list[str]) -> list[str]:
    """A sentence for each value of the wrong type. `defaults` show which type each value should have."""
    values, shape = as_meant(values), merge(defaults, _OUR_MAPS)
    found = list(_of_another_type(values, shape | {"pilot": shape}, ()))
    for path in _VARIABLES:
        variables = dig(values, *path)
        nested = (k for k, v in variables.items() if isinstance(v, dict | list)) if isinstance(variables, dict) else ()
        found += [f"spec.values.{'.'.join(path)}.{name} must be a text." for name in nested]
    overlays = values.get("gatewayClasses")
    return found + list(_of_overlays(overlays, classes) if isinstance(overlays, dict) else ())


def _drop_empty(values: Json, maps: Json) -> None:
    for key in values.keys() & maps.keys():
        if values[key] in ([], "") or (values[key] is None and key not in _REMOVABLE):
            del values[key]
        elif isinstance(values[key], dict):
            _drop_empty(values[key], maps[key])


def _of_another_type(value: Any, default: Any, path: Path) -> Iterator[str]:
    if isinstance(value, dict) and isinstance(default, dict):
        for key in sorted(value.keys() & default.keys()):
            yield from _of_another_type(value[key], default[key], (*path, key))
    elif type(default) in _NAMES and type(value) is not type(default) and value not in (None, [], {}, "", "true"):
        yield f"spec.values.{'.'.join(path)} must be {_NAMES[type(default)]}."
    elif isinstance(default, dict) and value == "true":
        yield f"spec.values.{'.'.join(path)} must be a map."


def _of_overlays(overlays: Json, classes: list[str]) -> Iterator[str]:
    bare = [name for name in classes if name not in overlays]
    for name, overlay in overlays.items():
        at = f"spec.values.gatewayClasses.{name}"
        if name not in classes and (close := get_close_matches(name.lower(), bare, n=1, cutoff=0.85)):
            yield f"{at} names no class. If it is not meant for {close[0]}, give that class the entry `{{}}`."
        if not isinstance(overlay, dict):
            yield f"{at} must be a map."
            continue
        for key, part in overlay.items():
            if key not in OVERLAID:  # istiod would skip every Gateway of the class
                yield f"{at}.{key} is unknown: use {', '.join(OVERLAID)}."
            elif not isinstance(part, dict | None):
                yield f"{at}.{key} must be a map."
