"""Tells one NATS from another, by the moment at which its history stream was made."""

import asyncio
from contextlib import suppress
from typing import NoReturn

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.model.objects import digest


class BusIdentity:
    def __init__(self, bus: Bus) -> None:
        self.known: set[str] = set()  # all that this process has met, since a wipe makes a new one
        self._bus = bus

    async def current(self) -> str:
        await self._bus.next_link()
        identity = digest((await self._bus.info(subjects.HISTORY)).created)[:12]
        self.known.add(identity)
        return identity

    async def follow(self) -> NoReturn:
        """So that a standby knows them too."""
        while True:
            with suppress(BusError):
                link = await self._bus.next_link()
                await self.current()
                await link.closed.wait()
            await asyncio.sleep(1)
