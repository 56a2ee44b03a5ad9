"""The programs being compared, each started the same way: a command line and a kubeconfig."""

import re
from dataclasses import dataclass
from pathlib import Path

from benchmarks.watch import BenchmarkError
from gatewright.sandbox.nats_server import NatsServer
from gatewright.sandbox.processes import Process
from gatewright.sandbox.services import SERVICES, Service, clean_environment
from tests.rig import commits

ONE_PROCESS = "serve all"
SEPARATE = "separate"
OURS = (ONE_PROCESS, SEPARATE)
WITH_TRAFFIC = "Gatewright"  # deployed by its chart, on a node with real proxies
SECOND = "-2"  # ends the name of a second replica


@dataclass(frozen=True)
class Contender:
    """Gatewright in one of its two shapes, or a peer with its command line for each mode."""

    name: str
    helm_command: tuple[str, ...] = ()
    olm_command: tuple[str, ...] = ()
    settings: tuple[tuple[str, str], ...] = ()  # Gatewright's, where they differ from the defaults

    @property
    def ours(self) -> bool:
        return self.name in OURS

    def command(self, mode: str) -> tuple[str, ...]:
        return self.olm_command if mode == "olm" else self.helm_command

    def serves(self, mode: str) -> bool:
        return self.ours or bool(self.command(mode))


class Running:
    """A contender's processes. Gatewright gets an empty NATS of its own, which lasts through a restart."""

    def __init__(self, contender: Contender, mode: str, kubeconfig: Path, charts: Path, folder: Path) -> None:
        folder.mkdir(parents=True)
        self.contender = contender
        self.services: dict[str, Service] = {}
        self.processes: dict[str, Process] = {}
        self._mode = mode
        self._folder = folder
        self._nats = NatsServer(folder / "nats") if contender.ours else None
        self._env = clean_environment() | {"KUBECONFIG": str(kubeconfig), "XDG_CACHE_HOME": str(folder / "cache")}
        if self._nats:
            self._env |= {
                **_as_in_the_image(),
                "GATEWRIGHT_NATS_URL": self._nats.url,
                "GATEWRIGHT_MODE": mode,
                "GATEWRIGHT_CHARTS": str(charts),
                "GATEWRIGHT_CHART_PULL": "never",
                **{f"GATEWRIGHT_{name.upper()}": value for name, value in contender.settings},
            } | commits.chosen(folder)

    @property
    def pids(self) -> list[int]:
        """All that the contender needs, NATS included."""
        return list(self.pids_by_name.values())

    @property
    def pids_by_name(self) -> dict[str, int]:
        pids = {name: process.pid for name, process in self.processes.items()}
        if self._nats and isinstance(self._nats.server, Process):
            pids["nats"] = self._nats.server.pid
        return pids

    @property
    def console(self) -> Service:
        return self.services.get("console") or self.services["all"]

    def start(self) -> None:
        if self._nats is None:
            command = self.contender.command(self._mode)
            self.processes = {self.contender.name: Process(command, self._folder / "peer.log", self._env)}
            return
        if self._nats.server is None:
            self._nats.start()
        self._start_each("")

    def _start_each(self, suffix: str) -> None:
        for service, arguments in (SERVICES if self.contender.name == SEPARATE else {"all": ("all",)}).items():
            name = service + suffix
            self.services[name] = Service(name, arguments, self._env, self._folder / f"{name}.log")
            self.processes[name] = self.services[name].process
        for service in self.services.values():
            service.wait_ready()

    def add_replica(self) -> None:
        """Of each of Gatewright's processes."""
        self._start_each(SECOND)

    def stop(self) -> None:
        for process in self.processes.values():
            process.stop()

    def kill_processes(self) -> None:
        for process in list(self.processes.values()):
            process.kill()

    def kill(self) -> None:
        self.kill_processes()
        if self._nats:
            self._nats.stop()

    def check_alive(self) -> None:
        for name, process in self.processes.items():
            if not process.alive:
                raise BenchmarkError(f"{name} exited with status {process.returncode}: {process.output()[-500:]}")


def _as_in_the_image() -> dict[str, str]:
    """The allocator's settings."""
    return dict(re.findall(r"^ENV (MALLOC_\w+)=(\w+)$", (Path(__file__).parents[1] / "Dockerfile").read_text(), re.M))
