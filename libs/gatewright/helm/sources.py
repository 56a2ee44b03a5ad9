"""Where charts come from: a Helm repository, an OCI registry or a folder."""

import asyncio
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Protocol
from urllib.parse import unquote, urlsplit

from gatewright.helm.download import download, is_loopback
from gatewright.helm.errors import HelmError, HelmMissing, PullError
from gatewright.helm.inputs import write_private
from gatewright.helm.process import helm_version
from gatewright.helm.store import DAMAGE, ChartStore, chart_version, find_chart, read_mapping, yaml_files
from gatewright.model.formats.yamltext import load_one
from gatewright.model.istio.versions import is_exact, listing, minor, newest_match
from gatewright.model.objects import Json

_NO_TLS = re.compile("HTTP response to HTTPS client|does not look like a TLS handshake")  # Go's words
_CHARTS = ("istiod", "base")
_CHECK_SOURCE = "Check the address and the network, or name another source with --from."

# What is being done, the bytes received so far, and the bytes expected if that is known.
Progress = Callable[[str, int, int | None], None]


class Source(Protocol):
    async def resolve(self, asked: str) -> str:
        """The exact version that the source has for a version or an alias."""

    async def fetch(self, version: str, entry: Path) -> None:
        """Put the charts of the version just resolved into `entry`."""


def open_source(address: str, scratch: Path, progress: Progress, *, plain_http: bool) -> Source:
    try:
        parts = urlsplit(address)
        valid = bool(parts.hostname) and parts.port != 0
    except ValueError:
        raise PullError("the chart source is not a valid address", _CHECK_SOURCE) from None
    if address and "://" not in address:
        return Folder(Path(address).expanduser(), progress)
    if parts.scheme == "file":
        return Folder(Path(unquote(parts.path)), progress)
    if valid and parts.scheme in ("http", "https"):
        return Repository(address, scratch, progress, plain_http=plain_http)
    if valid and parts.scheme == "oci":
        if "@" in parts.netloc:
            raise PullError("an OCI address cannot hold credentials", "Log in with `helm registry login` instead.")
        return Registry(address, scratch, progress, plain_http=plain_http)
    raise PullError(
        f"{shown(address)[:200]!r} is not a chart source",
        "Give a Helm repository (https://...), an OCI registry (oci://...) or a folder.",
    )


def shown(address: str) -> str:
    """An address for a message: without credentials, which may also be a lone token or a signed query."""
    if "://" not in address:
        return re.sub(r"^[^/@]*:.*@", "", address)
    return re.sub(r"(?<=://).*@", "", address).partition("?")[0]


def _choose(asked: str, available: Sequence[str], where: str) -> str:
    if found := newest_match(asked, available):
        return found
    nearby = [version for version in available if is_exact(version) and minor(version) == minor(asked)]
    known = listing(nearby or available)
    raise PullError(f"{where} has no Istio {asked}", f"Choose one of: {known}." if known else _CHECK_SOURCE)


class _Remote:
    """A source that Helm reads, with `scratch` for its workspace."""

    _remedy: str

    def __init__(self, address: str, scratch: Path, progress: Progress, *, plain_http: bool) -> None:
        self._address = shown(address).partition("#")[0].rstrip("/")
        self._scratch, self._progress, self._plain_http = scratch, progress, plain_http

    async def _helm(self, what: str, result: str, *arguments: str) -> Path:
        self._progress(f"Downloading {what}", 0, None)
        try:
            return await download(arguments, self._scratch, result, self._address, plain_http=self._plain_http)
        except HelmMissing:
            raise
        except HelmError as error:
            why = error.cause.removeprefix(f"helm {arguments[0]} failed: ")
            raise PullError(f"cannot pull {what} from {self._address}: {why}", self._remedy) from error

    async def _pull(self, what: str, chart: str, constraint: str, *flags: str) -> Path:
        folder = Path(tempfile.mkdtemp(dir=self._scratch)).name
        flags += (f"--destination={folder}", f"--version={constraint}")
        return await self._helm(what, f"{folder}/*", "pull", *flags, "--", chart)


