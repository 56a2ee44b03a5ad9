"""How resolvers read an object. A field of the wrong type raises; a bad name, target or TTL is skipped and noted."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from typing import Any

from gatewright.endpoints.annotations import provider_specific
from gatewright.endpoints.limits import (
    MAX_NAMES,
    MAX_PAIRS,
    MAX_SET_IDENTIFIER,
    MAX_STEPS,
    MAX_TARGETS,
    Refused,
    require_within,
)
from gatewright.endpoints.records import MAX_TTL, Record, by_type, canonical, classify, is_host_name, parse_ttl
from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES
from gatewright.model.privacy.redact import redact

_BAD_TARGETS_NAMED = 10
_CHARACTERS_IN_A_STEP = 100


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


def annotation(obj: Mapping[str, Any], name: str, default: str = "") -> str:
    annotations = mapping_at(obj, "metadata", "annotations")
    for prefix in ANNOTATION_PREFIXES:
        if prefix + name in annotations:
            return text_at(annotations, prefix + name).strip()
    return default


def _split(text: str) -> list[str]:
    return "".join(text.split()).split(",") if text else []


def _checked_targets(targets: Sequence[Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Returns the valid targets, and a message for each of the first invalid ones."""
    valid, bad = [], []
    for given in targets:
        if isinstance(given, str) and (classified := classify(given)):
            valid.append(classified[1])
        elif given not in ("", None):
            bad.append(given)
    skipped = [f"target {quoted(given)}" for given in bad[:_BAD_TARGETS_NAMED]]
    if len(bad) > len(skipped):
        skipped.append(f"{len(bad) - len(skipped):,} more targets")
    return tuple(valid), tuple(f"skipped {what}: neither an address nor a host name" for what in skipped)


