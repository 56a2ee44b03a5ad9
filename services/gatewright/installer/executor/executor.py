"""Runs a controller's steps: quick ones at once, and Helm beside them, so that no repair waits for it."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

import structlog

from gatewright.bus.errors import LeaseLost
from gatewright.bus.leases import Lease
from gatewright.installer.causes import Causes
from gatewright.installer.controller import Controller
from gatewright.installer.desired import Desired
from gatewright.installer.dry_run.overlays import try_overlays
from gatewright.installer.executor.helm_runs import run_helm_step
from gatewright.installer.executor.retries import Budget, Outdated, Retries, unblocked
from gatewright.installer.executor.writes import run_object_step
from gatewright.installer.journal import Journal
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Outcome
from gatewright.installer.reporter import Reporter
from gatewright.installer.steps import HELM_KEY, HelmStep, Scope, Step
from gatewright.model.errors import GatewrightError
from gatewright.model.tasks import for_each
from gatewright.runtime.tracing import current_traceparent, span

log = structlog.get_logger()

_CONFIRMED_AT_ONCE = 32  # A confirmation goes stale, so at most this many steps rely on one.


class Decision(NamedTuple):
    desired: Desired
    observed: Observed
    outcome: Outcome


class Shared(NamedTuple):
    """What all controllers of a cluster share. Helm's slots are shared by the whole process."""

    lease: Lease
    helm_slots: asyncio.Semaphore
    budget: Budget
    journal: Journal
    reporter: Reporter


class Executor:
    def __init__(
        self,
        controller: Controller[Any],
        shared: Shared,
        causes: Causes,
        decide: Callable[[Collection[Scope], bool], Awaitable[Decision | None]],
        wake: Callable[[], None],
    ) -> None:
        self.retries, self.waits_for_slot, self.helm_running = Retries(shared.budget), False, False
        self._controller, self._shared, self._causes = controller, shared, causes
        self._decide, self._wake = decide, wake
        self._kube = controller.context.kube.fenced(
            shared.lease.check, lambda text: log.warning("the API server warns", warning=text)
        )
        self._helm_queue: asyncio.Queue[tuple[Step, Desired, str]] = asyncio.Queue()

    @property
    def busy(self) -> bool:
        return self.helm_running or bool(self._causes.burst_left) or self.retries.awaiting_echo

    @property
    def next_attempt(self) -> float | None:
        """Seconds until a step that is held back may run."""
        return min(filter(None, (self.retries.next_attempt, self._causes.burst_left)), default=None)

    async def execute(self, decision: Decision) -> bool:
        """Runs the quick steps that are due and queues Helm's. Says whether there were quick ones."""
        desired, _, outcome = decision
        steps = self.retries.due(() if desired.spec.suspend else outcome.steps, helm_running=self.helm_running)
        quick = [step for step in steps if step.key != HELM_KEY]
        if to_confirm := [step for step in quick if step.confirm][:_CONFIRMED_AT_ONCE]:
            await self._confirm_and_run(to_confirm, desired)
        await for_each([step for step in quick if not step.confirm], lambda step: self._run(step, step, desired))
        # Classes that keep coming or going share a Helm revision.
        for step in (step for step in steps if step.key == HELM_KEY and not self._causes.burst_left):
            self.helm_running, self.waits_for_slot = True, self._shared.helm_slots.locked()
            self._helm_queue.put_nowait((step, desired, current_traceparent()))
        return bool(quick)

    async def run_helm(self) -> NoReturn:
        while True:
            step, desired, traceparent = await self._helm_queue.get()
            try:
                async with self._shared.helm_slots:
                    self.waits_for_slot = False
                    self._wake()
                    with self._shared.lease.working(), suppress(LeaseLost):
                        await self._confirm_and_run([step], desired, traceparent)
            finally:
                self._controller.invalidate()
                self.helm_running = self.waits_for_slot = False
                self._wake()

    async def _confirm_and_run(self, steps: list[Step], desired: Desired, traceparent: str = "") -> None:
        """Decides again on fresh objects from the API server, and runs only the steps that are still called for."""
        scopes, for_helm = {scope for step in steps for scope in step.confirm}, steps[0].key == HELM_KEY
        try:
            fresh = await self._decide(scopes, for_helm)
        except GatewrightError as error:
            for step in steps:
                self._failed(step, desired, error)
            return
        still = () if fresh is None or fresh.desired.spec.suspend else fresh.outcome.steps
        successors = {
            step.key: step
            for step in unblocked(still, helm_running=self.helm_running and not for_helm)
            if scopes.issuperset(step.confirm)
        }

        async def run(step: Step) -> None:
            if fresh and step.key in successors:
                await self._run(step, successors[step.key], fresh.desired, traceparent)
            else:
                self._failed(step, desired, Outdated(step))

        await for_each(steps, run)

    async def _run(self, planned: Step, step: Step, desired: Desired, traceparent: str = "") -> None:
        """Attempts are counted against the planned step, which is the one that the next round sees again."""
        context, origin = self._controller.context, self._causes.of(step)
        held, news = self.retries.hold_for_fight(planned, origin.cause.writer)
        if news:
            self._shared.journal.failed(news, desired, origin.cause, step)
        if held:
            return
        with span(type(step).__name__.lower(), traceparent, object=step.key):
            try:
                if isinstance(step, HelmStep):
                    await run_helm_step(step, self._kube, context, self._shared.lease)
                else:
                    (await try_overlays(step.overlays, self._kube, context.names)).passed()
                    await run_object_step(step, self._kube, self._controller.cache, context.charts.store)
            except LeaseLost:
                raise
            except GatewrightError as error:
                self._failed(planned, desired, error)
            else:
                self.retries.succeeded(planned, step)
                self._controller.did(step)
                self._shared.journal.done(step, desired, origin)

    def _failed(self, step: Step, desired: Desired, error: GatewrightError) -> None:
        log.debug("a step failed", step=step.key, error=str(error))
        if news := self.retries.failed(step, error):
            self._shared.journal.failed(news, desired, self._causes.main, step)
