"""What Helm mode writes and says, for each state that the release can be in."""

from dataclasses import replace

from gatewright.installer.decide.actions import Deploy, Write
from gatewright.installer.decide.facts import ChartFacts, Releases
from gatewright.installer.decide.helm.record import Hold, Record, read_record, record_secret
from gatewright.installer.decide.helm.repair import as_deployed
from gatewright.installer.decide.plan import plan
from gatewright.installer.decide.verdict import Failure, verdict
from gatewright.model.objects import Ref, dig, merge
from gatewright.model.release import Release
from gatewright.model.settings import Settings
from tests.rig import FINALIZER
from tests.unit.world import NOW, World, assert_golden, gateway_class, stored, told

NAMES = Settings()
STORE = ("v1.28.5", "v1.29.6", "v1.30.1", "v1.30.3")
GUARDED = {"finalizers": [FINALIZER]}
GOING = GUARDED | {"deletionTimestamp": "2026-01-01T00:30:00Z"}
AVAILABLE = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
STALLED = {"observedGeneration": 1, "conditions": [{"type": "Progressing", "status": "False", "message": "too slow"}]}


class Case:
    def __init__(self, *objects, spec=None, **settings):
        self.world = World(*(objects or [gateway_class(**GUARDED)]), **{"mode": "helm"} | settings)
        self.more = {"store": STORE, "charts": {version: ChartFacts(version) for version in STORE}}
        self.releases = Releases()
        if spec is not None:
            self.given(
                installation=stored(
                    Ref("gatewright.dev/v1alpha1", "Installation", "", "kubernetes").stub() | {"spec": spec}
                )
            )

    def given(self, **facts):
        self.more |= facts
        return self

    def asking(self, **settings):
        self.world.settings = self.world.settings.model_copy(update=settings)
        return self

    def facts(self):
        return self.world.facts(releases=self.releases, **self.more)

    def plan(self):
        return plan(self.facts(), self.world.settings)

    def deploy(self, status=AVAILABLE, **changes):
        """As Helm would carry out the planned run, with a chart that is only a Deployment."""
        [step] = [step for step in self.plan().actions if isinstance(step, Deploy)]
        image = f"{step.values['global'].get('hub')}/pilot:{step.version}"
        body = NAMES.istiod_ref.stub() | {
            "spec": {"template": {"spec": {"containers": [{"name": "pilot", "image": image}]}}}
        }
        objects = (as_deployed(body, NAMES, namespaced=True),)
        revision = self.releases.last.revision + 1 if self.releases.last else 1
        release = Release(
            revision, "deployed", "istiod", step.version, step.values, objects, step.labels, deployed_at=NOW
        )
        release = replace(release, payload=f"revision {revision}", **changes)
        self.releases = replace(self.releases, last=release, deployed=release)
        self.world.put(objects[0] | {"status": status})
        return self.write()

    def write(self):
        self.world.put(*(step.body for step in self.plan().actions if isinstance(step, Write)))
        if dig(self.world.objects.get(NAMES.record_ref), "data", "release") == self.releases.deployed.payload:
            self.releases = replace(self.releases, good=self.releases.deployed)
        return self

    def then(self, status, **changes):
        """A later revision that did not get through."""
        last = replace(self.releases.last, revision=self.releases.last.revision + 1, status=status, **changes)
        self.releases = replace(self.releases, last=last, failed=(last,) if status == "failed" else ())
        return self

    def put(self, *objects):
        self.world.put(*objects)
        return self


def running(version="v1.30.3", **options):
    return Case(istio_version=version, **options).deploy()


def failed_upgrade():
    return running("v1.29.6").asking(istio_version="v1.30.3").deploy(STALLED)


def half_applied_upgrade():
    case = running("v1.29.6").asking(istio_version="v1.30.3")
    before = case.releases
    failed = replace(case.deploy(STALLED).releases.last, status="failed")
    del case.world.objects[NAMES.record_ref]
    case.releases = replace(before, last=failed, failed=(failed,))
    return case.write()


def without(case, ref):
    del case.world.objects[ref]
    return case


