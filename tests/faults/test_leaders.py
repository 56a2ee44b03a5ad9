"""A leader freezes, crashes or is told to stop, beside a standby."""

import signal
import time
from datetime import datetime
from functools import partial

import pytest

from tests.faults import world
from tests.faults.world import RECOVERIES, leader_first, leads
from tests.rig import stays, wait_for
from tests.rig.proxy import ApiProxy


@pytest.mark.parametrize("name", ["installer", "status"])
def test_a_thawed_leader_starts_no_write(running, name):
    cluster, old = running.cluster, running.services[name]
    with ApiProxy(cluster) as proxy:
        # The standby may not write for now, so the work is still there to tempt the old leader.
        refusal = proxy.refuse(500, "^(POST|PUT|PATCH|DELETE) ")
        env = {"KUBECONFIG": proxy.kubeconfig(f"{name}-2")}
        standby = running.mesh.serve(name, env=env, lease_seconds=60)
        with running.fault(None):
            old.freeze()
            try:
                running.disturb()
                wait_for(lambda: leads(standby) and refusal.given)
            finally:
                mark = cluster.audit.mark()
                old.thaw()
            wait_for(lambda: old.ready and not leads(old))
            stays(lambda: not cluster.audit.writes(mark, name), 2)
            proxy.stop_refusing()
        assert cluster.audit.writes(mark, name) == []
        assert cluster.audit.writes(mark, f"{name}-2")
        standby.stop()
    wait_for(lambda: leads(old))


def test_a_thawed_watcher_publishes_nothing(running):
    old = running.services["watcher-gateways"]
    standby = running.mesh.serve("watcher-gateways", user="watcher-gateways-2", lease_seconds=60)
    with running.fault("a watcher frozen beside a standby, from the freeze"):
        running.start_clock()
        old.freeze()
        passing = running.add_class()
    with running.fault(None):
        running.remove_class(passing)

    def publishers():
        return {
            message.json()["id"].partition("-")[0] for message in running.bus.messages("gatewright.state.gateways.>")
        }

    before = publishers()
    with running.fault(None):
        old.thaw()  # its watch still has the class's creation to deliver
        wait_for(lambda: old.ready and not leads(old))
    assert len(before) == 1
    assert publishers() == before
    standby.stop()


def began_to_lead(service, after):
    times = (datetime.fromisoformat(line["time"]).timestamp() for line in service.logs() if line["event"] == "leading")
    return next((began for began in times if began >= after), None)


@pytest.mark.parametrize("name", ["installer", "status", "watcher-operands"])
def test_a_standby_takes_over_after_a_crash_and_after_sigterm(running, name):
    replicas = running.services[name], running.mesh.serve(name, user=f"{name}-2")
    for number in (signal.SIGKILL, signal.SIGTERM):
        leader, standby = leader_first(*replicas)
        with running.fault(None):
            sent = time.time()
            leader.process.send(number)
            running.disturb()
        assert leader.process.wait() == (0 if number == signal.SIGTERM else -number)
        led = wait_for(partial(began_to_lead, standby, sent), "the standby to say that it leads")
        RECOVERIES.append((f"{name}: {number.name} until the standby leads", led - sent))
        leader.restart()
    replicas[1].stop()


def test_the_checks_notice_a_watcher_of_operands_that_never_came_back(running, monkeypatch):
    watcher = running.services["watcher-operands"]
    with running.fault(None):
        watcher.restart(heartbeat_seconds=60)  # so that the installer goes on believing it
    monkeypatch.setattr(world, "REPAIR_PATIENCE", 2)
    with pytest.raises(AssertionError, match="a repair that only a watch can prompt"), running.fault(None):
        watcher.kill()
        running.disturb()
    with running.fault(None):
        watcher.restart(wait=False, heartbeat_seconds=None)
