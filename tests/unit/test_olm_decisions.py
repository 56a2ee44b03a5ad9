"""What OLM mode writes and says, for each state that OLM and the operator can be in."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewright.model.objects import Ref, merge
from gatewright.model.settings import Settings
from tests.rig import olm
from tests.rig.olm import OWNED, PACKAGE, SOME_TIME, WANTED, csv, csv_name, install_plan, subscription
from tests.unit.world import NOW, World, assert_golden, gateway_class, steps, told

NAMES = Settings().names
SUBSCRIPTION, ISTIO = NAMES.subscription_ref, NAMES.istio_ref
OLD, BETWEEN, NEXT = csv_name("3.2.0"), csv_name("3.3.0"), csv_name("3.10.0")
LATER = {"metadata": {"creationTimestamp": "2026-01-01T00:00:05Z"}}


def subscribed(*plans, installed=None, phase="Succeeded", says=None, overrides=None, **options):
    """Each plan is (name, CSV names, keywords of `install_plan`)."""
    world = World(gateway_class(overrides=overrides), **options).settle()
    if installed:
        world.change(SUBSCRIPTION, {"status": {"installedCSV": installed}})
        world.put(*([csv(installed, phase, reason="Why", message="the details")] if phase else []))
    if says:
        entry = {"type": says, "status": "True", "reason": "Why", "message": "the details"}
        world.change(SUBSCRIPTION, {"status": {"conditions": [entry]}})
    return world.put(*(install_plan(name, world.subscription, *csvs, **more) for name, csvs, more in plans))


def istio_says(world, generation=1, **status):
    return world.change(ISTIO, {"status": olm.sail_status(generation, **status)})


def running(*plans, **options):
    return istio_says(subscribed(*plans, **{"installed": WANTED} | options))


def beside(*others, **options):
    return World(gateway_class(), *others, **options)


def with_plan_of_another():
    return subscribed().put(install_plan("a", subscription() | {"metadata": THEIRS}, WANTED))


def with_later_plan():
    world = subscribed(("b", [WANTED], {}))
    return world.put(merge(install_plan("a", world.subscription, WANTED), LATER))


def taken_over():
    world = subscribed(("a", [WANTED], {}))
    del world.subscription["metadata"]["annotations"][OWNED]
    return world.change(SUBSCRIPTION, {"spec": {"channel": "theirs"}})


def without(obj, **options):
    world = subscribed(**options)
    del world.objects[Ref.of(obj)]
    return world


def changed(world):
    return world.change(SUBSCRIPTION, {"metadata": {"generation": 2}})


def sick(make, catalog):
    health = [{"catalogSourceRef": {"namespace": olm.CATALOGS, "name": catalog}, "healthy": False}]
    return make(says="CatalogSourcesUnhealthy").change(SUBSCRIPTION, {"status": {"catalogHealth": health}})


def without_namespace():
    return beside(subscription_namespace="operators")


THEIRS = {"name": "x", "namespace": olm.OPERATORS, "uid": "another"}
CREATE, APPROVE_A, APPROVE_B = [f"Write Subscription {PACKAGE}"], ["Patch InstallPlan a"], ["Patch InstallPlan b"]
FAILED = {"phase": "Failed", "approved": True, "conditions": [{"type": "Installed", "message": "a CRD is invalid"}]}
RETRIED = {"phase": "Installing", "approved": True, "message": "retrying execution due to error: forbidden"}
UNREACHABLE = "error using catalogsource openshift-marketplace/other: failed to list bundles: connection refused"
DOWN = {"status": {"conditions": [{"type": "ResolutionFailed", "status": "True", "message": UNREACHABLE}]}}
UNKNOWN = {"status": {"observedGeneration": 1, "conditions": [{"type": "Ready", "status": "Unknown"}]}}
DEAD = NAMES.istiod_ref.stub() | {"status": {"availableReplicas": 0}}
SERVING = NAMES.istiod_ref.stub(labels={"app.kubernetes.io/version": "1.30.3"}) | {"status": {"availableReplicas": 1}}
AWAITING = {"status": {"state": "UpgradePending", "installPlanRef": {"name": "a"}}}
MEND = [f"Patch Subscription {PACKAGE}"]

# name: (the cluster, the writes to Subscriptions and plans, the reason shown)
CASES = {
    "a new class": (beside, CREATE, "Subscribing"),
    "no OLM": (lambda: beside(absent=["subscription", "istio"]), [], "OLMMissing"),
    "no namespace for the Subscription": (without_namespace, [], "SubscriptionNamespaceMissing"),
    "a Subscription for another package": (lambda: beside(subscription("a", package="b")), CREATE, "Subscribing"),
    "another package at our name": (lambda: beside(subscription(package="b")), [], "SubscriptionNameTaken"),
    "foreign, at our name": (lambda: beside(subscription()), [], "ForeignSubscription"),
    "foreign, elsewhere, among others": (
        lambda: beside(subscription("a", package="b"), subscription("mesh", "team", installed=WANTED)),
        [],
        "ForeignSubscription",
    ),
    "foreign, beside ours": (
        lambda: subscribed(("a", [WANTED], {})).put(subscription("mesh", "team")),
        [],
        "ForeignSubscription",
    ),
    "foreign and newer": (lambda: beside(subscription(installed=NEXT)), [], "ForeignSubscription"),
    "foreign and not comparable": (lambda: beside(subscription(installed="nightly")), [], "ForeignSubscription"),
    "foreign and older": (lambda: beside(subscription(installed=OLD)), [], "SubscriptionConflict"),
    "foreign and as old as the override": (
        lambda: World(gateway_class(overrides={"ossm-version": OLD}), subscription(installed=OLD)),
        [],
        "ForeignSubscription",
    ),
    "foreign, and istiod ready": (lambda: istio_says(beside(subscription(installed=WANTED)).settle()), [], "Ready"),
    "taken over by an admin": (taken_over, [], "ForeignSubscription"),
    "two rival operators": (
        lambda: beside(subscription("a", package="sailoperator"), subscription("b", package="servicemeshoperator")),
        [],
        "SubscriptionConflict",
    ),
    "ours is current": (subscribed, [], "WaitingForInstallPlan"),
    "ours has an old version": (
        lambda: subscribed(operator_version=WANTED).change(SUBSCRIPTION, {"spec": {"startingCSV": OLD}}),
        CREATE,
        "Subscribing",
    ),
    "ours has an added field": (
        lambda: subscribed().change(SUBSCRIPTION, {"spec": {"config": {"nodeSelector": {"a": "b"}}}}),
        CREATE,
        "Subscribing",
    ),
    "ours has other metadata": (
        lambda: subscribed().change(SUBSCRIPTION, {"metadata": {"annotations": {OWNED: "yes"}, "labels": {"a": "b"}}}),
        [],
        "WaitingForInstallPlan",
    ),
    "a ready plan": (lambda: subscribed(("a", [WANTED], {})), APPROVE_A, "InstallPlanRunning"),
    "a plan in another phase": (
        lambda: subscribed(("a", [WANTED], {"phase": "Planning"})),
        [],
        "WaitingForInstallPlan",
    ),
    "a plan of another owner": (with_plan_of_another, [], "WaitingForInstallPlan"),
    "a plan that is approved": (lambda: subscribed(("a", [WANTED], {"approved": True})), [], "InstallPlanRunning"),
    "a plan past the wanted version": (lambda: subscribed(("a", [NEXT], {})), [], "UnwantedInstallPlan"),
    "a plan with no version": (lambda: subscribed(("a", [f"{PACKAGE}.nightly"], {})), [], "UnwantedInstallPlan"),
    "a plan for others only": (lambda: subscribed(("a", ["kiali.v2.0.0"], {})), [], "WaitingForInstallPlan"),
    "two candidates": (with_later_plan, APPROVE_A, "InstallPlanRunning"),
    "two candidates of one second": (
        lambda: subscribed(("a", [WANTED], {"generation": 10}), ("b", [WANTED], {"generation": 9})),
        APPROVE_A,
        "InstallPlanRunning",
    ),
    "two candidates, the newer approved": (
        lambda: subscribed(("a", [WANTED], {}), ("b", [WANTED], {"approved": True})),
        [],
        "InstallPlanRunning",
    ),
    "two plans, one waiting": (
        lambda: subscribed(("a", [WANTED], {}), ("b", [WANTED], {"phase": "Complete", "approved": True})),
        APPROVE_A,
        "InstallPlanRunning",
    ),
    "a step on the way": (lambda: subscribed(("a", [BETWEEN], {}), installed=OLD), APPROVE_A, "InstallPlanRunning"),
    "a step back": (lambda: subscribed(("a", [OLD], {}), installed=BETWEEN), [], "WaitingForInstallPlan"),
    "the override's version": (
        lambda: subscribed(("a", [OLD], {}), ("b", [WANTED], {}), overrides={"ossm-version": OLD}),
        APPROVE_A,
        "InstallPlanRunning",
    ),
    "a shared plan": (lambda: subscribed(("a", [WANTED, "kiali.v2.0.0"], {})), [], "SharedInstallPlan"),
    "a shared plan, allowed": (
        lambda: subscribed(("a", [WANTED, "kiali.v2.0.0"], {}), approve_shared_plans=True),
        APPROVE_A,
        "InstallPlanRunning",
    ),
    "a failed plan": (lambda: subscribed(("a", [WANTED], FAILED)), [], "InstallPlanFailed"),
    "a failed plan and a new one": (
        lambda: subscribed(("a", [WANTED], FAILED), ("b", [WANTED], {})),
        APPROVE_B,
        "InstallPlanRunning",
    ),
    **{
        f"OLM says {says}": (lambda says=says: subscribed(says=says), [], says)
        for says in ("ResolutionFailed", "BundleUnpackFailed")
    },
    "our catalog is unhealthy": (lambda: sick(subscribed, "redhat-operators"), [], "CatalogSourcesUnhealthy"),
    "another catalog is unhealthy": (lambda: sick(subscribed, "other"), [], "WaitingForInstallPlan"),
    "a catalog is down": (lambda: subscribed().change(SUBSCRIPTION, DOWN), [], "CatalogSourcesUnhealthy"),
    "OLM retries a plan": (
        lambda: subscribed(("a", [WANTED], RETRIED), installed=WANTED, phase="Pending"),
        [],
        "InstallPlanRunning",
    ),
    "a failed plan was deleted": (
        lambda: running().put(csv(OLD, "Replacing"), csv(WANTED, "Pending", reason="RequirementsNotMet")),
        [],
        "OperatorFailed",
    ),
    "the replacing CSV was deleted": (lambda: running(phase=None).put(csv(OLD, "Replacing")), [], "OperatorFailed"),
    "OLM is unpacking": (lambda: subscribed(says="BundleUnpacking"), [], "WaitingForInstallPlan"),
    "a leftover CSV": (lambda: subscribed(says="ResolutionFailed").put(csv(WANTED)), MEND, "Subscribing"),
    "an operator in another namespace": (lambda: beside(csv(OLD, namespace="team")), [], "ForeignSubscription"),
    "the CSV was deleted": (lambda: subscribed(installed=WANTED, phase=None), MEND, "Subscribing"),
    "the CSV was deleted, and a plan waits": (
        lambda: subscribed(("a", [NEXT], {}), installed=WANTED, phase=None),
        ["Remove InstallPlan a"],
        "Subscribing",
    ),
    "a newer CSV was deleted": (lambda: subscribed(installed=NEXT, phase=None), [], "OperatorDeleted"),
    "one CSV replaces another": (
        lambda: running(phase="Installing", says="ResolutionFailed").put(csv(OLD, "Replacing")),
        [],
        "Ready",
    ),
    "a failure outlasts the replacement": (lambda: running(installed=OLD, says="ResolutionFailed"), MEND, "Ready"),
    "a plan from before a change": (lambda: changed(subscribed(("a", [WANTED], {}))), MEND, "WaitingForInstallPlan"),
    "the awaited plan was deleted": (
        lambda: subscribed().change(SUBSCRIPTION, AWAITING),
        MEND,
        "WaitingForInstallPlan",
    ),
    "no OperatorGroup": (lambda: without(olm.operator_group()), [], "OperatorGroupMissing"),
    "two OperatorGroups": (lambda: subscribed().put(olm.operator_group("more")), [], "TooManyOperatorGroups"),
    "no catalog": (lambda: without(olm.catalog_source()).put(olm.catalog_source("other")), [], "CatalogMissing"),
    "OperatorGroups cannot be read": (
        lambda: without(olm.operator_group(), absent=["operatorgroup"]),
        [],
        "WaitingForInstallPlan",
    ),
    "the operator's pod went down": (
        lambda: running().put(csv(WANTED, "Failed", reason="ComponentUnhealthy", message="not available")),
        [],
        "Ready",
    ),
    "Helm's istiod serves meanwhile": (lambda: subscribed(absent=["istio"]).put(SERVING), [], "Ready"),
    "the operator has not looked at Helm's istiod yet": (
        lambda: subscribed(installed=WANTED).put(SERVING).change(ISTIO, UNKNOWN),
        [],
        "Ready",
    ),
    "the CSV is installing": (lambda: subscribed(installed=WANTED, phase="Installing"), [], "OperatorInstalling"),
    "the CSV has failed": (lambda: running(phase="Failed"), [], "OperatorFailed"),
    "no Istio CRD": (lambda: subscribed(installed=WANTED, absent=["istio"]), [], "WaitingForIstioCRD"),
    "Istio has no status": (lambda: subscribed(installed=WANTED), [], "IstioNotReady"),
    "Istio is not ready": (lambda: istio_says(running(), ready=False, why="no pod"), [], "IstioNotReady"),
    "Istio cannot be applied": (lambda: istio_says(running(), reconciled=False, why="bad"), [], "IstioFailed"),
    "Istio's status is old": (lambda: istio_says(running(), generation=0), [], "IstioNotReady"),
    "the revision is behind": (
        lambda: running().put(olm.sail_object(olm.ISTIO_REVISION, "v1.29.6")),
        [],
        "IstioNotReady",
    ),
    "Istio is ready but istiod is not": (lambda: running().put(DEAD), [], "IstiodUnavailable"),
    "ready": (lambda: running().put(olm.sail_object(olm.ISTIO_REVISION)), [], "Ready"),
    "ready, with a later version on offer": (lambda: running(("a", [NEXT], {})), [], "Ready"),
    "ready, with a sick catalog": (lambda: sick(running, "redhat-operators"), [], "Ready"),
    "ready, while the operator is upgraded": (lambda: running(("a", [WANTED], {}), installed=OLD), APPROVE_A, "Ready"),
    "ready, with a newer operator": (lambda: running(installed=NEXT), [], "Ready"),
    **{
        f"an empty {key}": (lambda key=key: World(gateway_class(overrides={key: ""})), [], "EmptyOverride")
        for key in ("ossm-catalog", "ossm-version")
    },
    "an empty istio-version": (lambda: World(gateway_class(overrides={"istio-version": ""})), CREATE, "EmptyOverride"),
    "an empty ossm-channel": (lambda: World(gateway_class(overrides={"ossm-channel": ""})), CREATE, "Subscribing"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_state_gets_its_writes_and_its_reason(name):
    make, writes, reason = CASES[name]
    world = make()
    result = world.plan()
    assert steps(result, "Subscription", "InstallPlan") == writes
    assert result.conditions["ControllerReady"].reason == reason
    assert list(result.conditions) == ["ControllerReady"]
    world.settle()


def test_the_words_of_each_state():
    assert_golden("olm_mode", {name: told(make().plan()) for name, (make, _, _) in CASES.items()})


def test_only_a_plan_from_after_the_subscriptions_last_change_is_approved():
    world = changed(subscribed(("a", [WANTED], {}))).settle()
    assert not [ref for ref in world.objects if ref.kind == "InstallPlan"]
    assert steps(world.put(install_plan("b", world.subscription, WANTED)).plan(), "InstallPlan") == APPROVE_B


def test_a_failure_to_resolve_blocks_after_three_attempts_and_keeps_its_words():
    def says(*constraints):
        message = f"constraints not satisfiable: {', '.join(constraints)}"
        entry = {"type": "ResolutionFailed", "status": "True", "message": message}
        return world.change(SUBSCRIPTION, {"status": {"conditions": [entry]}})

    world, attempts = running(installed=OLD), []
    says("one", "two")
    for second in range(30):
        for step in world.plan(now=NOW + second).actions:
            attempts.append(second)
            world.change(step.ref, step.changes)
    assert attempts == [0, 5, 10]
    told_first = world.plan(now=NOW + 30).conditions["ControllerReady"]
    assert told_first.reason == "ResolutionFailed"
    assert says("two", "one").plan(now=NOW + 30).conditions["ControllerReady"] == told_first


def test_a_new_subscription_keeps_the_operator_that_runs():
    world = beside(csv(OLD)).settle()
    assert (world.subscription["spec"]["startingCSV"], world.subscription["status"]["installedCSV"]) == (OLD, OLD)


def test_only_an_automatic_subscription_in_our_namespace_is_named():
    manual = merge(subscription("b", package="b"), {"spec": {"installPlanApproval": "Manual"}})
    result = running().put(subscription("a", package="a"), manual, subscription("c", "team", package="c")).plan()
    [(message, reason)] = result.warnings.items()
    assert (reason, result.blocked) == ("AutomaticUpdatesHeld", False)
    assert f"Subscription {olm.OPERATORS}/a, because" in message


def test_the_community_package_gets_the_tag_and_a_seccomp_profile_that_restarts_nothing_unasked():
    def profiles():
        values = world.settle().objects[ISTIO]["spec"]["values"]
        [overlay] = values["gatewayClasses"].values()
        pod = overlay["deployment"]["spec"]["template"]["spec"]
        return [each.get("seccompProfile") for each in (values["pilot"], pod.get("securityContext", {}))]

    world = beside(operator_package="sailoperator")
    assert profiles() == [{"type": "RuntimeDefault"}] * 2
    assert NAMES.tag_service_ref in world.objects

    earlier = beside().settle()
    assert NAMES.tag_service_ref not in earlier.objects
    world = beside(earlier.objects[ISTIO], operator_package="sailoperator")
    assert profiles() == [None, None]
    world.put(gateway_class(overrides={"istio-version": "v1.31-latest"}))
    assert profiles() == [{"type": "RuntimeDefault"}] * 2


def test_a_foreign_subscription_holds_up_neither_the_istio_object_nor_the_policy():
    assert steps(beside(subscription()).plan()) == ["Write Istio openshift-gateway", "Write NetworkPolicy istiod-allow"]


def test_all_four_overrides_of_the_oldest_class_are_used():
    overrides = {"ossm-catalog": "mine", "ossm-channel": "fast", "ossm-version": OLD, "istio-version": "1.28.5"}
    younger = merge(gateway_class("a", dict.fromkeys(overrides, "lost")), LATER)
    world = World(gateway_class("b", overrides), younger).settle()
    spec = world.subscription["spec"]
    assert (spec["source"], spec["channel"], spec["startingCSV"]) == ("mine", "fast", OLD)
    assert world.objects[ISTIO]["spec"]["version"] == "v1.28.5"


def test_three_classes_on_one_node_behind_a_proxy_get_equal_entries_and_all_own_istio():
    config = "config.openshift.io/v1"
    single = Ref(config, "Infrastructure", "", "cluster").stub() | {
        "status": {"infrastructureTopology": "SingleReplica"}
    }
    proxy = {"httpProxy": "http://a", "httpsProxy": "http://b", "noProxy": ".svc"}
    world = World(*map(gateway_class, "abc"), single, Ref(config, "Proxy", "", "cluster").stub() | {"status": proxy})
    istio = world.settle().objects[ISTIO]
    a, b, c = istio["spec"]["values"]["gatewayClasses"].values()
    assert a == b == c
    assert a["horizontalPodAutoscaler"]["spec"]["minReplicas"] == 1
    assert len(istio["spec"]["values"]["meshConfig"]["defaultConfig"]["proxyMetadata"]) == 6
    assert [owner["name"] for owner in istio["metadata"]["ownerReferences"]] == ["a", "b", "c"]

    world.put(gateway_class("a", deletionTimestamp=SOME_TIME)).settle()
    assert [owner["name"] for owner in world.objects[ISTIO]["metadata"]["ownerReferences"]] == ["b", "c"]


@pytest.mark.parametrize("group", ["inference.networking.k8s.io", "inference.networking.x-k8s.io"])
def test_either_inference_crd_turns_the_extension_on(group):
    crd = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", f"inferencepools.{group}").stub()
    environment = beside(crd).settle().objects[ISTIO]["spec"]["values"]["pilot"]["env"]
    assert environment["ENABLE_GATEWAY_API_INFERENCE_EXTENSION"] == "true"


def test_an_emptied_version_keeps_the_running_one_and_still_follows_the_classes():
    world = running().put(gateway_class(overrides={"istio-version": ""}), merge(gateway_class("new"), LATER)).settle()
    assert world.objects[ISTIO]["spec"]["version"] == "v1.30-latest"
    assert "new" in world.objects[ISTIO]["spec"]["values"]["gatewayClasses"]


def test_new_values_leave_a_ready_class_ready_but_a_new_version_does_not():
    world = running().put(olm.sail_object(olm.ISTIO_REVISION))
    was = [world.plan().conditions["ControllerReady"].model_dump()]
    world.put(gateway_class(conditions=was)).change(ISTIO, {"metadata": {"generation": 2}})
    assert not world.plan().blocked
    world.put(gateway_class(overrides={"istio-version": "v1.29.6"}, conditions=was))
    assert world.plan().blocked
    assert world.settle().change(ISTIO, {"metadata": {"generation": 3}}).plan().blocked


def test_a_pod_that_starts_beside_an_available_istiod_leaves_a_ready_class_ready():
    world = running().put(olm.sail_object(olm.ISTIO_REVISION), SERVING)
    was = [world.plan().conditions["ControllerReady"].model_dump()]
    starting = {"type": "Ready", "status": "False", "reason": "IstiodNotReady"}
    assert world.change(ISTIO, {"status": {"conditions": [starting]}}).plan().blocked
    assert not world.put(gateway_class(conditions=was)).plan().blocked
    assert world.put(DEAD).plan().blocked


def test_the_policy_goes_only_once_the_operator_has_removed_istiod():
    world = running()
    del world.objects[Ref.of(gateway_class())]
    assert steps(world.plan()) == []
    del world.objects[ISTIO]
    assert steps(world.plan()) == ["Remove NetworkPolicy istiod-allow"]


def test_a_hosted_cluster_that_leaves_loses_the_istio_object_and_keeps_its_operator():
    result = running().plan(hosted=True, installation={"metadata": {"name": "edge", "deletionTimestamp": SOME_TIME}})
    assert steps(result) == ["Remove Istio openshift-gateway", "Remove NetworkPolicy istiod-allow"]


_VERSIONS = st.tuples(st.integers(2, 4), st.sampled_from([0, 4, 10]), st.integers(0, 2))
_PLANS = st.tuples(_VERSIONS, st.sampled_from(["Planning", "RequiresApproval", "Complete", "Failed"]), st.booleans())


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(installed=_VERSIONS, offers=st.lists(_PLANS, max_size=5))
def test_no_plan_is_approved_that_is_unfinished_shared_backward_or_past_the_wanted_version(installed, offers):
    def name(version):
        return csv_name(".".join(map(str, version)))

    plans = [(str(n), [name(v), *["kiali.v1.0.0"] * shared], {"phase": p}) for n, (v, p, shared) in enumerate(offers)]
    approved = [int(step.ref.name) for step in subscribed(*plans, installed=name(installed)).plan().actions]
    fit = [n for n, (v, p, shared) in enumerate(offers) if installed < v <= (3, 4, 1) and p[0] == "R" and not shared]
    assert approved == fit[-1:]


@pytest.mark.parametrize("junk", [None, 7, "text", ["a", None], {"a": 1}])
def test_malformed_objects_still_give_a_condition(junk):
    world = subscribed(("a", [WANTED], {}), installed=OLD)
    fields = {
        "InstallPlan": {"spec": {"clusterServiceVersionNames": junk, "generation": junk}, "status": junk},
        "ClusterServiceVersion": {"spec": junk, "status": {"phase": junk, "message": junk}},
        "Subscription": {"status": {"conditions": junk, "installedCSV": junk, "catalogHealth": junk}},
        "Istio": {"status": {"conditions": junk, "observedGeneration": junk}},
    }
    for ref in [ref for ref in world.objects if ref.kind in fields]:
        result = world.change(ref, fields[ref.kind]).plan()
        assert result.conditions["ControllerReady"].status == "False"
