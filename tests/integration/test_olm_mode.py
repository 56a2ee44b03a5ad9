"""OLM mode on a real API server, with the test playing OLM and the operator."""

import pytest
import yaml

from gatewright.model.names import Names
from gatewright.model.objects import merge
from gatewright.sandbox import olm_part
from gatewright.sandbox.api import Ref
from tests.rig import CRD, GATEWAY_API, ISTIOD, NETWORK_POLICY, class_ref, crds, olm, ref, stays, wait_for
from tests.rig.olm import (
    ISTIO,
    OLM,
    OPERATORS,
    OVERRIDE,
    OWNED,
    SUBSCRIPTION,
    WANTED,
    csv,
    csv_name,
    install_plan,
    is_approved,
    put,
    subscription,
)
from tests.rig.release import with_our_defaults

CONFIG = "config.openshift.io/v1"
MANUAL = {"spec": {"installPlanApproval": "Manual"}}
OLD, BETWEEN, NEXT = csv_name("3.2.0"), csv_name("3.3.0"), csv_name("3.5.0")


@pytest.fixture(scope="module")
def served(module_cluster, module_mesh):
    for name in (OPERATORS, "team"):
        module_cluster.make_namespace(name)
    module_mesh.serve(mode="olm", platform="openshift")
    return module_cluster


@pytest.fixture
def cluster(served):
    """With OLM and the operator's CRDs, and nothing that an earlier test made."""
    if not served.get(*CRD, None, "istios.sailoperator.io"):
        served.install_crds("olm", "sail")
    olm_part.prepare(served, Names())
    olm.delete_all(served, (GATEWAY_API, "GatewayClass"))
    olm.delete_all(
        served, ISTIO[:2], *((OLM, kind) for kind in ("InstallPlan", "ClusterServiceVersion", "Subscription"))
    )
    served.wait_gone(*NETWORK_POLICY)
    return served


def not_ready(cluster, reason, message=""):
    __tracebackhide__ = True
    return cluster.wait_condition("ControllerReady", "False", reason, message=message)


def olm_writes(cluster, since):
    return [call for call in cluster.audit.writes(since) if call.group == "operators.coreos.com"]


def install_operator(cluster, plan, name, **status):
    put(cluster, csv(name, **status))
    for each in cluster.list(OLM, "ClusterServiceVersion", OPERATORS):
        if each["metadata"]["name"] != name:
            cluster.delete(*ref(each))
    olm.report_on_subscription(cluster, installedCSV=name)
    cluster.set_status(OLM, "InstallPlan", OPERATORS, plan, {"phase": "Complete"})


def test_the_class_tells_each_stage_from_no_olm_to_a_ready_istiod(served):
    cluster = served
    cluster.make_class()
    not_ready(cluster, "OLMMissing")
    cluster.install_crds("olm")
    not_ready(cluster, "OperatorGroupMissing")
    olm_part.prepare(cluster, Names())
    not_ready(cluster, "WaitingForInstallPlan", WANTED)
    ours = cluster.get(*SUBSCRIPTION)

    failure = {"type": "ResolutionFailed", "status": "True", "message": "constraints not satisfiable"}
    olm.report_on_subscription(cluster, conditions=[failure])
    not_ready(cluster, "ResolutionFailed", "constraints not satisfiable")
    olm.report_on_subscription(cluster, conditions=[])
    put(cluster, install_plan("first", ours, WANTED))
    not_ready(cluster, "InstallPlanRunning", "OLM is running InstallPlan openshift-operators/first")
    assert is_approved(cluster, "first")

    install_operator(cluster, "first", WANTED, phase="Installing")
    not_ready(cluster, "OperatorInstalling", "phase Installing")
    put(cluster, csv(WANTED, "Failed", reason="OwnerConflict", message="another owns a CRD"))
    not_ready(cluster, "OperatorFailed", "another owns a CRD")
    put(cluster, csv(WANTED))
    not_ready(cluster, "WaitingForIstioCRD")
    cluster.install_crds("sail")
    olm.report_on_istio(cluster, ready=False, why="no pod is ready")
    not_ready(cluster, "IstioNotReady", "no pod is ready")
    olm.report_on_istio(cluster)
    cluster.wait_condition("ControllerReady", "True", "Ready")

    ready = cluster.get(*class_ref())
    assert "finalizers" not in ready["metadata"]
    assert not cluster.condition("ControllerInstalled")
    quiet = cluster.audit.wait_quiet(0.5)
    put(cluster, install_plan("next", ours, NEXT))
    stays(lambda: not cluster.audit.writes(quiet), 1)


