"""The inventory of 10,000 routes, beside a bare listing of them, and the schema file after a change to a CRD."""

import asyncio
import random
import time
from contextlib import ExitStack
from datetime import datetime
from functools import partial
from pathlib import Path

import orjson

from benchmarks import crowd, routes, usage
from benchmarks.contenders import Contender, Running
from benchmarks.stage import Stage
from benchmarks.turn import Bench, Turn
from benchmarks.watch import BenchmarkError
from gatewright.kube.client import Kube
from gatewright.kube.kubeconfig import local_access
from gatewright.model.registry.route_kinds import HTTP_ROUTE
from gatewright.model.settings import Settings
from tests.rig import CRD, ref, wait_for
from tests.unit import endpoint_objects as make

GATEWAYS, ROUTES = 10, 10_000
RUNS = 3


def inventory(bench: Bench, contender: Contender) -> None:
    """Each start has a new, empty NATS, so that the routes must come from the API server."""
    stage = bench.stage
    with bench.turn("inventory", contender) as turn, ExitStack() as started:
        stage.make_namespace("team-a")
        for gateway in (make.gateway(name=f"g{number}") for number in range(GATEWAYS)):
            stage.set_status(*ref(stage.create(gateway)), gateway["status"])
        routes.store(stage, ROUTES, GATEWAYS)
        for run in range(RUNS):
            started.close()  # ends the processes of the previous run
            asyncio.run(_time_bare_listing(turn))
            folder = bench.folder / f"inventory-{run}"
            turn.running = Running(contender, "helm", stage.kubeconfig("other"), bench.charts, folder)
            started.callback(turn.running.kill)
            _time_start(turn)
        turn.settle()
        turn.record_memory("inventory")
        _time_changes(turn)
        _time_reading(turn)


async def _time_bare_listing(turn: Turn) -> None:
    """Asks for the watcher's pages with the watcher's client, and does nothing with them but parse and count them."""
    stage, count = turn.stage, 0
    page_size = Settings.model_validate(dict(turn.running.contender.settings)).page_size
    async with Kube(partial(local_access, kubeconfig=str(stage.kubeconfig("other"))), "benchmark") as kube:
        await kube.read("/version")  # loading the client library and connecting are no part of the listing
        began, cpu = time.perf_counter(), time.process_time() + _server_seconds(stage)
        async for page, _ in kube.pages(HTTP_ROUTE.ref(), page_size=page_size):
            count += len(page)
        turn.record("inventory.bare_ms", (time.perf_counter() - began) * 1000)
        turn.record("inventory.bare_cpu_ms", (time.process_time() + _server_seconds(stage) - cpu) * 1000)
    if count != ROUTES:
        raise BenchmarkError(f"the API server listed {count} of {ROUTES} routes")


def _time_start(turn: Turn) -> None:
    """`full_ms` begins at the first request for routes, as the bare listing does. `start_ms` adds the start-up."""
    stage = turn.stage
    mark, began, cpu = stage.audit.mark(), time.time(), _server_seconds(stage)
    turn.running.start()
    # A query that matches no name costs little, so the polling does not slow down what it measures.
    wait_for(lambda: turn.host_names(name="nothing")["condition"]["status"] == "True", interval=0.05)
    ended, spent = time.time(), usage.cpu_seconds(turn.running.pids) + _server_seconds(stage) - cpu
    if (total := turn.host_names(limit=1)["total"]) != ROUTES:
        raise BenchmarkError(f"the inventory said that it was complete with {total} of {ROUTES} names")
    turn.record("inventory.full_ms", (ended - _first_listing(stage, mark)) * 1000)
    turn.record("inventory.start_ms", (ended - began) * 1000)
    turn.record("inventory.start_cpu_ms", spent * 1000)


def _first_listing(stage: Stage, mark: int) -> float:
    """When the API server received the first request for routes after a mark in its audit log."""
    with stage.plane.audit_log.open("rb") as log:
        log.seek(mark)
        for line in log:
            if b'"verb":"list"' in line and b'"resource":"httproutes"' in line:
                return datetime.fromisoformat(orjson.loads(line)["requestReceivedTimestamp"]).timestamp()
    raise BenchmarkError("the audit log has no request for the routes")


def _server_seconds(stage: Stage) -> float:
    return usage.cpu_seconds([stage.api_server.pid])


def _time_changes(turn: Turn) -> None:
    def shown(name: str) -> list[str]:
        return [target for item in turn.host_names(name=name)["items"] for target in item["targets"]]

    for run in range(RUNS):
        name, address = f"changed-{run}.example.com", f"192.0.2.{100 + run}"
        began = time.perf_counter()
        turn.stage.patch(*ref(make.route(name="r1")), {"spec": {"hostnames": [name]}})
        wait_for(lambda name=name: shown(name), interval=0.02)
        turn.record("inventory.route_ms", (time.perf_counter() - began) * 1000)
        began = time.perf_counter()
        turn.stage.set_status(*ref(make.gateway(name="g0")), {"addresses": [{"value": address}]})
        wait_for(lambda address=address: shown("r0.") == [address], interval=0.02)
        turn.record("inventory.gateway_ms", (time.perf_counter() - began) * 1000)


def _time_reading(turn: Turn) -> None:
    began = time.perf_counter()
    page = turn.host_names(limit=5000)
    count = len(page["items"])
    while page.get("continue"):
        page = turn.host_names(limit=5000, **{"continue": page["continue"]})
        count += len(page["items"])
    turn.record("inventory.read_ms", (time.perf_counter() - began) * 1000)
    if count != ROUTES:
        raise BenchmarkError(f"the pages held {count} of {ROUTES} names")


def schema_change(turn: Turn) -> None:
    """In the crowded cluster: from a change to one of its CRDs until the schema file has it."""
    file = Path(turn.running.console.env["XDG_CACHE_HOME"], "gatewright/schemas/kubernetes")
    wait_for(lambda: file.exists() and b"Thing%d" % (crowd.CRDS - 1) in file.read_bytes(), interval=1)
    for run in range(RUNS):
        # The API server refreshes its index each second, so changes should fall at all points of that second.
        time.sleep(2 + random.Random(run).random())
        text = f"changed at {time.time()}"
        change = [{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": text}]
        began = time.perf_counter()
        turn.stage.patch(*CRD, None, f"things{run}.group{run}.example.com", change)
        wait_for(lambda text=text: text.encode() in file.read_bytes(), interval=0.05)
        turn.record("crowd.schema_ms", (time.perf_counter() - began) * 1000)
