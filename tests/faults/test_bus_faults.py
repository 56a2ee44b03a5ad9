"""NATS goes away in every way that it can, while the cluster changes."""

import time

from tests.faults.world import leads
from tests.rig import stays, wait_for
from tests.rig.release import MESH_CONFIG

CLIENT_PATIENCE_SECONDS = 122  # by default nats-py gives up after 60 attempts, 2 s apart


def wait_cut_off(world):
    for service in world.services.values():
        wait_for(lambda service=service: service.metric("gatewright_bus_connected") == 0)


def test_nats_restarted(running):
    with running.fault("NATS killed and restarted"):
        running.bus.kill()
        running.disturb()
        running.start_clock()
        running.bus.start()


def test_nats_wiped(running):
    with running.fault("NATS wiped"):
        running.bus.kill()
        running.disturb()
        running.start_clock()
        running.bus.wipe()


def test_an_empty_bus_is_not_taken_for_an_empty_cluster(running):
    watcher, mark = running.services["watcher-gateways"], running.cluster.audit.mark()
    with running.fault("NATS wiped while a watcher is down, from the watcher's start"):
        watcher.stop()
        running.bus.wipe()
        running.cluster.wait_condition("ControllerReady", "False", "WaitingForInputs", of=running.classes[0])
        assert running.cluster.audit.writes(mark, "installer") == []
        running.start_clock()
        watcher.restart(wait=False)


def test_nats_frozen(running):
    with running.fault("NATS frozen until every service had given up on it"):
        running.bus.freeze()
        try:
            running.disturb()
            wait_cut_off(running)
        finally:
            running.bus.thaw()


def test_nats_away_for_longer_than_the_clients_patience(running):
    with running.fault(f"NATS away for over {CLIENT_PATIENCE_SECONDS} s"):
        running.bus.stop()
        try:
            wait_cut_off(running)
            wait_for(lambda: not any(map(leads, running.services.values())))
            mark = running.cluster.audit.mark()
            running.disturb()
            time.sleep(CLIENT_PATIENCE_SECONDS)
            stays(lambda: running.cluster.get(*MESH_CONFIG) is None)
            assert running.cluster.audit.writes(mark) == []
            for service in running.services.values():
                assert (service.http("/healthz")[0], service.http("/readyz")[0]) == (200, 503)
        finally:
            running.start_clock()
            running.bus.start()


def test_no_service_crashed_or_logged_a_traceback(running):
    for service in running.services.values():
        assert service.alive
        assert service.metric("gatewright_task_failures_total") == 0
        assert "Traceback" not in service.output()