def test_plans_are_approved_step_by_step_and_only_when_they_are_ours_alone(cluster):
    cluster.make_class(annotations={OVERRIDE + "ossm-version": OLD})
    ours, theirs = (
        cluster.wait_exists(*SUBSCRIPTION),
        put(cluster, merge(subscription("kiali", package="kiali"), MANUAL)),
    )
    began = cluster.audit.mark()
    put(cluster, install_plan("unfinished", ours, OLD, phase="Planning"))
    put(cluster, install_plan("of-another", theirs, OLD))
    put(cluster, install_plan("too-new", ours, NEXT))
    not_ready(cluster, "UnwantedInstallPlan", NEXT)
    put(cluster, install_plan("with-kiali", ours, OLD, "kiali.v2.0.0"))
    not_ready(cluster, "SharedInstallPlan", "kiali.v2.0.0")
    assert [call for call in olm_writes(cluster, began) if call.resource == "installplans"] == []

    cluster.patch(OLM, "InstallPlan", OPERATORS, "with-kiali", {"spec": {"approved": True}})
    install_operator(cluster, "with-kiali", OLD)
    olm.report_on_istio(cluster)
    cluster.wait_condition("ControllerReady", "True")

    put(cluster, install_plan("from-before", ours, BETWEEN, generation=2))
    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "ossm-version": WANTED}}})
    cluster.wait_gone(OLM, "InstallPlan", OPERATORS, "from-before")
    put(cluster, install_plan("a-newer", ours, BETWEEN, generation=3))
    wait_for(lambda: is_approved(cluster, "a-newer"))
    assert cluster.get(*SUBSCRIPTION)["spec"]["startingCSV"] == WANTED
    install_operator(cluster, "a-newer", BETWEEN)
    put(cluster, install_plan("last", ours, WANTED, generation=4))
    wait_for(lambda: is_approved(cluster, "last"))
    install_operator(cluster, "last", WANTED)
    wait_for(lambda: cluster.condition("ControllerReady")["message"] == "istiod v1.30-latest is available")
    patches = (call for call in olm_writes(cluster, began) if call.verb == "patch")
    approvals = {call.name for call in patches if call.resource == "installplans"}
    assert approvals == {"a-newer", "last"}


def test_an_upgrade_goes_on_past_the_failure_that_olm_leaves_standing(cluster):
    def plans():
        olm_part.play(cluster, Names())
        specs = (each["spec"] for each in cluster.list(OLM, "InstallPlan", OPERATORS))
        return {spec["clusterServiceVersionNames"][0]: spec["approved"] for spec in specs}

    cluster.make_class(annotations={OVERRIDE + "ossm-version": OLD})
    wait_for(lambda: plans() == {OLD: True, csv_name("3.2.1"): False})
    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "ossm-version": WANTED}}})
    wait_for(lambda: plans() == {OLD: True, WANTED: True, csv_name("3.4.2"): False}, explain=plans)
    assert "gatewright.dev/resolve-again" in cluster.get(*SUBSCRIPTION)["metadata"]["annotations"]
    for address in (olm.ISTIO_REVISION, ISTIOD):
        cluster.delete(*address)


