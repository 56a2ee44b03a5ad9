"""Reads Helm's records of our release, and our own record of the last good one."""

import asyncio
from collections.abc import Iterable, Mapping
from dataclasses import replace

from gatewright.installer.control_plane.helm.record import identity, read_record
from gatewright.installer.control_plane.helm.repair import as_deployed
from gatewright.installer.control_plane.inputs import Releases
from gatewright.installer.controller import Context
from gatewright.installer.listing import list_kind
from gatewright.kube.client import Kube
from gatewright.kube.errors import KubeError, NotFound
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.release import Release, decode_release
from gatewright.model.messages.events import Key
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, dig, labels_of, name_of, resource_version_of
from gatewright.model.registry.kinds import HELM_RECORD


def _helm_revision(record: Json) -> int:
    label = labels_of(record).get("version", "")
    return int(label) if label.isdecimal() else 0


def _resource_versions(records: Mapping[Key, Json]) -> dict[Key, str]:
    return {key: resource_version_of(record) for key, record in records.items()}


async def place(kube: Kube, names: Names, objects: Iterable[Json]) -> tuple[Json, ...]:
    """A manifest's objects, with the namespace and the marks that Helm gives them in the cluster."""
    placed = []
    for obj in objects:
        try:
            namespaced = (await kube.resource(Ref.of(obj))).namespaced
        except NotFound:
            namespaced = bool(dig(obj, "metadata", "namespace"))
        placed.append(as_deployed(obj, names, namespaced=namespaced))
    return tuple(placed)


class ReleaseReader:
    def __init__(self, context: Context) -> None:
        self._kube, self._names = context.kube, context.names
        self._listed: dict[Key, str] | None = None
        self._releases = Releases()
        self._decoded: dict[tuple[str, str], Release] = {}
        self._good: Release | None = None

    def invalidate(self) -> None:
        self._listed = None

    async def read(self, watched: Mapping[Key, Json], our_record: Json | None) -> Releases:
        if self._listed != _resource_versions(watched):
            records = await list_kind(self._kube, HELM_RECORD.bind(self._names)) or {}
            try:
                self._releases = await self._from_records(sorted(records.values(), key=_helm_revision, reverse=True))
            except KubeError:
                raise
            except GatewrightError as error:
                self._releases = Releases(error=str(error), newest=max(map(_helm_revision, records.values())))
            self._listed = _resource_versions(records)
        return replace(self._releases, good=await self._read_good(our_record))

    async def _from_records(self, newest_first: list[Json]) -> Releases:
        statuses = [labels_of(record).get("status", "") for record in newest_first]
        running = statuses.index("deployed") if "deployed" in statuses else None
        # Helm marks the old revision superseded a moment before the new one deployed, and may die in between.
        # Otherwise a superseded one is not what runs: the deployed one's record was deleted, or is being uninstalled.
        if running is None and "superseded" in statuses[1:] and not statuses[0].startswith(("superseded", "uninstall")):
            running = statuses.index("superseded")
        needed = newest_first if running is None else newest_first[: running + 1]
        self._decoded = {(name_of(record), resource_version_of(record)): await self._fetch(record) for record in needed}
        releases = list(self._decoded.values())
        failed = tuple(release for release in releases if release.status == "failed")
        return Releases(next(iter(releases), None), None if running is None else releases[-1], failed)

    async def _fetch(self, record: Json) -> Release:
        if known := self._decoded.get((name_of(record), resource_version_of(record))):
            return known
        return await self._decode(await self._kube.read(await self._kube.path(Ref.of(record))))

    async def _decode(self, secret: Json) -> Release:
        release = await asyncio.to_thread(decode_release, secret)
        return replace(release, objects=await place(self._kube, self._names, release.objects))

    async def _read_good(self, secret: Json | None) -> Release | None:
        payload, deployed = dig(secret, "data", "release"), self._releases.deployed
        if not secret or not payload:
            self._good = None
        elif deployed and deployed.payload == payload:
            self._good = deployed
        elif not self._good or self._good.payload != payload:
            record = read_record(secret)
            try:
                good = replace(await self._decode(secret), labels=record.good_labels)
            except KubeError:
                raise
            except GatewrightError:
                return None
            self._good = good if identity(good) == record.good else None
        return self._good
