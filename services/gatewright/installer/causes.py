"""Remembers what has changed since a controller was last at rest, so that each step can name its cause."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from gatewright.installer.ensure import OUR_MANAGERS
from gatewright.installer.steps import ObjectStep, Step
from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import CLAIM_ANNOTATION, Names
from gatewright.model.objects import Json, annotations_of
from gatewright.model.registry.kinds import BY_KEY, CRD, GATEWAY, GATEWAY_CLASS, INSTALLATION, NAMESPACE
from gatewright.runtime.mirror import Cause

_MEMORY = 1000
_BURST_GAP_SECONDS, _LONGEST_BURST_SECONDS = 0.3, 15


def is_echo(delta: Delta, names: Names) -> bool:
    """Whether only what we write ourselves has changed on a class or an Installation."""

    def admins_part(obj: Json) -> Json:
        annotations = annotations_of(obj) | {names.sync_annotation: None, CLAIM_ANNOTATION: None}
        ours = {"resourceVersion": None, "finalizers": None, "annotations": annotations}
        return obj | {"metadata": obj["metadata"] | ours, "status": None}

    ours = delta.kind in (GATEWAY_CLASS.key, INSTALLATION.key)
    return bool(ours and delta.old and delta.new and admins_part(delta.old) == admins_part(delta.new))


class Origin(NamedTuple):
    """Why a step runs."""

    cause: Cause
    on_its_object: bool
    is_input: bool


class Causes:
    def __init__(self, names: Names) -> None:
        self.input: Cause | None = None  # The latest change that could alter the Helm values.
        self._names = names
        self._by_object: dict[tuple[str, str, str], Cause] = {}  # oldest first
        self._arrivals: list[float] = []

    def hear(self, deltas: Sequence[Delta], cause: Cause) -> None:
        for delta in (delta for delta in deltas[:_MEMORY] if cause.at and not is_echo(delta, self._names)):
            kind = BY_KEY[delta.kind]
            if len(self._by_object) < _MEMORY:
                self._by_object[kind.kind, *delta.key] = cause
            if (
                kind.watcher != "operands"
                and not kind.optional
                and kind not in (GATEWAY, NAMESPACE)
                and (kind is not CRD or delta.key[1].startswith("inferencepools."))
            ):
                self.input = cause
            if kind is GATEWAY_CLASS and (delta.old is None or delta.new is None):
                now = time.monotonic()
                in_burst = self._arrivals and now - self._arrivals[-1] < _BURST_GAP_SECONDS
                self._arrivals = [self._arrivals[0], now] if in_burst else [now]

    @property
    def main(self) -> Cause:
        """The cause to name for a whole pass.

        Our own writes come last, because they only follow from an earlier change.
        """
        causes = sorted(self._by_object.values(), key=lambda cause: cause.writer in OUR_MANAGERS)
        return self.input or next(iter(causes), Cause("a resync of the whole cluster"))

    @property
    def burst_left(self) -> float:
        """Seconds to hold Helm back while classes keep coming or going, so that they share a Helm revision."""
        if len(self._arrivals) < 2:
            return 0
        first, last = self._arrivals
        return max(0.0, min(last + _BURST_GAP_SECONDS, first + _LONGEST_BURST_SECONDS) - time.monotonic())

    def of(self, step: Step) -> Origin:
        """Ask before the step runs, because the event of its own write can arrive before the answer to it."""
        own = isinstance(step, ObjectStep) and self._by_object.get((step.ref.kind, step.ref.namespace, step.ref.name))
        cause = own or self.main
        return Origin(cause, bool(own), cause is self.input)

    def mark(self) -> dict[tuple[str, str, str], Cause]:
        return dict(self._by_object)

    def at_rest(self, dealt_with: dict[tuple[str, str, str], Cause]) -> None:
        """Forgets the causes that a finished round had seen, but not those that came during it."""
        self._by_object = {key: cause for key, cause in self._by_object.items() if dealt_with.get(key) is not cause}
        if self.input not in self._by_object.values():
            self.input = None
