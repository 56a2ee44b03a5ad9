"""Writers of the state stream have the installer remove their messages."""

import asyncio
import contextlib

import pytest

from gatewright.bus import subjects
from gatewright.bus.bus import Bus, Purge
from gatewright.bus.errors import BusError, NoResponder
from gatewright.model.messages.events import Resync
from gatewright.model.settings import Settings

ONE, TWO = (subjects.change("routes", "east", "ingress", "shop", name) for name in ("one", "two"))
OTHER_CLUSTER = subjects.change("routes", "west", "ingress", "shop", "one")
OTHER_GROUP = subjects.marker("gateways", "east")


@pytest.fixture
async def watcher(bus):
    installer = Bus(Settings(nats_url=bus.url), "installer", owns_streams=True)
    running = asyncio.create_task(installer.run())
    await installer.next_link()
    async with Bus(Settings(nats_url=bus.url), "watcher-routes").once() as client:
        while True:
            with contextlib.suppress(NoResponder):
                await client.purge(ONE, 1)
                break
        yield client
    running.cancel()
    await asyncio.wait([running])


async def store(client, *names):
    return [await client.store(subject, "east", Resync(epochs={}), "a test") for subject in names]


def held(bus):
    return [message.subject for message in bus.messages("gatewright.state.>")]


async def test_a_purge_takes_only_what_matches(bus, watcher):
    *_, last = await store(watcher, OTHER_GROUP, OTHER_CLUSTER, ONE, TWO)
    await watcher.purge(ONE, last + 1)
    assert held(bus) == [OTHER_GROUP, OTHER_CLUSTER, TWO]
    assert await watcher.stored_subjects(subjects.STATE, subjects.state("routes", "east")) == [TWO]
    await watcher.purge(subjects.state("routes", "east"), last + 1)
    assert held(bus) == [OTHER_GROUP, OTHER_CLUSTER]
    assert await watcher.stored_subjects(subjects.STATE, subjects.state("routes", "east")) == []


async def test_a_purge_spares_what_was_stored_since(bus, watcher):
    first, second, _ = await store(watcher, ONE, TWO, ONE)
    for before in (0, first, first + 1, second):
        await watcher.purge(subjects.state("routes", "east"), before)
        assert held(bus) == [TWO, ONE]
    await watcher.purge(subjects.state("routes", "east"), second + 1)
    assert held(bus) == [ONE]


@pytest.mark.parametrize("subject", [OTHER_GROUP, "gatewright.state.*.east.>", ">", ""])
async def test_a_group_cannot_have_anothers_messages_removed(bus, watcher, subject):
    [last] = await store(watcher, OTHER_GROUP)
    with pytest.raises(BusError, match="only its own"):
        await watcher.ask(subjects.purge("routes"), "", Purge(subject=subject, before=last + 1), Purge)
    assert held(bus) == [OTHER_GROUP]
