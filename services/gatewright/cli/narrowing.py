"""Narrows the console's clusters to those that `status` is asked for."""

import time

from gatewright.cli.clients.kube import open_kube
from gatewright.cli.selection import Selection
from gatewright.console.shapes import Blocker, ClusterSummary, Fleet
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json

_FRESH_SECONDS = 5


class Narrowing:
    def __init__(self, cluster: str | None, selection: Selection, context: str | None, kubeconfig: str | None) -> None:
        self.selection = selection
        self.waves: dict[str, str] = {}  # of the selected clusters
        self._cluster, self._context, self._kubeconfig = cluster, context, kubeconfig
        self._good_until = 0.0

    async def of(self, fleet: Fleet) -> Fleet:
        if self.selection:
            await self._select()
            known = {item.name: item for item in fleet.items}
            items = [known.get(name) or _unheard_of(name) for name in self.waves]
        elif not (items := [item for item in fleet.items if self._cluster in (None, item.name)]):
            raise GatewrightError(f"there is no cluster named {self._cluster}", "Leave out --cluster to see them all.")
        return fleet.model_copy(update={"items": items})

    async def _select(self) -> None:
        """Reads the selection from the API server, since the bus does not carry a Fleet's selectors."""
        if time.monotonic() >= self._good_until:
            async with open_kube(self._context, self._kubeconfig) as kube:
                self.waves = {each.name: each.wave for each in await self.selection.read(kube)}
            self._good_until = time.monotonic() + _FRESH_SECONDS


def _unheard_of(name: str) -> ClusterSummary:
    blocker = Blocker(reason="Syncing", message="The console has not heard of this Installation yet.")
    texts = dict.fromkeys(("mode", "version", "wantedVersion"), "")
    flags = dict.fromkeys(("local", "sample", "suspended"), False)
    rest: Json = {"warnings": [], "classes": [], "conditions": [], "crds": {}, "istiod": None, "revision": 0}
    return ClusterSummary.model_validate(
        {"name": name, "state": "Unknown", "blockers": [blocker], **texts, **flags, **rest}
    )
