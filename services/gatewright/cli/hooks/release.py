"""A release of Gatewright's chart, as the chart describes it to its Jobs."""

import asyncio
import time

from gatewright.cli.clients.deployed import CHART_LABEL
from gatewright.kube.client import Kube
from gatewright.model.fields import CamelModel
from gatewright.model.names import INSTANCE_LABEL
from gatewright.model.objects import Json, Ref

COMPONENT_LABEL = "app.kubernetes.io/component"


class BundledBus(CamelModel):
    address: str
    servers: int
    store: str  # servers whose store has another name cannot hand their data on
    volume: bool
    storage_class: str = ""
    users: tuple[str, ...] = ()
    password_secret: str = ""  # this and the next are empty when the admin brings their own
    tls_secret: str = ""


class Release(CamelModel):
    name: str
    prefix: str  # of its objects' names
    namespace: str
    bus: BundledBus | None = None
    gateway_class: bool = False  # is to be created
    installation: Json | None = None  # the spec to apply

    @property
    def nats(self) -> str:
        return f"{self.prefix}-nats"

    def ref(self, kind: str, name: str = "", api_version: str = "v1") -> Ref:
        return Ref(api_version, kind, self.namespace, name)

    def selector(self, components: str) -> str:
        """Takes the rest of a set-based term, as in `in (nats)`."""
        return f"{CHART_LABEL},{INSTANCE_LABEL}={self.name},{COMPONENT_LABEL} {components}"

    async def pods(self, kube: Kube, components: str) -> list[Json]:
        return await kube.list_all(self.ref("Pod"), labels=self.selector(components), metadata_only=True)

    async def wait_until_gone(self, kube: Kube, components: str, seconds: float = 60) -> None:
        """Gives up after `seconds`, since a pod on a dead node never goes."""
        deadline = time.monotonic() + seconds
        while await self.pods(kube, components) and time.monotonic() < deadline:
            await asyncio.sleep(0.25)
