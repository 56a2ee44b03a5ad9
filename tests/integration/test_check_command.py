"""`gatewright check`, before and after the install. Each thing that it complains of is first seen to pass."""

import json
import tarfile
from pathlib import Path

import pytest

from gatewright.model.objects import Ref
from gatewright.sandbox.ports import free_port
from tests.deployment.chart import NAMESPACE, render
from tests.rig import CONTROLLER_NAME, FINALIZER, class_ref

pytestmark = pytest.mark.slow


def check(mesh, *arguments, **options):
    """The exit status, and each check's results as "status message"."""
    done = mesh.run("check", "-o", "json", *arguments, **{"nats_url": None} | options)
    assert done.stdout, done.stderr
    found = {}
    for item in json.loads(done.stdout)["items"]:
        assert bool(item["remedy"]) == (item["status"] in ("warn", "fail")), item
        found[item["check"]] = f"{found.get(item['check'], '')}\n{item['status']} {item['message']}".strip()
    return done.returncode, found


def deployment(namespace, name, labels, **env):
    container = {"name": "main", "image": "x", "env": [{"name": key, "value": value} for key, value in env.items()]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": labels}, "template": template}
    return Ref("apps/v1", "Deployment", namespace, name).stub(labels=labels) | {"spec": spec}


def add_node(cluster, memory):
    cluster.apply(Ref("v1", "Node", "", "one").stub())
    cluster.patch("v1", "Node", None, "one", {"spec": {"taints": None}})
    cluster.set_status("v1", "Node", None, "one", {"allocatable": {"cpu": "4", "memory": memory}})


def test_before_the_install_it_finds_what_would_go_wrong(cluster, mesh, bus, tmp_path):
    add_node(cluster, "5Gi")
    ports = {"type": "LoadBalancer", "ports": [{"port": 80}]}
    cluster.apply(Ref("v1", "Service", "default", "shop").stub() | {"spec": ports})
    cluster.set_status("v1", "Service", "default", "shop", {"loadBalancer": {"ingress": [{"ip": "192.0.2.1"}]}})
    began = cluster.audit.mark()
    status, found = check(mesh, nats_url=bus.url)
    good = ("rights", "controller", "meshes", "capacity", "load-balancer", "helm", "nats", "installer")
    assert (status, {name: found[name][:4] for name in good}) == (0, dict.fromkeys(good, "pass"))
    assert found["metrics"].startswith("warn There is no metrics API")
    assert {call.resource for call in cluster.audit.writes(began)} <= {"selfsubjectaccessreviews"}

    add_node(cluster, "3Gi")
    cluster.set_status("v1", "Service", "default", "shop", {"loadBalancer": {"ingress": None}})
    cluster.make_class()
    cluster.apply(
        class_body() | {"metadata": {"name": class_ref()[3], "finalizers": [FINALIZER]}}, manager="ingress-operator"
    )
    status, found = check(mesh, "--strict")
    assert (status, [text for text in found.values() if text.startswith("fail")]) == (3, [])
    assert "only once, so a rollout would hang" in found["capacity"]
    assert found["load-balancer"].startswith("warn No load balancer has given default/shop an address")
    assert found["controller"].startswith("warn ingress-operator has served GatewayClass openshift-default")

    cluster.install_crds("olm")
    for namespace in ("istio-system", "openshift-ingress-operator"):
        cluster.make_namespace(namespace)
    cluster.apply(deployment("openshift-ingress-operator", "ingress-operator", {"name": "ingress-operator"}))
    cluster.apply(deployment("istio-system", "istiod", {"app": "istiod"}))
    cluster.apply(deployment("default", "rival", {"app": "istiod"}, PILOT_GATEWAY_API_CONTROLLER_NAME=CONTROLLER_NAME))
    wish = {"name": "sailoperator", "source": "community", "sourceNamespace": "olm"}
    cluster.apply(Ref("operators.coreos.com/v1alpha1", "Subscription", "default", "sail").stub() | {"spec": wish})
    cluster.grant("guest", [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}])
    closed = f"nats://bob:s3cret@127.0.0.1:{free_port()}"
    status, found = check(mesh, user="guest", nats_url=closed, charts=tmp_path, env={"PATH": ""})
    assert status == 3
    assert found["rights"].startswith("fail Your account may not: ") and "patch gatewayclasses," in found["rights"]
    assert found["controller"].splitlines() == [
        f"fail OpenShift's ingress operator (openshift-ingress-operator/ingress-operator) serves {CONTROLLER_NAME}",
        f"fail Another istiod, default/rival, serves {CONTROLLER_NAME}",
    ]
    assert "istio-system/istiod, runs a mesh of its own" in found["meshes"]
    assert "Subscription default/sail installs sailoperator" in found["meshes"]
    assert [found[name][:4] for name in ("helm", "charts", "nats")] == ["fail"] * 3
    assert "s3cret" not in json.dumps(found)

    status, found = check(mesh, user="guest-2")
    assert (status, found["inputs"][:4], found["rights"][:4]) == (3, "fail", "fail")
    assert found["meshes"].startswith("warn Could not be checked")


