"""A cluster's schema file on disk: replaced in one step, and only when its bytes change."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import BinaryIO, NamedTuple

from gatewright.model.errors import GatewrightError
from gatewright.model.messages.schema_file import etag_of

_MAX_NAME_BYTES = 255


class Stored(NamedTuple):
    etag: str
    size: int


class SchemaFile:
    """Its methods block, so call them in a thread."""

    def __init__(self, directory: Path, cluster: str, mode: int = 0o644) -> None:
        if cluster in ("", ".", "..") or "/" in cluster or "\0" in cluster or len(cluster.encode()) > _MAX_NAME_BYTES:
            raise GatewrightError(f"the cluster name {cluster!r} cannot be a file name", "Give it a name without `/`.")
        self.path, self._mode = directory / cluster, mode
        self._partial_prefix = f".{hashlib.sha256(cluster.encode()).hexdigest()[:12]}.partial-"
        self._hashed: tuple[tuple[int, ...], Stored] | None = None

    def read(self, offset: int = 0, length: int = 0) -> tuple[Stored, bytes] | None:
        """A part of the file and the ETag of the very version that it came from. None if there is no file."""
        try:
            with self.path.open("rb") as file:
                stored = self._identify(file)
                file.seek(min(offset, stored.size))
                return stored, file.read(length)
        except FileNotFoundError:
            return None

    def stored(self) -> Stored | None:
        found = self.read()
        return found[0] if found else None

    def write_if_changed(self, render: Callable[[], Iterable[bytes]], check: Callable[[], None]) -> tuple[Stored, bool]:
        """`check` runs just before the file is replaced, and raises to prevent that."""
        sha256, size = hashlib.sha256(), 0
        for piece in render():
            sha256.update(piece)
            size += len(piece)
        wanted = Stored(etag_of(sha256), size)
        if wanted == self.stored():
            return wanted, False
        self.path.parent.mkdir(parents=True, exist_ok=True)
        for left_by_a_crash in self.path.parent.glob(f"{self._partial_prefix}*"):
            left_by_a_crash.unlink(missing_ok=True)
        descriptor, partial = tempfile.mkstemp(dir=self.path.parent, prefix=self._partial_prefix)
        try:
            with open(descriptor, "wb") as file:
                file.writelines(render())
                file.flush()
                os.fchmod(descriptor, self._mode)
                os.fsync(descriptor)
            check()
            os.replace(partial, self.path)
        finally:
            Path(partial).unlink(missing_ok=True)
        return wanted, True

    def _identify(self, file: BinaryIO) -> Stored:
        status = os.fstat(file.fileno())
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        hashed = self._hashed
        if hashed is None or hashed[0] != stamp:
            sha256 = hashlib.sha256()
            while block := file.read(1 << 18):
                sha256.update(block)
            hashed = self._hashed = stamp, Stored(etag_of(sha256), status.st_size)
        return hashed[1]
