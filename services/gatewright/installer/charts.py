"""The chart store as the installer reads it, shared by all clusters."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from gatewright.helm.store import Chart, ChartStore
from gatewright.model.istio.release import CrdSummary
from gatewright.model.objects import Json


@dataclass(frozen=True)
class ChartSummary:
    version: str
    sample: bool = False
    defaults: Json = field(default_factory=dict, repr=False)
    crds: tuple[CrdSummary, ...] = ()


class ChartReader:
    def __init__(self, folder: Path) -> None:
        self.store = ChartStore(folder)
        self._read: dict[str, tuple[Chart, ChartSummary]] = {}
        self._reading = asyncio.Lock()

    async def summary(self, version: str) -> ChartSummary:
        """Raises `StoreError`. Parsing takes a while, so it is done once and off the event loop."""
        chart = self.store.chart(version)
        async with self._reading:
            if version not in self._read or self._read[version][0] is not chart:
                await asyncio.to_thread(chart.check)
                self._read[version] = (
                    chart,
                    ChartSummary(version, chart.sample, chart.defaults(), chart.crd_summaries()),
                )
        return self._read[version][1]

    async def gateway_api(self) -> ChartSummary | None:
        """The newest Gateway API bundle in the store. Raises `StoreError`."""
        if not (versions := self.store.gateway_api_versions()):
            return None
        bundle = self.store.gateway_api(versions[-1])
        async with self._reading:
            return ChartSummary(bundle.version, crds=await asyncio.to_thread(bundle.crd_summaries))
