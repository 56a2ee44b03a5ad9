"""A storm of changes to watched objects, with repairs in the middle of it."""

import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.helm_mode import in_parallel, time_deletion
from benchmarks.turn import Turn
from tests.rig import ISTIOD, TIMEOUT

CHANGES = 5000
REPAIRS = 3
# After this many Ingresses, a release object is touched too, so that the installer has its own share of the storm.
_OPERAND_EVERY = 20
_SERVICE = ISTIOD._replace(api_version="v1", kind="Service")


def storm(turn: Turn) -> None:
    """Each change is a new Ingress with its own host name, so that no later change can hide the loss of one."""
    stage, made = turn.stage, []
    stage.make_namespace("storm")

    def change(number: int) -> None:
        annotations = {"external-dns.alpha.kubernetes.io/target": "192.0.2.1"}
        metadata = {"namespace": "storm", "name": f"storm-{number}", "annotations": annotations}
        spec = {"rules": [{"host": _host(number)}]}
        stage.create({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": metadata, "spec": spec})
        if number % _OPERAND_EVERY == 0:
            stage.patch(*_SERVICE, {"metadata": {"annotations": {"example.com/storm": str(number)}}})
        made.append(time.perf_counter())

    repairs = []
    with ThreadPoolExecutor(1) as background:
        began = time.perf_counter()
        changing = background.submit(in_parallel, change, CHANGES)
        for share in range(1, REPAIRS + 1):
            while len(made) < CHANGES * share / (REPAIRS + 1) and not changing.done():
                time.sleep(0.05)
            if not changing.done():
                repairs.append(time_deletion(turn))
        changing.result()
    while turn.host_names(limit=1)["total"] < CHANGES and time.perf_counter() - made[-1] < TIMEOUT:
        time.sleep(0.02)
    turn.record("storm.backlog_ms", (time.perf_counter() - made[-1]) * 1000)
    turn.record("storm.per_second", CHANGES / (made[-1] - began))
    turn.record("storm.lost", len(set(map(_host, range(CHANGES))) - _host_names(turn)))
    for milliseconds in repairs:
        turn.record("storm.repair_ms", milliseconds)
    turn.settle()


def _host(number: int) -> str:
    return f"host-{number}.storm.example.com"


def _host_names(turn: Turn) -> set[str]:
    names: set[str] = set()
    page = turn.host_names()
    while True:
        names.update(item["dnsName"] for item in page["items"])
        if not page.get("continue"):
            return names
        page = turn.host_names(**{"continue": page["continue"]})
