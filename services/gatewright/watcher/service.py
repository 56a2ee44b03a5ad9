"""The watcher service: one group's watches on each cluster that it leads."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from gatewright.bus import subjects
from gatewright.bus.errors import BusError, LeaseLost
from gatewright.bus.leases import Lease
from gatewright.model.messages.events import Resync
from gatewright.model.registry.kind import Group
from gatewright.model.registry.kinds import BY_KEY, CRD, kinds_of
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime import metrics
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.service import Service
from gatewright.watcher.feed import Feed
from gatewright.watcher.pacing import heartbeat_factor, run_in_turn
from gatewright.watcher.watch import Watch


class Watcher(Service):
    def __init__(self, settings: Settings, group: Group) -> None:
        self.name = f"watcher-{group}"
        super().__init__(settings)
        self._group = group
        self._watched = kinds_of(group)
        self._feeds: dict[str, Feed] = {}
        self._by_crd_subject: dict[str, list[Watch]] = {}

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        if not any(kind.custom for kind in self._watched):
            return []
        return [partial(self.bus.listen, subjects.state(CRD.watcher, kind=CRD.key), self._on_crd)]

    def problem(self) -> str:
        """A standby is ready; a leader once it has listed everything."""
        local = self.settings.cluster_name
        feed = self._feeds.get(local)
        if feed is None:
            return self.bus_problem() or ("" if self.leases.led_by_another(local) else "about to list the cluster")
        needed = [(key, progress) for key, progress in feed.progress.items() if not BY_KEY[key].optional]
        behind = [(key, progress) for key, progress in needed if progress.state in ("syncing", "failing")]
        waiting = (f"{key} is {progress.state}: {progress.reason}".rstrip(": ") for key, progress in behind)
        return self.bus_problem() or next(waiting, "")

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        while True:
            # What NATS holds after a break is unknown, so each connection gets everything again.
            link = await self.bus.next_link()
            with suppress(BusError, LeaseLost):
                await first_of(self._watch_all(cluster, lease), link.closed.wait())
            await wait_up_to(link.closed, 0.5)

    async def _watch_all(self, cluster: Cluster, lease: Lease) -> None:
        served = (kind for kind in self._watched if cluster.local or not kind.management_only)
        kinds = [kind.bind(cluster.names, self.settings.secrets_namespace) for kind in served]
        feed = Feed(self.bus, self._group, lease, kinds, partial(self._pace, cluster), cluster.names_digest)
        watches = {kind.key: Watch(kind, cluster.kube, feed, self.settings) for kind in kinds}
        by_crd: dict[str, list[Watch]] = {}
        for watch in watches.values():
            subject = subjects.change(CRD.watcher, cluster.name, CRD.key, "", watch.kind.crd_name)
            by_crd.setdefault(subject, []).append(watch)

        def on_resync(subject: str, body: bytes) -> None:
            request = self.bus.decode(subject, body, Resync)
            for key, epoch in request.data.epochs.items() if request else ():
                if key in watches:
                    watches[key].republish(epoch)

        self._feeds[cluster.name] = feed
        self._by_crd_subject |= by_crd
        try:
            with metrics.WATCH_AGE.reading(partial(_ages, feed)), metrics.WATCH_SYNCED.reading(partial(_synced, feed)):
                await feed.mark()
                resyncs = self.bus.listen(subjects.resync(self._group, cluster.name), on_resync)
                running = (
                    [watch.run() for watch in watches.values()]
                    if cluster.local
                    else [run_in_turn(feed, watches.values())]
                )
                await first_of(feed.beat(), feed.tidy(), resyncs, *running)
        finally:
            del self._feeds[cluster.name]
            for subject in by_crd:
                del self._by_crd_subject[subject]

    def _pace(self, cluster: Cluster) -> float:
        return self.settings.heartbeat_seconds * (1 if cluster.local else heartbeat_factor(len(self.clusters)))

    def _on_crd(self, subject: str, _body: bytes) -> None:
        for watch in self._by_crd_subject.get(subject, ()):
            watch.crd_changed.set()


def _ages(feed: Feed) -> list[metrics.Reading]:
    heard = {key: progress.last_contact for key, progress in feed.progress.items() if progress.last_contact}
    return [(time.time() - at, {"cluster": feed.cluster, "kind": key}) for key, at in heard.items()]


def _synced(feed: Feed) -> list[metrics.Reading]:
    states = {key: progress.state for key, progress in feed.progress.items()}
    return [(int(s in ("synced", "absent")), {"cluster": feed.cluster, "kind": key}) for key, s in states.items()]
