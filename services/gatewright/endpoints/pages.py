"""Answers a query with one page of the inventory, always small enough for one message."""

import heapq
from collections.abc import Iterable, Iterator
from functools import cache, partial
from itertools import chain, islice
from typing import TypeVar

from pydantic import BaseModel

from gatewright.endpoints.entries import Line, Source, in_conflict
from gatewright.endpoints.holders import is_barred
from gatewright.endpoints.inventory import Inventory, Name
from gatewright.endpoints.limits import MAX_ENTRY_BYTES
from gatewright.endpoints.reading import shortened
from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.endpoints.tracker import Tracker, sources_ready
from gatewright.model.formats.selectors import parse_selector
from gatewright.model.messages.endpoints import (
    MAX_LISTED,
    Claim,
    EndpointPage,
    EndpointQuery,
    Entry,
    EntryKey,
    Problem,
    SourceRef,
    StatuslessRoute,
    Withheld,
    decode_cursor,
    encode_cursor,
)

Remark = TypeVar("Remark", bound=BaseModel)

_LIST_BYTES = 80 * 1024  # for each of the three lists beside the items
_CLAIMS_LISTED = 10
_TARGETS_LISTED = 10
_PROBLEMS_OF_ONE_OBJECT = 10
_GATEWAYS_LISTED = 4
_TEXT_LIMIT = 300


class _Filter:
    def __init__(self, query: EndpointQuery) -> None:
        self.query, self._selector = query, parse_selector(query.label_selector)
        self.by_object = bool(query.kind or query.namespace or self._selector.requirements)
        self._text = query.name.strip().lower().removesuffix(".")

    def names(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._text in name]

    def may_match(self, source: Source) -> bool:
        return (not self.query.kind or source.kind in self.query.kind) and self.query.namespace in (
            "",
            source.namespace,
        )

    def sources(self, held: Name, among: Iterable[Source]) -> list[Source]:
        return [each for each in among if self.may_match(each) and self._selector.matches(held.claims[each].labels)]


def page(cluster: str, tracker: Tracker, query: EndpointQuery) -> EndpointPage:
    inventory, wanted = tracker.inventory, _Filter(query)
    after = decode_cursor(query.cursor) if query.cursor else None
    claims_of = cache(partial(_claims, inventory))
    items: list[Entry] = []
    too_large: list[Problem] = []
    names: set[str] = set()
    total, room, last, cursor = 0, MAX_ENTRY_BYTES, ("", "", ""), ""
    for key, line in _matching(inventory, wanted):
        if line.size() > MAX_ENTRY_BYTES:
            too_large.append(_too_large(key[0], line))
            continue
        total += 1
        names.add(key[0])
        if cursor or (after and key <= after):
            continue
        entry = _entry(tracker, key[0], line, *claims_of(key[0]))
        size = len(entry.model_dump_json().encode()) + 1
        if items and (len(items) == query.limit or size > room):
            cursor = encode_cursor(last)
        else:
            items.append(entry)
            room, last = room - size, key
    sources, withheld = tracker.sources(), _withheld(inventory, wanted)
    silent = heapq.nsmallest(MAX_LISTED, inventory.silences, key=lambda each: (not wanted.may_match(each), each))
    return EndpointPage(
        cluster=cluster,
        items=items,
        cursor=cursor,
        total=total,
        name_count=len(names),
        conflict_count=len(names.intersection(inventory.conflicts)),
        conflicts=len(inventory.conflicts),
        stale=any(source.stale for source in sources),
        condition=sources_ready(sources),
        sources=sources,
        problems=_listed(chain(too_large, _problems(inventory, wanted))),
        problem_count=len(too_large) + sum(map(len, inventory.problems.values())),
        withheld=_listed(_reason(name, inventory.names[name], source) for name, source in withheld),
        withheld_count=len(withheld),
        routes_without_status=_listed(_statusless(inventory, source) for source in silent),
        routes_without_status_count=len(inventory.silences),
    )


def _matching(inventory: Inventory, wanted: _Filter) -> Iterator[tuple[EntryKey, Line]]:
    record_type = wanted.query.record_type.upper()
    for name in wanted.names(sorted(inventory.conflicts) if wanted.query.conflicts else inventory.sorted_names()):
        held = inventory.names[name]
        for line in _filtered(inventory, held, wanted) if wanted.by_object else held.lines:
            if not record_type or record_type == line.record.type.upper():
                yield (name, line.record.type, line.record.set_identifier), line


def _filtered(inventory: Inventory, held: Name, wanted: _Filter) -> list[Line]:
    """Filters come before priorities, so asking for a kind shows the names that it loses to another.

    They come after the choice of the holder, so that no filter brings out another namespace's records.
    """
    sources = wanted.sources(held, (source for source, claim in held.claims.items() if claim.records))
    if len(sources) == len(held.claims):
        return held.lines
    counted = [source for source in sources if source not in held.withheld]
    if own := [held.claims[source] for source in counted if source.namespace == held.holder]:
        return inventory.merge(own)
    if counted:
        return [Line(min(counted), line.record) for line in held.lines]
    return held.lines if sources and wanted.query.conflicts else []


