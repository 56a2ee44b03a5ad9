"""`status`, `history` and `endpoints`, over NATS and over their own port-forward."""

import contextlib
import json

import pytest
import yaml

from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Process
from gatewright.sandbox.services import gatewright_command
from tests.rig import wait_for
from tests.rig.console import (
    HOSTILE,
    MARKUP,
    PASSWORD,
    accept_class,
    change_image,
    expose_names,
    install,
    wait_state,
    write_history,
)
from tests.rig.kubelet import Kubelet

pytestmark = pytest.mark.slow

NAME = "prod"  # not the default, so the commands have to learn it
LABEL = {"gatewright.dev/console": "true"}
FORWARDED = {"nats_url": None}


@pytest.fixture(scope="module")
def console(module_mesh, module_cluster):
    service = module_mesh.serve("all", cluster_name=NAME)
    expose_names(module_cluster)
    install(module_cluster, service, NAME)
    with Kubelet(module_cluster) as service.kubelet:
        service.kubelet.run_pod("tools", "a-starting", free_port(), LABEL, ready=False)
        service.kubelet.run_pod("tools", "b-ready", service.port, LABEL)
        yield service


@pytest.fixture
def run(console, module_mesh):
    def succeed(*arguments, **options):
        result = module_mesh.run(*arguments, **options)
        assert result.returncode == 0, result.stderr
        return result.stdout

    return succeed


def test_status_reads_the_same_both_ways(run):
    text = run("status", "--exit-code", **FORWARDED)
    for part in ("Cluster prod  Ready", "Helm", "v1.30.3", "1 of 1 available", "ControllerReady", "11 of 11 ready"):
        assert part in text
    (direct,) = json.loads(run("status", "-o", "json"))["items"]
    (forwarded,) = yaml.safe_load(run("status", "-o", "yaml", "-n", "tools", **FORWARDED))["items"]
    assert direct == forwarded


def test_history_tells_cause_and_effect(run, console, module_cluster):
    change_image(module_cluster)
    wait_for(lambda: "Repaired" in console.http(f"/api/v1/clusters/{NAME}/history")[1])
    text = run("history", **FORWARDED)
    assert text.index("Installed") < text.index("kubectl-edit changed") < text.index("/containers/0/image")
    items = json.loads(run("history", "deployment/istiod-*", "--since", "1h", "-o", "json"))["items"]
    assert {item["object"]["kind"] for item in items} == {"Deployment"}


def test_endpoints_print_as_a_table_and_for_external_dns(run, console):
    wait_for(lambda: console.json(f"/api/v1/clusters/{NAME}/endpoints")["total"] == 4)
    _, row = run("endpoints", "--conflicts", "--kind", "ingress", "--kind", "service", **FORWARDED).splitlines()
    assert row.startswith("shop.example.com") and "conflict" in row and "192.0.2.11" in row and "192.0.2.12" in row
    document = yaml.safe_load(run("endpoints", "echo", "-o", "yaml"))
    assert document["kind"] == "DNSEndpoint"
    assert [(e["dnsName"], e["targets"]) for e in document["spec"]["endpoints"]] == [
        ("echo.example.com", ["192.0.2.10"])
    ]


def test_text_from_the_cluster_cannot_steer_the_terminal(run, console, module_cluster, module_bus):
    accept_class(module_cluster, HOSTILE)
    write_history(module_bus, [{"reason": HOSTILE, "message": "m", "manager": HOSTILE, "fields": [HOSTILE]}], NAME)
    wait_for(lambda: MARKUP in console.http("/api/v1/clusters")[1])
    for text in (run("status"), run("history"), run("history", "-o", "json")):
        assert f"{MARKUP} [bold]x[/bold]" in text
        assert text.replace("\n", "").isprintable() and PASSWORD not in text


def test_each_failure_is_one_line_with_a_remedy(console, module_mesh, module_cluster):
    module_cluster.grant("guest", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}])
    away = module_cluster.kubeconfig("cli", server=f"https://127.0.0.1:{free_port()}")
    cases = [
        (["history", "--since", "soon"], {}, "--since: must be a duration"),
        (["history", "--cluster", "nowhere"], FORWARDED, "no cluster named nowhere. The fleet has: prod."),
        (["status"], {"nats_url": f"nats://joe:{PASSWORD}@127.0.0.1:{free_port()}"}, "cannot connect to NATS"),
        (["status", "--kubeconfig", away], FORWARDED, "cannot reach the API server"),
        (["status", "-n", "default"], FORWARDED, "found no Gatewright console"),
        (["endpoints"], {"user": "guest", **FORWARDED}, "pods/portforward in namespace tools"),
    ]
    for arguments, options, words in cases:
        result = module_mesh.run(*arguments, **options)
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1), result.stderr
        assert words in result.stderr and PASSWORD not in result.stderr


def test_a_watch_follows_changes_and_outlives_a_restart(console, module_mesh, module_cluster, tmp_path):
    env = module_mesh.env | {"KUBECONFIG": str(module_cluster.kubeconfig("cli")), "GATEWRIGHT_NATS_URL": ""}
    watch = Process([*gatewright_command(), "status", "--watch"], tmp_path / "watch.log", env)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(watch.kill)
        wait_for(lambda: "prod  Ready" in watch.output(), explain=watch.output)
        module_cluster.mark_istiod_available(False)
        wait_for(lambda: "0 of 1 available" in watch.output(), explain=watch.output)
        assert module_mesh.run("status", "--exit-code").returncode == 3

        console.stop()
        wait_for(lambda: "connection refused" in watch.output(), explain=watch.output)
        assert "InstallerDown" in module_mesh.run("status").stdout
        module_cluster.mark_istiod_available()
        console.restart()
        wait_state(console, "Ready", NAME)
        wait_for(lambda: "prod  Ready" in watch.output().rpartition("waiting:")[2], explain=watch.output)
    assert "Repaired" in module_mesh.run("history").stdout
