"""What Helm mode writes and says, for each state that the release can be in."""

from dataclasses import replace

import pytest

from gatewright.installer.api import ChartSummary, Releases, Versions
from gatewright.installer.control_plane.controller import with_failures
from gatewright.installer.control_plane.helm.labels import MADE_FOR_LABEL, is_fips
from gatewright.installer.control_plane.helm.record import Hold, Record, read_record, record_secret
from gatewright.installer.control_plane.helm.repair import IntactObjects, as_deployed
from gatewright.installer.outcome import Problem
from gatewright.installer.report import Part, class_reports
from gatewright.installer.steps import Deploy, Write
from gatewright.model.istio.release import Release
from gatewright.model.objects import Ref, dig, merge
from gatewright.model.registry.kinds import API_SERVER
from gatewright.model.settings import Settings
from tests.rig import FINALIZER
from tests.unit.world import NOW, Planned, World, assert_golden, gateway_class, stored, told

NAMES = Settings().names
STORE = ("v1.28.5", "v1.29.6", "v1.30.1", "v1.30.3")
GUARDED = {"finalizers": [FINALIZER]}
GOING = GUARDED | {"deletionTimestamp": "2026-01-01T00:30:00Z"}
AVAILABLE = {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}
STALLED = {"observedGeneration": 1, "conditions": [{"type": "Progressing", "status": "False", "message": "too slow"}]}


class Case:
    def __init__(self, *objects, spec=None, **settings):
        self.world = World(*(objects or [gateway_class(**GUARDED)]), **{"mode": "helm"} | settings)
        self.more = {"store": STORE, "charts": {version: ChartSummary(version) for version in STORE}}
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

    def inputs(self):
        return self.world.inputs(releases=self.releases, **self.more)

    def plan(self):
        return Planned.of(self.inputs(), self.world.settings)

    def deploy(self, status=AVAILABLE, **changes):
        """As Helm would carry out the planned run, with a chart that is only a Deployment."""
        [step] = [step for step in self.plan().actions if isinstance(step, Deploy)]
        image = f"{step.values['global'].get('hub')}/pilot:{step.version}"
        body = NAMES.istiod_ref.stub() | {
            "spec": {"template": {"spec": {"containers": [{"name": "pilot", "image": image}]}}}
        }
        objects = (as_deployed(body, NAMES, namespaced=True),)
        revision = self.releases.last.helm_revision + 1 if self.releases.last else 1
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
        last = replace(self.releases.last, helm_revision=self.releases.last.helm_revision + 1, status=status)
        last = replace(last, **{"labels": last.labels | {MADE_FOR_LABEL: str(last.helm_revision)}} | changes)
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


def test_what_was_found_intact_before_changes_no_outcome():
    ignoring = {"ignoreDrift": [{"kind": "Deployment", "paths": ["/spec/template/spec/containers/0/image"]}]}
    edit = {"spec": {"template": {"spec": {"containers": [{"name": "pilot", "image": "edited"}]}}}}
    edited, ignored, memory, found = running(), running(spec=ignoring), IntactObjects(), []
    for case in (edited, ignored):
        case.world.change(NAMES.istiod_ref, edit)
    for case in (ignored, edited, *(make() for make in CASES.values())):
        inputs, expected = case.inputs(), case.plan().outcome
        if desired := inputs.desired(case.world.settings):
            found.append(memory.among(desired, case.releases.deployed, {NAMES.istiod_ref: None} | inputs.live))
            assert case.given(intact=found[-1]).plan().outcome == expected
    assert found[:2] == [{NAMES.istiod_ref}, set()]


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
    theirs = replace(case.releases.deployed, helm_revision=2)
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
    outcome = with_failures(case.plan().outcome, {"GatewayClass second": Problem("WriteDenied", "no")})
    reports = class_reports(Part(outcome, case.inputs().desired(case.world.settings).classes, None), outcome)
    ready = {each.name: c.reason for each in reports for c in each.conditions if c.type == "ControllerReady"}
    assert ready == {"openshift-default": "Ready", "second": "WriteDenied"}


def test_fips_mode_never_asks_community_images_for_a_policy_that_they_ignore():
    def policy(case):
        [step] = [step for step in case.given(host_is_fips=True).plan().actions if isinstance(step, Deploy)]
        return step.values["pilot"]["env"]["COMPLIANCE_POLICY"]

    assert policy(Case()) == "fips-140-2"
    assert policy(Case(hub="registry.redhat.io/mesh")) == "fips-140-3-redhat"
    assert policy(Case(hub="registry.redhat.io/mesh", istio_version="v1.29.6")) == "fips-140-2"


