"""What the bus says about the fleet: the mirror and the reports that other services use too, and who is running."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.bus.reader import Stored
from gatewright.model.messages.reports import Member
from gatewright.model.messages.snapshot import Snapshot, Sync
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import FLEET, GATEWAY, GATEWAY_CLASS, INSTALLATION, NETWORK_POLICY, RELEASE_KINDS
from gatewright.model.tasks import first_of
from gatewright.runtime.mirror import Mirror
from gatewright.runtime.reports import Reports

OPERANDS = (*RELEASE_KINDS, NETWORK_POLICY)
SHOWN = (INSTALLATION, FLEET, GATEWAY_CLASS, GATEWAY, *OPERANDS)

_CATCH_UP_SECONDS = 10


class FleetState:
    """The mirror must fold the kinds in `SHOWN`, follow every group's markers, and call `announce`."""

    def __init__(self, bus: Bus, mirror: Mirror, cluster_name: str) -> None:
        self.ended = False
        self.reports = Reports(bus, self.announce)
        self.members: dict[str, tuple[Member, float]] = {}
        self.history_marks: dict[str, int] = {}  # by subject, the sequence of the newest entry
        self._bus, self._mirror, self._cluster_name = bus, mirror, cluster_name
        self._members_synced = False
        self._listeners: set[asyncio.Event] = set()

    def snapshot(self, name: str) -> Snapshot:
        return self._mirror.snapshots.get(name) or Snapshot()

    def sync(self, name: str, kind: Kind) -> Sync:
        return self.snapshot(name).sync(kind, time.monotonic(), folded=kind in SHOWN)

    @property
    def local(self) -> str:
        """The cluster whose Installations are watched. A command on a laptop has no other way to learn its name."""
        snapshots = self._mirror.snapshots.items()
        heard = {name: at for name, each in snapshots if (at := each.heard_at(INSTALLATION)) is not None}
        return max(heard, key=heard.__getitem__, default=self._cluster_name)

    @property
    def names(self) -> list[str]:
        local = self.local
        return [local, *sorted({name for _, name in self.snapshot(local).objects(INSTALLATION)} - {local})]

    @contextmanager
    def changes(self) -> Iterator[asyncio.Event]:
        """An event that is set at each change."""
        changed = asyncio.Event()
        self._listeners.add(changed)
        try:
            yield changed
        finally:
            self._listeners.remove(changed)

    def announce(self, *_: object) -> None:
        for changed in self._listeners:
            changed.set()

    async def synced(self) -> None:
        give_up_at = time.monotonic() + _CATCH_UP_SECONDS
        while not (self._mirror.caught_up and self.reports.caught_up and self._members_synced and self._bus.connected):
            if self.ended:
                raise BusError("the console is stopping", "Try again.")
            if not self._bus.connected or time.monotonic() > give_up_at:
                raise BusError(self._bus.problem or "NATS is slow to deliver the fleet's state", "Check on NATS.")
            await asyncio.sleep(0.01)

    async def run(self) -> None:
        self.ended = False
        try:
            await first_of(
                self.reports.run(),
                self._bus.follow(subjects.LEASES, subjects.leases(), self._on_lease, self._on_members_synced),
                self._bus.follow(subjects.HISTORY, subjects.history(), self._on_history, last_seconds=1),
            )
        finally:
            self.ended = True
            self.announce()

    def _on_members_synced(self, synced: bool) -> None:
        self._members_synced = synced
        self.members = self.members if synced else {}
        self.announce()

    def _on_lease(self, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Member)
        if envelope is None or stored.subject != subjects.member_key(envelope.data.service, envelope.data.identity):
            return
        before, _ = self.members.pop(stored.subject, (None, 0))
        if not envelope.data.gone:
            self.members[stored.subject] = (envelope.data, stored.heard_at)
        if before != envelope.data:
            self.announce()

    def _on_history(self, stored: Stored) -> None:
        self.history_marks[stored.subject] = stored.sequence
        self.announce()
