"""The console's answers, read from the bus. HTTP serves them, and commands that have NATS call them directly."""

import asyncio
import time
from collections.abc import AsyncGenerator
from typing import TypeVar

from pydantic import BaseModel

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, NoResponder
from gatewright.console import describe
from gatewright.console.fleets import fleet_view
from gatewright.console.history import HistoryQuery, read_history
from gatewright.console.shapes import (
    ClusterDetail,
    ClusterSnapshot,
    ErrorBody,
    Fleet,
    FleetList,
    HistoryMark,
    HistoryPage,
    KindSnapshot,
    UnknownCluster,
)
from gatewright.console.state import FleetState
from gatewright.health.why.target import parse_target
from gatewright.model.api.rollout import is_marked
from gatewright.model.messages.endpoints import EndpointPage, EndpointQuery
from gatewright.model.messages.health import WHY_SECONDS, Explanation, GatewayPage, GatewayQuery, WhyQuery
from gatewright.model.messages.schema_file import SchemaChunk, SchemaRequest
from gatewright.model.names import ROLLOUT_ANNOTATION, Names
from gatewright.model.objects import Json, dig, labels_of, merge, timestamp
from gatewright.model.privacy.places import LABELLED_KINDS, is_safe_label
from gatewright.model.privacy.redact import MASK
from gatewright.model.registry.kind import GROUPS
from gatewright.model.registry.kinds import FLEET, INSTALLATION, KINDS
from gatewright.model.settings import Settings
from gatewright.model.tasks import wait_up_to
from gatewright.runtime.mirror import Mirror

Answer = TypeVar("Answer", bound=BaseModel)

_SETTLE_SECONDS = 0.2  # a burst becomes one update, and a repair in the same process goes first
_REVIEW_SECONDS = 2  # a watcher that goes silent changes the state, and sends no message
_PING_SECONDS = 10
_LONGEST_NAME = 253


def _shown(obj: Json) -> Json:
    """Without the labels that Helm values may have set, and without a digest against which to test a password."""
    labels = labels_of(obj) if obj.get("kind") in LABELLED_KINDS else {}
    if hidden := {key: MASK for key, value in labels.items() if not is_safe_label(key, value)}:
        obj = merge(obj, {"metadata": {"labels": hidden}})
    if obj.get("kind") in ("Pod", "Deployment") and "status" in obj:
        obj = obj | {"status": _without_messages(obj["status"])}
    if is_marked(obj):
        obj = merge(obj, {"metadata": {"annotations": {ROLLOUT_ANNOTATION: MASK}}})
    if dig(obj, "spec", "inherited", "revision"):
        obj = merge(obj, {"spec": {"inherited": {"revision": MASK}}})
    if dig(obj, "status", "rollout", "revision"):
        obj = merge(obj, {"status": {"rollout": {"revision": MASK, "asked": MASK}}})
    return obj | {"digest": MASK} if "digest" in obj else obj


def _without_messages(status: object) -> object:
    """Masks the messages in a status, since a refusal or a kubelet can quote the values."""
    if isinstance(status, dict):
        return {key: MASK if key == "message" else _without_messages(each) for key, each in status.items()}
    return list(map(_without_messages, status)) if isinstance(status, list) else status


