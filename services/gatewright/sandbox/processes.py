"""Child processes that log to a file and never outlive the process that started them."""

import contextlib
import math
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Protocol

from gatewright.model.errors import GatewrightError

START_SECONDS = 180.0


class StartError(GatewrightError):
    """A server of the sandbox did not come up."""


class Server(Protocol):
    """A running program, as a process or in a container."""

    @property
    def alive(self) -> bool: ...
    def stop(self) -> int: ...
    def kill(self) -> int: ...
    def freeze(self) -> None: ...
    def thaw(self) -> None: ...
    def output(self) -> str: ...


# Starts a program (such as "etcd") with arguments. All files that it reads or writes are under the folder.
Launcher = Callable[[str, Sequence[str], Path], Server]


class Process:
    """A child in a session of its own, so Ctrl-C reaches only us and we choose the order of stopping."""

    def __init__(self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None) -> None:
        self.log = log
        with log.open("ab") as sink:
            self._child = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=sink, stderr=sink, env=env, start_new_session=True
            )
        self.pid = self._child.pid
        # The pipe closes when we die, however we die. Unlike PR_SET_PDEATHSIG this is portable and ignores threads.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", f"read _; kill -s KILL -- -{self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def alive(self) -> bool:
        return self.returncode is None

    @property
    def returncode(self) -> int | None:
        code = _reap(self._child, os.WNOHANG)
        if code is not None and self._guard.returncode is None:  # the pid may be reused, so end the guard
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._guard.pid, signal.SIGKILL)
            _reap(self._guard, 0)
            assert self._guard.stdin is not None
            self._guard.stdin.close()
        return code

    def wait(self, timeout: float = math.inf) -> int:
        deadline = time.monotonic() + timeout
        while (code := self.returncode) is None:
            if time.monotonic() > deadline:
                raise subprocess.TimeoutExpired(self._child.args, timeout)
            time.sleep(0.005)
        return code

    def send(self, number: signal.Signals) -> None:
        if self.alive:
            os.kill(self.pid, number)

    def stop(self, grace: float = 30.0) -> int:
        """Send SIGTERM, then SIGKILL after the grace period. Returns the exit status."""
        self.send(signal.SIGTERM)
        self.thaw()
        try:
            return self.wait(grace)
        except subprocess.TimeoutExpired:
            return self.kill()

    def kill(self) -> int:
        self.send(signal.SIGKILL)
        return self.wait()

    def freeze(self) -> None:
        self.send(signal.SIGSTOP)

    def thaw(self) -> None:
        self.send(signal.SIGCONT)

    def output(self) -> str:
        return self.log.read_text(errors="replace")


def _reap(child: "subprocess.Popen[bytes]", options: int) -> int | None:
    """Popen's own `poll` takes a lock. Ctrl-C at the wrong moment leaves it held, and the clean-up would hang on it."""
    if child.returncode is None:
        try:
            pid, status = os.waitpid(child.pid, options)
        except ChildProcessError:  # an interrupted call has reaped it, and the status is lost
            pid, status = child.pid, signal.SIGKILL
        if pid and child.returncode is None:
            child.returncode = os.waitstatus_to_exitcode(status)
    return child.returncode


def wait_until_up(name: str, server: Server, ready: Callable[[], object], timeout: float = START_SECONDS) -> None:
    """Wait until `ready` holds. A refused connection counts as "not yet"."""
    deadline = time.monotonic() + timeout
    while True:
        with contextlib.suppress(OSError):
            if ready():
                return
        if not server.alive or time.monotonic() > deadline:
            what = f"was not ready after {timeout:.0f} s" if server.alive else "exited while starting"
            raise StartError(f"{name} {what}", f"Its last output: {last_words(server)}")
        time.sleep(0.05)


def last_words(server: Server) -> str:
    return " | ".join(line.strip()[:500] for line in server.output().strip().splitlines()[-2:]) or "nothing"
