"""Every subject and stream, declared together."""

import hashlib
import re
from functools import lru_cache

from gatewright.model.objects import Json
from gatewright.model.registry.kind import GROUPS
from gatewright.model.settings import Settings

ANY = "*"
STATE_GROUPS = (*GROUPS, "endpoints")  # each has one writer

STATE = "GATEWRIGHT_STATE"
REPORTS = "GATEWRIGHT_REPORTS"
ALL_REPORTS = "gatewright.report.>"
HISTORY = "GATEWRIGHT_HISTORY"
LEASE_BUCKET = "gatewright-leases"
LEASES = f"KV_{LEASE_BUCKET}"
LEASE_PREFIX = f"$KV.{LEASE_BUCKET}."
STREAMS = (STATE, REPORTS, HISTORY, LEASES)

MAX_MESSAGE_BYTES = 900 * 1024  # under the server's 1 MiB, with room for subject and headers
LEASE_KEY_SECONDS = 240  # the bucket forgets a key that is not written again, such as a dead member's
_REPORT_SECONDS = 3600  # reports are repeated well within this; what ages out is of objects that are gone
_MARKER = "_marker"
_TOKEN_LIMIT = 800

_UNSAFE = re.compile(r"[^A-Za-z0-9-]")


@lru_cache(maxsize=1024)
def token(name: str) -> str:
    """Any name as one subject token or key part. Each unsafe byte becomes `=XX`, and the empty name `_`."""
    encoded = _UNSAFE.sub(lambda found: "".join(f"={byte:02X}" for byte in found[0].encode(errors="replace")), name)
    if len(encoded) > _TOKEN_LIMIT:  # an overlong subject would end the connection
        return f"_{hashlib.sha256(encoded.encode()).hexdigest()}"
    return encoded or "_"


def _cluster(name: str | None) -> str:
    return ANY if name is None else token(name)


def change(group: str, cluster: str, kind: str, namespace: str, name: str) -> str:
    return f"gatewright.state.{group}.{token(cluster)}.{kind}.{token(namespace)}.{token(name)}"


def marker(group: str, cluster: str | None = None) -> str:
    """Here and below, a cluster of None means all."""
    return f"gatewright.state.{group}.{_cluster(cluster)}.{_MARKER}"


def state(group: str, cluster: str | None = None, kind: str = "") -> str:
    """A filter."""
    return ".".join(filter(None, ("gatewright.state", group, _cluster(cluster), kind, ">")))


def is_object_report(subject: str) -> bool:
    return subject.count(".") > 2


def kind_in(subject: str) -> str | None:
    """The kind that a state subject is about; None for a marker."""
    kind = "".join(subject.split(".", 5)[4:5])
    return None if kind == _MARKER else kind


def resync(group: str, cluster: str | None = None) -> str:
    return f"gatewright.resync.{group}.{_cluster(cluster)}"


def purge(group: str) -> str:
    """Asks the installer to remove messages of that group from the state stream."""
    return f"gatewright.purge.{group}"


def report(cluster: str, kind: str = "", name: str = "") -> str:
    """On the cluster, or on one of its objects."""
    return f"gatewright.report.{token(cluster)}" + (f".{token(kind)}.{token(name)}" if kind else "")


def gateways_report(cluster: str | None = None) -> str:
    return f"gatewright.report.{_cluster(cluster)}._gateways"


def history(cluster: str | None = None) -> str:
    return f"gatewright.history.{_cluster(cluster)}"


def question(service: str, cluster: str | None = None) -> str:
    """Answered by the replica that leads the cluster. `service` may also be a topic, such as `why`."""
    return f"gatewright.ask.{service}.{_cluster(cluster)}"


def holders(cluster: str | None = None) -> str:
    """Who holds each host name. It is kept in the state stream."""
    return f"gatewright.state.endpoints.{_cluster(cluster)}.holders"


def schema_changed(cluster: str | None = None) -> str:
    return f"gatewright.schema.{_cluster(cluster)}"


def leases(service: str | None = None) -> str:
    return f"{LEASE_PREFIX}{service}.>" if service else f"{LEASE_PREFIX}>"


def member_key(service: str, identity: str) -> str:
    return f"{LEASE_PREFIX}{service}.member.{token(identity)}"


def lease_key(service: str, cluster: str) -> str:
    return f"{LEASE_PREFIX}{service}.cluster.{token(cluster)}"


def inbox_prefix(user: str) -> str:
    """One for each user, so that no service can read another's replies."""
    return f"_INBOX_{token(user)}" if user else "_INBOX"


def streams(settings: Settings) -> list[Json]:
    """Fields of the client's `StreamConfig`. For the bucket, see test_any_writer_can_empty_the_clients_own_bucket."""

    def stream(name: str, subject: str, seconds: float, megabytes: float, per_subject: int = 1) -> Json:
        return {
            "name": name,
            "subjects": [subject],
            "storage": "file",
            "num_replicas": settings.nats_replicas,
            "max_msgs_per_subject": per_subject,
            "max_age": seconds,
            "max_bytes": int(megabytes * 2**20),
            "max_msg_size": 1 << 20,
            "duplicate_window": min(seconds or 120, 120),
        }

    # The installer keeps the history within its setting. The stream's own limit, blind to clusters, is a backstop.
    history_megabytes = settings.history_megabytes * 9 / 8
    return [
        stream(STATE, "gatewright.state.>", 0, 512),  # no age: its writers clear what has gone
        stream(REPORTS, ALL_REPORTS, _REPORT_SECONDS, 64),
        stream(HISTORY, "gatewright.history.>", settings.history_days * 86400, history_megabytes, -1),
        stream(LEASES, leases(), LEASE_KEY_SECONDS, 16),
    ]
