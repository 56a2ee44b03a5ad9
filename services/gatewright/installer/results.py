"""The typed results by which controllers learn of each other, and the report learns of them."""

from dataclasses import dataclass, field

from gatewright.installer.charts import ChartSummary
from gatewright.installer.outcome import Problem
from gatewright.installer.steps import Deploy, OverlayChange
from gatewright.model.messages.reports import IstiodHealth
from gatewright.model.objects import Ref

VALUES_NEED_ATTENTION = "ValuesNeedAttention"
CRD_CREATED = "CRDCreated"
VALUES_REFUSED = "ValuesRefused"


@dataclass(frozen=True)
class CrdsWanted:
    """From the control plane: the chart whose CRDs should be installed."""

    chart: ChartSummary
    known: tuple[ChartSummary, ...]  # the charts that are wanted, deployed or good


@dataclass(frozen=True)
class CrdsApplied:
    """From the CRDs, for Helm to wait on."""

    version: str = ""  # the version of the chart whose CRDs need no more writes
    problem: Problem | None = None


@dataclass(frozen=True)
class CrdOwners:
    owners: dict[str, str]
    unready: dict[str, str]  # the cause, for each CRD that no write of ours will make ready


@dataclass(frozen=True)
class Uninstalling:
    """From the control plane: what was made for istiod may go."""


@dataclass(frozen=True)
class NudgeRemains:
    """From the nudge's controller. A cluster that is leaving is not let go until the nudge has been removed."""


@dataclass(frozen=True)
class Change:
    """From the control plane: the configuration that it aims at.

    At rest this is the running one, which is then applied and good.
    """

    id: str
    summary: str
    gated: bool  # it is not applied until the rollout clears it
    applied: bool
    available: bool  # istiod has rolled out on it
    good: bool  # it is the last good release
    reaches_istiod: bool = False  # it is more than the classes' overlays
    classes: frozenset[str] = frozenset()  # those whose overlay changes
    by_helm: bool = False
    istiod_runs: bool = False
    can_go_back: bool = False
    awaits_crds: bool = False
    held: str = ""  # If a hold keeps the control plane from what the admin asked for, this is the hold's cause.
    resumes: frozenset[str] = frozenset()
    new_images: dict[str, str] = field(default_factory=dict)  # by class, the proxy image that is to be replaced
    deploy: Deploy | None = field(default=None, compare=False, repr=False)
    overlays: tuple[OverlayChange, ...] = field(default=(), compare=False, repr=False)

    def reaches(self, class_name: str) -> bool:
        return self.reaches_istiod or class_name in self.classes


@dataclass(frozen=True)
class Clearance:
    """From the rollout, for the control plane. Each change is named by its identity."""

    cleared: str = ""  # may be applied
    proven: str = ""  # may become the good release
    failed: str = ""  # is to be held
    cause: str = ""
    resumes: frozenset[str] = frozenset()  # the resume annotations that were there when it failed
    under_way: Problem | None = None
    stuck: Problem | None = None  # why the rollout can decide nothing


@dataclass(frozen=True)
class Rolling:
    """A rollout is under way."""

    state: Problem


@dataclass(frozen=True)
class Versions:
    mode: str = ""
    installed: str = ""
    wanted: str = ""
    helm_revision: int = 0
    sample: bool = False


@dataclass(frozen=True)
class Istiod:
    health: IstiodHealth | None
    generations: dict[Ref, int]


@dataclass(frozen=True)
class Arriving:
    """The classes that the release does not have yet."""

    names: frozenset[str]


@dataclass(frozen=True)
class NotApplied:
    problem: Problem


@dataclass(frozen=True)
class DeletionWaits:
    """Why the Installation's deletion waits."""

    problem: Problem


@dataclass(frozen=True)
class Incidents:
    """Problems that go only to the history. Each is recorded once, however long it lasts."""

    problems: tuple[Problem, ...]
