"""Loopback ports for the sandbox's servers."""

import contextlib
import random
import socket
import threading
from collections.abc import Iterator

from gatewright.sandbox.processes import StartError

_BLOCK = 100
# Below the kernel's range for outgoing connections, which could take a port between our choice and the server's bind.
_BLOCKS = range(15000, 32000, _BLOCK)


def _reserved() -> Iterator[int]:
    """A port is unbound before its server starts and while it restarts, so each process draws from its own blocks."""
    for first in random.SystemRandom().sample(_BLOCKS, len(_BLOCKS)):
        with socket.socket(socket.AF_UNIX) as claim, contextlib.suppress(OSError):
            claim.bind(f"\0gatewright-ports-{first}")
            claim.detach()  # The kernel frees this name when the process ends.
            yield from range(first, first + _BLOCK)


_ports, _lock = _reserved(), threading.Lock()


def free_port() -> int:
    """A loopback port that nothing listens on, and that no running process has been handed before."""
    with _lock:
        for port in _ports:
            with socket.socket() as probe, contextlib.suppress(OSError):
                probe.bind(("127.0.0.1", port))
                return port
    raise StartError(f"no loopback port from {_BLOCKS.start} to {_BLOCKS.stop} is free", "Stop other sandboxes.")
