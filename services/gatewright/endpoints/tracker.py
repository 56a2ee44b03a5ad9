"""Feeds an inventory from a cluster's snapshot, and judges how far each source can be trusted."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from gatewright.endpoints.entries import Source
from gatewright.endpoints.inventory import Inventory
from gatewright.endpoints.reading import shortened
from gatewright.endpoints.resolvers import INPUT_KINDS, RESOLVERS, Resolver
from gatewright.model.messages.endpoints import SourcesReady, SourceStatus
from gatewright.model.messages.events import Key
from gatewright.model.messages.snapshot import Delta, Snapshot, Sync
from gatewright.model.registry.kind import Kind

_INPUTS = tuple(kind.key for kind in INPUT_KINDS)


class Tracker:
    def __init__(self, inventory: Inventory) -> None:
        self.inventory = inventory
        self._list_errors: Counter[str] = Counter()
        self._syncs = dict.fromkeys(_INPUTS, Sync("syncing"))
        self._changed: dict[str, set[Key]] = {kind: set() for kind in _INPUTS}
        self._unread = set(_INPUTS)  # kinds of which every object must be read from the snapshot
        self._absent_since: dict[str, float] = {}
        self._served: dict[str, bool] = {}

    def note(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            if delta.kind in self._changed:
                self._changed[delta.kind].add(delta.key)

    def catch_up(self, snapshot: Snapshot, sync_of: Callable[[Kind], Sync], now: float) -> Iterator[None]:
        """Bring the inventory up to the snapshot, pausing after each small step."""
        listing = set(_INPUTS) - self._served.keys()
        for kind in INPUT_KINDS:
            self._take(kind, snapshot, sync_of(kind), now)
            yield
        yield from self.inventory.settle(listing)
        if self.inventory.recalled and self.is_complete():
            self.inventory.recalled = {}

    def is_complete(self) -> bool:
        return not any(source.incomplete for source in self.sources())

    def _take(self, kind: Kind, snapshot: Snapshot, sync: Sync, now: float) -> None:
        if sync.state == "failing" and self._syncs[kind.key].state != "failing":
            self._list_errors[kind.key] += 1
        self._syncs[kind.key] = sync
        if sync.known:
            self._served[kind.key] = sync.state == "synced"
        changed, self._changed[kind.key] = self._changed[kind.key], set()
        objects = snapshot.objects(kind)
        if snapshot.status(kind).state == "absent":
            # An API can vanish for a moment, as in an upgrade, so its names are kept for a grace period.
            self._unread.add(kind.key)
            if now - self._absent_since.setdefault(kind.key, now) >= self.inventory.settings.absent_grace_seconds:
                self.inventory.replace(kind.key, {})
        elif kind.key not in self._unread:
            for key in changed:
                self.inventory.put(kind.key, key, objects.get(key))
        elif objects or sync.known:
            self._unread.remove(kind.key)
            self._absent_since.pop(kind.key, None)
            self.inventory.replace(kind.key, objects)

    def errors(self, kind: str) -> int:
        return self._list_errors[kind] + self.inventory.tallies[kind].errors

    def is_stale(self, source: Source) -> bool:
        if self.inventory.tallies[source.kind].all_failed:
            return True
        kinds = (source.kind, *(shelf[0] for shelf in self.inventory.reads.get(source, ())))
        return any(self._syncs[kind].state in ("failing", "absent") for kind in kinds if kind in self._syncs)

    def sources(self) -> list[SourceStatus]:
        return [self._status(resolver) for resolver in RESOLVERS.values()]

    def _status(self, resolver: Resolver) -> SourceStatus:
        kind = resolver.kind.key
        if kind not in self.inventory.settings.kinds:
            return SourceStatus(kind=kind, state="disabled")
        tally = self.inventory.tallies[kind]
        state, message = self._syncs[kind]
        inputs = [resolver.kind, *(read for read in resolver.reads if self._misses(kind, read))]
        unlisted = any(each.key in self._unread and not self._syncs[each.key].known for each in inputs)
        if state == "absent":
            message = f"the cluster does not serve {resolver.kind.crd_name}"
        elif state == "synced" and tally.all_failed:
            state, message = "failing", "no object of this kind could be resolved"
        elif state == "synced":
            unknown = [(self._syncs[read.key], read) for read in resolver.reads if self._misses(kind, read)]
            if unknown:
                (state, reason), read = min(unknown, key=lambda pair: pair[0].state != "failing")
                message = f"needs {read.plural}: {reason}"
        return SourceStatus(
            kind=kind,
            state=state,
            stale=state == "failing" or (state == "absent" and tally.records > 0),
            incomplete=unlisted or state == "syncing",
            objects=len(tally.resolved) + len(tally.failed),
            endpoints=tally.records,
            message=shortened(message, 500),
        )

    def _misses(self, kind: str, read: Kind) -> bool:
        return not self._syncs[read.key].known and self.inventory.tallies[kind].reads[read.key] > 0

    def is_active(self, kind: str) -> bool:
        """Whether the kind is enabled, and the cluster served it at the last successful list."""
        return kind in self.inventory.settings.kinds and self._served.get(kind, False)


def sources_ready(sources: list[SourceStatus]) -> SourcesReady:
    def named(state: str) -> str:
        """An unreachable cluster gives all kinds the same cause, which is said once."""
        kinds: dict[str, list[str]] = {}
        for source in (each for each in sources if each.state == state):
            kinds.setdefault(source.message, []).append(source.kind)
        return "; ".join(f"{', '.join(alike)}: {message}" for message, alike in kinds.items())

    if all(source.state == "disabled" for source in sources):
        return SourcesReady(
            status="Unknown", reason="NoSourcesEnabled", message="The setting endpoints.kinds is empty."
        )
    if failing := named("failing"):
        return SourcesReady(status="False", reason="ReconcileFailed", message=failing)
    if syncing := named("syncing"):
        return SourcesReady(status="Unknown", reason="Syncing", message=syncing)
    return SourcesReady(status="True", reason="Producing")