@pytest.mark.slow
def test_the_printed_commands_lead_past_a_catalog_that_is_down_a_failed_unpack_and_a_failed_plan(cluster):
    def play_until(reason):
        def reached():
            olm_part.play(cluster, Names())
            return (found := cluster.condition("ControllerReady")).get("reason") == reason and found["message"]

        return wait_for(reached, explain=lambda: cluster.condition("ControllerReady"))

    down = {"status": {"connectionState": {"lastObservedState": "TRANSIENT_FAILURE"}}}
    pod = {"spec": {"restartPolicy": "Never", "containers": [{"name": "extract", "image": "opm"}]}}
    job = Ref("batch/v1", "Job", olm.CATALOGS, "unpack")
    metadata = {"name": job.name, "namespace": job.namespace, "labels": {"operatorframework.io/bundle-unpack-ref": "a"}}
    unpack = {"apiVersion": job.api_version, "kind": job.kind, "metadata": metadata, "spec": {"template": pod}}
    causes = {
        "CatalogSourcesUnhealthy": ref(put(cluster, olm.catalog_source("other") | down)),
        "BundleUnpackFailed": ref(put(cluster, unpack | {"status": {"failed": 1}})),
        "InstallPlanFailed": olm.freeze_crds(cluster),
    }
    cluster.make_class()
    for reason, cause in causes.items():
        message = play_until(reason)
        cluster.kubectl("delete", cause[1], cause[3], f"--namespace={olm.CATALOGS}")
        if reason == "InstallPlanFailed":  # the API server takes a moment to forget a policy
            wait_for(lambda: olm.try_a_crd_write(cluster))
        olm.follow(cluster, message)
    play_until("IstioNotReady")
    assert cluster.get(OLM, "ClusterServiceVersion", OPERATORS, WANTED)["status"]["phase"] == "Succeeded"
    for address in (olm.ISTIO_REVISION, ISTIOD):
        cluster.delete(*address)


def test_the_subscriptions_of_others_are_named_and_left_alone_until_they_go(cluster):
    began = cluster.audit.mark()
    put(cluster, subscription("unrelated", "team", package="kiali"))
    for other, reason, message in [
        (subscription(), "ForeignSubscription", "openshift-operators/servicemeshoperator3"),
        (subscription("mesh", "team", installed=NEXT), "ForeignSubscription", f"team/mesh is not ours and has {NEXT}"),
        (subscription("mesh", "team", installed=OLD), "SubscriptionConflict", OLD),
        (subscription("sail", "team", package="sailoperator"), "SubscriptionConflict", "team/sail"),
        (subscription(package="kiali"), "SubscriptionNameTaken", "kiali"),
    ]:
        place = (OLM, "Subscription", other["metadata"]["namespace"], other["metadata"]["name"])
        put(cluster, other)
        cluster.make_class()
        not_ready(cluster, reason, message)
        if reason != "SubscriptionNameTaken":
            cluster.delete(*class_ref())
            cluster.delete(*place)
    assert cluster.get(*ISTIO)
    assert olm_writes(cluster, began) == []

    cluster.delete(*SUBSCRIPTION)
    not_ready(cluster, "WaitingForInstallPlan")
    cluster.patch(*SUBSCRIPTION, {"spec": {"channel": "other", "config": {"nodeSelector": {"a": "b"}}}})
    wait_for(lambda: cluster.get(*SUBSCRIPTION)["spec"]["channel"] == "stable")
    assert "nodeSelector" not in cluster.get(*SUBSCRIPTION)["spec"]["config"]

    taken = cluster.patch(*SUBSCRIPTION, {"metadata": {"annotations": {OWNED: None}}, "spec": {"channel": "mine"}})
    put(cluster, install_plan("theirs", taken, WANTED))
    not_ready(cluster, "ForeignSubscription")
    stays(lambda: cluster.get(*SUBSCRIPTION) == taken and not is_approved(cluster, "theirs"), 0.5)


