"""Loopback proxies that put network faults between a service and a server."""

import asyncio
import contextlib
import re
import ssl
import threading
from dataclasses import dataclass
from http import HTTPStatus

import orjson

from gatewright.sandbox.ports import free_port


class Proxy:
    """Forwards TCP to a port on loopback, such as the bus's. Use it in a `with`."""

    def __init__(self, target_port):
        self.port = free_port()
        self.accepted = 0
        self._target_port = target_port
        self._listen_tls = self._connect_tls = None
        self._connections = {}  # the client's writer -> the server's
        self._silenced = set()
        self._delays = {}  # a writer -> seconds by which its next data is late
        self._silence_new = False
        self._listener = None
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        self.up()
        return self

    def __exit__(self, *_):
        self.down()
        self._call(self._finish())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def silence(self, new_too=False):
        """Open connections stay open and carry nothing more, as when a firewall forgets them."""
        self._silence_new = new_too
        self._silenced.update(list(self._connections))

    def cut(self):
        """Reset the open connections."""
        self._call(self._cut())

    def down(self):
        """Reset the open connections and refuse new ones."""
        self._call(self._cut(stop_listening=True))

    def up(self):
        """Serve new connections again. Those that were silenced stay so."""
        self._silence_new = False
        if self._listener is None:
            self._listener = self._call(asyncio.start_server(self._serve, "127.0.0.1", self.port, ssl=self._listen_tls))

    def _call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _cut(self, stop_listening=False):
        if stop_listening and self._listener:
            self._listener.close()
            self._listener = None
        for ends in list(self._connections.items()):
            for writer in ends:
                writer.transport.abort()

    async def _finish(self):
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)

    async def _serve(self, from_client, to_client):
        self.accepted += 1
        with contextlib.suppress(OSError, asyncio.CancelledError), contextlib.closing(to_client):
            from_server, to_server = await asyncio.open_connection(
                "127.0.0.1", self._target_port, ssl=self._connect_tls
            )
            self._connections[to_client] = to_server
            if self._silence_new:
                self._silenced.add(to_client)
            if self._listener is None:  # it went down while this connection was being made
                to_server.transport.abort()
            answers = asyncio.create_task(self._answers(from_server, to_client))
            try:
                with contextlib.suppress(asyncio.IncompleteReadError):
                    await self._requests(from_client, to_server, to_client)
            finally:
                answers.cancel()
                to_server.transport.abort()
                del self._connections[to_client]
                self._silenced.discard(to_client)

    async def _requests(self, from_client, to_server, to_client):
        await self._copy(from_client, to_server, to_client)

    async def _answers(self, from_server, to_client):
        with contextlib.suppress(OSError):
            await self._copy(from_server, to_client, to_client)
        if to_client not in self._silenced:
            to_client.close()

    async def _copy(self, reader, writer, connection):
        while data := await reader.read(65536):
            if writer in self._delays:
                await asyncio.sleep(self._delays.pop(writer))
            if connection not in self._silenced:
                writer.write(data)
                await writer.drain()


@dataclass
class Refusal:
    status: int
    pattern: str
    left: float
    retry_after: int | None
    given: int = 0


class ApiProxy(Proxy):
    """In front of a cluster's API server, with that server's own certificate, so it can also answer in its place."""

    def __init__(self, cluster):
        super().__init__(cluster.port)
        self.url = f"https://127.0.0.1:{self.port}"
        self.requests = []  # "GET /path?query", of all that arrived
        self._cluster = cluster
        self._refusals = []
        self.late = {}  # a pattern, as for `refuse` -> seconds by which the server's answers are late
        certificates = cluster.plane.folder / "certs"
        self._listen_tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._listen_tls.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
        self._connect_tls = ssl.create_default_context(cadata=cluster.plane.authority)

    def kubeconfig(self, user, **options):
        return self._cluster.kubeconfig(user, server=self.url, **options)

    def refuse(self, status, pattern="", *, times=float("inf"), retry_after=None):
        """Answer requests whose "METHOD /path?query" matches the pattern. The result counts them in `given`."""
        self._refusals.append(Refusal(status, pattern, times, retry_after))
        return self._refusals[-1]

    def stop_refusing(self):
        self._refusals = []

    async def _requests(self, from_client, to_server, to_client):
        while True:
            head = await from_client.readuntil(b"\r\n\r\n")
            body = await _body(head, from_client)
            if to_client in self._silenced:
                continue
            line = head.partition(b" HTTP/")[0].decode()
            self.requests.append(line)
            if refusal := next((r for r in self._refusals if r.left and re.search(r.pattern, line)), None):
                refusal.left -= 1
                refusal.given += 1
                to_client.write(_answer(refusal))
            else:
                self._delays[to_client] = sum(late for pattern, late in self.late.items() if re.search(pattern, line))
                to_server.write(head + body)


async def _body(head, reader):
    if re.search(rb"(?i)\r\ntransfer-encoding: *chunked", head):
        body, size = b"", None
        while size != 0:
            line = await reader.readuntil(b"\r\n")
            size = int(line, 16)
            body += line + await reader.readexactly(size + 2)
        return body
    length = re.search(rb"(?i)\r\ncontent-length: *(\d+)", head)
    return await reader.readexactly(int(length[1])) if length else b""


def _answer(refusal):
    phrase = HTTPStatus(refusal.status).phrase
    status = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": refusal.status}
    body = orjson.dumps(status | {"reason": phrase.replace(" ", ""), "message": f"the proxy answered {phrase}"})
    head = [f"HTTP/1.1 {refusal.status} {phrase}", "Content-Type: application/json", f"Content-Length: {len(body)}"]
    if refusal.retry_after is not None:
        head.append(f"Retry-After: {refusal.retry_after}")
    return "\r\n".join([*head, "", ""]).encode() + body
