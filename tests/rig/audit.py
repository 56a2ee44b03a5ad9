"""The API server's audit log: who read and wrote what."""

import time
from typing import NamedTuple

import orjson

from tests.rig.waiting import TIMEOUT

WRITE_VERBS = frozenset({"create", "update", "patch", "delete", "deletecollection"})
_QUESTION_GROUPS = ("authorization.k8s.io", "authentication.k8s.io")  # reviews are POSTs that store nothing


class Call(NamedTuple):
    user: str
    verb: str
    resource: str  # the plural; empty for discovery and the like
    subresource: str
    namespace: str
    name: str
    code: int
    group: str
    uri: str
    agent: str

    @property
    def is_write(self):
        return self.verb in WRITE_VERBS and self.group not in _QUESTION_GROUPS and "dryRun=" not in self.uri

    def __repr__(self):
        target = "/".join(filter(None, [self.resource, self.namespace, self.name, self.subresource])) or self.uri
        return f"<{self.user} {self.verb} {target}: {self.code}>"


class Audit:
    """Readers take `since` (a mark; default: the start of the test) and `user` (default: all but the test's own)."""

    def __init__(self, path, own_user):
        self._path = path
        self._own_user = own_user
        self._start = 0

    def mark(self):
        return self._path.stat().st_size

    def forget(self):
        self._start = self.mark()

    def calls(self, since=None, user=None):
        """Every request. A watch counts once, when it starts."""
        with self._path.open("rb") as log:
            log.seek(max(0, (self._start if since is None else since) - 1))
            text = log.read()
        if (self._start if since is None else since) > 0:
            text = text.partition(b"\n")[2]  # a mark can fall inside a line that was being written
        entries = map(orjson.loads, text.split(b"\n")[:-1])
        calls = (_call(e) for e in entries if (e["stage"] == "ResponseStarted") == _streams(e))
        return [call for call in calls if (call.user == user if user else call.user != self._own_user)]

    def writes(self, since=None, user=None):
        """Attempts to change something, also refused ones and ones that changed nothing. Dry runs do not count."""
        return [call for call in self.calls(since, user) if call.is_write]

    def wait_quiet(self, seconds=1.5, user=None, timeout=TIMEOUT):
        """Wait until nothing was written for that long, and return a mark."""
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            mark, end = self.mark(), time.monotonic() + seconds
            while not (writes := self.writes(mark, user)):
                if time.monotonic() > end:
                    return mark
                time.sleep(0.1)
            if time.monotonic() > deadline:
                raise AssertionError(f"writes did not stop within {timeout:g} s; the latest: {writes}")


def _streams(entry):
    return entry["verb"] == "watch" and entry.get("responseStatus", {}).get("code") != 401


def _call(entry):
    target = entry.get("objectRef", {})
    return Call(
        user=entry["user"].get("username", ""),
        verb=entry["verb"],
        resource=target.get("resource", ""),
        subresource=target.get("subresource", ""),
        namespace=target.get("namespace", ""),
        name=target.get("name", ""),
        code=entry.get("responseStatus", {}).get("code", 0),
        group=target.get("apiGroup", ""),
        uri=entry["requestURI"],
        agent=entry.get("userAgent", ""),
    )
