"""What a pass can do, and the plan that lists it."""

from dataclasses import dataclass, field
from typing import Literal

from gatewright.installer.decide.facts import Comparison, Releases
from gatewright.model.conditions import READY, Condition, condition
from gatewright.model.kind import Kind
from gatewright.model.objects import Json, Ref
from gatewright.model.release import Pin, Release

HELM_KEY = "the Helm release"


def key_of(ref: Ref) -> str:
    return f"{ref.kind} {ref.namespace}/{ref.name}" if ref.namespace else str(ref)


@dataclass(frozen=True, kw_only=True)
class _Step:
    why: str = ""  # plain words, for the history and for `plan`
    reason: str = ""  # the Event's. With none, the step is routine and only logged.
    needs: tuple[str, ...] = ()  # keys of other steps: this one waits while any of them is in the plan
    confirm: tuple[Kind, ...] = ()  # listed from the API server first; the step is dropped if they have changed


@dataclass(frozen=True, kw_only=True)
class _ObjectStep(_Step):
    ref: Ref

    @property
    def key(self) -> str:
        return key_of(self.ref)


@dataclass(frozen=True, kw_only=True)
class _HelmStep(_Step):
    @property
    def key(self) -> str:
        return HELM_KEY


@dataclass(frozen=True, kw_only=True)
class Write(_ObjectStep):
    """Create an object, or bring it back to what we want."""

    body: Json = field(repr=False)
    live: Json | None = field(repr=False)
    fields: tuple[str, ...] = ()  # JSON pointers to what differs
    whole: tuple[str, ...] = ()  # pointers to the parts that are replaced exactly. With none, server-side apply.
    in_release: bool = False


@dataclass(frozen=True, kw_only=True)
class Amend(_ObjectStep):
    """A merge patch to someone else's object. Build it with `objects.amend`, which adds the preconditions."""

    seen: Json = field(repr=False)
    patch: Json


@dataclass(frozen=True, kw_only=True)
class Remove(_ObjectStep):
    uid: str
    resource_version: str = ""


@dataclass(frozen=True, kw_only=True)
class WriteCrd(_ObjectStep):
    """Create or replace a CRD with the one in a chart. Plans hold no schemas, so it is read when needed."""

    version: str
    labels: dict[str, str]
    annotations: dict[str, str]
    resource_version: str = ""  # of the CRD that it replaces


@dataclass(frozen=True, kw_only=True)
class Deploy(_HelmStep):
    version: str
    source: Literal["store", "deployed", "good"]  # where the chart comes from
    values: Json = field(repr=False)
    labels: dict[str, str]
    pins: tuple[Pin, ...] = field(default=(), repr=False)

    def kept_chart(self, releases: Releases) -> Release | None:
        """The release whose record has the chart, unless that comes from the store."""
        return {"deployed": releases.deployed, "good": releases.good}.get(self.source)


@dataclass(frozen=True, kw_only=True)
class Unlock(_HelmStep):
    """Mark as failed a record that a dead Helm left pending."""

    release: Release


@dataclass(frozen=True, kw_only=True)
class Uninstall(_HelmStep):
    pass


Action = Write | Amend | Remove | WriteCrd | Deploy | Unlock | Uninstall


@dataclass
class Plan:
    """Filled in by each part of the decision in turn."""

    actions: list[Action] = field(default_factory=list)
    mode: str = ""
    wanted_version: str = ""
    version: str = ""  # installed
    suspended: bool = False
    conditions: dict[str, Condition] = field(default_factory=dict)  # for every class, by type
    class_conditions: dict[str, list[Condition]] = field(default_factory=dict)  # by class name
    dropped: list[str] = field(default_factory=list)  # condition types that classes lose
    arriving: set[str] = field(default_factory=set)  # classes that the release does not have yet
    crd_owners: dict[str, str] = field(default_factory=dict)
    related: list[Ref] = field(default_factory=list)  # what we keep in place
    intact: dict[Ref, Comparison] = field(default_factory=dict, repr=False)  # comparisons that found no drift
    warnings: dict[str, str] = field(default_factory=dict)  # message to Event reason
    value_problems: list[str] = field(default_factory=list)
    unknown_gates: list[str] = field(default_factory=list)
    recheck_at: float | None = None  # when the same facts would give another plan

    def add(self, *actions: Action) -> None:
        self.actions.extend(actions)

    def say(self, type_: str, holds: bool | None, reason: str, message: str) -> None:
        self.conditions[type_] = condition(type_, holds, reason, message)

    def block(self, reason: str, message: str) -> None:
        """Why the controller is not ready. The first reason given is the one shown."""
        if not self.blocked:
            self.say(READY, False, reason, message)

    def ready(self, message: str) -> None:
        if not self.blocked:
            self.say(READY, True, "Ready", message)

    @property
    def blocked(self) -> bool:
        return READY in self.conditions and self.conditions[READY].status != "True"

    def warn(self, reason: str, message: str) -> None:
        self.warnings[message] = reason

    def recheck(self, at: float) -> None:
        self.recheck_at = at if self.recheck_at is None else min(at, self.recheck_at)
