"""Gatewright's own services as child processes, each with its HTTP port and its log."""

import os
import sys
import sysconfig
from collections.abc import Mapping, Sequence
from pathlib import Path

from gatewright.model.registry.rights import RIGHTS
from gatewright.sandbox import tools
from gatewright.sandbox.loopback import answers
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Process, wait_until_up

# What follows `gatewright serve` for each process, by the name it goes by.
SERVICES: dict[str, tuple[str, ...]] = {
    name: ("watcher", "--group", name.removeprefix("watcher-")) if name.startswith("watcher-") else (name,)
    for name in RIGHTS
}


def gatewright_command() -> list[str]:
    """The `gatewright` program of this very installation, whatever PATH holds."""
    script = Path(sysconfig.get_path("scripts")) / "gatewright"
    if script.exists():
        return [sys.executable, str(script)]
    return [sys.executable, "-m", "gatewright.cli"]


def clean_environment() -> dict[str, str]:
    """Ours, with `helm` on PATH and without anything that could point a child at another cluster or bus."""
    foreign = ("GATEWRIGHT_", "KUBECONFIG", "KUBERNETES_", "HELM_KUBE", "HELM_NAMESPACE", "HELM_DRIVER")
    env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return env | {"PATH": tools.search_path(), "NO_PROXY": direct, "no_proxy": direct}


class Service:
    """One `gatewright serve ...`. It keeps its port and its log from one start to the next."""

    def __init__(
        self, name: str, arguments: Sequence[str], env: Mapping[str, str], log: Path, port: int | None = None
    ) -> None:
        self.name = name
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {"GATEWRIGHT_HTTP": f"127.0.0.1:{self.port}", **env}
        self._command = [*gatewright_command(), "serve", *arguments]
        self.process = Process(self._command, log, self.env)

    @property
    def ready(self) -> bool:
        return answers(self.port, "/readyz")

    def wait_ready(self) -> None:
        wait_until_up(self.name, self.process, lambda: self.ready)

    def start_again(self) -> None:
        self.process = Process(self._command, self.process.log, self.env)
