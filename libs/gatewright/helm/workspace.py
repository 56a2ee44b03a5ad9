"""The private folder of one Helm run, and the environment that keeps Helm inside it."""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatewright.helm.errors import HelmError

KUBECONFIG = "kubeconfig"

_PREFIX = "gatewright-helm-"
_ABANDONED_AFTER = 3600.0
# Without the service host Helm cannot fall back to the cluster that this pod runs in.
_HIDDEN_VARIABLES = ("HELM_", "KUBECONFIG", "KUBERNETES_SERVICE_", "KUBERNETES_MASTER")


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


def environment(folder: Path) -> dict[str, str]:
    """Confines Helm's state to the folder. Other variables are inherited, because pulls need proxies and CAs."""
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
            "KUBECONFIG": str(folder / KUBECONFIG),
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
                shutil.rmtree(old, ignore_errors=True)
    return root
