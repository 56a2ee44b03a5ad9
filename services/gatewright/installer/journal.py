"""One cluster's history and log: what the controllers did, and what they could not."""

import asyncio
import time
from contextlib import suppress

import structlog

from gatewright.bus.bus import Bus
from gatewright.bus.codec import new_id
from gatewright.installer.causes import Origin
from gatewright.installer.desired import Desired
from gatewright.installer.drift import culprit
from gatewright.installer.ensure import OUR_MANAGERS
from gatewright.installer.outcome import Problem
from gatewright.installer.results import CRD_CREATED
from gatewright.installer.steps import Deploy, ObjectStep, Patch, Step, TakeOver, Write
from gatewright.model.conditions import CLASS_CONDITIONS, READY, UNDER_WAY, Condition
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.objects import Json, Ref, condition_of, digest, parse_timestamp, uid_of
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS
from gatewright.runtime.metrics import REPAIRS, ROLLOUTS
from gatewright.runtime.mirror import Cause
from gatewright.runtime.tracing import current_traceparent

log = structlog.get_logger()

_FLUSH_SECONDS = 2


class Journal:
    def __init__(self, bus: Bus, cluster: str) -> None:
        self._history, self._cluster = bus.history, cluster
        self._warned: dict[str, set[Problem]] = {}
        self._looked_back = False
        self._blocked_by: str | None = None  # not known before the first report

    def done(self, step: Step, desired: Desired, origin: Origin) -> None:
        cause = origin.cause
        entry = HistoryEntry(
            reason=step.reason, message=step.why, warning=step.reason in ("RolledBack", "RolloutFailed")
        )
        if isinstance(step, ObjectStep):
            entry.object = step.ref
        else:
            entry.object = Ref.of(step.istio) if isinstance(step, TakeOver) else desired.names.istiod_ref
        # Where a rollout keeps its state says nothing about the change that it rolls out.
        if isinstance(step, Write) and step.ref != desired.names.rollout_ref:
            entry.fields = list(step.fields[:20])
            entry.manager = culprit(step.live, step.fields, OUR_MANAGERS) if step.live else ""
        if step.reason in ("RolloutDone", "RolloutFailed", "RolloutWithdrawn"):
            ROLLOUTS.add(1, {"cluster": self._cluster, "outcome": step.reason.removeprefix("Rollout").lower()})
        if step.reason == "Repaired":
            REPAIRS.add(1, {"cluster": self._cluster, "kind": entry.object.kind})
            if origin.on_its_object:
                entry.milliseconds = round(max(0.0, time.time() - cause.at) * 1000, 1)
                entry.message += f" in {entry.milliseconds:.0f} ms"
        if step.reason == CRD_CREATED and origin.on_its_object:
            entry.message = f"{entry.object} was deleted; put back"
        if isinstance(step, Deploy) and origin.is_input and not entry.warning:
            entry.manager = cause.writer
            entry.message = f"{cause.text}{' by ' + cause.writer if cause.writer else ''}; {entry.message}"
        log.info(entry.message or f"wrote {step.key}", reason=step.reason, cause=cause.text)
        if step.reason:
            self._record(new_id(), entry, desired, cause, step)

    def failed(self, problem: Problem, desired: Desired, cause: Cause, step: Step | None = None) -> None:
        log.warning(problem.message, reason=problem.reason)
        ref = step.ref if isinstance(step, ObjectStep) else None
        # The same words get the same id, so a restart makes no second Event.
        self._record("", HistoryEntry(**problem._asdict(), warning=True, object=ref), desired, cause, step)

    def warn(self, controller: str, desired: Desired, warnings: tuple[Problem, ...], cause: Cause) -> None:
        """Says each warning once, for as long as it lasts."""
        self._look_back(desired)
        for problem in warnings:
            if problem not in self._warned.get(controller, ()):
                self.failed(problem, desired, cause)
        self._warned[controller] = set(warnings)

    def readiness(self, ready: Condition, classes: list[Json]) -> None:
        """Records when the cluster becomes blocked and unblocked. The condition says so too, so no Event is made."""
        stored = condition_of(next(iter(classes), None), READY)
        before = (
            _blocker(stored.get("status"), stored.get("reason", "")) if self._blocked_by is None else self._blocked_by
        )
        self._blocked_by = _blocker(ready.status, ready.reason)
        if self._blocked_by != before:
            message = f"{ready.reason}: {ready.message}" if self._blocked_by else f"no longer blocked by {before}"
            reason = "Blocked" if self._blocked_by else "Unblocked"
            entry = HistoryEntry(reason=reason, message=message, warning=bool(self._blocked_by))
            self._history.add(self._cluster, entry, "", new_id(), current_traceparent())

    async def run(self) -> None:
        """Once it is cancelled, gives unsent entries a moment to go out, since the process may be about to end."""
        try:
            await asyncio.Event().wait()
        finally:
            await self._history.flush(self._cluster, _FLUSH_SECONDS)

    def _record(self, id_: str, entry: HistoryEntry, desired: Desired, cause: Cause, step: Step | None) -> None:
        own = isinstance(step, Patch) and step.ref.kind in (GATEWAY.kind, GATEWAY_CLASS.kind)
        subject = step.seen if own and isinstance(step, Patch) else next(iter(desired.classes), None)
        if subject and entry.reason != CRD_CREATED:  # an install would start with fifteen Events
            entry.regarding, entry.regarding_uid = Ref.of(subject), uid_of(subject)
        id_ = id_ or digest([self._cluster, entry.model_dump(mode="json")])
        self._look_back(desired)
        self._history.add(self._cluster, entry, cause.text, id_, current_traceparent())

    def _look_back(self, desired: Desired) -> None:
        """Tells the history since when the cluster has been served.

        Our conditions show that even after NATS and this process have both started anew.
        """
        if self._looked_back or not desired.classes:
            return
        self._looked_back = True
        # OpenShift's controller writes the other conditions too.
        for each in (each for each in desired.classes if condition_of(each, READY)):
            for type_ in CLASS_CONDITIONS:
                with suppress(KeyError, ValueError):
                    since = parse_timestamp(condition_of(each, type_)["lastTransitionTime"])
                    self._history.served_since(self._cluster, since + 1)  # it is cut to whole seconds


def _blocker(status: str | None, reason: str) -> str:
    return reason if status == "False" and reason not in (*UNDER_WAY, "NoGatewayClass") else ""
