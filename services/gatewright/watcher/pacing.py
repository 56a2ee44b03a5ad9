"""Starts a fleet's watches a few clusters at a time, and spaces out its heartbeats.

Thousands of TLS handshakes at once would stall the event loop past a lease's term, and a standby would take over.
"""

import asyncio
from collections.abc import Iterable

from gatewright.model.tasks import first_of
from gatewright.watcher.feed import Feed
from gatewright.watcher.watch import Watch

_AT_ONCE = 3
_LONGEST_TURN_POLLS = 50  # about a second, so that a cluster that does not answer holds up no other
_CLUSTERS_AT_FULL_PACE = 25
_SLOWEST_PACE = 6

_turns = asyncio.Semaphore(_AT_ONCE)  # for all groups of the process


def heartbeat_factor(clusters: int) -> float:
    """Heartbeats are most of what an idle fleet costs. Changes and failing watches do not wait for one."""
    return min(max(1, clusters / _CLUSTERS_AT_FULL_PACE), _SLOWEST_PACE)


async def run_in_turn(feed: Feed, watches: Iterable[Watch]) -> None:
    """Runs the watches for ever, once few enough other clusters are making their first lists."""
    began = asyncio.Event()

    async def hold_turn() -> None:
        async with _turns:
            began.set()
            await feed.until_listed(_LONGEST_TURN_POLLS)
        await asyncio.Event().wait()

    async def run(watch: Watch) -> None:
        await began.wait()
        await watch.run()

    await first_of(hold_turn(), *map(run, watches))
