"""A fleet: the repair time of one hosted cluster, first alone and then among many."""

import base64
import contextlib
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks import aliases, usage
from benchmarks.contenders import Contender
from benchmarks.helm_mode import IDLE_SECONDS, install_unmeasured, time_deletion
from benchmarks.stage import Stage
from benchmarks.turn import Bench, Turn
from benchmarks.watch import BenchmarkError
from gatewright.sandbox.processes import Process, free_port, wait_until_up
from tests.rig import TIMEOUT, find_condition, wait_for

CLUSTERS = 50
_REST_SECONDS = 10  # each new cluster's schema is still being built
_JOIN_AT_ONCE = 7
_REPAIRS_PER_RUN = 5  # a repair may or may not meet another cluster's work, so times vary widely
_NAMESPACE = "gatewright-system"
_INSTALLATION = ("gatewright.dev/v1alpha1", "Installation")


def fleet(bench: Bench, contender: Contender) -> None:
    """Three API servers: Gatewright's own, the measured cluster's, and one that all the other clusters share."""
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            home, shared = map(stack.enter_context, pool.map(Stage, (bench.folder / "home", bench.folder / "shared")))
        home.install_crds("installation")
        home.make_namespace(_NAMESPACE)
        shared.install_crds("gateway-api")
        others = stack.enter_context(_aliases(shared, CLUSTERS - 1))
        with bench.turn("fleet", contender, home=home) as turn:
            _measure(turn, home, others, bench.runs)


def _measure(turn: Turn, home: Stage, others: Sequence[Path], runs: int) -> None:
    _host(home, "measured", turn.stage.kubeconfig("other"))
    turn.start()
    install_unmeasured(turn)
    _repairs(turn, "fleet.one_ms", runs)
    before = usage.memory_mib(turn.running.pids)

    began = time.monotonic()
    for number, kubeconfig in enumerate(others, 1):
        _host(home, f"other-{number}", kubeconfig)
        if number % _JOIN_AT_ONCE == 0 or number == len(others):
            _wait_served(turn, home, number + 1)
    turn.record("fleet.join_s", time.monotonic() - began)
    turn.settle(busy_share=0.5, quiet_seconds=_REST_SECONDS)
    cpu, began = usage.cpu_seconds(turn.running.pids), time.monotonic()
    time.sleep(IDLE_SECONDS)
    turn.record("fleet.cpu", 100 * (usage.cpu_seconds(turn.running.pids) - cpu) / (time.monotonic() - began))
    _repairs(turn, "fleet.many_ms", runs)
    _wait_served(turn, home, len(others) + 1)
    turn.record("fleet.each_pss", (usage.memory_mib(turn.running.pids) - before) / len(others))


def _repairs(turn: Turn, metric: str, runs: int) -> None:
    for _ in range(runs * _REPAIRS_PER_RUN):
        turn.record(metric, time_deletion(turn))
        turn.settle(busy_share=1)


def _wait_served(turn: Turn, home: Stage, count: int) -> None:
    """A cluster that is refused or not yet watched costs little, so it must not count."""

    def unserved() -> list[str]:
        turn.running.check_alive()
        ready = {one["metadata"]["name"]: find_condition(one, "Ready") for one in home.list(*_INSTALLATION)}
        if len(ready) != count:
            raise BenchmarkError(f"there are {len(ready)} Installations, not {count}")
        return [f"{name}: {one}" for name, one in ready.items() if not _served(one)]

    wait_for(
        lambda: not unserved(),
        "every cluster to be served",
        timeout=2 * TIMEOUT,
        explain=lambda: unserved()[:3],
        interval=0.25,
    )


def _served(ready: dict[str, str]) -> bool:
    return ready.get("status") == "True" or ready.get("reason") == "NoGatewayClass"


def _host(home: Stage, name: str, kubeconfig: Path) -> None:
    data = {"kubeconfig": base64.b64encode(kubeconfig.read_bytes()).decode()}
    home.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": _NAMESPACE, "name": name}, "data": data}
    )
    api_version, kind = _INSTALLATION
    spec = {"kubeconfigSecretRef": {"name": name}}
    home.create({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})


@contextlib.contextmanager
def _aliases(shared: Stage, count: int) -> Iterator[list[Path]]:
    """A kubeconfig for each alias of the shared API server."""
    ports, plane = [free_port() for _ in range(count)], shared.plane
    uid = shared.wait_exists("v1", "Namespace", None, "kube-system")["metadata"]["uid"]
    arguments = map(str, [plane.folder / "certs", plane.port, uid, *ports])
    relay = Process([sys.executable, "-m", aliases.__name__, *arguments], plane.folder / "aliases.log")
    try:
        wait_until_up("the aliases", relay, lambda: "listening" in relay.output())
        yield [shared.kubeconfig("other", server=f"https://127.0.0.1:{port}") for port in ports]
    finally:
        relay.kill()
