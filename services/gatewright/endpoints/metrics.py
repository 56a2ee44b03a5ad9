"""The inventory's metrics, read from a cluster's tracker at each scrape."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import get_args

from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.endpoints.tracker import Tracker
from gatewright.model.messages.endpoints import StatuslessReason
from gatewright.runtime.metrics import Gauge, Reading


def _collected(tracker: Tracker) -> Iterator[Reading]:
    for kind in tracker.inventory.settings.kinds:
        yield tracker.inventory.tallies[kind].records, {"source_type": kind}


def _errors(tracker: Tracker) -> Iterator[Reading]:
    for kind in tracker.inventory.settings.kinds:
        yield tracker.errors(kind), {"source_type": kind}


def _active(tracker: Tracker) -> Iterator[Reading]:
    for kind in RESOLVERS:
        yield int(tracker.is_active(kind)), {"kind": kind}


def _stale(tracker: Tracker) -> Iterator[Reading]:
    for source in tracker.sources():
        yield int(source.stale), {"kind": source.kind}


def _conflicts(tracker: Tracker) -> Iterator[Reading]:
    yield len(tracker.inventory.conflicts), {}


def _without_status(tracker: Tracker) -> Iterator[Reading]:
    counts = tracker.inventory.silence_counts()
    for reason in get_args(StatuslessReason):
        yield counts[reason], {"reason": reason}


_GAUGES = {
    _collected: Gauge("gatewright_source_endpoints_collected", "Records that a source kind declares."),
    _errors: Gauge("gatewright_source_errors", "Lists that began to fail, and bad input skipped.", counts=True),
    _active: Gauge("gatewright_source_kind_active", "1 while the source kind is enabled and its API is served."),
    _stale: Gauge("gatewright_source_stale", "1 while a source kind shows its last known state."),
    _conflicts: Gauge("gatewright_endpoint_conflicts", "Host names that objects claim with different targets."),
    _without_status: Gauge("gatewright_routes_without_status", "Routes that istiod will write no status for."),
}


def _of_cluster(cluster: str, tracker: Tracker, read: Callable[[Tracker], Iterator[Reading]]) -> list[Reading]:
    return [(value, {"cluster": cluster, **labels}) for value, labels in read(tracker)]


@contextmanager
def exported(cluster: str, tracker: Tracker) -> Iterator[None]:
    with ExitStack() as stack:
        for read, gauge in _GAUGES.items():
            stack.enter_context(gauge.reading(partial(_of_cluster, cluster, tracker, read)))
        yield
