"""The frame of every service: it follows the fleet, and runs `lead` for each cluster whose lease it holds."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NoReturn

import structlog

from gatewright.bus.bus import Bus
from gatewright.bus.leases import Lease, Leases
from gatewright.kube.client import Kube
from gatewright.kube.kubeconfig import local_access
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.reports import Member
from gatewright.model.messages.snapshot import Delta
from gatewright.model.registry.kind import Group, Kind
from gatewright.model.registry.kinds import BY_KEY, INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import LONGEST_LEASE_SECONDS, Settings
from gatewright.model.tasks import Backoff, first_of, stop, wait_up_to
from gatewright.runtime import VERSION, metrics
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.following import Scope
from gatewright.runtime.mirror import Cause, Mirror

if TYPE_CHECKING:
    from fastapi import FastAPI

log = structlog.get_logger()

FLEET_KINDS = (INSTALLATION, SOURCE_SECRET)
_SWEEP_SECONDS = 30
_TASKS = metrics.Gauge("gatewright_tasks", "The asyncio tasks of this process.")


async def supervise(name: str, work: Callable[[], Awaitable[object]]) -> NoReturn:
    """Runs work that should never end, and starts it again whenever it does."""
    backoff, last_error = Backoff(0.1, 10), ""
    while True:
        began = time.monotonic()
        try:
            await work()
        except GatewrightError as error:
            if str(error) != last_error:
                log.warning("task interrupted; trying again", task=name, error=str(error))
            last_error = str(error)
        except Exception:
            log.exception("task failed; starting it again", task=name)
            metrics.TASK_FAILURES.add(1, {"task": name})
        if time.monotonic() - began > 10:
            backoff.reset()
        await asyncio.sleep(backoff.pause())


class Service:
    """Subclasses set `name` and `kinds`, and override the methods above `run`."""

    name: str
    kinds: tuple[Kind, ...] = ()  # mirrored for each cluster that it leads or stands by for
    markers: tuple[Group, ...] = ()  # groups whose watches' states it follows, even with none of their kinds
    writes: ClassVar[bool] = False  # else a hosted cluster's read-only kubeconfig is preferred
    leads: ClassVar[bool] = True  # else every replica is equal and `lead` is not called
    local_only: ClassVar[bool] = False  # attends no hosted cluster
    owns_streams: ClassVar[bool] = False

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.bus = Bus(settings, self.name, owns_streams=self.owns_streams)
        self.management = Kube(local_access, f"gatewright-{self.name}")
        self.mirror = Mirror(
            self.bus, (*FLEET_KINDS, *self.kinds), settings.cluster_name, self._on_mirror, self.markers
        )
        # A service that leads nothing holds up no standby. Its lease only shows the console that it runs.
        term = settings.lease_seconds if self.leads else max(settings.lease_seconds, 3 * settings.heartbeat_seconds)
        self.leases = Leases(self.bus, min(term, LONGEST_LEASE_SECONDS), self._describe)
        self.clusters: dict[str, Cluster] = {}
        self._fleet_changed = asyncio.Event()
        self._due = {settings.cluster_name}  # the clusters that may have come, gone, or got another kubeconfig

    async def lead(self, cluster: Cluster, lease: Lease) -> None:
        """Works on one cluster for ever. Cancelled when the lease ends; started again when it fails."""
        raise NotImplementedError

    def on_change(self, cluster: str, deltas: Sequence[Delta], cause: Cause) -> None:
        """Hears of each change to a snapshot, with no deltas when only a sync state changed. Must not block."""

    def on_leave(self, cluster: str) -> None:
        """The cluster has left the fleet."""

    def on_scope(self, scope: Scope) -> None:
        """The replica now reads these clusters: those that it leads or stands by for."""

    def background(self) -> list[Callable[[], Awaitable[object]]]:
        """Further endless work, which every replica does."""
        return []

    def mount(self, app: "FastAPI") -> None:
        """Adds HTTP routes."""

    def problem(self) -> str:
        """Why the service is not ready, or empty. Only the local cluster counts."""
        return self.bus_problem() or self.mirror.waiting_for(self.settings.cluster_name, self.kinds)

    async def run(self) -> None:
        structlog.contextvars.bind_contextvars(service=self.name)
        labels, loop = {"service": self.name}, asyncio.get_running_loop()
        if self.leads:  # until the leases say what its share is
            self._narrow(frozenset([self.settings.cluster_name] if self.local_only else []))
        plumbing = [
            asyncio.create_task(supervise(name, work), name=name)
            for name, work in (("bus", self.bus.run), ("mirror", self.mirror.run), ("leases", self.leases.run))
        ]
        try:
            with (
                metrics.READY.reading(lambda: [(int(not self.problem()), labels)]),
                metrics.BUS_CONNECTED.reading(lambda: [(int(self.bus.connected), labels)]),
                metrics.BUS_GARBAGE.reading(lambda: [(self.bus.garbage, labels)]),
                metrics.LEADER.reading(self._leadership),
                _TASKS.reading(lambda: [(len(asyncio.all_tasks(loop)), {})]),
            ):
                extra = [supervise(getattr(work, "__name__", "background"), work) for work in self.background()]
                if self.leads and not self.local_only:
                    extra.append(self._follow_share())
                await first_of(self._follow_fleet(), *extra)
        finally:
            # Work has stopped by now, so a standby can start at once.
            await stop(plumbing[1:])
            await self.leases.resign()
            await stop(plumbing)
            await self.management.transport.close()

    def bus_problem(self) -> str:
        return self.bus.problem or ("" if self.leases.synced else "catching up with the bus")

    def _describe(self) -> Member:
        return Member(service=self.name, identity="", version=VERSION, problem=self.problem())

    def _leadership(self) -> list[metrics.Reading]:
        names = self.clusters if self.leads else ()
        led = {name for name, lease in self.leases.held.items() if lease.valid}
        return [(int(name in led), {"service": self.name, "cluster": name}) for name in names]

    def _on_mirror(self, name: str, deltas: Sequence[Delta], cause: Cause) -> None:
        self.on_change(name, deltas, cause)
        touched = {name}
        if name == self.settings.cluster_name:
            concerned = {cluster for delta in deltas for cluster in self.mirror.roster.concerned_by(delta)}
            if deltas and not self.local_only and all(BY_KEY[delta.kind] in FLEET_KINDS for delta in deltas):
                touched = set()
            touched |= concerned
            self._due |= concerned & {name} if self.local_only else concerned
            if self._due:
                self._fleet_changed.set()
        for cluster in touched:
            if cluster in self.clusters:
                self.clusters[cluster].changed.set()

    def _narrow(self, scope: Scope) -> None:
        self.mirror.narrow(scope)
        self.on_scope(scope)

    async def _follow_share(self) -> NoReturn:
        scope: Scope = frozenset()
        while True:
            self.leases.moved.clear()
            if self.leases.synced and (share := self.leases.share()) != scope:
                self._narrow(scope := share)
            await self.leases.moved.wait()

    async def _follow_fleet(self) -> NoReturn:
        local, swept_at = self.settings.cluster_name, time.monotonic()
        tasks: dict[str, asyncio.Task[None]] = {}
        access_keys: dict[str, tuple[str, ...]] = {}
        try:
            while True:
                self._fleet_changed.clear()
                known = not self.mirror.waiting_for(local, FLEET_KINDS)
                # Nobody joins or leaves on half a picture.
                due = {name for name in self._due if known or name == local or name in self.clusters}
                self._due -= due
                for name in sorted(due):
                    if name != local and not self.mirror.snapshot(local).get(INSTALLATION, name):
                        if not known:
                            self._due.add(name)
                        elif name in self.clusters:
                            await stop([tasks.pop(name)])
                            del self.clusters[name], access_keys[name]
                            self.on_leave(name)
                    elif not (cluster := self.clusters.get(name)):
                        cluster = Cluster(name, self.settings, self.mirror, self.management, read_only=not self.writes)
                        self.clusters[name], access_keys[name] = cluster, cluster.access_key
                        tasks[name] = asyncio.create_task(self._attend(cluster), name=f"{self.name}:{name}")
                    elif access_keys[name] != cluster.access_key:
                        access_keys[name] = cluster.access_key
                        await cluster.reconnect()
                if known and time.monotonic() - swept_at >= _SWEEP_SECONDS:
                    swept_at = time.monotonic()
                    self.mirror.drop_silent(self.clusters.keys() | self._due)
                await wait_up_to(self._fleet_changed, _SWEEP_SECONDS)
        finally:
            await stop(tasks.values())

    async def _attend(self, cluster: Cluster) -> None:
        structlog.contextvars.bind_contextvars(cluster=cluster.name)
        try:
            while self.leads:
                async with self.leases.hold(cluster.name) as lease:
                    log.info("leading")
                    await first_of(self._lead_for_ever(cluster, lease), lease.lost.wait())
                    log.info("standing by")
            await asyncio.Event().wait()
        finally:
            if not cluster.local:
                await cluster.kube.transport.close()

    async def _lead_for_ever(self, cluster: Cluster, lease: Lease) -> NoReturn:
        while True:
            # With a new kubeconfig or new names, nothing learned before is trusted.
            cluster.reconnected.clear()
            await first_of(supervise("lead", partial(self.lead, cluster, lease)), cluster.reconnected.wait())
