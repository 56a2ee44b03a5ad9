"""Keeps an Installation, and a copy of the kubeconfig, for each cluster that a Fleet enrols.

It never deletes an Installation, because that would uninstall istiod. The other services read the copy, so only this
one needs rights in Cluster API's namespaces.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import structlog

from gatewright.fleet import enrolled
from gatewright.fleet.sources import ClusterApi
from gatewright.fleet.summary import ENROLLED
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Forbidden, Invalid, NotFound
from gatewright.model.api.fleet import ClusterApiSource, FleetSpec
from gatewright.model.api.membership import Membership
from gatewright.model.conditions import Condition, condition
from gatewright.model.messages.snapshot import Snapshot
from gatewright.model.objects import Json, Ref, dig, is_deleting, labels_of, name_of, namespace_of, place_of, uid_of
from gatewright.model.registry.kinds import INSTALLATION, SOURCE_SECRET
from gatewright.model.settings import Settings
from gatewright.model.tasks import stop
from gatewright.model.wording import listed
from gatewright.runtime.service import supervise

log = structlog.get_logger()

_Trouble = tuple[str, str]  # reason and message
_MOST_TOLD = 10


class Enrolment:
    def __init__(self, kube: Kube, settings: Settings, on_change: Callable[[], None]) -> None:
        self.is_under_way = False  # more Installations are about to show
        self._kube, self._settings, self._on_change = kube, settings, on_change
        self._followed: dict[str, tuple[ClusterApi, asyncio.Task[None]]] = {}

    async def close(self) -> None:
        await stop(task for _, task in self._followed.values())

    async def reconcile(self, membership: Membership, snapshot: Snapshot) -> dict[str, list[Condition]]:
        """Returns the condition of each Fleet that enrols."""
        sources = {
            name: [each.cluster_api for each in spec.enrol]
            for name, spec in membership.specs.items()
            if isinstance(spec, FleetSpec) and spec.enrol
        }
        await self._follow({each.namespace for own in sources.values() for each in own})
        said, self.is_under_way = {}, False
        for fleet, own in sources.items():
            troubles = [each for source in own for each in await self._enrol_all(source, membership, snapshot)]
            message = " ".join(message for _, message in troubles[:_MOST_TOLD])
            said[fleet] = [condition(ENROLLED, not troubles, troubles[0][0] if troubles else "AllEnrolled", message)]
        await self._drop_unused_copies(snapshot)
        return said

    async def _follow(self, namespaces: set[str]) -> None:
        await stop([self._followed.pop(name)[1] for name in self._followed.keys() - namespaces])
        for name in namespaces - self._followed.keys():
            api = ClusterApi(self._kube, name, self._on_change)
            self._followed[name] = api, asyncio.create_task(supervise("enrolment", api.run))

    async def _enrol_all(self, source: ClusterApiSource, membership: Membership, snapshot: Snapshot) -> list[_Trouble]:
        api, troubles = self._followed[source.namespace][0], list[_Trouble]()
        if not api.synced:
            self.is_under_way |= not api.problem
            return [("SourceUnreadable", api.problem)]
        for _, cluster in sorted(api.clusters.items()):
            if source.selector.matches(labels_of(cluster)) and not is_deleting(cluster):
                try:
                    with suppress(Conflict, NotFound):  # the change that we missed will start another pass
                        troubles += filter(None, [await self._enrol(api, cluster, membership, snapshot)])
                except (Forbidden, Invalid) as error:
                    troubles.append(("WriteDenied", f"Cluster {place_of(cluster)} cannot be enrolled: {error}"))
        origins = (enrolled.source_of(each).partition("/") for each in snapshot.objects(INSTALLATION).values())
        if gone := sorted(name for where, _, name in origins if where == source.namespace and name not in api.clusters):
            remedy = "Each Installation stays, and so does its istiod, until you delete it."
            troubles.append(("SourceGone", f"The Cluster of {listed(gone)} is gone. {remedy}"))
        return troubles

    async def _enrol(self, api: ClusterApi, cluster: Json, membership: Membership, seen: Snapshot) -> _Trouble | None:
        name, place, namespace = name_of(cluster), place_of(cluster), self._settings.secrets_namespace
        installation, copy = seen.get(INSTALLATION, name), seen.get(SOURCE_SECRET, enrolled.copy_name(name), namespace)
        if not installation:  # another namespace's Cluster may have taken the name a moment ago
            installation = await self._kube.get(INSTALLATION.ref(name)) if self._secret(api, name) else None
        if name == self._settings.cluster_name or (installation and enrolled.source_of(installation) != place):
            return "NameTaken", f"Cluster {place} is not enrolled, since another cluster has its name."
        if copy and not enrolled.copied_for(copy):
            return "NameTaken", f"Cluster {place} is not enrolled, since Secret {place_of(copy)} is not Gatewright's."
        if installation and (changes := enrolled.relabelled(installation, cluster)):
            await self._kube.patch(INSTALLATION.ref(name), changes)

        missing = "WaitingForKubeconfig", f"Cluster {place} has no Secret {name}-kubeconfig with the key `value` yet."
        if not (secret := self._secret(api, name)):
            return missing
        if not enrolled.is_copy_of(copy, secret):
            whole = await self._kube.get(SOURCE_SECRET.ref(name_of(secret), namespace_of(secret)))
            if not (whole and dig(whole, "data", enrolled.KEY)):
                return missing
            await self._kube.apply(enrolled.copy_of(whole, name, namespace))
        if not installation:
            await self._kube.create(enrolled.new_installation(cluster, membership))
            self.is_under_way = True
            log.info("enrolled a cluster", source=place)
        return None

    @staticmethod
    def _secret(api: ClusterApi, cluster: str) -> Json | None:
        return api.secrets.get(f"{cluster}-kubeconfig")

    async def _drop_unused_copies(self, snapshot: Snapshot) -> None:
        for secret in list(snapshot.objects(SOURCE_SECRET).values()):
            name = enrolled.copied_for(secret)
            if not name or snapshot.get(INSTALLATION, name):
                continue
            is_wanted = any(name in api.clusters or not api.synced for api, _ in self._followed.values())
            if not is_wanted and not await self._kube.get(INSTALLATION.ref(name), metadata_only=True):
                await self._kube.delete(Ref.of(secret), uid=uid_of(secret))
