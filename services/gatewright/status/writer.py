"""Keeps the status of one cluster's classes, and of its Installation, as the latest report has it."""

import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus.errors import LeaseLost
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, KubeError, NotFound
from gatewright.model.events import Envelope
from gatewright.model.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.objects import Json, Ref, timestamp, uid_of, version_of
from gatewright.model.reports import Report
from gatewright.model.tasks import Backoff, for_each, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.tracing import span
from gatewright.status.statuses import class_patch, installation_patch

log = structlog.get_logger()


class StatusWriter:
    def __init__(
        self, cluster: Cluster, kube: Kube, management: Kube, latest: Callable[[], Envelope[Report] | None]
    ) -> None:
        self._cluster, self._kube, self._management, self._latest = cluster, kube, management, latest
        # By uid, the version that our last patch was made from: until the watch shows another, it is outdated.
        self._patched: dict[str, str] = {}
        self._error = ""

    async def run(self) -> NoReturn:
        backoff, told = Backoff(0.1, 5), ""
        while True:
            self._cluster.changed.clear()
            self._error = ""
            if envelope := self._latest():
                await for_each(self._not_yet_patched(), partial(self._write, envelope))
            if self._error and self._error != told:
                log.warning("cannot write a status; trying again", error=self._error)
            told = self._error
            if not told:
                backoff.reset()
            await wait_up_to(self._cluster.changed, backoff.pause() if told else None)

    def _not_yet_patched(self) -> list[Json]:
        objects = [*self._cluster.snapshot.objects(GATEWAY_CLASS).values(), *filter(None, [self._cluster.installation])]
        self._patched = dict(self._patched.items() & {(uid_of(obj), version_of(obj)) for obj in objects})
        return [obj for obj in objects if uid_of(obj) not in self._patched]

    async def _write(self, envelope: Envelope[Report], obj: Json) -> None:
        """One object's trouble does not hold up the others. A newer report does: the next round writes that."""
        is_installation = obj["kind"] == INSTALLATION.kind
        kube, make = (self._management, installation_patch) if is_installation else (self._kube, class_patch)
        if self._latest() is not envelope or not (patch := make(obj, envelope.data, timestamp(time.time()))):
            return
        ref = Ref.of(obj)
        try:
            with span("status", envelope.traceparent, object=str(ref)):
                await kube.patch(ref, patch, subresource="status")
                log.info("wrote status", object=str(ref))
        except (Conflict, NotFound):
            pass  # it has changed, and its watch will say how
        except (KubeError, LeaseLost) as error:
            self._error = self._error or str(error)
            return
        self._patched[uid_of(obj)] = version_of(obj)
