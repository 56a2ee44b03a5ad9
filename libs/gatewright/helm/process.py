"""Runs the helm program: with a deadline, and never past the life of its parent."""

import asyncio
import ctypes
import os
import re
import shutil
import signal
import sys
import tempfile
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatewright.helm.errors import HelmError, HelmMissing, HelmTimeout
from gatewright.helm.workspace import environment, workspace
from gatewright.model.redact import redact

MAX_RUNS = 2  # each takes about 70 MB
DEADLINE = 120.0
GRACE = 3.0  # between SIGTERM, on which Helm records the release as failed, and SIGKILL

_OLDEST = (3, 19)
_INSTALL_HELM = "Install Helm 3.19 or 4 (https://helm.sh/docs/intro/install/) and put it on PATH."
_LONGEST_CAUSE = 700
_PR_SET_PDEATHSIG, _PR_CAPBSET_READ, _PR_CAPBSET_DROP = 1, 23, 24
_CAP_DAC_OVERRIDE, _CAP_DAC_READ_SEARCH = 1, 2

_slots: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = weakref.WeakKeyDictionary()
_versions: dict[tuple[str, int], str] = {}


async def helm_version() -> str:
    """The version of the helm on PATH, such as v4.2.0. It is asked once for each file."""
    program = _program()
    key = (program, os.stat(program).st_mtime_ns)
    if key not in _versions:
        with workspace() as folder:
            try:
                output = await run(["version", "--template", "{{.Version}}"], folder, deadline=30)
            except (HelmMissing, HelmTimeout):
                raise
            except HelmError as error:
                raise HelmMissing(f"{program} does not work: {error.cause}", _INSTALL_HELM) from error
        found = re.match(r"v?((\d+)\.(\d+)(?:\.\d+)?)", output.strip())
        if found is None:
            raise HelmMissing(f"{program} does not report a Helm version", _INSTALL_HELM)
        if (int(found[2]), int(found[3])) < _OLDEST:
            raise HelmMissing(f"{program} is Helm {found[1]}, which is too old", _INSTALL_HELM)
        _versions[key] = f"v{found[1]}"
    return _versions[key]


async def run(
    arguments: Sequence[str],
    folder: Path,
    *,
    deadline: float | None = DEADLINE,
    variables: Mapping[str, str] | None = None,
) -> str:
    """Run Helm in a workspace and return what it printed. When this returns or raises, Helm has ended."""
    program = _program()
    # Files, not pipes: an orphaned Helm would die of SIGPIPE before it has recorded the release as failed.
    with tempfile.TemporaryFile(dir=folder) as output, tempfile.TemporaryFile(dir=folder) as errors:
        async with _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_RUNS)):
            try:
                process = await asyncio.create_subprocess_exec(
                    program,
                    *arguments,
                    stdin=asyncio.subprocess.DEVNULL,
                    stdout=output,
                    stderr=errors,
                    env=environment(folder) | dict(variables or {}),
                    cwd=folder,
                    start_new_session=True,
                    preexec_fn=_confinement(arguments[0]),
                )
            except OSError as error:
                raise HelmMissing(f"cannot start {program}: {error.strerror}", _INSTALL_HELM) from error
            try:
                async with asyncio.timeout(deadline):
                    code = await process.wait()
            except TimeoutError:
                raise HelmTimeout(
                    f"helm {arguments[0]} did not finish within {deadline:g} s",
                    "Check that the API server and its admission webhooks answer.",
                ) from None
            finally:
                await _stop(process)
        if code != 0:
            errors.seek(0)
            raise HelmError(f"helm {arguments[0]} failed: {_cause(errors.read().decode(errors='replace'), code)}")
        output.seek(0)
        return output.read().decode(errors="replace")


async def _stop(process: asyncio.subprocess.Process) -> None:
    """End Helm and wait for it, however often this task is cancelled meanwhile."""
    if process.returncode is not None:
        return
    _signal_group(process, signal.SIGTERM)
    kill = asyncio.get_running_loop().call_later(GRACE, _signal_group, process, signal.SIGKILL)
    cancelled = None
    while process.returncode is None:
        try:
            await process.wait()
        except asyncio.CancelledError as error:
            cancelled = error
    kill.cancel()
    if cancelled:
        raise cancelled


def _signal_group(process: asyncio.subprocess.Process, number: int) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)


def _confinement(verb: str) -> Callable[[], None] | None:
    """Has Linux send Helm SIGTERM when this process ends, even by SIGKILL, and hold even root to read-only folders."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()
    keeps_cache = verb in ("install", "upgrade", "uninstall") and prctl(_PR_CAPBSET_READ, _CAP_DAC_READ_SEARCH, 0, 0, 0)

    def in_child() -> None:
        if keeps_cache:  # it fails for any user but root, who alone needs it
            prctl(_PR_CAPBSET_DROP, _CAP_DAC_OVERRIDE, 0, 0, 0)
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
        if os.getppid() != parent:  # it ended before the request took effect
            os._exit(1)

    return in_child


def _program() -> str:
    program = shutil.which("helm")
    if program is None:
        raise HelmMissing("the program helm is not on PATH", _INSTALL_HELM)
    return os.path.abspath(program)


def _cause(errors: str, code: int) -> str:
    """Helm's own error as one line, without the warnings that come before it."""
    start = re.search(r"^Error: (?:(?:INSTALLATION|UPGRADE) FAILED: )?", errors, re.MULTILINE)
    text = (errors[start.end() :] if start else errors).replace("Use --debug flag to render out invalid YAML", "")
    line = "".join(char for char in redact(" ".join(text.split())) if char.isprintable())
    if len(line) > _LONGEST_CAUSE:  # Go wraps errors, so the root cause comes last
        line = f"{line[: _LONGEST_CAUSE // 2]} ... {line[-_LONGEST_CAUSE // 2 :]}"
    return line or (f"it was ended by signal {-code}" if code < 0 else f"it exited with status {code}")
