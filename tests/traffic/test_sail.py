"""The real Sail operator, installed by the real OLM, and both moves between modes. The tests are steps, in order."""

import time
from dataclasses import replace

import pytest

from tests.deployment.shell import until
from tests.deployment.supplies import ROOT
from tests.load import Load, Stream
from tests.olm.real import Olm
from tests.rig import CRD, ISTIOD, NETWORK_POLICY, find_condition
from tests.rig.olm import ISTIO, ISTIO_REVISION, OLM, OPERATORS
from tests.traffic import sail, supplies
from tests.traffic.site import HOST
from tests.traffic.stage import INSTALLATION, lives

pytestmark = pytest.mark.skipif(
    not supplies.sail(), reason="needs the folders that GATEWRIGHT_TEST_SAIL and GATEWRIGHT_TEST_OLM name"
)


@pytest.fixture(scope="module", autouse=True)
def _catalog(stage, build):
    node, bundle = stage.node, sail.bundle()
    node.load(sail.make_image())
    with Olm(node.control_plane.client(), node.kubeconfig, node.folder) as olm:
        olm.publish([bundle])
        stage.deploy(build(), f"settings.operator_package={sail.PACKAGE}", f"settings.operator_version={bundle.name}")
        yield
        stage.clear()
        remove_the_operator(stage)
    stage.remove_istios_crds()
    names = (each["metadata"]["name"] for each in stage.api.list(*CRD))
    node.kubectl("delete", "crd", *(name for name in names if name.endswith((".sailoperator.io", ".coreos.com"))))


@pytest.fixture(scope="module")
def shop(stage):
    stage.make_class()
    # A pod's share of the processor follows its request, and OLM and the API server get busy with the bundle's CRDs.
    stage.change(values={"global": {"proxy": {"resources": {"requests": {"cpu": "400m"}}}}})
    shop = stage.site("shop")
    shop.wait_serving()
    return shop


def remove_the_operator(stage):
    kinds = "subscriptions.operators.coreos.com,installplans,clusterserviceversions"
    stage.node.kubectl("-n", OPERATORS, "delete", kinds, "-l", f"operators.coreos.com/{sail.PACKAGE}.{OPERATORS}")


def istiods_owners(stage):
    """None while there is no istiod."""
    found = stage.api.get(*ISTIOD)
    return found and [each["kind"] for each in found["metadata"].get("ownerReferences", [])]


def wait_operators_istiod(stage):
    until("the operator to own istiod", lambda: istiods_owners(stage) == [ISTIO_REVISION.kind])
    until("a ready Istio object", lambda: find_condition(stage.api.get(*ISTIO), "Ready").get("status") == "True")
    plain = f"istiod {supplies.VERSIONS[0]} is available"
    until("a ready class with no remark", lambda: stage.condition("ControllerReady").get("message") == plain)


def check_changes_arrive(stage, site, host):
    """The proxies hear from the istiod that runs now, and it writes the route's status."""

    def serves():
        with Load(replace(site.target, host=host), [Stream("probe", 5, "new")], at_least=1, patience=2) as probe:
            pass
        return not probe.failed

    def accepted():
        parents = stage.api.get(*site.route).get("status", {}).get("parents", [])
        found = [find_condition({"status": each}, "Accepted") for each in parents]
        return [(each.get("status"), each.get("observedGeneration")) for each in found] == [("True", generation)]

    assert not serves()
    generation = stage.api.patch(*site.route, {"spec": {"hostnames": [HOST, host]}})["metadata"]["generation"]
    until(f"{host} to be served", serves)
    until("the route's status", accepted)


def test_the_move_to_olm_loses_nothing_and_restarts_no_proxy(stage, shop):
    proxies, ready = shop.wait_settled(), stage.condition("ControllerReady")
    with stage.load("the move from Helm to OLM", shop) as load:
        stage.api.patch(*INSTALLATION, {"spec": {"mode": "OLM"}})
        wait_operators_istiod(stage)
        stage.wait_istiod(1)
        check_changes_arrive(stage, shop, "olm.example.com")
    assert load.failed == 0, load
    assert lives(shop.pods()) == lives(proxies)
    assert stage.condition("ControllerReady")["lastTransitionTime"] == ready["lastTransitionTime"]


def test_the_move_to_helm_loses_nothing_and_restarts_no_proxy(stage, shop):
    proxies, istiod = shop.wait_settled(), stage.wait_istiod(1)
    with stage.load("the move from OLM to Helm", shop) as load:
        began = time.monotonic()
        stage.change(mode="Helm")
        stage.wait_istiod(1, without=istiod)
        stage.note(f"the move from OLM to Helm took {time.monotonic() - began:.0f} s")
        check_changes_arrive(stage, shop, "helm.example.com")
    assert load.failed == 0, load
    assert lives(shop.pods()) == lives(proxies)
    assert (istiods_owners(stage), stage.api.get(*ISTIO), stage.api.get(*ISTIO_REVISION)) == ([], None, None)


def test_once_the_leftover_operator_is_removed_the_crds_are_ours(stage, shop):
    until("OLM's claim", lambda: stage.condition("CRDsReady").get("reason") == "ManagedByOLM")
    assert "OrphanedOSSMSubscription" in [reason for _, reason, _ in stage.release.history()]
    remove_the_operator(stage)
    until("the adoption", lambda: stage.condition("CRDsReady").get("reason") == "ManagedByCIO")
    check_changes_arrive(stage, shop, "adopted.example.com")


def test_a_new_class_in_olm_mode_serves_a_request_and_istiod_goes_with_it(stage, shop):
    def delete_the_class():
        stage.node.kubectl("delete", "gatewayclasses", "--all", "--timeout=240s")
        until("istiod to go", lambda: not stage.api.get(*ISTIOD) and not stage.istiod_pods())

    shop.delete()
    delete_the_class()
    stage.api.patch(*INSTALLATION, {"spec": {"mode": "OLM"}})
    stage.node.kubectl("apply", "-f", ROOT / "deploy/sample-class.yaml")
    site = stage.site("new")
    wait_operators_istiod(stage)
    site.wait_serving()
    check_changes_arrive(stage, site, "new.example.com")

    site.delete()
    delete_the_class()
    until("the rest to go", lambda: not any(stage.api.get(*each) for each in (ISTIO, ISTIO_REVISION, NETWORK_POLICY)))
    assert stage.api.list(OLM, "ClusterServiceVersion", OPERATORS)
    assert stage.release.refused_calls() == set()
