"""Admits a hosted cluster, so that none has two Installations, and lets it go when its Installation is deleted."""

import time
from collections.abc import Callable
from contextlib import suppress

import structlog

from gatewright.bus.leases import Lease
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch, with_finalizer
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Problem
from gatewright.kube.client import Kube
from gatewright.kube.errors import AccessError, ApiError, KubeError, Unreachable
from gatewright.model.conditions import CLASS_CONDITIONS
from gatewright.model.names import (
    CLUSTER_ID_ANNOTATION,
    INSTALLATION_FINALIZER,
    UNREACHABLE_ANNOTATION,
    is_pull_secret_copy,
)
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
)
from gatewright.model.registry.kinds import OPERAND_SECRET
from gatewright.model.settings import Settings
from gatewright.runtime.cluster import Cluster, claimed_id, cluster_id

log = structlog.get_logger()

_FREEING_SECONDS = 30
_GOING = Problem("Uninstalling", "The Installation is being deleted.")


class Hosting:
    def __init__(
        self, cluster: Cluster, management: Kube, lease: Lease, settings: Settings, on_admission: Callable[[], None]
    ) -> None:
        self.admitted = False
        self._cluster, self._settings, self._on_admission = cluster, settings, on_admission
        self._management = management.fenced(lease.check)
        self._id = self._local_id = ""

    @property
    def management_id(self) -> str:
        return self._local_id

    async def admit(self, *, probe: bool) -> Problem | None:
        """Why the cluster may not be written to now. `probe` asks it again who it is."""
        installation, before = self._cluster.installation, self.admitted
        refusal = await self._refusal(installation, probe) if installation else _GOING
        self.admitted = refusal is None
        if self.admitted and not before:
            self._on_admission()
        return refusal

    async def _refusal(self, installation: Json, probe: bool) -> Problem | None:
        deleting = is_deleting(installation)
        if deleting and INSTALLATION_FINALIZER not in finalizers_of(installation):
            return _GOING
        if probe or deleting or not self._id:
            try:
                self._id = await cluster_id(self._cluster.kube)
            except KubeError as error:
                self._id = ""
                return await self._unreachable(installation, error)
        if UNREACHABLE_ANNOTATION in annotations_of(installation):
            await self._annotate(installation, {UNREACHABLE_ANNOTATION: None})

        if claimed_id(installation) not in ("", self._id):
            return Problem(
                "ClusterChanged",
                "The kubeconfig now leads to another cluster than before. Put the earlier one back or, if the "
                f"cluster was rebuilt, remove the annotation {CLUSTER_ID_ANNOTATION}.",
            )
        if rival := await self._rival(installation):
            if INSTALLATION_FINALIZER in finalizers_of(installation):
                await self.let_go(installation)
            return Problem("DuplicateCluster", f"This is the same cluster as {rival}. Delete this Installation.")
        if not deleting and not (claimed_id(installation) and INSTALLATION_FINALIZER in finalizers_of(installation)):
            return await self._claim(installation)
        return None

    async def finish_leaving(self, desired: Desired, observed: Observed) -> None:
        """Lets a deleted Installation go once its cluster is clean. Our conditions get a moment to be removed."""
        copies = not desired.keeps_the_release and any(map(is_pull_secret_copy, observed.objects(OPERAND_SECRET)))
        if not (desired.installation and desired.leaving) or desired.spec.suspend or copies:
            return
        if observed.has_rollout(desired.names):  # nobody would release its Deployments
            return
        marked = any(condition_of(each, type_) for each in desired.classes for type_ in CLASS_CONDITIONS)
        deleted_at = parse_timestamp(dig(desired.installation, "metadata", "deletionTimestamp"))
        if not marked or observed.now > deleted_at + _FREEING_SECONDS:
            await self.let_go(desired.installation)

    async def let_go(self, installation: Json) -> None:
        step = with_finalizer(installation, INSTALLATION_FINALIZER, False, {CLUSTER_ID_ANNOTATION: None})
        await self._management.patch(step.ref, step.changes)
        log.info("released the Installation")

    async def _claim(self, installation: Json) -> Problem:
        """Writes the cluster's id on the Installation.

        Two Installations can claim one cluster at once. A watch keeps the order of writes, so whichever wrote later
        sees both claims once it sees its own.
        """
        step = with_finalizer(installation, INSTALLATION_FINALIZER, True, {CLUSTER_ID_ANNOTATION: self._id})
        await self._management.patch(step.ref, step.changes)
        return Problem("WaitingForInputs", "Nothing is written until the platform watcher shows the cluster's claim.")

    async def _rival(self, installation: Json) -> str:
        """Names whoever else claimed this cluster first, if anyone did.

        Between two claims, the older Installation wins.
        """
        self._local_id = self._local_id or await cluster_id(self._management)
        if self._id == self._local_id:
            return f"{self._settings.cluster_name}, which Gatewright runs on"
        others = [each for each in self._cluster.claimants(self._id) if name_of(each) != self._cluster.name]
        first = oldest_first([*others, *([installation] if claimed_id(installation) or not others else [])])[0]
        return "" if first is installation else f"that of Installation {name_of(first)}"

    async def _unreachable(self, installation: Json, error: KubeError) -> Problem:
        if isinstance(error, AccessError):
            return Problem("KubeconfigUnusable", str(error))
        # A proxy in front of a dead API server answers 502 or 503, which says nothing about our credentials.
        overloaded_or_down = isinstance(error, ApiError) and (error.status == 429 or error.status >= 500)
        if not (isinstance(error, Unreachable) or overloaded_or_down):
            return Problem("ClusterRefusesUs", str(error))
        if not is_deleting(installation):
            return Problem("ClusterUnreachable", str(error))
        since, patience = None, self._settings.abandon_cluster_seconds
        with suppress(ValueError):
            since = parse_timestamp(annotations_of(installation).get(UNREACHABLE_ANNOTATION, ""))
        if since is None:
            await self._annotate(installation, {UNREACHABLE_ANNOTATION: timestamp(time.time())})
        elif time.time() - since >= patience:
            log.warning("giving up on an unreachable cluster; istiod and the classes' finalizers stay there")
            await self.let_go(installation)
        return Problem("ClusterUnreachable", f"{error} After {patience:g} s the deletion goes on without uninstalling.")

    async def _annotate(self, installation: Json, annotations: Json) -> None:
        step = patch(installation, {"metadata": {"annotations": annotations}})
        await self._management.patch(step.ref, step.changes)
