"""Fills the chart store. An entry appears only after all of it has arrived and been read back."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from gatewright.helm.sources import Progress, PullError, open_source, shown
from gatewright.helm.staging import staged_entry
from gatewright.helm.store import Chart, ChartStore, DamagedEntry, StoreError
from gatewright.helm.workspace import workspace
from gatewright.model.versions import is_exact, normalize

__all__ = ["Progress", "PullError", "Pulled", "pull"]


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
