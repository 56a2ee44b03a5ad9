"""The real fold and the real plan, under any mix of cluster changes, bad delivery and crashes."""

from dataclasses import replace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

from gatewright.installer.attempts import Attempts
from gatewright.installer.decide.actions import HELM_KEY, Amend, Deploy, Remove, Uninstall, Unlock, Write
from gatewright.installer.decide.facts import ChartFacts, Facts
from gatewright.installer.decide.plan import plan
from gatewright.installer.inputs import KINDS, essence
from gatewright.installer.writes import overlaid
from gatewright.model import kinds
from gatewright.model.conditions import READY
from gatewright.model.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.objects import Ref, dig, is_deleting, name_of, uid_of
from gatewright.model.settings import Settings
from gatewright.model.snapshot import Snapshot
from tests.unit.cluster_model import NOW, ClusterModel
from tests.unit.wire_model import Publisher, deliver

SETTINGS = Settings()
VERSIONS = ("v1.29.6", "v1.30.1", "v1.30.3")
CHANGING = [GATEWAY_CLASS, INSTALLATION, kinds.NAMESPACE, kinds.DEPLOYMENT, kinds.HELM_RECORD, kinds.OPERAND_SECRET]
MESH = Ref("v1", "ConfigMap", SETTINGS.operand_namespace, "mesh")
TO_THE_END = 99

names = st.sampled_from("abc")
places = st.integers(0, 50)


