"""Carries out one step of a plan, and tells the gatherer what is now so."""

from collections.abc import Awaitable, Collection, Mapping
from typing import assert_never

import structlog

from gatewright.bus.leases import Lease
from gatewright.helm.runner import Helm
from gatewright.installer.charts import ChartReader
from gatewright.installer.decide.actions import Action, Amend, Deploy, Remove, Uninstall, Unlock, Write, WriteCrd
from gatewright.installer.decide.drift import differences, fingerprint
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.repair import RELEASE_ANNOTATION
from gatewright.installer.gather import Gatherer
from gatewright.installer.inputs import essence, survey
from gatewright.installer.leftovers import stray_fields_patch, stray_objects
from gatewright.installer.writes import write
from gatewright.kube.client import Kube
from gatewright.model.events import Key
from gatewright.model.kind import Kind
from gatewright.model.kinds import HELM_RECORD, INSTALLATION
from gatewright.model.objects import Json, Ref, annotations_of, merge, uid_of
from gatewright.model.release import Release, status_patch
from gatewright.model.settings import Settings
from gatewright.runtime.cluster import Cluster
from gatewright.runtime.metrics import HELM_RUNS

log = structlog.get_logger()


class Actor:
    def __init__(
        self,
        cluster: Cluster,
        management: Kube,
        lease: Lease,
        settings: Settings,
        gatherer: Gatherer,
        charts: ChartReader,
    ) -> None:
        self._cluster, self._management, self._lease = cluster.name, management, lease
        self._settings, self._gatherer, self._charts = settings, gatherer, charts
        self._kube = cluster.kube.guarded(lease.check, lambda text: log.warning("the API server warns", warning=text))

    async def still_true(self, facts: Facts, kinds: Collection[Kind]) -> bool:
        """Asks the API server whether what a destructive step rests on is as the bus said."""
        watched, _ = await survey(self._kube, self._management, self._settings, {*kinds, INSTALLATION})

        def view(key: str, objects: Mapping[Key, Json]) -> object:
            mine = key != INSTALLATION.key
            return {at: essence(obj, self._settings) for at, obj in objects.items() if mine or at[1] == self._cluster}

        return all(view(key, objects) == view(key, facts.watched[key]) for key, objects in watched.items())

    async def run(self, step: Action, facts: Facts) -> None:
        match step:
            case Write():
                await self._write(step)
            case Amend():
                await self._kube.patch(step.ref, step.patch)
            case Remove():
                self._gatherer.objects.doubt(step.ref)
                await self._kube.delete(step.ref, uid=step.uid, resource_version=step.resource_version)
            case WriteCrd():
                await self._write_crd(step)
            case Unlock():
                await self._unlock(step.release)
            case Deploy():
                await self._deploy(step, facts)
            case Uninstall():
                await self._uninstall(facts)
            case _:
                assert_never(step)

    async def _write(self, step: Write) -> None:
        self._gatherer.objects.doubt(step.ref)
        result = await write(self._kube, step)
        self._gatherer.objects.put(step.ref, result)
        # What the server drops or rewrites would otherwise be written again for ever.
        if left := differences(step.body, result, step.whole):
            self._gatherer.settled[step.ref] = fingerprint(step.body, result, left)
        else:
            self._gatherer.settled.pop(step.ref, None)

    async def _write_crd(self, step: WriteCrd) -> None:
        metadata: Json = {"labels": step.labels, "annotations": step.annotations}
        if step.resource_version:
            metadata["resourceVersion"] = step.resource_version
        body = merge(self._charts.store.chart(step.version).crd(step.ref.name), {"metadata": metadata})
        self._gatherer.crds.doubt(step.ref)
        self._gatherer.crds.put(
            step.ref, await (self._kube.replace if step.resource_version else self._kube.create)(body)
        )

    async def _unlock(self, release: Release) -> None:
        names = self._settings
        ref = HELM_RECORD.ref(f"sh.helm.release.v1.{names.release}.v{release.revision}", names.operand_namespace)
        self._gatherer.releases.doubt()
        record = await self._kube.get(ref)
        if record and record["data"]["release"] == release.payload:
            patch = status_patch(release, "failed", "Interrupted, and unlocked by Gatewright")
            await self._kube.patch(
                ref, merge(patch, {"metadata": {"resourceVersion": record["metadata"]["resourceVersion"]}})
            )

    async def _deploy(self, step: Deploy, facts: Facts) -> None:
        releases = facts.releases
        chart = step.kept_chart(releases) or self._charts.store.chart(step.version)
        helm = await self._helm()
        run = helm.deploy(chart, step.values, previous=releases.last, labels=step.labels, pins=step.pins)
        await self._count("upgrade" if releases.last else "install", run)
        self._gatherer.given = (releases.last.revision + 1 if releases.last else 1, step.values)
        if releases.failed and (deployed := (await self._gatherer.releases.read({}, None)).deployed):
            await self._remove_strays(stray_objects(releases.failed, deployed))
            for obj in () if deployed.server_side else deployed.objects:
                live = await self._kube.get(Ref.of(obj))
                if live and (patch := stray_fields_patch(releases.failed, deployed, live)):
                    path = await self._kube.path(Ref.of(obj))
                    await self._kube.send("PATCH", path, patch, content_type="application/json-patch+json")

    async def _uninstall(self, facts: Facts) -> None:
        releases = facts.releases
        await self._count("uninstall", (await self._helm()).uninstall())
        if releases.last:
            earlier = [release for release in (releases.deployed, *releases.failed) if release]
            await self._remove_strays(stray_objects(earlier, releases.last))

    async def _remove_strays(self, refs: list[Ref]) -> None:
        for ref in refs:
            live = await self._kube.get(ref, metadata_only=True)
            if live and annotations_of(live).get(RELEASE_ANNOTATION) == self._settings.release:
                await self._kube.delete(ref, uid=uid_of(live))

    async def _helm(self) -> Helm:
        access = await self._kube.transport.access()
        self._lease.check()
        return Helm(access.as_kubeconfig(), self._settings.operand_namespace, self._settings.release)

    async def _count(self, action: str, run: Awaitable[None]) -> None:
        outcome = "failure"
        try:
            await run
            outcome = "success"
        finally:
            HELM_RUNS.add(1, {"cluster": self._cluster, "action": action, "outcome": outcome})
            self._gatherer.objects.doubt()
            self._gatherer.releases.doubt()
