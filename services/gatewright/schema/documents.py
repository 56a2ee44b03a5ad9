"""A cluster's OpenAPI documents, each fetched only when its hash in the index changes."""

import asyncio
import hashlib
import time
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from weakref import WeakValueDictionary

from gatewright.kube.client import Kube
from gatewright.model.errors import GatewrightError
from gatewright.model.tasks import stop
from gatewright.schema.definitions import Definitions, belonging_to, read_definitions
from gatewright.schema.discovery import Discovery, DocumentLink

# A slower aggregated API is left fetching, and joins a later rebuild.
AGGREGATED_WAIT_SECONDS = 1.0
AGGREGATED_RETRY_SECONDS = 10.0

_FETCH_SECONDS = 60
_HEADERS = {"Accept": "application/json"}
_BLOCK = 2**17


@dataclass(frozen=True)
class Document:
    hash: str
    definitions: Definitions

    def kinds(self, name: str) -> set[str]:
        return {kind for definition in self.definitions.values() for gv, kind in definition.kinds if gv == name}


# Clusters of one version serve the same documents, so they share them. A document is shared only after its hash was
# checked against its bytes, so that one cluster cannot decide what another cluster's file says.
_by_hash: WeakValueDictionary[str, Document] = WeakValueDictionary()


class Documents:
    def __init__(self, kube: Kube, file: Path, on_late: Callable[[], None]) -> None:
        self.held: dict[str, Document] = {}
        self.broken: dict[str, str] = {}  # aggregated group versions, with the cause
        self.fetches = 0
        self._kube = kube
        self._file: Path | None = file
        self._on_late = on_late
        self._fetching: dict[str, asyncio.Task[None]] = {}
        self._retry_at: dict[str, float] = {}

    async def update(
        self, discovery: Discovery, links: Mapping[str, DocumentLink], aggregated: Collection[str]
    ) -> None:
        """Raises if a document of the API server itself fails. An aggregated API's failure is only noted."""
        for by_name in (self.held, self.broken, self._retry_at):
            for name in by_name.keys() - discovery.keys():
                del by_name[name]
        started = []
        for name, served in discovery.items():
            link, held = links.get(name), self.held.get(name)
            if served.stale:
                self.broken[name] = "its server does not answer discovery"
            elif link is None:
                if held and name in aggregated:
                    self.broken[name] = "it has left the OpenAPI index"
            elif held and link.hash and held.hash == link.hash:
                self.broken.pop(name, None)
            elif name not in aggregated and (same := _by_hash.get(link.hash)):
                self.held[name] = _by_hash[link.hash] = Document(link.hash, dict(same.definitions))
                self.broken.pop(name, None)
            elif name not in aggregated:
                await self.fetch(name, link)
            elif name not in self._fetching and time.monotonic() >= self._retry_at.get(name, 0):
                self._fetching[name] = asyncio.create_task(self._fetch_aggregated(name, link), name=f"openapi {name}")
                started.append(self._fetching[name])
        if started:
            for late in (await asyncio.wait(started, timeout=AGGREGATED_WAIT_SECONDS))[1]:
                late.add_done_callback(lambda _: self._on_late())
        await self._recover([name for name in discovery if name not in self.held])

    async def fetch(self, name: str, link: DocumentLink) -> None:
        self.fetches += 1
        sha512 = hashlib.sha512()

        async def hashed(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
            async for chunk in chunks:
                sha512.update(chunk)
                yield chunk

        try:
            async with self._kube.transport.open("GET", link.path, headers=_HEADERS, seconds=_FETCH_SECONDS) as answer:
                chunks = hashed(answer.content.iter_chunked(_BLOCK))
                definitions = await read_definitions(chunks, "components", "schemas")
        except ValueError as error:
            raise GatewrightError(f"cannot read the OpenAPI document of {name}: {error}") from error
        self.held[name] = Document(link.hash, definitions)
        if sha512.hexdigest() == link.hash.lower():
            _by_hash[link.hash] = self.held[name]
        self.broken.pop(name, None)

    async def close(self) -> None:
        await stop(self._fetching.values())

    async def _fetch_aggregated(self, name: str, link: DocumentLink) -> None:
        try:
            await self.fetch(name, link)
        except GatewrightError as error:
            self.broken[name] = error.cause
        finally:
            del self._fetching[name]
        if name in self.broken or not link.hash:
            self._retry_at[name] = time.monotonic() + AGGREGATED_RETRY_SECONDS

    async def _recover(self, names: list[str]) -> None:
        """After a restart, an aggregated API that is down has its last definitions only in the file."""
        file, self._file = self._file, None
        if file is None or not names:
            return
        with suppress(OSError, ValueError):
            previous = await read_definitions(_blocks(file), "definitions")
            for name in names:
                if definitions := belonging_to(name, previous):
                    self.held.setdefault(name, Document("", definitions))


async def _blocks(path: Path) -> AsyncIterator[bytes]:
    with await asyncio.to_thread(path.open, "rb") as file:
        while block := await asyncio.to_thread(file.read, _BLOCK):
            yield block
