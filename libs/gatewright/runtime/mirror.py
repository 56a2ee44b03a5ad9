"""Keeps a snapshot of each cluster from the state stream, and asks again for whatever does not add up."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, NoReturn

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.bus.reader import Stored
from gatewright.model.messages.events import Change, Marker, Resync
from gatewright.model.messages.snapshot import MISSED_HEARTBEATS, Delta, Snapshot, Sync
from gatewright.model.registry.kind import Group, Kind
from gatewright.model.tasks import first_of, until_next_tick
from gatewright.runtime.following import Following, Scope
from gatewright.runtime.metrics import BUS_LAG
from gatewright.runtime.roster import Roster

_REVIEW_SECONDS = 1


class Cause(NamedTuple):
    """The message behind a change."""

    text: str
    traceparent: str = ""
    at: float = 0  # Unix time of the watch event; 0 when it was found by listing or replay
    writer: str = ""


Listener = Callable[[str, Sequence[Delta], Cause], None]


class Mirror:
    def __init__(
        self, bus: Bus, kinds: Iterable[Kind], local_cluster: str, listener: Listener, markers: Collection[Group] = ()
    ) -> None:
        """The listener gets a cluster's name and its deltas; none when only a sync state changed.

        The markers of the groups in `markers` are followed on every cluster, whatever the kinds.
        """
        self._markers = markers
        self._bus, self._local, self._listener = bus, local_cluster, listener
        self._kinds = {kind.key: kind for kind in kinds}
        self._groups = sorted({*markers, *(kind.watcher for kind in self._kinds.values())})
        self._of_group: dict[str, dict[str, Kind]] = {
            g: {key: kind for key, kind in self._kinds.items() if kind.watcher == g} for g in self._groups
        }
        self._management_kinds = [kind for kind in self._kinds.values() if kind.management_only]
        self._management_states: list[Sync] = []
        self._readers: dict[str, Following] = {group: self._reader(group) for group in self._groups}
        self.roster = Roster()
        self.narrow(None)
        self._snapshots: dict[str, Snapshot] = {}
        self._states: dict[str, dict[str, list[Sync]]] = {}  # by cluster and group
        self._mismatched: dict[str, dict[str, str]] = {}
        self._touched: set[str] = set()  # clusters with a message since the last review
        self._silent_at: dict[tuple[str, str], float] = {}  # by cluster and group, unless a marker comes first
        self._lag_labels = {"service": bus.name}

    @property
    def caught_up(self) -> bool:
        return all(reader.synced(self._local) for reader in self._readers.values())

    @property
    def snapshots(self) -> Mapping[str, Snapshot]:
        return self._snapshots

    def snapshot(self, cluster: str) -> Snapshot:
        if cluster not in self._snapshots:
            self._snapshots[cluster] = Snapshot()
        return self._snapshots[cluster]

    def sync(self, cluster: str, kind: Kind) -> Sync:
        return self.syncs(cluster, [kind])[0]

    def syncs(self, cluster: str, kinds: Iterable[Kind]) -> list[Sync]:
        now, connected = time.monotonic(), self._bus.connected
        local, own, syncs = self.snapshot(self._local), self.snapshot(cluster), []
        for kind in kinds:
            name, snapshot = (self._local, local) if kind.management_only else (cluster, own)
            if connected and (reader := self._readers.get(kind.watcher)) and reader.synced(name):
                syncs.append(snapshot.sync(kind, now))
            else:
                syncs.append(Sync("syncing", self._bus.problem or "catching up with the bus"))
        return syncs

    def waiting_for(self, cluster: str, kinds: Collection[Kind]) -> str:
        """Empty when all those kinds are synced or absent; else what is missing and why."""
        missing = [(kind, sync) for kind, sync in zip(kinds, self.syncs(cluster, kinds), strict=True) if not sync.known]
        if not missing:
            return ""
        kind, sync = min(missing, key=lambda entry: entry[1].state != "failing")
        more = f" and {len(missing) - 1} more kinds" if len(missing) > 1 else ""
        return f"waiting for {kind.plural}{more}: {sync.reason}"

    def narrow(self, scope: Scope) -> None:
        """Reads only those clusters, and the local one."""
        for group, reader in self._readers.items():
            if group not in self._markers and all(kind.management_only for kind in self._of_group[group].values()):
                reader.narrow(frozenset([self._local]))
            else:
                reader.narrow(None if scope is None else scope | {self._local})

    def drop_silent(self, keep: Collection[str]) -> None:
        """Forgets the clusters outside the fleet once their watchers have stopped."""
        for cluster in [name for name in self._snapshots if name not in keep]:
            if not self._snapshots[cluster].heard_lately(time.monotonic()):
                self._forget(cluster)

    async def run(self) -> None:
        await first_of(self._review_for_ever(), *(reader.run() for reader in self._readers.values()))

    async def load(self, cluster: str) -> Snapshot:
        """In place of `run`: reads what the stream holds of one cluster."""
        for group in self._groups:
            await self._bus.replay(subjects.STATE, self._subject(group, cluster), partial(self._receive, group))
        return self.snapshot(cluster)

    def _reader(self, group: str) -> Following:
        return Following(
            self._bus,
            subjects.STATE,
            lambda cluster: [self._subject(group, cluster)],
            partial(self._receive, group),
            self._on_synced,
        )

    def _subject(self, group: str, cluster: str | None) -> str:
        return (subjects.state if self._of_group[group] else subjects.marker)(group, cluster)

    def _on_synced(self, which: str | None) -> None:
        for cluster in {self._local, *self._snapshots} if which is None else {which}:
            self._announce(cluster)
            if not any(reader.reads(cluster) for reader in self._readers.values()):
                self._forget(cluster)

    def _forget(self, cluster: str) -> None:
        for table in (self._snapshots, self._states, self._mismatched):
            table.pop(cluster, None)

    def _tell(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if cluster == self._local:
            self.roster.note(deltas)
        self._listener(cluster, deltas, cause)

    def _receive(self, group: str, stored: Stored) -> None:
        key = subjects.kind_in(stored.subject)
        if key is None:
            self._on_marker(group, stored)
        elif key in self._kinds and self._kinds[key].watcher == group:
            self._on_change(group, stored)

    def _on_change(self, group: str, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Change)
        if envelope is None:
            return
        change, cluster = envelope.data, envelope.cluster
        # NATS permissions guard subjects, so a body must not claim more than its subject does.
        if stored.subject != subjects.change(group, cluster, change.kind, change.namespace, change.name):
            self._bus.discard(stored.subject, "its content belongs to another subject")
            return
        self._touched.add(cluster)
        if deltas := self.snapshot(cluster).apply(change):
            sent = 0.0 if stored.replayed else envelope.time.timestamp()
            if sent:
                BUS_LAG.record(max(0.0, time.time() - sent), self._lag_labels)
            self._tell(cluster, deltas, Cause(envelope.cause, envelope.traceparent, sent, change.writer))

    def _on_marker(self, group: str, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Marker)
        if envelope is None or stored.subject != subjects.marker(group, envelope.cluster):
            return
        heard_at = stored.heard_at
        deltas = self.snapshot(envelope.cluster).mark(group, envelope.data, heard_at, self._of_group[group])
        self._silent_at[envelope.cluster, group] = heard_at + envelope.data.interval * MISSED_HEARTBEATS
        if self.snapshot(envelope.cluster).mismatches(self._of_group[group]):
            self._touched.add(envelope.cluster)
        if deltas:
            self._tell(envelope.cluster, deltas, Cause(f"the {group} watcher listed the cluster"))
        self._announce(envelope.cluster, group)

    def _announce(self, cluster: str, group: str = "") -> None:
        known = self._states.setdefault(cluster, {})
        groups = [group] if group else self._groups
        states = {each: self.syncs(cluster, self._of_group[each].values()) for each in groups}
        if any(known.get(each) != states[each] for each in states):
            known |= states
            self._listener(cluster, (), Cause("a watch's state changed"))
        # Every cluster rests on the management cluster's Installations and Secrets, but on none of its other kinds.
        if (
            cluster == self._local
            and (shared := self.syncs(cluster, self._management_kinds)) != self._management_states
        ):
            self._management_states = shared
            for other in self._snapshots.keys() - {cluster}:
                self._announce(other)

    async def _review_for_ever(self) -> NoReturn:
        while True:
            await asyncio.sleep(until_next_tick(_REVIEW_SECONDS))
            now, due, self._touched = time.monotonic(), self._touched, set()
            for cluster, group in [key for key, at in self._silent_at.items() if at < now]:
                del self._silent_at[cluster, group]
                due.add(cluster)
            for cluster in due & self._snapshots.keys():
                snapshot = self.snapshot(cluster)
                self._announce(cluster)
                # A mismatch that is gone by the next review was only a list on its way.
                before, self._mismatched[cluster] = self._mismatched.get(cluster, {}), snapshot.mismatches()
                if self._mismatched[cluster]:
                    self._touched.add(cluster)
                lasting = dict(before.items() & self._mismatched[cluster].items())
                groups = {self._kinds[key].watcher for key in lasting}
                for group in [group for group in groups if self._readers[group].synced(cluster)]:
                    with suppress(BusError):
                        await self._bus.send(subjects.resync(group, cluster), cluster, Resync(epochs=lasting), "a gap")
