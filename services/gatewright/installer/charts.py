"""The chart store as the installer reads it, shared by all clusters."""

import asyncio
from pathlib import Path

from gatewright.helm.store import Chart, ChartStore
from gatewright.installer.decide.facts import ChartFacts


class ChartReader:
    def __init__(self, folder: Path) -> None:
        self.store = ChartStore(folder)
        self._read: dict[str, tuple[Chart, ChartFacts]] = {}
        self._reading = asyncio.Lock()

    async def facts(self, version: str) -> ChartFacts:
        """Raises `StoreError`. Parsing takes a while, so it is done once and off the event loop."""
        chart = self.store.chart(version)
        async with self._reading:
            if version not in self._read or self._read[version][0] is not chart:
                await asyncio.to_thread(chart.check)
                self._read[version] = chart, ChartFacts(version, chart.sample, chart.defaults(), chart.crd_summaries())
        return self._read[version][1]
