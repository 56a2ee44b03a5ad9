"""One Gatewright, on a management cluster, serving others through kubeconfig Secrets."""

import json

import pytest

from gatewright.model.formats import yamltext
from tests.rig import ISTIOD, OPERAND_NAMESPACE, Ref, class_ref, wait_for
from tests.rig.proxy import ApiProxy
from tests.rig.release import MESH_CONFIG, settle

pytestmark = pytest.mark.slow

API = "gatewright.dev/v1alpha1"
SECRETS = "gatewright-system"


def named(name):
    return Ref(API, "Installation", None, name)


def prepare(management):
    management.install_crds("installation")
    management.make_namespace(SECRETS)


def host(management, name, **spec):
    spec["kubeconfigSecretRef"] = {"name": name}
    management.create({"apiVersion": API, "kind": "Installation", "metadata": {"name": name}, "spec": spec})


def give(management, name, **data):
    metadata = {"name": name, "namespace": SECRETS}
    management.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data})


def kubeconfig(cluster, user="all"):
    return cluster.kubeconfig(user).read_text()


def test_a_hosted_cluster_is_served_through_its_secret_and_freed_with_its_installation(cluster, new_cluster, mesh, bus):
    edge = new_cluster()
    prepare(cluster)
    edge.make_class()
    process = mesh.serve()
    host(cluster, "edge", version="v1.30.1", imagePullSecrets=[{"name": "pull"}])
    cluster.wait_condition(
        "ReadyToApply", "False", "InstallationPrepareFailed", of=named("edge"), message="does not exist"
    )

    unsafe = yamltext.load_one(kubeconfig(edge))
    unsafe["users"][0]["user"] = {"exec": {"apiVersion": "client.authentication.k8s.io/v1", "command": "true"}}
    give(cluster, "edge", kubeconfig=json.dumps(unsafe))
    cluster.wait_condition("Ready", "False", "KubeconfigUnusable", of=named("edge"), message="credential command")
    give(cluster, "edge", kubeconfig=kubeconfig(cluster))
    cluster.wait_condition("Ready", "False", "DuplicateCluster", of=named("edge"), message="which Gatewright runs on")

    began = edge.audit.mark()
    give(cluster, "pull", token="s3cret")
    give(
        cluster, "edge", kubeconfig=kubeconfig(edge, "installer"), **{"kubeconfig-readonly": kubeconfig(edge, "schema")}
    )
    edge.wait_condition("ControllerInstalled", message="v1.30.1")
    edge.mark_istiod_available()
    cluster.wait_condition("Ready", of=named("edge"))
    cluster.wait_condition("ReadyToApply", "True", "InstallationPrepared", of=named("edge"))
    assert edge.get("v1", "Secret", OPERAND_NAMESPACE, "pull")["data"] == {"token": "czNjcmV0"}
    assert cluster.get("v1", "Namespace", None, OPERAND_NAMESPACE) is None
    assert {call.user for call in edge.audit.writes(began)} == {"installer"}
    assert {call.user for call in edge.audit.calls(began) if call.agent.startswith("gatewright-watcher")} == {"schema"}

    host(cluster, "twin", version="v1.30.3")
    give(cluster, "twin", kubeconfig=kubeconfig(edge))
    cluster.wait_condition("Ready", "False", "DuplicateCluster", of=named("twin"), message="Installation edge")
    cluster.delete(*named("twin"))
    cluster.wait_gone(*named("twin"))

    began = settle(edge)
    give(cluster, "edge", kubeconfig=kubeconfig(edge, "status"))
    wait_for(lambda: any(call.agent == "gatewright-installer" for call in edge.audit.calls(began, "status")))
    edge.delete(*MESH_CONFIG)
    edge.wait_exists(*MESH_CONFIG)
    settle(edge)
    assert {call.user for call in edge.audit.writes(began)} == {"status"}
    assert edge.helm_revisions() == [(1, "deployed")]
    token = yamltext.load_one(kubeconfig(edge, "status"))["users"][0]["user"]["token"]
    for secret in (token, "s3cret", "czNjcmV0"):
        assert secret not in str(bus.messages("gatewright.>")) + process.output()

    cluster.delete("v1", "Secret", SECRETS, "edge")
    cluster.wait_condition("ReadyToApply", "False", of=named("edge"))
    cluster.delete(*named("edge"))
    settle(cluster)
    assert cluster.get(*named("edge"))
    assert edge.get(*ISTIOD)
    give(cluster, "edge", kubeconfig=kubeconfig(edge))
    cluster.wait_gone(*named("edge"))
    freed = edge.get(*class_ref())
    assert "finalizers" not in freed["metadata"]
    assert {each["type"] for each in freed.get("status", {}).get("conditions", [])} <= {"Accepted"}
    assert edge.get(*ISTIOD) is None
    assert edge.list("v1", "Secret", OPERAND_NAMESPACE) == []


def test_replicas_share_a_fleet_and_a_dead_cluster_holds_up_nothing(cluster, new_cluster, mesh):
    east, west = new_cluster(), new_cluster()
    prepare(cluster)
    first = mesh.serve(patience_seconds=1, abandon_cluster_seconds=2)

    def leads(process):
        names = ("kubernetes", "east", "west")
        return {name for name in names if process.metric("gatewright_leader", service="installer", cluster=name)}

    with ApiProxy(west) as proxy:
        give(cluster, "east", kubeconfig=kubeconfig(east))
        give(cluster, "west", kubeconfig=proxy.kubeconfig("all").read_text())
        for name, member in (("east", east), ("west", west)):
            host(cluster, name)
            member.make_class()
        for member in (east, west):
            member.wait_condition("ControllerInstalled")

        second = mesh.serve("installer", user="installer-2", patience_seconds=1, abandon_cluster_seconds=2)
        wait_for(lambda: (len(leads(first)), len(leads(second))) == (2, 1))
        assert leads(first) | leads(second) == {"kubernetes", "east", "west"}

        give(cluster, "west", kubeconfig=kubeconfig(east))
        cluster.wait_condition("Ready", "False", "ClusterChanged", of=named("west"))
        give(cluster, "west", kubeconfig=proxy.kubeconfig("all").read_text())
        cluster.wait_condition("ReadyToApply", of=named("west"))

        proxy.down()
        cluster.wait_condition("Ready", "False", "ClusterUnreachable", of=named("west"))
        assert first.json("/readyz") == dict.fromkeys(first.json("/readyz"), "ok")
        second.stop()
        wait_for(lambda: len(leads(first)) == 3)
        east.delete(*MESH_CONFIG)
        east.wait_exists(*MESH_CONFIG)

        cluster.delete(*named("west"))
        cluster.wait_gone(*named("west"))
    wait_for(lambda: leads(first) == {"kubernetes", "east"})
    assert west.get(*ISTIOD)
    assert east.helm_revisions() == west.helm_revisions() == [(1, "deployed")]
