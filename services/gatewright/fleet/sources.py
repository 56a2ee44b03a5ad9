"""Follows Cluster API's Clusters and their Secrets in one namespace.

The watchers do not, since the right to read these namespaces is this service's alone.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from gatewright.kube.client import Kube
from gatewright.kube.errors import Expired, Forbidden, KubeError, NotFound
from gatewright.model.objects import Json, Ref, dig, name_of, resource_version_of
from gatewright.model.tasks import Backoff, first_of

GROUP = "cluster.x-k8s.io"
CLUSTER_LABEL = f"{GROUP}/cluster-name"

_KEPT = ("name", "namespace", "uid", "resourceVersion", "labels", "deletionTimestamp")
_WATCH_SECONDS = 300


class ClusterApi:
    def __init__(self, kube: Kube, namespace: str, on_change: Callable[[], None]) -> None:
        self.clusters: dict[str, Json] = {}
        self.secrets: dict[str, Json] = {}
        self._kube, self._namespace, self._on_change = kube, namespace, on_change
        self._problems: dict[str, str | None] = dict.fromkeys(("Cluster", "Secret"))  # None until it is listed

    @property
    def problem(self) -> str:
        return next(filter(None, self._problems.values()), "")

    @property
    def synced(self) -> bool:
        return all(problem == "" for problem in self._problems.values())

    async def run(self) -> None:
        await first_of(self._follow("Cluster", self.clusters, ""), self._follow("Secret", self.secrets, CLUSTER_LABEL))

    async def _follow(self, kind: str, known: dict[str, Json], labels: str) -> NoReturn:
        backoff = Backoff(0.2, 10)
        while True:
            try:
                ref = Ref(await self._api_version(kind), kind, self._namespace, "")
                pages = [page async for page in self._kube.pages(ref, labels=labels, metadata_only=True)]
                known.clear()
                known |= {name_of(each): _cut(each) for items, _ in pages for each in items}
                self._say(kind, "")
                with suppress(Expired):
                    await self._watch(ref, known, labels, pages[-1][1], backoff)
            except KubeError as error:
                self._say(kind, self._explained(error))
            await asyncio.sleep(backoff.pause())

    async def _watch(self, ref: Ref, known: dict[str, Json], labels: str, since: str, backoff: Backoff) -> NoReturn:
        while True:
            async with self._kube.watch(
                ref, since=since, seconds=_WATCH_SECONDS, silence=_WATCH_SECONDS + 30, labels=labels, metadata_only=True
            ) as events:
                async for type_, obj in events:
                    since = resource_version_of(obj)
                    if type_ == "BOOKMARK":
                        backoff.reset()
                        continue
                    if type_ == "DELETED":
                        known.pop(name_of(obj), None)
                    else:
                        known[name_of(obj)] = _cut(obj)
                    self._on_change()
            await asyncio.sleep(0.1)

    async def _api_version(self, kind: str) -> str:
        if kind == "Secret":
            return "v1"
        return str(dig(await self._kube.read(f"/apis/{GROUP}"), "preferredVersion", "groupVersion"))

    def _explained(self, error: KubeError) -> str:
        if isinstance(error, Forbidden):
            return f"Gatewright may not read namespace {self._namespace}. Add it to the chart's rbac.enrolNamespaces."
        if isinstance(error, NotFound):
            return "The management cluster does not serve Cluster API's Clusters."
        return f"Namespace {self._namespace} cannot be read: {error}"

    def _say(self, kind: str, problem: str) -> None:
        if not problem or problem != self._problems[kind]:
            self._on_change()
        self._problems[kind] = problem


def _cut(obj: Json) -> Json:
    """Keeps only the metadata that enrolment needs. Annotations are dropped, because one can hold a Secret's data."""
    return {"metadata": {key: value for key, value in obj["metadata"].items() if key in _KEPT}}
