"""Taking over an istiod that plain Helm installed, and names that may not change under a running one."""

import json

import pytest
import yaml

from gatewright.model.istio.release import decode_release
from tests.deployment.chart import CHART, NAMESPACE
from tests.rig import ApiError, Ref, class_ref, ref
from tests.rig.gateways import LOCAL, installation, make_gateway
from tests.rig.release import install, settle

pytestmark = pytest.mark.slow

HOME, CONTROLLER = "istio-system", "istio.io/gateway-controller"
OWN_VALUES = {
    "meshConfig": {"trustDomain": "shops.example", "ingressControllerMode": "STRICT"},
    "global": {"hub": "mirror.example.com/istio"},
    "gatewayClasses": {"istio-waypoint": {"deployment": {"spec": {"replicas": 2}}}},
}


def plain_install(cluster, chart_store, revision=""):
    values = OWN_VALUES | ({"revision": revision} if revision else {})
    chart = chart_store / "v1.30.1" / "istiod"
    cluster.helm("install", "istiod", chart, "-n", HOME, "--create-namespace", "--values=-", stdin=json.dumps(values))
    istiod = Ref("apps/v1", "Deployment", HOME, f"istiod-{revision}".rstrip("-"))
    cluster.mark_istiod_available(deployment=istiod)
    cluster.make_class("istio", controller=CONTROLLER)
    return istiod, values


def release_state(cluster):
    """The resourceVersion of each of its objects and records."""
    records = cluster.list("v1", "Secret", HOME, labels="owner=helm")
    objects = (obj for obj in decode_release(records[-1]).objects)
    live = [cluster.get(*ref(obj)) for obj in objects]
    return {ref(each): each["metadata"]["resourceVersion"] for each in (*records, *live)}


def values_of(cluster):
    return json.loads(cluster.helm("get", "values", "istiod", "-n", HOME, "-o", "json"))


def adopt(cluster, mesh):
    done = mesh.run("adopt", profile="kubernetes")
    assert done.returncode == 0, done.stderr
    cluster.kubectl("apply", "--server-side", "--force-conflicts", "-f", "-", stdin=done.stdout)
    return done


def deploy_by_the_chart(cluster, mesh):
    """Its Deployment gets no pod, and a process here runs under that account."""
    flags = ["--create-namespace", "--no-hooks", "--set=compact=true,settings.profile=kubernetes"]
    cluster.helm("install", "gatewright", CHART, "-n", NAMESPACE, *flags)
    token = cluster.service_account_token(NAMESPACE, "gatewright-all")
    env = {"KUBECONFIG": cluster.kubeconfig("all", credentials={"token": token})}
    return mesh.serve(env=env, profile="kubernetes", secrets_namespace="gatewright-secrets")


@pytest.mark.parametrize("revision", ["", "blue"])
def test_it_is_adopted_as_it_is_then_repaired_and_upgraded_and_handed_back(cluster, mesh, chart_store, revision):
    cluster.install_crds("installation")
    istiod, values = plain_install(cluster, chart_store, revision)
    gateway = make_gateway(cluster, "shop", "istio")
    cluster.kubectl("set", "resources", "-n", HOME, f"deployment/{istiod.name}", "--requests=cpu=3")
    cluster.mark_istiod_available(deployment=istiod)
    process, before, untouched = deploy_by_the_chart(cluster, mesh), release_state(cluster), cluster.get(*gateway)

    done = adopt(cluster, mesh)
    assert "not its sidecars" in done.stderr and "resources/requests/cpu" in done.stderr
    cluster.wait_condition("Ready", of=LOCAL, message="v1.30.1")
    cluster.wait_condition("DefaultsApplied", "False", of="istio")
    settle(cluster)
    assert release_state(cluster) == before and cluster.get(*gateway) == untouched
    assert not cluster.list("networking.k8s.io/v1", "NetworkPolicy", HOME)
    assert "may not" not in mesh.run("check").stdout
    assert json.loads(mesh.run("plan", "-o", "json").stdout)["changes"] == []
    assert [each["name"] for each in process.json("/api/v1/clusters/kubernetes")["classes"]] == ["istio"]

    cluster.delete("v1", "Service", HOME, istiod.name)
    cluster.wait_exists("v1", "Service", HOME, istiod.name)
    for wrong in ({"names": {"release": "other"}}, {"adopted": False}, {"deletionPolicy": "Uninstall"}):
        with pytest.raises(ApiError, match="istiod"):
            cluster.patch(*LOCAL, {"spec": wrong})
    cluster.patch(*LOCAL, {"spec": {"values": {"revision": "green"}}})
    cluster.wait_condition("Ready", "False", "ValuesRefused", of=LOCAL, message="the revision green")

    cluster.patch(*LOCAL, {"spec": {"version": "v1.30.3", "values": {"revision": revision or None}}})
    cluster.wait_condition("ControllerInstalled", of="istio", message="v1.30.3")
    cluster.mark_istiod_available(deployment=istiod)
    cluster.wait_condition("Ready", of=LOCAL, message="v1.30.3")
    upgraded = values_of(cluster)
    drain = upgraded["gatewayClasses"].pop("istio")["deployment"]["spec"]["template"]["spec"]
    assert upgraded == values and drain["terminationGracePeriodSeconds"] == 90

    before = release_state(cluster)
    cluster.kubectl("delete", "-f", "-", "--selector", "!gatewright.dev/role", "--timeout=90s", stdin=done.stdout)
    cluster.kubectl("delete", "-f", "-", "--ignore-not-found", stdin=done.stdout)
    settle(cluster)
    assert release_state(cluster) == before and cluster.list("v1", "Secret", HOME, labels="gatewright.dev/role") == []
    left = cluster.get(*class_ref("istio"))
    assert not left["metadata"].get("finalizers") and "served-by" not in str(left["metadata"].get("annotations"))
    assert not cluster.condition("ControllerReady", of="istio")


