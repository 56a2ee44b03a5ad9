"""One member of the fleet, as a service sees it."""

import asyncio
from functools import partial

from gatewright.kube.access import Access
from gatewright.kube.client import Kube
from gatewright.kube.errors import AccessError
from gatewright.model.messages.snapshot import Snapshot, Sync
from gatewright.model.names import CLUSTER_ID_ANNOTATION
from gatewright.model.objects import Json, annotations_of, dig, digest, resource_version_of, uid_of
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import INSTALLATION, NAMESPACE, SOURCE_SECRET
from gatewright.model.settings import Settings
from gatewright.runtime.hosted import hosted_access, secret_name
from gatewright.runtime.mirror import Mirror


async def cluster_id(kube: Kube) -> str:
    """The uid of `kube-system`, which is the same by whatever address the cluster is reached."""
    return uid_of(await kube.read(await kube.path(NAMESPACE.ref("kube-system"))))


def claimed_id(installation: Json | None) -> str:
    """The id of the cluster that the installer has admitted for this Installation."""
    return annotations_of(installation).get(CLUSTER_ID_ANNOTATION, "")


class Cluster:
    def __init__(self, name: str, settings: Settings, mirror: Mirror, management: Kube, *, read_only: bool) -> None:
        self.name = name
        self.local = name == settings.cluster_name
        self.changed = asyncio.Event()  # set by any change to its snapshot; whoever leads the cluster clears it
        self.reconnected = asyncio.Event()
        self._settings, self._mirror = settings, mirror
        self._take_names()
        self.kube = management if self.local else Kube(partial(self._access, management, read_only), management.manager)

    @property
    def snapshot(self) -> Snapshot:
        return self._mirror.snapshot(self.name)

    @property
    def management(self) -> Snapshot:
        """The snapshot of Gatewright's own cluster, which has the Installations and source Secrets."""
        return self._mirror.snapshot(self._settings.cluster_name)

    @property
    def installation(self) -> Json | None:
        """As on the bus: with only part of its spec."""
        return self.management.get(INSTALLATION, self.name)

    def claimants(self, id_: str) -> list[Json]:
        """The Installations that claim the cluster with that id."""
        found = (self.management.get(INSTALLATION, name) for name in self._mirror.roster.by_claimed_id[id_])
        return list(filter(None, found))

    @property
    def _own_installation(self) -> Json | None:
        """One that points at another cluster says nothing about the local one, whatever its name."""
        return None if self.local and secret_name(self.installation) else self.installation

    def _take_names(self) -> None:
        self.names = self._settings.names_for(self._own_installation)
        self.names_digest = digest(self.names.placeholders)

    @property
    def access_key(self) -> tuple[str, ...]:
        """Changes whenever the way to reach the cluster may have, or its names."""
        names = str(dig(self._own_installation, "spec", "names"))
        if self.local:
            return (names,)
        secret = self.management.get(SOURCE_SECRET, secret_name(self.installation), self._settings.secrets_namespace)
        reference = str(dig(self.installation, "spec", "kubeconfigSecretRef"))
        return uid_of(self.installation or {}), reference, resource_version_of(secret), names

    def sync(self, kind: Kind) -> Sync:
        return self._mirror.sync(self.name, kind)

    def waiting_for(self, *kinds: Kind) -> str:
        """Empty when all those kinds are synced or absent; else what is missing and why."""
        if missing := self._mirror.waiting_for(self.name, kinds):
            return missing
        snapshot = self.snapshot
        behind = (k for k in kinds if not k.management_only and not snapshot.is_under(self.names_digest, k))
        return next((f"waiting for the {kind.watcher} watcher to take up this cluster's names" for kind in behind), "")

    async def is_admitted(self) -> bool:
        """Whether the kubeconfig leads to the cluster that the installer has admitted. Ask before any write."""
        claimed = claimed_id(self.installation)
        return self.local or bool(claimed and claimed == await cluster_id(self.kube))

    async def reconnect(self) -> None:
        if not self.local:
            await self.kube.transport.close()
        self._take_names()
        self.reconnected.set()

    async def _access(self, management: Kube, read_only: bool) -> Access:
        if self.installation is None:
            raise AccessError(f"Installation {self.name} is gone")
        return await hosted_access(management, self._settings, self.installation, read_only=read_only)
