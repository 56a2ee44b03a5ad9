"""The status service. A cluster's leader and its standby hear its reports and history; the leader writes them down."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.leases import Lease
from gatewright.bus.reader import Stored
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Forbidden, Invalid, NotFound
from gatewright.model.messages.events import Envelope
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.messages.snapshot import Delta
from gatewright.model.registry.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.following import Following, Scope
from gatewright.runtime.mirror import Cause
from gatewright.runtime.reports import Reports
from gatewright.runtime.service import Service, supervise
from gatewright.status import cluster_operators
from gatewright.status.events import emit, event_for
from gatewright.status.writer import StatusWriter

log = structlog.get_logger()

_EVENT_SECONDS = 300  # an older entry is history, not news
_EVENT_BACKLOG = 1000
_ADMISSION_SECONDS = 2
_OPERATOR_KINDS = {kind.key for kind in cluster_operators.KINDS}


@dataclass
class _Inbox:
    """The history entries and the signals that wait for one cluster's leader."""

    entries: dict[str, Envelope[HistoryEntry]] = field(default_factory=dict)
    new_entries: asyncio.Event = field(default_factory=asyncio.Event)
    operators_changed: asyncio.Event = field(default_factory=asyncio.Event)


class Status(Service):
    name = "status"
    kinds = (GATEWAY_CLASS, *cluster_operators.KINDS)
    writes = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._inboxes: defaultdict[str, _Inbox] = defaultdict(_Inbox)
        self._reports = Reports(self.bus, self._on_report)
        self._history = Following(
            self.bus,
            subjects.HISTORY,
            lambda name: [subjects.history(name)],
            self._on_entry,
            last_seconds=_EVENT_SECONDS,
        )

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [self._reports.run, self._history.run]

    def on_scope(self, scope: Scope) -> None:
        self._reports.reader.narrow(scope)
        self._history.narrow(scope)

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        for delta in deltas:  # an Installation says whether its cluster is admitted
            if delta.kind == INSTALLATION.key and delta.key[1] in self._inboxes:
                self._inboxes[delta.key[1]].operators_changed.set()
        if cluster in self._inboxes and (not deltas or any(delta.kind in _OPERATOR_KINDS for delta in deltas)):
            self._inboxes[cluster].operators_changed.set()

    def on_leave(self, cluster: str) -> None:
        self._inboxes.pop(cluster, None)
        self._reports.forget(cluster)

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        kube, inbox = cluster.kube.fenced(lease.check), self._inboxes[cluster.name]
        await first_of(
            StatusWriter(cluster, kube, self.management.fenced(lease.check), self._reports).run(),
            supervise("events", partial(self._emit_events, cluster, inbox, kube)),
            supervise(
                "cluster operators",
                partial(
                    cluster_operators.keep_cluster_operators, cluster, kube, self.settings, inbox.operators_changed
                ),
            ),
        )

    def _on_report(self, cluster: str) -> None:
        for name in [cluster] if cluster else list(self.clusters):
            if not self._reports.reader.reads(name) and name not in self.leases.held:
                self.on_leave(name)
            elif name in self.clusters:
                self.clusters[name].changed.set()

    def _on_entry(self, stored: Stored) -> None:
        envelope = self.bus.decode(stored.subject, stored.body, HistoryEntry)
        if envelope and envelope.data.regarding and stored.subject == subjects.history(envelope.cluster):
            inbox = self._inboxes[envelope.cluster]
            inbox.entries[envelope.id] = envelope
            if len(inbox.entries) > _EVENT_BACKLOG:
                del inbox.entries[next(iter(inbox.entries))]
            inbox.new_entries.set()

    async def _emit_events(self, cluster: Cluster, inbox: _Inbox, kube: Kube) -> NoReturn:
        while True:
            inbox.new_entries.clear()
            entries = list(inbox.entries.items())
            admitted = bool(entries) and await cluster.is_admitted()
            for id_, envelope in entries:
                fresh = time.time() - envelope.time.timestamp() < _EVENT_SECONDS
                if fresh and not admitted:
                    continue
                if fresh and (event := event_for(envelope)):
                    try:
                        await emit(kube, event)
                    except (Conflict, Forbidden, Invalid, NotFound) as error:
                        log.warning("dropped an Event", reason=envelope.data.reason, error=str(error))
                inbox.entries.pop(id_, None)
            await wait_up_to(inbox.new_entries, _ADMISSION_SECONDS if inbox.entries else None)
