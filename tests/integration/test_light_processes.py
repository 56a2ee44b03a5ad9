"""What does not talk to Kubernetes does not pay for its client library. test_cli_entry.py covers `--help`."""

import subprocess
import sys

import pytest

from gatewright.helm import postrender
from gatewright.sandbox.sample import write_sample_store
from gatewright.sandbox.services import clean_environment, gatewright_command
from tests.rig import wait_for
from tests.rig.questions import ask_endpoints

LIBRARY = "kubernetes_asyncio"


def imported(*command):
    env = clean_environment() | {"PYTHONPROFILEIMPORTTIME": "1"}
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stderr


def test_the_chart_commands_and_the_post_renderer(tmp_path):
    source, store = write_sample_store(tmp_path / "source", ["v1.30.3"]), f"--charts={tmp_path / 'store'}"
    for command in (
        [*gatewright_command(), "charts", "pull", "v1.30.3", f"--from={source}", store],
        [*gatewright_command(), "charts", "list", store],
        [sys.executable, "-c", f"import {postrender.__name__}"],
    ):
        modules = imported(*command)
        assert "yaml" in modules and LIBRARY not in modules


@pytest.mark.slow
def test_the_endpoints_service(mesh):
    mesh.cluster.install_crds("installation")
    names = ["watcher-gateways", "watcher-platform", "watcher-routes", "endpoints"]
    mesh.serve_each(names, env={"PYTHONPROFILEIMPORTTIME": "1"})
    wait_for(lambda: ask_endpoints(mesh.bus).condition.status == "True")
    assert [LIBRARY in next(mesh.folder.glob(f"*-{name}.log")).read_text() for name in names] == [True] * 3 + [False]
