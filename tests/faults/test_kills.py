"""`kill -9` at every step of an install, an upgrade, an uninstall and a migration.

One operation is taken through all its steps: the first time that each is about to be written, the victim dies.
To save a lease term at each of some 150 kills, the test marks the dead as gone. `test_leaders.py` has no such help.
"""

import contextlib
import sys
from functools import partial

import orjson
import pytest
from nats.js.errors import NotFoundError

from tests.faults import forked, tripwire
from tests.faults.tripwire import Step, Tripwire
from tests.faults.world import PATIENCE
from tests.rig import ISTIOD, wait_for
from tests.rig.mesh import CORE

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="finds Helm's process in /proc")

BYSTANDERS = [name for name in CORE if name != "installer"]


@pytest.fixture
def wire(world):
    with Tripwire(world.cluster) as proxy:
        world.start(BYSTANDERS, wait=False, lease_seconds=15)
        world.start(["installer"], env={"KUBECONFIG": proxy.kubeconfig("installer")}, lease_seconds=15)
        yield proxy


class Installer:
    name = "the installer"

    def chooses(self, step):
        return True

    def strike(self, world, wire):
        """In turn alone, so that Helm must stop by itself, and with Helm, as when a node fails."""
        kill_installer(world, wire, with_helm=len(wire.taken) % 2)
        forked.start_again(world.services["installer"])


class Helm:
    name = "Helm"

    def chooses(self, step):
        return step.by_helm

    def strike(self, world, wire):
        if wire.taken[-1].method == "DELETE" and len(wire.taken) % 3 == 0:
            # The pause before an uninstall is tried again doubles with each failure. A new installer starts afresh.
            kill_installer(world, wire, with_helm=True)
            forked.start_again(world.services["installer"])
            return
        installer = world.services["installer"]
        installer.freeze()  # or its next write might be dropped along with Helm's
        helm = tripwire.children_of(installer)
        tripwire.kill(helm)
        tripwire.wait_ended(helm)
        wire.release(drop=bool(helm))
        installer.thaw()


class Bystanders:
    name = "the watchers and the status service"

    def chooses(self, step):
        return is_milestone(step)

    def strike(self, world, wire):
        for name in BYSTANDERS:
            world.services[name].kill()
        mark_gone(world.bus, BYSTANDERS)
        for name in BYSTANDERS:
            forked.start_again(world.services[name])
        wire.release()


def kill_installer(world, wire, with_helm):
    installer = world.services["installer"]
    installer.freeze()
    helm = tripwire.children_of(installer)
    tripwire.kill(helm if with_helm else [])
    with wire.lifted():
        installer.kill()
        wire.release(drop=True)
        wire.cut()  # Helm may be waiting for the answer to a dropped write
        tripwire.wait_ended(helm)
    mark_gone(world.bus, ["installer"])


def mark_gone(bus, names):
    async def mark(connection):
        for name in names:
            members = f"$KV.gatewright-leases.{name}.member.*"
            with contextlib.suppress(NotFoundError):
                last = await connection.jetstream(timeout=30).get_last_msg("KV_gatewright-leases", members)
                record = orjson.loads(last.data)
                record["data"]["gone"] = True
                await connection.jetstream(timeout=30).publish(last.subject, orjson.dumps(record))

    bus.call(mark)


def is_milestone(step):
    """Of a Helm run, only its beginning, istiod's Deployment and its end."""
    return not step.by_helm or step.plural in ("secrets", "deployments")


def go_through(world, wire, victim, operation, begin, only=lambda step: True, **options):
    """Returns the steps at which the victim was killed."""
    wire.arm(lambda step: victim.chooses(step) and only(step))

    def struck_or_done():
        if wire.next_step():
            world.start_clock()
            victim.strike(world, wire)
            return "struck"
        world.assert_converged()
        return "done"

    with world.fault(f"{victim.name} killed at every step of {operation}, from the last kill", **options):
        begin()
        while wait_for(struck_or_done, f"a step after {wire.taken[-1:]}, or the end", timeout=PATIENCE) != "done":
            pass
        wire.disarm()
    print(f"{victim.name}, {operation}: {len(wire.taken)} kills: {', '.join(map(str, wire.taken))}")
    return wire.taken


def deployments_created(cluster, mark):
    return [call for call in cluster.audit.writes(mark) if call.resource == "deployments" and call.code == 201]


victims = pytest.mark.parametrize("victim", [Installer(), Helm(), Bystanders()], ids=lambda each: type(each).__name__)


@victims
def test_install_upgrade_and_uninstall_survive_a_kill_at_every_step(world, wire, victim):
    mark = world.cluster.audit.mark()
    steps = go_through(world, wire, victim, "an install", world.add_class)
    assert {Step(True, "POST", "secrets"), Step(True, "PUT", "secrets")} <= set(steps)
    assert len(deployments_created(world.cluster, mark)) == 1

    steps = go_through(world, wire, victim, "an upgrade", lambda: world.want(version="v1.30.3"))
    assert Step(True, "PATCH", "deployments") in steps

    steps = go_through(world, wire, victim, "an uninstall", lambda: world.remove_class(world.classes[0]))
    assert Step(True, "DELETE", "deployments") in steps
    assert len(deployments_created(world.cluster, mark)) == 1


@victims
def test_a_migration_from_olm_survives_a_kill_at_every_step(world, wire, victim):
    world.others.start_olm()
    world.want(mode="OLM")
    world.install()
    mark = world.cluster.audit.mark()

    # Its Helm run is an install, which has been through every step already.
    begin = partial(world.want, mode="Helm")
    steps = go_through(world, wire, victim, "a migration", begin, is_milestone, replaces_istiod=True)

    assert Step(True, "PUT", "secrets") in steps
    assert Step(False, "DELETE", "istios") in steps or not victim.chooses(Step(False, "DELETE", "istios"))
    assert len(deployments_created(world.cluster, mark)) == 1


def test_a_release_left_pending_is_finished_without_recreating_istiod(world, wire):
    last_step = Step(True, "PUT", "secrets")
    with world.fault("installer and Helm killed with istiod running and the release pending, from the restart"):
        wire.arm(lambda step: step == last_step)
        world.add_class()
        wait_for(wire.next_step)
        kill_installer(world, wire, with_helm=True)
        wire.disarm()
        assert world.cluster.helm_revisions()[-1][1].startswith("pending-")
        before = world.cluster.get(*ISTIOD)["metadata"]
        world.start_clock()
        forked.start_again(world.services["installer"])

    after = world.cluster.get(*ISTIOD)["metadata"]
    assert (after["uid"], after["generation"]) == (before["uid"], before["generation"])
    wait_for(lambda: world.cluster.events("Unlocked"))
