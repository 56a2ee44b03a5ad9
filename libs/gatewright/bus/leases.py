"""One writer for each service and cluster.

Each process renews one member key, however many clusters it leads; a cluster's key only names a member. To take a
silent member's clusters, another first marks that member gone, by compare-and-set on the revision it last saw. So
either the renewal wins or the takeover does, and no clocks are compared.
"""

import asyncio
import math
import secrets
import socket
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, LeaseLost, Refused
from gatewright.bus.link import Link
from gatewright.bus.reader import Stored
from gatewright.model.reports import Member
from gatewright.model.tasks import first_of, until_next_tick, wait_up_to

log = structlog.get_logger()

_WRONG_REVISION = 10071
_SLACK = 0.005  # a timer may fire a little early
_SAFE_SHARE = 0.9  # of a term: the holder stops a little before anyone else may start


@dataclass
class _Seen:
    member: Member
    revision: int
    at: float


class Lease:
    def __init__(self, cluster: str, valid: Callable[[], bool]) -> None:
        self.cluster = cluster
        self.lost = asyncio.Event()
        self.busy = False
        self._valid = valid

    @property
    def valid(self) -> bool:
        return not self.lost.is_set() and self._valid()

    def check(self) -> None:
        """Call before each write."""
        if not self.valid:
            raise LeaseLost(f"the lease on cluster {self.cluster} has ended")

    @contextmanager
    def working(self) -> Iterator[None]:
        """Meanwhile the lease is not given away merely to share the load."""
        self.busy = True
        try:
            yield
        finally:
            self.busy = False


