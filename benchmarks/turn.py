"""One contender's turn on the cluster: start it, act, wait until it is done, and note what that cost."""

import contextlib
import itertools
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import orjson

from benchmarks import usage
from benchmarks.contenders import Contender, Running
from benchmarks.results import Results
from benchmarks.stage import Stage
from benchmarks.watch import BenchmarkError
from gatewright.model.errors import GatewrightError
from gatewright.sandbox.actors import mark_available
from gatewright.sandbox.loopback import fetch
from tests.rig import ISTIOD, TIMEOUT, ApiError, Call, Cluster, wait_for
from tests.rig.release import VALIDATOR

# A contender that uses more of a core than this is still working, even if it writes nothing.
_BUSY_SHARE = 0.25
_POLL_SECONDS = 0.1


@dataclass
class Turn:
    stage: Stage
    running: Running
    results: Results
    quiet_seconds: float

    def record(self, metric: str, value: float) -> None:
        self.results.add(metric, self.running.contender.name, value)

    def record_memory(self, scenario: str) -> None:
        """PSS flatters a Python program, which shares its libraries with the benchmark, so RSS goes with it."""
        self.record(f"{scenario}.pss", usage.memory_mib(self.running.pids))
        self.record(f"{scenario}.rss", usage.memory_mib(self.running.pids, "Rss"))

    def host_names(self, **query: object) -> Any:
        """A page of the inventory. Raises `ConnectionError` until there is one, which makes `wait_for` wait."""
        status, body = fetch(self.running.console.port, f"/api/v1/clusters/kubernetes/endpoints?{urlencode(query)}")
        if status != 200:
            raise ConnectionError(f"the console answered {status} for the host names: {body[:300]!r}")
        return orjson.loads(body)

    def start(self, on: Cluster | None = None) -> None:
        """Start the contender, and wait until it watches classes and has come to rest."""
        audit = (on or self.stage).audit
        mark = audit.mark()
        self.running.start()

        def watches_classes() -> bool:
            self.running.check_alive()
            return any((call.verb, call.resource) == ("watch", "gatewayclasses") for call in audit.calls(mark))

        wait_for(watches_classes, "the controller to watch GatewayClasses")
        self.settle()

    def settle(self, since: int | None = None, busy_share: float = _BUSY_SHARE, quiet_seconds: float = 0) -> list[Call]:
        """Wait for quiet, rolling out istiod as a node would. Returns the contender's writes since the audit mark."""
        audit, deadline = self.stage.audit, time.monotonic() + 2 * TIMEOUT
        quiet_seconds = max(quiet_seconds, self.quiet_seconds)
        while time.monotonic() < deadline:
            self.running.check_alive()
            self._roll_out()
            mark, began, cpu = audit.mark(), time.monotonic(), usage.cpu_seconds(self.running.pids)
            while not audit.writes(mark):
                if usage.cpu_seconds(self.running.pids) - cpu > busy_share * quiet_seconds:
                    break
                if time.monotonic() - began >= quiet_seconds:
                    return [] if since is None else list(audit.writes(since))
                time.sleep(_POLL_SECONDS)
        raise BenchmarkError(f"the controller did not come to rest in {2 * TIMEOUT:g} s")

    def _roll_out(self) -> None:
        istiod = self.stage.get(*ISTIOD)
        if istiod and istiod["status"].get("observedGeneration") != istiod["metadata"]["generation"]:
            mark_available(self.stage, istiod)
            # A running istiod closes its validator.
            validator = self.stage.get(*VALIDATOR)
            if validator and validator["webhooks"][0]["failurePolicy"] != "Fail":
                self.stage.patch(*VALIDATOR, [{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Fail"}])


@dataclass
class Bench:
    """What all turns share."""

    stage: Stage
    folder: Path
    charts: Path
    results: Results
    runs: int
    long_runs: int
    separate_runs: int
    quiet_seconds: float
    clusters: int
    _numbers: Iterator[int] = field(default_factory=itertools.count)

    @contextlib.contextmanager
    def turn(self, title: str, contender: Contender, mode: str = "helm", home: Cluster | None = None) -> Iterator[Turn]:
        """Nothing is started yet. A failure ends the turn and is reported, and the benchmark goes on."""
        folder = self.folder / f"{next(self._numbers):02}-{title}"
        kubeconfig = (home or self.stage).kubeconfig("other")
        running = Running(contender, mode, kubeconfig, self.charts, folder)
        try:
            yield Turn(self.stage, running, self.results, self.quiet_seconds)
        except (BenchmarkError, GatewrightError, ApiError, AssertionError, OSError) as error:
            self.results.fail(f"{title}, {contender.name}: {error} (logs in {folder})")
        finally:
            running.kill()
            self.stage.rewind()
            self.results.end_turn()
