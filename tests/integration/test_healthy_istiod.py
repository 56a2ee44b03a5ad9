"""A healthy istiod is never removed, restarted or rolled back without a cause that the admin gave."""

import os
from pathlib import Path

import pytest

from gatewright.model.istio.release import decode_release, status_patch
from gatewright.sandbox import tools
from tests.integration.test_fleet import give, host, kubeconfig, prepare
from tests.integration.test_helm_mode import gateway
from tests.integration.test_mode_changes import choose
from tests.integration.test_safe_upgrades import RECORD, runs
from tests.rig import GATEWAY_API, ISTIOD, NETWORK_POLICY, OPERAND_NAMESPACE, RELEASE, Ref, class_ref, olm, wait_for
from tests.rig.olm import ISTIO, ISTIO_REVISION, OPERATORS
from tests.rig.release import MESH_CONFIG, helm_values, install, istiod_image, settle

pytestmark = pytest.mark.slow

LOCAL = Ref("gatewright.dev/v1alpha1", "Installation", None, "kubernetes")
RED_HAT = "registry.redhat.io/openshift-service-mesh/istio-pilot-rhel9:1"


def life(cluster):
    istiod = cluster.get(*ISTIOD)
    return istiod["metadata"]["uid"], istiod["spec"]["template"]


def record(number):
    return "v1", "Secret", OPERAND_NAMESPACE, f"sh.helm.release.v1.{RELEASE}.v{number}"


def set_status(cluster, number, status):
    cluster.patch(*record(number), status_patch(decode_release(cluster.get(*record(number))), status, ""))


def admins_upgrade(cluster, chart_store, *flags):
    [chart] = (chart_store / "v1.30.3").glob("istiod*")
    cluster.helm("upgrade", RELEASE, chart, "-n", OPERAND_NAMESPACE, "--reuse-values", "--force-conflicts", *flags)


class SlowHelm:
    """The real Helm in a script. While that is shut, an install or upgrade waits, and ignores SIGTERM."""

    def __init__(self, folder):
        self._folder, self._flag = folder, folder / "shut"
        (folder / "helm").write_text(
            f"#!/bin/sh\ncase $1 in install|upgrade) trap '' TERM; while [ -e {self._flag} ]; do\n"
            f'touch {folder}/waiting.$$; sleep 0.05; done;; esac\nexec {tools.ensure(["helm"])["helm"]} "$@"\n'
        )
        (folder / "helm").chmod(0o755)
        self.env = {"PATH": f"{folder}{os.pathsep}{os.environ['PATH']}"}

    def shut(self):
        self._flag.touch()

    def open(self):
        self._flag.unlink(missing_ok=True)

    def waiting(self):
        return [path.suffix[1:] for path in self._folder.glob("waiting.*")]


@pytest.fixture
def slow_helm(tmp_path):
    helm = SlowHelm(tmp_path)
    yield helm
    helm.open()


def test_an_upgrade_that_rolled_out_while_suspended_is_repaired_and_then_judged(cluster, mesh):
    cluster.install_crds("installation")
    process = install(cluster, mesh, istio_version="v1.29.6")
    cluster.wait_exists(*RECORD)
    choose(cluster, version="v1.30.3")
    runs(cluster, "1.30.3")
    choose(cluster, version="v1.30.3", suspend=True)
    cluster.wait_condition("Applied", "True", "Suspended", of=LOCAL)
    cluster.mark_istiod_available()
    cluster.patch(*ISTIOD, {"metadata": {"labels": {"app": "edited"}}})
    process.restart(upgrade_timeout_seconds=0.1)
    before = life(cluster)

    choose(cluster, version="v1.30.3")
    wait_for(lambda: cluster.get(*ISTIOD)["metadata"]["labels"]["app"] == "istiod")
    settle(cluster)
    assert (life(cluster), cluster.condition("ControllerReady")["reason"]) == (before, "Ready")


