"""One writer for each service and cluster, and an even share of the clusters for each process.

A cluster's key only names a member, and is free once that member is gone. One other member is the cluster's
standby, which all work out alike from the members' names. It reads the cluster too, and is the first to take over.
"""

import asyncio
import hashlib
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, LeaseLost
from gatewright.bus.members import Members, Seen
from gatewright.bus.reader import Stored
from gatewright.model.messages.reports import Member
from gatewright.model.tasks import first_of, until_next_tick, wait_up_to

log = structlog.get_logger()

_CLAIM_PAUSE = 10  # times as long as the claim took, which shows how busy the event loop is


class Lease:
    """It is suspended while a renewal is late, and lost once another process has the cluster."""

    def __init__(self, cluster: str, valid: Callable[[], bool], renewed: asyncio.Event | None = None) -> None:
        self.cluster = cluster
        self.lost = asyncio.Event()
        self.busy = 0  # tasks at work
        self._valid, self._renewed = valid, renewed

    @property
    def valid(self) -> bool:
        return not self.lost.is_set() and self._valid()

    def check(self) -> None:
        """Call before each write."""
        if not self.valid:
            raise LeaseLost(f"the lease on cluster {self.cluster} has ended")

    async def resumed(self) -> None:
        """Like `check`, but waits while the lease is only suspended."""
        while self._renewed and not self._valid():
            self._renewed.clear()
            await self._renewed.wait()
        self.check()

    @contextmanager
    def working(self) -> Iterator[None]:
        """Meanwhile the lease is not given away merely to share the load."""
        self.busy += 1
        try:
            yield
        finally:
            self.busy -= 1


