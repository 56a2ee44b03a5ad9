"""The bodies of the console's API. The OpenAPI document is generated from them."""

from typing import Any, Literal

from pydantic import ConfigDict, Field, computed_field

from gatewright.model.api.rollout import Progress
from gatewright.model.errors import GatewrightError
from gatewright.model.fields import CamelModel
from gatewright.model.messages.events import SyncState
from gatewright.model.messages.health import GatewaysReport
from gatewright.model.messages.reports import IstiodHealth

ClusterState = Literal["Ready", "Progressing", "Blocked", "Suspended", "Idle", "Unknown"]
FleetProgress = Literal["Ready", "Progressing", "Failed", "Unknown"]


class UnknownCluster(GatewrightError):
    """No cluster of the fleet has that name."""


class ErrorBody(CamelModel):
    error: str
    remedy: str = ""


class ObjectName(CamelModel):
    api_version: str
    kind: str
    namespace: str
    name: str


class ConditionView(CamelModel):
    type: str
    status: str
    reason: str = ""
    message: str = ""
    last_transition_time: str = ""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def healthy(self) -> bool | None:
        """Null while it is unknown or under way. For some types, False is the good answer."""
        if self.status == "Unknown" or (self.type in ("Progressing", "Deleting") and self.status == "True"):
            return None
        return (self.status == "True") != self.type.endswith(("Degraded", "Progressing", "Stalled", "Overlapping"))


class ClassView(CamelModel):
    name: str
    gateways: int
    deleting: bool
    conditions: list[ConditionView]


class Blocker(CamelModel):
    model_config = ConfigDict(frozen=True)

    reason: str
    message: str


class SettingSource(CamelModel):
    field: str
    source: str


class ClusterSummary(CamelModel):
    name: str
    local: bool = Field(description="Gatewright runs on this cluster.")
    state: ClusterState
    blockers: list[Blocker] = Field(description="What keeps the cluster from being ready; the first matters most.")
    warnings: list[str]
    mode: str
    version: str = Field(description="The Istio version that is installed.")
    wanted_version: str
    helm_revision: int = Field(alias="revision", description="Of the Helm release.")
    sample: bool = Field(description="The chart is the sample, not Istio's.")
    suspended: bool
    istiod: IstiodHealth | None
    gateways: GatewaysReport | None = Field(None, description="Null while the endpoints service does not report.")
    classes: list[ClassView]
    conditions: list[ConditionView] = Field(description="Of the Installation, if there is one.")
    crds: dict[str, str] = Field(description="The owner of each Istio CRD.")
    fleet: str = Field("", description="The Fleet that last gave it a template.")
    sources: list[SettingSource] = Field([], description="Where each setting came from, if it has a template.")


class OperandView(ObjectName):
    last_writer: str = Field(description="The field manager that last wrote anything but status.")
    created: str
    deleting: bool


class WatchView(CamelModel):
    key: str
    watcher: str
    kind: str
    state: SyncState
    reason: str
    objects: int


class ClusterDetail(ClusterSummary):
    rollout: Progress | None = Field(None, description="The latest.")
    objects: list[OperandView]
    watches: list[WatchView]


class Replica(CamelModel):
    identity: str
    version: str
    problem: str
    leads: int = Field(description="How many clusters it leads.")


class ServiceView(CamelModel):
    name: str
    state: Literal["Ready", "Waiting", "Down"]
    replicas: list[Replica]


class Fleet(CamelModel):
    items: list[ClusterSummary]
    services: list[ServiceView]


class WaveView(CamelModel):
    name: str
    state: str
    total: int = 0
    updated: int = 0
    failed: int = 0
    waiting_for: str = ""


class WaveMember(CamelModel):
    name: str
    wave: str
    state: str
    message: str = ""


class FleetRolloutView(CamelModel):
    version: str = ""
    started: str
    ended: str = ""
    aborted: bool = False


class FleetView(CamelModel):
    """One Fleet object."""

    name: str
    state: FleetProgress
    reason: str
    message: str
    total: int = 0
    updated: int = 0
    failed: int = 0
    rollout: FleetRolloutView | None = Field(None, description="The latest.")
    waves: list[WaveView] = Field([], description="In their order.")
    clusters: list[WaveMember] = Field([], description="Those that are changing, and the first that failed.")
    conditions: list[ConditionView] = Field([], description="Of the Fleet.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def warnings(self) -> list[str]:
        """Clusters that another Fleet selects too, and trouble with the enrolment."""
        return [c.message for c in self.conditions if c.type in ("Overlapping", "Enrolled") and c.healthy is False]


class FleetList(CamelModel):
    items: list[FleetView]


class HistoryItem(CamelModel):
    sequence: int
    time: str
    reason: str
    message: str
    warning: bool
    object: ObjectName | None
    manager: str = Field(description="The field manager whose change caused it.")
    fields: list[str] = Field(description="JSON pointers.")
    milliseconds: float | None = Field(description="From the watch event to the end of the write.")
    cause: str
    trace_id: str


class HistoryPage(CamelModel):
    cluster: str
    items: list[HistoryItem] = Field(description="Newest first.")
    cursor: str = Field("", alias="continue", description="Pass it back for older entries. Empty on the last page.")


class HistoryMark(CamelModel):
    sequence: int


class KindSnapshot(WatchView):
    items: list[dict[str, Any]] | None = Field(description="As on the bus. Null for the routes watcher's kinds.")


class ClusterSnapshot(CamelModel):
    cluster: str
    time: str
    report: dict[str, Any] | None = Field(description="The installer's last report.")
    kinds: list[KindSnapshot]
    services: list[ServiceView]