def test_an_empty_override_is_reported_and_writes_nothing_further(cluster):
    empty = {OVERRIDE + key: "" for key in ("ossm-catalog", "ossm-channel", "ossm-version", "istio-version")}
    cluster.make_class(annotations=empty)
    not_ready(cluster, "EmptyOverride", "istio-version")
    cluster.audit.wait_quiet(0.5)
    assert not cluster.get(*SUBSCRIPTION)
    assert not cluster.get(*ISTIO)


def test_a_version_that_the_crd_refuses_is_reported_and_new_classes_still_become_owners(cluster):
    cluster.install_crds("sail", real=True)
    cluster.make_class()
    cluster.wait_exists(*ISTIO)
    cluster.patch(*class_ref(), {"metadata": {"annotations": {OVERRIDE + "istio-version": "v0.1.0"}}})
    not_ready(cluster, "WriteFailed", 'Unsupported value: "v0.1.0"')
    cluster.make_class("second")
    wait_for(lambda: len(cluster.get(*ISTIO)["metadata"]["ownerReferences"]) == 2)


@pytest.mark.parametrize("name", ["olm-fresh", "olm-annotation-overrides", "olm-proxy-single-node-inference"])
def test_our_objects_equal_those_of_the_openshift_controller(cluster, name):
    reference = yaml.safe_load(crds.need_shared("reference", f"{name}.yaml").read_text())
    given, then = reference["given"], reference["then"]
    cluster.install_crds("openshift", real=True)
    if any("inference" in each for each in given["crds"]):
        cluster.install_crds("inference")
    topology = {"infrastructureTopology": given["infrastructureTopology"]}
    for kind, status in (("Infrastructure", topology), ("Proxy", given["proxyStatus"])):
        put(
            cluster, {"apiVersion": CONFIG, "kind": kind, "metadata": {"name": "cluster"}, "spec": {}, "status": status}
        )
    classes = [
        cluster.make_class(each["name"], annotations=each.get("annotations")) for each in given["gatewayClasses"]
    ]
    then["istio"]["spec"]["values"] = with_our_defaults(then["istio"]["spec"]["values"])
    then["istio"]["metadata"]["ownerReferences"] = list(map(olm.owner, classes))  # theirs has only the oldest
    policy = then["networkPolicy"]["spec"]  # theirs opens every istiod's plaintext ports too
    policy["podSelector"]["matchLabels"]["istio.io/rev"] = "openshift-gateway"
    policy["ingress"][0]["ports"] = [each for each in policy["ingress"][0]["ports"] if each["port"] in (15012, 15014)]

    def ours(address: Ref):
        obj = cluster.get(*address)
        noise = ("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields")
        return obj | {"metadata": {key: value for key, value in obj["metadata"].items() if key not in noise}}

    def all_equal():
        assert ours(SUBSCRIPTION) == then["subscription"]
        assert ours(ISTIO) == then["istio"]
        assert ours(NETWORK_POLICY) == then["networkPolicy"]
        return True

    wait_for(all_equal)
    for expected in then["gatewayClasses"]:
        metadata = ours(class_ref(expected["metadata"]["name"]))["metadata"]
        metadata.get("annotations", {}).pop("gatewright.dev/served-by", None)
        assert {key: value for key, value in metadata.items() if value} == expected["metadata"]


def test_istiod_outlives_the_oldest_class_and_goes_with_the_last(cluster):
    cluster.start_controllers()
    cluster.make_class("a")
    cluster.make_class("b")
    wait_for(lambda: len(cluster.get(*ISTIO)["metadata"]["ownerReferences"]) == 2)
    uid = cluster.get(*ISTIO)["metadata"]["uid"]
    cluster.delete(*class_ref("a"))
    wait_for(lambda: list(cluster.get(*ISTIO)["spec"]["values"]["gatewayClasses"]) == ["b"])
    assert cluster.get(*ISTIO)["metadata"]["uid"] == uid

    cluster.delete(*class_ref("b"))
    cluster.wait_gone(*ISTIO)
    cluster.wait_gone(*NETWORK_POLICY)
    assert cluster.get(*SUBSCRIPTION)
    assert not cluster.get(*ISTIO)
