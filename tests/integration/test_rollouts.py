# ruff: noqa: F811
"""Rollouts on a real API server with its real controllers and Helm. The kubelet, istiod and the proxies are played."""

import json

import pytest

from tests.rig import played_pods, rollouts, wait_for
from tests.rig.gateways import APPS, plan_for
from tests.rig.release import helm_values
from tests.rig.rollout_scene import LOUDER, scene  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_good_change_is_planned_approved_and_ends_though_the_installer_and_the_bus_are_lost(
    cluster, mesh, bus, scene
):
    assert "has had no rollout" in scene.rollout("status")
    plan, _ = plan_for(mesh, **scene.spec(LOUDER, approval="Manual"))
    foreseen = [each["phase"] for each in plan["stages"]]
    assert foreseen == ["Rehearsing", "AwaitingApproval", "Pausing", "UpgradingIstiod", "MovingGateways"]
    before = scene.proxies()
    scene.ask(LOUDER, approval="Manual")
    for phase in foreseen:
        scene.reach(phase)
        scene.process.kill()
        bus.wipe()
        if phase == "AwaitingApproval":
            assert len(cluster.helm_revisions()) == 1 and scene.proxies() == before
            scene.rollout("approve")
        scene.process.restart(wait=False)
    scene.outcome("Ready")
    assert rollouts.left_behind(cluster) == []
    wait_for(lambda: list(scene.proxies().values()) == ["info", "info"])
    shown = json.loads(scene.rollout("status", "-o", "json"))["rollout"]
    assert (shown["phase"], shown["counts"]) == ("Done", {"Moved": 2})
    wait_for(lambda: scene.process.json("/api/v1/clusters/kubernetes")["rollout"] == shown)
    assert scene.process.metric("gatewright_rollouts_total", outcome="done") == 1
    assert "no rollout is under way" in scene.rollout("pause", code=1)


def test_a_refusal_names_the_loss_everywhere_and_an_approval_lets_it_through(cluster, mesh, scene):
    loss = "a.example.com on Gateway apps/a would lose its listener"
    scene.ask(played_pods.HIDING)
    assert loss in scene.outcome("UpgradeHeld") and loss in scene.rollout("status", "--watch", code=3)
    history = mesh.run("history", http=f"127.0.0.1:{scene.process.port}").stdout
    assert loss in history and "/data/rollout" not in history
    assert len(cluster.helm_revisions()) == 1 and rollouts.left_behind(cluster) == []

    assert f"Accepted: {loss}" in scene.rollout("approve")
    scene.reach("Done")
    assert helm_values(cluster)["meshConfig"]["discoverySelectors"]

    scene.ask(played_pods.UNREADABLE)
    assert "meshConfig.accessLogEncoding" in scene.outcome("UpgradeHeld")
    assert "an approval cannot mend this" in scene.rollout("approve", code=1)


def test_a_rehearsal_without_room_waits_and_says_why(cluster, scene):
    quota = {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full", "namespace": APPS}}
    cluster.create(quota | {"spec": {"hard": {"pods": "2"}}})
    cluster.set_status("v1", "ResourceQuota", APPS, "full", {"hard": {"pods": "2"}, "used": {"pods": "2"}})
    scene.ask({"meshConfig": {"connectTimeout": "7s"}})
    assert "exceeded quota" in scene.outcome("RehearsalBlocked", progressing="True")
    assert len(cluster.helm_revisions()) == 1
    cluster.delete("v1", "ResourceQuota", APPS, "full")
    scene.outcome("Ready")


def test_abort_goes_back_with_the_installer_and_without_it_and_leave_releases_too(cluster, mesh, scene):
    before, good = scene.proxies(), helm_values(cluster)

    def pause_in_mid_rollout():
        scene.reach("UpgradingIstiod")
        scene.rollout("pause")
        scene.reach("MovingGateways")
        wait_for(lambda: scene.process.metric("gatewright_rollout_gateways", stage="Paused") == 2)
        assert len(rollouts.paused(cluster)) == 2 and helm_values(cluster) != good
        mark = cluster.list("apps/v1", "Deployment", APPS)[0]["metadata"]["annotations"]["gatewright.dev/rollout"]
        assert json.loads(mark)["template"] not in scene.process.http("/api/v1/clusters/kubernetes/snapshot")[1]

    scene.ask(LOUDER)
    for down in (False, True):
        pause_in_mid_rollout()
        if down:
            scene.process.kill()
        assert "nothing is paused" in scene.rollout("abort")
        assert (rollouts.left_behind(cluster), helm_values(cluster), scene.proxies()) == ([], good, before)
        if down:
            scene.process.restart()
        assert "an admin aborted it" in scene.outcome("UpgradeHeld")
        assert "again" in scene.rollout("restart")
    pause_in_mid_rollout()
    assert "(paused)" in scene.rollout("status", "--watch")
    scene.process.kill()
    assert "was not finished" in mesh.run("leave").stdout and rollouts.left_behind(cluster) == []
