"""What the bus says about the fleet. It is followed only while someone looks, so an idle console does no work."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from typing import NoReturn
from urllib.parse import unquote

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.bus.reader import Stored
from gatewright.model.events import Change, Key, Marker
from gatewright.model.kind import GROUPS, Group, Kind
from gatewright.model.kinds import BY_KEY, INSTALLATION, kinds_of
from gatewright.model.reports import Member, Report
from gatewright.model.snapshot import Snapshot, Sync
from gatewright.model.tasks import first_of, wait_up_to

_LINGER_SECONDS = 15  # after the last look, so that a script's next request finds the picture still there
_CATCH_UP_SECONDS = 10
_WHOLE_GROUPS: tuple[Group, ...] = ("gateways", "operands")
_SHOWN = frozenset({INSTALLATION.key, *(kind.key for group in _WHOLE_GROUPS for kind in kinds_of(group))})


def _heard_at(stored: Stored) -> float:
    return time.monotonic() - (max(0.0, time.time() - stored.stored_at) if stored.replayed else 0)


class Watched:
    """One cluster's objects of the kept kinds, and the state of all its watches."""

    def __init__(self, kept: Collection[str]) -> None:
        self.kept = kept
        self.snapshot = Snapshot()
        self.writers: dict[tuple[str, Key], str] = {}
        self.management_heard_at: float | None = None

    def sync(self, kind: Kind) -> Sync:
        sync, status = self.snapshot.sync(kind, time.monotonic()), self.snapshot.status(kind)
        # Where objects are not kept they never add up, so the watcher's own word counts.
        if kind.key not in self.kept and sync.state == "syncing" and status.state in ("synced", "absent"):
            return Sync(status.state)
        return sync

    def receive(self, bus: Bus, group: Group, cluster: str, stored: Stored) -> None:
        """As in the mirror, a body must not claim more than its subject does."""
        key = subjects.kind_in(stored.subject)
        if key is None:
            marker = bus.decode(stored.subject, stored.body, Marker)
            if marker and marker.cluster == cluster:
                own = [kind.key for kind in kinds_of(group)]
                self.snapshot.mark(group, marker.data, _heard_at(stored), own)
                if group == INSTALLATION.watcher and INSTALLATION.key in marker.data.kinds:
                    self.management_heard_at = _heard_at(stored)
        elif key in self.kept and BY_KEY[key].watcher == group:
            envelope = bus.decode(stored.subject, stored.body, Change)
            if envelope is None:
                return
            change = envelope.data
            if stored.subject == subjects.change(group, cluster, change.kind, change.namespace, change.name):
                self.snapshot.apply(change)
                self.writers[key, (change.namespace, change.name)] = change.writer


class Picture:
    def __init__(self, bus: Bus, cluster_name: str) -> None:
        self.ended = False
        self.reports: dict[str, Report] = {}
        self.members: dict[str, tuple[Member, float]] = {}
        self.history_marks: dict[str, int] = {}  # by subject, the sequence of the newest entry
        self._bus, self._cluster_name = bus, cluster_name
        self._clusters: dict[str, Watched] = {}
        self._behind = {"everything"}
        self._viewers: set[asyncio.Event] = set()
        self._last_look = 0.0
        self._wanted, self._live = asyncio.Event(), asyncio.Event()

    def cluster(self, name: str) -> Watched:
        return self._clusters.get(name) or Watched(_SHOWN)

    @property
    def local(self) -> str:
        """The cluster whose Installations are watched. A command on a laptop has no other way to learn its name."""
        heard = {name: at for name, state in self._clusters.items() if (at := state.management_heard_at) is not None}
        return max(heard, key=heard.__getitem__, default=self._cluster_name)

    @property
    def names(self) -> list[str]:
        local = self.local
        hosted = {name for _, name in self.cluster(local).snapshot.objects(INSTALLATION)} - {local}
        return [local, *sorted(hosted)]

    @asynccontextmanager
    async def looking(self) -> AsyncIterator[asyncio.Event]:
        """Keeps the picture current. The event is set at each change."""
        changed = asyncio.Event()
        self._viewers.add(changed)
        self._wanted.set()
        try:
            yield changed
        finally:
            self._viewers.remove(changed)
            self._last_look = time.monotonic()

    async def caught_up(self) -> None:
        if not (self._bus.connected and await wait_up_to(self._live, _CATCH_UP_SECONDS)):
            raise BusError(self._bus.problem or "NATS is slow to deliver the fleet's state", "Check on NATS.")
        if self.ended:
            raise BusError("the console is stopping", "Try again.")

    async def run(self) -> NoReturn:
        self.ended = False
        self._live.clear()
        try:
            while True:
                await self._wanted.wait()
                try:
                    await first_of(self._until_unwatched(), self._follow_all())
                finally:
                    self.reports, self.members, self.history_marks, self._clusters = {}, {}, {}, {}
        finally:
            self.ended = True
            self._live.set()  # lets those who wait for it learn of the end
            self._announce()

    async def _until_unwatched(self) -> None:
        while self._viewers or time.monotonic() < self._last_look + _LINGER_SECONDS:
            await asyncio.sleep(_LINGER_SECONDS / 3)
        self._wanted.clear()
        self._live.clear()

    async def _follow_all(self) -> None:
        state = {subjects.state(group) if group in _WHOLE_GROUPS else subjects.marker(group): group for group in GROUPS}
        state[subjects.state(INSTALLATION.watcher, kind=INSTALLATION.key)] = INSTALLATION.watcher
        feeds: list[tuple[str, str, Callable[[Stored], None]]] = [
            *((subjects.STATE, subject, partial(self._on_state, group)) for subject, group in state.items()),
            (subjects.REPORTS, subjects.report(), self._on_report),
            (subjects.LEASES, subjects.leases(), self._on_lease),
        ]
        self._behind = {subject for _, subject, _ in feeds}
        await first_of(
            *(self._bus.follow(*feed, partial(self._on_live, feed[1])) for feed in feeds),
            self._bus.follow(subjects.HISTORY, subjects.history(), self._on_history, last_seconds=1),
        )

    def _on_live(self, subject: str, live: bool) -> None:
        (self._behind.discard if live else self._behind.add)(subject)
        (self._live.clear if self._behind else self._live.set)()
        self._announce()

    def _on_state(self, group: Group, stored: Stored) -> None:
        name = _cluster_in(stored.subject)
        if name not in self._clusters:
            self._clusters[name] = Watched(_SHOWN)
        self._clusters[name].receive(self._bus, group, name, stored)
        self._announce()

    def _on_report(self, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Report)
        if envelope and stored.subject == subjects.report(envelope.cluster):
            self.reports[envelope.cluster] = envelope.data
            self._announce()

    def _on_lease(self, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Member)
        if envelope is None or stored.subject != subjects.member_key(envelope.data.service, envelope.data.identity):
            return
        before, _ = self.members.pop(stored.subject, (None, 0))
        if not envelope.data.gone:
            self.members[stored.subject] = (envelope.data, _heard_at(stored))
        if before != envelope.data:
            self._announce()

    def _on_history(self, stored: Stored) -> None:
        self.history_marks[stored.subject] = stored.sequence
        self._announce()

    def _announce(self) -> None:
        for changed in self._viewers:
            changed.set()


def _cluster_in(subject: str) -> str:
    """Undoes `subjects.token` on a state subject's cluster."""
    return unquote(subject.split(".", 4)[3].replace("=", "%"))
