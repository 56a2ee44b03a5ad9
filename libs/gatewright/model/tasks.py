"""Waiting, racing and backing off, written once."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")

_AT_ONCE = 8


class Backoff:
    """Doubling pauses with jitter."""

    def __init__(self, first: float, longest: float) -> None:
        self._first, self._longest = first, longest
        self._next = first

    def reset(self) -> None:
        self._next = self._first

    def pause(self) -> float:
        pause, self._next = self._next, min(self._next * 2, self._longest)
        return pause * random.uniform(0.8, 1)


def until_next_tick(period: float, after: float | None = None) -> float:
    """Seconds to the next multiple of a period. Timers that keep to it share one wake-up, their main cost."""
    now = time.monotonic()
    # The loop rounds to milliseconds and may wake just before a tick, which must not count as one more.
    return (((now if after is None else after) + 0.01) // period + 1) * period - now


async def wait_up_to(event: asyncio.Event, seconds: float | None) -> bool:
    """Whether the event was set in time."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
    return event.is_set()


async def for_each(items: Sequence[T], act: Callable[[T], Awaitable[object]]) -> None:
    """Acts on a few at a time. After a failure no more are begun, and it is raised once the others have ended."""
    queue, failures = iter(items), list[Exception]()

    async def work() -> None:
        try:
            for item in queue:
                if not failures:
                    await act(item)
        except Exception as error:
            failures.append(error)

    if len(items) > 1:
        await asyncio.gather(*(work() for _ in items[:_AT_ONCE]))
    elif items:  # without a task, which a repair would wait for
        await work()
    if failures:
        raise failures[0]


async def read_ahead(items: AsyncIterator[T]) -> AsyncGenerator[T, None]:
    """Asks for each next item while the caller works on the last one. No item may be None."""

    async def fetch() -> T | None:
        return await anext(items, None)

    coming = asyncio.create_task(fetch())
    try:
        while (item := await coming) is not None:
            coming = asyncio.create_task(fetch())
            await asyncio.sleep(0)  # lets the request go out, since the caller may not pause
            yield item
    finally:
        await stop([coming])
        if not coming.cancelled():
            coming.exception()  # the caller has left, so a failure is of no interest


async def stop(tasks: Iterable[asyncio.Task[Any]]) -> None:
    """Cancels tasks and waits until they have cleaned up, even if the caller is cancelled meanwhile."""
    running = [task for task in tasks if task.cancel()]
    interrupted = False
    while not all(task.done() for task in running):
        try:
            await asyncio.wait(running)
        except asyncio.CancelledError:
            interrupted = True
    for task in running:
        if not task.cancelled():
            task.exception()  # what fails while being stopped is of no further interest
    if interrupted:
        raise asyncio.CancelledError


async def first_of(*work: Coroutine[Any, Any, Any]) -> None:
    """Runs all until one ends, stops the others, and raises what that one raised."""
    tasks = [asyncio.create_task(each, name=getattr(each, "__qualname__", None)) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        await stop(tasks)
    for error in [task.exception() for task in done if not task.cancelled()]:
        if error:
            raise error
