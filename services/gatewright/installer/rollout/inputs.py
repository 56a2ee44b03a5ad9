"""What a rollout's decision may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Problem
from gatewright.installer.results import Change
from gatewright.installer.steps import OverlayChange
from gatewright.model.api.rollout import Finding, Item
from gatewright.model.objects import Json, Ref


@dataclass(frozen=True)
class Reading:
    """A proxy's answer."""

    at: float  # when it was asked
    error: str = ""
    items: frozenset[Item] = frozenset()
    rejections: int = 0
    rejected_listeners: Mapping[str, str] = field(default_factory=dict)
    totals: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # by backend: successes and failures
    recent: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # those of the last `span` seconds
    span: float = 0
    lacks_certificates: bool = False  # for some of its listeners


@dataclass(frozen=True)
class Blueprint:
    """What a shadow is made from."""

    template: Json = field(repr=False)
    exposed: bool  # a Service would send requests to a pod that is not ready


class ServiceChange(NamedTuple):
    """A Gateway's Service as it is, and as its class's new overlay would leave it."""

    before: Json
    after: Json


class SecondIstiod(NamedTuple):
    """What the second istiod's log and debug port say about it."""

    fault: str = ""  # why it cannot load its mesh settings
    last_error: str = ""
    unread: str = ""


class Routing(NamedTuple):
    """What the API asks the proxies to serve."""

    at: float
    routes: list[Json]
    endpoints: Mapping[tuple[str, str, int], bool]  # for each port of a Service that exists: whether one is ready


@dataclass(frozen=True)
class Memory:
    """What one pass leaves to the next. Losing it only makes a wait begin again."""

    scope: object = None  # The memory is valid while this stays the same.
    since: Mapping[str, float] = field(default_factory=dict)
    suspects: Mapping[str, tuple[float, frozenset[object]]] = field(default_factory=dict)
    verdicts: Mapping[str, tuple[Finding, ...]] = field(default_factory=dict)  # by Gateway


@dataclass
class Questions:
    """What the next pass needs to know, beyond what the watchers publish."""

    proxies: dict[str, tuple[Json, float]] = field(default_factory=dict)  # by uid: the pod, and how often to ask
    blueprints: dict[Ref, str] = field(default_factory=dict)  # Deployments or ReplicaSets, each with a digest
    second_istiod: Json | None = None
    lease: bool = False
    routing: bool = False
    services: set[tuple[str, str]] = field(default_factory=set)
    overlays: tuple[OverlayChange, ...] = ()  # of Services


@dataclass(frozen=True)
class Failures:
    """The failures of the rollout's own steps, by step key."""

    problems: Mapping[str, Problem]


@dataclass(frozen=True, kw_only=True)
class Inputs(Observed):
    change: Change | None = None  # None while the control plane cannot say
    memory: Memory = field(default_factory=Memory)
    readings: Mapping[str, Reading] = field(default_factory=dict)  # by the pod's uid
    blueprints: Mapping[tuple[Ref, str], Blueprint] = field(default_factory=dict)
    second_istiod: Mapping[str, SecondIstiod] = field(default_factory=dict)  # by the pod's uid
    lease: Json | None = None  # empty if there is none; None if it was not read
    routing: Routing | None = None
    service_changes: Mapping[str, list[ServiceChange]] | None = None  # by Gateway; None if they were not read
    leftovers: tuple[Json, ...] = ()  # what a rehearsal made, but for its pods
    tried: str = ""  # the attempt whose dry run has passed
    unechoed: frozenset[str] = frozenset()  # keys of the steps that are done, and that no watch shows yet
    failures: Mapping[str, Problem] = field(default_factory=dict)
