"""Which istiod `adopt` takes, and what it writes down."""

from gatewright.cli.adoption.choice import NotAdoptable, choose, remarks, spec_for
from gatewright.model.api.installation import spec_of
from gatewright.model.istio.release import Release
from gatewright.model.objects import Ref, merge
from gatewright.model.settings import Settings
from tests.unit.world import assert_golden

OWN_CONTROLLER = {"PILOT_GATEWAY_API_CONTROLLER_NAME": "example.com/gateways"}


def istiod(name="istiod", release="istiod", env=None, **metadata):
    marks = {
        "labels": {"app.kubernetes.io/instance": release},
        "annotations": {"meta.helm.sh/release-name": release, "meta.helm.sh/release-namespace": "istio-system"},
    }
    container = {"name": "discovery", "env": [{"name": key, "value": value} for key, value in (env or {}).items()]}
    stub = Ref("apps/v1", "Deployment", "istio-system", name).stub(**merge(marks if release else {}, metadata))
    return stub | {"spec": {"template": {"spec": {"containers": [container]}}}}


def release(status="deployed", chart="istiod", **values):
    return Release(helm_revision=3, status=status, chart_name=chart, version="v1.30.3", values=values)


CANARY, APART = istiod("istiod-canary", "canary"), istiod("istiod-edge", "edge", OWN_CONTROLLER)
CASES = {
    "no revision": ([istiod()], None, release(meshConfig={"trustDomain": "shops.example"})),
    "no values at all": ([istiod()], None, release()),
    "a named revision": ([CANARY], None, release(revision="canary")),
    "its own controller name, chosen among two": (
        [istiod(), APART],
        "istio-system/edge",
        release(revision="edge", pilot={"env": OWN_CONTROLLER}),
    ),
    "Flux's": ([istiod(labels={"helm.toolkit.fluxcd.io/name": "istiod"})], None, release()),
    "istioctl's": ([istiod(release="", labels={"operator.istio.io/managed": "Reconcile"})], None, None),
    "rendered and applied": ([istiod(release="")], None, None),
    "Sail's": ([istiod(release="default-istiod", ownerReferences=[{"kind": "IstioRevision"}])], None, release()),
    "a failed release": ([istiod()], None, release("failed")),
    "a release that Helm is at work on": ([istiod()], None, release("pending-upgrade")),
    "a release without its records": ([istiod()], None, None),
    "part of another chart": ([istiod()], None, release(chart="platform")),
    "a chart without the instance label": ([istiod(labels={"app.kubernetes.io/instance": ""})], None, release()),
    "two, and none chosen": ([istiod(), APART], None, release()),
    "two revisions of one mesh": ([istiod(), CANARY], "canary", release(revision="canary")),
    "a mistyped release": ([istiod()], "istio", release()),
    "none": ([], None, None),
}


def decide(istiods, asked, last):
    try:
        chosen = choose(istiods, asked)
        spec = spec_for(chosen, last)
    except NotAdoptable as error:
        return {"refused": str(error)}
    installation = {"metadata": {"name": "kubernetes"}, "spec": spec}
    assert spec_of(installation).adopted
    assert Settings(profile="kubernetes").names_for(installation).istiod_ref == Ref.of(chosen)
    return {"spec": spec, "notes": list(remarks(chosen, spec))}


def test_known_cases():
    assert_golden("adoption", {name: decide(*case) for name, case in CASES.items()})
