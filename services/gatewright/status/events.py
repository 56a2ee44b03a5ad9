"""Shows history entries as Kubernetes Events."""

from gatewright.kube.client import Kube
from gatewright.model.messages.events import Envelope
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.objects import Json, Ref, digest, timestamp

_MESSAGE_LIMIT = 1024
_REPORTER = "gatewright"


def event_for(envelope: Envelope[HistoryEntry]) -> Json | None:
    """Its name comes from the entry's id, so an entry that is delivered twice makes one Event."""
    entry, subject = envelope.data, envelope.data.regarding
    if subject is None:
        return None
    name = f"{subject.name[:200].rstrip('.-')}.{digest(envelope.id)[:16]}"
    involved = {
        "apiVersion": subject.api_version,
        "kind": subject.kind,
        "name": subject.name,
        "uid": entry.regarding_uid,
    }
    when = timestamp(envelope.time.timestamp())
    return Ref("v1", "Event", subject.namespace or "default", name).stub() | {
        "involvedObject": involved | ({"namespace": subject.namespace} if subject.namespace else {}),
        "type": "Warning" if entry.warning else "Normal",
        "reason": entry.reason,
        "message": entry.message[:_MESSAGE_LIMIT],
        "source": {"component": _REPORTER},
        "reportingComponent": _REPORTER,
        "firstTimestamp": when,
        "lastTimestamp": when,
        "count": 1,
    }


async def emit(kube: Kube, event: Json) -> None:
    # Looking first keeps a restart from sending any write.
    if await kube.get(Ref.of(event), metadata_only=True) is None:
        await kube.create(event)
