"""Whose each Istio CRD is, and when ours is replaced."""

import pytest

from gatewright.installer.api import ChartSummary, LiveCrd
from gatewright.installer.crds.controller import reconcile
from gatewright.installer.crds.states import DIGEST_ANNOTATION, VERSION_ANNOTATION
from gatewright.installer.results import CrdOwners, CrdsApplied, CrdsWanted
from gatewright.model.formats.olm import claim_label
from gatewright.model.istio.release import CrdSummary
from gatewright.model.objects import merge, timestamp
from tests.rig.olm import CLAIM, OWNED, SOME_TIME, install_plan, subscription
from tests.unit.world import NOW, Planned, World, assert_golden, gateway_class, steps, stored, told

NAME = "sidecars.networking.istio.io"
OURS, OLMS = {OWNED: "true"}, {"olm.managed": "true", CLAIM: ""}
LONG = "a-package-whose-name-is-so-long-that-its-label-must-be-cut-off"
WRITE, PATCH = [f"WriteCrd CustomResourceDefinition {NAME}"], [f"Patch CustomResourceDefinition {NAME}"]


def crd(fields="ab", versions=("v1", "v1beta1"), name=NAME, note=""):
    schema = {"type": "object", "description": note, "properties": {field: {"type": "string"} for field in fields}}
    entries = [
        {"name": each, "served": True, "storage": each == versions[0], "schema": {"openAPIV3Schema": schema}}
        for each in versions
    ]
    return {"metadata": {"name": name}, "spec": {"names": {"kind": "Sidecar"}, "versions": entries}}


def live(labels, obj=None, *, wrote=None, stored_as=("v1",), established=True, **metadata):
    """`wrote` is the version and the CRD that we last wrote."""
    obj = obj or crd()
    notes = {VERSION_ANNOTATION: wrote[0], DIGEST_ANNOTATION: CrdSummary.of(wrote[1]).digest} if wrote else {}
    metadata = stored(obj, **{"labels": labels, "annotations": notes} | metadata)["metadata"]
    return LiveCrd(CrdSummary.of(obj), metadata, stored_as, established)


def chart(*crds, version="v1.30.3", sample=False):
    return ChartSummary(version, sample, crds=tuple(map(CrdSummary.of, crds or [crd()])))


def decide(*present, others=(), wanted=None, earlier=(), was=None):
    wanted = wanted or chart()
    world = World(gateway_class(conditions=[{"type": "CRDsReady", "status": was}] if was else ()), *others, mode="helm")
    inputs = world.inputs(
        crds={each.summary.name: each for each in present}, crds_wanted=CrdsWanted(wanted, (wanted, *earlier))
    )
    result = Planned(reconcile(inputs.desired(world.settings), inputs))
    assert bool(result.outcome.result(CrdsApplied).version) != any(
        step.startswith("WriteCrd") for step in steps(result)
    )
    return result


def ours_of(version, obj):
    return live(OURS, obj, wrote=(version, obj))


OLDER, NEWER, REWORDED, FORKED = crd("a"), crd("abc"), crd(note="other words"), crd("ac")
ANCIENT = crd("a", ("v1alpha3",))
SECOND = crd(name="gateways.networking.istio.io")

