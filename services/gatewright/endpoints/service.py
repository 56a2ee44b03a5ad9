"""The endpoints service: keeps the inventory and the Gateways' health of each cluster that it leads."""

import asyncio
import time
from collections.abc import Sequence
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.leases import Lease
from gatewright.endpoints import metrics
from gatewright.endpoints.entries import Source
from gatewright.endpoints.gateways import GatewayKeeper
from gatewright.endpoints.inventory import Inventory
from gatewright.endpoints.istiod import our_istiod
from gatewright.endpoints.lookup import Istiod
from gatewright.endpoints.memory import Memory
from gatewright.endpoints.pages import page
from gatewright.endpoints.resolvers import INPUT_KINDS
from gatewright.endpoints.slices import run_in_slices
from gatewright.endpoints.tracker import Tracker
from gatewright.health import board
from gatewright.model.istio import other_istiods
from gatewright.model.messages.endpoints import EndpointPage, EndpointQuery, SourceStatus
from gatewright.model.messages.snapshot import Delta
from gatewright.model.registry.kinds import is_only_health
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service

log = structlog.get_logger()

_GATHER_SECONDS = 0.1  # the pause between passes, so that many changes are handled in one batch
_SAVE_SECONDS = 0.5  # between two saves of the holders
_IDLE_SECONDS = 30


class Endpoints(Service):
    name = "endpoints"
    kinds = tuple(dict.fromkeys((*INPUT_KINDS, *other_istiods.KINDS, *board.KINDS)))

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._led: dict[str, _Keeper] = {}
        self._gateways: dict[str, GatewayKeeper] = {}

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if cluster in self._led:
            self._led[cluster].tracker.note(
                [each for each in deltas if not is_only_health(each.kind, each.old, each.new)]
            )
            self._gateways[cluster].note(deltas)

    def problem(self) -> str:
        """A failing kind leaves the service ready: it is shown as stale, and the others are still current."""
        local = self.settings.cluster_name
        syncs = zip(self.kinds, self.mirror.syncs(local, self.kinds), strict=True)
        syncing = [kind for kind, sync in syncs if sync.state == "syncing"]
        return self.bus_problem() or self.mirror.waiting_for(local, syncing)

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        memory = Memory(self.bus, cluster.name, lease)
        recalled = await memory.recall()
        keeper = self._led[cluster.name] = _Keeper(cluster, self.settings, recalled)
        gateways = self._gateways[cluster.name] = GatewayKeeper(
            self.bus, cluster, lease, self.settings.patience_seconds
        )
        try:
            with metrics.exported(cluster.name, keeper.tracker):
                questions = self.bus.answer(subjects.question(self.name, cluster.name), EndpointQuery, keeper.answer)
                await first_of(keeper.follow(), keeper.remember(memory), questions, gateways.run())
        finally:
            del self._led[cluster.name], self._gateways[cluster.name]


class _Keeper:
    """One cluster's inventory."""

    def __init__(self, cluster: Cluster, settings: Settings, recalled: dict[str, dict[str, int]]) -> None:
        self._cluster, self._settings = cluster, settings
        self.tracker = Tracker(Inventory(settings.endpoints, self._istiod()))
        self.tracker.inventory.recalled = recalled
        self._working = asyncio.Lock()
        self._passed = asyncio.Event()
        self._refused: set[Source] = set()
        self._logged: dict[str, str] = {}

    async def follow(self) -> NoReturn:
        while True:
            self._cluster.changed.clear()
            await self._catch_up()
            for source in self.tracker.sources():
                self._log_change(source)
            self._log_refusals()
            self._passed.set()
            await asyncio.sleep(_GATHER_SECONDS)
            await wait_up_to(self._cluster.changed, _IDLE_SECONDS)

    async def remember(self, memory: Memory) -> NoReturn:
        """Saves the holders once every source is listed. Before that, a holder's older rival may still be missing."""
        while True:
            await self._passed.wait()
            self._passed.clear()
            async with self._working:
                holders = memory.due(self.tracker.inventory) if self.tracker.is_complete() else None
            if holders:
                await memory.save(holders)
                await asyncio.sleep(_SAVE_SECONDS)

    async def answer(self, query: EndpointQuery) -> EndpointPage:
        await self._catch_up()
        return page(self._cluster.name, self.tracker, query)

    async def _catch_up(self) -> None:
        async with self._working:
            self.tracker.inventory.set_istiod(self._istiod())
            cluster = self._cluster
            await run_in_slices(self.tracker.catch_up(cluster.snapshot, cluster.sync, time.monotonic()))

    def _istiod(self) -> Istiod:
        cluster = self._cluster
        return our_istiod(cluster.names, self._settings.feature_gates, cluster.installation, cluster.snapshot)

    def _log_refusals(self) -> None:
        inventory = self.tracker.inventory
        for source in sorted(inventory.refused - self._refused):
            log.warning(inventory.problems[source][0], source="/".join(source))
        self._refused = set(inventory.refused)

    def _log_change(self, source: SourceStatus) -> None:
        if source.state != "syncing" and source.state != self._logged.get(source.kind, "synced"):
            self._logged[source.kind] = source.state
            write = log.warning if source.state == "failing" else log.info
            write(f"source is {source.state}", kind=source.kind, detail=source.message)
