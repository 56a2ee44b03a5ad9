"""Whole objects from the API server, read again only when their watch shows another version."""

import asyncio
import time
from collections.abc import Callable, Iterable
from typing import Generic, NamedTuple, TypeVar

from gatewright.installer.decide.facts import Watched
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.kind import Kind
from gatewright.model.objects import Json, Ref, version_of

T = TypeVar("T")

UNWATCHED_SECONDS = 20
_AT_ONCE = 8


class _Entry(NamedTuple, Generic[T]):
    value: T | None
    version: str
    read_at: float
    denied: str = ""


class LiveCache(Generic[T]):
    def __init__(self, kube: Kube, watches: Iterable[Kind], keep: Callable[[Json], T]) -> None:
        """`watches` are bound kinds. `keep` cuts an object down to what is held."""
        self._kube, self._keep = kube, keep
        self._entries: dict[Ref, _Entry[T]] = {}
        self._watches: dict[str, list[Kind]] = {}
        for kind in watches:
            self._watches.setdefault(kind.kind, []).append(kind)

    async def read(self, refs: Iterable[Ref], watched: Watched, *, optional: bool = False) -> dict[Ref, T | None]:
        """An optional object that we may not read counts as absent, and shows in `denied`."""
        refs = list(refs)
        stale = [ref for ref in refs if not self._is_fresh(ref, watched)]
        for start in range(0, len(stale), _AT_ONCE):
            batch = stale[start : start + _AT_ONCE]
            for error in await asyncio.gather(*(self._fetch(ref, optional) for ref in batch), return_exceptions=True):
                if error:
                    raise error
        return {ref: self._entries[ref].value for ref in refs}

    @property
    def denied(self) -> dict[Ref, str]:
        return {ref: entry.denied for ref, entry in self._entries.items() if entry.denied}

    def put(self, ref: Ref, obj: Json | None) -> None:
        self._entries[ref] = _Entry(None if obj is None else self._keep(obj), version_of(obj), time.monotonic())

    def doubt(self, ref: Ref | None = None) -> None:
        """Has that object, or all, read again whatever the watches say: they may be behind."""
        for each in [ref] if ref else list(self._entries):
            self._entries[each] = _Entry(None, "?", -UNWATCHED_SECONDS)

    def retain(self, refs: Iterable[Ref]) -> None:
        for ref in self._entries.keys() - refs:
            del self._entries[ref]

    def _is_fresh(self, ref: Ref, watched: Watched) -> bool:
        watches = [kind for kind in self._watches.get(ref.kind, ()) if kind.namespace in ("", ref.namespace)]
        seen = next(filter(None, (watched[kind.key].get((ref.namespace, ref.name)) for kind in watches)), None)
        entry = self._entries.get(ref)
        if entry is None:
            # A watch by label cannot tell an absent object from one that lost the label.
            if seen or all(kind.label_selector for kind in watches):
                return False
            self.put(ref, None)
            return True
        if watches and not entry.denied:
            return entry.version == version_of(seen)
        return time.monotonic() - entry.read_at < UNWATCHED_SECONDS

    async def _fetch(self, ref: Ref, optional: bool) -> None:
        try:
            self.put(ref, await self._kube.get(ref))
        except Forbidden as error:
            if not optional:
                raise
            self._entries[ref] = _Entry(None, "", time.monotonic(), str(error))
