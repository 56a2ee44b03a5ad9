"""The schema service: keeps the file of each cluster that it leads, announces changes, and serves it in chunks."""

import asyncio
import base64
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.leases import Lease
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.schema_file import SchemaChanged, SchemaChunk, SchemaRequest
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import labels_of, resource_version_of
from gatewright.model.registry.kinds import API_SERVICE, CRD
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.metrics import Gauge
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service
from gatewright.runtime.tracing import span
from gatewright.schema.builder import Builder, Inputs
from gatewright.schema.discovery import group_version
from gatewright.schema.graphql import GraphqlFile
from gatewright.schema.pacing import Outcome, Pacing
from gatewright.schema.store import SchemaFile

log = structlog.get_logger()

# The API server puts this on the APIServices of the groups that it serves itself.
_LOCAL_API_LABEL = "kube-aggregator.kubernetes.io/automanaged"

_REBUILDS = Gauge("gatewright_schema_rebuilds", "Times the schema file was put together.", counts=True)
_WRITES = Gauge("gatewright_schema_writes", "Times the schema file was replaced.", counts=True)
_FETCHES = Gauge("gatewright_schema_fetches", "OpenAPI documents asked for.", counts=True)
_FAILING = Gauge("gatewright_schema_failing", "1 while the last rebuild failed, so the file may be out of date.")
_STALE = Gauge("gatewright_schema_stale_groups", "Group versions that the file lacks, or has in an older state.")


class Schema(Service):
    name = "schema"
    kinds = (CRD, API_SERVICE)

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._led: dict[str, _Keeper] = {}
        # A folder that cannot be made must not stop the other services of the process. Each rebuild reports it.
        with suppress(OSError):
            settings.schema_dir.mkdir(parents=True, exist_ok=True)

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if cluster in self._led:
            self._led[cluster].hear(deltas, cause)

    def on_leave(self, cluster: str) -> None:
        for directory in filter(None, (self.settings.schema_dir, self.settings.graphql_schema_dir)):
            with suppress(OSError, GatewrightError):
                SchemaFile(directory, cluster).path.unlink()

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        keeper = self._led[cluster.name] = _Keeper(cluster, lease, self.bus, self.settings)
        try:
            with keeper.exported():
                questions = self.bus.answer(subjects.question(self.name, cluster.name), SchemaRequest, keeper.answer)
                await first_of(keeper.follow(), questions)
        finally:
            del self._led[cluster.name]
            await keeper.builder.documents.close()


class _Keeper:
    """One cluster's file."""

    def __init__(self, cluster: Cluster, lease: Lease, bus: Bus, settings: Settings) -> None:
        file, self._graphql = SchemaFile(settings.schema_dir, cluster.name), None
        if settings.graphql_schema_dir:
            credentials = settings.graphql_schema_credentials
            self._graphql = GraphqlFile(settings.graphql_schema_dir, cluster.name, with_credentials=credentials)
        self._cluster, self._lease, self._bus, self._file = cluster, lease, bus, file
        self._pacing = Pacing()
        self.builder = Builder(cluster.name, cluster.kube, file, self._pacing.wake)
        self._cause = Cause("start")
        self._unannounced: SchemaChanged | None = None
        self._writes = 0
        self._error = ""
        self._warned: set[str] = set()

    def hear(self, deltas: Sequence[Delta], cause: Cause) -> None:
        for delta in deltas:
            if delta.kind == CRD.key:
                self.builder.touch(delta.key[1])
            if delta.kind in (CRD.key, API_SERVICE.key):
                self._cause = cause
                self._pacing.prompt()

    async def follow(self) -> NoReturn:
        while True:
            try:
                outcome = await self._look()
            except (GatewrightError, OSError) as error:
                outcome, self._error = Outcome.FAILED, _describe(error)
            if outcome is Outcome.CURRENT:
                self._error = ""
            self._warn_once()
            await self._pacing.next_look(outcome)

    async def answer(self, request: SchemaRequest) -> SchemaChunk:
        try:
            found = await asyncio.to_thread(self._file.read, request.offset, request.length)
        except OSError as error:
            return SchemaChunk(cluster=self._cluster.name, etag="", error=_describe(error))
        if found is None:
            if self.builder.rebuilds and not self._error:
                self._pacing.wake()  # someone removed it
            return SchemaChunk(cluster=self._cluster.name, etag="", error=self._error)
        stored, data = found
        return SchemaChunk(
            cluster=self._cluster.name,
            etag=stored.etag,
            size=stored.size,
            data=base64.b64encode(data).decode(),
            definitions=len(self.builder.merged),
            stale_groups=self.builder.stale_groups,
            error=self._error,
        )

    @contextmanager
    def exported(self) -> Iterator[None]:
        labels = {"cluster": self._cluster.name}
        with (
            _REBUILDS.reading(lambda: [(self.builder.rebuilds, labels)]),
            _WRITES.reading(lambda: [(self._writes, labels)]),
            _FETCHES.reading(lambda: [(self.builder.documents.fetches, labels)]),
            _FAILING.reading(lambda: [(int(bool(self._error)), labels)]),
            _STALE.reading(lambda: [(len(self.builder.stale_groups), labels)]),
        ):
            yield

    async def _look(self) -> Outcome:
        if waiting := await self.builder.refresh(self._inputs()):
            log.debug("the schema file waits", reason=waiting)
            return Outcome.WAITING
        if self._pacing.in_burst and self.builder.rebuilds:
            return Outcome.WAITING
        if changed := await self.builder.write(self._lease.check):
            self._writes += 1
            self._unannounced = changed
            log.info("wrote the schema file", definitions=changed.definitions, groups=changed.changed_groups[:10])
        if self._unannounced:
            name = self._cluster.name
            with span("announce schema", self._cause.traceparent, cluster=name):
                await self._bus.send(subjects.schema_changed(name), name, self._unannounced, self._cause.text)
            self._unannounced, self._cause = None, Cause("the API changed")
        if self._graphql:
            await self._graphql.update(
                self.builder.merged, await self._cluster.kube.transport.access(), self._lease.check
            )
        return Outcome.CURRENT

    def _inputs(self) -> Inputs:
        snapshot = self._cluster.snapshot
        foreign = (n for (_, n), api in snapshot.objects(API_SERVICE).items() if _LOCAL_API_LABEL not in labels_of(api))
        return Inputs(
            crds={name: resource_version_of(crd) for (_, name), crd in snapshot.objects(CRD).items()},
            aggregated={group_version(group, version) for version, _, group in (n.partition(".") for n in foreign)},
        )

    def _warn_once(self) -> None:
        troubles = {
            *(f"{name} keeps its last definitions: {cause}" for name, cause in self.builder.documents.broken.items()),
            *(f"{name} did not show in discovery and OpenAPI in time" for name in self.builder.given_up),
            *([f"keeping the old file and trying again: {self._error}"] if self._error else ()),
        }
        for trouble in sorted(troubles - self._warned):
            log.warning("the schema file may be out of date", detail=trouble)
        self._warned = troubles


def _describe(error: Exception) -> str:
    if isinstance(error, OSError):
        return f"cannot use {error.filename or 'the schema file'}: {error.strerror}. Check GATEWRIGHT_SCHEMA_DIR."
    return str(error)
