"""Publishes one group's changes for one cluster, and the marker that says how far each kind has come."""

import asyncio
import secrets
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

import orjson
import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, NoAnswer, TooLarge
from gatewright.bus.leases import Lease
from gatewright.model.messages.events import Change, Key, KindStatus, Marker, SyncState, checksum_term
from gatewright.model.messages.snapshot import MISSED_HEARTBEATS
from gatewright.model.objects import Json, digest
from gatewright.model.registry.kind import Group, Kind
from gatewright.model.tasks import wait_up_to
from gatewright.watcher.space import Space

log = structlog.get_logger()

# Waiting for an acknowledgement this often keeps a burst from outrunning the stream.
_ACKNOWLEDGE_EVERY = 200
_RETRY_SECONDS = 0.1
_POLL_SECONDS = 0.02
_GATHER_POLLS = 10
_OVERSIZED_KEEPS_BYTES = 64 * 1024


@dataclass
class Ledger:
    """What was published of one kind in one epoch. It holds digests, not objects."""

    epoch: str = field(default_factory=lambda: secrets.token_hex(6))
    serial: int = 0
    checksum: int = 0
    entries: dict[Key, tuple[int, str]] = field(default_factory=dict)

    def record(self, key: Key, content: str | None) -> None:
        self.serial += 1
        if key in self.entries:
            self.checksum -= checksum_term(key, self.entries.pop(key)[0])
        if content is not None:
            self.entries[key] = (self.serial, content)
            self.checksum += checksum_term(key, self.serial)

    def has(self, key: Key, obj: Json) -> bool:
        return key in self.entries and self.entries[key][1] == digest(obj)

    def position(self) -> Json:
        return {"epoch": self.epoch, "serial": self.serial, "count": len(self.entries), "checksum": self.checksum}


@dataclass
class Progress:
    ledger: Ledger = field(default_factory=lambda: Ledger(epoch=""))
    state: SyncState = "syncing"
    reason: str = ""
    last_contact: float = 0


def _smallest_fields(obj: Json) -> Json:
    """An object must still count as existing, and as whoever's it is."""
    sections = {name: section for name, section in obj.items() if isinstance(section, dict)}
    fields = [(len(orjson.dumps(item)), name, *item) for name, section in sections.items() for item in section.items()]
    kept: Json = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": {}, "oversized": True}
    room = _OVERSIZED_KEEPS_BYTES
    for size, name, key, value in sorted(fields, key=lambda entry: (entry[1] != "metadata", entry[0])):
        if size <= room:
            kept.setdefault(name, {})[key], room = value, room - size
    return kept


