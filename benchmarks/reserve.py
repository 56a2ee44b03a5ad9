"""Ends a turn before it exhausts the machine's memory."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from benchmarks import usage
from benchmarks.watch import BenchmarkError
from tests.rig.background import repeating

RESERVE_MIB = 5 * 1024
_POLL_SECONDS = 0.25


@contextlib.contextmanager
def keeping_free(mib: float, end_load: Callable[[], None]) -> Iterator[None]:
    """Calls `end_load` from a thread as soon as less than `mib` is available. The block then always fails."""
    short = threading.Event()
    error = BenchmarkError(f"less than {mib:,.0f} MiB of memory is available; free some, or use fewer --clusters")

    def look() -> None:
        if usage.available_mib() < mib:
            short.set()
            end_load()

    if usage.available_mib() < mib:
        raise error
    try:
        with repeating(look, _POLL_SECONDS):
            yield
    finally:
        if short.is_set():
            raise error
