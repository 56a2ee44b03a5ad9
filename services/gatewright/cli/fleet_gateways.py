"""The Gateways of one cluster or of the fleet, read from each API server."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncGenerator
from dataclasses import replace
from typing import NoReturn

from gatewright.cli.clients.site import Site, enter, hide_values_of
from gatewright.cli.selection import Selection
from gatewright.health.board import Board
from gatewright.health.reading import Reader
from gatewright.kube.errors import Forbidden
from gatewright.model.errors import GatewrightError
from gatewright.model.fields import CamelModel
from gatewright.model.messages.health import GatewayHealth
from gatewright.model.objects import Json, name_of
from gatewright.model.privacy.redact import redact
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.model.tasks import stop, wait_up_to
from gatewright.runtime.hosted import secret_name

_CLUSTER_SECONDS = 60
_RETRY_SECONDS = 5
_GATHER_SECONDS = 0.2


class FleetGateway(GatewayHealth):
    cluster: str


class Listing(CamelModel):
    items: list[FleetGateway]
    unknown: list[str]


class ClusterGateways(CamelModel):
    cluster: str
    counts: dict[str, int] | None  # by state; null if the cluster cannot be read
    problem: str  # the worst


class ClusterListing(Listing):
    clusters: list[ClusterGateways]


class FleetGateways:
    def __init__(self, sites: list[Site], *, by_cluster: bool = False) -> None:
        self._sites, self._by_cluster = sites, by_cluster
        self._known: dict[str, Board | GatewrightError] = {}
        self._changed = asyncio.Event()

    @classmethod
    async def of(cls, home: Site, *, whole_fleet: bool) -> "FleetGateways":
        installations: list[Json] = []
        try:
            if whole_fleet:
                installations = await home.management.list_all(INSTALLATION.ref())
            elif own := await home.management.get(INSTALLATION.ref(home.name)):
                installations = [own]
        except Forbidden:
            if whole_fleet:
                home.notes.append("You may not list Installations, so no hosted cluster is shown.")
        hide_values_of(home, installations)
        names = sorted({name_of(each) for each in installations if secret_name(each)} - {home.name})
        return cls([home, *(replace(home, name=name) for name in names)])

    @classmethod
    async def chosen_by(cls, home: Site, selection: Selection) -> "FleetGateways":
        chosen = await selection.read(home.management)
        hide_values_of(home, [each.installation for each in chosen])
        return cls([replace(home, name=each.name) for each in chosen], by_cluster=True)

    async def listings(self, *, watch: bool) -> AsyncGenerator[Listing, None]:
        """Yields the listing now, and with `watch` after each change.

        It raises if no cluster can be read at first, unless each cluster has its own line to say so.
        """
        tasks = [asyncio.create_task(self._keep(site, watch=watch)) for site in self._sites]
        try:
            while len(self._known) < len(self._sites):
                await wait_up_to(self._changed, 1)
                self._changed.clear()
                for task in filter(asyncio.Task.done, tasks):
                    task.result()
            if not self._by_cluster and not any(isinstance(each, Board) for each in self._known.values()):
                raise next(each for each in self._known.values() if isinstance(each, GatewrightError))
            yield self._listing()
            while watch:
                await wait_up_to(self._changed, _RETRY_SECONDS)
                await asyncio.sleep(_GATHER_SECONDS)
                self._changed.clear()
                yield self._listing()
        finally:
            await stop(tasks)

    async def _keep(self, home: Site, *, watch: bool) -> NoReturn:
        while True:
            try:
                async with enter(home) as site:
                    reader = Reader(site.kube, site.names)
                    async with asyncio.timeout(_CLUSTER_SECONDS):
                        self._known[home.name] = await reader.read()
                    self._changed.set()
                    await (reader.follow(self._changed.set) if watch else asyncio.Event().wait())
            except TimeoutError:
                self._known[home.name] = GatewrightError(f"no complete answer within {_CLUSTER_SECONDS} s")
            except GatewrightError as error:
                self._known[home.name] = error
            self._changed.set()
            await asyncio.sleep(_RETRY_SECONDS)

    def _listing(self) -> Listing:
        items, unknown = list[FleetGateway](), list[str]()
        for site in self._sites:
            found = self._known[site.name]
            if isinstance(found, Board):
                items += (
                    FleetGateway.model_construct(cluster=site.name, **dict(each)) for each in found.at(time.time())
                )
            causes = found.unknown if isinstance(found, Board) else [f"Its Gateways cannot be read: {found}"]
            unknown += (f"Cluster {site.name}: {each}" for each in causes)
        if not self._by_cluster:
            return Listing(items=items, unknown=unknown)
        return ClusterListing(items=items, unknown=unknown, clusters=[self._line(s.name, items) for s in self._sites])

    def _line(self, cluster: str, items: list[FleetGateway]) -> ClusterGateways:
        found = self._known[cluster]
        if not isinstance(found, Board):
            return ClusterGateways(cluster=cluster, counts=None, problem=redact(str(found)))
        own = [each for each in items if each.cluster == cluster]
        unwell = sorted((each for each in own if each.problems), key=lambda each: each.state != "Down")
        problems = [f"{each.place}: {each.problems[0].reason}: {each.problems[0].message}" for each in unwell]
        counts: dict[str, int] = dict(Counter(each.state for each in own))
        return ClusterGateways(cluster=cluster, counts=counts, problem=next(iter([*problems, *found.unknown]), ""))
