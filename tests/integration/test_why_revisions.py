"""`why` blames the revision for a Gateway without pods only if no tag leads to our istiod."""

from gatewright.health.why.case import Case
from gatewright.health.why.no_pods import cause_of_absence
from gatewright.health.why.target import Target
from gatewright.model.names import Names
from gatewright.model.registry.kinds import DEFAULT_TAG_WEBHOOK, ISTIO_VALIDATOR
from gatewright.sandbox.actors import mark_available
from tests.rig.kubeconfigs import client
from tests.unit import endpoint_objects as make

NAMES = Names(revision="blue", operand_namespace="istio-system")


async def test_a_tag_or_the_default_validator_leads_to_a_named_revision(cluster):
    for namespace in ("istio-system", "team-a"):
        cluster.make_namespace(namespace)
    labels = {"app": "istiod"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "discovery", "image": "pilot:1"}]}}
    spec = {"selector": {"matchLabels": labels}, "template": pod}
    mark_available(cluster, cluster.create(NAMES.istiod_ref.stub() | {"spec": spec}))

    async def reasons():
        """For a Gateway without a label, and for one with the tag `stable`."""
        async with client(cluster.kubeconfig("cli")) as kube:
            case = Case(kube, NAMES, Target("shop.example.com"))
            gateways = make.gateway(), make.gateway(labels={"istio.io/rev": "stable"})
            return [cause and cause.reason for cause in [await cause_of_absence(case, each) for each in gateways]]

    def tag(name, revision):
        labels = {"istio.io/tag": name, "istio.io/rev": revision}
        cluster.apply(DEFAULT_TAG_WEBHOOK.ref(f"istio-revision-tag-{name}").stub(labels=labels))

    assert await reasons() == ["OtherRevision", "OtherRevision"]
    tag("stable", "blue")
    assert await reasons() == ["OtherRevision", None]
    cluster.create(ISTIO_VALIDATOR.ref("istiod-default-validator").stub(labels={"istio.io/rev": "blue"}))
    assert await reasons() == [None, None]
    tag("default", "green")
    assert await reasons() == ["OtherRevision", None]
    tag("default", "blue")
    assert await reasons() == [None, None]
