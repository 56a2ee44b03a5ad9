"""What the installer says: a report on each cluster and object, and the history of what it did."""

from pydantic import BaseModel, field_validator

from gatewright.model.api.rollout import Progress
from gatewright.model.conditions import Condition, safe_message
from gatewright.model.objects import Json, Ref, generation_of, uid_of


class ObjectReport(BaseModel):
    """The status of one object as it was then, so that an old report never lands on a newer object."""

    kind: str
    name: str
    uid: str
    generation: int
    conditions: list[Condition] = []  # a type that is not named stays as it is
    dropped: list[str] = []  # condition types that the object loses
    fields: Json = {}  # further fields of its status; None removes one

    def describes(self, obj: Json) -> bool:
        return (self.uid, self.generation) == (uid_of(obj), generation_of(obj))


class IstiodHealth(BaseModel):
    wanted: int
    available: int
    rolling: bool
    earlier: int = 0  # pods of an earlier template, which may be all that are available
    image: str = ""


class Report(BaseModel):
    """A cluster at a glance. Nothing in it grows with the cluster."""

    mode: str = ""
    wanted_version: str = ""
    version: str = ""  # installed
    helm_revision: int = 0
    sample: bool = False  # the chart is the sample, not Istio's
    suspended: bool = False
    istiod: IstiodHealth | None = None
    readiness: Condition | None = None
    rollout: Progress | None = None  # the latest
    crds: dict[str, str] = {}  # name to owner
    warnings: list[str] = []


class HistoryEntry(BaseModel):
    """One thing that the installer did or failed to do. The status service also shows it as a Kubernetes Event."""

    reason: str  # such as Installed, Upgraded, Repaired, RolledBack
    message: str  # cause to effect, in plain words
    warning: bool = False
    object: Ref | None = None  # what was written
    manager: str = ""  # who caused a repair
    fields: list[str] = []  # JSON pointers
    milliseconds: float | None = None  # from the watch event to the write's end
    regarding: Ref | None = None  # where the Event goes
    regarding_uid: str = ""

    @field_validator("message")
    @classmethod
    def _safe(cls, message: str) -> str:
        return safe_message(message)


class Member(BaseModel):
    """One running service, as its lease record shows it."""

    service: str
    identity: str
    version: str = ""
    problem: str = ""  # why it is not ready
    term: float = 0  # seconds of silence after which its leases are free
    wants: int = 0  # clusters that it could lead
    leads: int = 0
    gone: bool = False
