"""Each way in which another istiod is the default one."""

import pytest

from gatewright.model.istio.other_istiods import default_tag_holder, default_validators
from gatewright.model.names import Names
from gatewright.model.objects import Ref
from tests.rig import OPERAND_NAMESPACE, REVISION
from tests.rig.admission import ADMISSION
from tests.unit.world import World


def marked(api_version, kind, namespace, name, revision, **labels):
    labels |= {"istio.io/rev": revision} if revision else {}
    return Ref(api_version, kind, namespace, name).stub(labels=labels)


def istiod(revision, name="istiod", **labels):
    return marked("apps/v1", "Deployment", "mesh", name, revision, app="istiod", **labels)


def tag(revision, namespace="mesh"):
    kind = ("v1", "Service") if namespace else (ADMISSION, "MutatingWebhookConfiguration")
    return marked(*kind, namespace, "a-tag", revision, **{"istio.io/tag": "default"})


def validator(revision, ca="", **selectors):
    webhook = {"clientConfig": {"service": {"namespace": "mesh", "name": "istiod"}, "caBundle": ca}} | selectors
    return marked(ADMISSION, "ValidatingWebhookConfiguration", "", "a-validator", revision) | {"webhooks": [webhook]}


ITS_OWN = {"matchLabels": {"istio.io/rev": "blue"}}


@pytest.mark.parametrize(
    ("objects", "proven", "validates"),
    [
        ([istiod("blue"), validator("blue", "ca", objectSelector=ITS_OWN)], None, False),
        ([istiod("blue"), validator("blue", "ca", namespaceSelector=ITS_OWN)], None, False),
        ([tag(REVISION, OPERAND_NAMESPACE), tag(REVISION, "")], None, False),
        ([validator("default")], None, False),
        ([istiod("", **{"gateway.istio.io/managed": "x"})], None, False),
        ([istiod("")], False, False),
        ([tag("blue")], False, False),
        ([istiod("default"), validator("default", objectSelector=ITS_OWN)], True, False),
        ([tag("blue"), validator("blue", objectSelector=ITS_OWN)], True, False),
        ([tag("blue", "")], True, False),
        ([validator("blue", "ca")], True, True),
        ([validator("blue"), istiod("blue")], True, True),
        ([validator(REVISION, "ca")], None, True),
    ],
)
def test_who_holds_the_tag_and_who_validates(objects, proven, validates):
    seen = World(*objects).inputs().objects
    holder = default_tag_holder(seen, Names())
    assert (holder and holder.proven, bool(default_validators(seen, Names()))) == (proven, validates)
