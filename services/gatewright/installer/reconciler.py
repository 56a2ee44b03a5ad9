"""One cluster's loop: wait for a whole picture, gather, plan, act, report."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus.errors import LeaseLost
from gatewright.bus.leases import Lease
from gatewright.installer.act import Actor
from gatewright.installer.attempts import Attempts
from gatewright.installer.charts import ChartReader
from gatewright.installer.decide.actions import HELM_KEY, Action, Plan
from gatewright.installer.decide.choices import mode_of
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.plan import plan as decide
from gatewright.installer.decide.verdict import Failure, verdict, waiting
from gatewright.installer.gather import Gatherer
from gatewright.installer.hosting import Hosting
from gatewright.installer.inputs import KINDS
from gatewright.installer.journal import Journal
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Forbidden, KubeError, NotFound
from gatewright.model.conditions import condition
from gatewright.model.errors import GatewrightError
from gatewright.model.installation import InvalidSpec, spec_of
from gatewright.model.kind import Kind
from gatewright.model.kinds import GATEWAY, GATEWAY_CLASS, GATEWAY_POLICY, NODE
from gatewright.model.olm_kinds import CSV
from gatewright.model.reports import Report, Subject
from gatewright.model.settings import Settings
from gatewright.model.tasks import for_each, wait_up_to
from gatewright.runtime.cluster import Cluster, secret_name
from gatewright.runtime.metrics import PASS_SECONDS
from gatewright.runtime.tracing import span

log = structlog.get_logger()

_IDLE_SECONDS = 30
_RETRY_SECONDS = 2
_STALE_SECONDS = 0.25
_ECHO_SECONDS_PER_CLASS = 0.003
_HELM_YIELDS = 3  # rounds in which quick writes may go first


class Reconciler:
    def __init__(
        self,
        cluster: Cluster,
        management: Kube,
        lease: Lease,
        settings: Settings,
        charts: ChartReader,
        journal: Journal,
    ) -> None:
        self._cluster, self._lease, self._settings = cluster, lease, settings
        self._journal, self._causes = journal, journal.causes
        self._gatherer = Gatherer(cluster.name, cluster.kube, management, settings, charts)
        self._actor = Actor(cluster, management, lease, settings, self._gatherer, charts)
        self._hosting = None if cluster.local else Hosting(cluster, management, lease, settings)
        self._attempts = Attempts()
        self._waiting_since: float | None = None
        self._told = ""
        self._helm_yielded = 0

    async def run(self) -> NoReturn:
        while True:
            self._cluster.changed.clear()
            self._causes.news.clear()
            try:
                with self._lease.working():
                    pause = await self._look()
            except LeaseLost:
                pause = 0.1  # a short break in the connection; if it lasts, we are cancelled
            except (Conflict, NotFound):
                pause = _STALE_SECONDS  # something changed as we read it, and its event is on its way
            except KubeError as error:
                reason = "ReadDenied" if isinstance(error, Forbidden) else "ApiServerFailing"
                pause = await self._wait(self._seen(), Failure(reason, str(error)))
            if pause > 0:
                await self._rest(min(pause, 1) if self._journal.behind else pause)
            else:
                await asyncio.sleep(0)

    async def _rest(self, seconds: float) -> None:
        """News ends it at once. The echoes of finalizers and statuses, one from each class, wait to share a pass."""
        until = time.monotonic() + seconds
        if await wait_up_to(self._cluster.changed, seconds) and not self._causes.news.is_set():
            patience = _ECHO_SECONDS_PER_CLASS * len(self._cluster.snapshot.objects(GATEWAY_CLASS))
            await wait_up_to(self._causes.news, min(patience, until - time.monotonic()))

    def _seen(self) -> Facts:
        """The snapshot as it is now; it goes on changing while a pass waits for the API server."""
        cluster = self._cluster
        return Facts(
            now=time.time(),
            watched={
                k.key: dict((cluster.management if k.management_only else cluster.snapshot).objects(k)) for k in KINDS
            },
            absent=frozenset(kind.key for kind in KINDS if kind.custom and cluster.sync(kind).state == "absent"),
            hosted=not cluster.local,
            installation=cluster.installation,
        )

    def _needed(self, seen: Facts) -> list[Kind]:
        # Acting on an old picture of Gateways is harmless, and must not hold up a repair of istiod.
        spared = {GATEWAY.key, GATEWAY_POLICY.key}
        with suppress(InvalidSpec):
            spec = spec_of(seen.installation)
            spared |= {CSV.key} if mode_of(spec, self._settings) == "helm" else set()
            spared |= {NODE.key} if spec.replicas != "Auto" else set()
        return [kind for kind in KINDS if kind.key not in spared]

    async def _look(self) -> float:
        """Returns how long to wait for news before looking again."""
        seen = self._seen()
        missing = self._cluster.waiting_for(*self._needed(seen))
        if self._hosting:
            if seen.installation is None:
                return _IDLE_SECONDS
            failing = any(self._cluster.sync(kind).state == "failing" for kind in KINDS) if missing else False
            if refusal := await self._hosting.refusal(seen.installation, probe=failing):
                return await self._wait(seen, refusal, refused=True)
        if missing:
            return await self._wait(seen, Failure("WaitingForInputs", f"Nothing is written while {missing}"))

        began, causes = time.monotonic(), self._causes.mark()
        with span("pass", self._causes.main.traceparent, cluster=self._cluster.name):
            facts = await self._gatherer.gather(seen.watched, seen.absent)
            self._waiting_since, self._told = None, ""
            plan = decide(facts, self._settings)
            self._gatherer.intact = plan.intact
            pause = await self._carry_out(facts, plan)
        PASS_SECONDS.record(time.monotonic() - began, {"cluster": self._cluster.name})
        if pause >= _RETRY_SECONDS / 2 and not self._attempts.awaiting_echo:
            self._causes.at_rest(causes)
        return pause

    async def _wait(self, seen: Facts, why: Failure, *, refused: bool = False) -> float:
        """A short wait, as after a restart, flips no condition."""
        self._waiting_since = self._waiting_since or time.monotonic()
        passing = not refused or why.reason == "ClusterUnreachable"
        left = self._waiting_since + self._settings.patience_seconds * passing - time.monotonic()
        if left <= 0:
            if why.message != self._told:
                log.warning(why.message, reason=why.reason)
                self._told = why.message
            prepared = None if self._cluster.local else not refused
            await self._publish(waiting(self._journal.report, seen, self._settings, why, prepared=prepared))
        return min(left, _RETRY_SECONDS) if left > 0 else _RETRY_SECONDS

    async def _carry_out(self, facts: Facts, plan: Plan) -> float:
        steps = self._attempts.runnable(plan)
        pauses = [
            _IDLE_SECONDS,
            self._attempts.next_retry,
            plan.recheck_at and max(0.01, plan.recheck_at - time.time()),
        ]
        quick = [step for step in steps if step.key != HELM_KEY]
        if len(quick) < len(steps) and (self._causes.burst_left or (quick and self._helm_yielded < _HELM_YIELDS)):
            steps, self._helm_yielded = quick, self._helm_yielded + 1
            pauses.append(self._causes.burst_left or 0.01)
        doubted = {kind for step in steps for kind in step.confirm}
        if doubted and not await self._actor.still_true(facts, doubted):
            steps = [step for step in steps if not step.confirm]
            pauses.append(_STALE_SECONDS)

        quick, slow = [s for s in steps if s.key != HELM_KEY], [s for s in steps if s.key == HELM_KEY]
        # A confirmation goes stale, so the steps that rest on it wait for no others.
        for batch in ([s for s in quick if s.confirm], [s for s in quick if not s.confirm]):
            await for_each(batch, partial(self._run, facts=facts))
        if slow or not quick:
            # After quick writes the next round knows better; reporting now would only make conditions flicker.
            self._journal.warn(facts, plan)
            await self._publish(await self._verdict(facts, plan))
        for step in slow:
            self._helm_yielded = 0
            await self._run(step, facts)
        await self._journal.publish()
        if self._hosting and plan.mode and not plan.actions and not plan.suspended:
            await self._hosting.finish_leaving(facts)
        return 0 if steps else min(pause for pause in pauses if pause)

    async def _run(self, step: Action, facts: Facts) -> None:
        cause = self._causes.of(step)
        with span(type(step).__name__.lower(), object=step.key):
            try:
                self._attempts.check_for_fight(step)
                await self._actor.run(step, facts)
            except LeaseLost:
                raise
            except GatewrightError as error:
                log.debug("a step failed", step=step.key, error=str(error))
                if failure := self._attempts.failed(step, error):
                    self._journal.failed(step, facts, failure)
            else:
                self._attempts.succeeded(step)
                self._journal.done(step, facts, cause)

    async def _verdict(self, facts: Facts, plan: Plan) -> Report:
        plurals = {}
        for ref in {ref.kind: ref for ref in plan.related if facts.live.get(ref)}.values():
            plurals[ref.kind] = (await self._cluster.kube.resource(ref)).plural
        return verdict(facts, self._settings, plan, self._attempts.failures, plurals)

    async def _publish(self, report: Report) -> None:
        installation = self._cluster.installation
        if self._cluster.local and installation and secret_name(installation):
            message = (
                f"{self._cluster.name} is the name of the cluster that Gatewright runs on, so this Installation, "
                "which has a kubeconfigSecretRef, is ignored. Create it under another name."
            )
            refused = Subject.of(installation, [condition("Ready", False, "InvalidSpec", message)])
            report = report.model_copy(update={"installation": refused})
        self._lease.check()
        await self._journal.publish(report)