CASES = {
    "no Gateway API": lambda: Case(Ref("v1", "Namespace", "", "x").stub()).given(absent=frozenset({"gatewayclass"})),
    "a new class": lambda: Case(gateway_class()),
    "an empty store": lambda: Case().given(store=(), charts={}),
    "a damaged chart": lambda: Case().given(chart_errors={"v1.30.3": "Chart.yaml is missing"}),
    "a namespace that is going": lambda: Case().put(Ref("v1", "Namespace", "", NAMES.operand_namespace).stub(**GOING)),
    "at rest": running,
    "the store is emptied under a running release": lambda: (
        running().asking(istio_version="v1.30-latest").given(store=(), charts={})
    ),
    "the store has only an older patch": lambda: (
        running().asking(istio_version="v1.30-latest").given(store=("v1.30.1",))
    ),
    "a newer patch": lambda: running("v1.30.1").asking(istio_version="v1.30-latest"),
    "a second class": lambda: running().put(gateway_class("second", **GUARDED)),
    "istiod deleted": lambda: without(running(), NAMES.istiod_ref),
    "istiod deleted while suspended": lambda: without(running(), NAMES.istiod_ref).given(
        installation=Case(spec={"suspend": True}).more["installation"]
    ),
    "our Helm died": lambda: running().then("pending-upgrade"),
    "another's Helm is at work": lambda: running().then("pending-upgrade", labels={}),
    "another's Helm died": lambda: running().then("pending-upgrade", labels={}, deployed_at=NOW - 500),
    "a failed run that is no longer wanted": lambda: running().then("failed"),
    "two minors up": lambda: running("v1.28.5").asking(istio_version="v1.30.3"),
    "two minors down": lambda: running().asking(istio_version="v1.28.5"),
    "two minors in two quick steps": lambda: (
        running("v1.28.5").asking(istio_version="v1.29.6").deploy({}).asking(istio_version="v1.30.3")
    ),
    "on trial": lambda: running("v1.29.6").asking(istio_version="v1.30.3").deploy({}),
    "a failed trial": failed_upgrade,
    "a Helm run that failed after it had broken istiod": half_applied_upgrade,
    "held": lambda: failed_upgrade().deploy(),
    "held, and another version is asked for": lambda: failed_upgrade().deploy().asking(istio_version="v1.30.1"),
    "a failed trial without automatic rollback": lambda: (
        running("v1.29.6", feature_gates="AutomaticRollback=false").asking(istio_version="v1.30.3").deploy(STALLED)
    ),
    "one of two classes deleted": lambda: running().put(gateway_class("second", **GOING)),
    "the last class deleted": lambda: running().put(gateway_class(**GOING)),
    "the last class is gone without its finalizer": lambda: without(running(), Ref.of(gateway_class())),
    "a spec that cannot be read": lambda: Case(spec={"replicas": "many"}),
}


def test_each_state_of_the_release_gives_its_known_plan():
    assert_golden("helm_mode", {name: told(make().plan()) for name, make in CASES.items()})


def test_what_an_earlier_pass_found_intact_changes_no_plan():
    ignoring = {"ignoreDrift": [{"kind": "Deployment", "paths": ["/spec/template/spec/containers/0/image"]}]}
    edit = {"spec": {"template": {"spec": {"containers": [{"name": "pilot", "image": "edited"}]}}}}
    edited, ignored = running(), running(spec=ignoring)
    for case in (edited, ignored):
        case.world.change(NAMES.istiod_ref, edit)
    assert NAMES.istiod_ref in ignored.plan().intact.keys() - edited.plan().intact.keys()

    cases = [edited, ignored, *(make() for make in CASES.values())]
    memories = [intact for case in cases if (intact := case.plan().intact)]
    for facts, settings in ((case.facts(), case.world.settings) for case in cases):
        expected = plan(facts, settings)
        assert all(plan(replace(facts, intact=intact), settings) == expected for intact in memories)


def test_a_version_and_a_hub_that_failed_together_are_not_tried_apart():
    case = running("v1.29.6").asking(istio_version="v1.30.3", hub="wrong").deploy(STALLED).deploy()
    assert (case.releases.deployed.version, case.releases.deployed.values["global"]["hub"]) == (
        "v1.29.6",
        "docker.io/istio",
    )
    assert case.plan().actions == []


