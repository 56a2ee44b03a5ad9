"""The server of a played node, to which the real API server sends port-forwards and requests for logs."""

import asyncio
import ssl
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from aiohttp import web

from gatewright.sandbox.api import Api
from gatewright.sandbox.ports import free_port

NODE = "stand-in"


@contextmanager
def kubelet(api: Api, certificates: Path, routes: Iterable[web.RouteDef]) -> Iterator[None]:
    """Serves the routes on loopback, as the Node of that name."""
    tls, app, port = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), web.Application(), free_port()
    tls.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
    app.add_routes(routes)
    runner, loop = web.AppRunner(app, shutdown_timeout=0.1), asyncio.new_event_loop()

    async def start() -> None:
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", port, ssl_context=tls).start()

    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        asyncio.run_coroutine_threadsafe(start(), loop).result()
        api.apply({"apiVersion": "v1", "kind": "Node", "metadata": {"name": NODE}})
        status = {
            "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
            "daemonEndpoints": {"kubeletEndpoint": {"Port": port}},
        }
        api.set_status("v1", "Node", None, NODE, status)
        yield
    finally:
        asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def open_channels(request: web.Request) -> web.WebSocketResponse:
    """A port-forward's two channels, for data and for errors."""
    socket = web.WebSocketResponse(protocols=["v4.channel.k8s.io"], compress=False)
    await socket.prepare(request)
    for channel in (0, 1):
        await socket.send_bytes(bytes([channel]) + int(request.query["port"]).to_bytes(2, "little"))
    return socket
