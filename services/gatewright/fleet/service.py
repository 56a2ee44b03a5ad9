"""The fleet service. One replica leads it, by the management cluster's lease, and it attends no other cluster."""

import asyncio
import math
import time
from collections.abc import Sequence
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus.leases import Lease
from gatewright.fleet.controller import reconcile
from gatewright.fleet.credentials import Credentials
from gatewright.fleet.enrolled import source_of
from gatewright.fleet.enrolment import Enrolment
from gatewright.helm.store import ChartStore
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, KubeError, NotFound
from gatewright.model.api.membership import Membership
from gatewright.model.messages.snapshot import Delta
from gatewright.model.objects import condition_of, dig, labels_of, name_of
from gatewright.model.privacy.private_settings import public_names
from gatewright.model.privacy.redact import OF_THE_CLUSTER, Memory
from gatewright.model.registry.kinds import FLEET, INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import Settings
from gatewright.model.tasks import first_of, wait_up_to
from gatewright.runtime import metrics
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.mirror import Cause
from gatewright.runtime.service import Service, supervise

log = structlog.get_logger()

_READY = metrics.Gauge("gatewright_fleet_ready", "1 while every cluster of the Fleet runs its template; see `reason`.")
_CLUSTERS = metrics.Gauge("gatewright_fleet_clusters", "A Fleet's clusters: `total`, `updated` and `failed`.")
# Changes are gathered before each pass. A pass looks at every cluster, so a larger fleet gathers for longer, and the
# share of a core that the passes can take stays the same.
_BURST_SECONDS, _BURST_SECONDS_PER_CLUSTER = 0.2, 0.002
_JOINING_SECONDS = 2  # clusters join one by one, and an early wave must not count as done with only its first
_RETRY_SECONDS = 2
_IDLE_SECONDS = 60  # no event tells of a new chart in the store, or of a policy that was lifted


class Fleet(Service):
    name = "fleet"
    kinds = (FLEET,)
    writes = True
    local_only = True

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._fleets_changed = asyncio.Event()
        self._credentials: Credentials | None = None  # only while this replica leads
        self._store = ChartStore(settings.charts)
        self._error, self._quiet_at = "", 0.0

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        if any(_may_join(delta) for delta in deltas):
            self._quiet_at = time.time() + _JOINING_SECONDS
        # Without a Fleet, the only work is to delete the copied kubeconfig of an Installation that is gone.
        if self._has_fleets() or not deltas or any(delta.new is None for delta in deltas):
            self._fleets_changed.set()
        if self._credentials:
            self._credentials.note(name for delta in deltas for name in self.mirror.roster.concerned_by(delta))

    def problem(self) -> str:
        """An admin's own NATS may not allow this service its lease yet. That is a problem only if there is a Fleet."""
        return super().problem() if self._has_fleets() else self.bus.problem

    def _has_fleets(self) -> bool:
        return bool(self.mirror.snapshot(self.settings.cluster_name).objects(FLEET))

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        OF_THE_CLUSTER.set(Memory(public_names(self.settings)))
        self._credentials = credentials = Credentials(cluster, lease, self.settings)
        rollouts = partial(self._roll_out, cluster, self.management.fenced(lease.check))
        try:
            with _READY.reading(partial(_readiness, cluster)), _CLUSTERS.reading(partial(_counts, cluster)):
                await first_of(supervise("fleets", rollouts), supervise("credentials", credentials.run))
        finally:
            self._credentials = None

    async def _roll_out(self, home: Cluster, kube: Kube) -> NoReturn:
        enrolment = Enrolment(kube, self.settings, self._fleets_changed.set)
        try:
            while True:
                self._fleets_changed.clear()
                due = math.inf
                if not home.waiting_for(FLEET, INSTALLATION, SOURCE_SECRET):
                    due = await self._pass(home, kube, enrolment)
                await wait_up_to(self._fleets_changed, min(due - time.time(), _IDLE_SECONDS))
                clusters = len(home.management.objects(INSTALLATION))
                await asyncio.sleep(max(_BURST_SECONDS, clusters * _BURST_SECONDS_PER_CLUSTER))
        finally:
            await enrolment.close()

    async def _pass(self, home: Cluster, kube: Kube, enrolment: Enrolment) -> float:
        # Fleets come from the API server: the bus has no templates, and may not have heard of an older Fleet yet.
        fleets = await kube.list_all(FLEET.ref()) if self._has_fleets() else []
        membership, due = Membership(fleets), math.inf
        enrolled = await enrolment.reconcile(membership, home.management)
        if enrolment.is_under_way or time.time() < self._quiet_at:
            return max(self._quiet_at, time.time() + _BURST_SECONDS)
        for fleet in (each for each in fleets if name_of(each) in membership.specs):
            installations = {name: each for (_, name), each in home.management.objects(INSTALLATION).items()}
            store, more = self._store.versions(), enrolled.get(name_of(fleet), [])
            try:
                due = min(due, await reconcile(kube, fleet, membership, installations, store, more))
            except KubeError as error:  # one Fleet's trouble holds up no other
                if not isinstance(error, Conflict | NotFound) and str(error) != self._error:
                    log.warning("cannot go on with a Fleet; trying again", fleet=name_of(fleet), error=str(error))
                self._error, due = str(error), min(due, time.time() + _RETRY_SECONDS)
        return due


def _may_join(delta: Delta) -> bool:
    """Whether an Installation was enrolled or relabelled, so that more are likely to follow.

    One that an admin creates causes no wait, because it should have its template before it installs istiod.
    """
    changed = labels_of(delta.old) != labels_of(delta.new) if delta.old else bool(source_of(delta.new))
    return delta.kind == INSTALLATION.key and changed


def _readiness(home: Cluster) -> list[metrics.Reading]:
    said = {name: condition_of(fleet, "Ready") for (_, name), fleet in home.management.objects(FLEET).items()}
    return [(int(r["status"] == "True"), {"fleet": name, "reason": r["reason"]}) for name, r in said.items() if r]


def _counts(home: Cluster) -> list[metrics.Reading]:
    return [
        (dig(fleet, "status", state, default=0), {"fleet": name, "state": state})
        for (_, name), fleet in home.management.objects(FLEET).items()
        for state in ("total", "updated", "failed")
    ]
