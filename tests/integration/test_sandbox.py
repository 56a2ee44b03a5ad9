"""`gatewright sandbox`, as someone who tries the project meets it."""

import re
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from gatewright.sandbox.loopback import fetch
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Process
from gatewright.sandbox.services import SERVICES, clean_environment, gatewright_command
from tests.rig import TIMEOUT, wait_for


class Sandbox(Process):
    def __init__(self, folder, *arguments, **variables):
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        self.port = free_port()
        env = clean_environment() | {
            "TMPDIR": str(self.temporary),
            "GATEWRIGHT_CHARTS": str(folder / "empty-store"),
            "GATEWRIGHT_CHART_PULL": "never",
            "GATEWRIGHT_HTTP": f"127.0.0.1:{self.port}",
            # The user's own cluster and bus, which the sandbox must not use.
            "KUBECONFIG": str(folder / "production"),
            "GATEWRIGHT_NATS_URL": f"nats://127.0.0.1:{free_port()}",
        }
        super().__init__([*gatewright_command(), "sandbox", *arguments], folder / "output", env | variables)

    def wait_for_line(self, pattern):
        def found():
            if not self.alive:
                pytest.fail(f"the sandbox exited with {self.returncode}:\n{self.output()}")
            return re.search(pattern, self.output())

        return wait_for(found, pattern, timeout=3 * TIMEOUT, explain=self.output)

    def processes(self):
        """Command lines by pid, of all that it started: they inherit its TMPDIR."""
        found = {}
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if f"TMPDIR={self.temporary}\0".encode() in (entry / "environ").read_bytes():
                    found[int(entry.name)] = (entry / "cmdline").read_text().replace("\0", " ")
            except OSError:
                continue
        return found

    def assert_left_nothing(self):
        wait_for(lambda: not self.processes(), "every process to end", explain=self.processes)
        assert not list(self.temporary.glob("gatewright-*"))


@pytest.fixture
def start(tmp_path):
    started = []
    yield lambda *arguments, **variables: started.append(Sandbox(tmp_path, *arguments, **variables)) or started[-1]
    for sandbox in started:
        sandbox.stop()


def assert_in_order(text, *patterns):
    for pattern in patterns:
        found = re.search(pattern, text)
        assert found, f"{pattern!r} does not follow in:\n{text}"
        text = text[found.end() :]


@pytest.mark.skipif(not Path("/proc/self").exists(), reason="finds the sandbox's processes in /proc")
@pytest.mark.slow
def test_it_installs_hands_over_repairs_and_leaves_nothing_after_ctrl_c(start):
    sandbox = start(GATEWRIGHT_ISTIO_VERSION="v1.29.6")
    sandbox.wait_for_line("Ctrl-C stops everything")
    assert_in_order(
        sandbox.output(),
        "SAMPLE chart",
        "the sandbox plays the node, istiod and the proxies",
        "created gatewayclass openshift-default",
        "created deployment istiod-openshift-gateway",
        "ControllerReady=True",
        "istiod .played. +creates Deployment web-openshift-default",
        "NoReadyEndpoints",
        "UpgradeHeld.*shop.example.com on Gateway shop/web would lose its listener",
        "MovingGateways",
        "shop/web +Moved",
        f"Console +http://127.0.0.1:{sandbox.port}",
    )
    assert re.search(r"ControllerInstalled=True.*v1\.29\.6", sandbox.output())
    assert len([line for line in sandbox.processes().values() if " serve " in line]) == len(SERVICES)
    assert b'"kubernetes"' in fetch(sandbox.port, "/api/v1/clusters")[1]

    commands = re.findall(r"(?m)^  ((?:source|kubectl|helm|gatewright) .*)", sandbox.output())
    assert len(commands) > 3
    script = "\n".join(commands)
    tried = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, timeout=2 * TIMEOUT)
    assert tried.returncode == 0, f"{script}\n{tried.stdout}{tried.stderr}"
    sandbox.wait_for_line("you +deleted gatewayclass")
    assert_in_order(sandbox.output(), "you +updated deployment", "installer +updated deployment")

    sandbox.send(signal.SIGINT)
    assert sandbox.wait(TIMEOUT) == 0
    sandbox.assert_left_nothing()


def test_once_in_olm_mode_says_what_is_played_repairs_and_exits(start):
    sandbox = start("--once", "--mode", "olm")
    assert sandbox.wait(3 * TIMEOUT) == 0, sandbox.output()
    assert_in_order(
        sandbox.output(),
        "the sandbox plays their part",
        "installer +created subscription",
        "OLM .played. +offers an InstallPlan",
        "installer +updated installplan",
        "installer +created istio ",
        "ControllerReady=True",
        "deleted networkpolicy",
        "Repaired NetworkPolicy istiod-allow",
    )
    sandbox.assert_left_nothing()


def test_an_interrupt_while_starting_leaves_nothing(start):
    sandbox = start("--once")
    wait_for(lambda: list(sandbox.temporary.glob("*/cluster/kube-apiserver.log")))
    sandbox.send(signal.SIGTERM)
    assert sandbox.wait(TIMEOUT) == 130
    assert "Traceback" not in sandbox.output()
    sandbox.assert_left_nothing()


def test_a_malformed_version_is_refused_before_anything_starts(start):
    sandbox = start(GATEWRIGHT_ISTIO_VERSION="newest")
    assert sandbox.wait(TIMEOUT) != 0
    assert "GATEWRIGHT_ISTIO_VERSION: must be an exact version such as v1.30.3" in sandbox.output()
    sandbox.assert_left_nothing()


def test_a_console_port_that_is_taken_is_named(start):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        sandbox = start(GATEWRIGHT_HTTP=f"127.0.0.1:{port}")
        assert sandbox.wait(TIMEOUT) != 0
    assert f"cannot listen on port {port}" in sandbox.output()
