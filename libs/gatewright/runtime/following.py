"""Follows a stream for all clusters, or for some."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import NoReturn

from gatewright.bus.bus import Bus
from gatewright.bus.reader import Stored
from gatewright.model.tasks import stop

Scope = frozenset[str] | None  # the names of clusters; None means all

_STARTING_AT_ONCE = 8


class Following:
    """All clusters take one consumer, which is cheaper than one for each."""

    def __init__(
        self,
        bus: Bus,
        stream: str,
        subjects: Callable[[str | None], Sequence[str]],
        receive: Callable[[Stored], None],
        on_synced: Callable[[str | None], None] = lambda cluster: None,
        *,
        last_seconds: float | None = None,
    ) -> None:
        """`on_synced` hears that the answer of `synced` may have changed, for that cluster or for all."""
        self._follow = partial(bus.follow, stream, receive=receive, last_seconds=last_seconds)
        self._subjects, self._on_synced = subjects, on_synced
        self._wanted: set[str | None] = {None}
        self._behind: dict[str | None, set[str]] = {}  # for each that is being read, the subjects yet to catch up
        self._review = asyncio.Event()

    def narrow(self, scope: Scope) -> None:
        self._wanted = {None} if scope is None else set(scope)
        self._review.set()

    def synced(self, cluster: str | None) -> bool:
        return not self._behind.get(None, True) or not self._behind.get(cluster, True)

    def reads(self, cluster: str) -> bool:
        return any(each in self._wanted or each in self._behind for each in (None, cluster))

    async def run(self) -> NoReturn:
        readers: dict[str | None, list[asyncio.Task[NoReturn]]] = {}
        try:
            while True:
                self._review.clear()
                for task in (task for tasks in readers.values() for task in tasks if task.done()):
                    task.result()
                room = _STARTING_AT_ONCE - sum(map(bool, self._behind.values()))
                for cluster in list(self._wanted - readers.keys())[: max(room, 1 if None in self._wanted else 0)]:
                    readers[cluster] = self._start(cluster)
                # A reader ends only once those that replace it have caught up, so no cluster is ever unread.
                replaced = all(not self._behind.get(cluster, True) for cluster in self._wanted)
                for cluster in readers.keys() - self._wanted:
                    if replaced or (cluster is not None and None not in self._wanted):
                        await stop(readers.pop(cluster))
                        del self._behind[cluster]
                        self._on_synced(cluster)
                await self._review.wait()
        finally:
            await stop([task for tasks in readers.values() for task in tasks])
            self._behind.clear()

    def _start(self, cluster: str | None) -> list[asyncio.Task[NoReturn]]:
        self._behind[cluster] = set(self._subjects(cluster))
        tasks = [
            asyncio.create_task(self._follow(subject, on_synced=partial(self._note, cluster, subject)), name=subject)
            for subject in self._subjects(cluster)
        ]
        for task in tasks:
            task.add_done_callback(lambda _: self._review.set())
        return tasks

    def _note(self, cluster: str | None, subject: str, synced: bool) -> None:
        (self._behind[cluster].discard if synced else self._behind[cluster].add)(subject)
        self._review.set()
        self._on_synced(cluster)
