"""A service's hold on NATS: it connects for ever, and rebuilds streams and subscriptions each time."""

import asyncio
import itertools
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import NoReturn, TypeVar

import structlog
from nats.aio.msg import Msg
from nats.js.api import StreamInfo
from opentelemetry import propagate, trace
from pydantic import BaseModel

from gatewright.bus import subjects
from gatewright.bus.codec import decode, encode
from gatewright.bus.errors import NO_SUCH_STREAM, BusError, Garbage, NoAnswer, Refused
from gatewright.bus.history import HistoryWriter
from gatewright.bus.link import Link
from gatewright.bus.reader import Reader, Stored
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.events import Envelope, M
from gatewright.model.objects import Json
from gatewright.model.settings import Settings
from gatewright.model.tasks import Backoff, first_of, for_each, wait_up_to

log = structlog.get_logger()

Answer = TypeVar("Answer", bound=BaseModel)

_STREAM_EXISTS = 10058
_ELECTION_SECONDS = 12  # NATS calls an election after 4 to 9 s of silence
_COMPLAIN_SECONDS = 10


class Failure(BaseModel):
    """The reply to a question that could not be answered."""

    failure: str


class Purge(BaseModel):
    subject: str
    before: int


class Bus:
    def __init__(self, settings: Settings, name: str, *, owns_streams: bool = False) -> None:
        """Anyone with the right creates a missing stream; only the owner changes an existing one's limits."""
        self.name = name
        self.problem = "not connected to NATS yet"
        self.garbage = 0
        self.history = HistoryWriter(self, settings)
        self._settings = settings
        self._owns_streams = owns_streams
        self._link: Link | None = None
        self._up = asyncio.Event()
        self._complained = -float("inf")

    @property
    def connected(self) -> bool:
        return self._link is not None and not self._link.closed.is_set()

    @property
    def link(self) -> Link:
        if self._link is None or not self.connected:
            raise BusError(self.problem or "the connection to NATS is closed")
        return self._link

    async def next_link(self) -> Link:
        """The open link, waiting for one if need be."""
        while not self.connected:
            self._up.clear()
            await self._up.wait()
        return self.link

    async def run(self) -> None:
        groups = subjects.STATE_GROUPS if self._owns_streams else ()
        purges = (self.answer(subjects.purge(group), Purge, partial(self._purge_for, group)) for group in groups)
        await first_of(self._stay_connected(), self.history.run(), *purges)

    async def _stay_connected(self) -> NoReturn:
        backoff, servers = Backoff(0.05, 1), self._settings.nats_servers
        for url in itertools.cycle(random.sample(servers, len(servers))):
            try:
                async with self._connection(url, with_streams=True) as link:
                    log.info("connected to NATS", service=self.name)
                    backoff.reset()
                    await first_of(link.closed.wait(), _watch_streams(link))
                raise BusError(f"lost the connection to NATS: {link.last_error or 'closed'}")
            except BusError as error:
                if str(error) != self.problem:
                    log.warning("waiting for NATS", service=self.name, error=str(error))
                self.problem = str(error)
            await asyncio.sleep(backoff.pause())
        raise AssertionError("the settings name at least one server")

    @asynccontextmanager
    async def once(self, *, with_streams: bool = False) -> AsyncIterator["Bus"]:
        """For a command: one connection, and a `BusError` instead of patience."""
        for url in self._settings.nats_servers:
            try:
                async with self._connection(url, with_streams=with_streams):
                    yield self
                    return
            except BusError:
                if self._link or url == self._settings.nats_servers[-1]:
                    raise

    async def send(self, subject: str, cluster: str, message: BaseModel, cause: str) -> None:
        """Publishes without waiting to hear that it was stored."""
        await self.link.call(self.link.client.publish(subject, self.encode(cluster, message, cause)), None)

    async def store(
        self, subject: str, cluster: str, message: BaseModel, cause: str, id_: str = "", traceparent: str = ""
    ) -> int:
        """Publishes into a stream, and returns the sequence. Give an id to make a second attempt harmless."""
        body = self.encode(cluster, message, cause, id_, traceparent)
        return await self.store_encoded(subject, body, {"Nats-Msg-Id": id_} if id_ else None)

    async def store_encoded(self, subject: str, body: bytes, headers: dict[str, str] | None = None) -> int:
        return (await self.link.call(self.link.js.publish(subject, body, headers=headers))).seq

    async def info(self, stream: str, subject: str | None = None) -> StreamInfo:
        for _ in range(8):  # a stream's servers drop the question while they elect
            with suppress(NoAnswer):
                return await self.link.call(self.link.js.stream_info(stream, subject), 0.5)
        return await self.link.call(self.link.js.stream_info(stream, subject))

    async def stored_subjects(self, stream: str, subject: str) -> list[str]:
        """The first 100,000 that match and hold a message."""
        return list((await self.info(stream, subject)).state.subjects or ())

    async def purge(self, subject: str, before: int) -> None:
        """Removes the state messages that match and have a lower sequence. Raises `NoResponder` without an installer.

        NATS grants a purge only for a whole stream, so the installer does it for each writer.
        """
        await self.ask(subjects.purge(subject.split(".")[2]), "", Purge(subject=subject, before=before), Purge)

    async def _purge_for(self, group: str, purge: Purge) -> Purge:
        if not purge.subject.startswith(f"gatewright.state.{group}."):
            raise BusError(f"the {group} group may remove only its own messages")
        if purge.before > 1:  # NATS takes 0 and 1 for no bound
            await self.link.call(self.link.js.purge_stream(subjects.STATE, purge.before, purge.subject), 10)
        return purge

    async def follow(
        self,
        stream: str,
        subject: str,
        receive: Callable[[Stored], None],
        on_synced: Callable[[bool], None] = lambda synced: None,
        *,
        last_seconds: float | None = None,
    ) -> NoReturn:
        """Delivers what is stored and then the news. After any break it starts over, so expect repeats.

        `on_synced(True)` says that the stored part is through, and `on_synced(False)` that a break came.
        """
        # Only in a cluster can a consumer be lost unseen. Else a watcher's markers may stand in for heartbeats.
        heartbeat = 3 if self._settings.nats_replicas > 1 else 6
        backoff, complaint = Backoff(0.05, 5), ""
        while True:
            link, failure = await self.next_link(), ""
            reader = Reader(link, receive, lambda: on_synced(True), heartbeat)
            try:
                await reader.run(stream, subject, time.time() - last_seconds if last_seconds else 0)
            except BusError as error:
                failure = "" if link.closed.is_set() else f"cannot read {subject}: {error}"
            finally:
                on_synced(False)
            if not failure:
                backoff.reset()
            else:  # it is this reader's own, unless a look at the streams shows otherwise
                link.doubted.set()
                if failure != complaint:
                    log.warning("a reader waits for NATS", service=self.name, error=failure)
            complaint = failure
            await wait_up_to(link.closed, backoff.pause())

    async def replay(self, stream: str, subject: str, receive: Callable[[Stored], None], since: float = 0) -> None:
        """Delivers what is stored, from a Unix time on, and returns."""
        if not await Reader(self.link, receive).run(stream, subject, since):
            raise BusError(f"NATS stopped delivering {subject}", "Try again.")

    async def listen(self, subject: str, receive: Callable[[str, bytes], None]) -> NoReturn:
        """Plain NATS: subjects and bodies sent while we are connected."""

        async def on_message(message: Msg) -> None:
            receive(message.subject, message.data)

        await self._subscribe_for_ever(subject, on_message)

    async def answer(self, subject: str, model: type[M], respond: Callable[[M], Awaitable[BaseModel]]) -> NoReturn:
        """Answers `ask`, one question at a time. A `GatewrightError` goes back to the asker."""

        async def on_message(message: Msg) -> None:
            # An asker must not get us to publish on our own subjects, nor have a consumer ask in another's name.
            if not message.reply.startswith("_INBOX"):
                return
            cluster = ""
            try:
                question = decode(message.data, model)
                cluster = question.cluster
                body = self.encode(cluster, await respond(question.data), question.id)
            except Exception as error:
                if not isinstance(error, GatewrightError):
                    log.exception("failed to answer", subject=subject)
                body = self.encode(cluster, Failure(failure=str(error)), "a question failed")
            with suppress(BusError):
                await self.link.call(self.link.client.publish(message.reply, body), None)

        await self._subscribe_for_ever(subject, on_message)

    async def ask(
        self, subject: str, cluster: str, question: BaseModel, model: type[Answer], seconds: float = 10
    ) -> Answer:
        """Raises `NoResponder` when no replica leads that cluster."""
        request = self.link.client.request(subject, self.encode(cluster, question, "a question"), seconds)
        body = (await self.link.call(request, None)).data
        with suppress(Garbage):
            return decode(body, model).data
        raise BusError(decode(body, Failure).data.failure)

    def encode(self, cluster: str, message: BaseModel, cause: str, id_: str = "", traceparent: str = "") -> bytes:
        """Without a `traceparent`, the message joins the current trace."""
        carrier: dict[str, str] = {}
        if trace.get_current_span().get_span_context().is_valid:
            propagate.inject(carrier)
        source, traceparent = f"gatewright/{self.name}", traceparent or carrier.get("traceparent", "")
        return encode(message, source=source, cluster=cluster, cause=cause, traceparent=traceparent, id_=id_)

    def decode(self, subject: str, body: bytes, model: type[M]) -> Envelope[M] | None:
        """None for a message that cannot be read, which is counted and logged."""
        try:
            return decode(body, model)
        except Garbage as error:
            self.discard(subject, str(error))
            return None

    def discard(self, subject: str, why: str) -> None:
        self.garbage += 1
        if time.monotonic() - self._complained > _COMPLAIN_SECONDS:
            self._complained = time.monotonic()
            remedy = "If this goes on, find who publishes it."
            log.warning("ignored a message", service=self.name, subject=subject[:200], error=why, remedy=remedy)

    async def _subscribe_for_ever(self, subject: str, on_message: Callable[[Msg], Awaitable[None]]) -> NoReturn:
        while True:
            link = await self.next_link()
            with suppress(BusError):
                async with link.subscribed(subject, on_message):
                    await link.closed.wait()
            await wait_up_to(link.closed, 1)

    @asynccontextmanager
    async def _connection(self, url: str, *, with_streams: bool) -> AsyncIterator[Link]:
        link = Link()
        try:
            await link.connect(url, self._settings, f"gatewright-{self.name}")
            if with_streams:
                await for_each(subjects.streams(self._settings), partial(self._ensure_stream, link))
            self._link, self.problem = link, ""
            self._up.set()
            yield link
        finally:
            await link.close()

    async def _ensure_stream(self, link: Link, config: Json) -> None:
        name = config["name"]
        try:
            stored = (await link.call(link.js.stream_info(name), 0.5 if self._link else 3)).config
        except NoAnswer:
            if not self._link:
                raise
            link.doubted.set()  # work on the other streams need not wait for this one's election
        except Refused as error:
            if error.code != NO_SUCH_STREAM:
                raise
            await self._create_stream(link, config)
        else:
            if self._owns_streams and stored.evolve(**config) != stored:
                await link.call(link.js.update_stream(stored, **config))

    async def _create_stream(self, link: Link, config: Json) -> None:
        try:
            await link.call(link.js.add_stream(**config), 5 if self._owns_streams else 1)
        except Refused as error:
            if error.code != _STREAM_EXISTS:
                raise
        except BusError as error:
            missing = f"stream {config['name']} is missing ({error.cause})"
            raise BusError(missing, "The installer makes it; start that.") from None


async def _watch_streams(link: Link) -> NoReturn:
    """Raises once a stream is gone or this server stays cut off: the next link makes it, or reaches another server."""
    while True:
        await link.doubted.wait()
        link.doubted.clear()
        deadline = time.monotonic() + _ELECTION_SECONDS
        for stream in subjects.STREAMS:
            while True:
                try:
                    await link.call(link.js.stream_info(stream), 1)
                    break
                except BusError as error:
                    if isinstance(error, Refused) or time.monotonic() > deadline:
                        raise
                await asyncio.sleep(0.2)
        await asyncio.sleep(0.2)
