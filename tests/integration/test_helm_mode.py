"""A GatewayClass installs istiod, and deleting the last one takes it away."""

import pytest

from gatewright.sandbox import tools
from tests.rig import (
    CONTROLLER_NAME,
    CRD,
    FINALIZER,
    GATEWAY_API,
    ISTIOD,
    NETWORK_POLICY,
    OPERAND_NAMESPACE,
    class_ref,
    stays,
    wait_for,
)
from tests.rig.release import OVERRIDE, helm_values, install, istiod_image, settle

RELEASE_LABEL = "app.kubernetes.io/instance=openshift-gateway-istiod"


def gateway(name, namespace, class_name, labels=None):
    return {
        "apiVersion": GATEWAY_API,
        "kind": "Gateway",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": {"gatewayClassName": class_name, "listeners": [{"name": "http", "port": 80, "protocol": "HTTP"}]},
    }


def test_a_class_installs_istiod_on_plain_kubernetes_and_its_deletion_removes_it(bare_cluster, mesh):
    cluster = bare_cluster
    services = mesh.serve_each()
    services["installer"].wait_log("Waiting for the Gateway API CRDs")
    cluster.install_crds("gateway-api")
    began = cluster.audit.mark()
    cluster.make_class("theirs", controller="example.com/another")
    stays(lambda: not cluster.audit.writes(began), 1)

    cluster.make_class()
    accepted = {"type": "Accepted", "status": "True", "reason": "Accepted", "message": "from istiod"}
    accepted["lastTransitionTime"] = "2026-01-01T00:00:00Z"
    body = {"apiVersion": GATEWAY_API, "kind": "GatewayClass", "metadata": {"name": "openshift-default"}}
    cluster.apply(body | {"status": {"conditions": [accepted]}}, manager="pilot-discovery", subresource="status")
    cluster.wait_condition("ControllerInstalled", "True", "Installed", message="istiod v1.30.3 installed")
    cluster.wait_condition("CRDsReady", "True", "ManagedByCIO")
    cluster.wait_condition("ControllerReady", "False", "IstiodUnavailable")
    assert cluster.get(*class_ref())["metadata"]["finalizers"] == [FINALIZER]
    assert istiod_image(cluster) == "docker.io/istio/pilot:1.30.3"
    pod = cluster.get(*ISTIOD)["spec"]["template"]["spec"]
    assert "priorityClassName" not in pod
    assert pod["containers"][0]["securityContext"]["seccompProfile"] == {"type": "RuntimeDefault"}
    assert "platform" not in helm_values(cluster)["global"]
    assert cluster.get(*NETWORK_POLICY)["spec"]["podSelector"]["matchLabels"]["istio.io/rev"] == "openshift-gateway"
    [tag] = cluster.list("v1", "Service", OPERAND_NAMESPACE, labels="istio.io/tag=default")
    assert tag["metadata"]["labels"]["istio.io/rev"] == "openshift-gateway"
    assert "selector" not in tag["spec"]

    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady", "True", "Ready")
    wait_for(
        lambda: "ingress.operator.openshift.io/sync" in cluster.get(*class_ref())["metadata"].get("annotations", {})
    )
    wait_for(lambda: cluster.events("Installed"))
    assert cluster.condition("Accepted") == accepted
    assert len(cluster.helm_revisions()) == 1
    assert not [call for call in cluster.audit.writes(began) if call.name == "theirs"]

    crds = {crd["metadata"]["name"] for crd in cluster.list(*CRD)}
    cluster.delete(*class_ref())
    cluster.wait_gone(*class_ref())
    assert cluster.helm_revisions() == []
    for api_version, kind in (("apps/v1", "Deployment"), ("v1", "Service"), ("v1", "Secret"), ("v1", "ConfigMap")):
        assert cluster.list(api_version, kind, OPERAND_NAMESPACE, labels=RELEASE_LABEL) == []
    assert cluster.list("rbac.authorization.k8s.io/v1", "ClusterRole", labels=RELEASE_LABEL) == []
    assert cluster.get(*NETWORK_POLICY) is None
    assert {crd["metadata"]["name"] for crd in cluster.list(*CRD)} == crds
    assert cluster.get("v1", "Namespace", None, OPERAND_NAMESPACE)


