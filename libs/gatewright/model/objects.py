"""Kubernetes objects as plain dicts, and the few ways we read them."""

import hashlib
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

Json = dict[str, Any]


class Ref(NamedTuple):
    """Names one object. The namespace is empty for a cluster-scoped one."""

    api_version: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def of(cls, obj: Json) -> "Ref":
        return cls(obj["apiVersion"], obj["kind"], namespace_of(obj), name_of(obj))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    def stub(self, **metadata: Any) -> Json:
        """The smallest body that names this object."""
        place = {"namespace": self.namespace} if self.namespace else {}
        return {"apiVersion": self.api_version, "kind": self.kind, "metadata": {"name": self.name, **place, **metadata}}

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at a path, or the default when any step is missing, null or not a map."""
    for step in path:
        if not isinstance(value, dict):
            return default
        value = value.get(step)
    return default if value is None else value


def text_at(obj: Json | None, *path: str) -> str:
    """Empty for anything but a string."""
    value = dig(obj, *path)
    return value if isinstance(value, str) else ""


def list_at(obj: Json | None, *path: str) -> list[Any]:
    """Empty for anything but a list."""
    value = dig(obj, *path)
    return value if isinstance(value, list) else []


def name_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "name", default=""))


def namespace_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "namespace", default=""))


def object_key(obj: Json) -> tuple[str, str]:
    return namespace_of(obj), name_of(obj)


def place_of(obj: Json) -> str:
    return f"{namespace_of(obj)}/{name_of(obj)}"


def uid_of(obj: Json) -> str:
    return str(dig(obj, "metadata", "uid", default=""))


def resource_version_of(obj: Json | None) -> str:
    """Empty for an absent object."""
    return str(dig(obj, "metadata", "resourceVersion", default=""))


def generation_of(obj: Json | None) -> int:
    return int(dig(obj, "metadata", "generation", default=0))


def labels_of(obj: Json | None) -> dict[str, str]:
    labels: dict[str, str] = dig(obj, "metadata", "labels", default={})
    return labels


def annotations_of(obj: Json | None) -> dict[str, str]:
    annotations: dict[str, str] = dig(obj, "metadata", "annotations", default={})
    return annotations


def finalizers_of(obj: Json) -> list[str]:
    return list(dig(obj, "metadata", "finalizers", default=[]))


def is_deleting(obj: Json | None) -> bool:
    return dig(obj, "metadata", "deletionTimestamp") is not None


def condition_of(obj: Json | None, type_: str) -> Json:
    """One entry of `status.conditions`; empty when there is none."""
    conditions = dig(obj, "status", "conditions", default=[])
    return next((entry for entry in conditions if isinstance(entry, dict) and entry.get("type") == type_), {})


def oldest_first(objects: Iterable[Json]) -> list[Json]:
    """Timestamps have whole seconds, so the name breaks ties."""
    return sorted(objects, key=lambda obj: (dig(obj, "metadata", "creationTimestamp", default=""), name_of(obj)))


def last_writer(obj: Json) -> str:
    """The field manager that most recently wrote anything but status."""
    entries = [e for e in dig(obj, "metadata", "managedFields", default=[]) if e.get("subresource") != "status"]
    return str(max(reversed(entries), key=lambda entry: entry.get("time", "")).get("manager", "")) if entries else ""


def merge(*layers: Json) -> Json:
    """Later layers win. Maps merge by key; anything else is replaced."""
    merged: Json = {}
    for layer in layers:
        for key, value in layer.items():
            if isinstance(value, dict):
                below = merged.get(key)
                merged[key] = merge(below if isinstance(below, dict) else {}, value)
            else:
                merged[key] = value
    return merged


def digest(value: Any) -> str:
    """A short, stable fingerprint of a JSON value; fits in a label."""
    return hashlib.sha256(orjson.dumps(value, option=orjson.OPT_SORT_KEYS)).hexdigest()[:32]


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse_timestamp(text: str) -> float:
    """Raises ValueError for anything but RFC 3339."""
    return datetime.fromisoformat(text).timestamp()
