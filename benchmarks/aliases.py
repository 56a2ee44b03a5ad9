"""One API server as many clusters: a loopback port for each, which shows kube-system with a uid of its own.

Run as `python -m benchmarks.aliases CERTS_FOLDER SERVER_PORT UID PORT...`. All other bytes pass unchanged.
"""

import asyncio
import contextlib
import functools
import resource
import ssl
import sys
import uuid
from pathlib import Path

import uvloop


async def serve(certs: Path, server_port: int, uid: bytes, ports: list[int]) -> None:
    inward = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    inward.load_cert_chain(certs / "apiserver.crt", certs / "apiserver.key")
    outward = ssl.create_default_context(cafile=certs / "apiserver.crt")

    async def relay(alias: bytes, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            answers, requests = await asyncio.open_connection("127.0.0.1", server_port, ssl=outward)
            await asyncio.gather(_copy(reader, requests, alias, uid), _copy(answers, writer, uid, alias))

    async with contextlib.AsyncExitStack() as servers:
        for port in ports:
            handler = functools.partial(relay, str(uuid.uuid4()).encode())
            await servers.enter_async_context(await asyncio.start_server(handler, "127.0.0.1", port, ssl=inward))
        print("listening", flush=True)
        await asyncio.Event().wait()


async def _copy(source: asyncio.StreamReader, sink: asyncio.StreamWriter, old: bytes, new: bytes) -> None:
    # Uids have one length, so HTTP's framing holds. The Namespace fits one read; if not, its cluster is refused.
    with contextlib.closing(sink), contextlib.suppress(OSError):
        while data := await source.read(1 << 16):
            if sink.is_closing():
                return
            sink.write(data.replace(old, new))
            await sink.drain()


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    uvloop.run(serve(Path(sys.argv[1]), int(sys.argv[2]), sys.argv[3].encode(), list(map(int, sys.argv[4:]))))
