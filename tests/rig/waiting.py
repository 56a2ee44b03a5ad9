"""Waiting for conditions, with failures that say what was awaited and what was last seen."""

import inspect
import os
import time

from gatewright.sandbox.api import ApiError

TIMEOUT = float(os.environ.get("GATEWRIGHT_TEST_TIMEOUT", "90"))

# What looking at an object that is not there yet, or at a server that is not back yet, raises.
_NOT_YET = (AssertionError, LookupError, TypeError, OSError, ApiError)


def wait_for(predicate, what=None, *, timeout=TIMEOUT, explain=None, interval=0.2):
    """Return the predicate's first true value. `explain()` adds context to a failure."""
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, min(0.02, interval)
    while True:
        error = None
        try:
            if value := predicate():
                return value
            last = f"it last returned {value!r}"
        except _NOT_YET as raised:
            error, last = raised, f"it last raised {raised!r}"
        if time.monotonic() > deadline:
            context = f"\n{explain()}" if explain else ""
            raise AssertionError(f"waited {timeout:g} s for {what or _source(predicate)}; {last}{context}") from error
        time.sleep(pause)
        pause = min(pause * 1.5, interval)


def stays(predicate, seconds=1.5, what=None):
    """Fail if the predicate is false at any look during the period. For showing that something does not happen."""
    __tracebackhide__ = True
    deadline = time.monotonic() + seconds
    while True:
        if not (value := predicate()):
            raise AssertionError(f"{what or _source(predicate)} stopped holding; it returned {value!r}")
        if time.monotonic() > deadline:
            return
        time.sleep(0.1)


def _source(predicate):
    try:
        return "`" + " ".join(inspect.getsource(predicate).split())[:300] + "`"
    except (OSError, TypeError):
        return repr(predicate)