def _listed(remarks: Iterable[Remark]) -> list[Remark]:
    """Takes as many remarks as fit in one list. A count beside the list gives the full number."""
    listed, room = [], _LIST_BYTES
    for remark in islice(remarks, MAX_LISTED):
        room -= len(remark.model_dump_json().encode())
        if room < 0:
            break
        listed.append(remark)
    return listed


def _reference(source: Source) -> SourceRef:
    return SourceRef(kind=source.kind, namespace=source.namespace, name=source.name)


def _entry(tracker: Tracker, name: str, line: Line, claims: list[Claim], claim_count: int) -> Entry:
    inventory, (source, record) = tracker.inventory, line
    prefix = RESOLVERS[source.kind].resource_prefix or source.kind
    return Entry(
        dns_name=record.name,
        record_type=record.type,
        targets=list(record.targets),
        record_ttl=record.ttl,
        labels={"resource": f"{prefix}/{source.namespace}/{source.name}", **dict(record.labels)},
        set_identifier=record.set_identifier,
        provider_specific=[{"name": key, "value": value} for key, value in record.provider_specific],
        source=_reference(source),
        conflict=name in inventory.conflicts,
        claims=claims,
        claim_count=claim_count,
        stale=tracker.is_stale(source),
        unconfirmed=record.unconfirmed,
    )


def _claims(inventory: Inventory, name: str) -> tuple[list[Claim], int]:
    """Lists the claims. One object for each set of targets comes first, so that no disagreement is cut off."""
    held = inventory.names[name]
    sources = [source for source, claim in held.claims.items() if claim.records]
    if len(sources) == 1:
        return [], 1
    seen: set[tuple[object, ...]] = set()
    distinct: list[Source] = []
    repeated: list[Source] = []
    for source in sorted(sources, key=lambda source: (source.namespace != held.holder, source)):
        wish = source in held.withheld, *(record.targets for record in held.claims[source].records)
        (repeated if wish in seen else distinct).append(source)
        seen.add(wish)
        if len(distinct) == _CLAIMS_LISTED:
            break
    return [_claim(held, source) for source in (distinct + repeated)[:_CLAIMS_LISTED]], len(sources)


def _claim(held: Name, source: Source) -> Claim:
    targets = held.claims[source].targets()
    # A character that is not printable ASCII can take six bytes of JSON, so such targets are cut shorter.
    shown = [
        shortened(each, _TEXT_LIMIT if each.isascii() and each.isprintable() else _TEXT_LIMIT // 3)
        for each in targets[:_TARGETS_LISTED]
    ]
    winner = held.claims.get(held.lines[0].source) if held.lines else None
    agrees = winner is not None and not in_conflict([winner, held.claims[source]])
    withheld = source in held.withheld
    return Claim(**source._asdict(), targets=shown, target_count=len(targets), withheld=withheld, agrees=agrees)


def _too_large(name: str, line: Line) -> Problem:
    sizes = f"its {line.size():,} bytes are over the limit of {MAX_ENTRY_BYTES:,} for one entry"
    return Problem(source=_reference(line.source), message=f"refused {name}: {sizes}", refused=True)


def _problems(inventory: Inventory, wanted: _Filter) -> Iterator[Problem]:
    """Yields the problems, starting with the kinds and the namespace that were asked for, and with refusals."""

    def urgency(source: Source) -> tuple[bool, bool, Source]:
        return not wanted.may_match(source), source not in inventory.refused, source

    for source in heapq.nsmallest(MAX_LISTED, inventory.problems, key=urgency):
        for message in inventory.problems[source][:_PROBLEMS_OF_ONE_OBJECT]:
            refused = source in inventory.refused
            yield Problem(source=_reference(source), message=shortened(message, _TEXT_LIMIT), refused=refused)


def _withheld(inventory: Inventory, wanted: _Filter) -> list[tuple[str, Source]]:
    contested = ((name, inventory.names[name]) for name in wanted.names(inventory.conflicts))
    return sorted((name, source) for name, held in contested for source in wanted.sources(held, held.withheld))


def _reason(name: str, held: Name, source: Source) -> Withheld:
    if held.cover and is_barred(held.claims[source], held.tenures, held.cover):
        holder, through = held.cover.namespace, f", through {held.cover.name}"
    else:
        holder, through = held.holder or "", ""
    who = f"namespace {holder}" if holder else "a cluster-scoped object"
    return Withheld(
        source=_reference(source), dns_name=name, holder=holder, message=f"{who} has an older claim on {name}{through}"
    )


def _statusless(inventory: Inventory, source: Source) -> StatuslessRoute:
    parents, reason, message = inventory.silences[source]
    gateways = sorted({f"{parent.namespace}/{parent.name}" for parent in parents})
    return StatuslessRoute(
        source=_reference(source),
        gateways=gateways[:_GATEWAYS_LISTED],
        gateway_count=len(gateways),
        reason=reason,
        message=message,
    )
