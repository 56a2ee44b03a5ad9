"""Compares CRDs without keeping their schemas, and whether they come from a chart or from the API server."""

import re
import sys
from collections.abc import Iterable, Iterator
from typing import Any

from gatewright.model.objects import Json, dig, digest

_API_VERSION = re.compile(r"v(\d+)(?:(alpha|beta)(\d+))?")
_STABILITY = {"alpha": 0, "beta": 1, None: 2}


def spec_digest(spec: Json) -> str:
    """The same before and after the API server has filled in its defaults."""
    kind = str(dig(spec, "names", "kind", default=""))
    names = {"singular": kind.lower(), "listKind": f"{kind}List"} | dig(spec, "names", default={})
    return digest(_without_zeros({"conversion": {"strategy": "None"}} | spec | {"names": names}))


def field_paths(spec: Json) -> frozenset[str]:
    """All that users can write: each served version, each field and each allowed value."""
    paths: set[str] = set()
    for version in spec["versions"]:
        if version.get("served"):
            paths.add(f"version {version['name']}")
            paths.update(_paths(dig(version, "schema", "openAPIV3Schema"), ""))
    # The charts' CRDs and the cluster's share nearly every path.
    return frozenset(map(sys.intern, paths))


def preferred_version(versions: Iterable[str]) -> str:
    """By Kubernetes' order: v2, v1, v1beta1, v1alpha3."""

    def rank(version: str) -> tuple[int, ...]:
        found = _API_VERSION.fullmatch(version)
        return (_STABILITY[found[2]], int(found[1]), int(found[3] or 0)) if found else ()

    return max(versions, key=rank, default="")


def _paths(schema: Any, at: str) -> Iterator[str]:
    if not isinstance(schema, dict):
        return
    yield from (f"{at}={value}" for value in schema.get("enum") or ())
    for name, below in (schema.get("properties") or {}).items():
        path = f"{at}.{name}" if at else str(name)
        yield path
        yield from _paths(below, path)
    yield from _paths(schema.get("items"), at)
    yield from _paths(schema.get("additionalProperties"), f"{at}.*")


def _without_zeros(value: Any) -> Any:
    """The API server leaves out what is false or empty, and writes 1.0 as 1."""
    if isinstance(value, dict):
        items = ((key, _without_zeros(item)) for key, item in value.items())
        return {key: item for key, item in items if item is not False and item not in (None, "", [], {})}
    if isinstance(value, list):
        return [_without_zeros(item) for item in value]
    return float(value) if type(value) is int else value
