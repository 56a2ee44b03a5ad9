"""The endpoints service: keeps the inventory of each cluster that it leads, and answers queries about it."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.leases import Lease
from gatewright.endpoints import metrics
from gatewright.endpoints.inventory import Inventory
from gatewright.endpoints.lookup import Istiod
from gatewright.endpoints.pages import page
from gatewright.endpoints.resolvers import INPUT_KINDS
from gatewright.endpoints.tracker import Tracker
from gatewright.model.endpoints import EndpointPage, EndpointQuery, SourceStatus
from gatewright.model.gates import Gate, is_on
from gatewright.model.installation import InvalidSpec, spec_of
from gatewright.model.settings import Settings
from gatewright.model.snapshot import Delta
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service

log = structlog.get_logger()

_SLICE_SECONDS = 0.002  # of work before other tasks get a turn
_GATHER_SECONDS = 0.1  # between passes, so that a storm is worked off in batches
_IDLE_SECONDS = 30


class Endpoints(Service):
    name = "endpoints"
    kinds = INPUT_KINDS

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._led: dict[str, _Keeper] = {}

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if cluster in self._led:
            self._led[cluster].tracker.note(deltas)

    def problem(self) -> str:
        """A failing kind leaves the service ready: it is shown as stale, and the others are still current."""
        local = self.settings.cluster_name
        syncs = zip(self.kinds, self.mirror.syncs(local, self.kinds), strict=True)
        syncing = [kind for kind, sync in syncs if sync.state == "syncing"]
        return self.bus_problem() or self.mirror.waiting_for(local, syncing)

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        keeper = self._led[cluster.name] = _Keeper(cluster, self.settings)
        try:
            with metrics.exported(cluster.name, keeper.tracker):
                questions = self.bus.answer(subjects.question(self.name, cluster.name), EndpointQuery, keeper.answer)
                await first_of(keeper.follow(), questions)
        finally:
            del self._led[cluster.name]


class _Keeper:
    """One cluster's inventory."""

    def __init__(self, cluster: Cluster, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self.tracker = Tracker(Inventory(settings.endpoints, self._istiod()))
        self._working = asyncio.Lock()
        self._logged: dict[str, str] = {}

    async def follow(self) -> NoReturn:
        while True:
            self._cluster.changed.clear()
            await self._catch_up()
            for source in self.tracker.sources():
                self._log_change(source)
            await asyncio.sleep(_GATHER_SECONDS)
            await wait_up_to(self._cluster.changed, _IDLE_SECONDS)

    async def answer(self, query: EndpointQuery) -> EndpointPage:
        await self._catch_up()
        return page(self._cluster.name, self.tracker, query)

    async def _catch_up(self) -> None:
        async with self._working:
            self.tracker.inventory.set_istiod(self._istiod())
            began = time.monotonic()
            for _ in self.tracker.catch_up(self._cluster.snapshot, self._cluster.sync, began):
                if time.monotonic() - began > _SLICE_SECONDS:
                    await asyncio.sleep(0)
                    began = time.monotonic()

    def _istiod(self) -> Istiod:
        gates = dict(self._settings.feature_gates)
        with suppress(InvalidSpec):  # the installer reports that
            gates |= spec_of(self._cluster.installation).gates
        return Istiod(self._settings.controller_name, self._settings.revision, is_on(Gate.DEFAULT_REVISION_TAG, gates))

    def _log_change(self, source: SourceStatus) -> None:
        if source.state != "syncing" and source.state != self._logged.get(source.kind, "synced"):
            self._logged[source.kind] = source.state
            write = log.warning if source.state == "failing" else log.info
            write(f"source is {source.state}", kind=source.kind, detail=source.message)