def test_an_uninstall_that_waited_for_a_slot_is_dropped_and_repairs_go_on(cluster, new_cluster, mesh, slow_helm):
    prepare(cluster)
    install(cluster, mesh, env=slow_helm.env)
    before = life(cluster)
    slow_helm.shut()
    for name in ("one", "two"):
        (edge := new_cluster()).make_class()
        give(cluster, name, kubeconfig=kubeconfig(edge))
        host(cluster, name)
    wait_for(lambda: len(slow_helm.waiting()) == 2)

    cluster.delete(*class_ref())
    cluster.wait_condition("ControllerReady", "False", "Uninstalling")
    cluster.make_class("second")
    cluster.delete(*MESH_CONFIG)
    cluster.wait_exists(*MESH_CONFIG)
    assert len(slow_helm.waiting()) == 2
    slow_helm.open()
    cluster.wait_condition("ControllerInstalled", of="second")
    assert life(cluster) == before


def test_repairs_go_on_while_helm_runs(cluster, mesh, slow_helm):
    install(cluster, mesh, env=slow_helm.env)
    slow_helm.shut()
    cluster.make_class("second")
    wait_for(slow_helm.waiting)
    cluster.delete(*MESH_CONFIG)
    cluster.wait_exists(*MESH_CONFIG)
    assert cluster.helm_revisions() == [(1, "deployed")]


def test_no_helm_outlives_a_killed_installer(cluster, mesh, slow_helm):
    slow_helm.shut()
    cluster.make_class()
    process = mesh.serve(env=slow_helm.env)
    [pid] = wait_for(slow_helm.waiting)
    os.kill(process.pid, 9)
    status = Path(f"/proc/{pid}/status")
    wait_for(lambda: not status.exists() or "zombie" in status.read_text(), "Helm to end")


@pytest.fixture
def under_olm(cluster):
    """Red Hat's istiod 1.28, run by the service mesh operator."""
    cluster.install_crds("installation", "olm", "sail", "openshift", "openshift-techpreview")
    for name in (OPERATORS, OPERAND_NAMESPACE):
        cluster.make_namespace(name)
    istio = cluster.create(olm.sail_object(ISTIO, "v1.28.5"))
    cluster.create(olm.sail_object(ISTIO_REVISION, "v1.28.5", ownerReferences=[olm.owner(istio)]))
    pod = {"metadata": {"labels": {"app": "istiod"}}, "spec": {"containers": [{"name": "discovery", "image": RED_HAT}]}}
    head = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": ISTIOD.name, "namespace": ISTIOD.namespace},
    }
    cluster.create(head | {"spec": {"selector": {"matchLabels": {"app": "istiod"}}, "template": pod}})
    cluster.make_class()
    return cluster


def test_default_settings_move_no_istiod_from_olm_to_another_vendor_or_a_far_version(under_olm, mesh):
    cluster = under_olm
    process = mesh.serve()
    said = cluster.wait_condition("ControllerReady", "False", "MigrationBlocked", message="no mode is set")["message"]
    assert "has no Istio v1.28-latest" in said
    choose(cluster, mode="Helm", version="v1.30.3")
    said = cluster.wait_condition("ControllerReady", "False", message="Ask for v1.29-latest first")["message"]
    assert "Red Hat's images" in said and "no mode is set" not in said
    assert cluster.get(*ISTIO)

    # On Red Hat's line, 1.30 follows 1.28.
    process.restart(images=f"{{v1.30.3: {{istiod: '{RED_HAT}', proxy: '{RED_HAT}'}}}}")
    cluster.wait_gone(*ISTIO)


def test_the_istio_object_stays_until_helm_has_its_whole_target(under_olm, mesh, tmp_path):
    cluster, api_server = under_olm, Ref("config.openshift.io/v1", "APIServer", None, "cluster")
    profile = {"type": "Custom", "custom": {"minTLSVersion": "VersionTLS12", "ciphers": ["AES128-SHA256"]}}
    spec = {"tlsSecurityProfile": profile, "tlsAdherence": "StrictAllComponents"}
    cluster.create(
        {"apiVersion": api_server.api_version, "kind": "APIServer", "metadata": {"name": "cluster"}, "spec": spec}
    )
    choose(
        cluster, mode="Helm", version="v1.30.3", allowVersionJump=True, values={"global": {"hub": "docker.io/istio"}}
    )
    mesh.serve(env={"PATH": str(tmp_path)})
    cluster.wait_condition("ControllerReady", "False", "MigrationBlocked", message="tlsSecurityProfile")
    cluster.delete(*api_server)
    cluster.wait_condition("ControllerReady", "False", "MigrationBlocked", message="helm is not on PATH")
    assert cluster.get(*ISTIO)
    (tmp_path / "helm").symlink_to(tools.ensure(["helm"])["helm"])
    cluster.wait_gone(*ISTIO)


