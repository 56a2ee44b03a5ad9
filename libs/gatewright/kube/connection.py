"""kubernetes-asyncio's client for one API server. Import this late: the library loads every API model, 38 MiB."""

from collections.abc import Mapping
from typing import Any

import aiohttp
import orjson
from kubernetes_asyncio.client.rest import RESTClientObject
from kubernetes_asyncio.stream import WsApiClient
from yarl import URL

from gatewright.kube.access import Access
from gatewright.kube.errors import api_error
from gatewright.kube.proxy import session_through


class Connection(RESTClientObject):
    """The library's own pool does not do: see the tests of its pool in test_client_library.py."""

    def __init__(self, access: Access, user_agent: str, idle_seconds: float) -> None:
        self.proxy, self.proxy_headers, self.server_hostname = "", {}, ""  # in the pool, where port-forwards get them
        self.pool_manager = session_through(
            access.proxy,
            # No limit: each watch keeps a connection, and a write must never queue behind them.
            {"limit": 0, "ssl": access.tls(), "keepalive_timeout": idle_seconds},
            headers={"User-Agent": user_agent},
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=[_no_redirect],
        )

    async def send(self, method: str, url: URL, headers: Any, body: Any, timeout: Any) -> aiohttp.ClientResponse:
        if headers.get("Content-Type") == "application/apply-patch+yaml":
            # With a parameter it takes bytes. Its own are no YAML: see test_the_library_cannot_apply_an_emoji.
            headers["Content-Type"], body = "application/apply-patch+yaml; charset=utf-8", orjson.dumps(body)
        sent: Any = self.request(method, url, None, headers, body, _preload_content=False, _request_timeout=timeout)
        return await sent  # type: ignore[no-any-return]

    async def websocket(self, url: str, headers: Mapping[str, str]) -> aiohttp.ClientWebSocketResponse:
        opening: Any = await _Streams(self).request("GET", url, headers=headers, _preload_content=False)
        return await opening  # type: ignore[no-any-return]


class _Streams(WsApiClient):
    def __init__(self, connection: Connection) -> None:
        self.rest_client, self.heartbeat = connection, None


async def _no_redirect(request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType) -> aiohttp.ClientResponse:
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise api_error(response.status, "a redirect, which is never followed")
    return response
