"""One controller's loop on one cluster: wait until its kinds are synced, read, reconcile, execute, report."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn

from gatewright.bus.errors import BusError, LeaseLost
from gatewright.installer.admission import Admission
from gatewright.installer.causes import Causes, is_echo
from gatewright.installer.controller import COMMON_KINDS, Controller
from gatewright.installer.desired import Desired, our_classes
from gatewright.installer.executor.executor import Decision, Executor, Shared
from gatewright.installer.listing import confirmed
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem
from gatewright.installer.quotable import Quotable
from gatewright.installer.report import Part
from gatewright.installer.results import Incidents, NudgeRemains
from gatewright.installer.rivals import ANSWER_SECONDS, Rival
from gatewright.installer.steps import Deploy, Scope
from gatewright.kube.errors import Conflict, Forbidden, KubeError, NotFound
from gatewright.model.api.installation import InvalidSpec, spec_of
from gatewright.model.messages.events import Key
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import Json
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import ANY_ISTIOD, INGRESS_OPERATOR, INSTALLATION, SOURCE_SECRET
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.hosted import secret_name
from gatewright.runtime.metrics import PASS_SECONDS
from gatewright.runtime.mirror import Cause
from gatewright.runtime.tracing import span

_IDLE_SECONDS = 30
_LONGEST_IDLE_SECONDS = 120  # of a hosted cluster in which nothing happens
_RETRY_SECONDS = 2
_STALE_SECONDS = 0.25
_PASSING = ("ClusterUnreachable", "WaitingForInputs")


class Loop:
    def __init__(
        self,
        controller: Controller[Any],
        cluster: Cluster,
        shared: Shared,
        exchange: Callable[["Loop", Outcome | None], Outcome],
        admission: Admission,
        uses_secrets: Callable[[Iterable[str]], None],
        *,
        admits: bool,
    ) -> None:
        """`exchange` publishes this controller's results and returns those of all controllers.

        One loop `admits`: it decides for all of them whether the cluster may be written to.
        """
        self.wake, self.controller = asyncio.Event(), controller
        self._cluster, self._shared, self._exchange = cluster, shared, exchange
        self._admission, self._admits, self._uses_secrets = admission, admits, uses_secrets
        self._keys = {kind.key for kind in controller.kinds}
        self._causes = Causes(cluster.names)
        self._executor = Executor(controller, shared, self._causes, self._decide, self.wake.set)
        self._reading = asyncio.Lock()
        self._synced_since = self._waiting_since = 0.0
        self._idle = _IDLE_SECONDS
        self._last, self._quotable = NOTHING, Quotable()

    def hear(self, deltas: Sequence[Delta], cause: Cause) -> None:
        own = [delta for delta in deltas if delta.kind in self._keys and self.controller.minds(delta)]
        self._causes.hear(own, cause)
        if not deltas or any(self._admits or not is_echo(delta, self._cluster.names) for delta in own):
            self.wake.set()

    async def run(self) -> None:
        await first_of(self._reconcile_for_ever(), self._executor.run_helm())

    async def _reconcile_for_ever(self) -> NoReturn:
        while True:
            self.wake.clear()
            try:
                if not self._shared.lease.valid:
                    await self._shared.lease.resumed()
                    self._synced_since = self._waiting_since = 0  # or the time without NATS would flip conditions
                with self._shared.lease.working():
                    pause = await self._reconcile()
            except (LeaseLost, BusError):
                pause = 0.1  # a short break in the connection; if it lasts, we are cancelled
            except (Conflict, NotFound):
                pause = _STALE_SECONDS  # something changed as we read it, and its event is on its way
            except InvalidSpec as error:
                pause = self._wait(Problem("InvalidSpec", str(error)), passing=False)
            except KubeError as error:
                pause = self._wait(
                    Problem("ReadDenied" if isinstance(error, Forbidden) else "ApiServerFailing", str(error))
                )
            await (wait_up_to(self.wake, pause) if pause else asyncio.sleep(0))
            at_rest = pause == self._idle and not self.wake.is_set() and not self._cluster.local
            self._idle = min(2 * self._idle, _LONGEST_IDLE_SECONDS) if at_rest else _IDLE_SECONDS

    async def _reconcile(self) -> float:
        """Returns how long to wait for news before the next time."""
        if (pause := await self._until_admitted()) is not None:
            return pause
        if missing := self._missing():
            return self._wait(Problem("WaitingForInputs", f"Nothing is written while {missing}"))

        began, causes, executor = time.monotonic(), self._causes.mark(), self._executor
        self._synced_since = self._synced_since or time.time()
        with span("pass", self._causes.main.traceparent, cluster=self._cluster.name, controller=self.controller.name):
            if (decision := await self._decide()) is None:
                return _STALE_SECONDS
            desired, observed, outcome = decision
            self._waiting_since = 0
            self._exchange(self, self.controller.status(outcome, executor.retries.failures))
            # After quick writes the next round knows better; reporting now would only make conditions flicker.
            wrote = await executor.execute(decision)
            if not wrote:
                self._last = self.controller.status(outcome, executor.retries.failures)
                told = (*outcome.warnings, *(outcome.result(Incidents) or Incidents(())).problems)
                self._shared.journal.warn(self.controller.name, desired, told, self._causes.main)
                # The local cluster's Installation is ignored if it points at another, and is told so.
                named = self._cluster.installation
                installation = desired.installation or (named if secret_name(named) else None)
                self._report(Part(self._last, desired.classes, installation, desired, executor.waits_for_slot))
        PASS_SECONDS.record(time.monotonic() - began, {"cluster": self._cluster.name})
        if wrote:
            return 0
        if not executor.busy:
            if not any(isinstance(step, Deploy) and step.waiting for step in outcome.steps):
                self._causes.at_rest(causes)
            if self._admits and not outcome.steps and not self._exchange(self, None).result(NudgeRemains):
                await self._admission.at_rest(desired, observed)
        again = outcome.again_at and max(0.01, outcome.again_at - time.time())
        return min(filter(None, (self._idle, again, executor.next_attempt)))

    async def _until_admitted(self) -> float | None:
        """Returns how long to wait, or None once the cluster may be written to."""
        if not self._admits:
            return None if self._admission.admitted else _IDLE_SECONDS
        if refusal := await self._admission.refusal(probe=bool(self._missing())):
            return self._wait(refusal, passing=refusal.reason in _PASSING, refused=True)
        # The other controllers wait for this answer, so it depends on as few kinds as possible.
        if self._missing((*COMMON_KINDS, INGRESS_OPERATOR, ANY_ISTIOD)):
            return None
        observed = self._observed()
        found = await self._admission.rival(await self.controller.desired(observed), observed)
        if not isinstance(found, Rival):
            return found
        # We do not overwrite a status that the rival writes.
        classes = list(found.classes) if found.writes_classes else our_classes(observed, self._cluster.names)
        installation = None if found.writes_installation else self._cluster.installation
        self._synced_since = 0
        self._report(Part(NOTHING, classes, installation, waiting=found.problem))
        return ANSWER_SECONDS

    async def _decide(self, confirm: Collection[Scope] = (), for_helm: bool = False) -> Decision | None:
        """Reads and reconciles.

        The scopes in `confirm` come from the API server, not the bus. None while the controller may not act.
        """
        if for_helm:  # The slow reads come first, so that the confirmation is still fresh when Helm starts.
            self.controller.invalidate()
            await self._read(self._observed())
        observed = self._observed(helm_running=self._executor.helm_running and not for_helm)
        if confirm:
            if self._missing() or not self._admission.admitted:
                return None
            observed = replace(observed, watched=await confirmed(self.controller.context, observed.watched, confirm))
        desired, inputs = await self._read(observed)
        return Decision(desired, inputs, self.controller.reconcile(desired, inputs))

    async def _read(self, observed: Observed) -> tuple[Desired, Observed]:
        async with self._reading:
            desired = await self.controller.desired(observed)
            if SOURCE_SECRET.key in self._keys:
                observed = self._with_pull_secrets(desired, observed)
            inputs = await self.controller.read(desired, observed, self._exchange(self, None))
            self._quotable.note(desired.installation, inputs)
            return desired, inputs

    def _with_pull_secrets(self, desired: Desired, observed: Observed) -> Observed:
        names = [each.name for each in desired.spec.image_pull_secrets]
        self._uses_secrets(names)
        secrets = self._of_management(SOURCE_SECRET, [(desired.settings.secrets_namespace, name) for name in names])
        return replace(observed, watched={**observed.watched, SOURCE_SECRET.key: secrets})

    def _of_management(self, kind: Kind, keys: Iterable[Key]) -> dict[Key, Json]:
        objects = self._cluster.management.objects(kind)
        return {key: objects[key] for key in keys if key in objects}

    def _objects(self, kind: Kind) -> dict[Key, Json]:
        """Of the management cluster's objects, only this cluster's Installation is kept.

        Its pull Secrets are added once the spec has been read.
        """
        if kind.management_only:
            return self._of_management(kind, [("", self._cluster.name)] if kind is INSTALLATION else [])
        return dict(self._cluster.snapshot.objects(kind))

    def _observed(self, *, helm_running: bool = False) -> Observed:
        """A copy, since the snapshot goes on changing while a read waits for the API server."""
        cluster, kinds = self._cluster, self.controller.kinds
        return Observed(
            now=time.time(),
            watched={kind.key: self._objects(kind) for kind in kinds},
            absent=frozenset(kind.key for kind in kinds if kind.custom and cluster.sync(kind).state == "absent"),
            failing={kind.key: sync.reason for kind in kinds if (sync := cluster.sync(kind)).state == "failing"},
            synced_since=self._synced_since,
            helm_running=helm_running,
        )

    def _missing(self, kinds: Collection[Kind] = ()) -> str:
        cluster, spec = self._cluster, spec_of(None)
        with suppress(InvalidSpec):
            spec = spec_of(cluster.installation)
        failing = [kind for kind in self.controller.spared(spec) if cluster.sync(kind).state == "failing"]
        return cluster.waiting_for(*(kind for kind in kinds or self.controller.kinds if kind not in failing))

    def _wait(self, why: Problem, *, passing: bool = True, refused: bool = False) -> float:
        """Reports why the controller waits, and returns the pause.

        A short wait, as after a restart, changes no condition.
        """
        self._synced_since, self._waiting_since = 0, self._waiting_since or time.monotonic()
        left = self._waiting_since + self.controller.context.settings.patience_seconds * passing - time.monotonic()
        if left > 0:
            return min(left, _RETRY_SECONDS)
        self._exchange(self, self.controller.while_waiting(why))
        classes = [] if refused else our_classes(self._observed(), self._cluster.names)
        self._report(Part(self._last, classes, self._cluster.installation, waiting=why, refused=refused))
        return _RETRY_SECONDS

    def _report(self, part: Part) -> None:
        self._shared.reporter.update(self.controller.name, part, self._causes.main)
