"""Which chart the sandbox installs: Istio's if it is at hand or quick to pull, else the sample."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from gatewright.helm.pull import pull
from gatewright.helm.store import ChartStore
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import for_a_new_install, is_exact, newest_match, normalize
from gatewright.model.settings import Settings
from gatewright.sandbox.sample import write_sample_store

PULL_SECONDS = 10


@dataclass(frozen=True)
class ChartChoice:
    store: Path
    version: str
    why_sample: str = ""  # empty for Istio's own chart


def choose_chart(settings: Settings, scratch: Path) -> ChartChoice:
    """The sample goes into `scratch`: in the user's store, a later `serve` would install it."""
    store = ChartStore(settings.charts)
    asked = normalize(for_a_new_install(settings.istio_version, store.versions()))
    if version := newest_match(asked, store.versions()):
        why = f"the chart store {store.folder} holds the sample" if store.chart(version).sample else ""
        return ChartChoice(store.folder, version, why)
    why = f"the chart store has no Istio {asked}, and GATEWRIGHT_CHART_PULL is never"
    if settings.chart_pull == "missing":
        try:
            source, plain_http = settings.chart_source, settings.chart_plain_http
            pulled = asyncio.run(pull(asked, store, source, timeout=PULL_SECONDS, plain_http=plain_http))
            return ChartChoice(store.folder, pulled.version)
        except GatewrightError as error:
            why = f"the chart store has no Istio {asked}, and it could not be pulled ({error.cause})"
    version = asked if is_exact(asked) else asked.removesuffix("-latest") + ".0"
    return ChartChoice(write_sample_store(scratch, [version]), version, why)
