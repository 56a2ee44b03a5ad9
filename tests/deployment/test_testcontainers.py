"""The integration suite, unchanged, with its servers in containers."""

import sys
import time

from tests.deployment.shell import run
from tests.deployment.supplies import ROOT
from tests.rig.containers import LABEL

# Enough to use every kind of server, and to install; the whole suite would take this run past its time.
SUITE = ["tests/integration/test_rig.py", "tests/integration/test_trace_chain.py"]


def test_the_suite_moves_its_servers_into_containers_when_the_images_are_there(server_images):
    began = time.time()
    run(sys.executable, "-m", "pytest", "-p", "no:cacheprovider", *SUITE, env=server_images, cwd=ROOT)

    window = [f"--since={began}", f"--until={time.time()}", "--filter=event=destroy"]
    ran = run("docker", "events", *window, f'--format={{{{index .Actor.Attributes "{LABEL}"}}}}').split()
    assert {"etcd", "kube-apiserver", "nats-server"} <= set(ran)
    assert run("docker", "ps", "--all", "--quiet", f"--filter=label={LABEL}") == ""


def test_without_the_images_it_uses_processes_unless_containers_are_demanded(engine):
    ask = [sys.executable, "-c", "from tests.rig import containers; print(containers.available())"]
    absent = {"NATS_IMAGE": "localhost/absent:1"}
    assert run(*ask, env=absent, cwd=ROOT) == "False\n"
    demanded = run(*ask, env=absent | {"GATEWRIGHT_TEST_SERVERS": "containers"}, cwd=ROOT, check=False)
    assert demanded.returncode != 0 and "localhost/absent:1" in demanded.stderr
