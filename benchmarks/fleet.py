"""A fleet: what each further hosted cluster costs one replica and two, and what it does to a repair.

All but the measured cluster are aliases of one API server, so they share one class and one release. The first alias
installs it, and each other finds it there: it reads, checks and watches all of it, but runs no `helm install`.
"""

import base64
import contextlib
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import aliases, usage
from benchmarks.contenders import SECOND, Contender
from benchmarks.helm_mode import IDLE_SECONDS, install_unmeasured, time_deletion
from benchmarks.reserve import RESERVE_MIB, keeping_free
from benchmarks.stage import Stage
from benchmarks.turn import Bench, Turn
from benchmarks.watch import BenchmarkError
from gatewright.sandbox.actors import mark_available
from gatewright.sandbox.api import Object
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Process, wait_until_up
from tests.rig import ISTIOD, TIMEOUT, find_condition, wait_for

_REST_SECONDS = 90  # a new cluster's schema and release are looked at more often at first
_JOIN_AT_ONCE = 7
_PORTS_PER_RELAY = 50  # each takes about 90 file descriptors
_REPAIRS_PER_RUN = 8  # a repair may or may not meet another cluster's work, so times vary widely
_BETWEEN_REPAIRS_SECONDS = 1.3
_NAMESPACE = "gatewright-system"
_INSTALLATION = ("gatewright.dev/v1alpha1", "Installation")


class _Cost(NamedTuple):
    """Of an idle minute. The lists have one entry for each replica."""

    pss: float
    cpu_ms: float  # in each second
    rss: list[float]
    own_cpu_ms: list[float]


def fleet(bench: Bench, contender: Contender) -> None:
    """Three API servers: Gatewright's own, the measured cluster's, and one that all the other clusters share."""
    # An alias that said it was still waiting would write that on the shared class, and all the others would undo it.
    contender = replace(contender, settings=(("patience_seconds", "600"), *contender.settings))
    with contextlib.ExitStack() as stack:
        with ThreadPoolExecutor() as pool:
            home, shared = map(stack.enter_context, pool.map(Stage, (bench.folder / "home", bench.folder / "shared")))
        home.install_crds("installation")
        home.make_namespace(_NAMESPACE)
        home.checkpoint()
        shared.install_crds("gateway-api")
        shared.make_class()
        shared.checkpoint()
        others = stack.enter_context(_aliases(shared, bench.clusters - 1))
        for title, measure in (("fleet", _one_replica), ("replicas", _two_replicas)):
            with (
                bench.turn(title, contender, home=home) as turn,
                keeping_free(RESERVE_MIB, turn.running.kill_processes),
            ):
                _host(home, "measured", turn.stage.kubeconfig("other"))
                turn.start()
                measure(turn, home, shared, others, bench.runs)
            if bench.results.failures:
                return
            home.rewind()
            shared.rewind()


def _one_replica(turn: Turn, home: Stage, shared: Stage, others: Sequence[Path], runs: int) -> None:
    install_unmeasured(turn)
    _repairs(turn, "fleet.one_ms", runs)
    _install_shared(turn, home, shared, others[0])
    before, further = _idle(turn), len(others) - 1

    cpu, began = usage.cpu_seconds(turn.running.pids), time.monotonic()
    _join(turn, home, others)
    turn.record("fleet.clusters", len(others) + 1)
    turn.record("fleet.each_join_ms", 1000 * (time.monotonic() - began) / further)
    turn.record("fleet.each_join_cpu_ms", 1000 * (usage.cpu_seconds(turn.running.pids) - cpu) / further)
    after = _idle(turn)
    turn.record("fleet.each_cpu_ms", (after.cpu_ms - before.cpu_ms) / further)
    turn.record("fleet.each_pss", (after.pss - before.pss) / further)
    _record_growth(turn, "fleet", before, after, further)
    _repairs(turn, "fleet.many_ms", runs)
    _check_steady(turn, home, shared, len(others) + 1)


def _two_replicas(turn: Turn, home: Stage, shared: Stage, others: Sequence[Path], _runs: int) -> None:
    turn.running.add_replica()
    install_unmeasured(turn)
    _install_shared(turn, home, shared, others[0])
    before = _idle(turn)
    _join(turn, home, others)
    _record_growth(turn, "replicas", before, _idle(turn), len(others) - 1)
    _check_steady(turn, home, shared, len(others) + 1)


def _install_shared(turn: Turn, home: Stage, shared: Stage, kubeconfig: Path) -> None:
    _host(home, "other-1", kubeconfig)
    shared.wait_condition("ControllerInstalled")
    mark_available(shared, shared.wait_exists(*ISTIOD))
    _wait_served(turn, home, ["measured", "other-1"])


