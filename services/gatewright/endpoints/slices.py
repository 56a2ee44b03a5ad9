"""Runs long work on the event loop without holding up its other tasks."""

import asyncio
import time
from collections.abc import Iterable

_SLICE_SECONDS = 0.002


async def run_in_slices(steps: Iterable[None]) -> None:
    """Runs all the steps, and lets other tasks have a turn every few milliseconds."""
    began = time.monotonic()
    for _ in steps:
        if time.monotonic() - began > _SLICE_SECONDS:
            await asyncio.sleep(0)
            began = time.monotonic()
