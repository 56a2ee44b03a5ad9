"""Runs the helm program: with a deadline, and never past the life of its parent."""

import asyncio
import ctypes
import os
import re
import resource
import shutil
import signal
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gatewright.helm.errors import HelmError, HelmMissing, HelmTimeout
from gatewright.helm.workspace import environment, workspace
from gatewright.model.privacy.redact import redact

DEADLINE = 120.0
GRACE = 3.0  # between SIGTERM, on which Helm records the release as failed, and SIGKILL

_OLDEST = (3, 19)
_INSTALL_HELM = "Install Helm 3.19 or 4 (https://helm.sh/docs/intro/install/) and put it on PATH."
_LONGEST_CAUSE = 700
_PR_SET_PDEATHSIG = 1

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
    leading: Callable[[], bool] = lambda: True,
    memory: int = 0,
) -> str:
    """Run Helm in a workspace and return what it printed. When this returns or raises, Helm has ended.

    A Helm that is stopped gets a grace period only while `leading` is true, because the next leader may start its
    own Helm. On Linux, `memory` limits the bytes that it may use.
    """
    program = _program()
    with tempfile.TemporaryFile(dir=folder) as output, tempfile.TemporaryFile(dir=folder) as errors:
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
                preexec_fn=_confined(memory),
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
            await _stop(process, leading)
        output.seek(0)
        errors.seek(0)
        printed, said = (file.read().decode(errors="replace") for file in (output, errors))
        if code != 0:
            if arguments[0] == "repo" and "\n\t" in printed:  # it prints the cause among its progress
                said = printed.partition("\n\t")[2]
            raise HelmError(f"helm {arguments[0]} failed: {_cause(said, code)}")
        return printed


async def _stop(process: asyncio.subprocess.Process, leading: Callable[[], bool]) -> None:
    """End Helm and wait for it, however often this task is cancelled meanwhile."""
    _signal_group(process, signal.SIGTERM)
    kill_at, cancelled = time.monotonic() + GRACE, None
    while process.returncode is None:
        if not leading() or time.monotonic() > kill_at:
            _signal_group(process, signal.SIGKILL)
        try:
            await asyncio.sleep(0.01)
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled


def _signal_group(process: asyncio.subprocess.Process, number: int) -> None:
    if process.returncode is None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)


def _confined(memory: int) -> Callable[[], None] | None:
    """Has Linux kill Helm when this process ends. It gets no grace period, since nobody could enforce one."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGKILL), 0, 0, 0)
        if os.getppid() != parent:  # it ended before the request took effect
            os._exit(1)
        if memory:
            resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))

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
