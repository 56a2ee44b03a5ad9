"""Remembers how steps went, so that a failing one backs off and a finished one is not done twice."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from gatewright.helm.runner import HelmMissing
from gatewright.installer.dry_run.trial import ValuesRefused
from gatewright.installer.executor.fights import Fights
from gatewright.installer.outcome import Problem
from gatewright.installer.results import VALUES_REFUSED
from gatewright.installer.steps import (
    HELM_KEY,
    Deploy,
    ObjectStep,
    Patch,
    Rehearse,
    Remove,
    Step,
    TakeOver,
    Uninstall,
    Write,
)
from gatewright.kube.errors import Conflict, Forbidden, Invalid, NotFound
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json
from gatewright.model.tasks import Backoff

_ECHO_SECONDS = 5
_RACES_BEFORE_FAILURE = 10
_RETRIES_PER_SECOND = 10
_FEW = 5  # a controller with so few failing steps never waits for the budget


class Outdated(GatewrightError):
    """A step that did not survive its confirmation."""

    def __init__(self, step: Step) -> None:
        kinds = ", ".join(dict.fromkeys(scope.kind.plural for scope in step.confirm))
        cause = f"The step on {step.key} is held back: the API server's {kinds} or installations differ from the bus's"
        super().__init__(cause, "Check the watchers and NATS.")


class Budget:
    """Limits the rate of retries for all controllers of a cluster. A retry that succeeds is not counted."""

    def __init__(self) -> None:
        self.tokens, self._at = float(_RETRIES_PER_SECOND), time.monotonic()

    def take(self, wanted: int) -> int:
        now = time.monotonic()
        self.tokens, self._at = min(self.tokens + (now - self._at) * _RETRIES_PER_SECOND, _RETRIES_PER_SECOND), now
        granted = min(wanted, _RETRIES_PER_SECOND)
        granted *= self.tokens >= granted  # in batches, so that the loop rests in between
        self.tokens -= granted
        return granted


@dataclass
class _Trouble:
    intent: object
    backoff: Backoff | None = None  # None while the step is held back in a fight
    count: int = 0
    retry_at: float = 0
    failure: Problem | None = None


def unblocked(steps: Sequence[Step], *, helm_running: bool) -> list[Step]:
    """The steps that wait for no other, one for each object."""
    first = {step.key: step for step in reversed(steps)}
    undone = first.keys() | ({HELM_KEY} if helm_running else set())
    return [
        step
        for step in reversed(first.values())
        if not step.waiting
        and not any(need in undone and need != step.key for need in step.needs)
        and not (helm_running and step.key == HELM_KEY)
    ]


class Retries:
    def __init__(self, budget: Budget) -> None:
        self._budget, self._fights = budget, Fights()
        self._troubles: dict[str, _Trouble] = {}
        self._patched: dict[str, tuple[Json, float]] = {}
        self._starved = False

    @property
    def failures(self) -> dict[str, Problem]:
        return {key: trouble.failure for key, trouble in self._troubles.items() if trouble.failure}

    @property
    def next_attempt(self) -> float | None:
        now = time.monotonic()
        moments = [*(t.retry_at for t in self._troubles.values()), *(until for _, until in self._patched.values())]
        return min([moment - now for moment in moments if moment > now] + [1.0] * self._starved, default=None)

    @property
    def awaiting_echo(self) -> bool:
        return bool(self._patched)

    def due(self, steps: Sequence[Step], *, helm_running: bool) -> list[Step]:
        now, first = time.monotonic(), {step.key: step for step in reversed(steps)}
        self._troubles = {
            key: trouble
            for key, trouble in self._troubles.items()
            if (trouble.intent == _intent(first[key]) if key in first else helm_running and key == HELM_KEY)
        }
        # Until its watch shows our patch, the snapshot still has the very object that the patch was made from.
        self._patched = {
            key: (seen, until)
            for key, (seen, until) in self._patched.items()
            if until > now and getattr(first.get(key), "seen", None) is seen
        }
        free = [step for step in unblocked(steps, helm_running=helm_running) if step.key not in self._patched]
        again = [step for step in free if step.key in self._troubles and self._troubles[step.key].retry_at <= now]
        again.sort(key=lambda step: self._troubles[step.key].retry_at)
        granted = len(again) if len(self._troubles) <= _FEW else self._budget.take(len(again))
        self._starved = granted < len(again)
        return [step for step in free if step.key not in self._troubles] + again[:granted]

    def hold_for_fight(self, step: Step, writer: str) -> tuple[bool, Problem | None]:
        """Whether the step must wait, and the history's entry if the fight has just been noticed."""
        if step.key in self._troubles or not (fight := self._fights.about(step, writer)):
            return False, None
        if fight.pause > 0:
            failure = None if fight.is_deletion else Problem("WriteFailed", fight.message)
            self._troubles[step.key] = _Trouble(_intent(step), retry_at=time.monotonic() + fight.pause, failure=failure)
        return fight.pause > 0, Problem("Fight", fight.message) if fight.is_new else None

    def succeeded(self, planned: Step, done: Step) -> None:
        self._budget.tokens += self._troubles.pop(planned.key, None) is not None
        self._fights.note(done)
        self._await_echo(planned)

    def failed(self, step: Step, error: GatewrightError) -> Problem | None:
        """Returns the history's entry if the failure is news."""
        raced, is_helm = isinstance(error, Conflict | NotFound | Outdated), step.key == HELM_KEY
        if isinstance(step, Patch) and isinstance(error, Conflict | NotFound):
            self._troubles.pop(step.key, None)
            self._await_echo(step)  # the object has moved on, and its watch will say how
            return None
        trouble = self._troubles.setdefault(step.key, _Trouble(_intent(step)))
        slow = (is_helm or isinstance(error, ValuesRefused)) and not raced and not isinstance(error, HelmMissing)
        first = 0.05 if isinstance(error, Outdated) else 0.005 if raced else 0.2
        trouble.backoff = trouble.backoff or (Backoff(1, 30) if slow else Backoff(first, 5))
        trouble.count += 1
        trouble.retry_at = time.monotonic() + max(trouble.backoff.pause(), slow)
        # A failure that may pass by itself must repeat before it shows in a condition.
        needed = (
            _RACES_BEFORE_FAILURE if raced else 1 if slow or is_helm or isinstance(error, Forbidden | Invalid) else 2
        )
        if trouble.count < needed:
            return None
        earlier, trouble.failure = trouble.failure, _describe(step, error)
        return (
            Problem(_event_reason(step, trouble.failure), trouble.failure.message)
            if trouble.failure != earlier
            else None
        )

    def _await_echo(self, step: Step) -> None:
        if isinstance(step, Patch):
            self._patched[step.key] = (step.seen, time.monotonic() + _ECHO_SECONDS)


