"""A change is on trial until istiod is available on it. One that fails is undone once, and held."""

import shutil

from tests.rig import ISTIOD, OPERAND_NAMESPACE, class_ref, wait_for
from tests.rig.release import MESH_CONFIG, OVERRIDE, helm_values, install, istiod_image, settle

RECORD = ("v1", "Secret", OPERAND_NAMESPACE, "gatewright.openshift-gateway-istiod.record")


def annotate(cluster, key, value):
    cluster.patch(*class_ref(), {"metadata": {"annotations": {key: value}}})


def ask_for(cluster, version):
    annotate(cluster, OVERRIDE + "istio-version", version)


def runs(cluster, tag):
    wait_for(lambda: istiod_image(cluster).endswith(tag), explain=lambda: istiod_image(cluster))
    wait_for(lambda: cluster.helm_revisions()[-1][1] == "deployed")


def stall(cluster):
    """As the Deployment controller reports a rollout that is past its deadline, with the old pod still serving."""
    stalled = {"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "message": "timed out"}
    counts = {"replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}
    generation = cluster.get(*ISTIOD)["metadata"]["generation"]
    cluster.set_status(*ISTIOD, counts | {"observedGeneration": generation, "conditions": [stalled]})


def test_a_failed_version_is_rolled_back_once_and_held_through_everything(cluster, mesh, bus, chart_store, tmp_path):
    store = tmp_path / "store"
    shutil.copytree(chart_store, store)
    process = install(cluster, mesh, charts=store, istio_version="v1.29.6")
    cluster.wait_exists(*RECORD)
    uid = cluster.get(*ISTIOD)["metadata"]["uid"]

    ask_for(cluster, "v1.30.3")
    runs(cluster, "1.30.3")
    cluster.wait_condition("ControllerReady", "False", "RollingOut")
    # Neither the chart store, nor Helm's history, nor NATS, nor this process remembers the good release.
    process.stop()
    shutil.rmtree(store / "v1.29.6")
    cluster.delete("v1", "Secret", OPERAND_NAMESPACE, "sh.helm.release.v1.openshift-gateway-istiod.v1")
    bus.wipe()
    process.restart()
    stall(cluster)
    held = cluster.wait_condition("ControllerReady", "False", "UpgradeHeld", message="v1.30.3 did not become available")
    assert "timed out" in held["message"]
    runs(cluster, "1.29.6")
    cluster.wait_condition("ControllerInstalled", message="v1.29.6")
    wait_for(lambda: cluster.events("RolledBack"))
    cluster.mark_istiod_available()

    generation = cluster.get(*ISTIOD)["metadata"]["generation"]
    cluster.make_class("second")
    cluster.wait_condition("ControllerInstalled", of="second", message="v1.29.6")
    cluster.delete(*MESH_CONFIG)
    cluster.wait_exists(*MESH_CONFIG)
    began = settle(cluster)
    process.restart()
    settle(cluster)
    assert cluster.audit.writes(began) == []
    assert cluster.get(*ISTIOD)["metadata"]["generation"] == generation
    assert [number for number, _ in cluster.helm_revisions()] == [2, 3, 4]

    annotate(cluster, "gatewright.dev/resume", "once more")
    runs(cluster, "1.30.3")
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady", message="v1.30.3")
    assert cluster.get(*ISTIOD)["metadata"]["uid"] == uid


def test_failed_values_time_out_and_stay_held_until_they_change(cluster, mesh):
    process = install(cluster, mesh)
    cluster.wait_exists(*RECORD)
    process.restart(hub="wrong.example.com", upgrade_timeout_seconds=2)
    cluster.wait_condition("ControllerReady", "False", "UpgradeHeld", message="within 2 s")
    runs(cluster, "docker.io/istio/pilot:1.30.3")
    cluster.mark_istiod_available()
    cluster.make_class("second")
    cluster.wait_condition("ControllerInstalled", of="second")
    assert helm_values(cluster)["global"]["hub"] == "docker.io/istio"
    assert len(cluster.helm_revisions()) == 4

    process.restart(hub="right.example.com", upgrade_timeout_seconds=600)
    runs(cluster, "right.example.com/pilot:1.30.3")
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady")


def test_with_no_good_release_a_failure_is_only_reported_and_a_long_jump_is_refused(
    cluster, mesh, chart_store, tmp_path
):
    store = tmp_path / "store"
    shutil.copytree(chart_store, store)
    shutil.copytree(store / "v1.30.3", store / "v1.31.0")
    description = store / "v1.31.0/istiod/Chart.yaml"
    description.write_text(description.read_text().replace("1.30.3", "1.31.0"))
    cluster.make_class()
    process = mesh.serve(charts=store, istio_version="v1.29.6", upgrade_timeout_seconds=0.1)
    cluster.wait_condition("ControllerInstalled")
    stall(cluster)
    cluster.wait_condition("ControllerReady", "False", "RolloutStalled", message="timed out")
    quota = {"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "insufficient quota"}
    cluster.set_status(*ISTIOD, {"conditions": [quota]})
    cluster.wait_condition("ControllerReady", "False", "ReplicaFailure", message="insufficient quota")

    ask_for(cluster, "v1.31.0")
    cluster.wait_condition("ControllerReady", "False", "VersionJumpRefused", message="v1.30-latest first")
    cluster.delete(*MESH_CONFIG)
    cluster.wait_exists(*MESH_CONFIG)
    assert cluster.helm_revisions() == [(1, "deployed")]

    process.restart(allow_version_jump="true")
    cluster.wait_condition("ControllerInstalled", message="v1.31.0")
