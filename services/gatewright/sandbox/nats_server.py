"""A real NATS server with JetStream, on loopback."""

from collections.abc import Sequence
from pathlib import Path

from gatewright.sandbox import tools
from gatewright.sandbox.loopback import answers
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.processes import Launcher, Server, wait_until_up


class NatsServer:
    """It keeps its ports and its store from one start to the next."""

    def __init__(self, folder: Path, arguments: Sequence[str] = (), launch: Launcher = tools.launch) -> None:
        self.folder = folder
        self.store = folder / "store"
        self.port, self.monitor_port = free_port(), free_port()
        self.url = f"nats://127.0.0.1:{self.port}"
        self.server: Server | None = None
        self._arguments = arguments
        self._launch = launch

    def start(self, wait: bool = True) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        ports = ["--addr", "127.0.0.1", "--port", str(self.port), "--http_port", str(self.monitor_port)]
        arguments = [*ports, "--jetstream", "--store_dir", str(self.store), *self._arguments]
        self.server = self._launch("nats-server", arguments, self.folder)
        if wait:
            self.wait_ready()

    def wait_ready(self) -> None:
        assert self.server is not None
        wait_until_up("nats-server", self.server, lambda: answers(self.monitor_port, "/healthz"))

    def stop(self) -> None:
        if self.server is not None:
            self.server.stop()
            self.server = None
