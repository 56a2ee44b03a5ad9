"""Removes from the state stream the clusters that have left the fleet, also while nothing of ours ran."""

import asyncio
import time
from collections.abc import Callable
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.reader import Stored
from gatewright.model.messages.events import Marker
from gatewright.model.messages.snapshot import MISSED_HEARTBEATS
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.model.tasks import wait_up_to
from gatewright.runtime.cluster import Cluster

log = structlog.get_logger()

_LOOK_SECONDS = 3600
_WITNESS = INSTALLATION.watcher  # its markers say which clusters the stream has, so they are removed last


async def clear_departed(bus: Bus, local: Cluster, left: asyncio.Event, heartbeat: float) -> NoReturn:
    def is_member(name: str) -> bool:
        return name == local.name or local.snapshot.get(INSTALLATION, name) is not None

    while True:
        left.clear()
        await asyncio.sleep((MISSED_HEARTBEATS + 1) * heartbeat)  # gives the cluster's watchers time to stop
        if not local.waiting_for(INSTALLATION) and await _clear(bus, is_member):
            await wait_up_to(left, _LOOK_SECONDS)


async def _clear(bus: Bus, is_member: Callable[[str], bool]) -> bool:
    """False while a watcher still reports on a cluster that has left."""
    markers: list[Stored] = []
    await bus.replay(subjects.STATE, subjects.marker(_WITNESS), markers.append)
    done = True
    for stored in markers:
        envelope = bus.decode(stored.subject, stored.body, Marker)
        if not envelope or stored.subject != subjects.marker(_WITNESS, envelope.cluster) or is_member(envelope.cluster):
            continue
        if time.time() - stored.stored_at < MISSED_HEARTBEATS * envelope.data.interval:
            done = False
            continue
        for group in sorted(subjects.STATE_GROUPS, key=lambda group: group == _WITNESS):
            await bus.purge(subjects.state(group, envelope.cluster), markers[-1].sequence + 1)
        log.info("removed a departed cluster from the bus", departed=envelope.cluster)
    return done
