"""Where nats-py falls short, each beside what the bus does instead. When one of these fails, some code can go."""

import asyncio
import contextlib

import nats
import pytest

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, Refused
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from tests.rig import wait_for

REPORT = subjects.report("east")


@pytest.fixture
async def ours(bus):
    client = Bus(Settings(nats_url=bus.url), "installer", owns_streams=True)
    running = asyncio.create_task(client.run())
    await client.next_link()
    yield client
    await stop([running])


@pytest.fixture
async def theirs(bus):
    client = await nats.connect(bus.url, allow_reconnect=False)
    yield client
    with contextlib.suppress(OSError):
        await client.close()


async def until(condition):
    await asyncio.to_thread(wait_for, condition)


@contextlib.asynccontextmanager
async def following(ours, receive=print, synced=print):
    task = asyncio.create_task(ours.follow(subjects.REPORTS, subjects.ALL_REPORTS, receive, synced))
    try:
        yield
    finally:
        await stop([task])


async def ordered(client, receive, heartbeat):
    options = {"stream": subjects.REPORTS, "ordered_consumer": True, "idle_heartbeat": heartbeat}
    return await client.jetstream().subscribe(subjects.ALL_REPORTS, cb=receive, **options)


@pytest.mark.slow
async def test_an_ordered_consumer_misses_what_a_new_stream_holds(ours, theirs):
    """It goes on from its old sequence, and tells nobody."""
    heard, read, js = [], [], theirs.jetstream()

    async def hear(message):
        heard.append(message.data)

    await js.publish(REPORT, b"old")
    await ordered(theirs, hear, 1)
    async with following(ours, lambda stored: read.append(stored.body)):
        await until(lambda: heard == read == [b"old"])
        config = (await js.stream_info(subjects.REPORTS)).config
        await js.delete_stream(subjects.REPORTS)
        await js.add_stream(config)
        await js.publish(subjects.report("west"), b"first")
        await js.publish(REPORT, b"second")
        await until(lambda: b"second" in heard and b"second" in read)
    assert (heard, read) == ([b"old", b"second"], [b"old", b"first", b"second"])


async def test_an_idle_ordered_consumer_polls(ours, theirs, monkeypatch):
    """Four times a second, and a process has hundreds."""
    loop, synced, timers = asyncio.get_running_loop(), [], []

    async def timers_set_in_a_second():
        with monkeypatch.context() as patched:
            call_at = loop.call_at
            patched.setattr(loop, "call_at", lambda *args, **more: timers.append(1) or call_at(*args, **more))
            timers.clear()
            await asyncio.sleep(1)
        return len(timers)

    async with contextlib.AsyncExitStack() as readers:
        for _ in range(50):
            await readers.enter_async_context(following(ours, synced=synced.append))
        await until(lambda: synced.count(True) == 50)
        assert await timers_set_in_a_second() < 60  # at most one heartbeat each
    subscriptions = [await ordered(theirs, asyncio.Queue().put, 6) for _ in range(50)]
    assert await timers_set_in_a_second() >= 100
    for subscription in subscriptions:
        await subscription.unsubscribe()


async def test_the_client_lets_a_request_wait_on_a_closed_connection(bus, ours):
    link = ours.link
    questions = await link.client.subscribe("silence")
    plain = asyncio.create_task(link.client.request("silence", timeout=600))
    wrapped = asyncio.create_task(link.call(link.client.request("silence", timeout=600), None))
    for _ in range(2):
        await questions.next_msg(30)
    bus.kill()
    with pytest.raises(BusError):
        await wrapped
    assert not (await asyncio.wait([plain], timeout=0.2))[0]
    await stop([plain])


@pytest.mark.parametrize("wrapped", [False, True])
async def test_the_client_swallows_a_cancellation_while_it_flushes(bus, ours, wrapped):
    link, sent = ours.link, []

    async def flood():
        while not asyncio.current_task().cancelling():
            publish = link.client.publish("nobody", bytes(subjects.MAX_MESSAGE_BYTES))
            sent.append(await (link.call(publish, None) if wrapped else publish))

    bus.freeze()
    try:
        flooding, before = asyncio.create_task(flood()), -1
        while before < (before := len(sent)):  # until the socket is full
            await asyncio.sleep(0.2)
        await stop([flooding])
    finally:
        bus.thaw()
    assert flooding.cancelled() == wrapped


async def test_any_writer_can_empty_the_clients_own_bucket(ours, theirs):
    js, everything = theirs.jetstream(), {"Nats-Rollup": "all"}
    bucket = await js.create_key_value(bucket="theirs")
    await bucket.put("installer.cluster.east", b"held")
    await js.publish("$KV.theirs.status.member.one", headers=everything)
    assert await bucket.keys() == ["status.member.one"]
    with pytest.raises(Refused, match="rollup not permitted"):
        await ours.store_encoded(subjects.member_key("status", "one"), b"", everything)
