"""One reader's trouble on a connection that others share."""

import asyncio

import pytest
import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of
from gatewright.sandbox.nats_server import NatsServer
from tests.rig import wait_for

DENIED = f"$JS.API.CONSUMER.CREATE.{subjects.HISTORY}.>"


async def test_a_reader_that_is_refused_costs_the_others_neither_their_connection_nor_their_place(tmp_path):
    user = f'{{user: one, password: secret, permissions: {{publish: {{deny: ["{DENIED}"]}}}}}}'
    (tmp_path / "nats.conf").write_text(f"authorization {{users = [{user}]}}\n")
    server = NatsServer(tmp_path, ["--config", str(tmp_path / "nats.conf")])
    server.start()
    bus, synced = Bus(Settings(nats_url=server.url, nats_user="one", nats_password="secret"), "test"), []

    async def meanwhile():
        link = await bus.next_link()
        await asyncio.to_thread(wait_for, lambda: any("permissions violation" in str(line).lower() for line in log))
        assert bus.link is link and synced == [True]

    try:
        with structlog.testing.capture_logs() as log:
            refused = bus.follow(subjects.HISTORY, subjects.history(), print)
            allowed = bus.follow(subjects.REPORTS, subjects.ALL_REPORTS, print, synced.append)
            await first_of(bus.run(), refused, allowed, meanwhile())
    finally:
        server.stop()


async def test_a_stream_deleted_under_an_open_connection_is_made_again(bus):
    client = Bus(Settings(nats_url=bus.url), "installer", owns_streams=True)

    async def meanwhile():
        link = await client.next_link()
        await link.js.delete_stream(subjects.REPORTS)
        with pytest.raises(BusError, match="lost a stream"):
            await client.store_encoded(subjects.report("east"), b"{}")
        await link.closed.wait()
        await client.next_link()
        assert await client.store_encoded(subjects.report("east"), b"{}") == 1

    await first_of(client.run(), meanwhile())


async def test_a_replay_outlasts_the_servers_flow_control(bus):
    async with Bus(Settings(nats_url=bus.url), "installer").once(with_streams=True) as client:
        sequences = [await client.store_encoded(subjects.report(str(n)), bytes(500_000)) for n in range(40)]
        read = []
        await client.replay(subjects.REPORTS, subjects.ALL_REPORTS, lambda stored: read.append(stored.sequence))
    assert read == sequences
