"""Strategic merge patches, as istiod applies them to the objects of a Gateway."""

from typing import Any

from gatewright.model.objects import dig

_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets", "secrets"), ("name",)),
    "volumeMounts": ("mountPath",),
    "ports": ("containerPort", "port"),
    "topologySpreadConstraints": ("topologyKey",),
    "hostAliases": ("ip",),
}
# These hold others' fields too, so only what the earlier patch put in them is removed.
_SHARED = frozenset({"metadata", "labels", "annotations", "spec", "template", "resources", "requests", "limits"})
# Without these an object is invalid, so what lies beneath the patch has them.
_BENEATH = frozenset({"name", "image", "selector", "maxReplicas", "scaleTargetRef", "serviceAccountName"})


def patched(base: Any, patch: Any, field: str = "", *, keep_removals: bool = False) -> Any:
    """With `keep_removals` the base is a patch too, and the result does the work of both."""
    if isinstance(patch, dict):
        below = base if isinstance(base, dict) and patch.get("$patch") != "replace" else {}
        merged = below | {k: patched(below.get(k), v, k, keep_removals=keep_removals) for k, v in patch.items()}
        return merged if keep_removals else {k: v for k, v in merged.items() if v is not None and not k.startswith("$")}
    if isinstance(base, list) and isinstance(patch, list) and (key := _merge_key(field, [*base, *patch])):
        rest = {item[key]: item for item in base}
        pairs = [(rest.pop(item[key], None), item) for item in patch]
        kept = (pair for pair in pairs if keep_removals or pair[1].get("$patch") != "delete")
        return [*(patched(*pair, keep_removals=keep_removals) for pair in kept), *rest.values()]
    return patch


def with_removals(before: Any, after: Any, field: str = "") -> Any:
    """The patch `after`, which also takes from an object what only the patch `before` had put there."""
    if isinstance(before, dict) and isinstance(after, dict):
        gone = {
            key: with_removals(value, {}, key) if key in _SHARED else None
            for key, value in before.items()
            if key not in after and key not in _BENEATH and key not in _MERGE_KEYS and not key.startswith("$")
        }
        return gone | {key: with_removals(before.get(key), value, key) for key, value in after.items()}
    if isinstance(before, list) and isinstance(after, list) and (key := _merge_key(field, [*before, *after])):
        earlier = {item[key]: item for item in before}
        return [with_removals(earlier.get(item[key]), item) for item in after]
    return after


def _merge_key(field: str, items: list[Any]) -> str:
    keys = _MERGE_KEYS.get(field, ())
    return next((key for key in keys if all(isinstance(dig(item, key), str | int) for item in items)), "")