def test_a_release_that_has_moved_on_is_left_alone_and_outlives_its_last_class(cluster, mesh, chart_store):
    cluster.install_crds("installation")
    istiod, _ = plain_install(cluster, chart_store)
    mesh.serve(profile="kubernetes")
    adopt(cluster, mesh)
    cluster.wait_condition("Ready", of=LOCAL)

    chart = chart_store / "v1.30.1" / "istiod"
    cluster.helm("upgrade", "istiod", chart, "-n", HOME, "--reuse-values", "--set=meshConfig.connectTimeout=7s")
    cluster.wait_condition("Ready", "False", "TakeoverRefused", of=LOCAL, message="meshConfig.connectTimeout")
    adopt(cluster, mesh)
    cluster.wait_condition("Ready", of=LOCAL)
    cluster.delete(*class_ref("istio"))
    cluster.wait_gone(*class_ref("istio"))
    cluster.wait_condition("Ready", "False", "OrphanedRelease", of=LOCAL)
    assert cluster.helm_revisions("istiod", HOME) == [(1, "superseded"), (2, "deployed")] and cluster.get(*istiod)


def test_a_template_that_changes_the_release_or_a_lost_object_stops_the_adoption(cluster, mesh, chart_store):
    cluster.install_crds("installation")
    plain_install(cluster, chart_store)
    inherited = {"fleet": "shops", "spec": {"values": {"meshConfig": {"connectTimeout": "7s"}}}}
    local = {"apiVersion": LOCAL.api_version, "kind": LOCAL.kind, "metadata": {"name": LOCAL.name}}
    cluster.create(local | {"spec": {"inherited": inherited}})
    done = mesh.run("adopt")
    assert (done.returncode, done.stdout) == (1, "") and "from Fleet shops would change the release" in done.stderr

    cluster.delete(*LOCAL)
    cluster.delete("autoscaling/v2", "HorizontalPodAutoscaler", HOME, "istiod")
    done = mesh.run("adopt")
    assert (done.returncode, done.stdout) == (1, "") and "HorizontalPodAutoscaler istio-system/istiod" in done.stderr


def test_a_hosted_cluster_is_adopted_under_an_account_for_its_own_names(cluster, new_cluster, mesh, chart_store):
    cluster.install_crds("installation")
    edge = new_cluster()
    istiod, _ = plain_install(edge, chart_store)
    before = release_state(edge)
    manifest = mesh.run("adopt", "--hosted", "edge", "--kubeconfig", edge.kubeconfig()).stdout
    edge.kubectl("apply", "-f", "-", stdin=mesh.run("hosted-account", "-f", "-", stdin=manifest).stdout)
    login = edge.kubeconfig(
        "edge", credentials={"token": edge.service_account_token("kube-system", "gatewright-hosted")}
    )
    cluster.make_namespace(NAMESPACE)
    secret = {"metadata": {"name": "edge", "namespace": NAMESPACE}, "stringData": {"kubeconfig": inline(edge, login)}}
    cluster.create({"apiVersion": "v1", "kind": "Secret"} | secret)
    cluster.create(yaml.safe_load(manifest))

    install(cluster, mesh)  # the same process serves the default names beside it
    cluster.wait_condition("Ready", of=LOCAL._replace(name="edge"))
    assert not [call for call in edge.audit.calls() if call.code == 403]
    cluster.delete(*LOCAL._replace(name="edge"))
    cluster.wait_gone(*LOCAL._replace(name="edge"))
    assert release_state(edge) == before and edge.get(*istiod)
    assert not edge.get(*class_ref("istio"))["metadata"].get("finalizers")


def inline(cluster, kubeconfig):
    return cluster.kubectl("config", "view", "--flatten", "--raw", "--kubeconfig", kubeconfig)


def test_other_names_under_a_running_istiod_are_refused_by_each_way_in(cluster, mesh, chart_store):
    cluster.install_crds("installation")
    cluster.helm("install", "gatewright", CHART, "-n", NAMESPACE, "--create-namespace", "--no-hooks")
    process = install(cluster, mesh)
    with pytest.raises(AssertionError, match=r"settings\.controller_name cannot change from openshift"):
        cluster.helm("upgrade", "gatewright", CHART, "-n", NAMESPACE, "--no-hooks", "--set=settings.profile=kubernetes")

    cluster.apply(installation(names={"revision": "other"}))
    said = "revision from openshift-gateway to other"
    cluster.wait_condition("Ready", "False", "NamesChanged", of=LOCAL, message=said)
    assert said in mesh.run("plan").stdout
    cluster.patch(*LOCAL, {"spec": {"names": None}})
    cluster.wait_condition("Ready", of=LOCAL)
    with pytest.raises(ApiError, match=r"spec\.names and spec\.adopted cannot change"):
        cluster.apply(installation(names={"revision": "other"}))

    process.restart(profile="kubernetes")
    cluster.make_class("gatewright", controller="gatewright.dev/gateway-controller")
    cluster.wait_condition("ControllerReady", "False", "NamesChanged", message="openshift-ingress to gateway-system")
    plain_install(cluster, chart_store)
    assert "can keep only one" in mesh.run("adopt", "--release", "istiod").stderr
    assert not cluster.get("v1", "Namespace", None, "gateway-system") and cluster.helm_revisions() == [(1, "deployed")]

    process.restart(profile=None)
    cluster.wait_condition("ControllerReady")
