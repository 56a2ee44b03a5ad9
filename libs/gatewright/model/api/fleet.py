"""The `Fleet` object: one template for many Installations, and its rollout. Its CRD is generated from these models."""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from gatewright.model.api.installation import (
    BATCH_RULE,
    Batch,
    Part,
    SharedSpec,
    StatusCondition,
    read_spec,
    seconds_in,
    within_a_day,
)
from gatewright.model.fields import worded
from gatewright.model.formats.selectors import Selector, selector_from_object
from gatewright.model.names import OWN_PREFIX, DnsLabel
from gatewright.model.objects import Json, annotations_of, dig

REST = "rest"  # the wave of the clusters that no other selects

# An admin steers a rollout by these, and by the resume annotation. Each names its rollout, and so ends with it.
APPROVED_ANNOTATION = OWN_PREFIX + "approved"  # ROLLOUT/WAVE, separated by commas
ABORTED_ANNOTATION = OWN_PREFIX + "aborted"  # ROLLOUT

_SHARE = r"^([1-9]?[0-9]|100)%$"
BUDGET_RULE = {
    "rule": f"type(self) == string ? self.matches('{_SHARE}') : self >= 0",
    "message": "must be a number from 0, or a share from 0% to 100%",
}
REST_RULE = {"rule": f"self != '{REST}'", "message": f"{REST} is the wave of the clusters that no other selects"}

WaveState = Literal["Waiting", "AwaitingApproval", "Updating", "Soaking", "Paused", "Halted", "Done"]
ClusterState = Literal["Pending", "Updating", "Updated", "Failed"]


class Requirement(Part):
    key: str = Field(description="The label's key.")
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"] = Field(description="How the label is compared.")
    values: list[str] = Field([], description="The values for In and NotIn.")


class LabelSelector(Part):
    match_labels: dict[str, str] = Field({}, description="Labels that must have these values.")
    match_expressions: list[Requirement] = Field([], description="Further conditions on labels.")

    @cached_property
    def _selector(self) -> Selector:
        return selector_from_object(self.as_json())

    @model_validator(mode="after")
    def _is_well_formed(self) -> Self:
        self.matches({})
        return self

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self._selector.matches(labels)


class Wave(Part):
    name: DnsLabel = Field(description="The wave's name.")
    selector: LabelSelector = Field(
        default_factory=LabelSelector, description="Its clusters, by their Installations' labels. Empty selects all."
    )
    max_concurrency: Annotated[Batch, worded(BATCH_RULE["message"])] | None = Field(
        None, description="How many clusters change at once: a number or a share of the wave. The default is 1."
    )
    soak: str | None = Field(
        None, max_length=18, description="How long the wave must stay well before the next begins. The default is 0s."
    )
    approval: Literal["Automatic", "Manual"] | None = Field(
        None, description="Manual first waits for `gatewright rollout approve`. The default is Automatic."
    )
    progress_deadline: str | None = Field(
        None, max_length=18, description="A cluster that takes longer has failed. The default is 1h."
    )

    @field_validator("soak", "progress_deadline")
    @classmethod
    def _is_a_duration(cls, text: str | None) -> str | None:
        return within_a_day(text, 0)

    @property
    def soak_seconds(self) -> int:
        return seconds_in(self.soak or "0s")

    @property
    def deadline_seconds(self) -> int:
        return seconds_in(self.progress_deadline or "1h")

    def at_once(self, clusters: int) -> int:
        limit = self.max_concurrency or 1
        return limit if isinstance(limit, int) else max(1, math.ceil(clusters * int(limit[:-1]) / 100))


class ClusterApiSource(Part):
    namespace: DnsLabel = Field(description="Where the Clusters and their kubeconfig Secrets are.")
    selector: LabelSelector = Field(default_factory=LabelSelector, description="Which Clusters. Empty selects all.")


class Source(Part):
    cluster_api: ClusterApiSource = Field(alias="clusterAPI", description="Follow Cluster API's Clusters.")


