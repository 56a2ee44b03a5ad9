"""The installer service: one reconciler for each cluster that it leads."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

from gatewright.bus.leases import Lease
from gatewright.helm.process import helm_version
from gatewright.installer.charts import ChartReader
from gatewright.installer.inputs import KINDS
from gatewright.installer.journal import Journal
from gatewright.installer.reconciler import Reconciler
from gatewright.model.errors import GatewrightError
from gatewright.model.kinds import INSTALLATION
from gatewright.model.settings import Settings
from gatewright.model.snapshot import Delta
from gatewright.model.tasks import first_of
from gatewright.model.versions import resolve
from gatewright.runtime import metrics
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service


class Installer(Service):
    name = "installer"
    kinds = KINDS
    writes = True
    owns_streams = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._charts = ChartReader(settings.charts)
        self._journals: dict[str, Journal] = {}

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [self._warm_up]

    async def _warm_up(self) -> None:
        """So that neither the first install nor a standby's takeover waits for this. A pass reports any error."""
        with suppress(GatewrightError):
            await self._charts.facts(resolve(self.settings.istio_version, self._charts.store.versions()))
            await helm_version()
        await asyncio.Event().wait()

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if deltas and deltas[0].kind == INSTALLATION.key:
            cluster = deltas[0].key[1]
        if cluster in self._journals:
            self._journals[cluster].causes.hear(deltas, cause)

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        journal = self._journals[cluster.name] = Journal(self.bus, cluster.name, self.settings)
        try:
            with metrics.CONTROLLER_READY.reading(partial(_readiness, cluster.name, journal)):
                reconciler = Reconciler(cluster, self.management, lease, self.settings, self._charts, journal)
                await first_of(reconciler.run(), cluster.kube.transport.keep_connected())
        finally:
            del self._journals[cluster.name]


def _readiness(cluster: str, journal: Journal) -> list[metrics.Reading]:
    ready = journal.report and journal.report.readiness
    return [(int(ready.status == "True"), {"cluster": cluster, "reason": ready.reason})] if ready else []
