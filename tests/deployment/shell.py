"""Running commands and waiting, with failures that show what happened."""

import os
import subprocess
import time

from gatewright.sandbox.api import ApiError


def run(*command, stdin=None, env=None, cwd=None, check=True, timeout=600):
    """The command's output. With `check=False`, the finished process."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin or "", env=os.environ | (env or {}), cwd=cwd, capture_output=True, text=True, timeout=timeout
    )
    if not check:
        return done
    assert done.returncode == 0, f"{' '.join(words)} exited with {done.returncode}:\n{done.stdout}\n{done.stderr}"
    return done.stdout


def until(what, probe, timeout=240):
    """The first true value of `probe`. A server that is not there yet counts as false."""
    deadline, last = time.monotonic() + timeout, None
    while time.monotonic() < deadline:
        try:
            if last := probe():
                return last
        except (OSError, ApiError) as error:
            last = error
        time.sleep(0.5)
    raise AssertionError(f"waited {timeout} s for {what}; last saw {last!r}")