class Repository(_Remote):
    """A Helm repository. Credentials in its address go to that host alone, and never on a command line."""

    _remedy = f"{_CHECK_SOURCE} Give credentials as in https://USER:PASSWORD@host/path."

    def __init__(self, address: str, scratch: Path, progress: Progress, *, plain_http: bool) -> None:
        super().__init__(address, scratch, progress, plain_http=plain_http)
        parts = urlsplit(address)
        login = {"username": unquote(parts.username or ""), "password": unquote(parts.password or "")}
        # Helm ignores a login that has no password, unless the login is part of the address.
        url = self._address if parts.password else parts._replace(query="", fragment="").geturl()
        self._index = scratch / "cache/repository/source-index.yaml"
        self._listed: dict[str, dict[str, Json]] = {}
        for folder in (self._index.parent, scratch / "config"):
            folder.mkdir(parents=True)
        write_private(scratch / "config/repositories.yaml", {"repositories": [{"name": "source", "url": url} | login]})

    async def resolve(self, asked: str) -> str:
        strict = ["--fail-on-repo-update-fail"] if (await helm_version()).startswith("v3.") else []
        await self._helm("the index", f"cache/repository/{self._index.name}", "repo", "update", *strict)
        try:
            entries = (await asyncio.to_thread(load_one, self._index.read_bytes()))["entries"]
            self._listed = {name: {chart_version(item): item for item in entries.get(name) or []} for name in _CHARTS}
        except DAMAGE as error:
            raise PullError(f"{self._address} has no index of a Helm repository", _CHECK_SOURCE) from error
        return _choose(asked, list(self._listed["istiod"]), self._address)

    async def fetch(self, version: str, entry: Path) -> None:
        for name in _CHARTS:
            if version not in self._listed[name]:
                raise PullError(f"{self._address} has no {name} chart for {version}", "Mirror both istiod and base.")
            archive = await self._pull(f"{name} {version}", f"source/{name}", version[1:])
            # Helm does not check the digest: see test_helm_alone_checks_neither_digest_nor_size.
            digest = str(self._listed[name][version].get("digest") or "").removeprefix("sha256:").lower()
            if digest and hashlib.sha256(archive.read_bytes()).hexdigest() != digest:
                raise PullError(
                    f"the {name} chart {version} does not match the digest in the index of {self._address}",
                    "Try again. If it happens again, the repository or a proxy on the way is at fault.",
                )
            shutil.move(archive, entry / f"{name}.tgz")

    async def file(self, path: str, what: str) -> bytes:
        """Downloads any file below the address. Helm fetches whatever an index lists, so this writes such an index."""
        listed = {"name": "file", "version": "1.0.0", "urls": [path]}
        write_private(self._index, {"apiVersion": "v1", "entries": {"file": [listed]}})
        return (await self._pull(what, "source/file", "1.0.0")).read_bytes()


class Registry(_Remote):
    """An OCI registry, read with the user's `helm registry login` or Docker credentials."""

    _remedy = (
        "Check the address and the version. A private registry needs `helm registry login`, "
        "and one without TLS needs --plain-http."
    )

    async def resolve(self, asked: str) -> str:
        constraint = asked[1:] if is_exact(asked) else "~{}.{}.0".format(*minor(asked))
        self._istiod = await self._chart("istiod", asked, constraint)
        try:
            return _choose(asked, [chart_version(read_mapping(self._istiod, "Chart.yaml"))], self._address)
        except DAMAGE as error:
            raise PullError(f"{self._address}/istiod is not a Helm chart: {error}", _CHECK_SOURCE) from error

    async def fetch(self, version: str, entry: Path) -> None:
        shutil.move(await self._chart("base", version, version[1:]), entry / "base.tgz")
        shutil.move(self._istiod, entry / "istiod.tgz")

    async def _chart(self, name: str, version: str, constraint: str) -> Path:
        pull = partial(self._pull, f"{name} {version}", f"{self._address}/{name}", constraint)
        try:
            return await pull(f"--plain-http={self._plain_http}")
        except PullError as error:
            if _NO_TLS.search(error.cause) and is_loopback(self._address):
                return await pull("--plain-http")
            raise


class Folder:
    """Another store, one of its entries, archives as `helm pull` names them, or an unpacked Istio release."""

    def __init__(self, folder: Path, progress: Progress) -> None:
        self._folder = folder
        self._progress = progress
        self._found: dict[str, tuple[Path, Path]] = {}  # the istiod chart, and the folder where its CRDs are

    async def resolve(self, asked: str) -> str:
        folder = self._folder
        if not os.path.isdir(folder):
            raise PullError(
                f"the chart source {shown(str(folder))} is not a folder",
                "Give a folder, or start an address with https:// or oci://.",
            )
        release = folder / "manifests" / "charts"
        for chart, home in (
            (folder / "istiod", folder),
            (folder / "istiod.tgz", folder),
            (release / "istio-control" / "istio-discovery", release),
        ):
            with suppress(*DAMAGE):
                self._found[chart_version(read_mapping(chart, "Chart.yaml"))] = (chart, home)
        for chart in folder.glob("istiod-*.tgz"):
            self._found["v" + re.sub(r"^istiod-|\.tgz$", "", chart.name)] = (chart, folder)
        for version in ChartStore(folder).versions():
            if stored := find_chart(folder / version, "istiod", version):
                self._found[version] = (stored, folder / version)
        return _choose(asked, list(self._found), str(folder))

    async def fetch(self, version: str, entry: Path) -> None:
        self._progress(f"Copying {version}", 0, None)
        istiod, home = self._found[version]
        try:
            for name, chart in (("istiod", istiod), ("base", find_chart(home, "base", version))):
                if chart and chart.is_dir():
                    shutil.copytree(chart, entry / name, copy_function=shutil.copyfile)
                elif chart:
                    shutil.copyfile(chart, entry / f"{name}.tgz")
            for crd in yaml_files(home / "crds"):
                (entry / "crds").mkdir(exist_ok=True)
                shutil.copyfile(crd, entry / "crds" / crd.name)
        except OSError as error:
            raise PullError(
                f"cannot copy {version} from {self._folder}: {str(error)[:300]}",
                "Check that the source is readable and that the store has space.",
            ) from error
