"""What must outlive Helm's history, a restart and NATS: the last good release, and any hold. It is one Secret."""

from base64 import b64decode, b64encode

from pydantic import BaseModel, ConfigDict

from gatewright.model.istio.release import Release
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX, ROLE_LABEL, Names
from gatewright.model.objects import Json, dig, digest

FORMAT = 1


class Hold(BaseModel):
    """A change that failed, and is not tried again until the admin moves."""

    model_config = ConfigDict(frozen=True)

    version: str
    shape: str  # a digest of the wanted values that shape istiod's pods
    cause: str
    resumes: list[str] = []  # the resume annotations that were already there
    # A digest of the other wanted values. A stored hold that lacks it gets the digest of today's values.
    gateway_values: str = ""
    by_rollout: bool = False  # If true, the rollout gave the change up. If false, istiod failed its own trial.


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: int = FORMAT
    good: str = ""  # the identity of the release that is stored beside this
    good_labels: dict[str, str] = {}
    hold: Hold | None = None
    adopted_with: str = ""  # a digest of the image settings at the time we met another program's release


def identity(release: Release) -> str:
    return digest([release.version, release.values])


def with_good(record: Record, good: Release | None, proven: Release | None) -> tuple[Record, Release | None]:
    """Makes `proven`, which has just been seen available, the good release. Returns the new record and that release."""
    good = proven if proven and not (good and identity(good) == identity(proven)) else good
    if not good:
        return record, None
    labels = {key: value for key, value in good.labels.items() if key.startswith(OWN_PREFIX)}
    return record.model_copy(update={"good": identity(good), "good_labels": labels}), good


def read_record(secret: Json | None) -> Record:
    """A damaged record reads as empty, and is written again once istiod is seen available."""
    try:
        return Record.model_validate_json(b64decode(dig(secret, "data", "record", default="")))
    except ValueError:
        return Record()


def record_secret(names: Names, record: Record, good: Release | None) -> Json:
    """The good release is kept as Helm stored it, with its chart, so that a rollback needs no chart store."""
    data = {"record": b64encode(record.model_dump_json().encode()).decode()}
    return names.record_ref.stub(labels={INSTANCE_LABEL: names.release, ROLE_LABEL: "record"}) | {
        "type": "Opaque",
        "data": data | ({"release": good.payload} if good else {}),
    }
