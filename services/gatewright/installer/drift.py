"""Compares an object with what we want of it, looking only at the fields that we set."""

from collections.abc import Iterator
from typing import Any

from gatewright.model.formats.pointers import Path, parse_pointer, pointer, value_at
from gatewright.model.formats.quantity import quantity
from gatewright.model.objects import Json, dig, digest, last_writer

# Lists that the API merges item by item, so that others may add items. It replaces every other list whole.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "ports", "webhooks"), "name"),
    **dict.fromkeys(("imagePullSecrets", "secrets"), "name"),
    "volumeMounts": "mountPath",
    "topologySpreadConstraints": "topologyKey",
    "ownerReferences": "uid",
}
# Maps that the API replaces whole. An added key changes what they select.
_ATOMIC = frozenset({"selector", "podSelector", "nodeSelector", "objectSelector", "namespaceSelector", "roleRef"})
# The defaults that the API fills in inside such lists and maps.
_DEFAULTED = {"protocol": "TCP", "scope": "*", "apiGroup": "rbac.authorization.k8s.io", "apiVersion": "v1"}


def differences(wanted: Json, live: Json, whole: tuple[str, ...] = ()) -> list[str]:
    """JSON pointers to the fields of `live` that differ.

    Under the pointers in `whole`, a field that only `live` has differs too.
    """
    found = list(_differing(wanted, live, (), exact=False))
    for path in map(parse_pointer, whole):
        found += _differing(value_at(wanted, path), value_at(live, path), path, exact=True)
    return list(dict.fromkeys(pointer(path) for path in found if path != ("metadata", "resourceVersion")))


def fingerprint(wanted: Json, live: Json, fields: list[str]) -> str:
    """A digest of the wanted and the live values of those fields, which identifies one exact disagreement."""
    return digest([(at, value_at(wanted, parse_pointer(at)), value_at(live, parse_pointer(at))) for at in fields])


def keep_live(wanted: Any, live: Any, path: Path, field: str = "") -> Any:
    """A copy of `wanted` that has, at a path into `live`, just what `live` has there."""
    if not path:
        return live
    step, rest = str(path[0]), path[1:]
    if isinstance(wanted, dict):
        if rest and step not in wanted:
            return wanted  # none of it is ours
        kept = keep_live(wanted.get(step), dig(live, step), rest, step)
        return {key: value for key, value in (wanted | {step: kept}).items() if key != step or kept is not None}
    if isinstance(wanted, list) and step.isdecimal() and (item := value_at(live, (step,))) is not None:
        key = _merge_key(field, wanted)
        index = _positions(wanted, key).get(dig(item, key)) if key else int(step)
        if index is not None and index < len(wanted):
            return [*wanted[:index], keep_live(wanted[index], item, rest, step), *wanted[index + 1 :]]
    return wanted


def culprit(live: Json, fields: tuple[str, ...], ours: tuple[str, ...]) -> str:
    """The field manager that holds the changed fields. A removed field has none, so the last writer stands in."""
    for entry in reversed(dig(live, "metadata", "managedFields", default=[])):
        owned = entry.get("fieldsV1", {})
        if entry.get("manager") not in ours and any(_owns(owned, live, parse_pointer(at)) for at in fields):
            return str(entry["manager"])
    return "" if last_writer(live) in ours else last_writer(live)


def _owns(owned: Json, live: Any, path: Path) -> bool:
    if not path or not owned:
        return bool(owned) or not path or live is not None
    child = value_at(live, path[:1])
    if isinstance(live, list):
        names = [f'"{child[key]}"' for key in set(_MERGE_KEYS.values()) if dig(child, key) is not None]
        return any(_owns(below, child, path[1:]) for key, below in owned.items() if any(n in key for n in names))
    return f"f:{path[0]}" in owned and _owns(owned[f"f:{path[0]}"], child, path[1:])


def _differing(wanted: Any, live: Any, path: Path, *, exact: bool) -> Iterator[Path]:
    if wanted == live:
        return
    if isinstance(wanted, dict) and (live is None or isinstance(live, dict)):
        exact = exact or (bool(path) and path[-1] in _ATOMIC)
        live = live or {}
        for key, value in wanted.items():
            if value != live.get(key):
                yield from _differing(value, live.get(key), (*path, key), exact=exact)
        for key in sorted(live.keys() - wanted.keys()) if exact else ():
            if live[key] not in ({}, [], None, _DEFAULTED.get(key)):
                yield (*path, key)
    elif isinstance(wanted, list) and isinstance(live, list):
        yield from _differing_items(wanted, live, path, exact=exact)
    elif not _equivalent(wanted, live, path, exact=exact):
        yield path


def _differing_items(wanted: list[Any], live: list[Any], path: Path, *, exact: bool) -> Iterator[Path]:
    key = "" if exact else _merge_key(str(path[-1]), wanted)
    if key:
        positions = _positions(live, key)
        for name, item in {item[key]: item for item in wanted}.items():
            index = positions.get(name)
            yield from [path] if index is None else _differing(item, live[index], (*path, index), exact=False)
    elif len(wanted) != len(live):
        yield from [path] if wanted or exact or path[-1] not in _MERGE_KEYS else ()
    else:
        for index, (ours, theirs) in enumerate(zip(wanted, live, strict=True)):
            yield from _differing(ours, theirs, (*path, index), exact=True)


def _merge_key(field: str, items: list[Any]) -> str:
    candidates = ("name", "containerPort", "port") if field == "ports" else (_MERGE_KEYS.get(field, ""),)
    return next((key for key in candidates if items and len(_keyed(items, key)) == len(items)), "")


def _positions(items: list[Any], key: str) -> dict[Any, int]:
    """Of two entries with one name, such as variables, the later one counts."""
    return {items[index][key]: index for index in _keyed(items, key)}


def _keyed(items: list[Any], key: str) -> list[int]:
    """An admin's values may hold anything where a name belongs."""
    return [index for index, item in enumerate(items) if isinstance(dig(item, key), str | int)]


def _equivalent(wanted: Any, live: Any, path: Path, *, exact: bool) -> bool:
    if wanted is None:
        return not (exact and live)
    if live is None:
        # The API leaves out zero values, but in a map of strings an empty entry is still an entry.
        return not wanted and not (len(path) > 1 and path[-2] in ("labels", "annotations", "data"))
    is_quantity = "resources" in path or path[-1] in ("sizeLimit", "divisor", "averageValue")
    return is_quantity and quantity(wanted) is not None and quantity(wanted) == quantity(live)
