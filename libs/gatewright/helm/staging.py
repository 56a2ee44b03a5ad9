"""Writes to the chart store. An entry is built in a hidden folder and renamed, so it is either whole or absent."""

import errno
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatewright.helm.store import StoreError

_PREFIX = ".staging-"
_ABANDONED_AFTER = 24 * 3600.0


@contextmanager
def staged_entry(store: Path, version: str, *, replace: bool = False) -> Iterator[Path]:
    """An empty folder that becomes the store's entry if the block succeeds. Of two writers, the first to end wins."""
    try:
        store.mkdir(parents=True, exist_ok=True)
        _sweep(store)
        staging = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=store))
        try:
            entry = staging / version
            entry.mkdir()
            yield entry
            _make_durable(entry)
            _publish(entry, store / version, replace)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
    except OSError as error:
        raise StoreError(
            f"cannot write {version} to the chart store {store}: {error.strerror or error}",
            "Check its permissions and free space, or set GATEWRIGHT_CHARTS to another folder.",
        ) from error


def _make_durable(entry: Path) -> None:
    """Flush the files, and let any user read them: a store is often filled by one user and read by another."""
    for path in (entry, *entry.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())


def _publish(entry: Path, target: Path, replace: bool) -> None:
    displaced = entry.with_name("displaced")
    try:
        if replace:
            with suppress(FileNotFoundError):
                target.rename(displaced)
        entry.rename(target)
    except OSError as error:
        if error.errno not in (errno.ENOTEMPTY, errno.EEXIST):
            raise
    finally:
        if os.path.lexists(displaced) and not os.path.lexists(target):
            displaced.rename(target)


def _sweep(store: Path) -> None:
    """Remove what a killed writer left behind."""
    for old in store.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - old.lstat().st_mtime > _ABANDONED_AFTER:
                shutil.rmtree(old)