class Feed:
    def __init__(
        self, bus: Bus, group: Group, lease: Lease, kinds: list[Kind], pace: Callable[[], float], names: str = ""
    ) -> None:
        """`pace` gives the seconds between heartbeats."""
        self.cluster, self._names = lease.cluster, names
        self.progress = {kind.key: Progress() for kind in kinds}
        self._bus, self._group, self._lease, self._pace, self._interval = bus, group, lease, pace, pace()
        self.space = Space(group, self.progress)
        self._news, self._litter = asyncio.Event(), asyncio.Event()
        self._publisher, self._number = secrets.token_hex(6), 0
        self._first_sequence = self._last_sequence = 0  # of our markers
        self._inherited = set(self.progress)  # the kinds of which an earlier watcher may have left messages

    def announce(self, kind: Kind, state: SyncState, reason: str = "", ledger: Ledger | None = None) -> None:
        progress = self.progress[kind.key]
        if (state, reason) != (progress.state, progress.reason) or ledger:
            if state == "failing" and reason != progress.reason:
                log.warning("cannot watch", kind=kind.key, error=reason)
            elif state != progress.state:
                (log.debug if progress.state == "syncing" else log.info)(f"kind is {state}", kind=kind.key)
            progress.state, progress.reason, progress.ledger = state, reason, ledger or progress.ledger
            if ledger and kind.key in self._inherited:
                self._litter.set()
            self._news.set()

    async def publish(
        self, kind: Kind, ledger: Ledger, key: Key, obj: Json | None, cause: str, writer: str = ""
    ) -> None:
        """Raises `OverBudget`, and then has published nothing."""
        await self._lease.resumed()
        if obj is None:
            self.space.delete(kind.key, key, self._number)
            self._litter.set()
        else:
            self.space.put(kind.key, key, min(len(orjson.dumps(obj)), subjects.MAX_MESSAGE_BYTES))
        ledger.record(key, None if obj is None else digest(obj))
        change = Change(kind=kind.key, namespace=key[0], name=key[1], object=obj, writer=writer, **ledger.position())
        subject = subjects.change(self._group, self.cluster, kind.key, *key)
        send = self._bus.send if ledger.serial % _ACKNOWLEDGE_EVERY else self._bus.store
        with suppress(NoAnswer):  # if it was lost, readers notice and ask again
            try:
                await send(subject, self.cluster, change, cause)
            except TooLarge as error:
                log.warning(
                    "left out fields of an object too large for the bus", kind=kind.key, name=key[1], error=str(error)
                )
                change.object = _smallest_fields(obj or {})
                await send(subject, self.cluster, change, cause)

    async def mark(self) -> None:
        """Call once before anything is published, since all that is older than the first marker gets cleared."""
        # A late answer may only mean that we are busy, and listing everything again would make that worse.
        while True:
            with suppress(NoAnswer):
                return await self._send_marker()
            await asyncio.sleep(_RETRY_SECONDS)

    async def _send_marker(self) -> None:
        await self._lease.resumed()
        self._news.clear()
        self._number, self._interval = self._number + 1, self._pace()
        kinds = {
            key: KindStatus(state=p.state, reason=p.reason, last_contact=p.last_contact, **p.ledger.position())
            for key, p in self.progress.items()
        }
        marker = Marker(
            publisher=self._publisher, number=self._number, interval=self._interval, kinds=kinds, names=self._names
        )
        sequence = await self._bus.store(subjects.marker(self._group, self.cluster), self.cluster, marker, "heartbeat")
        if sequence <= self._last_sequence:
            raise BusError("the state stream is a new one")
        self._first_sequence, self._last_sequence = self._first_sequence or sequence, sequence

    async def beat(self) -> NoReturn:
        while True:
            await wait_up_to(self._news, self._interval)
            await self.until_listed(_GATHER_POLLS)  # each marker wakes all readers, so first lists share few of them
            await self.mark()

    async def until_listed(self, polls: int) -> None:
        """Waits a while for the first lists. Counting polls, it waits longer on a busy event loop."""
        for _ in range(polls):
            if not any(each.state == "syncing" for each in self.progress.values()):
                return
            await asyncio.sleep(_POLL_SECONDS)

    async def tidy(self) -> NoReturn:
        """Clears deletions and what earlier watchers left, once readers have had time to hear of them."""
        while True:
            await self._litter.wait()
            self._litter.clear()
            await asyncio.sleep(self._interval)
            # The last marker may be on its way, and a deletion may still be sent after the next has been begun.
            before, sure = self._last_sequence, self._number - 2
            deletions = {each: number for each, number in self.space.deletions.items() if number < sure}
            await asyncio.sleep(MISSED_HEARTBEATS * self._interval)
            try:
                await self._clear_inherited()
                for kind, key in deletions:
                    if self.space.deletions.get((kind, key)) == deletions[kind, key]:
                        await self._bus.purge(subjects.change(self._group, self.cluster, kind, *key), before)
                    if self.space.deletions.get((kind, key)) == deletions[kind, key]:
                        self.space.cleared(kind, key)
            except BusError as error:
                log.debug("cannot clear the state stream yet", error=str(error))
                self._litter.set()
            if self.space.deletions:
                self._litter.set()

    async def _clear_inherited(self) -> None:
        """Of a kind that we could not list, they are the best that anyone knows."""
        listed = {key for key in self._inherited if self.progress[key].ledger.epoch}
        if not listed:
            return
        stored = set(await self._bus.stored_subjects(subjects.STATE, subjects.state(self._group, self.cluster)))
        stored -= {subjects.change(self._group, self.cluster, k, *key) for k in listed for key in self.space.objects[k]}
        # One by one: after a purge with a wildcard, NATS 2.9 moves on the readers of other clusters too.
        for subject in [each for each in stored if subjects.kind_in(each) in listed]:
            await self._bus.purge(subject, self._first_sequence)
        self._inherited -= listed
