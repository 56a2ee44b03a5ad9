"""The rig's own promises: other tests prove nothing if these do not hold."""

import os
import signal
import socket
import subprocess
import sys

import pytest

from gatewright.sandbox.ports import free_port
from tests.rig import CRD, GATEWAY_API, ApiError, Cluster, class_ref, wait_for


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


def test_a_webhook_call_goes_to_no_service_address_and_through_no_proxy(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as proxy:
        proxy.setblocking(False)
        for name in ("HTTPS_PROXY", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("NO_PROXY", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        with Cluster(tmp_path / "cluster") as cluster:
            service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook", "namespace": "default"}}
            # Headless, so that there is no address to call even if this test fails.
            cluster.create(service | {"spec": {"clusterIP": "None", "ports": [{"port": 443}]}})
            by_service = {"service": {"name": "hook", "namespace": "default"}}
            assert "no endpoints available" in refusal_by_webhook(cluster, "secrets", "Secret", by_service)

            # Go sends this address through a proxy, though it means this machine.
            by_url = {"url": f"https://0.0.0.0:{free_port()}"}
            assert "connection refused" in refusal_by_webhook(cluster, "configmaps", "ConfigMap", by_url)
        with pytest.raises(BlockingIOError):
            proxy.accept()


def refusal_by_webhook(cluster, plural, kind, client_config):
    webhook = {
        "name": f"{plural}.example.com",
        "clientConfig": client_config,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": [plural], "operations": ["CREATE"]}],
        "objectSelector": {"matchLabels": {"checked": "yes"}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 2,
    }
    configuration = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration"}
    cluster.create(configuration | {"metadata": {"name": plural}, "webhooks": [webhook]})

    def refusal():
        metadata = {"generateName": "checked-", "namespace": "default", "labels": {"checked": "yes"}}
        try:
            cluster.create({"apiVersion": "v1", "kind": kind, "metadata": metadata})
        except ApiError as error:
            return str(error)
        return None

    return wait_for(refusal, "the webhook to be called")
