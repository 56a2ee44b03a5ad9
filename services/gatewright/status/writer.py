"""Keeps the status of one cluster's classes, and of its Installation, as the latest reports have it."""

import time
from typing import NoReturn

import structlog

from gatewright.bus.errors import LeaseLost
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, KubeError, NotFound
from gatewright.model.objects import Json, Ref, resource_version_of, timestamp, uid_of
from gatewright.model.registry.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.tasks import Backoff, for_each, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.reports import Reports
from gatewright.runtime.tracing import span
from gatewright.status.statuses import status_patch

log = structlog.get_logger()


class StatusWriter:
    def __init__(self, cluster: Cluster, kube: Kube, management: Kube, reports: Reports) -> None:
        self._cluster, self._kube, self._management, self._reports = cluster, kube, management, reports
        # By uid: the object as the API server last returned it, and the older resourceVersions that it replaces while
        # the watch is behind.
        self._answers: dict[str, tuple[Json | None, set[str]]] = {}
        self._error = ""

    async def run(self) -> NoReturn:
        backoff, told = Backoff(0.1, 5), ""
        while True:
            self._cluster.changed.clear()
            self._error = ""
            await for_each(self._objects(), self._write)
            if self._error and self._error != told:
                log.warning("cannot write a status; trying again", error=self._error)
            told = self._error
            if not told:
                backoff.reset()
            await wait_up_to(self._cluster.changed, backoff.pause() if told else None)

    def _objects(self) -> list[Json]:
        seen = [*self._cluster.snapshot.objects(GATEWAY_CLASS).values(), *filter(None, [self._cluster.installation])]
        self._answers = {
            uid_of(obj): answer
            for obj in seen
            if (answer := self._answers.get(uid_of(obj))) and resource_version_of(obj) in answer[1]
        }
        return [newest for obj in seen if (newest := self._answers.get(uid_of(obj), (obj,))[0])]

    async def _write(self, obj: Json) -> None:
        """One object's trouble does not hold up the others."""
        envelope = self._reports.on_object(self._cluster.name, obj)
        if not envelope or not (patch := status_patch(obj, envelope.data, timestamp(time.time()))):
            return
        kube, ref = self._management if obj["kind"] == INSTALLATION.kind else self._kube, Ref.of(obj)
        try:
            with span("status", envelope.traceparent, object=str(ref)):
                answer = await self._patch(kube, ref, patch)
        except (KubeError, LeaseLost) as error:
            self._error = self._error or str(error)
            return
        _, outdated = self._answers.get(uid_of(obj), (None, set[str]()))
        same = answer if answer and uid_of(answer) == uid_of(obj) else None
        self._answers[uid_of(obj)] = same, outdated | {resource_version_of(obj)}

    async def _patch(self, kube: Kube, ref: Ref, patch: Json) -> Json | None:
        try:
            answer = await kube.patch(ref, patch, subresource="status")
        except (Conflict, NotFound):
            changed = await kube.get(ref)
            if resource_version_of(changed) == resource_version_of(patch):
                raise
            self._cluster.changed.set()
            return changed
        log.info("wrote status", object=str(ref))
        return answer
