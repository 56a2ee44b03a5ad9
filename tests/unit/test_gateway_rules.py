"""The installer objects to what the admission policy refuses, and holds a Gateway only while nothing runs for it."""

import pytest

from gatewright.installer.proxies.controller import Proxies
from gatewright.model.names import Names
from gatewright.model.objects import Ref, merge
from gatewright.model.registry.kinds import GATEWAY, INSTALLATION
from tests.rig import OPERAND_NAMESPACE, REVISION
from tests.rig.admission import INTERNAL, OVERREACHING, PRIVILEGED, UNPASSED, WELCOME, gateway
from tests.rig.objects import DEFAULT_CLASS
from tests.unit.world import World, gateway_class, stored

COPYING = "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS"


def outcome(subject, *others):
    """The revision that it ends up with, and the warning about it."""
    world = World(gateway_class(), subject, *others).settle()
    reasons = [reason for reason in world.plan().warnings.values() if reason.startswith("Gateway")]
    return world.objects[Ref.of(subject)]["metadata"]["labels"]["istio.io/rev"], *reasons


@pytest.mark.parametrize("key", UNPASSED)
def test_a_gateway_whose_service_would_lack_an_annotation_is_held(key):
    own = {key: "internal"}
    for passed in (None, {key: "external"}):
        assert outcome(gateway("shop", annotations=own, passed=passed)) == ("gatewright-held", "GatewayHeld")
    assert outcome(gateway("shop", annotations=own, passed=own)) == (REVISION,)


@pytest.mark.parametrize("what", OVERREACHING)
def test_one_that_overreaches_is_held_beside_the_control_plane_only(what):
    assert outcome(merge(gateway("a", OPERAND_NAMESPACE), OVERREACHING[what])) == ("gatewright-held", "GatewayHeld")
    assert outcome(merge(gateway("a"), OVERREACHING[what])) == (REVISION,)


def test_what_an_admin_may_ask_for_is_served():
    assert outcome(merge(gateway("a", OPERAND_NAMESPACE), WELCOME, *PRIVILEGED.values())) == (REVISION,)


def test_one_with_an_address_or_its_own_deployment_is_only_named():
    def deployment(owner):
        marks = {"labels": {"gateway.istio.io/managed": "x"}, "ownerReferences": [{"uid": owner}]}
        return Ref("apps/v1", "Deployment", "apps", f"shop-{DEFAULT_CLASS}").stub(**marks)

    subject = gateway("shop", annotations=INTERNAL)
    assert outcome(subject | {"status": {"addresses": [{"value": "192.0.2.1"}]}}) == (REVISION, "GatewayUnsafe")
    assert outcome(subject, deployment("uid-shop")) == (REVISION, "GatewayUnsafe")
    assert outcome(subject, deployment("another")) == ("gatewright-held", "GatewayHeld")


def test_many_such_gateways_crowd_out_no_other_warning():
    many = [gateway(f"shop-{number:02}", annotations=INTERNAL) for number in range(60)]
    warnings = [text for text in World(gateway_class(), *many).plan().warnings if "shop-" in text]
    assert len(warnings) == 11 and all(f"apps/shop-{number:02}" in " ".join(warnings) for number in range(60))


def test_only_the_annotations_that_are_judged_go_on_the_bus():
    subject = gateway("shop", passed=INTERNAL | {"proxy.istio.io/config": "a password"})
    kept = GATEWAY.bind(Names()).normalize(subject, subject["apiVersion"])
    assert kept["spec"]["infrastructure"] == {"annotations": INTERNAL | {"proxy.istio.io/config": ""}}
    assert len(subject["spec"]["infrastructure"]["annotations"]) == 2


def test_policies_that_no_uninstall_removes_go_once_there_is_no_class_and_no_istiod():
    left = [step.body for step in World(gateway_class()).plan().outcome.steps if "AdmissionPolicy" in step.key]
    removed = World(*left, mode="helm").plan().outcome.steps
    assert [step.reason[-7:] for step in removed] == ["Deleted"] * 4
    assert World(*left, Names().istiod_ref.stub(), mode="helm").plan().outcome.steps == ()


@pytest.mark.parametrize("env", [{COPYING: "true"}, [{"name": COPYING, "value": "true"}]], ids=["a map", "a list"])
def test_annotations_that_istiod_is_told_to_copy_hold_no_gateway(env):
    installation = stored(INSTALLATION.ref("kubernetes").stub() | {"spec": {"values": {"pilot": {"env": env}}}})
    world = World(gateway_class(), gateway("shop", annotations=INTERNAL))
    assert "GatewayHeld" in world.plan().warnings.values()
    assert "GatewayHeld" not in world.plan(installation=installation).warnings.values()


def test_a_class_with_a_parameters_ref_is_told_that_istiod_ignores_it():
    def warnings(spec):
        world = World(merge(gateway_class(), {"spec": spec}))
        inputs = world.inputs()
        return Proxies.reconcile(inputs.desired(world.settings), inputs).warnings

    [(reason, message)] = warnings({"parametersRef": {"group": "", "kind": "ConfigMap", "name": "proxies"}})
    assert reason == "ParametersIgnored" and f"values.gatewayClasses.{DEFAULT_CLASS}" in message
    assert warnings({}) == ()
