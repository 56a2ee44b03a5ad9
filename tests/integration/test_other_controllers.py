"""The installer stays out of a cluster that another serves, and leaves alone a release that it would harm."""

import json

import pytest

from tests import rig
from tests.integration.test_fleet import give, host, kubeconfig, named, prepare
from tests.rig import ISTIOD, OPERAND_NAMESPACE, RELEASE, REVISION, class_ref, wait_for
from tests.rig.gateways import configure, installation, make_gateway, plan_for
from tests.rig.release import MESH_CONFIG, helm_values, install, istiod_image, settle

pytestmark = pytest.mark.slow

CLAIM = "gatewright.dev/served-by"


@pytest.fixture
def second(tmp_path_factory, chart_store):
    """Makes the mesh of another Gatewright, with a NATS of its own."""
    with rig.Bus(tmp_path_factory.mktemp("nats")) as bus:
        made = []
        yield lambda on: made.append(rig.Mesh(tmp_path_factory.mktemp("mesh"), on, bus, chart_store)) or made[-1]
        for each in made:
            each.kill()


def test_nothing_is_written_while_openshifts_operator_runs(cluster, mesh):
    cluster.make_namespace("openshift-ingress-operator")
    pods = {"metadata": {"labels": {"a": "b"}}, "spec": {"containers": [{"name": "operator", "image": "operator"}]}}
    metadata = {"name": "ingress-operator", "namespace": "openshift-ingress-operator"}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": pods}
    operator = rig.ref(
        cluster.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": metadata, "spec": spec})
    )
    cluster.make_class()
    make_gateway(cluster, "shop")
    began = cluster.audit.mark()
    mesh.serve()
    cluster.wait_condition("ControllerReady", "False", "OtherController", message="ingress-operator")
    settle(cluster)
    assert {call.subresource for call in cluster.audit.writes(began)} == {"status"}
    assert [each["reason"] for each in plan_for(mesh)[0]["blockers"]] == ["OtherController"]

    cluster.patch(*operator, {"spec": {"replicas": 0}})
    cluster.wait_condition("ControllerInstalled")


@pytest.mark.parametrize("namespace", ["gatewright-system", pytest.param("elsewhere", marks=pytest.mark.slow)])
def test_a_second_gatewright_stays_out_until_the_claim_is_removed(cluster, mesh, second, namespace):
    first = install(cluster, mesh, istio_version="v1.30.1")
    other = second(cluster)
    other.serve(namespace=namespace, istio_version="v1.30.3").wait_log("OtherController", "gatewright-system")
    wait_for(lambda: "Another Gatewright serves this cluster" in other.run("status").stdout)
    cluster.delete(*ISTIOD)
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady")
    first.stop()
    settle(cluster)
    assert len(cluster.helm_revisions()) == 1

    cluster.kubectl("annotate", "gatewayclass", class_ref().name, CLAIM + "-")
    wait_for(lambda: istiod_image(cluster).endswith("1.30.3"))


@pytest.mark.slow
def test_a_successor_with_a_new_nats_takes_over_by_itself(cluster, mesh, second):
    install(cluster, mesh).stop()
    cluster.delete(*ISTIOD)
    second(cluster).serve()
    cluster.wait_exists(*ISTIOD)


@pytest.mark.slow
def test_a_management_cluster_stays_out_of_a_cluster_that_serves_itself(cluster, new_cluster, mesh, second):
    install(cluster, mesh, istio_version="v1.30.1")
    management = new_cluster()
    prepare(management)
    give(management, "edge", kubeconfig=kubeconfig(cluster, "other"))
    second(management).serve()
    management.create(installation("edge", version="v1.30.3", kubeconfigSecretRef={"name": "edge"}))
    management.wait_condition("Ready", "False", "OtherController", of=named("edge"))
    management.delete(*named("edge"))
    management.wait_gone(*named("edge"))
    assert istiod_image(cluster).endswith("1.30.1")
    assert cluster.condition("ControllerReady")["status"] == "True"


def test_a_second_management_cluster_stays_out_of_a_hosted_cluster(cluster, new_cluster, mesh, second):
    edge, rival = new_cluster(), new_cluster()
    edge.make_class()
    for management, user in ((cluster, "all"), (rival, "other")):
        prepare(management)
        give(management, "edge", kubeconfig=kubeconfig(edge, user))
    mesh.serve()
    host(cluster, "edge", version="v1.30.1")
    edge.wait_condition("ControllerInstalled")
    edge.mark_istiod_available()
    cluster.wait_condition("Ready", of=named("edge"))

    began = settle(edge)
    second(rival).serve()
    host(rival, "edge", version="v1.30.3")
    first_id = cluster.get("v1", "Namespace", None, "kube-system")["metadata"]["uid"]
    rival.wait_condition("Ready", "False", "OtherController", of=named("edge"), message=first_id)
    edge.delete(*MESH_CONFIG)
    edge.wait_exists(*MESH_CONFIG)
    rival.delete(*named("edge"))
    rival.wait_gone(*named("edge"))
    settle(edge)
    assert edge.audit.calls(began, "other")
    assert {call.user for call in edge.audit.writes(began)} == {"all"}
    assert edge.helm_revisions() == [(1, "deployed")]
    assert cluster.condition("Ready", of=named("edge"))["status"] == "True"


def helm_install(cluster, chart_store, release, namespace, values):
    chart, values = chart_store / "v1.30.1" / "istiod", values | {"global": {"istioNamespace": namespace}}
    cluster.helm("install", release, chart, "-n", namespace, "--create-namespace", "-f", "-", stdin=json.dumps(values))


def test_an_istiod_with_no_revision_is_neither_replaced_nor_uninstalled(cluster, mesh, chart_store):
    helm_install(cluster, chart_store, "istiod", "istio-system", {"meshConfig": {"trustDomain": "shop.example"}})
    names = {"release": "istiod", "operand_namespace": "istio-system", "revision": "default"}
    began = cluster.audit.mark()
    done = mesh.run("plan", "--exit-code", **names)
    assert done.returncode == 4 and "meshConfig.trustDomain" in done.stdout and "Nothing restarts" not in done.stdout
    refused = mesh.run("plan", "--config", "/dev/stdin", stdin='revision: ""')
    assert "must be 1 to 63 lower-case letters" in refused.stderr

    mesh.serve(**names)
    cluster.make_class()
    cluster.wait_condition("ControllerReady", "False", "TakeoverRefused", message="replace Deployment istiod with")
    cluster.delete(*class_ref())
    cluster.wait_gone(*class_ref())
    settle(cluster)
    written = {call.resource for call in cluster.audit.writes(began) if "admissionpolic" not in call.resource}
    assert written <= {"gatewayclasses", "events"}


@pytest.mark.slow
def test_a_takeover_waits_until_the_installation_has_the_releases_values(cluster, mesh, chart_store):
    theirs = {"meshConfig": {"trustDomain": "shop.example"}, "env": {"OWN": "1"}}
    helm_install(cluster, chart_store, RELEASE, OPERAND_NAMESPACE, theirs | {"revision": REVISION})
    prepare(cluster)
    cluster.make_class()
    mesh.serve()
    cluster.wait_condition("ControllerReady", "False", "TakeoverRefused", message="env.OWN, meshConfig.trustDomain")
    configure(cluster, values=theirs)
    wait_for(lambda: "gatewayClasses" in helm_values(cluster))
    assert helm_values(cluster)["meshConfig"]["trustDomain"] == "shop.example"
    assert istiod_image(cluster).endswith("1.30.1")
