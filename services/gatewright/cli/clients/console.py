"""The commands' way to the console: NATS when GATEWRIGHT_NATS_URL is set, else a port-forward of their own."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Protocol, TypeVar
from urllib.parse import quote, urlencode

from pydantic import BaseModel, ValidationError

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, Refused
from gatewright.cli.clients.console_pod import ConsoleUnreachable, find_console
from gatewright.cli.clients.kube import open_kube
from gatewright.cli.terminal import note
from gatewright.console.history import HistoryQuery
from gatewright.console.shapes import ClusterDetail, ClusterSnapshot, ErrorBody, Fleet, HistoryPage, UnknownCluster
from gatewright.console.state import SHOWN
from gatewright.console.views import Views
from gatewright.kube import port_forward
from gatewright.kube.client import Kube
from gatewright.kube.port_forward import Pod
from gatewright.model.messages.endpoints import EndpointPage, EndpointQuery
from gatewright.model.registry.kind import GROUPS
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from gatewright.runtime.mirror import Mirror

Body = TypeVar("Body", bound=BaseModel)


class ConsoleClient(Protocol):
    """Every failure is a `GatewrightError`."""

    async def fleet(self) -> Fleet: ...
    async def cluster(self, name: str) -> ClusterDetail: ...
    async def history(self, name: str, query: HistoryQuery) -> HistoryPage: ...
    async def endpoints(self, name: str, query: EndpointQuery) -> EndpointPage: ...
    async def snapshot(self, name: str) -> ClusterSnapshot: ...
    def updates(self) -> AsyncGenerator[tuple[str, BaseModel | None], None]: ...


@asynccontextmanager
async def open_console(
    settings: Settings, context: str | None = None, kubeconfig: str | None = None
) -> AsyncIterator[ConsoleClient]:
    if not names_a_bus(settings):
        async with open_kube(context, kubeconfig) as kube:
            search = "namespace" not in settings.model_fields_set
            yield _Forwarded(kube, await find_console(kube, settings.namespace, elsewhere_too=search))
        return
    if context:
        note("note: GATEWRIGHT_NATS_URL is set, so Gatewright's state comes from that bus, whatever the context.")
    async with Bus(settings, "cli").once() as bus:
        if not await has_streams(bus):
            raise BusError("this NATS holds nothing of Gatewright's", "Check GATEWRIGHT_NATS_URL.")
        mirror = Mirror(bus, SHOWN, settings.cluster_name, lambda *_: views.state.announce(), GROUPS)
        views: Views = Views(bus, mirror, settings)
        following = [asyncio.create_task(each) for each in (mirror.run(), views.state.run())]
        try:
            yield views
        finally:
            await stop(following)


def names_a_bus(settings: Settings) -> bool:
    return "nats_url" in settings.model_fields_set


async def has_streams(bus: Bus) -> bool:
    """Whether Gatewright has made its streams. Raises if JetStream does not answer."""
    try:
        await bus.info(subjects.STATE)
    except Refused:
        return False
    return True


async def cluster_name(console: ConsoleClient, asked: str | None) -> str:
    """The cluster that was asked for, else the one that Gatewright runs on."""
    return asked or (await console.fleet()).items[0].name


async def fleet_changes(console: ConsoleClient) -> AsyncGenerator[Fleet, None]:
    """The fleet now and after each change. It ends only by raising."""
    async with aclosing(console.updates()) as updates:
        async for _, body in updates:
            if isinstance(body, ErrorBody):
                raise BusError(body.error, body.remedy)
            if isinstance(body, Fleet):
                yield body
    raise ConsoleUnreachable("the console has stopped")


class _Forwarded:
    def __init__(self, kube: Kube, pod: Pod) -> None:
        self._kube, self._pod = kube, pod

    async def fleet(self) -> Fleet:
        return await self._get(Fleet, "/api/v1/clusters")

    async def cluster(self, name: str) -> ClusterDetail:
        return await self._get(ClusterDetail, _path(name))

    async def history(self, name: str, query: HistoryQuery) -> HistoryPage:
        return await self._get(HistoryPage, _path(name, "/history", query))

    async def endpoints(self, name: str, query: EndpointQuery) -> EndpointPage:
        return await self._get(EndpointPage, _path(name, "/endpoints", query))

    async def snapshot(self, name: str) -> ClusterSnapshot:
        return await self._get(ClusterSnapshot, _path(name, "/snapshot"))

    async def updates(self) -> AsyncGenerator[tuple[str, BaseModel | None], None]:
        models: dict[str, type[BaseModel]] = {"fleet": Fleet, "problem": ErrorBody}
        async with self._open("/api/v1/events") as chunks:
            unfinished = b""
            async for chunk in chunks:
                *frames, unfinished = (unfinished + chunk).split(b"\n\n")
                for frame in frames:
                    head, _, data = frame.partition(b"\ndata: ")
                    event = head.removeprefix(b"event: ").decode(errors="replace")
                    yield event, self._parse(models[event], data) if event in models else None

    async def _get(self, model: type[Body], target: str) -> Body:
        async with self._open(target) as chunks:
            return self._parse(model, b"".join([chunk async for chunk in chunks]))

    @asynccontextmanager
    async def _open(self, target: str) -> AsyncIterator[AsyncIterator[bytes]]:
        async with port_forward.get(self._kube, self._pod, target) as (status, chunks):
            if status != 200:
                body = self._parse(ErrorBody, b"".join([chunk async for chunk in chunks]))
                raise (UnknownCluster if status == 404 else ConsoleUnreachable)(body.error, body.remedy)
            yield chunks

    def _parse(self, model: type[Body], body: bytes) -> Body:
        try:
            return model.model_validate_json(body)
        except ValidationError:
            cause = f"the answer of pod {self._pod} cannot be read"
            raise ConsoleUnreachable(cause, "Use the `gatewright` of the version that is deployed.") from None


def _path(name: str, part: str = "", query: BaseModel | None = None) -> str:
    if "/" in name:
        raise UnknownCluster(f"there is no cluster named {name[:253]}", "`gatewright status` lists them.")
    parameters = urlencode(query.model_dump(mode="json", exclude_defaults=True), doseq=True) if query else ""
    return f"/api/v1/clusters/{quote(name, safe='', errors='replace')}{part}?{parameters}".removesuffix("?")