class Views:
    """The mirror and `state` must be running."""

    def __init__(self, bus: Bus, mirror: Mirror, settings: Settings) -> None:
        self.state = FleetState(bus, mirror, settings.cluster_name)
        self._bus, self._settings = bus, settings
        self._replays = asyncio.Semaphore(2)

    async def fleet(self) -> Fleet:
        await self.state.synced()
        health = describe.services(self.state)
        items = [describe.summary(self.state, name, self._names(name), health) for name in self.state.names]
        return Fleet(items=items, services=health)

    async def fleets(self) -> FleetList:
        await self.state.synced()
        found = self.state.snapshot(self.state.local).objects(FLEET)
        return FleetList(items=[fleet_view(each) for _, each in sorted(found.items())])

    async def cluster(self, name: str) -> ClusterDetail:
        await self._require(name)
        return describe.detail(self.state, name, self._names(name))

    async def history(self, name: str, query: HistoryQuery) -> HistoryPage:
        """A cluster's history outlives its place in the fleet."""
        async with self._replays:
            page = await read_history(self._bus, name, query)
        if not page.items:
            await self._require(name)
        return page

    async def endpoints(self, name: str, query: EndpointQuery) -> EndpointPage:
        return await self._ask("endpoints", name, query, EndpointPage)

    async def gateways(self, name: str, query: GatewayQuery) -> GatewayPage:
        return await self._ask("endpoints", name, query, GatewayPage, topic="gateways")

    async def why(self, name: str, query: WhyQuery) -> Explanation:
        parse_target(query.target)
        return await self._ask("installer", name, query, Explanation, topic="why", seconds=WHY_SECONDS + 5)

    async def schema(self, name: str, request: SchemaRequest) -> SchemaChunk:
        return await self._ask("schema", name, request, SchemaChunk)

    async def snapshot(self, name: str) -> ClusterSnapshot:
        """Everything that the installer's decisions start from."""
        await self._require(name)
        folded = [kind for kind in KINDS if kind.watcher != "routes"]
        async with self._replays:
            whole = await Mirror(self._bus, folded, self.state.local, lambda *_: None, GROUPS).load(name)
        kinds = [
            KindSnapshot(
                **dict(describe.watch(whole, kind, folded=kind in folded)),
                items=list(map(_shown, whole.objects(kind).values())) if kind in folded else None,
            )
            for kind in describe.watched_kinds(name == self.state.local)
        ]
        report = self.state.reports.on_cluster(name)
        return ClusterSnapshot(
            cluster=name,
            time=timestamp(time.time()),
            report=report.model_dump(mode="json") if report else None,
            kinds=kinds,
            services=describe.services(self.state),
        )

    async def updates(self, cluster: str = "") -> AsyncGenerator[tuple[str, BaseModel | None], None]:
        """Yields each event's name and body, at first and whenever it changes. While nothing does, it yields `ping`."""
        sent: dict[str, BaseModel] = {}
        spoke = time.monotonic()
        with self.state.changes() as changed:
            while not self.state.ended:
                changed.clear()
                current = await self._current(cluster)
                for event, body in current.items():
                    if body != sent.get(event):
                        yield event, body
                        spoke = time.monotonic()
                sent = current
                if time.monotonic() - spoke > _PING_SECONDS:
                    yield "ping", None
                    spoke = time.monotonic()
                await wait_up_to(changed, _REVIEW_SECONDS)
                await asyncio.sleep(_SETTLE_SECONDS)

    def _names(self, cluster: str) -> Names:
        return self._settings.names_for(self.state.snapshot(self.state.local).get(INSTALLATION, cluster))

    async def _current(self, cluster: str) -> dict[str, BaseModel]:
        try:
            current: dict[str, BaseModel] = {"fleet": await self.fleet()}
            fleets = await self.fleets()
        except BusError as error:
            return {"problem": ErrorBody(error=error.cause, remedy=error.remedy)}
        if cluster in self.state.names:
            current["cluster"] = describe.detail(self.state, cluster, self._names(cluster))
            current["history"] = HistoryMark(sequence=self.state.history_marks.get(subjects.history(cluster), 0))
        return current | {"fleets": fleets}

    async def _ask(
        self, service: str, name: str, question: BaseModel, model: type[Answer], *, topic: str = "", seconds: float = 10
    ) -> Answer:
        try:
            return await self._bus.ask(subjects.question(topic or service, name), name, question, model, seconds)
        except NoResponder:
            await self._require(name)
            raise BusError(f"no {service} service answers for cluster {name}", "Check that it is running.") from None

    async def _require(self, name: str) -> None:
        await self.state.synced()
        if name not in (names := self.state.names):
            known = ", ".join(names[:10]) + (", ..." if len(names) > 10 else "")
            raise UnknownCluster(f"there is no cluster named {name[:_LONGEST_NAME]}", f"The fleet has: {known}.")
