"""Writes the history stream. Clusters share its room fairly, and whatever is lost leaves a mark in its place."""

import asyncio
import math
import time
from array import array
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.codec import new_id
from gatewright.bus.errors import BusError, TooLarge
from gatewright.bus.link import Link
from gatewright.bus.reader import PLACED_AT, Stored
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.objects import timestamp
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of, wait_up_to

if TYPE_CHECKING:
    from gatewright.bus.bus import Bus

log = structlog.get_logger()

GAP = "HistoryGap"  # the reason of an entry that stands for missing ones
EMPTY_STORE = "NATS started with an empty store"

MAX_WAITING_BYTES = 32 << 20  # for each cluster
_FRAMING_BYTES = 100  # what the stream adds to a message's subject and body
_LOOKS = 64  # how often the stream's size is read while it fills once


def fair_share(sizes: Iterable[int], room: int) -> int:
    """The most that each may keep for all to fit. What the small ones leave goes to the large."""
    ordered = sorted(sizes)
    for index, size in enumerate(ordered):
        if size > (share := room // (len(ordered) - index)):
            return share
        room -= size
    return max(ordered, default=0)


@dataclass
class _Outbox:
    waiting: deque[tuple[str, bytes]] = field(default_factory=deque)
    size: int = 0
    dropped: int = 0
    served_since: float = math.inf  # the earliest sign that the cluster has had a history
    checked_on: Link | None = None


class HistoryWriter:
    """Belongs to the process and not to a lease, so that entries outlast an outage of NATS."""

    def __init__(self, bus: "Bus", settings: Settings) -> None:
        self._bus = bus
        self._room = settings.history_megabytes << 20
        self._seconds = settings.history_days * 86400
        self._outboxes: dict[str, _Outbox] = defaultdict(_Outbox)
        self._until_look = 0
        self._news, self._idle = asyncio.Event(), asyncio.Event()

    def add(self, cluster: str, entry: HistoryEntry, cause: str, id_: str = "", traceparent: str = "") -> None:
        outbox, id_ = self._outboxes[cluster], id_ or new_id()
        try:
            body = self._bus.encode(cluster, entry, cause, id_, traceparent)
        except TooLarge:
            gap = _gap(f"An entry with the reason {entry.reason[:100]} is missing: it was too large for NATS.")
            body = self._bus.encode(cluster, gap, "an entry was too large", id_)
        if outbox.dropped or outbox.size + len(body) > MAX_WAITING_BYTES:
            outbox.dropped += 1
        else:
            outbox.waiting.append((id_, body))
            outbox.size += len(body)
        self._wake()

    def served_since(self, cluster: str, moment: float) -> None:
        """Tells that the cluster was served then. If the stream is younger and has nothing on it, entries are lost."""
        outbox = self._outboxes[cluster]
        if moment < outbox.served_since:
            outbox.served_since, outbox.checked_on = moment, None
            self._wake()

    async def flush(self, cluster: str, seconds: float) -> None:
        if self._bus.connected and self._outboxes[cluster].waiting:
            await wait_up_to(self._idle, seconds)

    async def run(self) -> NoReturn:
        last_error = ""
        while True:
            link = await self._bus.next_link()
            self._news.clear()
            try:
                while busy := [name for name, outbox in self._outboxes.items() if _has_work(outbox, link)]:
                    for cluster in busy:
                        await self._advance(link, cluster, self._outboxes[cluster])
            except BusError as error:
                if str(error) != last_error:
                    log.warning("the history waits for NATS", error=str(error))
                last_error = str(error)
                await asyncio.sleep(1)
                continue
            self._idle.set()
            await first_of(self._news.wait(), link.closed.wait())

    def _wake(self) -> None:
        self._idle.clear()
        self._news.set()

    async def _advance(self, link: Link, cluster: str, outbox: _Outbox) -> None:
        if outbox.checked_on is not link:
            known = outbox.served_since
            await self._mark_if_wiped(link, cluster, known)
            outbox.checked_on = link if known == outbox.served_since else None
        elif outbox.waiting:
            if self._until_look <= 0:
                await self._make_room(link)
            id_, body = outbox.waiting[0]
            await link.call(link.js.publish(subjects.history(cluster), body, headers={"Nats-Msg-Id": id_}))
            outbox.waiting.popleft()
            outbox.size -= len(body)
            outbox.served_since = min(outbox.served_since, time.time())
            self._until_look -= len(body)
        else:
            dropped, outbox.dropped = outbox.dropped, 0
            gap = _gap(f"{dropped} entries are missing here: NATS did not take them, and too many were waiting.")
            self.add(cluster, gap, "NATS did not take the entries")

    async def _mark_if_wiped(self, link: Link, cluster: str, served_since: float) -> None:
        if served_since == math.inf:
            return
        info = await link.call(link.js.stream_info(subjects.HISTORY, subjects.history(cluster)))
        created = info.created.timestamp() if info.created else 0
        if served_since < created > time.time() - self._seconds and not info.state.subjects:
            gap = _gap(f"Entries from before {timestamp(created)} are lost: {EMPTY_STORE}.")
            await self._mark(link, cluster, gap, EMPTY_STORE, created)

    async def _make_room(self, link: Link) -> None:
        """Trims the largest histories before the stream's own limit takes the oldest entries, whosever they are."""
        try:
            if (await link.call(link.js.stream_info(subjects.HISTORY))).state.bytes > self._room:
                await self._trim(link)
        except BusError as error:
            if link.closed.is_set():
                raise
            remedy = "Give the installer's NATS user the permissions of this release."
            log.warning("cannot trim the history", error=str(error), remedy=remedy)
        self._until_look = self._room // _LOOKS

    async def _trim(self, link: Link) -> None:
        sizes: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        sequences: dict[str, array[int]] = defaultdict(lambda: array("Q"))
        times: dict[str, array[float]] = defaultdict(lambda: array("d"))
        clusters: dict[str, str] = {}

        def receive(stored: Stored) -> None:
            subject = stored.subject
            sizes[subject].append(len(subject) + len(stored.body) + _FRAMING_BYTES)
            sequences[subject].append(stored.sequence)
            times[subject].append(stored.placed_at)
            if subject not in clusters and (entry := self._bus.decode(subject, stored.body, HistoryEntry)):
                clusters[subject] = entry.cluster

        await self._bus.replay(subjects.HISTORY, subjects.history(), receive)
        share = fair_share(map(sum, sizes.values()), self._room * 7 // 8)
        for subject, each in sizes.items():
            excess, count = sum(each) - share, 0
            while excess > 0:
                excess, count = excess - each[count], count + 1
            if not count:
                continue
            if subject in clusters:  # first, so that no failure leaves a gap unmarked
                why = "this cluster's history outgrew its share of history_megabytes"
                gap = _gap(f"{count} earlier entries were removed: {why}.")
                await self._mark(link, clusters[subject], gap, why, times[subject][count - 1])
            await link.call(link.js.purge_stream(subjects.HISTORY, sequences[subject][count - 1] + 1, subject), 10)

    async def _mark(self, link: Link, cluster: str, gap: HistoryEntry, cause: str, at: float) -> None:
        log.warning(gap.message, cluster=cluster, reason=GAP)
        headers = {"Nats-Msg-Id": f"gap-{subjects.token(cluster)}-{at!r}", PLACED_AT: repr(at)}
        body = self._bus.encode(cluster, gap, cause)
        await link.call(link.js.publish(subjects.history(cluster), body, headers=headers))


def _has_work(outbox: _Outbox, link: Link) -> bool:
    return bool(outbox.waiting or outbox.dropped) or outbox.checked_on is not link


def _gap(message: str) -> HistoryEntry:
    return HistoryEntry(reason=GAP, message=message, warning=True)