@pytest.mark.slow
def test_restarts_unrelated_crds_and_status_changes_cause_no_write(cluster, mesh, bus):
    process = install(cluster, mesh)
    before, began = cluster.get(*class_ref()), settle(cluster)

    process.restart()
    bus.wipe()
    cluster.install_crds("external-dns")
    cluster.set_status(*ISTIOD, {"collisionCount": 3})

    def garbage_is_read():  # it is lost if it comes before the services are back on the wiped bus
        for subject in (
            "gatewright.state.gateways.kubernetes.gatewayclass._.openshift-default",
            "gatewright.report.kubernetes",
        ):
            bus.publish(subject, b"\xff not a message")
        return "ignored a message" in process.output()

    wait_for(garbage_is_read)
    settle(cluster)

    assert cluster.audit.writes(began) == []
    assert cluster.get(*class_ref()) == before

    # With a new bus, a new process must renew its claim. It was at work all along, not merely silent.
    process.stop()
    bus.wipe()
    process.restart()
    cluster.delete(*NETWORK_POLICY)
    cluster.wait_exists(*NETWORK_POLICY)
    assert {call.resource for call in cluster.audit.writes(began)} <= {"gatewayclasses", "networkpolicies", "events"}


def test_the_oldest_class_decides_and_no_class_harms_another(cluster, mesh):
    long_name = "x" * 70
    cluster.make_class("a-first", annotations={OVERRIDE + "istio-version": "v1.30.1"})
    cluster.make_class("b-second", annotations={OVERRIDE + "istio-version": "v1.30.3"})
    cluster.make_class("istio")
    cluster.make_class(long_name)
    cluster.make_class("z-too-many")
    mesh.serve(max_classes=3)

    for name in ("a-first", "b-second", "istio"):
        cluster.wait_condition("ControllerInstalled", "True", of=name, message="istiod v1.30.1 installed")
    cluster.wait_condition("OverridesApplied", "False", "OlderClassDecides", of="b-second", message="a-first")
    cluster.wait_condition("ControllerInstalled", "False", "NameTooLong", of=long_name, message="70 characters")
    cluster.wait_condition("ControllerReady", "False", "TooManyClasses", of="z-too-many")
    assert not cluster.condition("OverridesApplied", of="a-first")
    assert set(helm_values(cluster)["gatewayClasses"]) == {"a-first", "b-second", "istio"}
    uid = cluster.get(*ISTIOD)["metadata"]["uid"]

    for name in ("a-first", "istio", long_name):
        cluster.delete(*class_ref(name))
        cluster.wait_gone(*class_ref(name))
    for name in ("b-second", "z-too-many"):
        cluster.wait_condition("ControllerInstalled", "True", of=name, message="istiod v1.30.3 installed")
    wait_for(lambda: not cluster.condition("OverridesApplied", of="b-second"))
    wait_for(lambda: set(helm_values(cluster)["gatewayClasses"]) == {"b-second", "z-too-many"})
    assert cluster.get(*ISTIOD)["metadata"]["uid"] == uid
    wait_for(lambda: any("from v1.30.1 to v1.30.3" in event["message"] for event in cluster.events("Upgraded")))


