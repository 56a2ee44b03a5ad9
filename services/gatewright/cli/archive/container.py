"""The bundle's file: a gzipped tar of JSON files. It is read in memory and never unpacked to disk."""

import gzip
import io
import os
import tarfile
import tempfile
import time
import zlib
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import orjson

from gatewright.model.errors import GatewrightError
from gatewright.model.objects import dig

FORMAT = 2
MANIFEST = "manifest.json"
MAX_BYTES = 128 << 20  # unpacked

_FOLDER = "gatewright-bundle/"
_MAX_MEMBERS = 100


class BundleError(GatewrightError):
    pass


def damaged(path: Path, why: str) -> BundleError:
    return BundleError(
        f"{path} is not an intact bundle: {why}", "Copy it again, or make a new one with `gatewright bundle`."
    )


def write(path: Path, files: Mapping[str, Any]) -> None:
    """The file appears whole or not at all, and only its owner can read it."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".gatewright-") as folder:
            partial = Path(folder) / "bundle"
            partial.touch(mode=0o600)
            with tarfile.open(partial, "w:gz", compresslevel=6) as archive:
                for name, content in files.items():
                    body = orjson.dumps(content, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE)
                    member = tarfile.TarInfo(_FOLDER + name)
                    member.size, member.mtime, member.mode = len(body), int(time.time()), 0o600
                    archive.addfile(member, io.BytesIO(body))
            os.replace(partial, path)
    except OSError as error:
        raise BundleError(f"cannot write {path}: {error.strerror}", "Name a file in a writable folder.") from None


def read(path: Path, *names: str) -> dict[str, Any]:
    """The manifest, and those of the named files that the bundle has."""
    found = {}
    try:
        with tarfile.open(fileobj=io.BytesIO(_unpacked(path)), mode="r:") as archive:
            for member in islice(archive, _MAX_MEMBERS):
                name = member.name.removeprefix("./").removeprefix(_FOLDER)
                if name in (MANIFEST, *names) and member.isreg() and not member.issparse():
                    found[name] = (archive.extractfile(member) or io.BytesIO()).read()
    except (tarfile.TarError, ValueError, OverflowError):
        raise damaged(path, "it holds no readable tar archive") from None
    if MANIFEST not in found:
        raise damaged(path, f"it has no {MANIFEST}")
    _check_format(path, _parse(path, MANIFEST, found[MANIFEST]))
    return {name: _parse(path, name, body) for name, body in found.items()}


def _unpacked(path: Path) -> bytes:
    """Reading to the end has gzip verify its checksum."""
    try:
        with gzip.open(path) as file:
            body = file.read(MAX_BYTES + 1)
    except (gzip.BadGzipFile, zlib.error):
        raise damaged(path, "it is not gzip, or its content has changed") from None
    except EOFError:
        raise damaged(path, "it is cut short") from None
    except OSError as error:
        raise BundleError(
            f"cannot read {path}: {error.strerror}", "Name the file that `gatewright bundle` made."
        ) from None
    if len(body) > MAX_BYTES:
        raise BundleError(
            f"{path} unpacks to more than the limit of {MAX_BYTES >> 20} MiB",
            "Check that `gatewright bundle` made it, or run `gatewright plan` against the cluster.",
        )
    return body


def _parse(path: Path, name: str, body: bytes) -> Any:
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        raise damaged(path, f"its {name} is not JSON") from None


def _check_format(path: Path, manifest: Any) -> None:
    number = dig(manifest, "format")
    if not isinstance(number, int) or number < 1:
        raise damaged(path, f"its {MANIFEST} names no format")
    if number > FORMAT:
        maker = str(dig(manifest, "gatewright", default="a newer version"))[:40]
        raise BundleError(
            f"{path} has format {number}, and this `gatewright` reads up to format {FORMAT}",
            f"Use the version that made it: {maker}.",
        )
