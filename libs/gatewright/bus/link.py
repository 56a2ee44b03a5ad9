"""One connection to NATS. It never reconnects: what was built on it is built again on the next one."""

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from typing import Any, TypeVar

import nats.errors
import nats.js.errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js.kv import KeyValue

from gatewright.bus import subjects
from gatewright.bus.errors import BusError, NoAnswer, NoResponder, Outrun, Refused
from gatewright.model.privacy.redact import redact
from gatewright.model.settings import Settings

T = TypeVar("T")

_CONNECT_SECONDS = 3
_PING_SECONDS = 3
_NO_LEADER = 10008


class Link:
    def __init__(self) -> None:
        self.closed = asyncio.Event()
        self.doubted = asyncio.Event()  # a stream did not respond, so it may be gone
        self.last_error, self._error_at = "", 0.0
        self.client = Client()
        self.js = self.client.jetstream(timeout=10)
        self.leases = KeyValue(subjects.LEASE_BUCKET, subjects.LEASES, subjects.LEASE_PREFIX, self.js, direct=False)
        self.opening = asyncio.Semaphore(32)  # consumers at a time, so that a late answer means a lost one
        self._waiting: set[asyncio.Timeout] = set()

    async def connect(self, url: str, settings: Settings, name: str) -> None:
        async def on_error(error: Exception) -> None:
            self.last_error, self._error_at = _describe(error), time.monotonic()

        try:
            with _cancellable():
                async with asyncio.timeout(2 * _CONNECT_SECONDS):
                    await self.client.connect(
                        url,
                        name=name,
                        user=settings.nats_user or None,
                        password=settings.nats_password.get_secret_value() or None,
                        tls=_tls(url, settings),
                        inbox_prefix=subjects.inbox_prefix(settings.nats_user),
                        allow_reconnect=False,
                        max_reconnect_attempts=1,
                        reconnect_time_wait=0,
                        connect_timeout=_CONNECT_SECONDS,
                        ping_interval=_PING_SECONDS,
                        error_cb=on_error,
                        disconnected_cb=self._on_closed,
                        closed_cb=self._on_closed,
                    )
        except (OSError, nats.errors.Error) as error:
            raise BusError(
                redact(f"cannot connect to NATS at {url}: {self.last_error or _describe(error)}"),
                "Check that it runs with JetStream, and check GATEWRIGHT_NATS_URL and the credentials.",
            ) from None

    async def _on_closed(self) -> None:
        self.closed.set()
        for limit in self._waiting:  # see test_the_client_lets_a_request_wait_on_a_closed_connection
            if not limit.expired():
                limit.reschedule(0)

    async def close(self) -> None:
        await self._on_closed()
        with suppress(Exception), _cancellable():
            async with asyncio.timeout(0.5):  # a frozen server never takes the last bytes
                await self.client.close()

    async def call(self, request: Coroutine[Any, Any, T], seconds: float | None = 3) -> T:
        """Awaits a call of `client`, `js` or `leases` while the link is open. It fails only with a `BusError`."""
        if self.closed.is_set():
            request.close()
            raise BusError("the connection to NATS is closed")
        began, limit = time.monotonic(), asyncio.timeout(seconds)
        try:
            async with limit:
                self._waiting.add(limit)
                with _cancellable():
                    return await request
        except nats.errors.NoRespondersError:
            raise NoResponder("no service answers on the bus", "Check that it is running.") from None
        except nats.js.errors.KeyWrongLastSequenceError:
            raise Outrun("another process wrote the key first") from None
        except nats.js.errors.NoStreamResponseError:
            self.doubted.set()
            raise BusError("NATS has lost a stream, or is electing its leader") from None
        except nats.js.errors.APIError as error:
            if error.code is None:
                raise BusError("NATS has no JetStream", "Run it with JetStream on.") from None
            if error.err_code == _NO_LEADER:
                raise NoAnswer("NATS is electing a leader") from None
            raise Refused(error.err_code or 0, error.description or "") from None
        except (OSError, nats.errors.Error) as error:
            # A denied publish shows only as an error on the side and then a timeout.
            aside = self.last_error if self._error_at >= began else ""
            failure = NoAnswer if isinstance(error, TimeoutError) and not aside else BusError
            raise failure(f"NATS failed: {aside or _describe(error)}") from None
        except (ValueError, TypeError, KeyError) as error:
            raise BusError("JetStream's answer cannot be read") from error
        finally:
            self._waiting.discard(limit)

    @asynccontextmanager
    async def subscribed(self, subject: str, receive: Callable[[Msg], Awaitable[None]]) -> AsyncIterator[None]:
        subscription = await self.call(self.client.subscribe(subject, cb=receive), None)
        try:
            yield
        finally:
            with suppress(BusError):
                await self.call(subscription.unsubscribe())


@contextmanager
def _cancellable() -> Iterator[None]:
    """See test_the_client_swallows_a_cancellation_while_it_flushes."""
    task = asyncio.current_task()
    cancellations = task.cancelling() if task else 0
    try:
        yield
    finally:
        if task and task.cancelling() > cancellations:
            raise asyncio.CancelledError


def _describe(error: Exception) -> str:
    return "no answer in time" if isinstance(error, TimeoutError) else str(error).removeprefix("nats: ") or repr(error)


def _tls(url: str, settings: Settings) -> ssl.SSLContext | None:
    if not (settings.nats_ca_file or settings.nats_cert_file or url.startswith("tls:")):
        return None
    context = ssl.create_default_context(cafile=settings.nats_ca_file)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the CA may be an intermediate
    if settings.nats_cert_file:
        context.load_cert_chain(settings.nats_cert_file, settings.nats_key_file)
    return context
