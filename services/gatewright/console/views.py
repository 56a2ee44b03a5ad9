"""The console's answers, read from the bus. HTTP serves them, and commands that have NATS call them directly."""

import asyncio
import time
from collections.abc import AsyncGenerator
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, NoResponder
from gatewright.console import describe
from gatewright.console.history import HistoryQuery, read_history
from gatewright.console.picture import Picture, Watched
from gatewright.console.shapes import (
    ClusterDetail,
    ClusterSnapshot,
    ErrorBody,
    Fleet,
    HistoryMark,
    HistoryPage,
    KindSnapshot,
    UnknownCluster,
)
from gatewright.model.endpoints import EndpointPage, EndpointQuery
from gatewright.model.kind import GROUPS
from gatewright.model.kinds import KINDS
from gatewright.model.objects import timestamp
from gatewright.model.schema_file import SchemaChunk, SchemaRequest
from gatewright.model.settings import Settings
from gatewright.model.tasks import wait_up_to

Answer = TypeVar("Answer", bound=BaseModel)

_SETTLE_SECONDS = 0.2  # a burst becomes one update, and a repair in the same process goes first
_REVIEW_SECONDS = 2  # silence changes the picture too
_PING_SECONDS = 10
_LONGEST_NAME = 253


class Views:
    """`picture.run()` must be running."""

    def __init__(self, bus: Bus, settings: Settings) -> None:
        self.picture = Picture(bus, settings.cluster_name)
        self._bus, self._settings = bus, settings
        self._replays = asyncio.Semaphore(2)

    async def fleet(self) -> Fleet:
        async with self.picture.looking():
            await self.picture.caught_up()
            health = describe.services(self.picture)
            items = [describe.summary(self.picture, name, self._settings, health) for name in self.picture.names]
            return Fleet(items=items, services=health)

    async def cluster(self, name: str) -> ClusterDetail:
        await self._require(name)
        return describe.detail(self.picture, name, self._settings)

    async def history(self, name: str, query: HistoryQuery) -> HistoryPage:
        """A cluster's history outlives its place in the fleet."""
        async with self._replays:
            page = await read_history(self._bus, name, query)
        if not page.items:
            await self._require(name)
        return page

    async def endpoints(self, name: str, query: EndpointQuery) -> EndpointPage:
        return await self._ask("endpoints", name, query, EndpointPage)

    async def schema(self, name: str, request: SchemaRequest) -> SchemaChunk:
        return await self._ask("schema", name, request, SchemaChunk)

    async def snapshot(self, name: str) -> ClusterSnapshot:
        """Everything that the installer's decisions start from."""
        async with self.picture.looking(), self._replays:
            await self._require(name)
            whole = Watched({kind.key for kind in KINDS if kind.watcher != "routes"})
            for group in GROUPS:
                subject = subjects.marker(group, name) if group == "routes" else subjects.state(group, name)
                await self._bus.replay(subjects.STATE, subject, partial(whole.receive, self._bus, group, name))
            kinds = [
                KindSnapshot(
                    **dict(describe.watch(whole, kind)),
                    items=list(whole.snapshot.objects(kind).values()) if kind.key in whole.kept else None,
                )
                for kind in describe.watched_kinds(name == self.picture.local)
            ]
            report = self.picture.reports.get(name)
            return ClusterSnapshot(
                cluster=name,
                time=timestamp(time.time()),
                report=report.model_dump(mode="json") if report else None,
                kinds=kinds,
                services=describe.services(self.picture),
            )

    async def updates(self, cluster: str = "") -> AsyncGenerator[tuple[str, BaseModel | None], None]:
        """Named bodies, each at first and then whenever it changes; `ping`, with none, while nothing does."""
        sent: dict[str, BaseModel] = {}
        spoke = time.monotonic()
        async with self.picture.looking() as changed:
            while not self.picture.ended:
                changed.clear()
                current = await self._current(cluster)
                for event, body in current.items():
                    if body != sent.get(event):
                        yield event, body
                        spoke = time.monotonic()
                sent = current
                if time.monotonic() - spoke > _PING_SECONDS:
                    yield "ping", None
                    spoke = time.monotonic()
                await wait_up_to(changed, _REVIEW_SECONDS)
                await asyncio.sleep(_SETTLE_SECONDS)

    async def _current(self, cluster: str) -> dict[str, BaseModel]:
        try:
            current: dict[str, BaseModel] = {"fleet": await self.fleet()}
        except BusError as error:
            return {"problem": ErrorBody(error=error.cause, remedy=error.remedy)}
        if cluster in self.picture.names:
            current["cluster"] = describe.detail(self.picture, cluster, self._settings)
            current["history"] = HistoryMark(sequence=self.picture.history_marks.get(subjects.history(cluster), 0))
        return current

    async def _ask(self, service: str, name: str, question: BaseModel, model: type[Answer]) -> Answer:
        try:
            return await self._bus.ask(subjects.question(service, name), name, question, model)
        except NoResponder:
            await self._require(name)
            raise BusError(f"no {service} service answers for cluster {name}", "Check that it is running.") from None

    async def _require(self, name: str) -> None:
        async with self.picture.looking():
            await self.picture.caught_up()
            if name not in (names := self.picture.names):
                known = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
                raise UnknownCluster(f"there is no cluster named {name[:_LONGEST_NAME]}", f"The fleet has: {known}.")