def class_body():
    return {"apiVersion": class_ref()[0], "kind": "GatewayClass", "spec": {"controllerName": CONTROLLER_NAME}}


def test_after_the_install_it_uses_the_deployed_settings_and_tests_each_service_account(bare_cluster, mesh):
    cluster = bare_cluster
    cluster.make_namespace(NAMESPACE)
    hub = {"name": "GATEWRIGHT_HUB", "value": "mirror.example/istio"}
    values = {
        "settings": {"istio_version": "v1.29.6", "operand_namespace": "edge"},
        "services": {"installer": {"env": [hub]}},
    }
    rendered = [obj for obj in render(values) if obj["kind"] != "Pod"]
    for obj in sorted(rendered, key=lambda obj: obj["kind"] != "Namespace"):
        cluster.apply(obj)
    status, found = check(mesh)
    assert (status, found["gateway-api"]) == (3, "fail The Gateway API CRDs are not installed")
    assert "Istio 1.29 supports" in found["kubernetes"]
    assert found["rights"] == "pass Each of Gatewright's service accounts has its rights (11 checked)"
    assert found["nats"].startswith("fail StatefulSet gatewright-nats has 0 of")
    assert "fail Deployment gatewright-installer has 0 of" in found["services"]

    cluster.delete("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", None, "gatewright-status")
    lacking = "get gatewayclasses, patch gatewayclasses/status, get/create events"
    assert check(mesh)[1]["rights"] == f"fail ServiceAccount gatewright-status may not: {lacking}"

    text = mesh.run("plan", nats_url=None, priority_class="high").stdout
    assert text.startswith(f"Cluster kubernetes, Helm mode, Istio v1.29.6\nSettings from ConfigMap {NAMESPACE}/")
    for part in ("hub: mirror.example/istio", "+ Deployment edge/istiod", "once the Gateway API CRDs are installed"):
        assert part in text
    assert "This machine's settings override the deployed priority_class." in text


def test_the_shipped_hosted_account_causes_no_warning_and_a_bundle_keeps_the_events_it_may_read(
    cluster, new_cluster, mesh, tmp_path
):
    edge = new_cluster()
    edge.kubectl("apply", "-f", Path(__file__).parents[2] / "deploy" / "hosted-account.yaml")
    add_node(edge, "5Gi")
    login = edge.kubeconfig(credentials={"token": edge.service_account_token("kube-system", "gatewright-hosted")})
    cluster.install_crds("installation")
    cluster.make_namespace(NAMESPACE)
    cluster.apply(Ref("v1", "Secret", NAMESPACE, "edge").stub() | {"stringData": {"kubeconfig": login.read_text()}})
    hosted = Ref("gatewright.dev/v1alpha1", "Installation", "", "edge")
    cluster.apply(hosted.stub() | {"spec": {"kubeconfigSecretRef": {"name": "edge"}}})
    event = {"reason": "OnTheManagementCluster", "involvedObject": {"kind": "Pod", "namespace": NAMESPACE}}
    cluster.apply(Ref("v1", "Event", NAMESPACE, "one").stub() | event)

    _, found = check(mesh, "--cluster", "edge")
    assert [text for text in found.values() if "Could not be checked" in text] == []
    assert [found[name][:4] for name in ("rights", "controller", "meshes", "capacity")] == [
        "pass",
        "skip",
        "pass",
        "pass",
    ]

    saved = json.loads(mesh.run("bundle", tmp_path, "--cluster", "edge", "-o", "json", nats_url=None).stdout)
    assert "forbidden" in saved["missing"]["the hosted cluster's Events"]
    with tarfile.open(saved["path"]) as archive:
        assert event["reason"].encode() in archive.extractfile("gatewright-bundle/events.json").read()


def test_an_outdated_crd_is_named_with_the_fields_that_it_drops(cluster, mesh):
    cluster.install_crds("installation")
    assert [check(mesh)[1][name][:4] for name in ("installation-crd", "fleet-crd")] == ["pass", "pass"]
    crd = cluster.get("apiextensions.k8s.io/v1", "CustomResourceDefinition", None, "installations.gatewright.dev")
    schema = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]
    del schema["properties"]["spec"]["properties"]["inherited"], schema["x-kubernetes-validations"]
    cluster.kubectl("replace", "-f", "-", stdin=json.dumps(crd))
    said = "warn The Installation CRD is outdated, so the API server drops spec.inherited"
    assert check(mesh)[1]["installation-crd"] == said
