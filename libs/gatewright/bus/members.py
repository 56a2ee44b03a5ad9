"""Which processes of a service are alive, this one included.

Each renews one member key, however many clusters it leads. To be rid of a silent member, another marks it gone, by
compare-and-set on the sequence that it last saw. So either the renewal wins or the takeover does, and no clocks are
compared.

A member whose term has run out may not write, but it keeps its clusters if a late renewal still wins. Starting again on
every cluster costs far more than the wait, and would make a process that is short of processor time miss the next
renewal too.
"""

import asyncio
import secrets
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import NoReturn

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, Outrun
from gatewright.bus.link import Link
from gatewright.bus.reader import Stored
from gatewright.model.messages.reports import Member
from gatewright.model.tasks import until_next_tick, wait_up_to

_SLACK = 0.005  # a timer may fire a little early
_RETRY_SECONDS = 0.1
_SAFE_SHARE = 0.9  # of a term: the holder stops a little before anyone else may start
_GRACE_SECONDS = 30  # after its term, how long a member that cannot renew keeps its work suspended


@dataclass
class Seen:
    member: Member
    sequence: int
    at: float


class Members:
    def __init__(self, bus: Bus, term: float, describe: Callable[[], Member], on_end: Callable[[str], None]) -> None:
        """`on_end` hears why this process's membership ended. It joins again under another identity."""
        self.changed, self.renew_now, self.renewed = asyncio.Event(), asyncio.Event(), asyncio.Event()
        self._bus, self._term, self._describe, self._on_end = bus, term, describe, on_end
        self._seen: dict[str, Seen] = {}  # by key
        self._process = f"{socket.gethostname()}-{secrets.token_hex(4)}"
        self._sessions, self._sequence, self._deadline = 0, 0, 0.0
        self._renewed_on: Link | None = None

    @property
    def identity(self) -> str:
        return f"{self._process}-{self._sessions}"

    def valid(self) -> bool:
        # A new connection may be to a wiped server, where another process leads already.
        link = self._renewed_on
        return link is not None and not link.closed.is_set() and time.monotonic() < self._deadline

    def is_mine(self, member: Member) -> bool:
        """Under this identity or an earlier one."""
        return member.identity.rpartition("-")[0] == self._process

    def get(self, identity: str) -> Seen | None:
        return self._seen.get(self._key(identity))

    def others(self) -> list[Seen]:
        return [seen for seen in self._seen.values() if not seen.member.gone and not self.is_mine(seen.member)]

    def until_silences(self) -> list[float]:
        """Seconds until each of the others will have been silent for its term."""
        now = time.monotonic()
        return [left + _SLACK for seen in self.others() if (left := seen.at + seen.member.term - now) > 0]

    def record(self, *, gone: bool = False) -> Member:
        return self._describe().model_copy(update={"identity": self.identity, "term": self._term, "gone": gone})

    def read(self, stored: Stored) -> Seen:
        envelope = self._bus.decode(stored.subject, stored.body, Member)
        # An unreadable record still has a sequence, and its writer gets one term like any other.
        member = envelope.data if envelope else Member(service=self._bus.name, identity="?", term=self._term)
        return Seen(member, stored.sequence, time.monotonic())

    def hear(self, stored: Stored) -> None:
        self._seen[stored.subject] = seen = self.read(stored)
        if not self.is_mine(seen.member):
            self.changed.set()
        elif stored.subject == self._key(self.identity) and self._sequence:
            if seen.member.gone:
                self._end_session("another process took it over")
            else:  # a renewal can land though its answer is lost
                self._sequence = max(self._sequence, stored.sequence)

    def forget(self) -> None:
        self._seen.clear()
        self.renew_now.set()

    async def swap(self, key: str, sequence: int, member: Member, cluster: str = "") -> int | None:
        """Compare-and-set. The new sequence, or None when someone else wrote first."""
        link, body = self._bus.link, self._bus.encode(cluster, member, "lease")
        with suppress(Outrun):
            return await link.call(link.leases.update(_in_bucket(key), body, sequence), self._term / 3)
        return None

    async def keep_alive(self, at_work: Callable[[], bool]) -> NoReturn:
        unanswered_on: Link | None = None
        while True:
            link = await self._bus.next_link()
            self.renew_now.clear()
            began, identity, expected = time.monotonic(), self.identity, self._sequence
            try:
                sequence = await self.swap(self._key(identity), expected, self.record())
            except BusError:
                unanswered_on = link
                await asyncio.sleep(_RETRY_SECONDS)
                continue
            if identity != self.identity or (sequence is None and expected != self._sequence):
                continue
            if sequence is None:
                if expected and link is unanswered_on:  # the other write may be our own, which `hear` will tell
                    await asyncio.sleep(_RETRY_SECONDS)
                else:
                    self._end_session("another process took it over")
                continue
            if not self.valid():
                self.changed.set()
            self._sequence, self._deadline = sequence, began + self._term * _SAFE_SHARE
            self._renewed_on, unanswered_on = link, None
            self.renewed.set()
            # A late renewal does harm only if a standby may take over, or if it interrupts Helm.
            period = self._term / (3 if self.others() or at_work() else 2)
            await wait_up_to(self.renew_now, until_next_tick(period, after=began))
            if (too_soon := began + 0.02 - time.monotonic()) > 0:
                await asyncio.sleep(too_soon)

    def end_if_overdue(self) -> None:
        if self._deadline and time.monotonic() > self._deadline + _GRACE_SECONDS:
            self._end_session("it could not be renewed in time")

    async def fence_silent(self, *, own_work_stopped: bool) -> None:
        """Marks the silent as gone, and our own earlier identities once nothing works in their name."""
        for key, seen in list(self._seen.items()):
            silence = time.monotonic() - seen.at
            if silence > subjects.LEASE_KEY_SECONDS:
                self._seen.pop(key, None)
            elif seen.member.gone or key == self._key(self.identity):
                continue
            elif silence > seen.member.term or (self.is_mine(seen.member) and own_work_stopped):
                await self.swap(key, seen.sequence, seen.member.model_copy(update={"gone": True}))

    async def leave(self) -> None:
        self._deadline = 0
        with suppress(BusError):
            link, body = self._bus.link, self._bus.encode("", self.record(gone=True), "shutting down")
            await link.call(link.leases.put(_in_bucket(self._key(self.identity)), body), 0.5)

    def _key(self, identity: str) -> str:
        return subjects.member_key(self._bus.name, identity)

    def _end_session(self, why: str) -> None:
        self._on_end(why)
        self._sessions, self._sequence, self._deadline = self._sessions + 1, 0, 0.0
        self.renew_now.set()


def _in_bucket(key: str) -> str:
    return key.removeprefix(subjects.LEASE_PREFIX)