def test_an_admins_helm_run_is_not_taken_for_ours(cluster, mesh, chart_store):
    process = install(cluster, mesh)
    process.stop()
    admins_upgrade(cluster, chart_store, "--set", f"pilot.image={RED_HAT}")
    set_status(cluster, 2, "pending-upgrade")
    process.restart()
    cluster.wait_condition("ControllerReady", "False", "ReleaseLocked")
    set_status(cluster, 2, "deployed")
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady")
    cluster.make_class("second")
    cluster.wait_condition("ControllerInstalled", of="second")
    assert istiod_image(cluster) == RED_HAT
    assert not cluster.events("Unlocked")


def test_a_failover_to_a_node_of_another_fips_mode_changes_nothing(cluster, mesh, chart_store):
    process = install(cluster, mesh)
    process.stop()
    admins_upgrade(cluster, chart_store, "--set", "pilot.env.COMPLIANCE_POLICY=fips-140-2")
    before = life(cluster)
    process.restart()
    for name in ("second", "third"):
        cluster.make_class(name)
        cluster.wait_condition("ControllerInstalled", of=name)
    assert life(cluster) == before


def test_a_stale_gateway_holds_up_no_helm_run_and_a_step_that_is_always_dropped_is_reported(cluster, mesh):
    cluster.install_crds("installation")
    services = mesh.serve_each(heartbeat_seconds=60, lease_seconds=120, istio_version="v1.30.1")
    cluster.make_class()
    cluster.mark_istiod_available()
    cluster.wait_exists(*RECORD)
    settle(cluster)
    choose(cluster, suspend=True)
    cluster.wait_condition("Applied", "True", "Suspended", of=LOCAL)
    cluster.create(gateway("shop", OPERAND_NAMESPACE, "openshift-default"))
    wait_for(lambda: mesh.bus.messages("gatewright.state.gateways.kubernetes.gateway.>"))
    services["watcher-gateways"].freeze()
    cluster.delete(GATEWAY_API, "Gateway", OPERAND_NAMESPACE, "shop")

    choose(cluster, version="v1.30.3")
    runs(cluster, "1.30.3")
    assert cluster.get(*NETWORK_POLICY[:3], "shop-allow") is None

    cluster.make_class("unheard-of")
    choose(cluster, version="v1.30.1")
    runs(cluster, "1.30.1")
    cluster.wait_condition("Ready", "False", "WaitingForInputs", of=LOCAL, message="gatewayclasses")
    assert "unheard-of" in helm_values(cluster)["gatewayClasses"]


def test_what_an_interrupted_uninstall_left_running_is_kept(cluster, mesh):
    process = install(cluster, mesh)
    cluster.make_class("second")
    cluster.wait_condition("ControllerInstalled", of="second")
    process.stop()
    before = life(cluster)
    set_status(cluster, 2, "uninstalling")
    cluster.delete(*MESH_CONFIG)
    process.restart()
    cluster.wait_exists(*MESH_CONFIG)
    settle(cluster)
    assert (life(cluster), cluster.helm_revisions()) == (before, [(1, "superseded"), (2, "deployed")])


def test_an_earlier_record_is_not_taken_for_what_runs_when_the_deployed_one_is_deleted(cluster, mesh):
    cluster.install_crds("installation")
    install(cluster, mesh, istio_version="v1.30.1")
    choose(cluster, version="v1.30.3")
    runs(cluster, "1.30.3")
    generation = cluster.get(*ISTIOD)["metadata"]["generation"]
    cluster.delete(*record(2))
    wait_for(lambda: cluster.helm_revisions() == [(1, "superseded"), (2, "deployed")])
    assert cluster.get(*ISTIOD)["metadata"]["generation"] == generation
