"""The remedies that the conditions give, each followed on the real OLM until the operator runs."""

import pytest

from tests.olm.admin import VERSIONS, ask, blocked, theirs, wait_ready
from tests.olm.catalog import MESHES, Bundle, chain
from tests.olm.real import RealOlm
from tests.rig import CRD, ref, wait_for
from tests.rig.olm import (
    CATALOGS,
    OLM,
    OPERATORS,
    PACKAGE,
    SUBSCRIPTION,
    catalog_source,
    csv_name,
    follow,
    freeze_crds,
    operator_group,
)


def recovers(real, version="3.4.1"):
    __tracebackhide__ = True
    real.wait_running(version)
    wait_ready(real)


def make_own_namespace(real, name):
    real.cluster.make_namespace(name)
    real.cluster.create(within(name, operator_group()))


def within(namespace, obj):
    return obj | {"metadata": obj["metadata"] | {"namespace": namespace}}


def approve(real, name, namespace=OPERATORS):
    def waiting():
        plans = real.cluster.list(OLM, "InstallPlan", namespace)
        ready = (each for each in plans if each.get("status", {}).get("phase") == "RequiresApproval")
        return next((each for each in ready if name in each["spec"]["clusterServiceVersionNames"]), None)

    real.cluster.patch(*ref(wait_for(waiting, explain=real.describe)), {"spec": {"approved": True}})


def test_a_bundle_that_did_not_unpack(real, mesh):
    real.bundles_unpack = False
    real.publish(chain("3.4.1", packed=True))
    mesh.serve(mode="olm")
    real.cluster.make_class()
    message = blocked(real, "BundleUnpackFailed", f"delete the failed Job in namespace {CATALOGS}")
    real.bundles_unpack = True
    real.cluster.kubectl("delete", "jobs", "--all", "--namespace", CATALOGS)
    follow(real.cluster, message)
    recovers(real)


def test_a_plan_that_failed_in_an_upgrade(installed):
    real, ban = installed, freeze_crds(installed.cluster)
    ask(real, version=csv_name("3.4.2"))
    real.cluster.wait_condition("ControllerReady", "True", message="not today")
    message = blocked(real, "InstallPlanFailed", "not today")
    real.cluster.delete(*ban)
    follow(real.cluster, message)
    recovers(real, "3.4.2")
    assert real.cluster.get(*CRD, None, MESHES)["metadata"]["labels"]["release"] == "3.4.2"


def test_an_upgrade_whose_plan_and_then_whose_csv_was_deleted_halfway(installed):
    real, cluster, new = installed, installed.cluster, csv_name("3.4.2")
    ban = freeze_crds(cluster)
    ask(real, version=new)
    wait_for(lambda: real.csvs() == {csv_name("3.4.1"): "Replacing", new: "Pending"}, explain=real.describe)
    cluster.wait_condition("ControllerReady", "True", message="not today")
    cluster.kubectl("delete", "installplans", "--all", "--namespace", OPERATORS)
    blocked(real, "OperatorFailed", f"delete csv {csv_name('3.4.1')} {new}`")
    cluster.delete(OLM, "ClusterServiceVersion", OPERATORS, new)
    message = blocked(real, "OperatorFailed", f"delete csv {csv_name('3.4.1')}`")
    cluster.delete(*ban)
    follow(cluster, message)
    recovers(real, "3.4.2")


@pytest.mark.parametrize("mended", [True, False], ids=["mended", "deleted"])
def test_another_catalog_that_is_down(real, mesh, mended):
    real.publish(VERSIONS)
    other = real.cluster.apply(catalog_source("other", address="127.0.0.1:50051"))
    mesh.serve(mode="olm")
    real.cluster.make_class()
    message = blocked(real, "CatalogSourcesUnhealthy", f"{CATALOGS}/other")
    if mended:
        real.publish(chain("2.0.0", package="kiali"), "other", other["spec"]["address"])
    else:
        real.cluster.delete(*ref(other))
    follow(real.cluster, message)
    recovers(real)


def test_no_olm_then_no_catalog_then_an_invalid_one(cluster, mesh, tmp_path):
    mesh.serve(mode="olm")
    cluster.make_class()
    cluster.wait_condition("ControllerReady", "False", "OLMMissing", message="Install it")
    with RealOlm(cluster, tmp_path) as real:
        blocked(real, "CatalogMissing", "Create it")
        invalid = cluster.apply(catalog_source())
        wait_for(lambda: "must be set" in cluster.get(*ref(invalid))["status"]["message"])
        blocked(real, "CatalogSourcesUnhealthy", f"Mend CatalogSource {CATALOGS}/redhat-operators")
        real.publish(VERSIONS)
        recovers(real)


def test_settings_that_name_the_wrong_places(real, mesh):
    real.publish(VERSIONS, "community")
    service = mesh.serve(mode="olm", subscription_namespace="missing", catalog_namespace="default")
    real.cluster.make_class()
    blocked(real, "SubscriptionNamespaceMissing", "GATEWRIGHT_SUBSCRIPTION_NAMESPACE")
    service.restart(subscription_namespace="default")
    blocked(real, "OperatorGroupMissing", f"and then delete Subscription default/{PACKAGE}")
    service.restart(subscription_namespace=OPERATORS)
    real.cluster.delete(*SUBSCRIPTION._replace(namespace="default"))
    blocked(real, "CatalogMissing", "GATEWRIGHT_CATALOG_NAMESPACE and GATEWRIGHT_OPERATOR_CATALOG")
    service.restart(catalog_namespace=CATALOGS, operator_catalog="community")
    recovers(real)


