"""The envelope of every message, and what watchers put in it."""

from dataclasses import dataclass
from datetime import datetime
from typing import Generic, Literal, TypeVar
from zlib import crc32

from pydantic import BaseModel

from gatewright.model.objects import Json

SCHEMA_VERSION = 1

Key = tuple[str, str]  # namespace, name
SyncState = Literal["syncing", "synced", "absent", "failing"]

M = TypeVar("M", bound=BaseModel)


class Envelope(BaseModel, Generic[M]):
    """A CloudEvent in structured JSON. Readers ignore fields they do not know."""

    specversion: str = "1.0"
    id: str
    source: str
    type: str
    time: datetime
    cluster: str
    schemaversion: int
    cause: str = ""
    traceparent: str = ""
    data: M


def checksum_term(key: Key, serial: int) -> int:
    """One object's share of a checksum."""
    return crc32(f"{key[0]}/{key[1]}/{serial}".encode())


class Change(BaseModel):
    """An object as it is now, or its deletion. The first four fields are those of `KindStatus`, after this change."""

    epoch: str = ""
    serial: int = 0
    count: int = 0
    checksum: int = 0
    kind: str
    namespace: str = ""
    name: str
    object: Json | None = None
    writer: str = ""


@dataclass(frozen=True, slots=True)  # a model is ten times as large, and each service holds one for each watch
class KindStatus:
    """What a watcher has published of one kind. A reader whose own sums agree has missed nothing."""

    epoch: str = ""  # new whenever all is published again; empty before the first list
    serial: int = 0  # counts the changes of the epoch
    count: int = 0
    checksum: int = 0
    state: SyncState = "syncing"
    reason: str = ""
    last_contact: float = 0


class Marker(BaseModel):
    """A watcher group's sync marker and heartbeat for one cluster. It follows the changes that it counts."""

    publisher: str
    number: int
    interval: float
    kinds: dict[str, KindStatus]
    names: str = ""  # a digest of the cluster's names, by which its watches select


class Resync(BaseModel):
    """Asks a watcher to publish kinds again."""

    epochs: dict[str, str]  # for each kind, the epoch that did not add up
