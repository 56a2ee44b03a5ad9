"""Acting on many things at once."""

import asyncio

import pytest

from gatewright.model.tasks import for_each


@pytest.mark.parametrize("count", [0, 1, 2, 50])
async def test_each_item_is_acted_on_once_and_only_a_few_at_a_time(count):
    running, done, most = set(), [], 0

    async def act(item):
        nonlocal most
        running.add(item)
        most = max(most, len(running))
        await asyncio.sleep(0)
        running.remove(item)
        done.append(item)

    await for_each(range(count), act)
    assert (sorted(done), most) == (list(range(count)), min(count, 8))


async def test_a_failure_begins_no_more_and_leaves_nothing_running():
    begun, ended = [], []

    async def act(item):
        begun.append(item)
        for _ in range(item + 1):
            await asyncio.sleep(0)
        ended.append(item)
        if item < 2:
            raise LookupError(item)

    with pytest.raises(LookupError, match="0"):
        await for_each(range(50), act)
    assert begun == ended == list(range(8))
