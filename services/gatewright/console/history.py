"""Reads the installer's history on demand, holding no more of it than one page."""

import heapq
import re
import time
from contextlib import suppress
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, Field

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.history import GAP
from gatewright.bus.reader import Stored
from gatewright.console.shapes import HistoryItem, HistoryPage, ObjectName
from gatewright.model.fields import CamelModel
from gatewright.model.messages.events import Envelope
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.objects import Ref
from gatewright.model.registry.kinds import KINDS

MAX_LIMIT = 5000

# A stream reads only forwards, so the newest entries are sought in ever longer stretches.
_STRETCHES = (30, 600, 3 * 3600, 86400, float("inf"))
_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_SPAN = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)([smhdw])")
_KIND_NAMES = {kind.plural: kind.kind.lower() for kind in KINDS} | {
    "cm": "configmap",
    "crd": "customresourcedefinition",
    "deploy": "deployment",
    "gc": "gatewayclass",
    "hpa": "horizontalpodautoscaler",
    "netpol": "networkpolicy",
    "ns": "namespace",
    "pdb": "poddisruptionbudget",
    "sa": "serviceaccount",
    "svc": "service",
}


def parse_since(text: str, now: float) -> float:
    """A Unix time; 0 for empty text."""
    if not _SPAN.sub("", text):
        return max(0.0, now - sum(float(n) * _UNITS[unit] for n, unit in _SPAN.findall(text))) if text else 0
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return max(0.0, moment.replace(tzinfo=moment.tzinfo or UTC).timestamp())
    raise ValueError("must be a duration such as 90s, 1h30m or 2d, or a time such as 2026-01-31T09:00:00Z")


def _checked_since(text: str) -> str:
    parse_since(text, 0)
    return text


class HistoryQuery(CamelModel):
    object: str = Field(
        "", max_length=600, description="KIND, a part of a name, or KIND/NAME. A name may have * and ?."
    )
    since: Annotated[str, Field(max_length=64), AfterValidator(_checked_since)] = Field(
        "", description="A duration such as 1h30m, or an RFC 3339 time."
    )
    limit: int = Field(200, ge=1, le=MAX_LIMIT)
    cursor: str = Field("", alias="continue", pattern=r"^[0-9]{0,40}$")


def is_named_by(ref: Ref | None, wanted: str) -> bool:
    """Whether text such as `deploy/istiod-*` names the object."""
    if ref is None:
        return False
    kind, slash, name = "/".join(wanted.lower().split()).partition("/")
    bare = kind.partition(".")[0] if slash else kind
    kind_fits = _KIND_NAMES.get(bare, bare) == ref.kind.lower()
    if slash:
        return kind_fits and fnmatchcase(ref.name.lower(), name or "*")
    return kind_fits or fnmatchcase(ref.name.lower(), kind) or kind in ref.name.lower()


async def read_history(bus: Bus, cluster: str, query: HistoryQuery) -> HistoryPage:
    now = time.time()
    since, before = parse_since(query.since, now), int(query.cursor or 10**40)
    found: list[tuple[int, Stored]] = []  # a heap of the newest

    def receive(stored: Stored) -> None:
        if (position := _position(stored)) >= before or stored.placed_at < start:
            return
        if query.object and not _is_about(bus.decode(stored.subject, stored.body, HistoryEntry), query.object):
            return
        (heapq.heappushpop if len(found) > query.limit else heapq.heappush)(found, (position, stored))

    for stretch in _STRETCHES:
        found.clear()
        start = max(since, now - stretch)
        await bus.replay(subjects.HISTORY, subjects.history(cluster), receive, min(now, start))
        if len(found) > query.limit or start <= since:
            break
    page = heapq.nlargest(query.limit, found)
    items = [item for _, stored in page if (item := _item(bus, stored))]
    return HistoryPage(cluster=cluster, items=items, cursor=str(page[-1][0]) if len(found) > query.limit else "")


def _position(stored: Stored) -> int:
    """Orders by time and then by sequence, since a gap's mark or an entry carried to a new store is stored late."""
    return int(stored.placed_at * 1e6) << 64 | stored.sequence


def _is_about(envelope: Envelope[HistoryEntry] | None, wanted: str) -> bool:
    """A gap in the history matches every object, since the lost entries may have been about any of them."""
    if envelope is None:
        return False
    entry = envelope.data
    return entry.reason == GAP or any(is_named_by(ref, wanted) for ref in (entry.object, entry.regarding))


def _item(bus: Bus, stored: Stored) -> HistoryItem | None:
    envelope = bus.decode(stored.subject, stored.body, HistoryEntry)
    if envelope is None:
        return None
    entry = envelope.data
    moment = datetime.fromtimestamp(stored.placed_at, UTC) if entry.reason == GAP else envelope.time.astimezone(UTC)
    return HistoryItem(
        sequence=stored.sequence,
        time=moment.isoformat(timespec="milliseconds").replace("+00:00", "Z"),
        object=ObjectName(**entry.object._asdict()) if entry.object else None,
        cause=envelope.cause,
        trace_id="".join(envelope.traceparent.split("-")[1:2]),
        **entry.model_dump(include={"reason", "message", "warning", "manager", "fields", "milliseconds"}),
    )
