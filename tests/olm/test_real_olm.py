"""OLM mode against the real OLM."""

from tests.olm.admin import VERSIONS, ask, blocked, theirs, wait_ready
from tests.olm.catalog import Bundle, chain
from tests.rig import ref, stays, wait_for
from tests.rig.olm import (
    OLM,
    OPERATORS,
    PACKAGE,
    SUBSCRIPTION,
    csv_name,
    operator_group,
)

CLUSTER_OPERATOR = ("config.openshift.io/v1", "ClusterOperator", None, "mesh")


def test_an_upgrade_through_two_versions_with_a_slow_pod_keeps_the_class_ready(installed):
    real, cluster = installed, installed.cluster
    ready, began = cluster.condition("ControllerReady"), cluster.audit.mark()
    real.pods_start = False
    ask(real, version=csv_name("3.4.3"))
    cluster.wait_condition("ControllerReady", "True", message=f"waiting for deployment {PACKAGE} to become ready")
    stays(lambda: cluster.condition("ControllerReady")["status"] == "True", 20)
    real.pods_start = True
    real.wait_running("3.4.3")
    wait_ready(real)
    assert cluster.condition("ControllerReady")["lastTransitionTime"] == ready["lastTransitionTime"]
    assert (
        len([call for call in cluster.audit.writes(began) if call.subresource == "status" and call.user == "all"]) < 30
    )


def test_a_deleted_subscription_or_csv_comes_back(installed):
    real, cluster = installed, installed.cluster
    address = (OLM, "ClusterServiceVersion", OPERATORS, csv_name("3.4.1"))
    uid = cluster.get(*address)["metadata"]["uid"]
    cluster.delete(*SUBSCRIPTION)
    wait_for(lambda: cluster.events("OperatorAdopted"), explain=real.describe)
    wait_ready(real)
    assert cluster.get(*address)["metadata"]["uid"] == uid

    cluster.delete(*address)
    wait_for(
        lambda: cluster.get(*address)["metadata"]["uid"] != uid if cluster.get(*address) else None,
        explain=real.describe,
    )
    real.wait_running("3.4.1")
    wait_ready(real)
    ask(real, version=csv_name("3.4.2"))
    real.wait_running("3.4.2")


def test_a_deleted_operator_is_not_replaced_by_an_older_one(installed):
    ask(installed, version=csv_name("3.4.0"))
    installed.cluster.wait_condition("ControllerReady", message="OLM does not downgrade")
    installed.cluster.delete(OLM, "ClusterServiceVersion", OPERATORS, csv_name("3.4.1"))
    blocked(installed, "OperatorDeleted", f"Ask for {csv_name('3.4.1')}")
    ask(installed, version=csv_name("3.4.1"))
    installed.wait_running("3.4.1")


def test_an_operator_that_another_team_leaves_behind_is_kept_at_its_version(real, mesh):
    real.publish(chain("3.4.0"))
    other = real.cluster.create(theirs("mesh", PACKAGE))
    real.wait_running("3.4.0")
    mesh.serve(mode="olm")
    real.cluster.make_class()
    blocked(real, "SubscriptionConflict", "Or delete it, and Gatewright takes the operator over")
    real.cluster.delete(*ref(other))
    wait_ready(real)
    assert real.cluster.get(*SUBSCRIPTION)["spec"]["startingCSV"] == csv_name("3.4.0")
    assert real.csvs() == {csv_name("3.4.0"): "Succeeded"}


def test_a_plan_from_the_earlier_catalog_is_not_approved(installed):
    installed.publish(VERSIONS, "mirror")
    ask(installed, catalog="mirror", version=csv_name("3.4.2"))
    installed.wait_running("3.4.2")
    assert installed.image() == "mirror/operator:3.4.2"


def test_an_offer_that_skips_the_wanted_version_is_refused_until_another_channel_has_it(real, mesh):
    skipping = [*chain("3.4.0", "3.4.1"), Bundle("3.5.0", "3.4.1", ">=3.0.0 <3.5.0")]
    real.publish([*skipping, *chain("3.4.0", "3.4.1", channel="stable-3.4")])
    mesh.serve(mode="olm", operator_version=csv_name("3.4.0"))
    real.cluster.make_class()
    real.wait_running("3.4.0")
    ask(real, version=csv_name("3.4.1"))
    blocked(real, "UnwantedInstallPlan", csv_name("3.5.0"))
    ask(real, channel="stable-3.4")
    real.wait_running("3.4.1")
    wait_ready(real)


def test_each_thing_that_olm_lacks_is_named_until_it_is_there(real, mesh):
    cluster = real.cluster
    cluster.delete(*ref(operator_group()))
    real.publish(VERSIONS, "community")
    mesh.serve(mode="olm", operator_version=csv_name("3.9.9"))
    cluster.make_class()
    blocked(real, "OperatorGroupMissing", OPERATORS)
    for name in ("one", "two"):
        cluster.create(operator_group(name))
    blocked(real, "TooManyOperatorGroups", f"{OPERATORS}/one, {OPERATORS}/two")
    cluster.delete(*ref(operator_group("two")))
    blocked(real, "CatalogMissing", "This cluster has openshift-marketplace/community")
    ask(real, catalog="community")
    blocked(real, "ResolutionFailed", csv_name("3.9.9"))
    ask(real, version=csv_name("3.4.1"))
    real.wait_running("3.4.1")
    wait_ready(real)


def test_a_neighbour_whose_updates_we_hold_is_named_and_a_shared_plan_waits_for_a_person(real, mesh):
    cluster = real.cluster
    real.publish([*chain("3.4.1"), *chain("2.0.0", package="kiali")])
    mesh.serve(mode="olm")
    cluster.make_class()
    real.wait_running("3.4.1")
    cluster.create(theirs("kiali", "kiali"))
    cluster.wait_condition("ControllerReady", "True", message=f"the updates of Subscription {OPERATORS}/kiali")
    wait_for(lambda: ("kiali.v2.0.0", False) in real.plans(), explain=real.describe)

    real.publish([*chain("3.4.1", "3.4.2"), *chain("2.0.0", package="kiali")])
    ask(real, version=csv_name("3.4.2"))
    plan = blocked(real, "SharedInstallPlan", "kiali.v2.0.0").split()[1].partition("/")[2]
    cluster.patch(OLM, "InstallPlan", OPERATORS, plan, {"spec": {"approved": True}})
    real.wait_running("3.4.2")
    wait_for(lambda: real.csvs().get("kiali.v2.0.0") == "Succeeded")


def test_an_operator_that_stays_down_degrades_its_cluster_operator(real, mesh):
    cluster = real.cluster
    cluster.install_crds("openshift")
    real.publish(VERSIONS)
    mesh.serve(mode="olm", subscription_cluster_operator="mesh")
    cluster.make_class()
    cluster.wait_condition("Available", of=CLUSTER_OPERATOR)
    wait_ready(real)
    ready = cluster.condition("ControllerReady")
    real.pods_start = False
    cluster.wait_condition("Degraded", reason="ClusterServiceVersionNotSucceeded", of=CLUSTER_OPERATOR, timeout=240)
    assert cluster.condition("Upgradeable", CLUSTER_OPERATOR)["status"] == "False"
    assert cluster.condition("ControllerReady")["lastTransitionTime"] == ready["lastTransitionTime"]
    real.pods_start = True
    cluster.wait_condition("Degraded", "False", of=CLUSTER_OPERATOR)