class Leases:
    def __init__(self, bus: Bus, term: float, describe: Callable[[], Member]) -> None:
        self.live = False
        self.held: dict[str, Lease] = {}
        self._bus, self._term, self._describe = bus, term, describe
        self._waiting: dict[str, asyncio.Future[Lease]] = {}
        self._members: dict[str, _Seen] = {}  # by key, as are the holders
        self._holders: dict[str, _Seen] = {}
        self._not_before: dict[str, float] = {}
        self._foreign_before_break: set[str] = set()
        self._free_since: dict[str, float] = {}
        self._review, self._renew_now = asyncio.Event(), asyncio.Event()
        self._process = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._sessions, self._revision, self._deadline = 0, 0, 0.0
        self._renewed_on: Link | None = None
        self._expiry: asyncio.TimerHandle | None = None

    @property
    def identity(self) -> str:
        return f"{self._process}-{self._sessions}"

    def led_by_another(self, cluster: str) -> bool:
        key = subjects.lease_key(self._bus.name, cluster)
        return self.live and key in self._holders and self._held_by_another(self._holders[key])

    async def run(self) -> None:
        follow = self._bus.follow(subjects.LEASES, subjects.leases(self._bus.name), self._on_key, self._on_live)
        await first_of(follow, self._keep_alive(), self._keep_share())

    @asynccontextmanager
    async def hold(self, cluster: str) -> AsyncIterator[Lease]:
        """Waits for the cluster's lease. Leave the block once `lost` is set and all work has stopped."""
        self._waiting[cluster] = granted = asyncio.get_running_loop().create_future()
        self._review.set()
        try:
            yield await granted
        finally:
            self._waiting.pop(cluster, None)
            self.held.pop(cluster, None)
            self._renew_now.set()
            self._review.set()

    async def resign(self) -> None:
        """Frees every lease at once. Call when all work has stopped."""
        self._deadline = 0
        with suppress(BusError):
            body = self._bus.encode("", self._record(gone=True), "shutting down")
            await self._bus.link.jetstream(self._key(self.identity), body, seconds=0.5)

    def _valid(self) -> bool:
        # A new connection may be to a wiped server, where another process leads already.
        link = self._renewed_on
        return link is not None and not link.closed.is_set() and time.monotonic() < self._deadline

    def _key(self, identity: str) -> str:
        return subjects.member_key(self._bus.name, identity)

    def _mine(self, member: Member) -> bool:
        return member.identity.rpartition("-")[0] == self._process

    def _record(self, *, gone: bool = False) -> Member:
        wants = len(self._waiting.keys() | self.held.keys())
        facts = {"identity": self.identity, "term": self._term, "wants": wants, "leads": len(self.held), "gone": gone}
        return self._describe().model_copy(update=facts)

    def _on_key(self, stored: Stored) -> None:
        envelope = self._bus.decode(stored.subject, stored.body, Member)
        # An unreadable record still has a revision, and its writer gets one term like any other.
        member = envelope.data if envelope else Member(service=self._bus.name, identity="?", term=self._term)
        is_member = stored.subject.split(".")[3] == "member"
        (self._members if is_member else self._holders)[stored.subject] = _Seen(
            member, stored.sequence, time.monotonic()
        )
        if stored.subject == self._key(self.identity) and envelope and not member.gone and self._revision:
            self._revision = max(self._revision, stored.sequence)  # a renewal can land though its answer is lost
        elif not (is_member and self._mine(member)):
            self._review.set()

    def _on_live(self, live: bool) -> None:
        if live:
            # After a wipe, another holder may not know yet that its key is gone.
            for key in self._foreign_before_break - self._holders.keys():
                self._not_before[key] = time.monotonic() + self._term
        else:
            if self.live:
                self._foreign_before_break = {k for k, seen in self._holders.items() if not self._mine(seen.member)}
            self._renew_now.set()
            self._members.clear()
            self._holders.clear()
        self.live = live
        self._review.set()

    async def _swap(self, key: str, revision: int, member: Member, cluster: str = "") -> int | None:
        """Compare-and-set. The new revision, or None when someone else wrote first."""
        body, headers = (
            self._bus.encode(cluster, member, "lease"),
            {"Nats-Expected-Last-Subject-Sequence": str(revision)},
        )
        try:
            return int((await self._bus.link.jetstream(key, body, headers=headers, seconds=self._term / 3))["seq"])
        except Refused as error:
            if error.code != _WRONG_REVISION:
                raise
            return None

    async def _keep_alive(self) -> NoReturn:
        while True:
            link = await self._bus.next_link()
            self._renew_now.clear()
            began, identity, expected = time.monotonic(), self.identity, self._revision
            try:
                revision = await self._swap(self._key(identity), expected, self._record())
            except BusError:
                await asyncio.sleep(0.1)
                continue
            if identity != self.identity or (revision is None and expected != self._revision):
                continue
            if revision is None or 0 < self._deadline < time.monotonic():
                self._end_session("another process took it over" if revision is None else "it was renewed too late")
                continue
            if not self._valid():
                self._review.set()
            self._extend(revision, began + self._term * _SAFE_SHARE, link)
            await wait_up_to(self._renew_now, until_next_tick(self._term / 3, after=began))
            if (too_soon := began + 0.02 - time.monotonic()) > 0:
                await asyncio.sleep(too_soon)

    def _extend(self, revision: int, deadline: float, link: Link) -> None:
        self._revision, self._deadline, self._renewed_on = revision, deadline, link
        # Moved on with each renewal, so that it wakes nobody while all is well.
        if self._expiry:
            self._expiry.cancel()
        self._expiry = asyncio.get_running_loop().call_later(deadline - time.monotonic() + _SLACK, self._review.set)

    def _end_session(self, why: str) -> None:
        if self.held:
            log.warning("lost the lease", service=self._bus.name, why=why)
        for lease in self.held.values():
            lease.lost.set()
        self._sessions, self._revision, self._deadline = self._sessions + 1, 0, 0.0

    async def _keep_share(self) -> NoReturn:
        while True:
            self._review.clear()
            if 0 < self._deadline < time.monotonic():
                self._end_session("it could not be renewed in time")
            if self.live and self._valid():
                with suppress(BusError):
                    await self._fence_silent_members()
                    await self._settle_own_keys()
                    await self._claim_free_clusters()
                    self._shed_load()
            now = time.monotonic()
            silences = (seen.at + seen.member.term - now for seen in self._others())
            routine = until_next_tick(self._term / 6 if self._waiting else self._term)
            await wait_up_to(self._review, min([routine, *(left + _SLACK for left in silences if left > 0)]))

    def _others(self) -> list[_Seen]:
        return [seen for seen in self._members.values() if not seen.member.gone and not self._mine(seen.member)]

    def _peers(self) -> list[Member]:
        wants = len(self._waiting.keys() | self.held.keys())
        return [seen.member for seen in self._others() if seen.member.wants == wants]

    async def _fence_silent_members(self) -> None:
        stopping = any(lease.lost.is_set() for lease in self.held.values())
        for key, seen in list(self._members.items()):
            silence = time.monotonic() - seen.at
            if silence > subjects.LEASE_KEY_SECONDS:
                self._members.pop(key, None)
            elif seen.member.gone or key == self._key(self.identity):
                continue
            elif silence > seen.member.term or (self._mine(seen.member) and not stopping):
                await self._swap(key, seen.revision, seen.member.model_copy(update={"gone": True}))

    async def _settle_own_keys(self) -> None:
        """Gives up keys that we no longer use, and rewrites the others before the bucket ages them out."""
        in_use = {subjects.lease_key(self._bus.name, cluster): lease for cluster, lease in self.held.items()}
        for key, seen in list(self._holders.items()):
            age, lease = time.monotonic() - seen.at, in_use.get(key)
            ours = seen.member.identity == self.identity and not seen.member.gone
            if lease and not ours:
                lease.lost.set()
            elif ours and (not lease or age > subjects.LEASE_KEY_SECONDS / 4):
                await self._write_key(key, seen.revision, lease.cluster if lease else "", gone=not lease)
            elif age > subjects.LEASE_KEY_SECONDS:
                self._holders.pop(key, None)

    async def _write_key(self, key: str, revision: int, cluster: str, *, gone: bool = False) -> bool:
        record = self._record(gone=gone)
        written = await self._swap(key, revision, record, cluster)
        known = self._holders.get(key)
        if written and self.live and (not known or known.revision < written):
            self._holders[key] = _Seen(record, written, time.monotonic())
        elif not written and known and known.revision == revision:
            del self._holders[key]  # it changed, which we will hear of, or aged out, which we will not
        return written is not None

    def _is_free(self, key: str) -> bool:
        if time.monotonic() < self._not_before.get(key, 0):
            return False
        self._not_before.pop(key, None)
        return key not in self._holders or not self._held_by_another(self._holders[key])

    def _held_by_another(self, holder: _Seen) -> bool:
        if holder.member.gone or self._mine(holder.member):
            return False
        member = self._members.get(self._key(holder.member.identity))
        return not member.member.gone if member else time.monotonic() - holder.at <= holder.member.term

    async def _claim_free_clusters(self) -> None:
        share = math.ceil(len(self._waiting.keys() | self.held.keys()) / (len(self._peers()) + 1))
        for cluster, granted in list(self._waiting.items()):
            key, identity = subjects.lease_key(self._bus.name, cluster), self.identity
            if granted.done() or not self.live or not self._is_free(key):
                self._free_since.pop(cluster, None)
                continue
            # Past our share, a cluster is left to the others for a moment.
            unclaimed = time.monotonic() - self._free_since.setdefault(cluster, time.monotonic())
            if len(self.held) >= share and unclaimed < self._term / 6:
                continue
            known = self._holders.get(key)
            won = await self._write_key(key, known.revision if known else 0, cluster)
            if won and identity == self.identity and not granted.done():
                self.held[cluster] = lease = Lease(cluster, self._valid)
                del self._waiting[cluster], self._free_since[cluster]
                granted.set_result(lease)
                self._renew_now.set()

    def _shed_load(self) -> None:
        peers = self._peers()
        if not peers or any(lease.lost.is_set() for lease in self.held.values()):
            return
        settled = len(self.held) + sum(peer.leads for peer in peers) >= peers[0].wants
        idle = [lease for lease in self.held.values() if not lease.busy]
        if settled and idle and len(self.held) > min(peer.leads for peer in peers) + 1:
            self._not_before[subjects.lease_key(self._bus.name, idle[-1].cluster)] = time.monotonic() + self._term
            idle[-1].lost.set()
