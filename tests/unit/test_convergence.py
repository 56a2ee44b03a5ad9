"""The real controllers, loops and executor, under any mix of changes, delays, failed rollouts and crashes."""

import asyncio
import random
import time
from types import SimpleNamespace
from unittest import mock

import pytest
import structlog

from gatewright.bus.bus import Bus
from gatewright.bus.leases import Lease
from gatewright.installer.cluster import WATCHED, ClusterInstaller
from gatewright.installer.control_plane.helm.record import read_record
from gatewright.installer.executor import helm_runs
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.names import RESUME_ANNOTATION, Names
from gatewright.model.objects import Ref, dig, generation_of, is_deleting, name_of, namespace_of, timestamp
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, INSTALLATION
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from tests.unit.cluster_model import VERSIONS, ClusterModel, ModelCharts, ModelHelm, ModelKube
from tests.unit.virtual_time import VirtualLoop
from tests.unit.wire_model import Publisher, deliver

PATIENCE = 60
# Not the process's, so that a name that is read from the settings shows.
NAMES = Names(operand_namespace="mesh", release="ours", revision="blue", controller_name="example.com/controller")


class _Settings(Settings):
    def names_for(self, installation):
        return NAMES


SETTINGS = _Settings(upgrade_timeout_seconds=PATIENCE)
MESH = Ref("v1", "ConfigMap", NAMES.operand_namespace, "mesh")
LOCAL = INSTALLATION.ref(SETTINGS.cluster_name)
BOUND = {kind: kind.bind(NAMES, "secrets") for kind in WATCHED}


def image_of(deployment):
    return deployment and dig(deployment, "spec", "template", "spec", "containers")[0]["image"]


