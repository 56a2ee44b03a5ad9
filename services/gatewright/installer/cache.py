"""Whole objects from the API server, read again only when their watch shows another resourceVersion."""

import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from gatewright.installer.observed import Watched
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.objects import Json, Ref, resource_version_of
from gatewright.model.registry.kind import Kind
from gatewright.model.tasks import for_each

T = TypeVar("T")

UNWATCHED_SECONDS = 20
_WORTH_A_LIST = 20


class _Entry(NamedTuple, Generic[T]):
    value: T | None
    resource_version: str
    read_at: float
    denied: str = ""


def _whole(obj: Json, _before: Any) -> Any:
    return obj


class LiveCache(Generic[T]):
    def __init__(self, kube: Kube, watches: Iterable[Kind], keep: Callable[[Json, T | None], T] = _whole) -> None:
        """`watches` are kinds that are bound to this cluster's names.

        `keep` reduces an object to the part that is cached. It is also given what was cached before.
        """
        # For each object, a fingerprint of the differences that our last write did not remove.
        self.settled: dict[Ref, str] = {}
        self._kube, self._keep = kube, keep
        self._entries: dict[Ref, _Entry[T]] = {}
        self._watches: dict[str, list[Kind]] = {}
        for kind in watches:
            self._watches.setdefault(kind.kind, []).append(kind)

    async def read(self, refs: Iterable[Ref], watched: Watched, *, optional: bool = False) -> dict[Ref, T | None]:
        """An optional object that we may not read counts as absent, and shows in `denied`."""
        refs = list(refs)
        stale = [ref for ref in refs if not self._is_fresh(ref, watched)]
        if len(stale) >= _WORTH_A_LIST:
            stale = await self._list_many(stale, watched)
        await for_each(stale, partial(self._fetch, optional=optional))
        return {ref: self._entries[ref].value for ref in refs}

    @property
    def denied(self) -> dict[Ref, str]:
        return {ref: entry.denied for ref, entry in self._entries.items() if entry.denied}

    def put(self, ref: Ref, obj: Json | None) -> None:
        before = self._entries[ref].value if ref in self._entries else None
        self._entries[ref] = _Entry(
            None if obj is None else self._keep(obj, before), resource_version_of(obj), time.monotonic()
        )

    def invalidate(self, ref: Ref | None = None) -> None:
        """Makes the next read fetch that object, or all objects, even if the watches show no change.

        They may be behind.
        """
        for each in [ref] if ref else list(self._entries):
            value = self._entries[each].value if each in self._entries else None
            self._entries[each] = _Entry(value, "?", -UNWATCHED_SECONDS)

    def retain(self, refs: Iterable[Ref]) -> None:
        for ref in self._entries.keys() - refs:
            del self._entries[ref]
            self.settled.pop(ref, None)

    def _is_fresh(self, ref: Ref, watched: Watched) -> bool:
        of_kind = self._watches.get(ref.kind, ())
        watches = [kind for kind in of_kind if kind.namespace in ("", ref.namespace) and kind.name in ("", ref.name)]
        seen = None
        for kind in watches:
            seen = seen or watched[kind.key].get((ref.namespace, ref.name))
        entry = self._entries.get(ref)
        if entry is None:
            # A watch by label cannot tell an absent object from one that lost the label.
            if seen or all(kind.label_selector for kind in watches):
                return False
            self.put(ref, None)
            return True
        if watches and not entry.denied:
            return entry.resource_version == resource_version_of(seen)
        return time.monotonic() - entry.read_at < UNWATCHED_SECONDS

    async def _list_many(self, stale: list[Ref], watched: Watched) -> list[Ref]:
        """Reads many objects of one label in one request, as after an upgrade with many classes. Returns the rest."""
        left = dict.fromkeys(stale)
        for kind in (kind for kinds in self._watches.values() for kind in kinds if kind.label_selector):
            shown = (ref for ref in left if ref.kind == kind.kind and (ref.namespace, ref.name) in watched[kind.key])
            if len(list(shown)) >= _WORTH_A_LIST:
                with suppress(Forbidden):  # The single reads that follow will show which objects are denied.
                    for obj in await self._kube.list_all(kind.ref("", kind.namespace), labels=kind.label_selector):
                        if (ref := Ref.of(obj)) in left:
                            self.put(ref, obj)
                            del left[ref]
        return list(left)

    async def _fetch(self, ref: Ref, *, optional: bool) -> None:
        try:
            self.put(ref, await self._kube.get(ref))
        except Forbidden as error:
            if not optional:
                raise
            self._entries[ref] = _Entry(None, "", time.monotonic(), str(error))
