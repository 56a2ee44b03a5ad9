"""A preview, as `plan -o json` prints it."""

from typing import Literal

from pydantic import Field

from gatewright.model.fields import CamelModel

RELEASE_KIND = "Helm release"
NO_CLASS = "No GatewayClass has the controllerName"

Verb = Literal["create", "change", "delete"]


class Change(CamelModel):
    action: Verb
    kind: str
    namespace: str = ""
    name: str
    why: str = ""
    by_helm: bool = False  # one of the release's objects, which Helm writes
    later: bool = False  # follows once another controller has done its part
    labels_only: bool = False  # just the labels that name the chart change
    diff: list[str]


class Effect(CamelModel):
    subject: Literal["istiod", "gateways"]
    effect: Literal["stop", "restart", "may-restart"]
    causes: list[str]
    gateways: list[str]


class Remark(CamelModel):
    reason: str
    message: str


class Stage(CamelModel):
    phase: str
    message: str


class Preview(CamelModel):
    cluster: str
    settings: str  # where they come from
    mode: str
    version: str  # installed
    wanted_version: str
    suspended: bool
    notes: list[str]
    blockers: list[Remark]
    waiting: list[Remark]
    warnings: list[Remark]
    changes: list[Change]
    effects: list[Effect]
    stages: list[Stage] = Field([], description="Of the rollout. A change with nothing to protect has none.")

    @property
    def class_imagined(self) -> bool:
        return any(text.startswith(NO_CLASS) for text in self.notes)


class ClusterPlan(CamelModel):
    cluster: str
    wave: str
    outcome: Literal["Unchanged", "Changes", "Blocked", "Unknown"]
    error: str = ""  # why it is unknown
    plan: Preview | None = None


class Plans(CamelModel):
    fleet: str
    notes: list[str]
    items: list[ClusterPlan]
