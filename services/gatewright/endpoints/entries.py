"""Merges all the claims on one host name into its lines in the inventory."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import orjson

from gatewright.endpoints.records import Record


class Source(NamedTuple):
    kind: str
    namespace: str
    name: str


@dataclass(frozen=True, slots=True)
class Claim:
    """The records that one object declares for one name. It has none while the object has lost its targets."""

    source: Source
    labels: Mapping[str, str]
    records: tuple[Record, ...]
    own_targets: bool = False  # see `Reading`

    def targets(self) -> list[str]:
        return sorted({target for record in self.records for target in record.targets})


class Line(NamedTuple):
    source: Source
    record: Record

    def size(self) -> int:
        """The bytes of JSON that the line takes, not counting the fields whose length is bounded."""
        record = self.record
        settings = [{"name": name, "value": value} for name, value in record.provider_specific]
        return len(orjson.dumps((record.targets, record.labels, settings)))


def merge(claims: Collection[Claim], rank: Mapping[str, int], *, verbatim: Collection[str]) -> list[Line]:
    """Of one namespace's claims, those of the best ranked kind count, and their records of one type become one.

    `verbatim` names the kinds whose records are passed on even where DNS would refuse them.
    """
    owner = min((claim.source.kind for claim in claims if claim.records), key=rank.__getitem__, default=None)
    alike: dict[tuple[str, str], list[Line]] = {}
    for claim in claims:
        if claim.source.kind == owner:
            for record in claim.records:
                alike.setdefault((record.type, record.set_identifier), []).append(Line(claim.source, record))
    if owner in verbatim:
        return [_merge_alike(lines) for _, lines in sorted(alike.items())]
    for _, identifier in [key for key in alike if key[0] != "CNAME"]:
        alike.pop(("CNAME", identifier), None)
    for lines in (lines for (record_type, _), lines in alike.items() if record_type == "CNAME"):
        # A name has only one CNAME, so objects that disagree are not merged.
        first = min(line.record.targets for line in lines)
        lines[:] = (line for line in lines if line.record.targets == first)
    # The targets of a derived record are in order already.
    return [_merge_alike(lines) if len(lines) > 1 else lines[0] for _, lines in sorted(alike.items())]


def _merge_alike(lines: list[Line]) -> Line:
    lines.sort(key=lambda line: line.source)
    source, first = lines[0]
    targets = tuple(sorted({target for _, record in lines for target in record.targets}))
    if len(lines) == 1 and targets == first.targets:
        return lines[0]
    ttl = next((record.ttl for _, record in lines if record.ttl), 0)
    return Line(source, replace(first, targets=targets, ttl=ttl, unconfirmed=all(r.unconfirmed for _, r in lines)))


def in_conflict(claims: Collection[Claim]) -> bool:
    """Whether two objects want different targets. Records with different set identifiers differ by design."""
    if len(claims) < 2:
        return False
    first_seen: dict[str, set[str]] = {}
    return any(
        first_seen.setdefault(identifier, targets) != targets
        for claim in claims
        for identifier, targets in _targets_by_identifier(claim.records).items()
    )


def _targets_by_identifier(records: Iterable[Record]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {}
    for record in records:
        found.setdefault(record.set_identifier, set()).update(target.removesuffix(".") for target in record.targets)
    return found
