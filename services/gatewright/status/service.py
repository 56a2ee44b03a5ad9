"""The status service. Every replica hears the reports and the history; a cluster's leader writes them down."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.codec import is_earlier
from gatewright.bus.leases import Lease
from gatewright.bus.reader import Stored
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Forbidden, Invalid, NotFound
from gatewright.model.events import Envelope
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.names import CLUSTER_ID_ANNOTATION
from gatewright.model.objects import annotations_of
from gatewright.model.reports import HistoryEntry, Report
from gatewright.model.settings import Settings
from gatewright.model.snapshot import Delta
from gatewright.model.tasks import first_of
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service, supervise
from gatewright.status import cluster_operators
from gatewright.status.events import emit, event_for
from gatewright.status.writer import StatusWriter

log = structlog.get_logger()

_EVENT_SECONDS = 300  # an older entry is history, not news
_EVENT_BACKLOG = 1000
_OPERATOR_KINDS = {kind.key for kind in cluster_operators.KINDS}


@dataclass
class _Inbox:
    """What has come for one cluster."""

    report: Envelope[Report] | None = None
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

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        return [
            partial(self.bus.follow, subjects.REPORTS, subjects.report(), self._on_report),
            partial(self.bus.follow, subjects.HISTORY, subjects.history(), self._on_entry, last_seconds=_EVENT_SECONDS),
        ]

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if cluster in self._inboxes and (not deltas or any(delta.kind in _OPERATOR_KINDS for delta in deltas)):
            self._inboxes[cluster].operators_changed.set()

    def on_leave(self, cluster: str) -> None:
        self._inboxes.pop(cluster, None)

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        kube, inbox = cluster.kube.guarded(lease.check), self._inboxes[cluster.name]
        await first_of(
            StatusWriter(cluster, kube, self.management.guarded(lease.check), lambda: inbox.report).run(),
            supervise("events", partial(self._emit_events, inbox, kube)),
            supervise("cluster operators", partial(self._keep_operators, cluster, inbox, kube)),
        )

    def _on_report(self, stored: Stored) -> None:
        envelope = self.bus.decode(stored.subject, stored.body, Report)
        if envelope and stored.subject == subjects.report(envelope.cluster):
            inbox = self._inboxes[envelope.cluster]
            if inbox.report and is_earlier(envelope.id, inbox.report.id):
                return  # a broken connection delivered it late
            inbox.report = envelope
            if envelope.cluster in self.clusters:
                self.clusters[envelope.cluster].changed.set()

    def _on_entry(self, stored: Stored) -> None:
        envelope = self.bus.decode(stored.subject, stored.body, HistoryEntry)
        if envelope and envelope.data.regarding and stored.subject == subjects.history(envelope.cluster):
            inbox = self._inboxes[envelope.cluster]
            inbox.entries[envelope.id] = envelope
            if len(inbox.entries) > _EVENT_BACKLOG:
                del inbox.entries[next(iter(inbox.entries))]
            inbox.new_entries.set()

    async def _emit_events(self, inbox: _Inbox, kube: Kube) -> NoReturn:
        while True:
            inbox.new_entries.clear()
            for id_, envelope in list(inbox.entries.items()):
                fresh = time.time() - envelope.time.timestamp() < _EVENT_SECONDS
                if fresh and (event := event_for(envelope, "gatewright")):
                    try:
                        await emit(kube, event)
                    except (Conflict, Forbidden, Invalid, NotFound) as error:
                        log.warning("dropped an Event", reason=envelope.data.reason, error=str(error))
                inbox.entries.pop(id_, None)
            await inbox.new_entries.wait()

    async def _keep_operators(self, cluster: Cluster, inbox: _Inbox, kube: Kube) -> None:
        # A hosted cluster is written to only once the installer has admitted it.
        if cluster.local or CLUSTER_ID_ANNOTATION in annotations_of(cluster.installation):
            await cluster_operators.keep_cluster_operators(cluster, kube, self.settings, inbox.operators_changed)
