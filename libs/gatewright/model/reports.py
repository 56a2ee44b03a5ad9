"""What the installer says: the current report on a cluster, and the history of what it did."""

from pydantic import BaseModel, field_validator

from gatewright.model.conditions import READY, Condition, safe_message
from gatewright.model.installation import Generation, RelatedResource
from gatewright.model.objects import Json, Ref, generation_of, uid_of


class Subject(BaseModel):
    """An object as it was when the installer looked, so that an old verdict never lands on a newer one."""

    uid: str
    generation: int
    conditions: list[Condition] = []

    @classmethod
    def of(cls, obj: Json, conditions: list[Condition]) -> "Subject":
        return cls(uid=uid_of(obj), generation=generation_of(obj), conditions=conditions)

    def describes(self, obj: Json) -> bool:
        return (self.uid, self.generation) == (uid_of(obj), generation_of(obj))


class IstiodHealth(BaseModel):
    wanted: int
    available: int
    rolling: bool
    image: str = ""


class Report(BaseModel):
    """The last one for each cluster is kept. A condition type that it does not name stays as it is."""

    mode: str = ""
    wanted_version: str = ""
    version: str = ""  # installed
    revision: int = 0  # Helm's
    sample: bool = False  # the chart is the sample, not Istio's
    suspended: bool = False
    istiod: IstiodHealth | None = None
    crds: dict[str, str] = {}  # name to owner
    warnings: list[str] = []
    conditions: list[Condition] = []  # for every class
    dropped: list[str] = []  # condition types that classes lose
    classes: dict[str, Subject] = {}  # a class's own conditions beat the common ones
    installation: Subject | None = None
    generations: list[Generation] | None = None  # None keeps what the Installation has
    related: list[RelatedResource] | None = None

    @property
    def readiness(self) -> Condition | None:
        return next((each for each in self.conditions if each.type == READY), None)

    def conditions_for(self, class_name: str) -> list[Condition]:
        return list({entry.type: entry for entry in (*self.conditions, *self.classes[class_name].conditions)}.values())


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
