"""A NATS cluster of three loses a node."""

import asyncio
import time

import orjson
import pytest

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.members import Members
from gatewright.model.messages.reports import Member
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from tests.faults.world import PATIENCE, RECOVERIES
from tests.rig import wait_for
from tests.rig.release import MESH_CONFIG

WRITE_UNDER_WAY = 10164  # NATS's code for a compare-and-set that meets one that is still being copied


def all_copies_are_current(bus):
    """Only a stream's leader knows."""
    current = set()
    for node, server in enumerate(bus.nodes):
        for account in bus.monitor("/jsz?streams=true", node)["account_details"] if server.server else ():
            for stream in account["stream_detail"]:
                replicas = stream["cluster"].get("replicas", [])
                if stream["cluster"].get("leader") == f"n{node}" and [r["current"] for r in replicas] == [True] * 2:
                    current.add(stream["name"])
    return len(current) == 4


def lose(world, node):
    with world.fault("one NATS node of three killed, from the kill to the end of a Helm run"):
        world.start_clock()
        killed = time.monotonic()
        world.bus.kill(node)
        world.disturb()
        wait_for(lambda: world.cluster.get(*MESH_CONFIG), "a repair", timeout=PATIENCE)
        RECOVERIES.append(("one NATS node of three killed, from the kill to a repair", time.monotonic() - killed))


def test_each_node_of_three_can_be_lost(bus_cluster, world):
    world.start(nats_replicas=3)
    world.install()

    leader = bus_cluster.leader()
    for node in sorted(range(3), key=lambda node: node != leader):
        wait_for(lambda: all_copies_are_current(bus_cluster))
        lose(world, node)
        bus_cluster.start(node)


def test_services_start_while_a_node_is_down_without_giving_up_their_connections(bus_cluster, world):
    """NATS places about a third of their consumers on that node."""
    world.start(nats_replicas=3)
    world.install()
    wait_for(lambda: all_copies_are_current(bus_cluster))
    lose(world, next(node for node in range(3) if node != bus_cluster.leader()))

    late = [world.mesh.serve(name, nats_replicas=3) for name in ("installer", "status", "console")]
    assert not [entry for service in late for entry in service.logs() if "cannot read" in entry.get("error", "")]


async def test_of_racing_claims_on_a_replicated_key_one_wins_and_the_others_merely_lose(bus_cluster):
    bus, codes = Bus(Settings(nats_url=bus_cluster.url, nats_replicas=3), "installer", owns_streams=True), set()
    member = Member(service="installer", identity="one", term=60)
    members, running = Members(bus, 60, lambda: member, print), asyncio.create_task(bus.run())

    async def overhear(answer):
        codes.add(orjson.loads(answer.data or b"{}").get("error", {}).get("err_code"))

    try:
        link = await bus.next_link()
        await asyncio.to_thread(wait_for, lambda: all_copies_are_current(bus_cluster))
        async with link.subscribed("_INBOX.>", overhear):
            for cluster in map(str, range(10)):
                claims = (members.swap(subjects.lease_key("installer", cluster), 0, member) for _ in range(20))
                assert (await asyncio.gather(*claims)).count(None) == 19
        if (version := link.client.connected_server_version).major == 2 and version.minor < 11:
            pytest.skip("one claim won each race, but only NATS 2.11 and later answer that a write is under way")
        assert WRITE_UNDER_WAY in codes
    finally:
        await stop([running])