def _join(turn: Turn, home: Stage, others: Sequence[Path]) -> None:
    joining = [(f"other-{number}", kubeconfig) for number, kubeconfig in enumerate(others[1:], 2)]
    for first in range(0, len(joining), _JOIN_AT_ONCE):
        batch = dict(joining[first : first + _JOIN_AT_ONCE])
        for name, kubeconfig in batch.items():
            _host(home, name, kubeconfig)
        _wait_served(turn, home, batch)


def _idle(turn: Turn) -> _Cost:
    ours = {name: process.pid for name, process in turn.running.processes.items()}
    replicas = [[pid for name, pid in ours.items() if name.endswith(SECOND) == second] for second in (False, True)]
    groups = [turn.running.pids, *filter(None, replicas)]
    time.sleep(_REST_SECONDS)
    used, began = [usage.cpu_seconds(pids) for pids in groups], time.monotonic()
    time.sleep(IDLE_SECONDS)
    seconds = time.monotonic() - began
    turn.running.check_alive()
    whole, *own = (1000 * (usage.cpu_seconds(pids) - cpu) / seconds for pids, cpu in zip(groups, used, strict=True))
    return _Cost(usage.memory_mib(groups[0]), whole, [usage.memory_mib(pids, "Rss") for pids in groups[1:]], own)


def _record_growth(turn: Turn, scenario: str, before: _Cost, after: _Cost, further: int) -> None:
    for measure in ("rss", "own_cpu_ms"):
        for old, new in zip(getattr(before, measure), getattr(after, measure), strict=True):
            turn.record(f"{scenario}.each_{measure}", (new - old) / further)


def _repairs(turn: Turn, metric: str, runs: int) -> None:
    """At a fixed pace: waiting for a quiet moment would hide the repairs that meet other work."""
    for _ in range(runs * _REPAIRS_PER_RUN):
        turn.record(metric, time_deletion(turn))
        mark_available(turn.stage, turn.stage.wait_exists(*ISTIOD))
        time.sleep(_BETWEEN_REPAIRS_SECONDS)


def _check_steady(turn: Turn, home: Stage, shared: Stage, count: int) -> None:
    _wait_served(turn, home, ["measured", *(f"other-{number}" for number in range(1, count))])
    if (revisions := shared.helm_revisions()) != [(1, "deployed")]:
        raise BenchmarkError(f"the aliases did not leave their one release alone: {revisions}")


def _wait_served(turn: Turn, home: Stage, names: Iterable[str]) -> None:
    """A cluster that is refused or not yet watched costs little, so it must not count."""

    def ready(name: str) -> Object:
        turn.running.check_alive()
        return find_condition(home.get(*_INSTALLATION, None, name), "Ready")

    for name in names:
        wait_for(
            lambda name=name: ready(name).get("status") == "True",
            f"cluster {name} to be served",
            timeout=2 * TIMEOUT,
            explain=partial(ready, name),
            interval=0.2,
        )


def _host(home: Stage, name: str, kubeconfig: Path) -> None:
    data = {"kubeconfig": base64.b64encode(kubeconfig.read_bytes()).decode()}
    home.create(
        {"apiVersion": "v1", "kind": "Secret", "metadata": {"namespace": _NAMESPACE, "name": name}, "data": data}
    )
    api_version, kind = _INSTALLATION
    spec = {"kubeconfigSecretRef": {"name": name}}
    home.create({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})


def _is_listening(relay: Process) -> bool:
    return "listening" in relay.output()


@contextlib.contextmanager
def _aliases(shared: Stage, count: int) -> Iterator[list[Path]]:
    """A kubeconfig for each alias of the shared API server."""
    ports, plane = [free_port() for _ in range(count)], shared.plane
    uid = shared.wait_exists("v1", "Namespace", None, "kube-system")["metadata"]["uid"]
    with contextlib.ExitStack() as relays:
        for first in range(0, count, _PORTS_PER_RELAY):
            arguments = map(str, [plane.folder / "certs", plane.port, uid, *ports[first : first + _PORTS_PER_RELAY]])
            relay = Process([sys.executable, "-m", aliases.__name__, *arguments], plane.folder / f"aliases-{first}.log")
            relays.callback(relay.kill)
            wait_until_up("the aliases", relay, partial(_is_listening, relay))
        yield [shared.kubeconfig("other", server=f"https://127.0.0.1:{port}") for port in ports]
