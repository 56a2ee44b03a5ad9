"""A rollout as the cluster holds it: one ConfigMap, and one annotation on each Gateway's Deployment."""

from contextlib import suppress
from functools import lru_cache
from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field, field_validator

from gatewright.model.conditions import safe_message
from gatewright.model.fields import CamelModel
from gatewright.model.names import INSTANCE_LABEL, ROLE_LABEL, ROLLOUT_ANNOTATION, Names
from gatewright.model.objects import Json, annotations_of, dig, text_at

FORMAT = 1

Phase = Literal[
    "Rehearsing",
    "AwaitingApproval",
    "Pausing",
    "UpgradingIstiod",
    "MovingGateways",
    "Halted",
    "RollingBack",
    "Done",
    "Held",
    "Withdrawn",
]
ENDS: tuple[Phase, ...] = ("Done", "Held", "Withdrawn")
# A Watched Deployment is one that we may not pause.
Stage = Literal["Paused", "Watched", "Released", "Moved"]


class _Stored(CamelModel):
    model_config = ConfigDict(frozen=True)


class _Told(_Stored):
    message: str = ""

    @field_validator("message")
    @classmethod
    def _safe(cls, message: str) -> str:
        return safe_message(message)


class Finding(_Told):
    """A harm that the change does, or something that keeps it from being tried."""

    gateway: str = ""
    key: str = Field("", description="What an approval accepts. Empty if none can.")


class GatewayProgress(_Told):
    gateway: str
    stage: str


class Progress(_Told):
    """What people are shown. Nothing in it grows past a limit."""

    phase: Phase
    summary: str = Field(description="What the change is.")
    started: str
    unrehearsed: str = Field("", description="Why no second istiod tries it first.")
    paused: bool = Field(False, description="By an admin.")
    findings: list[Finding] = Field([])
    counts: dict[str, int] = Field({}, description="Gateways, by stage.")
    gateways: list[GatewayProgress] = Field([], description="The first 200; those being worked on are always there.")

    @property
    def is_active(self) -> bool:
        return self.phase not in ENDS


class Rollout(Progress):
    format: int = FORMAT
    change: str  # a digest of the version and the values
    attempt: str
    resumes: list[str] = Field([])  # the resume annotations that it knows of. Another one asks for a new attempt.
    failure: str = ""
    approved: bool = False
    pending: list[str] = Field([])  # the keys of all findings, of which only the first are listed
    accepted: list[str] = Field([])
    batch: list[str] = Field([])

    def changed(self, **fields: object) -> "Rollout":
        return Rollout.model_validate(dict(self) | fields)

    def progress(self) -> Progress:
        return Progress(**{name: getattr(self, name) for name in Progress.model_fields})


class Item(NamedTuple):
    """One thing that a proxy serves."""

    kind: Literal["listener", "certificate", "route", "backend", "endpoints"]
    port: int
    host: str = ""
    name: str = ""  # of the route, or of the backend's cluster


class Mark(_Stored):
    """How a Gateway was before the change, and how far it has come."""

    attempt: str
    stage: Stage
    template: str  # a digest of the pod template that its pods have
    image: str = ""
    pod_hash: str = ""
    generation: int = 0  # the Gateway's
    ill: bool = False
    problems: list[str] = Field([])
    served: list[Item] | None = None  # a sample. None if the proxy could not be read.
    rejecting: bool = False
    failing: dict[str, float] = Field({})  # by backend, the share of requests that failed


def read_rollout(config_map: Json | None) -> Rollout | None:
    """A damaged one reads as absent, and the marks then say what was under way."""
    with suppress(ValueError):
        return Rollout.model_validate_json(text_at(config_map, "data", "rollout"))
    return None


def rollout_config_map(names: Names, rollout: Rollout) -> Json:
    stub = names.rollout_ref.stub(labels={INSTANCE_LABEL: names.release, ROLE_LABEL: "rollout"})
    return stub | {"data": {"rollout": rollout.model_dump_json()}}


def is_marked(deployment: Json | None) -> bool:
    return ROLLOUT_ANNOTATION in annotations_of(deployment)


def mark_of(deployment: Json | None) -> Mark | None:
    return _parse_mark(annotations_of(deployment)[ROLLOUT_ANNOTATION]) if is_marked(deployment) else None


@lru_cache(maxsize=2048)
def _parse_mark(text: str) -> Mark:
    try:
        return Mark.model_validate_json(text)
    except ValueError:  # its owner can write anything there, and it must still be released
        return Mark(attempt="", stage="Paused", template="", ill=True)


def is_paused_by_us(deployment: Json | None) -> bool:
    mark = mark_of(deployment)
    return bool(mark and mark.stage == "Paused" and dig(deployment, "spec", "paused"))


def with_mark(deployment: Json, mark: Mark | None) -> Json:
    """The merge patch that sets the mark and the pause together. A pause that is not ours stays."""
    text = mark and mark.model_dump_json(exclude_defaults=True)
    changes: Json = {"metadata": {"annotations": {ROLLOUT_ANNOTATION: text}}}
    if mark and mark.stage == "Paused":
        return changes | {"spec": {"paused": True}}
    return changes | ({"spec": {"paused": None}} if is_paused_by_us(deployment) else {})
