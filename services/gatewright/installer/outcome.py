"""What a controller returns: its steps, its part of the status, and typed results for the others."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from gatewright.installer.steps import Step
from gatewright.model.conditions import READY, Condition, condition
from gatewright.model.objects import Ref

R = TypeVar("R")


class Problem(NamedTuple):
    reason: str
    message: str


@dataclass(frozen=True)
class Outcome:
    steps: tuple[Step, ...] = ()
    conditions: tuple[Condition, ...] = ()  # for every class
    class_conditions: tuple[tuple[str, Condition], ...] = ()  # for the class of that name
    dropped: tuple[str, ...] = ()  # condition types that classes lose
    warnings: tuple[Problem, ...] = ()
    related: tuple[Ref, ...] = ()  # what exists, and is kept in place
    results: tuple[object, ...] = ()
    again_at: float | None = None  # when the same inputs would give another outcome
    then: "Outcome | None" = None  # what follows once another program has done its part; only `plan` reads it

    def __add__(self, other: "Outcome") -> "Outcome":
        return combine((self, other))

    def condition(self, type_: str) -> Condition | None:
        """The condition of that type. Of several, the first that is not True wins."""
        said = [each for each in self.conditions if each.type == type_]
        return min(said, key=lambda each: each.status == "True", default=None)

    @property
    def blocker(self) -> Condition | None:
        ready = self.condition(READY)
        return ready if ready and ready.status != "True" else None

    def result(self, type_: type[R]) -> R | None:
        return next((each for each in self.results if isinstance(each, type_)), None)


NOTHING = Outcome()


def combine(outcomes: Iterable[Outcome]) -> Outcome:
    parts = [each for each in outcomes if each is not NOTHING]
    later = [each.then for each in parts if each.then]
    return Outcome(
        steps=tuple(item for each in parts for item in each.steps),
        conditions=tuple(item for each in parts for item in each.conditions),
        class_conditions=tuple(item for each in parts for item in each.class_conditions),
        dropped=tuple(item for each in parts for item in each.dropped),
        warnings=tuple(dict.fromkeys(item for each in parts for item in each.warnings)),
        related=tuple(item for each in parts for item in each.related),
        results=tuple(item for each in parts for item in each.results),
        again_at=min((each.again_at for each in parts if each.again_at), default=None),
        then=combine(later) if later else None,
    )


def do(*steps: Step) -> Outcome:
    return Outcome(steps=steps)


def say(type_: str, holds: bool | None, reason: str, message: str) -> Outcome:
    return Outcome(conditions=(condition(type_, holds, reason, message),))


def ready(message: str) -> Outcome:
    return say(READY, True, "Ready", message)


def blocked(reason: str, message: str, again_at: float | None = None) -> Outcome:
    return Outcome(conditions=(condition(READY, False, reason, message),), again_at=again_at)


def warn(reason: str, message: str) -> Outcome:
    return Outcome(warnings=(Problem(reason, message),))


def give(result: object) -> Outcome:
    return Outcome(results=(result,))
