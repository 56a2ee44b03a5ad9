"""Runs the helm program: apart from the user's Helm state, with a deadline, and never past the life of its parent."""

import asyncio
import ctypes
import os
import re
import shutil
import signal
import sys
import tempfile
import time
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gatewright.model.errors import GatewrightError
from gatewright.model.redact import redact

MAX_RUNS = 2  # each takes about 70 MB
DEADLINE = 120.0
GRACE = 3.0  # between SIGTERM, on which Helm records the release as failed, and SIGKILL

_OLDEST = (3, 19)
_INSTALL_HELM = "Install Helm 3.19 or 4 (https://helm.sh/docs/intro/install/) and put it on PATH."
_PREFIX = "gatewright-helm-"
_ABANDONED_AFTER = 3600.0
_LONGEST_CAUSE = 700
_PR_SET_PDEATHSIG = 1
# Without the service host Helm cannot fall back to the cluster that this pod runs in.
_HIDDEN_VARIABLES = ("HELM_", "KUBECONFIG", "KUBERNETES_SERVICE_", "KUBERNETES_MASTER")

_slots: weakref.WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = weakref.WeakKeyDictionary()
_versions: dict[tuple[str, int], str] = {}


class HelmError(GatewrightError):
    """A Helm run failed."""


class HelmMissing(HelmError):
    """There is no usable helm program."""


class HelmTimeout(HelmError):
    """A Helm run was stopped at its deadline."""


@contextmanager
def workspace() -> Iterator[Path]:
    """A folder for one run that only this user can read. It is Helm's whole home."""
    try:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=_temporary_root()))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        raise HelmError(
            f"cannot write Helm's temporary files: {error.strerror}", "Set TMPDIR to a writable folder with free space."
        ) from error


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
                    env=_environment(folder) | dict(variables or {}),
                    cwd=folder,
                    start_new_session=True,
                    preexec_fn=_tie_to_parent(),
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


def _tie_to_parent() -> Callable[[], None] | None:
    """Have Linux send Helm SIGTERM when this process ends, even by SIGKILL."""
    if sys.platform != "linux":
        return None
    prctl, parent = ctypes.CDLL(None).prctl, os.getpid()

    def in_child() -> None:
        prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM), 0, 0, 0)
        if os.getppid() != parent:  # it ended before the request took effect
            os._exit(1)

    return in_child


def _program() -> str:
    program = shutil.which("helm")
    if program is None:
        raise HelmMissing("the program helm is not on PATH", _INSTALL_HELM)
    return os.path.abspath(program)


def _environment(folder: Path) -> dict[str, str]:
    """The rest is inherited, because credential plugins and proxies need it."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(_HIDDEN_VARIABLES)}
    # A run is too short to gain from collecting garbage early; the limit starts the collector when it matters.
    collector = {"GOGC": "400", "GOMEMLIMIT": "128MiB"}
    return (
        collector
        | inherited
        | {
            "HELM_CACHE_HOME": str(folder / "cache"),
            "HELM_CONFIG_HOME": str(folder / "config"),
            "HELM_DATA_HOME": str(folder),
            "KUBECACHEDIR": str(folder / "cache"),
            "KUBECONFIG": str(folder / "kubeconfig"),
            "TMPDIR": str(folder),
            "NO_COLOR": "1",
        }
    )


def _temporary_root() -> str:
    """Where workspaces go. Those that a killed process left there hold credentials, so they are removed."""
    try:
        root = tempfile.gettempdir()
    except FileNotFoundError:
        root = "/dev/shm"  # writable in a container whose root is not
    for old in Path(root).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            status = old.lstat()
            if status.st_uid == os.getuid() and time.time() - status.st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(old)
    return root


def _cause(errors: str, code: int) -> str:
    """Helm's own error as one line, without the warnings that come before it."""
    start = re.search(r"^Error: (?:(?:INSTALLATION|UPGRADE) FAILED: )?", errors, re.MULTILINE)
    text = (errors[start.end() :] if start else errors).replace("Use --debug flag to render out invalid YAML", "")
    line = "".join(char for char in redact(" ".join(text.split())) if char.isprintable())
    if len(line) > _LONGEST_CAUSE:  # Go wraps errors, so the root cause comes last
        line = f"{line[: _LONGEST_CAUSE // 2]} ... {line[-_LONGEST_CAUSE // 2 :]}"
    return line or (f"it was ended by signal {-code}" if code < 0 else f"it exited with status {code}")