class Convergence(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cluster = ClusterModel(SETTINGS)
        self.watcher = Publisher(CHANGING, self.cluster.look)
        self.snapshot = Snapshot()
        self.delivered = []
        self.intact = {}

    @initialize(installed=st.booleans())
    def begin(self, installed):
        self.ask_for(VERSIONS[1])
        self.create_class("a")
        if installed:
            self.settle()

    # --- the cluster changes

    @rule(name=names)
    def create_class(self, name):
        if GATEWAY_CLASS.ref(name) not in self.cluster.objects:
            self.cluster.put(GATEWAY_CLASS.ref(name).stub() | {"spec": {"controllerName": SETTINGS.controller_name}})
        self.watcher.watch()

    @rule(name=names)
    def delete_class(self, name):
        self.cluster.delete(GATEWAY_CLASS.ref(name))
        self.watcher.watch()

    @rule(version=st.sampled_from(VERSIONS))
    def ask_for(self, version):
        self.cluster.apply(INSTALLATION.ref(SETTINGS.cluster_name).stub() | {"spec": {"version": version}})
        self.version = version
        self.watcher.watch()

    @rule(ref=st.sampled_from([MESH, SETTINGS.network_policy_ref, SETTINGS.record_ref]))
    def damage(self, ref):
        self.cluster.delete(ref)
        self.watcher.watch()

    @rule()
    def pods_come_up(self):
        self.cluster.roll_out()
        self.watcher.watch()

    # --- the bus misbehaves

    @precondition(lambda self: self.watcher.outbox)
    @rule(place=places, lost=st.booleans())
    def one_message_jumps_the_queue_or_is_lost(self, place, lost):
        self.delivered.append(self.watcher.outbox.pop(place % len(self.watcher.outbox)))
        if not lost:
            deliver(self.snapshot, self.delivered[-1])

    @precondition(lambda self: self.delivered)
    @rule(place=places)
    def an_old_message_comes_again(self, place):
        deliver(self.snapshot, self.delivered[-1 - place % len(self.delivered)])

    @rule()
    def the_queue_is_delivered(self):
        self.delivered += self.watcher.outbox
        self.watcher.flush(self.snapshot)

    @rule(restart=st.booleans())
    def the_watcher_lists_again(self, restart):
        self.watcher.restart() if restart else self.watcher.relist(GATEWAY_CLASS)

    @rule(wiped=st.booleans())
    def the_installer_restarts(self, wiped):
        self.snapshot = Snapshot()
        for message in () if wiped else self.watcher.stream.values():
            deliver(self.snapshot, message)

    # --- the installer works, and may die at any write

    @rule(passes=st.integers(1, 4), writes=st.sampled_from([0, 1, 2, TO_THE_END, TO_THE_END]), hears=st.booleans())
    def the_installer_works(self, passes, writes, hears):
        for _ in range(passes):
            self.make_a_pass(writes)
            if hears:
                self.the_queue_is_delivered()

    @rule()
    def settle(self):
        """With the faults over, the cluster converges and the writes stop."""
        for _ in range(20):
            self.cluster.roll_out()
            self.delivered += self.watcher.outbox
            self.watcher.heal(self.snapshot)
            result = self.make_a_pass(TO_THE_END)
            assert result, "the picture did not become whole"
            if not result.actions:
                break
        assert result.actions == []
        classes, releases = self.cluster.look(GATEWAY_CLASS).values(), self.cluster.releases()
        assert not any(map(is_deleting, classes))
        if classes:
            assert result.conditions[READY].status == "True"
            assert releases.last == releases.deployed
            assert dig(self.istiod, "spec", "template", "spec", "containers")[0]["image"] == f"pilot:{self.version}"
            assert self.cluster.objects[MESH]["data"]["classes"] == ",".join(sorted(map(name_of, classes)))
            assert SETTINGS.network_policy_ref in self.cluster.objects
        elif releases.last:
            # The last class went before it had the finalizer, so nothing said that the release should go.
            assert result.conditions[READY].reason == "OrphanedRelease"
        else:
            assert self.istiod is None

    def teardown(self):
        if hasattr(self, "version"):
            self.settle()

    @property
    def istiod(self):
        return self.cluster.objects.get(SETTINGS.istiod_ref)

    def make_a_pass(self, writes):
        """As the reconciler does it: wait for a whole picture, read live objects, plan, confirm, write."""
        if not all(self.snapshot.sync(kind, now=0).known for kind in CHANGING):
            return None
        facts = Facts(
            now=NOW,
            watched={kind.key: dict(self.snapshot.objects(kind)) for kind in KINDS},
            installation=self.snapshot.get(INSTALLATION, SETTINGS.cluster_name)
            and self.cluster.objects[INSTALLATION.ref(SETTINGS.cluster_name)],
            live=dict(self.cluster.objects),
            releases=self.cluster.releases(),
            store=VERSIONS,
            charts={version: ChartFacts(version) for version in VERSIONS},
        )
        result = plan(facts, SETTINGS)
        assert plan(replace(facts, intact=self.intact), SETTINGS) == result, "the last pass changed a plan"
        self.intact = result.intact
        steps = [step for step in Attempts().runnable(result) if self.still_true(facts, step.confirm)]
        steps = [step for step in steps if step.key != HELM_KEY] or steps
        for step in steps[: max(writes, 1)]:
            before = self.istiod
            self.carry_out(step, writes)
            if before and uid_of(self.istiod or {}) != uid_of(before):
                assert isinstance(step, Uninstall), f"{step} removed istiod"
        self.watcher.watch()
        return result

    def still_true(self, facts, doubted):
        def view(objects):
            return {key: essence(obj, SETTINGS) for key, obj in objects.items()}

        doubted = (*doubted, INSTALLATION) if doubted else ()
        return all(view(self.cluster.look(kind)) == view(facts.watched[kind.key]) for kind in doubted)

    def carry_out(self, step, writes):
        cluster, releases = self.cluster, self.cluster.releases()
        classes = cluster.look(GATEWAY_CLASS).values()
        match step:
            case Write(live=live, whole=whole) if live and whole:
                cluster.put(overlaid(step.body, live, whole))
            case Write():
                cluster.apply(step.body)
            case Amend():
                cluster.patch(step.ref, step.patch)
            case Remove():
                cluster.delete(step.ref, step.uid)
            case Unlock():
                cluster.set_status(-1, "failed")
            case Deploy():
                unchanged = releases.last and (releases.last.version, releases.last.values) == (
                    step.version,
                    step.values,
                )
                assert not (unchanged and releases.last.status == "deployed"), "a revision without a change"
                wanted = (self.version, set(map(name_of, classes)))
                assert (step.version, set(step.values["gatewayClasses"])) == wanted, "a revision from an old picture"
                cluster.deploy(step, writes)
            case Uninstall():
                begun = releases.last.status == "uninstalling"
                assert begun or all(map(is_deleting, classes)), "istiod was uninstalled under a live class"
                cluster.uninstall(writes)
            case _:
                raise AssertionError(f"unexpected {step}")


TestConvergence = Convergence.TestCase
TestConvergence.settings = settings(
    max_examples=100,
    phases=[Phase.generate],  # shrinking takes minutes
    stateful_step_count=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
