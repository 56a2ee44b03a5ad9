"""Remembers how steps went, so that a failing one backs off and a finished one is not done twice."""

import time
from collections import deque
from dataclasses import dataclass, field

from gatewright.helm.runner import HelmMissing
from gatewright.installer.decide.actions import HELM_KEY, Action, Amend, Deploy, Plan, Uninstall, Write
from gatewright.installer.decide.verdict import Failure
from gatewright.kube.errors import Conflict, Forbidden, NotFound
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json
from gatewright.model.tasks import Backoff

_ECHO_SECONDS = 5
_RACES_BEFORE_FAILURE = 10
_FIGHT_WRITES, _FIGHT_SECONDS = 50, 5


@dataclass
class _Trouble:
    backoff: Backoff
    intent: object
    count: int = 0
    retry_at: float = 0
    failure: Failure | None = None


@dataclass
class Attempts:
    _troubles: dict[str, _Trouble] = field(default_factory=dict)
    _amended: dict[str, tuple[Json, float]] = field(default_factory=dict)
    _writes: dict[str, deque[float]] = field(default_factory=dict)

    @property
    def failures(self) -> dict[str, Failure]:
        return {key: trouble.failure for key, trouble in self._troubles.items() if trouble.failure}

    @property
    def next_retry(self) -> float | None:
        """Seconds until a step that is held back may run."""
        now = time.monotonic()
        moments = [*(t.retry_at for t in self._troubles.values()), *(until for _, until in self._amended.values())]
        return min((moment - now for moment in moments if moment > now), default=None)

    @property
    def awaiting_echo(self) -> bool:
        return bool(self._amended)

    def runnable(self, plan: Plan) -> list[Action]:
        """The steps that wait for nothing, one for each object."""
        now, steps = time.monotonic(), {step.key: step for step in reversed(plan.actions)}
        self._troubles = {k: t for k, t in self._troubles.items() if k in steps and t.intent == _intent(steps[k])}
        self._writes = {key: times for key, times in self._writes.items() if times[-1] > now - _FIGHT_SECONDS}
        # Until its watch shows our patch, the snapshot still has the very object that the patch was made from.
        self._amended = {
            key: (seen, until)
            for key, (seen, until) in self._amended.items()
            if until > now and getattr(steps.get(key), "seen", None) is seen
        }
        return [
            step
            for step in ([] if plan.suspended else reversed(steps.values()))
            if not any(need in steps and need != step.key for need in step.needs)
            and step.key not in self._amended
            and (step.key not in self._troubles or self._troubles[step.key].retry_at <= now)
        ]

    def check_for_fight(self, step: Action) -> None:
        times = self._writes.get(step.key)
        if times and len(times) == _FIGHT_WRITES and times[0] > time.monotonic() - _FIGHT_SECONDS:
            raise GatewrightError(
                f"another writer keeps undoing it ({step.why})", "Stop that writer, or list the field in ignoreDrift."
            )

    def succeeded(self, step: Action) -> None:
        self._troubles.pop(step.key, None)
        if isinstance(step, Amend):
            self._amended[step.key] = (step.seen, time.monotonic() + _ECHO_SECONDS)
        else:
            self._writes.setdefault(step.key, deque(maxlen=_FIGHT_WRITES)).append(time.monotonic())

    def failed(self, step: Action, error: GatewrightError) -> Failure | None:
        """Returns the failure if it is news."""
        raced = isinstance(error, Conflict | NotFound)
        if raced and isinstance(step, Amend):
            self.succeeded(step)  # the object has moved on, and its watch will say how
            return None
        is_helm = step.key == HELM_KEY
        backoff = (
            Backoff(1, 30) if is_helm and not isinstance(error, HelmMissing) else Backoff(0.005 if raced else 0.2, 5)
        )
        trouble = self._troubles.setdefault(step.key, _Trouble(backoff, _intent(step)))
        trouble.count += 1
        trouble.retry_at = time.monotonic() + trouble.backoff.pause()
        # One stumble flips no condition.
        needed = _RACES_BEFORE_FAILURE if raced else 1 if is_helm or isinstance(error, Forbidden) else 2
        if trouble.count < needed:
            return None
        earlier, trouble.failure = trouble.failure, _describe(step, error)
        return trouble.failure if trouble.failure != earlier else None


def _intent(step: Action) -> object:
    """A step with another intent owes nothing to the failures of the one before."""
    if isinstance(step, Deploy):
        return step.version, step.values
    return (step.body | {"metadata": None}) if isinstance(step, Write) else type(step)


def _describe(step: Action, error: GatewrightError) -> Failure:
    if isinstance(error, HelmMissing):
        return Failure("HelmMissing", str(error))
    if step.key == HELM_KEY:
        return Failure("UninstallFailed" if isinstance(step, Uninstall) else "InstallFailed", f"{error} It is retried.")
    return Failure(
        "WriteDenied" if isinstance(error, Forbidden) else "WriteFailed", f"Cannot write {step.key}: {error}"
    )