@lru_cache(maxsize=16)  # a Gateway's annotation is read again for each of its routes
def _annotated_targets(text: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    return _checked_targets(_split(text))


def quoted(value: object) -> str:
    """A user's value, safe and short enough for a message."""
    return shortened(ascii(value), 100)


def shortened(text: str, limit: int) -> str:
    """Cuts the text to the limit, and ends it with three dots if it was cut."""
    return text if len(text) <= limit else text[: limit - 3] + "..."


@dataclass(slots=True)
class Reading:
    """One object while it is being resolved. Bad parts are skipped and noted in `problems`; too many raise."""

    obj: Mapping[str, Any]
    problems: list[str] = field(default_factory=list)
    declared: set[str] = field(default_factory=set)  # its names, even those that get no target
    own_targets: bool = False  # its targets come from the object itself, not from a Gateway or a load balancer
    _steps: int = 0
    _pairs: int = 0
    _targets: int = 0
    _blank: Record | None = None

    @property
    def namespace(self) -> str:
        return text_at(self.obj, "metadata", "namespace")

    @property
    def name(self) -> str:
        return text_at(self.obj, "metadata", "name")

    def spend(self, steps: int) -> None:
        """Counts work against the limit for one object.

        Call it before any work that grows with the length of a second list, or with the size of another object.
        """
        self._steps += steps
        require_within(self._steps, MAX_STEPS, "steps of work")

    def count_pairs(self, names: int, targets: int) -> None:
        self._pairs += names * targets
        require_within(self._pairs, MAX_PAIRS, "pairs of a name and a target")

    def valid_names(self, names: Collection[Any]) -> list[str]:
        require_within(len({name for name in names if isinstance(name, str)} - {"", "*"}), MAX_NAMES, "names")
        self.spend(len(names))
        valid = []
        for given in names:
            name = canonical(given) if isinstance(given, str) else None
            if name and (name in self.declared or is_host_name(name)):
                valid.append(name)
                self.declared.add(name)
            elif name not in ("", "*") and not (name and classify(name)):  # Istio's hosts may be addresses.
                self.problems.append(f"skipped {quoted(given)}: not a host name")
        require_within(len(self.declared), MAX_NAMES, "names")
        return list(dict.fromkeys(valid))

    def host_names(self, in_spec: Iterable[Any] = ()) -> list[str]:
        """The names in the spec and in the `hostname` annotation."""
        return self.valid_names([*in_spec, *self.listed("hostname")])

    def listed(self, name: str) -> list[str]:
        return _split(annotation(self.obj, name))

    def holds_password(self, texts: Iterable[str]) -> bool:
        """Whether any text holds a password. It would be masked on output, which would make the record wrong."""
        suspects = [text for text in texts if "@" in text]
        self.spend(sum(map(len, suspects)))
        return any(redact(text) != text for text in suspects)

    def valid_targets(self, targets: Iterable[Any]) -> tuple[str, ...]:
        given = list(targets)
        self._count_targets(len(given))
        valid, problems = _checked_targets(given)
        self.problems += problems
        return valid

    def written_targets(self, targets: Iterable[Any]) -> tuple[str, ...]:
        """Like `valid_targets`, for targets that the object names in its own spec."""
        self.own_targets = True
        return self.valid_targets(targets)

    def target_annotation(self, of: Mapping[str, Any] | None = None) -> tuple[str, ...]:
        text = annotation(of or self.obj, "target")
        if not text:
            return ()
        self._count_targets(text.count(",") + 1)
        targets, problems = _annotated_targets(text)
        self.problems += problems
        if targets and (of is None or of is self.obj):
            self.own_targets = True
        return targets

    def records(self, names: Collection[str], targets: Iterable[str], *, unconfirmed: bool = False) -> list[Record]:
        """One record for each name and type of target."""
        typed = by_type(tuple(targets))
        self.count_pairs(len(names), sum(len(values) for _, values in typed))
        self._blank = self._blank or self._from_annotations()
        return [self.record(name, kind, values, unconfirmed=unconfirmed) for name in names for kind, values in typed]

    def record(self, name: str, kind: str, targets: tuple[str, ...], *, unconfirmed: bool = False) -> Record:
        """Makes one record, with the TTL, the set identifier and the provider's settings from the annotations."""
        blank = self._blank = self._blank or self._from_annotations()
        if settings := blank.provider_specific:
            self.spend(len(settings) + sum(map(len, chain(*settings))) // _CHARACTERS_IN_A_STEP)
        return Record(name, kind, targets, blank.ttl, (), blank.set_identifier, settings, unconfirmed)

    def records_through(
        self, gateways_of: Mapping[str, Iterable[int]], targets: Sequence[Sequence[str]], *, unconfirmed: bool = False
    ) -> list[Record]:
        """Each name gets the targets of its gateways, which are given as positions in `targets`."""
        alike: dict[frozenset[int], list[str]] = {}
        for name, gateways in gateways_of.items():
            alike.setdefault(frozenset(gateways), []).append(name)
        records = []
        for gateways, names in alike.items():
            self.spend(sum(len(targets[each]) for each in gateways))
            joined = chain.from_iterable(targets[each] for each in gateways)
            records += self.records(names, joined, unconfirmed=unconfirmed)
        return records

    def _from_annotations(self) -> Record:
        text, identifier = annotation(self.obj, "ttl"), annotation(self.obj, "set-identifier")
        seconds = parse_ttl(text) if text else 0
        if seconds is None:
            self.problems.append(f"ignored ttl {quoted(text)}: not from 1 to {MAX_TTL} seconds")
        require_within(len(identifier), MAX_SET_IDENTIFIER, "characters of set-identifier")
        settings = provider_specific(mapping_at(self.obj, "metadata", "annotations"))
        if self.holds_password([identifier, *chain(*settings)]):
            raise Refused("an annotation for the DNS provider holds what looks like a URL with a password")
        return Record("", "", (), seconds or 0, set_identifier=identifier, provider_specific=settings)

    def _count_targets(self, count: int) -> None:
        self._targets += count
        require_within(self._targets, MAX_TARGETS, "targets")