# name: (the decision, its steps, the reason of CRDsReady)
CASES = {
    "missing": (decide(), WRITE, "NotReady"),
    "missing from a set that was ready": (decide(was="True"), WRITE, "ManagedByCIO"),
    "just created": (decide(live(OURS, established=False, creationTimestamp=timestamp(NOW))), [], "NotReady"),
    "never established": (decide(live(OURS, established=False), was="True"), [], "NotReady"),
    "being deleted": (decide(live(OURS, OLDER, deletionTimestamp=SOME_TIME)), [], "NotReady"),
    "ours and current": (decide(ours_of("v1.30.3", crd())), [], "ManagedByCIO"),
    "ours, the same in an older version": (decide(ours_of("v1.29.6", crd())), [], "ManagedByCIO"),
    "ours and older": (decide(ours_of("v1.29.6", FORKED)), WRITE, "ManagedByCIO"),
    "ours and newer": (decide(ours_of("v1.31.0", OLDER)), [], "ManagedByCIO"),
    "ours, upgraded by hand": (decide(live(OURS, NEWER, wrote=("v1.29.6", OLDER))), [], "ManagedByCIO"),
    "ours, with a field cut out": (decide(live(OURS, OLDER, wrote=("v1.30.3", crd()))), WRITE, "ManagedByCIO"),
    "ours, and the chart is the sample": (
        decide(ours_of("v1.29.6", NEWER), wanted=chart(sample=True)),
        [],
        "ManagedByCIO",
    ),
    "unversioned and the same": (decide(live(OURS)), [], "ManagedByCIO"),
    "unversioned and reworded": (decide(live(OURS, REWORDED)), [], "ManagedByCIO"),
    "unversioned, with fewer fields": (decide(live(OURS, OLDER)), WRITE, "ManagedByCIO"),
    "unversioned, with more fields": (decide(live(OURS, NEWER)), [], "ManagedByCIO"),
    "unversioned, with other fields": (decide(live(OURS, FORKED)), [], "ManagedByCIO"),
    "unversioned, but that of the running chart": (
        decide(live(OURS, FORKED), earlier=[chart(FORKED, version="v1.29.6")]),
        WRITE,
        "ManagedByCIO",
    ),
    "stored in a version that the chart drops": (
        decide(live(OURS, ANCIENT, wrote=("v1.29.6", ANCIENT), stored_as=("v1alpha3",))),
        [],
        "NotReady",
    ),
    "a third party's": (decide(live({}, OLDER)), [], "ManagedByThirdParty"),
    "a third party's, lacking v1": (decide(live({}, ANCIENT)), [], "NotReady"),
    "our label with another value": (decide(live({OWNED: "false"}, OLDER)), [], "ManagedByThirdParty"),
    "ours, taken into a Helm release": (
        decide(live(OURS, OLDER, annotations={"meta.helm.sh/release-name": "istio-base"})),
        [],
        "ManagedByThirdParty",
    ),
    "one ours and one a third party's": (
        decide(live({}, OLDER), live(OURS, SECOND), wanted=chart(crd(), SECOND)),
        [],
        "MixedOwnership",
    ),
    "OLM's, with no claim": (decide(live({"olm.managed": "true"})), PATCH, "ManagedByCIO"),
    "OLM's, with a claim without a dot": (
        decide(live({"olm.managed": "true", "operators.coreos.com/nodot": ""}), others=[subscription("nodot")]),
        PATCH,
        "ManagedByCIO",
    ),
    "OLM's, with dead claims": (
        decide(live(OLMS | {"operators.coreos.com/a.b": ""}), others=[subscription(namespace="elsewhere")]),
        PATCH,
        "ManagedByCIO",
    ),
    "abandoned and older": (decide(live(OLMS, OLDER)), WRITE, "ManagedByCIO"),
    "abandoned and newer": (decide(live(OLMS, NEWER)), PATCH, "ManagedByCIO"),
    "claimed by an InstallPlan": (
        decide(live(OLMS, OLDER), others=[install_plan("a", subscription(), labels={CLAIM: ""})]),
        [],
        "ManagedByOLM",
    ),
    "claimed by a Subscription of another name": (
        decide(live(OLMS, OLDER), others=[subscription("my-mesh")]),
        [],
        "ManagedByOLM",
    ),
    "one live claim among dead ones": (
        decide(live(OLMS | {"operators.coreos.com/a.b": ""}, OLDER), others=[subscription()]),
        [],
        "ManagedByOLM",
    ),
    "a claim with dots in its name": (
        decide(live({"olm.managed": "true", "operators.coreos.com/a.b.ns": ""}), others=[subscription("a.b", "ns")]),
        [],
        "ManagedByOLM",
    ),
    "a claim that was cut to 63 characters": (
        decide(live({"olm.managed": "true", f"operators.coreos.com/{LONG}": ""}), others=[subscription(package=LONG)]),
        [],
        "ManagedByOLM",
    ),
    "our label and a live claim": (decide(live(OURS | OLMS, OLDER), others=[subscription()]), [], "ManagedByOLM"),
    "adopted, and labelled again by OLM": (decide(live(OURS | OLMS)), [], "ManagedByCIO"),
}


@pytest.mark.parametrize("name", CASES)
def test_each_crd_is_written_only_when_it_is_ours_to_improve(name):
    result, expected, reason = CASES[name]
    assert steps(result) == expected
    ready = result.conditions["CRDsReady"]
    assert (ready.reason, ready.status) == (reason, str(reason != "NotReady"))


def test_the_words_of_each_state():
    assert_golden(
        "crds",
        {
            name: told(result) | {"owners": result.outcome.result(CrdOwners).owners}
            for name, (result, _, _) in CASES.items()
        },
    )


@pytest.mark.parametrize("name", ["abandoned and older", "abandoned and newer"])
def test_an_adoption_is_confirmed_and_guarded(name):
    (step,) = CASES[name][0].actions
    assert {scope.kind.kind for scope in step.confirm} == {"Subscription", "InstallPlan"}
    assert (step.changes["metadata"] if hasattr(step, "changes") else step.metadata)["resourceVersion"] == "1"


def test_a_claim_is_cut_as_olm_cuts_it():
    assert claim_label(LONG, "team") == f"operators.coreos.com/{LONG}"
    assert claim_label(LONG[:-3], "team") == f"operators.coreos.com/{LONG[:-3]}.tea"


def test_what_the_api_server_fills_in_is_no_difference():
    defaults = {"conversion": {"strategy": "None"}, "names": {"singular": "sidecar", "listKind": "SidecarList"}}
    written = merge(crd(), {"spec": {"preserveUnknownFields": False}})
    assert CrdSummary.of(written).digest == CrdSummary.of(merge(crd(), {"spec": defaults})).digest
    assert CrdSummary.of(written).digest != CrdSummary.of(REWORDED).digest


def test_a_summary_is_shared_only_by_crds_of_one_name_and_spec():
    held = CrdSummary.of(crd())
    assert CrdSummary.of(crd()) is held
    unserved = crd()
    unserved["spec"]["versions"][1]["served"] = False
    assert CrdSummary.of(unserved).served == ("v1",)
    assert CrdSummary.of(NEWER).fields > held.fields
    assert CrdSummary.of(SECOND).name == "gateways.networking.istio.io"
