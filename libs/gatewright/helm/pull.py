"""Fills the chart store. An entry appears only after all of it has arrived and been read back."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from gatewright.helm.download import MAX_DOWNLOAD_BYTES
from gatewright.helm.errors import PullError
from gatewright.helm.sources import Progress, Repository, open_source, shown
from gatewright.helm.staging import staged_entry
from gatewright.helm.store import Chart, ChartStore, DamagedEntry, GatewayApiBundle, StoreError, yaml_files
from gatewright.helm.workspace import workspace
from gatewright.model.formats.gateway_api import RELEASE_FILE, VERSION_TO_PULL
from gatewright.model.istio.versions import is_exact, normalize

__all__ = ["Progress", "PullError", "Pulled", "pull", "pull_gateway_api"]


@dataclass(frozen=True)
class Pulled:
    chart: Chart
    fetched: bool  # False if the store had it already

    @property
    def version(self) -> str:
        return self.chart.version


async def pull(
    asked: str,
    store: ChartStore,
    source: str,
    *,
    timeout: float = 300.0,
    progress: Progress = lambda step, done, total: None,
    force: bool = False,
    plain_http: bool = False,
) -> Pulled:
    """Put istiod and the Istio CRDs of a version into the store. An alias means the source's newest of that minor.

    A sound entry is kept unless `force` is set, and for an exact version the source is then not contacted.
    A damaged entry or the sample is replaced.
    """
    asked = normalize(asked)
    if is_exact(asked) and not force and (chart := await asyncio.to_thread(_sound, store, asked)):
        return Pulled(chart, fetched=False)
    try:
        async with asyncio.timeout(timeout):
            with workspace() as scratch:
                origin = open_source(source.strip(), scratch, progress, plain_http=plain_http)
                version = await origin.resolve(asked)
                occupied = (store.folder / version).exists()
                if occupied and not force and (chart := await asyncio.to_thread(_sound, store, version)):
                    return Pulled(chart, fetched=False)
                with staged_entry(store.folder, version, replace=occupied) as entry:
                    await origin.fetch(version, entry)
                    progress(f"Checking {version}", 0, None)
                    await asyncio.to_thread(_check, entry, version, source)
    except TimeoutError:
        raise PullError(
            f"pulling Istio {asked} from {shown(source)} took more than {timeout:g} s",
            "Check the network, or run `gatewright charts pull` with a longer --timeout or with --from a mirror.",
        ) from None
    return Pulled(store.chart(version), fetched=True)


async def pull_gateway_api(
    asked: str, store: ChartStore, source: str, *, timeout: float, progress: Progress, plain_http: bool
) -> GatewayApiBundle:
    """`source` is where the releases are, or a file or folder with that one's CRDs. An entry is replaced."""
    if not is_exact(version := "v" + asked.strip().removeprefix("v")):
        raise PullError(f"{asked[:64]!r} is not a release of the Gateway API", f"Write one such as {VERSION_TO_PULL}.")
    try:
        async with asyncio.timeout(timeout):
            files = await _release_files(source.strip(), version, progress, plain_http=plain_http)
        with staged_entry(store.gateway_api_folder, version, replace=True) as entry:
            for name, body in files.items():
                (entry / name).write_bytes(body)
            await asyncio.to_thread(GatewayApiBundle(entry, version).crd_summaries)
    except DamagedEntry as error:
        cause = f"Gateway API {version} from {shown(source)} cannot be used: {error.why}"
        raise PullError(cause, f"The source needs that release's {RELEASE_FILE}.") from error
    except TimeoutError:
        cause = f"pulling Gateway API {version} from {shown(source)} took more than {timeout:g} s"
        raise PullError(cause, "Check the network, or name a mirror or a file with --from.") from None
    return store.gateway_api(version)


async def _release_files(source: str, version: str, progress: Progress, *, plain_http: bool) -> dict[str, bytes]:
    if source.startswith(("http://", "https://")):
        with workspace() as scratch:
            releases = Repository(source, scratch, progress, plain_http=plain_http)
            return {RELEASE_FILE: await releases.file(f"{version}/{RELEASE_FILE}", f"Gateway API {version}")}
    path = Path(source).expanduser()
    try:
        files = {each.name: each for each in yaml_files(path)} if path.is_dir() else {RELEASE_FILE: path}
        if sum(each.stat().st_size for each in files.values()) > MAX_DOWNLOAD_BYTES:
            raise PullError(f"{path} is larger than {MAX_DOWNLOAD_BYTES >> 20} MiB", f"Name just {RELEASE_FILE}.")
        return {name: each.read_bytes() for name, each in files.items()}
    except OSError as error:
        raise PullError(
            f"cannot read {shown(source)}: {error.strerror}", "Give a file, a folder or an address."
        ) from None


def _sound(store: ChartStore, version: str) -> Chart | None:
    try:
        chart = store.chart(version)
        chart.check()
    except StoreError:
        return None
    return None if chart.sample else chart


def _check(entry: Path, version: str, source: str) -> None:
    try:
        Chart(entry, version).check()
    except DamagedEntry as error:
        raise PullError(
            f"Istio {version} from {shown(source)} cannot be used: {error.why}",
            "The source needs the istiod chart and the base chart of that version.",
        ) from error
