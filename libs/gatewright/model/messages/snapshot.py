"""Folds changes and markers into a snapshot of one cluster, and knows which kinds are synced."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gatewright.model.messages.events import Change, Key, KindStatus, Marker, SyncState, checksum_term
from gatewright.model.objects import Json
from gatewright.model.registry.kind import Kind

MISSED_HEARTBEATS = 3
_UNANNOUNCED_EPOCHS = 4
_RETIRED_EPOCHS = 16


class Delta(NamedTuple):
    """One object that differs from before."""

    kind: str
    key: Key
    old: Json | None
    new: Json | None


class Sync(NamedTuple):
    state: SyncState
    reason: str = ""

    @property
    def known(self) -> bool:
        """Whether "not in the snapshot" means "not in the cluster"."""
        return self.state in ("synced", "absent")


_KNOWN = {"synced": Sync("synced"), "absent": Sync("absent")}
_INCOMPLETE = Sync("syncing", "events are missing and were asked for again")


@dataclass(slots=True)
class _Listing:
    """One epoch of one kind."""

    objects: dict[Key, Json] = field(default_factory=dict)
    serials: dict[Key, int] = field(default_factory=dict)  # of deletions too, so a late change cannot revive one
    writers: dict[Key, str] = field(default_factory=dict)
    checksum: int = 0
    head: tuple[int, int, int] = (0, 0, 0)  # the furthest position heard of
    settled: int = 0  # no change up to this serial is news

    def apply(self, change: Change) -> bool:
        key = (change.namespace, change.name)
        self.advance(change)
        if change.serial <= self.serials.get(key, self.settled):
            return False
        if key in self.objects:
            self.checksum -= checksum_term(key, self.serials[key])
        self.serials[key] = change.serial
        self.writers.pop(key, None)
        if change.writer:
            self.writers[key] = change.writer
        if change.object is None:
            self.objects.pop(key, None)
        else:
            self.objects[key] = change.object
            self.checksum += checksum_term(key, change.serial)
        return True

    def advance(self, position: Change | KindStatus) -> None:
        self.head = max(self.head, (position.serial, position.count, position.checksum))

    def forget_deletions(self) -> None:
        """An epoch can last for months."""
        if len(self.serials) > 2 * len(self.objects) and self.whole:
            self.settled = self.head[0]
            self.serials = {key: self.serials[key] for key in self.objects}
            self.writers = {key: writer for key, writer in self.writers.items() if key in self.objects}

    @property
    def whole(self) -> bool:
        return self.head[1] == len(self.objects) and self.head[2] == self.checksum


class _KindView:
    def __init__(self) -> None:
        self.status = KindStatus()
        self.epoch = ""
        self.listing = _Listing()
        self.shown = self.listing.objects  # the last whole listing stays on show until the new one adds up
        self.unannounced: dict[str, _Listing] = {}
        self.retired: tuple[str, ...] = ()

    def apply(self, change: Change) -> list[Delta]:
        if change.epoch != self.epoch:
            if change.epoch not in self.retired:
                self.unannounced.setdefault(change.epoch, _Listing()).apply(change)
                if len(self.unannounced) > _UNANNOUNCED_EPOCHS:
                    del self.unannounced[next(iter(self.unannounced))]
            return []
        key = (change.namespace, change.name)
        old = self.listing.objects.get(key)
        applied = self.listing.apply(change)
        if self.shown is not self.listing.objects:
            return self._swap(change.kind)
        return [Delta(change.kind, key, old, change.object)] if applied and old != change.object else []

    def mark(self, kind: str, status: KindStatus) -> list[Delta]:
        self.status = status
        if status.epoch and status.epoch != self.epoch and status.epoch not in self.retired:
            self.retired = (*self.retired, self.epoch)[-_RETIRED_EPOCHS:]
            self.epoch = status.epoch
            self.listing = self.unannounced.pop(status.epoch, _Listing())
        if not self.epoch:
            # A new watcher cannot list. What its predecessor left in the stream is still the best we know.
            left = [each for each in self.unannounced.values() if each.whole] if status.state == "failing" else []
            self.listing = left[-1] if left else self.listing
        elif status.epoch == self.epoch:
            self.listing.advance(status)
            self.listing.forget_deletions()
        return self._swap(kind)

    @property
    def whole(self) -> bool:
        return self.status.epoch == self.epoch and self.listing.whole

    def _swap(self, kind: str) -> list[Delta]:
        old, new = self.shown, self.listing.objects
        if old is new or not self.listing.whole:
            return []
        self.shown = new
        return [Delta(kind, key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)]


class Snapshot:
    """Late, repeated and reordered messages change nothing. A lost one leaves its kind `syncing`."""

    def __init__(self) -> None:
        self._views: dict[str, _KindView] = {}
        self._markers: dict[str, tuple[Marker, float]] = {}

    def apply(self, change: Change) -> list[Delta]:
        return self._view(change.kind).apply(change)

    def mark(self, group: str, marker: Marker, heard_at: float, kinds: Iterable[str] | None = None) -> list[Delta]:
        """Takes a group's marker, for all its kinds or for those named."""
        last, _ = self._markers.get(group, (None, 0.0))
        if last and last.publisher == marker.publisher and last.number >= marker.number:
            return []
        self._markers[group] = (marker, heard_at)
        wanted = marker.kinds.keys() if kinds is None else marker.kinds.keys() & kinds
        return [delta for key in wanted for delta in self._view(key).mark(key, marker.kinds[key])]

    def objects(self, kind: Kind) -> Mapping[Key, Json]:
        """The last whole state, even while the kind is syncing or failing. Do not change it."""
        return self._view(kind.key).shown

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self.objects(kind).get((namespace, name))

    def last_writer(self, kind: Kind, key: Key) -> str:
        return self._view(kind.key).listing.writers.get(key, "")

    def status(self, kind: Kind) -> KindStatus:
        """The watcher's own last word."""
        marker, _ = self._markers.get(kind.watcher, (None, 0.0))
        return (marker and marker.kinds.get(kind.key)) or KindStatus()

    def is_under(self, names: str, kind: Kind) -> bool:
        """Whether that kind's watcher goes by the names with that digest."""
        marker, _ = self._markers.get(kind.watcher, (None, 0.0))
        return not marker or marker.names in ("", names)

    def heard_at(self, kind: Kind) -> float | None:
        """When a watcher last reported on that kind."""
        marker, at = self._markers.get(kind.watcher, (None, 0.0))
        return at if marker and kind.key in marker.kinds else None

    def sync(self, kind: Kind, now: float, *, folded: bool = True) -> Sync:
        """`now` is on the clock that `mark` was given. For a kind that is not folded, the watcher's word counts."""
        if kind.watcher not in self._markers:
            return Sync("syncing", f"the {kind.watcher} watcher has not reported yet")
        marker, heard_at = self._markers[kind.watcher]
        if now - heard_at > marker.interval * MISSED_HEARTBEATS:
            return Sync("failing", f"the {kind.watcher} watcher is silent")
        status = self._view(kind.key).status if folded else self.status(kind)
        if status.state in ("syncing", "failing"):
            return Sync(status.state, status.reason or f"the {kind.watcher} watcher is still listing")
        return _KNOWN[status.state] if not folded or self._view(kind.key).whole else _INCOMPLETE

    def heard_lately(self, now: float) -> bool:
        """False once every watcher that ever reported has gone silent."""
        return not self._markers or any(now - at <= m.interval * MISSED_HEARTBEATS for m, at in self._markers.values())

    def mismatches(self, kinds: Iterable[str] | None = None) -> dict[str, str]:
        """The kinds whose events do not add up to what their watcher published, with that epoch."""
        views = ((key, self._view(key)) for key in (self._views if kinds is None else kinds))
        return {key: view.status.epoch for key, view in views if view.status.epoch and not view.whole}

    def _view(self, key: str) -> _KindView:
        if key not in self._views:
            self._views[key] = _KindView()
        return self._views[key]
