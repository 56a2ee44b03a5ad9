"""The installer service: one `ClusterInstaller` for each cluster that it leads, and Helm's slots for all."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence, Set
from contextlib import suppress
from functools import partial

from gatewright.bus.identity import BusIdentity
from gatewright.bus.leases import Lease
from gatewright.helm.process import helm_version
from gatewright.installer.charts import ChartReader
from gatewright.installer.cluster import WATCHED, ClusterInstaller
from gatewright.installer.departures import clear_departed
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import for_a_new_install, resolve
from gatewright.model.messages.snapshot import Delta
from gatewright.model.registry.kinds import BY_KEY, INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of
from gatewright.runtime import metrics
from gatewright.runtime.cluster import Cluster, claimed_id
from gatewright.runtime.mirror import Cause
from gatewright.runtime.roster import Index
from gatewright.runtime.service import Service, supervise


class Installer(Service):
    name = "installer"
    kinds = WATCHED
    writes = True
    owns_streams = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._charts = ChartReader(settings.charts)
        self._helm_slots = asyncio.Semaphore(settings.helm_slots)
        self._identity = BusIdentity(self.bus)
        self._led: dict[str, ClusterInstaller] = {}
        self._by_pull_secret, self._one_left = Index(), asyncio.Event()

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [self._warm_up, self._identity.follow]

    async def _warm_up(self) -> None:
        """Loads the chart and finds Helm now, so that neither the first install nor a takeover waits for that.

        A controller reports any error later.
        """
        with suppress(GatewrightError):
            store = self._charts.store.versions()
            await self._charts.summary(resolve(for_a_new_install(self.settings.istio_version, store), store))
            await helm_version()
        await asyncio.Event().wait()

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        heard: dict[str, list[Delta]] = {} if deltas else {cluster: []}
        for delta in deltas:
            for name in self._concerned_by(cluster, delta):
                heard.setdefault(name, []).append(delta)
        for name, own in heard.items():
            if name in self._led:
                self._led[name].hear(own, cause)

    def on_leave(self, cluster: str) -> None:
        self._one_left.set()

    def _concerned_by(self, cluster: str, delta: Delta) -> Set[str]:
        """The clusters that must hear of that change.

        A new kubeconfig is left out, because it restarts the cluster's installer anyway.
        """
        if not BY_KEY[delta.kind].management_only:
            return {cluster}
        if cluster != self.settings.cluster_name:
            return frozenset()
        if delta.kind == SOURCE_SECRET.key:
            return self._by_pull_secret[delta.key[1]]
        if delta.kind != INSTALLATION.key:
            return frozenset()
        changed_claims = {claimed_id(delta.old)} ^ {claimed_id(delta.new)}
        return {delta.key[1]}.union(*(self.mirror.roster.by_claimed_id[each] for each in changed_claims))

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        installer = self._led[cluster.name] = ClusterInstaller(
            cluster,
            self.management,
            self.bus,
            self._identity,
            lease,
            self.settings,
            self._charts,
            self._helm_slots,
            partial(self._by_pull_secret.put, cluster.name),
        )
        tidy = partial(clear_departed, self.bus, cluster, self._one_left, self.settings.heartbeat_seconds)
        try:
            with (
                metrics.CONTROLLER_READY.reading(partial(_readiness, cluster.name, installer)),
                metrics.ROLLOUT_PHASE.reading(partial(_phase, cluster.name, installer)),
                metrics.ROLLOUT_GATEWAYS.reading(partial(_stages, cluster.name, installer)),
            ):
                chores = [supervise("departures", tidy)] if cluster.local else []
                await first_of(installer.run(), cluster.kube.transport.keep_connected(), *chores)
        finally:
            del self._led[cluster.name]
            self._by_pull_secret.put(cluster.name, ())


def _readiness(cluster: str, installer: ClusterInstaller) -> list[metrics.Reading]:
    ready = installer.reporter.readiness
    return [(int(ready.status == "True"), {"cluster": cluster, "reason": ready.reason})] if ready else []


def _phase(cluster: str, installer: ClusterInstaller) -> list[metrics.Reading]:
    rollout = installer.reporter.rollout
    return [(1, {"cluster": cluster, "phase": rollout.phase})] if rollout else []


def _stages(cluster: str, installer: ClusterInstaller) -> list[metrics.Reading]:
    rollout = installer.reporter.rollout
    counts = {"Paused": 0} | (rollout.counts if rollout and rollout.is_active else {})
    return [(count, {"cluster": cluster, "stage": stage}) for stage, count in counts.items()]
