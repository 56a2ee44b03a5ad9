"""The installer of one cluster: a loop for each controller, and what they share."""

import asyncio
from collections.abc import Callable, Iterable, Sequence

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.identity import BusIdentity
from gatewright.bus.leases import Lease
from gatewright.health.why.explain import explain
from gatewright.installer.admission import Admission
from gatewright.installer.charts import ChartReader
from gatewright.installer.control_plane.controller import ControlPlane
from gatewright.installer.controller import Context
from gatewright.installer.crds.controller import Crds
from gatewright.installer.crds.gateway_api import GatewayApi
from gatewright.installer.executor.executor import Shared
from gatewright.installer.executor.retries import Budget
from gatewright.installer.gateways.controller import Gateways
from gatewright.installer.hosting import Hosting
from gatewright.installer.journal import Journal
from gatewright.installer.loop import Loop
from gatewright.installer.nudge.controller import Nudges
from gatewright.installer.outcome import Outcome
from gatewright.installer.proxies.controller import Proxies
from gatewright.installer.pull_secrets.controller import PullSecrets
from gatewright.installer.quotable import remember_for
from gatewright.installer.reporter import Reporter
from gatewright.installer.results import Change, Clearance, CrdsApplied, CrdsWanted, NudgeRemains, Uninstalling
from gatewright.installer.rivals import Claims
from gatewright.installer.rollout.controller import Rollouts
from gatewright.kube.client import Kube
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.health import WHY_SECONDS, Explanation, WhyQuery
from gatewright.model.messages.snapshot import Delta
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import supervise

_WRITERS = (ControlPlane, Crds, GatewayApi, Gateways, PullSecrets)
CONTROLLERS = (*_WRITERS, Proxies, Rollouts, Nudges)
# The kinds that `plan` reads.
KINDS = tuple(dict.fromkeys(kind for controller in _WRITERS for kind in controller.kinds))
WATCHED = tuple(dict.fromkeys((*KINDS, *Proxies.kinds, *Rollouts.kinds)))

_READERS = {
    CrdsWanted: Crds,
    CrdsApplied: ControlPlane,
    Uninstalling: PullSecrets,
    Change: Rollouts,
    Clearance: ControlPlane,
    NudgeRemains: ControlPlane,
}


class ClusterInstaller:
    def __init__(
        self,
        cluster: Cluster,
        management: Kube,
        bus: Bus,
        identity: BusIdentity,
        lease: Lease,
        settings: Settings,
        charts: ChartReader,
        helm_slots: asyncio.Semaphore,
        uses_secrets: Callable[[Iterable[str]], None] = lambda names: None,
    ) -> None:
        """`uses_secrets` is called with the names of the management cluster's Secrets that this cluster uses."""
        context = Context(cluster.name, cluster.names, settings, cluster.kube, management, charts)
        self._journal, self._settings, self._bus, self._cluster = Journal(bus, cluster.name), settings, bus, cluster
        self.reporter = Reporter(bus, lease, context, self._journal, [each.name for each in CONTROLLERS])
        shared = Shared(lease, helm_slots, Budget(), self._journal, self.reporter)
        hosting = None if cluster.local else Hosting(cluster, management, lease, settings, self._wake_all)
        admission = Admission(hosting, Claims(cluster.kube.fenced(lease.check), identity), self._wake_all)
        self._loops: dict[type, Loop] = {
            each: Loop(
                each(context), cluster, shared, self._exchange, admission, uses_secrets, admits=each is ControlPlane
            )
            for each in CONTROLLERS
        }
        self._results: dict[Loop, dict[type, object]] = {loop: {} for loop in self._loops.values()}

    async def run(self) -> None:
        remember_for(self._settings)
        loops = (supervise(loop.controller.name, loop.run) for loop in self._loops.values())
        questions = self._bus.answer(subjects.question("why", self._cluster.name), WhyQuery, self._explain)
        await first_of(
            *loops, supervise("reports", self.reporter.run), supervise("history", self._journal.run), questions
        )

    async def _explain(self, query: WhyQuery) -> Explanation:
        try:
            async with asyncio.timeout(WHY_SECONDS):
                return await explain(self._cluster.kube, self._cluster.name, self._cluster.names, query)
        except TimeoutError:
            raise GatewrightError(f"no answer was found within {WHY_SECONDS} s", "Run `gatewright why`.") from None

    def hear(self, deltas: Sequence[Delta], cause: Cause) -> None:
        for loop in self._loops.values():
            loop.hear(deltas, cause)

    def _wake_all(self) -> None:
        self.hear((), Cause(""))

    def _exchange(self, loop: Loop, outcome: Outcome | None) -> Outcome:
        if outcome:
            before, self._results[loop] = self._results[loop], {type(each): each for each in outcome.results}
            for type_, reader in _READERS.items():
                if before.get(type_) != self._results[loop].get(type_):
                    self._loops[reader].wake.set()
        return Outcome(results=tuple(each for results in self._results.values() for each in results.values()))
