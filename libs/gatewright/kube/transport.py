"""What kubernetes-asyncio's requests lack: credentials that renew, deadlines, retries, and typed failures.

See test_the_library_gives_up_at_the_first_429.
"""

import asyncio
import random
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager, suppress
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, NoReturn

import aiohttp
import orjson
from yarl import URL

from gatewright.kube.access import Access
from gatewright.kube.errors import ApiError, KubeError, Unreachable, api_error
from gatewright.kube.proxy import SOCKS_ERRORS
from gatewright.model.privacy.redact import redact

if TYPE_CHECKING:
    from gatewright.kube.connection import Connection

AccessSource = Callable[[], Awaitable[Access]]

_ATTEMPTS = 4
_ATTEMPTS_WHEN_ASKED = 11  # by a 429 with Retry-After; kubectl makes as many
_PASSING = frozenset({429, 500, 502, 503, 504})
_CONNECT_SECONDS = 5
_POOL_SECONDS = 60  # the API server closes an idle connection after 90


class Transport:
    def __init__(self, source: AccessSource, user_agent: str) -> None:
        self._source = source
        self._user_agent = user_agent
        self._loading = asyncio.Lock()
        self._access: Access | None = None
        self._connection: Connection | None = None
        self._in_use: Counter[Connection] = Counter()
        self._good_until = 0.0
        self._closings = 0

    async def access(self, *, lasting: float = 0) -> Access:
        """Credentials that would end within `lasting` seconds are read again."""
        if self._good_until < time.monotonic() + lasting:
            self._good_until = 0
        return (await self._current())[0]

    async def close(self) -> None:
        """Ends every connection. The next request reads the credentials again."""
        connection, self._connection, self._closings = self._connection, None, self._closings + 1
        for each in {connection, *self._in_use}:
            if each:
                await each.close()

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        *,
        params: Mapping[str, str] | None = None,
        headers: Mapping[str, str] | None = None,
        body: Any = None,
        seconds: float,
        silence: float | None = None,
        before_attempt: Callable[[], None] | None = None,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful response to `body`, a JSON value. Failures while reading it also come out as `Unreachable`."""
        timeout = aiohttp.ClientTimeout(total=seconds, connect=_CONNECT_SECONDS, sock_read=silence)
        for attempt in count(1):
            access, connection = await self._current()
            if before_attempt:
                before_attempt()
            async with self._using(connection, access.server):
                try:
                    # As text, the path would be normalized, and a name of `..` would mean the folder above.
                    url = URL(access.server + path, encoded=True).extend_query(params or {})
                    response = await connection.send(method, url, access.headers(headers), body, timeout)
                except aiohttp.ServerDisconnectedError:
                    if attempt > 1:
                        raise
                    continue  # the server had closed a pooled connection
                async with response:
                    if response.status < 300:
                        yield response
                        return
                    error = await _refusal(response)
            retry_after = response.headers.get("Retry-After", "")
            asked = error.status == 429 and retry_after.isdecimal()
            if error.status == 401 and attempt == 1:
                self._good_until = 0
            elif error.status in _PASSING and attempt < (_ATTEMPTS_WHEN_ASKED if asked else _ATTEMPTS):
                await asyncio.sleep(_pause(attempt, retry_after))
            else:
                raise error

    async def keep_connected(self, period: float = _POOL_SECONDS / 3) -> NoReturn:
        """So that the first request after a quiet time waits for no handshake, and meets no dead connection."""
        while True:
            with suppress(KubeError):  # real requests report what is wrong
                async with self.open("GET", "/version", seconds=_CONNECT_SECONDS) as response:
                    await response.read()
            await asyncio.sleep(period)

    async def websocket(self, path: str) -> aiohttp.ClientWebSocketResponse:
        access, connection = await self._current()
        with _network_errors(access.server):
            try:
                async with asyncio.timeout(2 * _CONNECT_SECONDS):
                    return await connection.websocket(access.server + path, access.headers())
            except aiohttp.WSServerHandshakeError as error:
                raise api_error(error.status, f"the API server refused to open {path}") from None

    @asynccontextmanager
    async def _using(self, connection: "Connection", server: str) -> AsyncIterator[None]:
        """After a timeout the pool's idle connections may be dead too, so later requests get a new pool."""
        self._in_use[connection] += 1
        try:
            with _network_errors(server):
                try:
                    yield
                except TimeoutError as error:
                    if self._connection is connection and not isinstance(error, aiohttp.ConnectionTimeoutError):
                        self._connection = None
                    raise
        finally:
            self._in_use -= Counter([connection])
            if connection is not self._connection and connection not in self._in_use:
                await connection.close()

    async def _current(self) -> tuple[Access, "Connection"]:
        if self._access and self._connection and time.monotonic() < self._good_until:
            return self._access, self._connection
        async with self._loading:
            if self._access and self._connection and time.monotonic() < self._good_until:
                return self._access, self._connection
            if not self._access:  # the library's import is slow enough to cost a lease
                await asyncio.to_thread(import_module, "gatewright.kube.connection")
            from gatewright.kube.connection import Connection

            closings, old = -1, None
            while closings != self._closings:  # what was read before a `close` may be outdated
                closings = self._closings
                access = await self._source()
            if not (self._connection and self._access and self._access.connection == access.connection):
                old, self._connection = self._connection, Connection(access, self._user_agent, _POOL_SECONDS)
            self._access, self._good_until = access, time.monotonic() + access.lifetime
            if not old:
                return access, self._connection
        await old.close()
        return await self._current()


@contextmanager
def _network_errors(server: str) -> Iterator[None]:
    try:
        yield
    except (aiohttp.ClientError, TimeoutError, *SOCKS_ERRORS) as error:
        cause = error.os_error if isinstance(error, aiohttp.ClientConnectorError) else error
        detail = "no answer in time" if isinstance(cause, TimeoutError) else str(cause) or type(cause).__name__
        raise Unreachable(
            f"cannot reach the API server at {server}: {redact(detail)}",
            "Check that it runs and that the kubeconfig is right.",
        ) from None


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    body = await response.read()
    try:
        message = str(orjson.loads(body)["message"])
    except (orjson.JSONDecodeError, KeyError, TypeError):
        message = body[:200].decode(errors="replace").strip() or str(response.reason)
    return api_error(response.status, message)


def _pause(attempt: int, retry_after: str) -> float:
    # The first retry is quick: a new CRD's cache answers 429 for only a moment.
    if attempt > 1 and retry_after.isdecimal():
        return min(float(retry_after), 5)
    return 0.05 * 3.0 ** (attempt - 1) * random.uniform(0.8, 1.2)
