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
        path = cluster.path(api_version, kind, namespace)
        query = {"fieldSelector": f"metadata.name={name}"} if name else {}
        listed = orjson.loads(cluster.request("GET", f"{path}?{urlencode(query)}"))
        query |= {"watch": "true", "resourceVersion": listed["metadata"]["resourceVersion"]}
        tls = ssl.create_default_context(cadata=cluster.plane.authority)
        self._connection = http.client.HTTPSConnection("127.0.0.1", cluster.port, context=tls, timeout=10 * TIMEOUT)
        token = cluster.plane.tokens[ADMIN]
        self._connection.request("GET", f"{path}?{urlencode(query)}", headers={"Authorization": f"Bearer {token}"})
        self._response = self._connection.getresponse()
        if self._response.status != 200:
            raise BenchmarkError(f"cannot watch {self._what}: {self._response.read()[:300]!r}")
        self._lines: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            socket.socket.shutdown(self._connection.sock, socket.SHUT_RDWR)  # below TLS, which the reader is using
        self._reader.join()
        self._connection.close()

    def until(self, shows: Callable[[Object], object], what: str, timeout: float = TIMEOUT) -> float:
        """When, by `time.perf_counter`, the first added or changed object arrived that passes the test."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                arrived, line = self._lines.get(timeout=max(0, deadline - time.monotonic()))
            except queue.Empty:
                raise BenchmarkError(f"waited {timeout:g} s for {what}") from None
            event = orjson.loads(line) if line else {"type": "ERROR", "object": "closed"}
            if event["type"] == "ERROR":
                raise BenchmarkError(f"the watch on {self._what} ended before {what}: {event['object']}")
            if event["type"] != "DELETED" and shows(event["object"]):
                return arrived

    def time(self, act: Callable[[], object], shows: Callable[[Object], object], what: str) -> float:
        """Milliseconds from just before the act to the event that shows its result."""
        started = time.perf_counter()
        act()
        return (self.until(shows, what) - started) * 1000

    def _read(self) -> None:
        with contextlib.suppress(OSError, http.client.HTTPException):
            for line in self._response:
                if line.endswith(b"\n"):
                    self._lines.put((time.perf_counter(), line))
        self._lines.put((time.perf_counter(), b""))
