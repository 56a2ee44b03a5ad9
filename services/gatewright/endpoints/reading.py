"""How resolvers read an object. A field of the wrong type raises; a bad name, target or TTL is skipped and noted."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from gatewright.endpoints.records import MAX_TTL, Record, canonical, classify, is_host_name, parse_ttl
from gatewright.model.endpoints import ANNOTATION_PREFIX


def mapping_at(value: Any, *path: str) -> Mapping[str, Any]:
    """The map at a path. A missing one is empty; a value of another type makes the object malformed."""
    for key in path:
        value = value.get(key)
        if value is None:
            return {}
        if not isinstance(value, dict):
            raise TypeError(f"{'.'.join(path)} is not a map")
    return value  # type: ignore[no-any-return]


def list_at(value: Any, *path: str) -> list[Any]:
    """The list at a path, without its nulls."""
    found = mapping_at(value, *path[:-1]).get(path[-1])
    if found is not None and not isinstance(found, list):
        raise TypeError(f"{'.'.join(path)} is not a list")
    return [item for item in found or () if item is not None]


def text_at(value: Any, *path: str) -> str:
    found = mapping_at(value, *path[:-1]).get(path[-1])
    if found is not None and not isinstance(found, str):
        raise TypeError(f"{'.'.join(path)} is not a string")
    return found or ""


def annotation(obj: Mapping[str, Any], name: str) -> str:
    return text_at(obj, "metadata", "annotations", ANNOTATION_PREFIX + name).strip()


def _annotation_list(obj: Mapping[str, Any], name: str) -> list[str]:
    return "".join(annotation(obj, name).split()).split(",")


def quoted(value: object) -> str:
    """A user's value, safe and short enough for a message."""
    text = ascii(value)
    return text if len(text) <= 100 else text[:97] + "..."


@dataclass(slots=True)
class Reading:
    """One object while it is being resolved. Bad parts are skipped and noted in `problems`."""

    obj: Mapping[str, Any]
    problems: list[str] = field(default_factory=list)

    @property
    def namespace(self) -> str:
        return text_at(self.obj, "metadata", "namespace")

    @property
    def name(self) -> str:
        return text_at(self.obj, "metadata", "name")

    def valid_names(self, names: Iterable[Any]) -> list[str]:
        valid = []
        for given in names:
            name = canonical(given) if isinstance(given, str) else None
            if name and is_host_name(name):
                valid.append(name)
            elif name not in ("", "*") and not (name and classify(name)):  # Istio's hosts may be addresses.
                self.problems.append(f"skipped {quoted(given)}: not a host name")
        return list(dict.fromkeys(valid))

    def host_names(self, in_spec: Iterable[Any] = ()) -> list[str]:
        """The names in the spec and in the `hostname` annotation."""
        return self.valid_names([*in_spec, *_annotation_list(self.obj, "hostname")])

    def valid_targets(self, targets: Iterable[Any]) -> list[str]:
        valid = []
        for given in targets:
            if isinstance(given, str) and (classified := classify(given)):
                valid.append(classified[1])
            elif given not in ("", None):
                self.problems.append(f"skipped target {quoted(given)}: neither an address nor a host name")
        return valid

    def target_annotation(self, of: Mapping[str, Any] | None = None) -> list[str]:
        return self.valid_targets(_annotation_list(of or self.obj, "target"))

    def ttl(self) -> int:
        text = annotation(self.obj, "ttl")
        seconds = parse_ttl(text) if text else 0
        if seconds is None:
            self.problems.append(f"ignored ttl {quoted(text)}: not from 1 to {MAX_TTL} seconds")
        return seconds or 0

    def records(self, names: Iterable[str], targets: Iterable[str], *, unconfirmed: bool = False) -> list[Record]:
        """One record for each name and type of target."""
        by_type: dict[str, set[str]] = {}
        for record_type, target in filter(None, map(classify, targets)):
            by_type.setdefault(record_type, set()).add(target)
        # DNS allows no other record beside a CNAME, and addresses are the more direct answer.
        if len(by_type) > 1:
            by_type.pop("CNAME", None)
        ttl = self.ttl()
        typed = [(record_type, tuple(sorted(values))) for record_type, values in sorted(by_type.items())]
        return [Record(name, kind, values, ttl, unconfirmed=unconfirmed) for name in names for kind, values in typed]
