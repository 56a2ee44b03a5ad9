"""The rig's own promises: other tests prove nothing if these do not hold."""

import os
import signal
import subprocess
import sys

import pytest

from tests.rig import CRD, GATEWAY_API, ApiError, class_ref, wait_for


def config_map(name, namespace="default"):
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}}


def test_a_reset_undoes_everything_that_a_test_did(cluster):
    before = cluster.etcd.revisions().keys()
    cluster.install_crds("sail")
    cluster.make_namespace("left")
    cluster.apply(config_map("behind", "left"))
    cluster.make_class()
    cluster.patch(*class_ref(), {"metadata": {"finalizers": ["example.com/stuck"]}})
    cluster.patch("v1", "Namespace", None, "default", {"metadata": {"labels": {"edited": "yes"}}})
    cluster.delete("rbac.authorization.k8s.io/v1", "ClusterRole", None, "view")
    cluster.remove_crds("gateways.gateway.networking.k8s.io")

    cluster.reset()

    assert cluster.etcd.revisions().keys() == before
    assert cluster.list(GATEWAY_API, "GatewayClass") == cluster.list(GATEWAY_API, "Gateway") == []
    assert "edited" not in cluster.get("v1", "Namespace", None, "default")["metadata"]["labels"]
    with pytest.raises(ApiError, match="404"):
        cluster.list("sailoperator.io/v1", "Istio")

    cluster.reset(gateway_api=False)
    assert cluster.list(*CRD) == []


def test_the_audit_log_tells_each_users_writes_since_a_mark(cluster):
    installer, guest = cluster.client("installer"), cluster.client("guest")
    installer.apply(config_map("early"))
    mark = cluster.audit.wait_quiet(0.3)

    installer.get("v1", "ConfigMap", "default", "early")
    installer.apply(config_map("late"))
    cluster.apply(config_map("the-tests-own"))
    with pytest.raises(ApiError, match="403"):
        guest.apply(config_map("refused"))

    wait_for(lambda: cluster.audit.writes(mark, "guest"))
    seen = {(call.user, call.name, call.code) for call in cluster.audit.writes(mark)}
    assert seen == {("installer", "late", 201), ("guest", "refused", 403)}


def test_the_bus_keeps_messages_over_a_restart_and_loses_them_in_a_wipe(bus):
    async def store(connection):
        await connection.jetstream().add_stream(name="probe", subjects=["probe.>"])
        await connection.jetstream().publish("probe.one", b"1", headers={"origin": "test"})

    bus.call(store)
    bus.restart()
    assert [(m.subject, m.data, m.headers) for m in bus.messages()] == [("probe.one", b"1", {"origin": "test"})]
    bus.wipe()
    assert bus.messages() == []


def test_a_server_dies_when_its_parent_is_killed(tmp_path):
    os.mkfifo(tmp_path / "held")
    program = (
        "import pathlib, time; from gatewright.sandbox.processes import Process;"
        "Process(['sh', '-c', 'exec sleep 600 >held'], pathlib.Path('log')); print(flush=True); time.sleep(600)"
    )
    with (
        subprocess.Popen([sys.executable, "-c", program], cwd=tmp_path, stdout=subprocess.PIPE) as parent,
        (tmp_path / "held").open() as held,
    ):
        parent.stdout.readline()
        parent.send_signal(signal.SIGKILL)
        assert held.read() == ""  # the end comes only when the server is gone


def test_a_wait_that_fails_says_what_it_waited_for_and_what_it_saw():
    with pytest.raises(AssertionError, match=r"waited 0 s for `.*\"phase\".*; it last raised KeyError\('phase'\)"):
        wait_for(lambda: {}["phase"], timeout=0)
