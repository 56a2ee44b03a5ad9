"""On OpenShift we make what its own controller makes, and take over from it in place."""

import copy
import json

from gatewright.model.formats import yamltext
from gatewright.model.objects import merge
from gatewright.sandbox.crds import install_crds, stand_in
from tests.rig import CRD, ISTIOD, NETWORK_POLICY, OPERAND_NAMESPACE, RELEASE, class_ref, wait_for
from tests.rig.crds import need_shared
from tests.rig.release import (
    MESH_CONFIG,
    OVERRIDE,
    helm_values,
    install,
    istiod_image,
    release_objects,
    settle,
    with_our_defaults,
)

CONFIG = "config.openshift.io/v1"
PROXY = (CONFIG, "Proxy", None, "cluster")
SYNC = "ingress.operator.openshift.io/sync"


def reference(name):
    return yamltext.load_one(need_shared("reference", f"{name}.yaml").read_bytes())


def make_openshift(cluster):
    cluster.install_crds("openshift", "openshift-techpreview")
    install_crds(
        cluster, [stand_in("operator.openshift.io", ["v1"], "openshiftapiservers", "OpenShiftAPIServer", False)]
    )
    for kind in ("Infrastructure", "Proxy", "APIServer"):
        cluster.create({"apiVersion": CONFIG, "kind": kind, "metadata": {"name": "cluster"}, "spec": {}})
    cluster.set_status(CONFIG, "Infrastructure", None, "cluster", {"infrastructureTopology": "HighlyAvailable"})


def mesh_config(cluster):
    return yamltext.load_one(cluster.get(*MESH_CONFIG)["data"]["mesh"])


def without(labels, *keys):
    return {key: value for key, value in (labels or {}).items() if key not in keys}


def test_values_and_objects_equal_those_of_upstream_but_for_the_drain(official_charts, cluster, mesh):
    fresh, then = reference("helm-fresh")["then"], reference("helm-proxy-single-node-inference")
    images = {"istiod": fresh["values"]["pilot"]["image"], "proxy": fresh["values"]["global"]["proxy"]["image"]}
    make_openshift(cluster)
    install(cluster, mesh, images=json.dumps({"v1.30.3": images}))

    values = with_our_defaults(fresh["values"])
    assert helm_values(cluster) == values
    expected = [entry for entry in fresh["inventory"] if entry["kind"] != "Secret"]
    ours = {(obj["kind"], obj["metadata"]["name"]) for obj in release_objects(cluster)}
    assert ours | {("NetworkPolicy", "istiod-allow")} == {(entry["kind"], entry["name"]) for entry in expected}
    assert len(cluster.list("v1", "Service", OPERAND_NAMESPACE)) == 1
    for entry in expected:
        metadata = cluster.get(entry["apiVersion"], entry["kind"], entry.get("namespace"), entry["name"])["metadata"]
        ignored = ("managed-by", "install.operator.istio.io/owning-resource")
        assert without(metadata.get("labels"), *ignored) == without(entry.get("labels"), *ignored)
        assert metadata.get("annotations") == entry.get("annotations")
    for entry in fresh["istioCRDs"]:
        metadata = cluster.get(*CRD, None, entry["name"])["metadata"]
        assert metadata["labels"] == entry["labels"]
        assert (
            without(metadata["annotations"], "gatewright.dev/istio-version", "gatewright.dev/spec-digest")
            == entry["annotations"]
        )
    spec = copy.deepcopy(fresh["istiodDeploymentSpec"])
    spec["template"]["spec"]["containers"][0]["terminationMessagePolicy"] = "File"  # Red Hat's chart alone sets it
    assert cluster.get(*ISTIOD)["spec"] == spec
    assert cluster.get(*MESH_CONFIG)["data"] == fresh["meshConfigMap"]["data"]
    for name in fresh["classConfigMapData"]:
        overlay = {kind: yamltext.load_one(text) for kind, text in cluster.get(*MESH_CONFIG[:3], name)["data"].items()}
        assert overlay == values["gatewayClasses"]["openshift-default"]
    assert cluster.get(*NETWORK_POLICY)["spec"] == reference("olm-fresh")["then"]["networkPolicy"]["spec"]
    since = fresh["onceIstiodIsAvailable"]
    available = {"type": "Available", "status": "True", "lastTransitionTime": since["availableSince"]}
    cluster.set_status(*ISTIOD, {"conditions": [available]})
    wait_for(lambda: cluster.get(*class_ref())["metadata"].get("annotations") == since["gatewayClassAnnotations"])

    cluster.install_crds("inference")
    cluster.set_status(CONFIG, "Infrastructure", None, "cluster", {"infrastructureTopology": "SingleReplica"})
    cluster.set_status(*PROXY, then["given"]["proxyStatus"])
    cluster.make_class("second")
    values = with_our_defaults(then["then"]["values"])
    wait_for(lambda: helm_values(cluster) == values, explain=lambda: helm_values(cluster))

    for name in ("second", "openshift-default"):
        cluster.delete(*class_ref(name))
        cluster.wait_gone(*class_ref(name))
    assert cluster.helm_revisions() == []
    assert not any(cluster.get(e["apiVersion"], e["kind"], e.get("namespace"), e["name"]) for e in expected)
    for entry in reference("helm-last-class-deleted")["then"]["remaining"]:
        assert bool(cluster.get(entry["apiVersion"], entry["kind"], entry.get("namespace"), entry["name"])) == (
            entry["kind"] != "NetworkPolicy"
        )