def test_gateways_of_our_classes_get_the_label_and_a_policy(cluster, mesh):
    for namespace in (OPERAND_NAMESPACE, "team"):
        cluster.make_namespace(namespace)
    cluster.make_class("theirs", controller="example.com/another")
    cluster.create(gateway("early", "team", "openshift-default", {"istio.io/rev": "other"}))
    cluster.create(gateway("foreign", OPERAND_NAMESPACE, "theirs"))
    mesh.serve()
    cluster.make_class(controller=CONTROLLER_NAME)
    public = cluster.create(gateway("public", OPERAND_NAMESPACE, "openshift-default"))

    def revision(namespace, name):
        return cluster.get(GATEWAY_API, "Gateway", namespace, name)["metadata"].get("labels", {}).get("istio.io/rev")

    wait_for(lambda: revision("team", "early") == revision(OPERAND_NAMESPACE, "public") == "openshift-gateway")
    wait_for(lambda: {event["involvedObject"]["name"] for event in cluster.events("AddedLabel")} == {"early", "public"})
    cluster.patch(GATEWAY_API, "Gateway", "team", "early", {"metadata": {"labels": {"istio.io/rev": None}}})
    wait_for(lambda: revision("team", "early") == "openshift-gateway")

    address = (*NETWORK_POLICY[:3], "public-allow")
    policy = cluster.wait_exists(*address)
    assert policy["metadata"]["labels"] == {"ingress.openshift.io/owning-gateway": "public"}
    assert [owner["uid"] for owner in policy["metadata"]["ownerReferences"]] == [public["metadata"]["uid"]]
    assert policy["spec"] == {
        "podSelector": {"matchLabels": {"gateway.networking.k8s.io/gateway-name": "public"}},
        "ingress": [{}],
        "egress": [{}],
        "policyTypes": ["Ingress", "Egress"],
    }
    narrowed = {"metadata": {"labels": None, "ownerReferences": None}, "spec": {"ingress": [{"ports": [{"port": 1}]}]}}
    cluster.patch(*address, narrowed)
    wait_for(lambda: cluster.get(*address)["spec"] == policy["spec"])
    for field in ("labels", "ownerReferences"):
        assert cluster.get(*address)["metadata"][field] == policy["metadata"][field]

    cluster.patch(GATEWAY_API, "Gateway", OPERAND_NAMESPACE, "public", {"spec": {"gatewayClassName": "theirs"}})
    cluster.wait_gone(*address)
    assert revision(OPERAND_NAMESPACE, "foreign") is None
    assert {each["metadata"]["name"] for each in cluster.list(*NETWORK_POLICY[:2])} == {"istiod-allow"}
    assert "istio.io/rev" not in cluster.get("v1", "Namespace", None, "team")["metadata"]["labels"]


def test_an_empty_store_and_a_missing_helm_are_named_and_work_resumes(cluster, mesh, chart_store, tmp_path):
    store = tmp_path / "store"
    store.mkdir()
    cluster.make_class()
    process = mesh.serve(charts=store, env={"PATH": str(tmp_path)})
    cluster.wait_condition("ControllerReady", "False", "VersionUnavailable", message="charts pull")
    cluster.wait_condition("ControllerInstalled", "False", "InstallFailed")
    process.wait_log("ControllerReady is False", "VersionUnavailable", "charts pull")

    (store / "v1.30.3").symlink_to(chart_store / "v1.30.3")
    cluster.wait_condition("ControllerReady", "False", "HelmMissing", message="PATH")
    assert process.alive
    (tmp_path / "helm").symlink_to(tools.ensure(["helm"])["helm"])
    cluster.wait_condition("ControllerInstalled", "True")


@pytest.mark.parametrize("version", ["v9.9.9", "", "<b>latest</b>"])
def test_an_unknown_version_leaves_the_running_istiod_alone(installed, version):
    cluster = installed
    before, revisions = cluster.get(*ISTIOD), cluster.helm_revisions()
    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "istio-version": version}}})
    cluster.wait_condition("ControllerReady", "False", "VersionUnavailable", message="istio-version annotation")
    assert cluster.condition("ControllerInstalled")["status"] == "True"
    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "istio-version": None}}})
    cluster.wait_condition("ControllerReady", "True")
    assert (cluster.get(*ISTIOD), cluster.helm_revisions()) == (before, revisions)


@pytest.fixture(scope="module")
def installed(module_cluster, module_mesh):
    install(module_cluster, module_mesh)
    return module_cluster


@pytest.mark.slow
def test_drift_among_many_classes_is_found_at_a_start(cluster, mesh):
    """So many ConfigMaps are read as one list, which lacks both a deleted one and one that lost its label."""
    names = [f"class-{number}" for number in range(30)]
    for name in names:
        cluster.make_class(name)
    process = install(cluster, mesh)
    configs = [("v1", "ConfigMap", OPERAND_NAMESPACE, f"istio-openshift-gateway-gatewayclass-{name}") for name in names]
    before = [cluster.wait_exists(*config) for config in configs]
    settle(cluster)
    process.stop()

    cluster.patch(*configs[0], {"data": {"deployment": "edited"}})
    cluster.delete(*configs[1])
    cluster.patch(*configs[2], {"metadata": {"labels": {"app.kubernetes.io/instance": None}}})
    began = cluster.audit.mark()
    mesh.serve()

    def content(config):
        return config and (config["data"], config["metadata"]["labels"])

    wait_for(lambda: [content(cluster.get(*config)) for config in configs[:3]] == list(map(content, before[:3])))
    settle(cluster)
    written = [call.name for call in cluster.audit.writes(began) if call.resource != "events"]
    assert sorted(written) == [config[3] for config in configs[:3]]
