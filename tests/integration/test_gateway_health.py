"""A Gateway's health in the commands, the API, the conditions, the metrics and a bundle."""

import json
import subprocess
import tarfile

import pytest

from gatewright.model.registry.rights import hosted_rights
from gatewright.sandbox.actors import mark_available
from gatewright.sandbox.services import gatewright_command
from tests.integration.test_fleet import give, prepare
from tests.rig import CRD, GATEWAY_API, ISTIOD, REVISION, Ref, stays, wait_for
from tests.rig.console import MARKUP, request
from tests.rig.gateways import APPS, LOCAL, configure, failing_pod, installation, judge_route, serve_gateway
from tests.rig.objects import DEFAULT_CLASS
from tests.rig.proxy import ApiProxy
from tests.rig.release import install, settle

HOST = "shop.example.com"
API = "/api/v1/clusters/kubernetes"
PROXY = {"gateway.istio.io/managed": "istio.io-gateway-controller", "gateway.networking.k8s.io/gateway-name": "shop"}


@pytest.fixture
def process(cluster, mesh):
    cluster.install_crds("installation")
    cluster.create(installation())
    process = install(cluster, mesh)
    serve_gateway(cluster, "shop")
    cluster.wait_condition("GatewaysReady", reason="AllGatewaysReady", of=LOCAL)
    return process


def history(process):
    return [(each["reason"], each["message"]) for each in process.json(f"{API}/history")["items"]]


def test_a_tenants_bad_route_shows_everywhere_and_leaves_the_class_ready(cluster, mesh, process, tmp_path):
    assert mesh.run("gateways", "--exit-code").returncode == 0
    judge_route(cluster, HOST, "shop", ResolvedRefs=("False", "BackendNotFound", f"{MARKUP}\x1b[2J"))
    cluster.wait_condition("GatewaysReady", "False", "GatewaysDegraded", of=LOCAL, message="apps/shop: BackendNotFound")
    assert cluster.condition("ControllerReady")["status"] == "True"
    first, second, *_ = mesh.run("status").stdout.splitlines()
    assert "1 degraded" in first and "apps/shop: BackendNotFound" in second and "\x1b" not in second
    assert process.metric("gatewright_gateway_problem", gateway="apps/shop", reason="BackendNotFound") == 1
    assert process.metric("gatewright_gateways", state="Degraded") == 1
    [served] = process.json(f"{API}/gateways?problems=true")["items"]
    asked = process.json(f"{API}/why?target={HOST}")
    assert request(process, f"{API}/why?target=a%20b").status == 400
    assert request(process, "/api/v1/clusters/none/gateways").status == 404
    mesh.run("bundle", tmp_path / "saved.tar.gz")
    with tarfile.open(tmp_path / "saved.tar.gz") as archive:
        assert json.load(archive.extractfile("gatewright-bundle/gateways.json"))["items"] == [served]

    began = settle(cluster)
    process.restart()
    wait_for(lambda: process.json(API)["gateways"])
    process.stop()
    listed, why = mesh.run("gateways", "--exit-code", "-o", "json"), mesh.run("why", HOST, "-o", "json")
    assert (listed.returncode, json.loads(listed.stdout)["items"]) == (3, [served | {"cluster": "kubernetes"}])
    assert (why.returncode, json.loads(why.stdout)) == (3, asked)
    assert asked["summary"].endswith("Service apps/backend does not exist.")
    assert cluster.audit.writes(began) == []
    assert not [call for call in cluster.audit.calls(began) if (call.user, call.resource) == ("cli", "secrets")]


@pytest.mark.slow
def test_failing_proxies_are_our_fault_only_if_their_gateway_has_not_changed_them(cluster, process):
    gateway = Ref(GATEWAY_API, "Gateway", APPS, "shop")
    cluster.patch(*gateway, {"metadata": {"annotations": {"proxy.istio.io/config": "concurrency: 1"}}})
    pod = failing_pod(cluster, APPS, PROXY, "CrashLoopBackOff")
    cluster.wait_condition("GatewaysReady", "False", of=LOCAL, message="CrashLoopBackOff")
    wait_for(lambda: "CrashLoopBackOff" in dict(history(process)))
    stays(lambda: cluster.condition("ControllerReady")["status"] == "True", 1)

    cluster.patch(*gateway, {"metadata": {"annotations": None}})
    cluster.wait_condition("ControllerReady", "False", "GatewaysBroken", message="Gateway apps/shop. CrashLoopBackOff")
    cluster.delete(*pod)
    cluster.wait_condition("ControllerReady")
    wait_for(lambda: history(process)[0] == ("Unblocked", "no longer blocked by GatewaysBroken"))

    parameters = {"group": "", "kind": "ConfigMap", "name": "mine", "namespace": APPS}
    cluster.patch(GATEWAY_API, "GatewayClass", None, DEFAULT_CLASS, {"spec": {"parametersRef": parameters}})
    wait_for(lambda: "ignores the parametersRef" in str(process.json(API)["warnings"]))


