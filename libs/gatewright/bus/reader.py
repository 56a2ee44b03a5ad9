"""Reads a stream in order, and ends at the first gap or silence, so that its owner can start over.

The client's own ordered consumer will not do: see test_an_ordered_consumer_misses_what_a_new_stream_holds,
test_an_idle_ordered_consumer_polls, and test_the_clients_own_watch_on_keys_needs_the_right_to_read_them_all.
"""

import asyncio
import math
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from typing import NamedTuple

from nats.aio.msg import Msg
from nats.js.api import AckPolicy, ConsumerConfig, ConsumerInfo, DeliverPolicy

from gatewright.bus.errors import BusError, NoAnswer
from gatewright.bus.link import Link
from gatewright.model.tasks import wait_up_to

# A header: the Unix time at which a message belongs, when it was stored later than that.
PLACED_AT = "Gatewright-Placed-At"

# A NATS cluster drops requests while it elects, and goes on placing consumers on a server that is down.
_CREATE_SECONDS = (*[0.5] * 20, 1, 2, 3)
_NEWS_AFTER_SECONDS = 0.25
_LATE_SECONDS = 2.5  # for a heartbeat


class Stored(NamedTuple):
    """A message out of a stream."""

    subject: str
    body: bytes
    sequence: int
    stored_at: float  # on the server's clock
    replayed: bool  # part of the catching up, rather than news
    headers: dict[str, str] | None = None

    @property
    def placed_at(self) -> float:
        """Where it belongs in time."""
        if self.headers and PLACED_AT in self.headers:
            with suppress(ValueError):
                if math.isfinite(claimed := float(self.headers[PLACED_AT])):
                    return max(0.0, min(claimed, self.stored_at))
        return self.stored_at

    @property
    def heard_at(self) -> float:
        """When it would have arrived, on the monotonic clock."""
        return time.monotonic() - (max(0.0, time.time() - self.stored_at) if self.replayed else 0)


class Reader(NamedTuple):
    link: Link
    receive: Callable[[Stored], None]
    caught_up: Callable[[], None] | None = None  # without it, reading ends there
    heartbeat: float = 3

    async def run(self, stream: str, subject: str, since: float = 0) -> bool:
        """False when delivery can no longer be trusted."""
        for seconds in _CREATE_SECONDS:
            inbox, messages = self.link.client.new_inbox(), asyncio.Queue[Msg]()
            config = ConsumerConfig(
                name=secrets.token_hex(8),  # with a name, the filter is in the subject, where permissions see it
                filter_subject=subject,
                deliver_subject=inbox,
                deliver_policy=DeliverPolicy.BY_START_TIME if since else DeliverPolicy.ALL,
                opt_start_time=datetime.fromtimestamp(int(since), UTC) if since else None,
                ack_policy=AckPolicy.NONE,
                max_deliver=1,
                flow_control=True,
                idle_heartbeat=self.heartbeat,
                inactive_threshold=5,
                num_replicas=1,
                mem_storage=True,
            )
            async with self.link.subscribed(inbox, messages.put):
                with suppress(NoAnswer):
                    async with self.link.opening:
                        began = time.monotonic()
                        consumer = await self.link.call(self.link.js.add_consumer(stream, config), seconds)
                    return await self._deliver(consumer, messages)
            await wait_up_to(self.link.closed, began + seconds - time.monotonic())
        raise NoAnswer("NATS failed: no answer in time")

    async def _deliver(self, consumer: ConsumerInfo, messages: asyncio.Queue[Msg]) -> bool:
        news_from = consumer.created.timestamp() + _NEWS_AFTER_SECONDS
        through = not consumer.num_pending and not (consumer.delivered and consumer.delivered.consumer_seq)
        replaying, count = True, 0
        while True:
            if replaying and through:
                if not self.caught_up:
                    return True
                replaying = False
                self.caught_up()
            try:
                message = await self._next(messages)
            except BusError:
                return False
            headers = message.headers or {}
            if message.reply.startswith("$JS.ACK."):
                about, count = message.metadata, count + 1
                if about.sequence.consumer != count:
                    return False
                at = about.timestamp.timestamp()
                self.receive(Stored(message.subject, message.data, about.sequence.stream, at, replaying, headers))
                # The count can stay above zero when messages are replaced, and a busy stream sends no heartbeat.
                through = not about.num_pending or at > news_from
            elif "Status" in headers:
                if headers["Status"] != "100" or headers.get("Nats-Last-Consumer", str(count)) != str(count):
                    return False
                if go_on := message.reply or headers.get("Nats-Consumer-Stalled"):
                    await self.link.call(self.link.client.publish(go_on), None)
                through = not go_on

    async def _next(self, messages: asyncio.Queue[Msg]) -> Msg:
        if messages.empty():
            return await self.link.call(messages.get(), self.heartbeat + _LATE_SECONDS)
        return messages.get_nowait()
