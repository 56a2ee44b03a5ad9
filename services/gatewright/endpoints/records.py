"""DNS records, and the rules for host names, targets and annotations that all sources share."""

import ipaddress
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from gatewright.model.endpoints import ANNOTATION_PREFIX

MAX_TTL = 2**31 - 1

_LABEL = r"[a-z0-9_](?:[a-z0-9_-]{0,61}[a-z0-9_])?"
_HOST_NAME = re.compile(rf"(?:\*\.)?(?:{_LABEL}\.)*(?![0-9]+$){_LABEL}")
_NUMBER = r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)"
_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_DURATION_PART = re.compile(rf"({_NUMBER})({'|'.join(_SECONDS)})")


@dataclass(frozen=True, slots=True)
class Record:
    name: str
    type: str
    targets: tuple[str, ...]
    ttl: int = 0
    labels: tuple[tuple[str, str], ...] = ()
    set_identifier: str = ""
    provider_specific: tuple[tuple[str, str], ...] = ()
    unconfirmed: bool = False


def canonical(name: str) -> str:
    return name.removesuffix(".").lower()


def is_host_name(name: str) -> bool:
    return len(name) <= 253 and _HOST_NAME.fullmatch(name) is not None


def covers(pattern: str, name: str) -> bool:
    """Whether every host that `name` stands for is also one that `pattern` stands for."""
    return name == pattern or (pattern.startswith("*") and name.endswith(pattern[1:]))


@lru_cache(maxsize=1024)
def classify(target: str) -> tuple[str, str] | None:
    """A target's record type and usual spelling, or None if it is neither an address nor a host name."""
    try:
        address = ipaddress.ip_address(target)
    except ValueError:
        name = canonical(target)
        return ("CNAME", name) if is_host_name(name) and not name.startswith("*") else None
    return None if "%" in target else ("A" if address.version == 4 else "AAAA", str(address))


def parse_ttl(text: str) -> int | None:
    """Seconds, from a number or a duration such as `1h30m`."""
    text = text.strip()
    if len(text) > 32:
        return None
    if text.isascii() and text.isdigit():
        seconds = int(text)
    elif not _DURATION_PART.sub("", text):
        seconds = int(sum(float(number) * _SECONDS[unit] for number, unit in _DURATION_PART.findall(text)))
    else:
        return None
    return seconds if 1 <= seconds <= MAX_TTL else None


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
