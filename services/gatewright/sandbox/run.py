"""One run of the sandbox, from an empty folder to nothing left running."""

import contextlib
import shutil
import signal
import socket
import tempfile
from pathlib import Path
from types import FrameType

from gatewright.model.errors import GatewrightError
from gatewright.model.gates import Gate, is_on
from gatewright.model.settings import Settings, split_address
from gatewright.sandbox.api import ApiError
from gatewright.sandbox.kubelet import kubelet
from gatewright.sandbox.node import PlayedNode
from gatewright.sandbox.ports import free_port
from gatewright.sandbox.screen import Screen
from gatewright.sandbox.stack import NODE_USER, Stack
from gatewright.sandbox.tour import Tour

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def run_sandbox(settings: Settings, once: bool) -> int:
    """Returns the exit status. After a failure the folder stays, for its logs."""
    if settings.mode is None and not is_on(Gate.WITHOUT_OLM, settings.feature_gates):
        settings = settings.model_copy(update={"mode": "olm"})
    port = _console_port(settings)
    screen = Screen()
    screen.note("Gatewright sandbox: a real API server, NATS and Gatewright's services, on this machine only", "bold")
    stack = Stack(Path(tempfile.mkdtemp(prefix="gatewright-")), settings, screen, port)
    for ending in _ENDINGS:
        signal.signal(ending, _interrupt)
    status = None
    try:
        status = _tell_the_story(stack, screen, once)
    finally:
        _ignore_endings()
        stack.stop()
        if status is None and any(stack.folder.rglob("*.log")):
            screen.heading(f"Stopped after a failure. The logs are kept in {stack.folder}")
        else:
            shutil.rmtree(stack.folder, ignore_errors=True)
    with contextlib.suppress(OSError):  # the terminal may be what has gone
        screen.heading("Stopped. Nothing is left running.")
    return status


def _tell_the_story(stack: Stack, screen: Screen, once: bool) -> int:
    try:
        stack.start()
        node = PlayedNode(stack.plane.client(NODE_USER), stack.settings.names)
        with kubelet(stack.plane.client(NODE_USER), stack.plane.folder / "certs", node.routes()):
            tour = Tour(stack, screen, node)
            tour.install()
            tour.serve_a_host()
            if stack.settings.mode != "olm":  # the operator can neither rehearse nor go back
                tour.upgrade()
            if once:
                tour.repair()
            else:
                tour.hand_over()
    except KeyboardInterrupt:
        return 130 if once else 0
    except (ApiError, ConnectionError) as error:
        raise GatewrightError(f"The sandbox's API server failed: {error}") from error
    return 0


def _interrupt(number: int, frame: FrameType | None) -> None:
    _ignore_endings()  # a second Ctrl-C must not cut the clean-up short
    raise KeyboardInterrupt


def _ignore_endings() -> None:
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)


def _console_port(settings: Settings) -> int:
    """The port of the `http` setting. If that is only the default and is taken, any free one."""
    port = split_address(settings.http)[1]
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError as error:
        if "http" in settings.model_fields_set:
            cause = f"The console cannot listen on port {port}: {error.strerror}"
            raise GatewrightError(cause, "Choose another port in GATEWRIGHT_HTTP.") from error
        return free_port()
    return port or free_port()