def _intent(step: Step) -> object:
    """What the step is meant to achieve. When that changes, earlier failures no longer delay the step."""
    if isinstance(step, Deploy):
        return step.version, step.values
    if isinstance(step, Rehearse):
        return step.attempt
    return (step.body | {"metadata": None}) if isinstance(step, Write) else type(step)


def _describe(step: Step, error: GatewrightError) -> Problem:
    if isinstance(error, Outdated):
        return Problem("WaitingForInputs", str(error))
    if isinstance(step, TakeOver):
        return Problem("MigrationBlocked", f"istiod stays with the service mesh operator, since {error}")
    if isinstance(error, ValuesRefused):
        return Problem(VALUES_REFUSED, str(error))
    if isinstance(error, HelmMissing):
        return Problem("HelmMissing", str(error))
    if isinstance(step, Rehearse):
        return Problem("RehearsalBlocked", f"The rehearsal cannot begin: {error} It is retried.")
    if step.key == HELM_KEY:
        return Problem("UninstallFailed" if isinstance(step, Uninstall) else "InstallFailed", f"{error} It is retried.")
    return Problem(
        "WriteDenied" if isinstance(error, Forbidden) else "WriteFailed", f"Cannot write {step.key}: {error}"
    )


def _event_reason(step: Step, failure: Problem) -> str:
    if not isinstance(step, ObjectStep) or failure.reason == VALUES_REFUSED:
        return failure.reason
    exists = (
        isinstance(step, Patch) or getattr(step, "live", None) or "resourceVersion" in getattr(step, "metadata", ())
    )
    return f"{step.ref.kind}{'Delete' if isinstance(step, Remove) else 'Update' if exists else 'Create'}Failed"
