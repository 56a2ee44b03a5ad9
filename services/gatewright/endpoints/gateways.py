"""Keeps the health of one cluster's Gateways. It lives here because only this service has the routes in memory."""

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NoReturn

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, LeaseLost
from gatewright.bus.leases import Lease
from gatewright.endpoints.slices import run_in_slices
from gatewright.health.board import KINDS, Board
from gatewright.model.messages.health import GatewayPage, GatewayQuery, GatewaysReport
from gatewright.model.messages.snapshot import Delta
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.metrics import Gauge, Reading

_BY_KEY = {kind.key: kind for kind in KINDS}
_GATHER_SECONDS = 0.2
_REPEAT_SECONDS = 60
_PAGE_BYTES = 700 * 1024

_COUNTS = Gauge("gatewright_gateways", "Our Gateways, by state.")
_PROBLEMS = Gauge("gatewright_gateway_problem", "1 for each Gateway that is down or degraded, with its first reason.")


class GatewayKeeper:
    def __init__(self, bus: Bus, cluster: Cluster, lease: Lease, patience: float) -> None:
        self._bus, self._cluster, self._lease, self._patience = bus, cluster, lease, patience
        self._board, self._wake, self._working = Board(cluster.names, details=False), asyncio.Event(), asyncio.Lock()
        self._report: GatewaysReport | None = None
        self._unsure_since = 0.0
        for kind in KINDS:
            self._board.replace(kind, cluster.snapshot.objects(kind))

    def note(self, deltas: Sequence[Delta]) -> None:
        for delta in (each for each in deltas if each.kind in _BY_KEY):
            self._board.put(_BY_KEY[delta.kind], delta.key, delta.new)
        if self._board.is_behind or not deltas:
            self._wake.set()

    async def run(self) -> None:
        with _COUNTS.reading(self._counts), _PROBLEMS.reading(self._problems):
            questions = self._bus.answer(subjects.question("gateways", self._cluster.name), GatewayQuery, self._answer)
            await first_of(self._report_for_ever(), questions)

    async def _report_for_ever(self) -> NoReturn:
        while True:
            # What NATS holds after a break is unknown, so each connection gets the report again.
            link = await self._bus.next_link()
            await first_of(self._report_changes(), link.closed.wait(), asyncio.sleep(_REPEAT_SECONDS))

    async def _report_changes(self) -> NoReturn:
        name, sent = self._cluster.name, None
        while True:
            self._wake.clear()
            if known := await self._catch_up():
                self._report = self._board.report()
            if known and self._report and self._report != sent:
                with suppress(BusError, LeaseLost):
                    self._lease.check()
                    await self._bus.store(subjects.gateways_report(name), name, self._report, "a Gateway changed")
                    sent = self._report
            await asyncio.sleep(_GATHER_SECONDS)
            again_at = self._board.again_at
            await wait_up_to(
                self._wake, 1 if not known or sent != self._report else again_at and again_at - time.time()
            )

    async def _catch_up(self) -> bool:
        """Returns False while a kind has been unknown for only a short time, so that a restart changes no condition."""
        async with self._working:
            unread = {kind: sync.reason for kind in KINDS if not (sync := self._cluster.sync(kind)).known}
            self._unsure_since = (self._unsure_since or time.monotonic()) if unread else 0
            self._board.set_unread(unread)
            await run_in_slices(self._board.catch_up(time.time()))
        return not unread or time.monotonic() - self._unsure_since > self._patience

    async def _answer(self, query: GatewayQuery) -> GatewayPage:
        await self._catch_up()
        text, first = query.name.strip().lower(), int(query.cursor or 0)
        matching = [
            each
            for each in self._board.worst_first()
            if text in each.place and not (query.problems and each.state == "Ready")
        ]
        items, room = [], _PAGE_BYTES
        for each in matching[first : first + query.limit]:
            if (room := room - len(each.model_dump_json().encode())) < 0:
                break
            items.append(each)
        cursor = str(first + len(items)) if first + len(items) < len(matching) else ""
        return GatewayPage(
            cluster=self._cluster.name, items=items, cursor=cursor, total=len(matching), unknown=self._board.unknown
        )

    def _counts(self) -> Iterator[Reading]:
        for state, count in self._report.counts.items() if self._report else ():
            yield count, {"cluster": self._cluster.name, "state": state}

    def _problems(self) -> Iterator[Reading]:
        for each in self._board.worst_first() if self._report else ():
            if each.is_broken:
                about = {"gateway": each.place, "state": each.state, "reason": each.problems[0].reason}
                yield 1, {"cluster": self._cluster.name, **about}
