"""Reads Helm's records of our release, and our own record of the last good one."""

import asyncio
from collections.abc import Mapping
from dataclasses import replace

from gatewright.installer.decide.facts import Releases
from gatewright.installer.decide.helm.record import identity, read_record
from gatewright.installer.decide.helm.repair import as_deployed
from gatewright.installer.inputs import list_kind
from gatewright.kube.client import Kube
from gatewright.kube.errors import KubeError, NotFound
from gatewright.model.errors import GatewrightError
from gatewright.model.events import Key
from gatewright.model.kinds import HELM_RECORD
from gatewright.model.objects import Json, Ref, dig, labels_of, name_of, version_of
from gatewright.model.release import Release, decode_release
from gatewright.model.settings import Settings


def _revision(record: Json) -> int:
    label = labels_of(record).get("version", "")
    return int(label) if label.isdecimal() else 0


def _versions(records: Mapping[Key, Json]) -> dict[Key, str]:
    return {key: version_of(record) for key, record in records.items()}


class ReleaseReader:
    def __init__(self, kube: Kube, settings: Settings) -> None:
        self._kube, self._settings = kube, settings
        self._listed: dict[Key, str] | None = None
        self._releases = Releases()
        self._decoded: dict[tuple[str, str], Release] = {}
        self._good: Release | None = None

    def doubt(self) -> None:
        self._listed = None

    async def read(self, watched: Mapping[Key, Json], our_record: Json | None) -> Releases:
        if self._listed != _versions(watched):
            records = await list_kind(self._kube, HELM_RECORD, self._settings) or {}
            try:
                self._releases = await self._from_records(sorted(records.values(), key=_revision, reverse=True))
            except KubeError:
                raise
            except GatewrightError as error:
                self._releases = Releases(error=str(error))
            self._listed = _versions(records)
        return replace(self._releases, good=await self._read_good(our_record))

    async def place(self, objects: tuple[Json, ...] | list[Json]) -> tuple[Json, ...]:
        """A manifest's objects as they stand in the cluster."""
        placed = []
        for obj in objects:
            try:
                namespaced = (await self._kube.resource(Ref.of(obj))).namespaced
            except NotFound:
                namespaced = bool(dig(obj, "metadata", "namespace"))
            placed.append(as_deployed(obj, self._settings, namespaced=namespaced))
        return tuple(placed)

    async def _from_records(self, newest_first: list[Json]) -> Releases:
        statuses = [labels_of(record).get("status") for record in newest_first]
        # Helm marks the old revision superseded a moment before the new one deployed, and may die in between.
        running = next((statuses.index(each) for each in ("deployed", "superseded") if each in statuses), None)
        needed = newest_first if running is None else newest_first[: running + 1]
        self._decoded = {(name_of(record), version_of(record)): await self._fetch(record) for record in needed}
        releases = list(self._decoded.values())
        if not releases or releases[0].status in ("uninstalling", "uninstalled"):
            return Releases(last=next(iter(releases), None))
        failed = tuple(release for release in releases if release.status == "failed")
        return Releases(last=releases[0], deployed=None if running is None else releases[-1], failed=failed)

    async def _fetch(self, record: Json) -> Release:
        if known := self._decoded.get((name_of(record), version_of(record))):
            return known
        return await self._decode(await self._kube.read(await self._kube.path(Ref.of(record))))

    async def _decode(self, secret: Json) -> Release:
        release = await asyncio.to_thread(decode_release, secret)
        return replace(release, objects=await self.place(release.objects))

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