def test_empty_overrides_and_a_version_that_the_channel_skips(installed):
    ask(installed, catalog="", version="")
    blocked(installed, "EmptyOverride", "Give it a value, or remove it")
    installed.publish([*chain("3.4.1", "3.4.2"), Bundle("3.5.0", "3.4.2", ">=3.0.0 <3.5.0")], "skipping")
    ask(installed, catalog="skipping", version=None)
    wait_ready(installed)
    ask(installed, version=csv_name("3.4.2"))
    blocked(installed, "UnwantedInstallPlan", "Ask for that version")
    ask(installed, version=csv_name("3.5.0"))
    recovers(installed, "3.5.0")


def test_an_older_operator_of_another_team_is_upgraded_by_them(real, mesh):
    real.publish(VERSIONS)
    real.cluster.create(theirs("mesh", PACKAGE, startingCSV=csv_name("3.4.0"), installPlanApproval="Manual"))
    approve(real, csv_name("3.4.0"))
    mesh.serve(mode="olm")
    real.cluster.make_class()
    blocked(real, "SubscriptionConflict", "Upgrade it")
    approve(real, csv_name("3.4.1"))
    real.wait_running("3.4.1")
    real.cluster.wait_condition("ControllerReady", "True")


def test_a_rival_and_an_older_operator_in_another_namespace_are_uninstalled(real, mesh):
    cluster = real.cluster
    real.publish([*VERSIONS, *chain("1.30.3", package="sailoperator")])
    make_own_namespace(real, "team")
    rival = cluster.create(theirs("sail", "sailoperator"))
    wait_for(lambda: real.csvs() == {"sailoperator.v1.30.3": "Succeeded"})
    mesh.serve(mode="olm")
    cluster.make_class()
    blocked(real, "SubscriptionConflict", "Uninstall that operator")
    older = theirs("mesh", PACKAGE, startingCSV=csv_name("3.4.0"), installPlanApproval="Manual")
    cluster.create(within("team", older))
    approve(real, csv_name("3.4.0"), "team")
    real.wait_running("3.4.0", "team")
    cluster.delete(*ref(rival))
    cluster.delete(OLM, "ClusterServiceVersion", OPERATORS, "sailoperator.v1.30.3")

    blocked(real, "SubscriptionConflict", "delete it and its ClusterServiceVersion")
    cluster.delete(OLM, "Subscription", "team", "mesh")
    cluster.wait_condition("ControllerReady", message="Delete it to have Gatewright install its own")
    cluster.delete(OLM, "ClusterServiceVersion", "team", csv_name("3.4.0"))
    recovers(real)


@pytest.mark.parametrize("renamed", [True, False], ids=["ours renamed", "theirs deleted"])
def test_a_subscription_with_our_name(real, mesh, renamed):
    real.publish([*VERSIONS, *chain("2.0.0", package="kiali")])
    real.cluster.create(theirs(PACKAGE, "kiali", installPlanApproval="Manual"))
    approve(real, "kiali.v2.0.0")
    wait_for(lambda: real.cluster.get(*SUBSCRIPTION)["status"]["installedCSV"])
    service = mesh.serve(mode="olm")
    real.cluster.make_class()
    blocked(real, "SubscriptionNameTaken", "Delete it, or set GATEWRIGHT_SUBSCRIPTION")
    service.restart(subscription="mesh") if renamed else real.cluster.delete(*SUBSCRIPTION)
    recovers(real)


def test_a_neighbour_shares_a_plan_has_one_approved_by_hand_and_moves_out(real, mesh):
    cluster = real.cluster
    real.publish([*chain("3.4.1"), *chain("2.0.0", "2.0.1", "2.0.2", package="kiali")])
    neighbour = theirs("kiali", "kiali", startingCSV="kiali.v2.0.0")
    cluster.delete(*ref(operator_group()))  # so that OLM meets both Subscriptions at once
    cluster.create(neighbour)
    service = mesh.serve(mode="olm")
    cluster.make_class()
    cluster.wait_exists(*SUBSCRIPTION)
    cluster.create(operator_group())
    blocked(real, "SharedInstallPlan", "GATEWRIGHT_APPROVE_SHARED_PLANS=true")
    service.restart(approve_shared_plans="true")
    real.wait_running("3.4.1")

    cluster.wait_condition("ControllerReady", "True", message="Approve those InstallPlans by hand, or move")
    approve(real, "kiali.v2.0.1")
    wait_for(lambda: real.csvs().get("kiali.v2.0.1") == "Succeeded", explain=real.describe)
    cluster.delete(*ref(neighbour))
    cluster.kubectl("delete", "csv", "kiali.v2.0.0", "kiali.v2.0.1", "--ignore-not-found", "--namespace", OPERATORS)
    make_own_namespace(real, "kiali")
    cluster.create(within("kiali", theirs("kiali", "kiali")))
    wait_for(lambda: real.csvs("kiali").get("kiali.v2.0.2") == "Succeeded", explain=real.describe)
    recovers(real)