def test_the_mode_comes_from_the_installation_then_its_gate_then_the_settings():
    off = [{"feature": "GatewayAPIWithoutOLM"}, {"feature": "GatewayAPIWithoutOLM", "mode": "Enable"}]
    assert Case(mode=None).plan().outcome.result(Versions).mode == "helm"
    assert Case(mode=None, feature_gates="GatewayAPIWithoutOLM=false").plan().outcome.result(Versions).mode == "olm"
    assert Case(feature_gates="GatewayAPIWithoutOLM=false").plan().outcome.result(Versions).mode == "helm"
    assert Case(spec={"featureGates": off}).plan().outcome.result(Versions).mode == "olm"
    assert Case(spec={"featureGates": off, "mode": "Helm"}, mode="olm").plan().outcome.result(Versions).mode == "helm"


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


def test_a_trials_time_counts_only_from_when_we_could_watch_it():
    case = running("v1.29.6").asking(istio_version="v1.30.3").deploy({})
    resumed = case.given(now=NOW + 5000, watched_since=NOW + 4990).plan()
    assert (resumed.actions, resumed.outcome.again_at) == ([], NOW + 5590)
    assert case.given(now=NOW + 5590).plan().conditions["ControllerReady"].reason == "UpgradeHeld"


def test_an_edited_istiod_is_repaired_before_its_trial_is_judged():
    case = running("v1.29.6").asking(istio_version="v1.30.3").deploy({}).given(now=NOW + 5000)
    case.world.change(NAMES.istiod_ref, {"metadata": {"labels": {"app.kubernetes.io/managed-by": "edited"}}})
    assert [step.reason for step in case.plan().actions] == ["Repaired"]


@pytest.mark.parametrize("marked", [True, False], ids=["today's labels", "those of format 1"])
def test_a_second_takeover_keeps_the_images_of_the_controller_in_between(marked):
    case, image = running(), "registry.redhat.io/mesh/pilot:1"
    ours = case.releases.deployed
    labels = ours.labels if marked else {"gatewright.dev/images": "own"}
    theirs = replace(ours, helm_revision=2, labels=labels, values=merge(ours.values, {"pilot": {"image": image}}))
    case.releases = replace(case.releases, last=theirs, deployed=theirs)
    assert case.put(gateway_class("second", **GUARDED)).deploy().releases.deployed.values["pilot"]["image"] == image


def test_only_red_hats_line_goes_from_1_28_to_1_30_in_one_step():
    def reason(hub):
        case = running("v1.28.5", hub=hub).asking(istio_version="v1.30.3")
        return case.plan().conditions["ControllerReady"].reason

    assert (reason("registry.redhat.io/mesh"), reason("docker.io/istio")) == ("Upgrading", "VersionJumpRefused")


@pytest.mark.parametrize("installed_on_fips", [True, False])
def test_a_failover_to_another_kind_of_node_changes_no_value(installed_on_fips):
    case = Case().given(host_is_fips=installed_on_fips).deploy()
    assert case.given(host_is_fips=not installed_on_fips).plan().actions == []


@pytest.mark.parametrize("env", [{"COMPLIANCE_POLICY": "pqc"}, [{"name": "COMPLIANCE_POLICY", "value": "pqc"}]])
def test_an_admins_own_compliance_policy_is_not_taken_for_fips_mode(env):
    case = running(spec={"values": {"pilot": {"env": env}}})
    unlabelled = replace(case.releases.deployed, labels={})
    case.releases = replace(case.releases, last=unlabelled, deployed=unlabelled)
    assert not is_fips(case.inputs().desired(case.world.settings), case.inputs())


def test_a_tls_profile_that_cannot_be_honoured_is_named_and_changes_nothing():
    spec = {"tlsAdherence": "StrictAllComponents", "tlsSecurityProfile": {"type": "Custom"}}
    plan = running().put(API_SERVER.ref("cluster").stub() | {"spec": spec}).plan()
    ready = plan.conditions["ControllerReady"]
    assert (plan.actions, ready.reason) == ([], "InvalidTlsProfile")
    assert "spec.tlsSecurityProfile" in ready.message
