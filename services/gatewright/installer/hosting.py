"""Admits a hosted cluster, so that none has two Installations, and lets it go when its Installation is deleted."""

import time
from contextlib import suppress

import structlog

from gatewright.bus.leases import Lease
from gatewright.installer.decide.choices import our_classes
from gatewright.installer.decide.ensure import amend, with_finalizer
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.verdict import Failure
from gatewright.kube.client import Kube
from gatewright.kube.errors import AccessError, KubeError, Unreachable
from gatewright.model.conditions import CLASS_CONDITIONS
from gatewright.model.kinds import INSTALLATION, NAMESPACE
from gatewright.model.names import CLUSTER_ID_ANNOTATION, INSTALLATION_FINALIZER, UNREACHABLE_ANNOTATION
from gatewright.model.objects import (
    Json,
    annotations_of,
    condition_of,
    dig,
    finalizers_of,
    is_deleting,
    name_of,
    oldest_first,
    parse_timestamp,
    timestamp,
    uid_of,
)
from gatewright.model.settings import Settings
from gatewright.runtime.cluster import Cluster

log = structlog.get_logger()

_FREEING_SECONDS = 30


async def cluster_id(kube: Kube) -> str:
    """The uid of `kube-system`, which is the same by whatever address the cluster is reached."""
    return uid_of(await kube.read(await kube.path(NAMESPACE.ref("kube-system"))))


def _claimed_id(installation: Json) -> str:
    return annotations_of(installation).get(CLUSTER_ID_ANNOTATION, "")


class Hosting:
    def __init__(self, cluster: Cluster, management: Kube, lease: Lease, settings: Settings) -> None:
        self._cluster, self._settings = cluster, settings
        self._management = management.guarded(lease.check)
        self._id = self._local_id = ""

    async def refusal(self, installation: Json, *, probe: bool) -> Failure | None:
        """Why the cluster may not be written to now. `probe` asks it again who it is."""
        deleting = is_deleting(installation)
        if deleting and INSTALLATION_FINALIZER not in finalizers_of(installation):
            return Failure("Uninstalling", "The Installation is being deleted.")
        if probe or deleting or not self._id:
            try:
                self._id = await cluster_id(self._cluster.kube)
            except KubeError as error:
                self._id = ""
                return await self._unreachable(installation, error)
        if UNREACHABLE_ANNOTATION in annotations_of(installation):
            await self._annotate(installation, {UNREACHABLE_ANNOTATION: None})

        if _claimed_id(installation) not in ("", self._id):
            return Failure(
                "ClusterChanged",
                "The kubeconfig now leads to another cluster than before. Put the earlier one back or, if the "
                f"cluster was rebuilt, remove the annotation {CLUSTER_ID_ANNOTATION}.",
            )
        if rival := await self._rival(installation, list(self._cluster.management.objects(INSTALLATION).values())):
            if INSTALLATION_FINALIZER in finalizers_of(installation):
                await self.let_go(installation)
            return Failure("DuplicateCluster", f"This is the same cluster as {rival}. Delete this Installation.")
        if not deleting and not (_claimed_id(installation) and INSTALLATION_FINALIZER in finalizers_of(installation)):
            return await self._claim(installation)
        return None

    async def finish_leaving(self, facts: Facts) -> None:
        """Lets a deleted Installation go once its cluster is clean. Our conditions get a moment to be removed."""
        if not (facts.installation and is_deleting(facts.installation)):
            return
        marked = any(condition_of(each, t) for each in our_classes(facts, self._settings) for t in CLASS_CONDITIONS)
        deleted_at = parse_timestamp(dig(facts.installation, "metadata", "deletionTimestamp"))
        if not marked or facts.now > deleted_at + _FREEING_SECONDS:
            await self.let_go(facts.installation)

    async def let_go(self, installation: Json) -> None:
        step = with_finalizer(installation, INSTALLATION_FINALIZER, False)
        step.patch["metadata"]["annotations"] = {CLUSTER_ID_ANNOTATION: None}
        await self._management.patch(step.ref, step.patch)
        log.info("released the Installation")

    async def _claim(self, installation: Json) -> Failure | None:
        step = with_finalizer(installation, INSTALLATION_FINALIZER, True)
        step.patch["metadata"]["annotations"] = {CLUSTER_ID_ANNOTATION: self._id}
        claimed = await self._management.patch(step.ref, step.patch)
        # Two can claim at once. Each looks again after its own claim, so the later one sees both.
        if rival := await self._rival(claimed, await self._management.list_all(INSTALLATION.ref(), metadata_only=True)):
            await self.let_go(claimed)
            return Failure("DuplicateCluster", f"This is the same cluster as {rival}. Delete this Installation.")
        return None

    async def _rival(self, installation: Json, everyone: list[Json]) -> str:
        """Whoever has claimed the cluster first. Between two claims, the older Installation wins."""
        self._local_id = self._local_id or await cluster_id(self._management)
        if self._id == self._local_id:
            return f"{self._settings.cluster_name}, which Gatewright runs on"
        others = [each for each in everyone if name_of(each) != self._cluster.name and _claimed_id(each) == self._id]
        first = oldest_first([*others, *([installation] if _claimed_id(installation) or not others else [])])[0]
        return "" if first is installation else f"that of Installation {name_of(first)}"

    async def _unreachable(self, installation: Json, error: KubeError) -> Failure:
        if isinstance(error, AccessError):
            return Failure("KubeconfigUnusable", str(error))
        if not isinstance(error, Unreachable):
            return Failure("ClusterRefusesUs", str(error))
        if not is_deleting(installation):
            return Failure("ClusterUnreachable", str(error))
        since, patience = None, self._settings.abandon_cluster_seconds
        with suppress(ValueError):
            since = parse_timestamp(annotations_of(installation).get(UNREACHABLE_ANNOTATION, ""))
        if since is None:
            await self._annotate(installation, {UNREACHABLE_ANNOTATION: timestamp(time.time())})
        elif time.time() - since >= patience:
            log.warning("giving up on an unreachable cluster; istiod and the classes' finalizers stay there")
            await self.let_go(installation)
        return Failure("ClusterUnreachable", f"{error} After {patience:g} s the deletion goes on without uninstalling.")

    async def _annotate(self, installation: Json, annotations: Json) -> None:
        step = amend(installation, {"metadata": {"annotations": annotations}}, versioned=False)
        await self._management.patch(step.ref, step.patch)