def test_values_that_helm_stored_otherwise_are_not_given_again_but_anothers_upgrade_is_undone():
    case = Case().given(given=(1, running().releases.deployed.values)).deploy(values={"stored": "otherwise"})
    assert not any(isinstance(step, Deploy) for step in case.plan().actions)
    theirs = replace(case.releases.deployed, revision=2)
    case.releases = replace(case.releases, last=theirs, deployed=theirs)
    assert any(isinstance(step, Deploy) for step in case.plan().actions)


def test_the_record_of_the_first_release_format_reads_whole():
    stored_text = (
        "eyJmb3JtYXQiOjEsImdvb2QiOiJnIiwiZ29vZF9sYWJlbHMiOnsiYSI6ImIifSwiaG9sZCI6eyJ2ZXJzaW9uIjoidjEuMzAuMyIsInNoYXBlIjoi"
        "cyIsImNhdXNlIjoiYyIsInJlc3VtZXMiOlsiciJdfSwiYWRvcHRlZF93aXRoIjoidyJ9"
    )
    hold = Hold(version="v1.30.3", shape="s", cause="c", resumes=["r"])
    record = Record(good="g", good_labels={"a": "b"}, hold=hold, adopted_with="w")
    assert read_record({"data": {"record": stored_text}}) == record
    assert read_record(record_secret(NAMES, record, None)) == record
    assert read_record({"data": {"record": "bm90IGpzb24="}}) == Record()


def test_a_failure_on_one_class_is_told_to_that_class_alone():
    case = running().put(gateway_class("second")).deploy()
    failures = {"GatewayClass second": Failure("WriteDenied", "no")}
    report = verdict(case.facts(), NAMES, case.plan(), failures, {})
    ready = {
        name: next(c.reason for c in report.conditions_for(name) if c.type == "ControllerReady")
        for name in report.classes
    }
    assert ready == {"openshift-default": "Ready", "second": "WriteDenied"}
    assert report.related is report.generations is None


def test_fips_mode_never_asks_community_images_for_a_policy_that_they_ignore():
    def policy(case):
        [step] = [step for step in case.given(fips=True).plan().actions if isinstance(step, Deploy)]
        return step.values["pilot"]["env"]["COMPLIANCE_POLICY"]

    assert policy(Case()) == "fips-140-2"
    assert policy(Case(hub="registry.redhat.io/mesh")) == "fips-140-3-redhat"
    assert policy(Case(hub="registry.redhat.io/mesh", istio_version="v1.29.6")) == "fips-140-2"


def test_the_mode_comes_from_the_installation_then_its_gate_then_the_settings():
    off = [{"feature": "GatewayAPIWithoutOLM"}, {"feature": "GatewayAPIWithoutOLM", "mode": "Enable"}]
    assert Case(mode=None).plan().mode == "helm"
    assert Case(mode=None, feature_gates="GatewayAPIWithoutOLM=false").plan().mode == "olm"
    assert Case(feature_gates="GatewayAPIWithoutOLM=false").plan().mode == "helm"
    assert Case(spec={"featureGates": off}).plan().mode == "olm"
    assert Case(spec={"featureGates": off, "mode": "Helm"}, mode="olm").plan().mode == "helm"


def test_a_token_secret_is_copied_as_opaque_and_only_once_it_has_its_token():
    marks = {"kubernetes.io/service-account.name": "puller", "kept": "yes"}
    source = stored(
        Ref("v1", "Secret", "gatewright-system", "pull").stub(annotations=marks, ownerReferences=[{"uid": "x"}])
    )
    source["type"] = "kubernetes.io/service-account-token"

    def copies(secret):
        case = Case(spec={"imagePullSecrets": [{"name": "pull"}]}).given(pull_secrets={"pull": secret})
        return [step.body for step in case.plan().actions if isinstance(step, Write) and step.ref.name == "pull"]

    assert copies(source) == copies(None) == []
    [copy] = copies(merge(source, {"data": {"token": "dA=="}}))
    assert (copy["type"], copy["data"]) == ("Opaque", {"token": "dA=="})
    assert copy["metadata"].keys() == {"name", "namespace", "labels", "annotations"}
    assert copy["metadata"]["annotations"].keys() == {"kept", "gatewright.dev/copied-to"}
