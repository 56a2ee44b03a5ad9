"""The watcher asks for a list's next page while it publishes the last one."""

import asyncio
from contextlib import aclosing

import pytest

from gatewright.model.tasks import read_ahead


async def test_one_page_is_asked_for_ahead_and_a_failure_comes_in_its_turn():
    asked, seen = [], []

    async def pages():
        for number in range(3):
            asked.append(number)
            yield number
        raise OSError("cut off")

    with pytest.raises(OSError, match="cut off"):
        async for page in read_ahead(pages()):
            seen.append((page, asked[-1]))
    assert seen == [(0, 1), (1, 2), (2, 2)]


async def test_a_reader_that_leaves_ends_the_request_under_way():
    ended = []

    async def pages():
        yield 0
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(True)

    async with aclosing(read_ahead(pages())) as ahead:
        assert await anext(ahead) == 0
    assert ended
