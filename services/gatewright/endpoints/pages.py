"""Answers a query with one page of the inventory, always small enough for one message."""

import heapq
from collections.abc import Iterator
from itertools import islice

from gatewright.endpoints.entries import Line, Source
from gatewright.endpoints.inventory import Inventory
from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.endpoints.tracker import Tracker, sources_ready
from gatewright.model.endpoints import (
    MAX_LISTED,
    Claim,
    EndpointPage,
    EndpointQuery,
    Entry,
    EntryKey,
    Problem,
    SourceRef,
    StatuslessRoute,
    decode_cursor,
    encode_cursor,
)
from gatewright.model.selectors import parse_selector

# The rest of a page is bounded by MAX_LISTED, and stays under 300 KiB.
ITEM_BYTES = 512 * 1024
_CLAIMS_LISTED = 10
_TARGETS_LISTED = 10
_PROBLEMS_OF_ONE_OBJECT = 10
_GATEWAYS_LISTED = 4
_TEXT_LIMIT = 300


def page(cluster: str, tracker: Tracker, query: EndpointQuery) -> EndpointPage:
    inventory = tracker.inventory
    after = decode_cursor(query.cursor) if query.cursor else None
    items: list[Entry] = []
    total, room, last, cursor = 0, ITEM_BYTES, ("", "", ""), ""
    for key, line in _matching(inventory, query):
        total += 1
        if cursor or (after and key <= after):
            continue
        entry, size = _fitted(_entry(tracker, key[0], line))
        if len(items) == query.limit or size > room:
            cursor = encode_cursor(last)
        else:
            items.append(entry)
            room, last = room - size, key
    sources = tracker.sources()
    return EndpointPage(
        cluster=cluster,
        items=items,
        cursor=cursor,
        total=total,
        conflicts=len(inventory.conflicts),
        stale=any(source.stale for source in sources),
        condition=sources_ready(sources),
        sources=sources,
        problems=list(islice(_problems(inventory), MAX_LISTED)),
        problem_count=sum(map(len, inventory.problems.values())),
        routes_without_status=[_statusless(inventory, s) for s in heapq.nsmallest(MAX_LISTED, inventory.silences)],
        routes_without_status_count=len(inventory.silences),
    )


def _matching(inventory: Inventory, query: EndpointQuery) -> Iterator[tuple[EntryKey, Line]]:
    """Filters on objects come before priorities, so asking for a kind shows the names that it loses to another."""
    selector = parse_selector(query.label_selector)
    by_object = query.kind or query.namespace or selector.requirements
    text, record_type = query.name.strip().lower().removesuffix("."), query.record_type.upper()
    for name in sorted(inventory.conflicts) if query.conflicts else inventory.sorted_names():
        if text not in name:
            continue
        held = inventory.names[name]
        lines = held.lines
        if by_object:
            claims = [
                claim
                for source, claim in held.claims.items()
                if (not query.kind or source.kind in query.kind)
                and query.namespace in ("", source.namespace)
                and selector.matches(claim.labels)
            ]
            if len(claims) < len(held.claims):
                lines = inventory.merge(claims) if claims else []
        for line in lines:
            if not record_type or record_type == line.record.type.upper():
                yield (name, line.record.type, line.record.set_identifier), line


def _reference(source: Source) -> SourceRef:
    return SourceRef(kind=source.kind, namespace=source.namespace, name=source.name)


def _entry(tracker: Tracker, name: str, line: Line) -> Entry:
    inventory, (source, record) = tracker.inventory, line
    claims = inventory.names[name].claims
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
        claims=_claims(inventory, name) if len(claims) > 1 else [],
        claim_count=len(claims),
        stale=tracker.is_stale(source),
        unconfirmed=record.unconfirmed,
    )


def _claims(inventory: Inventory, name: str) -> list[Claim]:
    """One object for each set of targets comes first, so that a dissenter shows among a thousand that agree."""
    seen: set[tuple[str, ...]] = set()
    distinct: list[tuple[Source, list[str]]] = []
    repeated: list[tuple[Source, list[str]]] = []
    for source, claim in sorted(inventory.names[name].claims.items()):
        targets = claim.targets()
        (repeated if tuple(targets) in seen else distinct).append((source, targets))
        seen.add(tuple(targets))
    return [
        Claim(**source._asdict(), targets=[target[:_TEXT_LIMIT] for target in targets[:_TARGETS_LISTED]])
        for source, targets in (distinct + repeated)[:_CLAIMS_LISTED]
    ]


def _fitted(entry: Entry) -> tuple[Entry, int]:
    size = len(entry.model_dump_json().encode()) + 1
    if size <= ITEM_BYTES:
        return entry, size
    targets = [target[:_TEXT_LIMIT] for target in entry.targets[:MAX_LISTED]]
    return _fitted(
        entry.model_copy(update={"targets": targets, "labels": {}, "provider_specific": [], "truncated": True})
    )


def _problems(inventory: Inventory) -> Iterator[Problem]:
    for source in heapq.nsmallest(MAX_LISTED, inventory.problems):
        for message in inventory.problems[source][:_PROBLEMS_OF_ONE_OBJECT]:
            yield Problem(source=_reference(source), message=message[:_TEXT_LIMIT])


def _statusless(inventory: Inventory, source: Source) -> StatuslessRoute:
    parents, reason, message = inventory.silences[source]
    gateways = sorted({f"{parent.namespace}/{parent.name}" for parent in parents})[:_GATEWAYS_LISTED]
    return StatuslessRoute(source=_reference(source), gateways=gateways, reason=reason, message=message)
