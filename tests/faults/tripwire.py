"""Stops the installer, or its Helm, at the threshold of each write, so that a test can do harm just there."""

import contextlib
import os
import re
import signal
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

from tests.rig import wait_for
from tests.rig.proxy import ApiProxy

_PATH = re.compile(r"/(?:api|apis/[^/]+)/[^/]+(?:/namespaces/[^/]+(?=/))?/(?P<plural>[^/]+)")


class Step(NamedTuple):
    """Writes of the same sort to objects of one kind are one step."""

    by_helm: bool
    method: str
    plural: str

    @classmethod
    def of(cls, request):
        head = request.partition(b"\r\n\r\n")[0].decode()
        method, target = head.split()[:2]
        if method == "GET" or "dryRun" in target:
            return None
        by_helm = "user-agent: gatewright" not in head.lower()
        return cls(by_helm, method, _PATH.match(target.partition("?")[0])["plural"])

    def __str__(self):
        return f"{'Helm' if self.by_helm else 'installer'} {self.method} {self.plural}"


class Tripwire(ApiProxy):
    """Holds back each chosen step until the test has taken it with `next_step` and called `release`."""

    def __init__(self, cluster):
        super().__init__(cluster)
        self.taken = []
        self._chosen = None
        self._held = []

    def arm(self, chosen):
        self.taken, self._chosen = [], chosen

    def disarm(self):
        self._chosen = None
        self.release()

    def next_step(self):
        """A step that is being held, or None. After the next release it is never held again."""
        step = next((step for step, _ in self._held[:1]), None)
        self.taken += [step] if step else []
        return step

    def release(self, *, drop=False):
        """Sends on the writes of the steps taken, or drops all writes, since their writer is dead."""
        self._call(self._release(drop))

    @contextlib.contextmanager
    def lifted(self):
        chosen, self._chosen = self._chosen, None
        yield
        self._chosen = chosen

    async def _release(self, drop):
        held, self._held = self._held, []
        for step, deliver in () if drop else held:
            self._pass_or_hold(step, deliver)

    def _pass_or_hold(self, step, deliver):
        if step and self._chosen and self._chosen(step) and step not in self.taken:
            self._held.append((step, deliver))
        else:
            deliver()

    async def _requests(self, from_client, to_server, to_client):
        def write(request):
            self._pass_or_hold(Step.of(request), partial(deliver, request))

        def deliver(request):
            if not to_server.is_closing():
                to_server.write(request)

        await super()._requests(from_client, SimpleNamespace(write=write), to_client)


def _stat(pid):
    """(state, parent) of a process, or None."""
    with contextlib.suppress(OSError, ValueError):
        state, parent = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[:2]
        return state, int(parent)
    return None


def children_of(service):
    pids = (int(entry) for entry in os.listdir("/proc") if entry.isdecimal())
    return [pid for pid in pids if (stat := _stat(pid)) and stat[1] == service.pid]


def kill(pids):
    for pid in pids:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)


def wait_ended(pids):
    wait_for(lambda: all((_stat(pid) or "Z")[0] == "Z" for pid in pids), f"Helm ({pids}) to end")
