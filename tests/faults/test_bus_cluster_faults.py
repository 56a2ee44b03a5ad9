"""A NATS cluster of three loses a node."""

from tests.rig import wait_for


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


def test_each_node_of_three_can_be_lost(bus_cluster, world):
    world.start(nats_replicas=3)
    world.install()

    leader = bus_cluster.leader()
    for node in sorted(range(3), key=lambda node: node != leader):
        wait_for(lambda: all_copies_are_current(bus_cluster))
        with world.fault("one NATS node of three killed, from the kill"):
            world.start_clock()
            bus_cluster.kill(node)
            world.disturb()
        bus_cluster.start(node)


def test_services_start_while_a_node_is_down_without_giving_up_their_connections(bus_cluster, world):
    """NATS places about a third of their consumers on that node."""
    world.start(nats_replicas=3)
    world.install()
    wait_for(lambda: all_copies_are_current(bus_cluster))
    with world.fault("one NATS node of three killed, from the kill"):
        world.start_clock()
        bus_cluster.kill(next(node for node in range(3) if node != bus_cluster.leader()))
        world.disturb()

    late = [world.mesh.serve(name, nats_replicas=3) for name in ("installer", "status", "console")]
    assert not [entry for service in late for entry in service.logs() if "cannot read" in entry.get("error", "")]
