"""Saves on the bus which namespace holds each name.

A replica that starts could not work that out, because an object does not say when a name was added to it.
"""

import time

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.bus.leases import Lease
from gatewright.bus.link import Link
from gatewright.bus.reader import Stored
from gatewright.endpoints.inventory import Inventory
from gatewright.model.messages.endpoints import Holders

log = structlog.get_logger()

_RENEW_SECONDS = 600  # the holders are saved again this often, in case the stream has lost them
_ROOM_BYTES = subjects.MAX_MESSAGE_BYTES - 4096


class Memory:
    def __init__(self, bus: Bus, cluster: str, lease: Lease) -> None:
        self._bus, self._cluster, self._lease = bus, cluster, lease
        self._subject = subjects.holders(cluster)
        self._saved: tuple[int, Link | None] | None = None
        self._saved_at = 0.0
        self._trouble = ""

    async def recall(self) -> dict[str, dict[str, int]]:
        stored: list[Stored] = []
        try:
            await self._bus.replay(subjects.STATE, self._subject, stored.append)
        except BusError as error:
            self._warn(f"cannot read them: {error}")
        found = self._bus.decode(self._subject, stored[-1].body, Holders) if stored else None
        return found.data.names if found else {}

    def due(self, inventory: Inventory) -> Holders | None:
        """Returns the holders if a save is due: after a change, or on a new connection, as NATS may have lost them."""
        current = inventory.handovers, self._bus.link if self._bus.connected else None
        if current == self._saved and time.monotonic() - self._saved_at < _RENEW_SECONDS:
            return None
        self._saved, self._saved_at = current, time.monotonic()
        return self._fitted(inventory)

    async def save(self, holders: Holders) -> None:
        self._lease.check()
        try:
            await self._bus.store(self._subject, self._cluster, holders, "a name changed hands")
        except BusError as error:
            self._saved = None
            self._warn(f"cannot write them: {error}")

    def _fitted(self, inventory: Inventory) -> Holders:
        names: dict[str, dict[str, int]] = {}
        room = _ROOM_BYTES
        for name, namespace, rank in inventory.holders():
            room -= len(f'"{name}":{rank},') + (0 if namespace in names else len(namespace) + 6)
            if room < 0:
                self._warn("they are too many for one message, so the newest of those in no conflict are left out")
                break
            names.setdefault(namespace, {})[name] = rank
        return Holders(names=names)

    def _warn(self, trouble: str) -> None:
        if trouble != self._trouble:
            self._trouble = trouble
            log.warning("the holders of host names may not outlast a restart", detail=trouble)