class Leases:
    def __init__(self, bus: Bus, term: float, describe: Callable[[], Member]) -> None:
        self.synced = False
        self.held: dict[str, Lease] = {}
        self.moved = asyncio.Event()  # set when `share` may have changed; its one reader clears it
        self._bus, self._term, self._describe = bus, term, describe
        self._waiting: dict[str, asyncio.Future[Lease]] = {}
        self._members = Members(bus, term, self._own_record, self._lose_all)
        self._holders: dict[str, Seen] = {}  # by key
        self._not_before: dict[str, float] = {}
        self._shed_until: dict[str, float] = {}  # by key: left to the others, until one of them has taken it
        self._foreign_before_break: set[str] = set()
        self._free_since: dict[str, float] = {}
        self._review = self._members.changed
        self._replicas: set[str] = set()  # the identities of the living, ours included

    def led_by_another(self, cluster: str) -> bool:
        key = subjects.lease_key(self._bus.name, cluster)
        return self.synced and key in self._holders and self._held_by_another(self._holders[key])

    def share(self) -> frozenset[str] | None:
        """The clusters that we lead or stand by for. None means all, as it does with one or two replicas."""
        if len(self._replicas) <= 2:
            return None
        mine = (cluster for cluster in self._waiting if self._standby(cluster) == self._members.identity)
        return frozenset((*self.held, *mine))

    async def run(self) -> None:
        follow = self._bus.follow(subjects.LEASES, subjects.leases(self._bus.name), self._on_key, self._on_synced)
        await first_of(follow, self._members.keep_alive(self._at_work), self._keep_share())

    @asynccontextmanager
    async def hold(self, cluster: str) -> AsyncIterator[Lease]:
        """Waits for the cluster's lease. Leave the block once `lost` is set and all work has stopped."""
        self._waiting[cluster] = granted = asyncio.get_running_loop().create_future()
        self._review.set()
        self.moved.set()
        try:
            yield await granted
        finally:
            self._waiting.pop(cluster, None)
            self.held.pop(cluster, None)
            self._members.renew_now.set()
            self._review.set()
            self.moved.set()

    async def resign(self) -> None:
        """Frees every lease at once. Call when all work has stopped."""
        await self._members.leave()

    @property
    def _wants(self) -> int:
        return len(self._waiting.keys() | self.held.keys())

    @property
    def _stopping(self) -> bool:
        return any(lease.lost.is_set() for lease in self.held.values())

    def _at_work(self) -> bool:
        return any(lease.busy for lease in self.held.values())

    def _own_record(self) -> Member:
        return self._describe().model_copy(update={"wants": self._wants, "leads": len(self.held)})

    def _standby(self, cluster: str) -> str:
        """By rendezvous hashing, so a replica that comes or goes moves few of them."""
        holder = self._holders.get(subjects.lease_key(self._bus.name, cluster))
        others = self._replicas - {holder.member.identity} if holder else self._replicas
        return max(others, key=lambda each: hashlib.sha256(f"{each} {cluster}".encode()).digest(), default="")

    def _count_replicas(self) -> None:
        replicas = {self._members.identity, *(seen.member.identity for seen in self._members.others())}
        if replicas != self._replicas:
            self._replicas = replicas
            self.moved.set()

    def _on_key(self, stored: Stored) -> None:
        if stored.subject.split(".")[3] == "member":
            self._members.hear(stored)
            self._count_replicas()
            return
        before, self._holders[stored.subject] = self._holders.get(stored.subject), self._members.read(stored)
        if not before or before.member.identity != self._holders[stored.subject].member.identity:
            self._shed_until.pop(stored.subject, None)
            self.moved.set()
        self._review.set()

    def _on_synced(self, synced: bool) -> None:
        if synced:
            # After a wipe, another holder may not know yet that its key is gone.
            for key in self._foreign_before_break - self._holders.keys():
                self._not_before[key] = time.monotonic() + self._term
        else:
            if self.synced:
                mine = self._members.is_mine
                self._foreign_before_break = {key for key, seen in self._holders.items() if not mine(seen.member)}
            self._members.forget()
            self._holders.clear()
        self.synced = synced
        self._count_replicas()
        self.moved.set()
        self._review.set()

    def _lose_all(self, why: str) -> None:
        if self.held:
            log.warning("lost the lease", service=self._bus.name, why=why)
        for lease in self.held.values():
            lease.lost.set()

    async def _keep_share(self) -> NoReturn:
        while True:
            self._review.clear()
            self._members.end_if_overdue()
            if self.synced and self._members.valid():
                with suppress(BusError):
                    await self._members.fence_silent(own_work_stopped=not self._stopping)
                    await self._settle_own_keys()
                    await self._claim_free_clusters()
                    self._shed_load()
            routine = until_next_tick(self._term / 6 if self._waiting else self._term)
            await wait_up_to(self._review, min([routine, *self._members.until_silences()]))

    def _peers(self) -> list[Member]:
        return [seen.member for seen in self._members.others() if seen.member.wants == self._wants]

    async def _settle_own_keys(self) -> None:
        """Gives up keys that we no longer use, and rewrites the others before the bucket ages them out."""
        in_use = {subjects.lease_key(self._bus.name, cluster): lease for cluster, lease in self.held.items()}
        for key, seen in list(self._holders.items()):
            age, lease = time.monotonic() - seen.at, in_use.get(key)
            ours = seen.member.identity == self._members.identity and not seen.member.gone
            if lease and not ours:
                lease.lost.set()
            elif ours and (not lease or age > subjects.LEASE_KEY_SECONDS / 4):
                await self._write_key(key, seen.sequence, lease.cluster if lease else "", gone=not lease)
            elif age > subjects.LEASE_KEY_SECONDS:
                self._holders.pop(key, None)

    async def _write_key(self, key: str, sequence: int, cluster: str, *, gone: bool = False) -> bool:
        record = self._members.record(gone=gone)
        written = await self._members.swap(key, sequence, record, cluster)
        known = self._holders.get(key)
        if written and self.synced and (not known or known.sequence < written):
            self._holders[key] = Seen(record, written, time.monotonic())
        elif not written and known and known.sequence == sequence:
            del self._holders[key]  # it changed, which we will hear of, or aged out, which we will not
        return written is not None

    def _is_free(self, key: str) -> bool:
        if time.monotonic() < max(self._not_before.get(key, 0), self._shed_until.get(key, 0)):
            return False
        self._not_before.pop(key, None)
        self._shed_until.pop(key, None)
        return key not in self._holders or not self._held_by_another(self._holders[key])

    def _held_by_another(self, holder: Seen) -> bool:
        if holder.member.gone or self._members.is_mine(holder.member):
            return False
        member = self._members.get(holder.member.identity)
        return not member.member.gone if member else time.monotonic() - holder.at <= holder.member.term

    async def _claim_free_clusters(self) -> None:
        share = math.ceil(self._wants / (len(self._peers()) + 1))
        for cluster, granted in list(self._waiting.items()):
            key, identity = subjects.lease_key(self._bus.name, cluster), self._members.identity
            if granted.done() or not self.synced or not self._is_free(key):
                self._free_since.pop(cluster, None)
                continue
            # For a moment it is left to the dead holder's standby, or else to those who are under their share.
            unclaimed = time.monotonic() - self._free_since.setdefault(cluster, time.monotonic())
            known = self._holders.get(key)
            orphaned = known and not known.member.gone and not self._members.is_mine(known.member)
            ours_first = self._standby(cluster) == identity if orphaned else len(self.held) < share
            if not ours_first and unclaimed < self._term / 6:
                continue
            began = time.monotonic()
            won = await self._write_key(key, known.sequence if known else 0, cluster)
            if won and identity == self._members.identity and not granted.done():
                self.held[cluster] = lease = Lease(cluster, self._members.valid, self._members.renewed)
                del self._waiting[cluster], self._free_since[cluster]
                granted.set_result(lease)
                self.moved.set()
                self._members.renew_now.set()
                # Starting on many clusters at once could stall us past the term.
                await asyncio.sleep(min(_CLAIM_PAUSE * (time.monotonic() - began), self._term))

    def _shed_load(self) -> None:
        peers = self._peers()
        if not peers or self._stopping:
            return
        settled = len(self.held) + sum(peer.leads for peer in peers) >= peers[0].wants
        idle = [lease for lease in self.held.values() if not lease.busy]
        if settled and idle and len(self.held) > min(peer.leads for peer in peers) + 1:
            self._shed_until[subjects.lease_key(self._bus.name, idle[-1].cluster)] = time.monotonic() + self._term
            idle[-1].lost.set()
