"""Fills a board straight from the API server, with no watcher and no bus."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from gatewright.health.board import KINDS, NEEDED, Board
from gatewright.kube.client import Kube
from gatewright.kube.errors import Expired, Forbidden, KubeError, NotFound
from gatewright.model.messages.events import Key
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, object_key, resource_version_of
from gatewright.model.registry.kind import Kind
from gatewright.model.tasks import first_of

_PAGE = 500
_WATCH_SECONDS = 60
_ABSENT_SECONDS = 30
_RETRY_SECONDS = 2


class Reader:
    def __init__(self, kube: Kube, names: Names) -> None:
        self.board = Board(names)
        self._kube, self._names = kube, names
        self._unread: dict[Kind, str] = {}
        self._listed: dict[Kind, tuple[Ref, str]] = {}

    async def read(self) -> Board:
        """Raises unless the classes and the Gateways can be read."""
        for failure in await asyncio.gather(*map(self._list, KINDS), return_exceptions=True):
            if failure:
                raise failure
        return self.board

    async def follow(self, on_change: Callable[[], None]) -> None:
        """Keeps the board current until it is cancelled. Call `read` first."""
        await first_of(*(self._follow(kind, on_change) for kind in KINDS))

    async def _list(self, kind: Kind) -> None:
        self._listed.pop(kind, None)
        bound, objects, cause = kind.bind(self._names), dict[Key, Json](), ""
        for api_version in kind.api_versions:
            of = Ref(api_version, kind.kind, bound.namespace, bound.name)
            try:
                async for page, version in self._kube.pages(
                    of, labels=bound.label_selector, metadata_only=kind.metadata_only, page_size=_PAGE
                ):
                    objects |= {object_key(obj): bound.normalize(obj, api_version) for obj in page}
                    self._listed[kind] = of, version
                break
            except NotFound:
                continue
            except Forbidden as error:
                # Authorization comes before routing, so an absent kind can be forbidden too.
                if await self._kube.serves(api_version, kind.plural):
                    if kind in NEEDED:
                        raise
                    cause = str(error)
                    break
        self.board.replace(kind, objects)
        self._note(kind, cause)

    async def _follow(self, kind: Kind, on_change: Callable[[], None]) -> NoReturn:
        pause = _ABSENT_SECONDS
        while True:
            try:
                if kind not in self._listed:
                    await asyncio.sleep(pause)
                    await self._list(kind)
                    pause = _ABSENT_SECONDS
                else:
                    await self._watch(kind, on_change)
            except KubeError as error:
                self._listed.pop(kind, None)
                pause = _RETRY_SECONDS
                if not isinstance(error, Expired | NotFound):
                    self._note(kind, str(error))
            on_change()

    async def _watch(self, kind: Kind, on_change: Callable[[], None]) -> None:
        bound, (of, version) = kind.bind(self._names), self._listed[kind]
        async with self._kube.watch(
            of,
            since=version,
            seconds=_WATCH_SECONDS,
            silence=_WATCH_SECONDS + 5,
            labels=bound.label_selector,
            metadata_only=kind.metadata_only,
        ) as events:
            async for type_, obj in events:
                self._listed[kind] = of, resource_version_of(obj)
                if type_ != "BOOKMARK":
                    kept = None if type_ == "DELETED" else bound.normalize(obj, of.api_version)
                    self.board.put(kind, object_key(obj), kept)
                    on_change()

    def _note(self, kind: Kind, cause: str) -> None:
        self._unread[kind] = cause
        self.board.set_unread({each: self._unread[each] for each in KINDS if self._unread.get(each)})
