"""Runs services in this process, with `/healthz`, `/readyz` and `/metrics`, until SIGTERM."""

import asyncio
import gc
import importlib
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

import orjson
import prometheus_client
import structlog
import uvicorn
import uvloop
from fastapi import FastAPI, Response

from gatewright.model.errors import GatewrightError
from gatewright.model.gates import unknown_gates
from gatewright.model.privacy.redact import redact_tree
from gatewright.model.settings import Settings, split_address
from gatewright.model.tasks import stop, until_next_tick, wait_up_to
from gatewright.runtime import VERSION
from gatewright.runtime.logs import configure_logs
from gatewright.runtime.service import Service
from gatewright.runtime.tracing import telemetry

log = structlog.get_logger()


def serve(process: str, settings: Settings, factories: Sequence[Callable[[Settings], Service]]) -> int:
    """Returns the exit code."""
    configure_logs(settings.log_level)
    if process not in ("endpoints", "console"):  # or a standby would load Kubernetes's client as it takes over
        importlib.import_module("gatewright.kube.connection")
    with listen(settings.http) as listener, telemetry(process):
        log.info("starting", process=process, version=VERSION, http=":".join(map(str, listener.getsockname()[:2])))
        if unknown := unknown_gates(settings.feature_gates):
            log.warning("unknown feature gates are ignored", gates=unknown)
        return uvloop.run(_run(settings, factories, listener))


def listen(address: str) -> socket.socket:
    host, port = split_address(address)
    both = not host and socket.has_dualstack_ipv6()
    try:
        family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise GatewrightError(f"cannot listen on {address}: {error}", "Set GATEWRIGHT_HTTP to a free port.") from None


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ending = asyncio.Event()

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are ours: leases are given up before HTTP stops."""
        yield

    async def main_loop(self) -> None:
        """uvicorn's own loop wakes ten times a second, more often than all the services together."""
        while not await self.on_tick(0) and not await wait_up_to(self.ending, until_next_tick(1)):
            pass


async def _run(settings: Settings, factories: Sequence[Callable[[Settings], Service]], listener: socket.socket) -> int:
    stopping = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stopping.set)
    services = [make(settings) for make in factories]
    tasks = {service: asyncio.create_task(service.run(), name=service.name) for service in services}
    config = uvicorn.Config(
        _app(tasks),
        log_config=None,
        access_log=False,
        ws="none",
        lifespan="off",
        proxy_headers=False,
        timeout_graceful_shutdown=1,
    )
    server = _Server(config)
    http = asyncio.create_task(server.serve([listener]), name="http")
    signalled = asyncio.create_task(stopping.wait())
    # What start-up made lives for good, and need not be walked by every later collection.
    gc.collect()
    gc.freeze()
    # At the default of 700, reopening a fleet's watches leads to full collections, each of which stalls every cluster.
    gc.set_threshold(10_000)

    done, _ = await asyncio.wait([signalled, http, *tasks.values()], return_when=asyncio.FIRST_COMPLETED)
    for task in done - {signalled}:
        log.error("a task ended; exiting", task=task.get_name(), exc_info=task.cancelled() or task.exception())
    await stop([signalled, *tasks.values()])
    server.ending.set()
    await asyncio.wait([http])
    log.info("stopped")
    return 0 if done == {signalled} else 1


def _app(tasks: dict[Service, asyncio.Task[None]]) -> FastAPI:
    app = FastAPI(title="Gatewright", version=VERSION, docs_url=None, redoc_url=None)

    def health(problems: dict[str, str]) -> Response:
        body = redact_tree({name: problem or "ok" for name, problem in problems.items()})
        return Response(orjson.dumps(body), 503 if any(problems.values()) else 200, media_type="application/json")

    @app.get("/healthz", summary="Whether every service still runs")
    async def healthz() -> Response:
        return health({service.name: "ended" if task.done() else "" for service, task in tasks.items()})

    @app.get("/readyz", summary="Whether every service is synced, or what it waits for")
    async def readyz() -> Response:
        return health({service.name: service.problem() for service in tasks})

    @app.get("/metrics", summary="Prometheus metrics")
    async def metrics() -> Response:
        return Response(prometheus_client.generate_latest(), media_type="text/plain; version=0.0.4; charset=utf-8")

    for service in tasks:
        service.mount(app)
    return app
