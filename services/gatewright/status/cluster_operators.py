"""Keeps ClusterOperators in step with the CSVs that they mirror."""

import asyncio
import re
import time
from typing import NoReturn

import structlog

from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, KubeError
from gatewright.model.names import ROLE_LABEL
from gatewright.model.objects import Json, condition_of, dig, labels_of, name_of, resource_version_of, timestamp
from gatewright.model.registry.kinds import CLUSTER_OPERATOR
from gatewright.model.registry.olm_kinds import CSV, SUBSCRIPTION
from gatewright.model.settings import Settings
from gatewright.model.tasks import Backoff, wait_up_to
from gatewright.runtime.cluster import Cluster
from gatewright.status.cluster_operator_status import derive, expected_names, flaws, labelled_names, members

log = structlog.get_logger()

KINDS = (CLUSTER_OPERATOR, CSV, SUBSCRIPTION)

_ROLE = "cluster-operator"
_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_RESYNC_SECONDS = 60


async def keep_cluster_operators(cluster: Cluster, kube: Kube, settings: Settings, changed: asyncio.Event) -> NoReturn:
    """Does nothing unless the settings name a ClusterOperator and the cluster serves that API."""
    keeper, backoff = _Keeper(cluster, kube, settings), Backoff(0.05, _RESYNC_SECONDS)
    while True:
        changed.clear()
        if await keeper.keep_all():
            backoff.reset()
            await wait_up_to(changed, _RESYNC_SECONDS)
        else:
            await wait_up_to(changed, backoff.pause())


class _Keeper:
    def __init__(self, cluster: Cluster, kube: Kube, settings: Settings) -> None:
        self._cluster, self._kube, self._settings = cluster, kube, settings
        self._expected = expected_names(settings)
        self._settled: dict[str, tuple[str, ...]] = {}  # by name: the resourceVersions that need no further check
        self._logged: dict[str, list[str]] = {}

    async def keep_all(self) -> bool:
        """False if something must be tried again. One ClusterOperator's trouble does not hold up the others."""
        cluster = self._cluster
        if not self._expected or cluster.waiting_for(*KINDS) or cluster.sync(CLUSTER_OPERATOR).state == "absent":
            return True
        if not await cluster.is_admitted():
            return True
        made = {name_of(each) for each in cluster.snapshot.objects(CLUSTER_OPERATOR).values() if _is_ours(each)}
        names = {*self._expected, *made, *labelled_names(cluster.snapshot.objects(CSV).values())}
        for memory in (self._settled, self._logged):
            for name in memory.keys() - names:
                del memory[name]
        done = True
        for name in sorted(names):
            try:
                self._log(name, await self._keep(name))
            except Conflict:
                done = False
            except KubeError as error:
                self._log(name, [f"cannot write it, and will try again: {error}"])
                done = False
        return done

    async def _keep(self, name: str) -> list[str]:
        """Returns what is worth a line in the log."""
        if not _NAME.fullmatch(name):
            return ["a ClusterServiceVersion's label asks for it, but that is no valid name"]
        watched = self._cluster.snapshot.get(CLUSTER_OPERATOR, name)
        if watched and not self._may_write(watched):
            return ["a ClusterServiceVersion's label names it, but it is another's and is not an expected name"]
        if self._settled.get(name) == self._inputs(watched):
            return self._logged.get(name, [])

        ref = CLUSTER_OPERATOR.ref(name)
        live = await self._kube.get(ref)
        if live is None and (name in self._expected or self._members(name, {})):
            live = await self._kube.create(ref.stub(labels={ROLE_LABEL: _ROLE}) | {"spec": {}})
        if live is None or not self._may_write(live) or self._cluster.waiting_for(*KINDS):
            return []
        stored = dig(live, "status", default={})
        csvs, inputs = self._members(name, stored), self._inputs(live)
        status = derive(name, csvs, stored, self._settings, timestamp(time.time()))
        if status != stored:
            live = await self._kube.replace(live | {"status": status}, subresource="status")
        if csvs and condition_of(live, "Progressing").get("status") == "True":
            # It is checked again, because it can become degraded with no change of any object.
            self._settled.pop(name, None)
        else:
            self._settled[name] = (resource_version_of(live), *inputs[1:])
        return flaws(csvs)

    def _may_write(self, operator: Json) -> bool:
        """Anyone who can label a CSV can ask for a new ClusterOperator, but not for one that another keeps."""
        return name_of(operator) in self._expected or _is_ours(operator)

    @property
    def _subscription(self) -> Json | None:
        names = self._cluster.names
        return self._cluster.snapshot.get(SUBSCRIPTION, names.subscription, names.subscription_namespace)

    def _members(self, name: str, stored: Json) -> list[Json]:
        csvs = self._cluster.snapshot.objects(CSV).values()
        return members(name, csvs, self._subscription, stored, self._settings, self._cluster.names)

    def _inputs(self, operator: Json | None) -> tuple[str, ...]:
        return tuple(
            map(resource_version_of, (operator, self._subscription, *self._cluster.snapshot.objects(CSV).values()))
        )

    def _log(self, name: str, problems: list[str]) -> None:
        for problem in problems:
            if problem not in self._logged.get(name, ()):
                log.warning("ClusterOperator needs attention", name=name, problem=problem)
        self._logged[name] = problems


def _is_ours(operator: Json) -> bool:
    return labels_of(operator).get(ROLE_LABEL) == _ROLE
