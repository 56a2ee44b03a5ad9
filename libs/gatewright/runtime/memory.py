"""Keeps a long-running process small."""

import asyncio
import ctypes
import importlib
import sys
import time
from typing import NoReturn

from gatewright.model.tasks import until_next_tick

_TRIM_SECONDS = 2
_WORK_SECONDS = 0.1  # of processor time; less frees nothing worth the look
_M_ARENA_MAX = -8


def import_structlog_alone() -> None:
    """It imports rich if it can, for console logs that we never write: 6 MiB in every pod."""
    if "rich" not in sys.modules:
        sys.modules["rich"] = None  # type: ignore[assignment]
        try:
            importlib.import_module("structlog")
        finally:
            del sys.modules["rich"]


async def return_freed_memory() -> NoReturn:
    """glibc keeps what parsing a chart or a large list has freed, in one pool for each thread."""
    libc = ctypes.CDLL(None)
    if not hasattr(libc, "malloc_trim"):
        await asyncio.Event().wait()
    libc.mallopt(_M_ARENA_MAX, 1)
    trimmed_at = 0.0
    while True:
        await asyncio.sleep(until_next_tick(_TRIM_SECONDS))
        if time.process_time() - trimmed_at > _WORK_SECONDS:
            libc.malloc_trim(0)
            trimmed_at = time.process_time()
