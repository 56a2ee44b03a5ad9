"""Which revision labels lead to our istiod, and what the inventory concludes for an adopted one."""

from types import SimpleNamespace

import pytest

from gatewright.endpoints.istiod import our_istiod
from gatewright.health.tags import DEFAULT_VALIDATOR, selects_ours
from gatewright.model.names import Names
from gatewright.model.registry.kinds import DEFAULT_TAG_WEBHOOK, INSTALLATION, ISTIO_VALIDATOR

NAMES = Names(revision="blue", operand_namespace="istio-system")


def of(revision, namespace=""):
    return {"metadata": {"name": "any", "namespace": namespace, "labels": {"istio.io/rev": revision}}}


@pytest.mark.parametrize(
    ("label", "tags", "validator", "ours"),
    [
        ("blue", [], None, True),
        ("", [], None, False),
        ("stable", [of("blue")], None, True),
        ("stable", [of("green")], None, False),
        ("", [of("blue", "istio-system")], None, True),
        ("", [of("blue", "a-tenant")], None, False),
        ("", [], of("blue"), True),
        ("", [], of("green"), False),
        ("", [of("green")], of("blue"), False),
        ("", [of("green", "a-tenant")], of("blue"), True),
        ("default", [], of("blue"), False),
    ],
)
def test_a_label_selects_our_istiod_as_istio_decides_it(label, tags, validator, ours):
    assert selects_ours(label, NAMES, tags, validator) is ours


@pytest.mark.parametrize(
    ("spec", "found", "holds"),
    [
        ({}, {}, True),
        ({"adopted": True}, {}, False),
        ({"adopted": True}, {DEFAULT_TAG_WEBHOOK: {("", "any"): of("blue")}}, True),
        ({"adopted": True}, {ISTIO_VALIDATOR: {("", DEFAULT_VALIDATOR): of("blue")}}, True),
        ({"adopted": True, "featureGates": [{"feature": "DefaultRevisionTag", "mode": "Enable"}]}, {}, True),
    ],
)
def test_an_adopted_istiod_has_the_default_tag_only_if_someone_gave_it(spec, found, holds):
    snapshot = SimpleNamespace(
        objects=lambda kind: found.get(kind, {}),
        get=lambda kind, name, namespace="": found.get(kind, {}).get((namespace, name)),
    )
    installation = INSTALLATION.ref("kubernetes").stub() | {"spec": spec}
    assert our_istiod(NAMES, {}, installation, snapshot).holds_default_tag is holds