def test_the_proxy_and_the_tls_profile_reach_the_mesh_and_no_password_shows(cluster, mesh, bus):
    make_openshift(cluster)
    process = install(cluster, mesh)
    assert cluster.get(*ISTIOD)["spec"]["template"]["spec"]["priorityClassName"] == "system-cluster-critical"

    url = "http://user:hunter2@proxy.example.com:3128"
    cluster.set_status(*PROXY, {"httpProxy": url, "noProxy": "localhost"})
    bare = "http://proxy.example.com:3128"
    variables = {"HTTP_PROXY": bare, "http_proxy": bare, "NO_PROXY": "localhost,.svc", "no_proxy": "localhost,.svc"}
    wait_for(lambda: mesh_config(cluster)["defaultConfig"].get("proxyMetadata") == variables)
    assert "hunter2" not in str([cluster.list("v1", "ConfigMap"), helm_values(cluster)])
    process.restart(feature_gates="ProxyCredentials=true")
    wait_for(lambda: mesh_config(cluster)["defaultConfig"]["proxyMetadata"]["HTTP_PROXY"] == url)
    profile = {"tlsAdherence": "StrictAllComponents", "tlsSecurityProfile": {"type": "Modern", "modern": {}}}
    cluster.patch(CONFIG, "APIServer", None, "cluster", {"spec": profile})
    wait_for(lambda: mesh_config(cluster).get("tlsDefaults", {}).get("minProtocolVersion") == "TLSV1_3")
    cluster.set_status(*PROXY, {"httpProxy": None, "noProxy": None})
    wait_for(lambda: "proxyMetadata" not in mesh_config(cluster)["defaultConfig"])

    wait_for(lambda: any("Proxy cluster" in event["message"] for event in cluster.events("Upgraded")))
    shown = [process.output(), cluster.events(), cluster.get(*class_ref()), bus.messages("gatewright.>")]
    assert "hunter2" not in str(shown)


def test_a_release_of_upstream_is_taken_over_with_its_pods_and_images(cluster, mesh, chart_store):
    version = "v1.30.1"
    make_openshift(cluster)
    cluster.make_namespace(OPERAND_NAMESPACE)
    cluster.make_class()
    # Our own values stand in for upstream's, which the test above shows to be equal.
    planned = mesh.serve(istio_version=version)
    cluster.wait_condition("ControllerInstalled")
    values = helm_values(cluster)
    planned.stop()
    cluster.helm("uninstall", RELEASE, "-n", OPERAND_NAMESPACE)
    cluster.delete("v1", "Service", OPERAND_NAMESPACE, "openshift-gateway-default-tag")
    del values["global"]["hub"]
    pilot, proxy = (f"registry.redhat.io/mesh/istio-{name}-rhel9@sha256:{'0' * 64}" for name in ("pilot", "proxyv2"))
    values = merge(
        values, {"pilot": {"image": pilot}, "global": {"proxy": {"image": proxy}, "proxy_init": {"image": proxy}}}
    )
    client_side = [] if cluster.helm("version", "--short").startswith("v3") else ["--server-side=false"]
    for verb in ("install", "upgrade"):
        chart = chart_store / version / "istiod"
        cluster.helm(verb, RELEASE, chart, "-n", OPERAND_NAMESPACE, "-f", "-", *client_side, stdin=json.dumps(values))
    cluster.mark_istiod_available()
    before, revisions = cluster.get(*ISTIOD), cluster.helm_revisions()

    # The store has v1.30.3, and the hub was set all along: neither is a change by the admin.
    process = mesh.serve(hub="mirror.example.com/istio")
    cluster.wait_condition("ControllerReady", message=version)
    wait_for(lambda: SYNC in cluster.get(*class_ref())["metadata"].get("annotations", {}))
    settle(cluster)
    assert (cluster.get(*ISTIOD), cluster.helm_revisions()) == (before, revisions)

    cluster.make_class("second")
    cluster.wait_condition("ControllerInstalled", of="second", message=version)
    process.restart()
    settle(cluster)
    assert cluster.get(*ISTIOD)["spec"] == before["spec"]
    assert len(cluster.helm_revisions()) == len(revisions) + 1

    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "istio-version": "v1.30.3"}}})
    cluster.wait_condition("ControllerInstalled", message="v1.30.3")
    assert istiod_image(cluster) == "mirror.example.com/istio/pilot:1.30.3"
    assert cluster.get(*ISTIOD)["metadata"]["uid"] == before["metadata"]["uid"]