class Simulation:
    def __init__(self, seed):
        self.chance, self.story, self.violations = random.Random(seed), [], []
        self.cluster = ClusterModel(self.on_change)
        self.kube, self.helm = ModelKube(self.cluster), ModelHelm(self.cluster, NAMES, self.on_helm)
        self.slots, self.watcher, self.snapshot = asyncio.Semaphore(1), None, Snapshot()
        self.installer = self.task = None
        self.by_admin, self.lagging, self.delivered, self.tasks = False, False, [], []
        self.asked, self.allowed = (
            None,
            {},
        )  # the versions that istiod may move to, each with the time it was last right
        self.unwell_since, self.trial_failed_at, self.held, self.proven = None, -1e9, False, set()
        self.classless_at = self.uninstall_began = -1e9
        self.kinds_changed, self.gateways = set(), {}

    # --- the promise

    def on_change(self, ref, old, new):
        self.kinds_changed.add(ref.kind)
        if (
            ref.kind == GATEWAY_CLASS.kind
            and new is None
            and not self.by_admin
            and name_of(old) in self.used_since(0.2)
        ):
            self.violations.append("a class was let go under its Gateway")
        if ref.kind in (GATEWAY_CLASS.kind, GATEWAY.kind) and not self.active_classes():
            self.classless_at = float("inf")
        elif ref.kind in (GATEWAY_CLASS.kind, GATEWAY.kind):
            self.classless_at = min(self.classless_at, time.time())
        elif ref == NAMES.record_ref:
            self.on_record(old, new)
        if ref != NAMES.istiod_ref or image_of(old) == image_of(new):
            return
        if old and not self.by_admin:
            if new is None and not (self.was_classless() or self.uninstalling):
                self.violations.append("istiod was removed under an active class")
            elif new and not self.may_move_to(image_of(new), edited=image_of(old) == "edited"):
                self.violations.append(f"istiod went from {image_of(old)} to {image_of(new)} without a cause")
        self.unwell_since = time.time() if new else None

    def was_classless(self):
        """At the last moment at which the API server could have been asked."""
        return time.time() - self.classless_at < 0.2

    @property
    def uninstalling(self):
        """A Helm that began rightly is not stopped half way."""
        return time.time() - self.uninstall_began < 1

    def may_move_to(self, version, *, edited=False):
        return edited or version in self.allowed or (self.held and version in self.proven)

    def note_trial(self):
        stalled = dig(self.cluster.objects.get(NAMES.istiod_ref), "status", "conditions", default=[{}])[0].get("status")
        if self.unwell_since and (stalled == "False" or time.time() - self.unwell_since >= PATIENCE - 1):
            self.trial_failed_at = time.time()

    def on_record(self, old, new):
        if read_record(new).hold not in (None, read_record(old).hold):
            self.note_trial()
            self.held = True
            if time.time() - self.trial_failed_at > 0.2:
                self.violations.append("a change was held, though its trial had not failed")

    def on_helm(self, verb, version, values):
        if verb == "uninstall":
            self.uninstall_began = time.time()
            if not self.was_classless():
                self.violations.append("an uninstall began under an active class")
            return
        if not self.may_move_to(version):
            self.violations.append(f"Helm was run for {version}, which nobody asked for")
        # The version that Helm last aimed for stands until it aims for another.
        self.allowed = {version, self.asked}
        last = self.helm.releases()[-1:]
        if [(each.status, each.version, each.values) for each in last] == [("deployed", version, values)]:
            self.violations.append("a Helm revision without a change")

    def active_classes(self):
        classes = self.cluster.list(GATEWAY_CLASS.ref())
        return [name_of(each) for each in classes if not is_deleting(each) or name_of(each) in self.gateways]

    def used_since(self, seconds):
        return [name for name, made in self.gateways.items() if time.time() - made > seconds]

    # --- what the admin does

    def create_class(self):
        if (ref := GATEWAY_CLASS.ref(self.chance.choice("ab"))) not in self.cluster.objects:
            self.cluster.put(ref.stub() | {"spec": {"controllerName": NAMES.controller_name}})

    def delete_class(self):
        self.cluster.delete(GATEWAY_CLASS.ref(self.chance.choice("aab")))

    def delete_every_class(self):
        for name in self.active_classes():
            self.cluster.delete(GATEWAY_CLASS.ref(name))

    def create_or_delete_a_gateway(self):
        ref = GATEWAY.ref(self.chance.choice("aab"), NAMES.operand_namespace)
        if self.gateways.pop(ref.name, None) is None:
            self.gateways[ref.name] = time.time()
            self.cluster.put(ref.stub() | {"spec": {"gatewayClassName": ref.name}})
        else:
            self.cluster.delete(ref)

    def ask_for_a_version(self):
        self.asked = self.chance.choice(VERSIONS)
        self.allowed = {*self.allowed, self.asked}
        self.cluster.apply(LOCAL.stub() | {"spec": {"version": self.asked}})

    def suspend_or_resume(self):
        self.cluster.patch(LOCAL, {"spec": {"suspend": not dig(self.cluster.objects[LOCAL], "spec", "suspend")}})

    def delete_an_object(self):
        self.cluster.delete(self.chance.choice([MESH, NAMES.network_policy_ref, NAMES.record_ref, NAMES.istiod_ref]))

    def edit_istiod(self):
        pod = {"spec": {"template": {"spec": {"containers": [{"name": "discovery", "image": "edited"}]}}}}
        if NAMES.istiod_ref in self.cluster.objects:
            self.cluster.patch(NAMES.istiod_ref, self.chance.choice([pod, {"metadata": {"labels": {"app": "edited"}}}]))

    # --- what the cluster does

    def pods_come_up(self):
        if (istiod := self.cluster.objects.get(NAMES.istiod_ref)) and self.unwell_since:
            self.note_trial()
            counts = dict.fromkeys(("replicas", "updatedReplicas", "readyReplicas", "availableReplicas"), 1)
            available = {"type": "Available", "status": "True", "lastTransitionTime": timestamp(time.time())}
            self.cluster.put(
                istiod | {"status": counts | {"observedGeneration": generation_of(istiod), "conditions": [available]}}
            )
            self.unwell_since = None
            self.proven.add(image_of(istiod))

    def the_rollout_stalls(self):
        if (istiod := self.cluster.objects.get(NAMES.istiod_ref)) and self.unwell_since:
            stalled = {
                "observedGeneration": generation_of(istiod),
                "conditions": [{"type": "Progressing", "status": "False"}],
            }
            self.cluster.put(istiod | {"status": stalled})
            self.note_trial()

    def another_cluster_takes_the_slot(self):
        async def hold(seconds):
            async with self.slots:
                await asyncio.sleep(seconds)

        self.tasks.append(asyncio.create_task(hold(self.chance.choice([1, 20]))))

    # --- what the bus does

    def the_bus_lags_or_catches_up(self):
        self.lagging = not self.lagging

    def a_message_jumps_the_queue_or_is_lost(self):
        if outbox := self.watcher.outbox:
            message = outbox.pop(self.chance.randrange(len(outbox)))
            self.receive(*[message] * self.chance.randrange(2))

    def an_old_message_comes_again(self):
        self.receive(*self.chance.sample(self.delivered, min(1, len(self.delivered))))

    def receive(self, *messages):
        self.delivered += messages
        for deltas in (deliver(self.snapshot, message) for message in messages):
            self.installer.hear(deltas, Cause("a change", at=time.time()))

    async def carry_messages(self):
        for tick in range(10**9):
            await asyncio.sleep(0.15)
            self.watcher.kinds = [kind for kind in WATCHED if kind.kind in self.kinds_changed]
            self.watcher.watch()
            self.watcher.kinds, self.kinds_changed = WATCHED, set()
            if not self.lagging:
                if tick % 100 == 0:
                    self.watcher.beat()
                    self.watcher.answer(self.snapshot.mismatches())
                messages, self.watcher.outbox = self.watcher.outbox, []
                self.receive(*messages)

    def watched(self, kind):
        bound = BOUND[kind]
        found = self.cluster.list(bound.ref(bound.name, bound.namespace), bound.label_selector)
        return {(namespace_of(obj), name_of(obj)): bound.normalize(obj, obj["apiVersion"]) for obj in found}

    # --- the installer

    def the_installer_is_killed(self):
        self.tasks.append(self.task)
        self.task.cancel()
        self.uninstall_began = -1e9
        self.start_installer(after=self.chance.choice([0, 3, 10]))

    def start_installer(self, after=0):
        def waiting_for(_, kinds):
            return "" if all(self.snapshot.sync(kind, 0).known for kind in kinds) else "waiting"

        async def store(*_, **__):
            await asyncio.sleep(0.001)

        mirror = SimpleNamespace(
            snapshot=lambda _: self.snapshot, sync=lambda _, kind: self.snapshot.sync(kind, 0), waiting_for=waiting_for
        )
        identity = SimpleNamespace(known={"bus"}, current=lambda: asyncio.sleep(0, "bus"))
        bus = SimpleNamespace(store=store, next_link=lambda: asyncio.sleep(0, SimpleNamespace(closed=asyncio.Event())))
        bus.answer = lambda *_: asyncio.Event().wait()
        bus.history = Bus(SETTINGS, "installer").history
        cluster = Cluster(SETTINGS.cluster_name, SETTINGS, mirror, self.kube, read_only=False)
        lease = Lease(cluster.name, lambda: True)
        self.installer = ClusterInstaller(cluster, self.kube, bus, identity, lease, SETTINGS, ModelCharts(), self.slots)

        async def run(installer):
            await asyncio.sleep(after)
            await installer.run()

        self.task = asyncio.create_task(run(self.installer))

    # --- one run

    def events(self):
        """Single ones, and the rare series that matter most, each with its random gaps and omissions."""
        lag, kill, busy = (
            self.the_bus_lags_or_catches_up,
            self.the_installer_is_killed,
            self.another_cluster_takes_the_slot,
        )
        single = [*self.admins, self.pods_come_up, self.pods_come_up, self.the_rollout_stalls, busy, lag, kill]
        single += [self.a_message_jumps_the_queue_or_is_lost, self.an_old_message_comes_again]
        series = [
            [busy, self.delete_every_class, lag, self.create_class, lag],
            [self.delete_every_class, kill, self.create_class],
            [lag, self.create_or_delete_a_gateway, self.delete_every_class, lag],
            [
                self.ask_for_a_version,
                self.suspend_or_resume,
                self.pods_come_up,
                self.edit_istiod,
                self.suspend_or_resume,
            ],
            [self.pods_come_up, self.ask_for_a_version, lag, self.pods_come_up, lag],
        ]
        for _ in range(14):
            steps = self.chance.choice(series) if self.chance.random() < 0.4 else [self.chance.choice(single)]
            for step in (step for step in steps if self.chance.random() < 0.85):
                yield self.chance.choice([0, 0.02, 0.3, 0.5, 0.5, 0.7, 2, 2, 5, PATIENCE + 5]), step

    @property
    def admins(self):
        classes = [self.create_class, self.delete_class, self.delete_every_class, self.create_or_delete_a_gateway]
        return [*classes, self.ask_for_a_version, self.suspend_or_resume, self.delete_an_object, self.edit_istiod]

    async def run(self):
        self.ask_for_a_version()
        self.create_class()
        self.watcher = Publisher(WATCHED, self.watched)
        self.start_installer()
        self.tasks.append(asyncio.create_task(self.carry_messages()))
        try:
            for pause, event in self.events():
                await asyncio.sleep(pause)
                self.story.append(f"{pause} s, then {event.__name__}")
                self.by_admin = event in self.admins
                event()
                self.by_admin = False
                assert not self.violations, self.story
            await self.settle()
        finally:
            await stop([*self.tasks, self.task])

    async def settle(self):
        """With the faults over, the cluster converges and the writes stop."""
        self.lagging = False
        self.cluster.patch(LOCAL, {"spec": {"suspend": False}})
        for second in range(200):
            self.pods_come_up()
            if second == 100:
                self.cluster.patch(LOCAL, {"metadata": {"annotations": {RESUME_ANNOTATION: "again"}}})
            await asyncio.sleep(1)
        written = len(self.kube.writes)
        await asyncio.sleep(35)
        assert not self.violations and self.kube.writes[written:] == [], self.story
        classes, ready = self.cluster.list(GATEWAY_CLASS.ref()), self.installer.reporter.readiness
        assert sorted(map(name_of, classes)) == sorted(self.active_classes()), self.story
        if classes:
            assert (ready.reason, image_of(self.cluster.objects[NAMES.istiod_ref])) == ("Ready", self.asked), self.story
            overlaid = set(self.cluster.objects[MESH]["data"]["classes"].split(","))
            assert set(map(name_of, classes)) <= overlaid <= {*map(name_of, classes), *self.gateways}
            assert NAMES.network_policy_ref in self.cluster.objects
        elif self.helm.releases():
            # The last class went before it had the finalizer, so nothing said that the release should go.
            assert ready.reason == "OrphanedRelease", self.story
        else:
            assert NAMES.istiod_ref not in self.cluster.objects, self.story
        assert {ref.namespace for ref in self.kube.writes} <= {"", NAMES.operand_namespace}


@pytest.mark.parametrize("seed", range(60))
def test_a_healthy_istiod_is_never_removed_restarted_or_rolled_back_without_the_admins_cause(seed):
    random.seed(seed)  # for the jitter of retries
    simulation, loop = Simulation(seed), VirtualLoop()
    with (
        mock.patch.object(helm_runs, "Helm", lambda *_, **__: simulation.helm),
        structlog.testing.capture_logs() as logs,
    ):
        try:
            loop.run(simulation.run())
        finally:
            loop.close()
    assert [each for each in logs if each["log_level"] == "error"] == []
