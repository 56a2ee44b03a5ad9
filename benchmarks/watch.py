"""A watch on the API server that stamps each event as it arrives."""

import contextlib
import http.client
import queue
import socket
import ssl
import threading
import time
from collections.abc import Callable
from urllib.parse import urlencode

import orjson

from gatewright.sandbox.api import Object
from gatewright.sandbox.control_plane import ADMIN
from tests.rig import TIMEOUT, Cluster


class BenchmarkError(Exception):
    """A scenario could not be measured."""


class Watch:
    """Shows what changes from now on, in one object or, without a name, in a whole kind."""

    def __init__(self, cluster: Cluster, api_version: str, kind: str, namespace: str | None, name: str = "") -> None:
        self._what = f"{kind} {name}".strip()
        self._cluster = cluster
        self._path = cluster.path(api_version, kind, namespace)
        self._query = {"fieldSelector": f"metadata.name={name}"} if name else {}
        listed = orjson.loads(cluster.request("GET", f"{self._path}?{urlencode(self._query)}"))
        self._version = listed["metadata"]["resourceVersion"]
        self._lines: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._open()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        self._close()

    def until(self, shows: Callable[[Object], object], what: str, timeout: float = TIMEOUT) -> float:
        """When, by `time.perf_counter`, the first added or changed object arrived that passes the test."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                arrived, line = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise BenchmarkError(f"waited {timeout:g} s for {what}") from None
            if not line:  # the server ends a watch that falls behind
                self._close()
                self._open()
                continue
            event = orjson.loads(line)
            if event["type"] == "ERROR":
                raise BenchmarkError(f"the watch on {self._what} ended before {what}: {event['object']}")
            self._version = event["object"]["metadata"]["resourceVersion"]
            if event["type"] != "DELETED" and shows(event["object"]):
                return arrived

    def time(self, act: Callable[[], object], shows: Callable[[Object], object], what: str) -> float:
        """Milliseconds from just before the act to the event that shows its result."""
        started = time.perf_counter()
        act()
        return (self.until(shows, what) - started) * 1000

    def _open(self) -> None:
        plane, query = self._cluster.plane, {**self._query, "watch": "true", "resourceVersion": self._version}
        tls = ssl.create_default_context(cadata=plane.authority)
        self._connection = http.client.HTTPSConnection("127.0.0.1", plane.port, context=tls, timeout=10 * TIMEOUT)
        headers = {"Authorization": f"Bearer {plane.tokens[ADMIN]}"}
        self._connection.request("GET", f"{self._path}?{urlencode(query)}", headers=headers)
        self._socket, self._response = self._connection.sock, self._connection.getresponse()
        if self._response.status != 200:
            raise BenchmarkError(f"cannot watch {self._what}: {self._response.read()[:300]!r}")
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _close(self) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)  # below TLS, which the reader is using
        self._reader.join()
        self._connection.close()

    def _read(self) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for line in self._response:
                if line.endswith(b"\n"):
                    self._lines.put((time.perf_counter(), line))
        self._lines.put((time.perf_counter(), b""))