@pytest.mark.slow
def test_the_reason_of_istiods_pod_outlasts_the_rollback(cluster, mesh, process, tmp_path):
    process.restart(upgrade_timeout_seconds=8)
    configure(cluster, values={"pilot": {"image": "example.com/absent:1"}})
    generation = cluster.get(*ISTIOD)["metadata"]["generation"]
    cluster.set_status(*ISTIOD, {"observedGeneration": generation, "replicas": 2})
    labels = {"app": "istiod", "istio.io/rev": REVISION}
    pod = failing_pod(cluster, ISTIOD.namespace, labels, "ErrImagePull", "manifest unknown")
    cluster.wait_condition("ControllerReady", "False", "RollingOut", message="ImagePullBackOff")
    cluster.wait_condition("Progressing", of=LOCAL)
    cluster.wait_condition("ControllerReady", "False", "UpgradeHeld", message="(manifest unknown)")
    cluster.delete(*pod)
    wait_for(lambda: "absent" not in json.dumps(cluster.get(*ISTIOD)["spec"]))
    cluster.mark_istiod_available()
    settle(cluster)
    assert "ImagePullBackOff" in cluster.condition("ControllerReady")["message"]
    assert "manifest unknown" in dict(history(process))["Blocked"]
    mesh.run("bundle", tmp_path / "saved.tar.gz")
    with tarfile.open(tmp_path / "saved.tar.gz") as archive:
        assert b"ImagePullBackOff" in archive.extractfile("gatewright-bundle/plan.json").read()


@pytest.mark.slow
def test_a_watch_prints_each_change_with_gatewright_down(cluster, mesh, process, tmp_path):
    process.stop()
    env, output = mesh.env | {"KUBECONFIG": str(cluster.kubeconfig("cli"))}, tmp_path / "watch"
    with (
        output.open("w") as file,
        subprocess.Popen([*gatewright_command(), "gateways", "-w"], env=env, stdout=file) as watch,
    ):
        try:
            wait_for(lambda: "Ready" in output.read_text())
            mark_available(cluster, cluster.get("apps/v1", "Deployment", APPS, f"shop-{DEFAULT_CLASS}"), False)
            wait_for(lambda: "NoReadyPod" in output.read_text())
        finally:
            watch.terminate()


@pytest.mark.slow
def test_a_hosted_account_without_the_new_rights_is_told_so_and_its_repairs_go_on(cluster, new_cluster, mesh):
    edge = new_cluster()
    edge.grant(
        "guest", [each.rule() | {"resourceNames": []} for each in hosted_rights() if "pods" not in each.resource]
    )
    prepare(cluster)
    give(cluster, "edge", kubeconfig=edge.kubeconfig("guest").read_text())
    cluster.create(installation("edge", kubeconfigSecretRef={"name": "edge"}))
    mesh.serve(patience_seconds=1)
    edge.make_class()
    edge.mark_istiod_available()
    serve_gateway(edge, "shop")
    cluster.wait_condition("GatewaysReady", "Unknown", "NotWatched", of=LOCAL._replace(name="edge"), message="pods")
    done = mesh.run("gateways", "--exit-code", "-o", "json")
    assert [(each["cluster"], each["state"]) for each in json.loads(done.stdout)["items"]] == [("edge", "Unknown")]
    assert done.returncode == 3 and done.stderr.count("\n") == 1 and "pods cannot be read" in done.stderr
    judge_route(edge, HOST, "shop")
    assert "BackendNotFound" in mesh.run("why", HOST, "--cluster", "edge").stdout
    edge.delete(*ISTIOD)
    edge.wait_exists(*ISTIOD)


def test_a_malformed_host_an_unknown_cluster_and_a_missing_right_each_give_one_line(cluster, mesh):
    guest = {"env": {"KUBECONFIG": cluster.kubeconfig("guest")}}
    for arguments, options, words in [
        (("why", "shop..example.com"), {}, "not a valid DNS name"),
        (("why", HOST, "--cluster", "moon"), {}, "no cluster named moon"),
        (("gateways", "--cluster", "moon"), {}, "no cluster named moon"),
        (("why", HOST), guest, 'cannot list resource "gateways"'),
        (("gateways",), guest, 'cannot list resource "gatewayclasses"'),
    ]:
        done = mesh.run(*arguments, **options)
        assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1) and words in done.stderr, done


def test_a_write_whose_event_comes_before_its_answer_is_not_its_own_cause(cluster, mesh):
    with ApiProxy(cluster) as proxy:
        proxy.late["POST .*/customresourcedefinitions"] = 1
        process = install(cluster, mesh, env={"KUBECONFIG": proxy.kubeconfig("all")})
        told = [message for reason, message in history(process) if reason == "CRDCreated"]
    assert told and all(message.startswith("created ") for message in told), told


@pytest.mark.slow
def test_the_history_names_a_crd_that_is_put_back_a_variable_and_who_changed_the_version(cluster, mesh):
    cluster.install_crds("installation")
    cluster.create(installation(version="v1.29.6"))
    process = install(cluster, mesh)
    cluster.apply(installation(version="v1.30.3"), manager="argocd")
    wait_for(lambda: "by argocd; moved istiod from v1.29.6" in dict(history(process))["Upgraded"])
    cluster.mark_istiod_available()
    settle(cluster)

    cluster.delete(*CRD, None, "envoyfilters.networking.istio.io")
    wait_for(lambda: history(process)[0][1].endswith("envoyfilters.networking.istio.io was deleted; put back"))
    cluster.kubectl("set", "env", "-n", ISTIOD.namespace, f"deployment/{ISTIOD.name}", "PILOT_ENABLE_GATEWAY_API=no")
    wait_for(lambda: "changed the variable PILOT_ENABLE_GATEWAY_API of" in dict(history(process))["Repaired"])

    cluster.delete(GATEWAY_API, "GatewayClass", None, DEFAULT_CLASS)
    wait_for(lambda: process.json(API)["state"] == "Idle")
    wait_for(lambda: process.json(API)["crds"]["envoyfilters.networking.istio.io"] == "Gatewright")