_Budget = Annotated[int, Field(ge=0, strict=True)] | Annotated[str, StringConstraints(pattern=_SHARE)]


class FleetSpec(Part):
    enrol: list[Source] = Field([], max_length=16, description="Make an Installation for each cluster of these.")
    selector: LabelSelector = Field(description="The Fleet's clusters, by their Installations' labels. {} selects all.")
    template: SharedSpec = Field(
        default_factory=SharedSpec, description="What its Installations inherit. An Installation's own field wins."
    )
    waves: list[Wave] = Field(
        [], max_length=16, description="A cluster is in the first wave that selects it. The rest come last, one by one."
    )
    max_failures: Annotated[_Budget, worded(BUDGET_RULE["message"])] | None = Field(
        None, description="The rollout stops while more clusters have failed: a number or a share. The default is 0."
    )
    paused: bool = Field(False, description="Begin no further cluster.")

    @property
    def all_waves(self) -> list[Wave]:
        return [*self.waves, Wave(name=REST)]

    def failure_budget(self, clusters: int) -> int:
        budget = self.max_failures or 0
        return budget if isinstance(budget, int) else clusters * int(budget[:-1]) // 100


class WaveStatus(Part):
    name: str = Field(description="The wave's name.")
    state: WaveState = Field(description="Its progress.")
    total: int = Field(0, description="How many clusters it has.")
    updated: int = Field(0, description="How many clusters run the template.")
    failed: int = Field(0, description="How many refused it, took too long or cannot be reached.")
    waiting_for: str | None = Field(None, description="What keeps it from being done.")
    soak_start: str | None = Field(None, description="When its soak began.")
    soaked: bool | None = Field(None, description="Whether its soak has passed.")


class ClusterStatus(Part):
    name: str = Field(description="The Installation's name.")
    wave: str = Field(description="Its wave.")
    state: ClusterState = Field(description="Its progress.")
    message: str = Field("", description="What it is doing, or why it failed.")


class Revision(Part):
    revision: str = Field(description="A digest of the template.")
    template: dict[str, Any] = Field({}, description="The template, with an exact version.")


class FleetRollout(Part):
    id: str = Field(description="Names the rollout, for approvals.")
    revision: str = Field(description="A digest of the template that is rolled out.")
    asked: str = Field(description="A digest of spec.template as it was written.")
    version: str | None = Field(None, description="The template's version. An alias is resolved once for the rollout.")
    started: str = Field(description="When it began.")
    ended: str | None = Field(None, description="When its last wave was done.")
    aborted: bool | None = Field(None, description="Whether it goes back to the last good template.")
    retry: str | None = Field(None, description="The resume annotation that it has seen.")
    yielded: dict[str, str] | None = Field(None, description="The clusters that an older Fleet has, with that Fleet.")


class FleetStatus(Part):
    observed_generation: int | None = Field(
        None, description="The generation of the spec that this status is about. It is -1 until there is one."
    )
    conditions: list[StatusCondition] = Field([], description="Ready is True once every cluster runs the template.")
    total: int = Field(0, description="How many clusters the Fleet has.")
    updated: int = Field(0, description="How many clusters run the template.")
    failed: int = Field(0, description="How many clusters have failed.")
    waves: list[WaveStatus] = Field([], description="The waves, in their order.")
    clusters: list[ClusterStatus] = Field([], description="The clusters that are changing, and the first 50 failed.")
    rollout: FleetRollout | None = Field(None, description="The latest rollout.")
    last_good: Revision | None = Field(None, description="The last template that passed every wave.")


def fleet_spec_of(fleet: Json) -> FleetSpec:
    """Raises `InvalidSpec`."""
    return read_spec(FleetSpec, fleet)


def fleet_status_of(fleet: Json) -> FleetStatus:
    return FleetStatus.model_validate(dig(fleet, "status", default={}))


def approvals_of(fleet: Json) -> set[str]:
    return {each.strip() for each in annotations_of(fleet).get(APPROVED_ANNOTATION, "").split(",") if each.strip()}
