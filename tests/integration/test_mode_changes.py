"""From OLM to Helm and back, and whose the CRDs are on the way."""

import copy
import json
import shutil

import pytest

from gatewright.helm.store import ChartStore
from gatewright.model.istio.release import CrdSummary
from gatewright.model.names import Names
from gatewright.sandbox import olm_part
from gatewright.sandbox.crds import install_crds
from tests.rig import CRD, FINALIZER, ISTIOD, class_ref, olm, stays, wait_for
from tests.rig.olm import CLAIM, ISTIO, ISTIO_REVISION, OLM, OPERATORS, OWNED, SUBSCRIPTION, WANTED, put
from tests.rig.policies import forbid_deleting

pytestmark = pytest.mark.slow

RULES, FILTERS = "destinationrules.networking.istio.io", "envoyfilters.networking.istio.io"
PLUGINS = "wasmplugins.extensions.istio.io"


def chart_crds(store):
    return {crd["metadata"]["name"]: crd for crd in ChartStore(store).chart("v1.30.3").crds()}


def labelled(crd, labels):
    return crd | {"metadata": {"name": crd["metadata"]["name"], "labels": labels}}


def only_version(crd, name):
    crd = copy.deepcopy(crd)
    crd["spec"]["versions"] = [each | {"storage": True} for each in crd["spec"]["versions"] if each["name"] == name]
    return crd


def crd_writes(cluster, since):
    return [call for call in cluster.audit.writes(since) if call.resource == "customresourcedefinitions"]


def choose(cluster, **spec):
    metadata = {"name": "kubernetes"}
    cluster.apply({"apiVersion": "gatewright.dev/v1alpha1", "kind": "Installation", "metadata": metadata, "spec": spec})


def test_a_migration_survives_a_crash_adopts_the_crds_once_they_are_free_and_can_be_undone(cluster, mesh, chart_store):
    service = mesh.serve(wait=False, lease_seconds=5)
    cluster.install_crds("installation", "olm", "sail")
    olms = chart_crds(chart_store)
    install_crds(cluster, [labelled(crd, {"olm.managed": "true", CLAIM: ""}) for crd in olms.values()])
    olm_part.prepare(cluster, Names())
    choose(cluster, mode="OLM")
    service.wait_ready()
    cluster.make_class()
    istio, ours = cluster.wait_exists(*ISTIO), cluster.wait_exists(*SUBSCRIPTION)
    put(cluster, olm.install_plan("done", ours, WANTED, phase="Complete", approved=True, labels={CLAIM: ""}))
    cluster.create(olm.sail_object(ISTIO_REVISION, ownerReferences=[olm.owner(istio)], finalizers=["sail/operator"]))
    another = cluster.create(olm.sail_object(ISTIO._replace(name="another")))
    began = cluster.audit.mark()

    choose(cluster, mode="Helm", version="v1.99.0")
    cluster.wait_condition("ControllerReady", "False", "MigrationBlocked", message="no Istio v1.99.0")
    assert cluster.get(*ISTIO)
    choose(cluster, mode="Helm")
    cluster.wait_condition("ControllerReady", "False", "Migrating", message="step 2 of 3")
    assert not cluster.get(*ISTIO)

    service.kill()
    cluster.patch(*ISTIO_REVISION, {"metadata": {"ownerReferences": None}})
    service.restart()
    cluster.wait_condition("ControllerReady", "False", "MigrationStuck", message="kubectl delete istiorevision")
    cluster.delete(*ISTIO_REVISION)
    cluster.wait_condition("ControllerReady", "False", "Migrating")
    assert cluster.helm_revisions() == []
    cluster.patch(*ISTIO_REVISION, {"metadata": {"finalizers": None}})
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady", "True")
    cluster.wait_condition("CRDsReady", "True", "ManagedByOLM")
    wait_for(lambda: cluster.events("OrphanedOSSMSubscription"))
    assert cluster.get(*ISTIO._replace(name="another")) == another

    cluster.delete(*SUBSCRIPTION)
    stays(lambda: not crd_writes(cluster, began), 1)
    cluster.delete(OLM, "InstallPlan", OPERATORS, "done")
    cluster.wait_condition("CRDsReady", "True", "ManagedByCIO")
    wait_for(lambda: all(cluster.get(*CRD, None, name)["metadata"]["labels"] == {OWNED: "true"} for name in olms))

    cluster.patch(*class_ref(), {"metadata": {"finalizers": [FINALIZER, "example.com/keep"]}})
    istiod, back = cluster.get(*ISTIOD), cluster.audit.wait_quiet(0.5)
    ready_since = cluster.condition("ControllerReady")["lastTransitionTime"]
    choose(cluster, mode="OLM")
    cluster.wait_exists(*ISTIO)
    ready = cluster.wait_condition("ControllerReady", "True", message="Waiting for OLM to offer")
    assert ready["lastTransitionTime"] == ready_since
    assert cluster.get(*class_ref())["metadata"]["finalizers"] == ["example.com/keep"]
    assert not cluster.condition("ControllerInstalled")
    assert not cluster.condition("CRDsReady")
    order = [(call.resource, call.subresource) for call in cluster.audit.writes(back) if call.code < 300]
    assert order.index(("gatewayclasses", "status")) < order.index(("gatewayclasses", ""))
    assert order.index(("gatewayclasses", "")) < order.index(("subscriptions", ""))
    assert (cluster.get(*ISTIOD), cluster.helm_revisions()) == (istiod, [(1, "deployed")])


