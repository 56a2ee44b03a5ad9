"""Starts a service again by forking it from a process that has done the imports, which are most of a start's cost."""

import contextlib
import multiprocessing
import os
import secrets
import signal
import sys
import threading

from gatewright.sandbox.services import SERVICES

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "pytest",  # each child loads the main module
        *("gatewright.cli.main", "gatewright.cli.commands.serve"),
        *("gatewright.runtime.config", "gatewright.runtime.process"),
        *(f"gatewright.{name}.service" for name in ("installer", "status", "watcher")),
        *("opentelemetry.exporter.prometheus", "opentelemetry.sdk.trace", __name__),
    ]
)


def start_again(service):
    service.process = _Forked(SERVICES[service.name], service.process.log, service.env)


class _Forked:
    """Stands in for `gatewright.sandbox.processes.Process`."""

    def __init__(self, arguments, log, env):
        self.log = log
        self._child = _CONTEXT.Process(target=_serve, args=(arguments, log, env), daemon=True)
        self._child.start()
        self.pid = self._child.pid

    @property
    def alive(self):
        return self._child.is_alive()

    @property
    def returncode(self):
        return self._child.exitcode

    def kill(self):
        self._child.kill()
        self._child.join()
        return self.returncode

    def freeze(self):
        self._send(signal.SIGSTOP)

    def thaw(self):
        self._send(signal.SIGCONT)

    def output(self):
        return self.log.read_text(errors="replace")

    def _send(self, number):
        with contextlib.suppress(ProcessLookupError):
            if self.alive:
                os.kill(self.pid, number)


def _serve(arguments, log, env):
    from gatewright.bus import codec
    from gatewright.cli.main import main

    os.setsid()
    threading.Thread(target=_end_with_the_test, daemon=True).start()
    with log.open("ab") as sink:
        for stream in (1, 2):
            os.dup2(sink.fileno(), stream)
    os.environ.clear()
    os.environ.update(env)
    codec._PROCESS = secrets.token_hex(6)  # drawn at import, and it must differ between processes
    sys.argv = ["gatewright", "serve", *arguments]
    main()


def _end_with_the_test():
    multiprocessing.parent_process().join()
    os._exit(1)
