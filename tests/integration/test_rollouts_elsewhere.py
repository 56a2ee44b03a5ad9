# ruff: noqa: F811
"""Rollouts on a hosted cluster, in OLM mode, and on the console's page."""

from pathlib import Path

import pytest
from playwright.sync_api import expect

from gatewright.model.names import Names
from gatewright.sandbox import olm_part
from tests.integration.test_console_page import CHROMIUM, browser  # noqa: F401
from tests.rig import played_pods, rollouts, wait_for
from tests.rig.played_node import played_node
from tests.rig.rollout_scene import LOUDER, MINUTES, Scene, scene  # noqa: F401

pytestmark = pytest.mark.slow


def test_a_hosted_cluster_is_rolled_out_under_its_own_account(cluster, new_cluster, mesh):
    edge = new_cluster()
    cluster.install_crds("installation")
    cluster.make_namespace("gatewright-system")
    edge.kubectl("apply", "-f", Path(__file__).parents[2] / "deploy/hosted-account.yaml")
    token = edge.service_account_token("kube-system", "gatewright-hosted")
    kubeconfig = edge.kubeconfig("guest", credentials={"token": token}).read_text()
    metadata = {"name": "edge", "namespace": "gatewright-system"}
    cluster.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {"kubeconfig": kubeconfig}}
    )
    with played_node(edge):
        mesh.serve()
        scene = Scene(edge, cluster, mesh, "edge", kubeconfigSecretRef={"name": "edge"}).serve()
        before = scene.proxies()
        scene.ask(played_pods.EXITING_PROXY)
        assert "a new proxy of Gateway apps/a exits with code 255" in scene.outcome("UpgradeHeld")
        assert scene.proxies() == before
        scene.ask()
        scene.outcome("Ready")
        assert "restarted" in scene.rollout("restart")
        scene.reach("Done")
        wait_for(lambda: not scene.proxies().keys() & before.keys())
        assert rollouts.left_behind(edge) == []

        # An Installation that goes in the midst of a rollout leaves nothing paused.
        scene.ask(LOUDER, soak="1h")
        scene.reach("MovingGateways")
        cluster.patch(*scene.at, {"spec": {"deletionPolicy": "Orphan"}})
        cluster.delete(*scene.at)
        cluster.wait_gone(*scene.at)
        assert rollouts.left_behind(edge) == []


def test_in_olm_mode_the_gateways_still_move_one_by_one_and_a_failure_halts(cluster, mesh):
    cluster.install_crds("installation", "olm")
    olm_part.prepare(cluster, Names())
    with played_node(cluster, also=lambda: olm_part.play(cluster, Names())):
        mesh.serve(mode="olm")
        scene = Scene(cluster, cluster, mesh).serve()
        before = scene.proxies()
        scene.ask(played_pods.EXITING_PROXY)
        said = scene.outcome("RolloutHalted")
        assert "No second istiod rehearses it" in said and "apps/a exits with code 255" in said
        assert len(rollouts.paused(cluster)) == 2 and "cannot go back" in scene.rollout("abort", code=1)
        assert scene.proxies() == before

        scene.ask(LOUDER)
        scene.outcome("Ready")
        assert rollouts.left_behind(cluster) == []
        wait_for(lambda: list(scene.proxies().values()) == ["info", "info"])


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH: apt-get install chromium")
def test_the_page_shows_the_rollout_gateway_by_gateway(scene, browser):
    scene.ask(played_pods.UNEXPORTED)
    page = browser.new_page()
    page.goto(f"http://127.0.0.1:{scene.process.port}/#cluster=kubernetes&view=rollout")
    row = page.locator("#view-rollout tr", has_text="apps/b")
    expect(row).to_contain_text("b.example.com on Gateway apps/b would lose its backend", timeout=MINUTES * 1000)
    expect(page.locator("#view-rollout")).to_contain_text("Held", timeout=MINUTES * 1000)