def test_each_crd_is_decided_alone_and_again_when_it_changes(cluster, mesh, chart_store):
    service = mesh.serve(wait=False)
    wanted = chart_crds(chart_store)
    newer = labelled(copy.deepcopy(wanted[FILTERS]), {OWNED: "true"})
    newer["spec"]["versions"].append(newer["spec"]["versions"][0] | {"name": "v2", "storage": False})
    theirs = labelled(only_version(wanted[RULES], "v1alpha3"), {})
    install_crds(cluster, [theirs, newer, labelled(wanted[PLUGINS], {OWNED: "true"})])
    service.wait_ready()
    began = cluster.audit.mark()

    cluster.make_class()
    lacking = f"{RULES}: ManagedByThirdParty (not ready: istiod v1.30.3 needs version v1"
    cluster.wait_condition("CRDsReady", "False", "NotReady", message=lacking)
    cluster.wait_condition("ControllerInstalled", "True")
    assert {call.name for call in crd_writes(cluster, began)} == wanted.keys() - {RULES, FILTERS, PLUGINS}

    cluster.patch(*CRD, None, RULES, {"metadata": {"labels": {OWNED: "true"}}})
    cluster.wait_condition("CRDsReady", "True", "ManagedByCIO")
    wait_for(lambda: "v1" in CrdSummary.of(cluster.get(*CRD, None, RULES)).served)
    ready = cluster.condition("CRDsReady")
    uid = cluster.get(*CRD, None, PLUGINS)["metadata"]["uid"]
    cluster.delete(*CRD, None, PLUGINS)
    wait_for(lambda: cluster.get(*CRD, None, PLUGINS)["metadata"]["uid"] != uid)
    cluster.wait_condition("CRDsReady", "True", ready["reason"])

    cluster.audit.wait_quiet(1)
    for name in wanted.keys() - {FILTERS}:
        assert CrdSummary.of(cluster.get(*CRD, None, name)) == CrdSummary.of(wanted[name])
    assert "v2" in CrdSummary.of(cluster.get(*CRD, None, FILTERS)).served


def test_unmarked_crds_are_taken_over_unwritten_upgraded_and_never_downgraded(cluster, mesh, chart_store, tmp_path):
    store, new = shutil.copytree(chart_store, tmp_path / "charts"), chart_crds(chart_store)
    old = {name: crd for name, crd in new.items() if name != PLUGINS} | {RULES: only_version(new[RULES], "v1")}
    entry = store / "v1.29.6"
    for source in [*entry.glob("base*"), *entry.glob("crds")]:
        shutil.rmtree(source) if source.is_dir() else source.unlink()
    (entry / "crds").mkdir()
    for name, crd in old.items():
        (entry / "crds" / f"{name}.yaml").write_text(json.dumps(crd))
    service = mesh.serve(wait=False, istio_version="v1.29.6", charts=store)
    cluster.install_crds("installation")
    install_crds(cluster, [labelled(crd, {OWNED: "true"}) for crd in old.values()])
    service.wait_ready()
    began = cluster.audit.mark()
    cluster.make_class()
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady", "True")
    ready = cluster.wait_condition("CRDsReady", "True")
    assert crd_writes(cluster, began) == []

    for version in ("v1.30.3", "v1.29.6"):
        choose(cluster, version=version)
        cluster.wait_condition("ControllerInstalled", "True", message=version)
        assert CrdSummary.of(cluster.get(*CRD, None, RULES)) == CrdSummary.of(new[RULES])
        assert sorted(call.name for call in crd_writes(cluster, began)) == [RULES, PLUGINS]
        assert cluster.condition("CRDsReady") == ready


def test_a_failed_uninstall_keeps_the_finalizer_and_a_finished_one_keeps_the_crds(cluster, mesh):
    mesh.serve()
    cluster.make_class()
    cluster.wait_condition("ControllerInstalled", "True")
    ban = forbid_deleting(cluster, ISTIOD)
    cluster.delete(*class_ref())
    cluster.wait_condition("ControllerReady", "False", "UninstallFailed")
    assert cluster.get(*class_ref())["metadata"]["finalizers"] == [FINALIZER]

    cluster.delete(*ban)
    cluster.wait_gone(*class_ref())
    assert not cluster.get(*ISTIOD)
    assert cluster.get(*CRD, None, RULES)
