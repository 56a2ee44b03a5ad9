"""The cluster changes while a service, or every service, is down."""

from gatewright.sandbox.services import SERVICES
from tests.faults.world import INSTALLATION
from tests.rig import ISTIOD, class_ref, stays, wait_for
from tests.rig.mesh import CORE


def test_the_last_class_is_deleted_and_a_new_one_created_while_its_watcher_is_down(running):
    cluster, watcher = running.cluster, running.services["watcher-gateways"]
    with running.fault("last class deleted while its watcher was down, from the watcher's start"):
        watcher.kill()
        running.remove_class(running.classes[0])
        stays(lambda: cluster.get(*ISTIOD))
        running.start_clock()
        watcher.start_again()

    with running.fault("first class created while its watcher was down, from the watcher's start"):
        watcher.kill()
        running.add_class()
        running.start_clock()
        watcher.start_again()


def test_a_class_that_the_bus_has_not_heard_of_keeps_istiod_in_place(running):
    cluster, watcher, installer = running.cluster, running.services["watcher-gateways"], running.services["installer"]
    last = running.classes[0]
    watcher.restart(heartbeat_seconds=60)  # so that its last word is still believed when the installer is back
    with running.fault("last class deleted, then a new one created unheard, from the watcher's start"):
        installer.stop()
        running.remove_class(last)
        subject = f"gatewright.state.gateways.kubernetes.gatewayclass._.{last}"
        wait_for(lambda: b"deletionTimestamp" in running.bus.messages(subject)[0].data)
        watcher.kill()
        running.add_class()

        mark = cluster.audit.mark()
        installer.restart()
        wait_for(lambda: [c for c in cluster.audit.calls(mark, "installer") if c.resource == "gatewayclasses"])
        stays(lambda: not cluster.audit.writes(mark, "installer"))
        running.start_clock()
        watcher.restart(wait=False, heartbeat_seconds=None)


def test_a_release_orphaned_while_all_was_down_is_reported_and_left_running(running):
    cluster = running.cluster
    with running.fault("an orphaned release taken over by a new class"):
        for service in running.services.values():
            service.kill()
        for name in list(running.classes):
            running.remove_class(name)
            cluster.patch(*class_ref(name), {"metadata": {"finalizers": None}})
            cluster.wait_gone(*class_ref(name))
        mark = cluster.audit.mark()
        for service in running.services.values():
            service.start_again()

        cluster.wait_condition("Ready", "False", "OrphanedRelease", of=INSTALLATION, message="Create a class")
        running.services["installer"].wait_log("OrphanedRelease")
        cluster.audit.wait_quiet()
        assert cluster.audit.writes(mark, "installer") == []
        running.add_class()


def test_the_services_that_only_read_are_killed_during_an_upgrade(running):
    readers = running.mesh.serve_each([name for name in SERVICES if name not in CORE])
    with running.fault(None):
        running.want(version="v1.30.3")
        for reader in readers.values():
            reader.restart(kill=True, wait=False)
    for reader in readers.values():
        reader.wait_ready()
    wait_for(lambda: readers["console"].http("/api/v1/clusters/kubernetes/endpoints")[0] == 200)
    wait_for(lambda: readers["console"].http("/api/v1/clusters/kubernetes/schema")[0] == 200)
    assert "v1.30.3" in readers["console"].http("/api/v1/clusters")[1]
