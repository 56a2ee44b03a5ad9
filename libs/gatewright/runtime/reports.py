"""The latest reports of the installer and on the Gateways, for the services that follow them."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import NoReturn

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.codec import is_earlier
from gatewright.bus.reader import Stored
from gatewright.model.messages.events import Envelope, M
from gatewright.model.messages.health import GatewaysReport
from gatewright.model.messages.reports import ObjectReport, Report
from gatewright.model.objects import Json, name_of
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.runtime.following import Following

_KEPT_SECONDS = 3600  # the installer repeats its reports each minute, so an older one is of an object that is gone


def _subjects(cluster: str | None) -> list[str]:
    return [subjects.ALL_REPORTS] if cluster is None else [subjects.report(cluster), f"{subjects.report(cluster)}.>"]


class Reports:
    def __init__(self, bus: Bus, listener: Callable[[str], None]) -> None:
        """The listener gets the name of the cluster that has a new report."""
        self.reader = Following(
            bus, subjects.REPORTS, _subjects, self._receive, lambda cluster: listener(cluster or "")
        )
        self._bus, self._listener = bus, listener
        self._clusters: dict[str, Envelope[Report]] = {}
        self._gateways: dict[str, Envelope[GatewaysReport]] = {}
        self._objects: defaultdict[str, dict[str, Envelope[ObjectReport]]] = defaultdict(dict)  # by cluster and subject

    @property
    def caught_up(self) -> bool:
        return self.reader.synced(None)

    def on_cluster(self, cluster: str) -> Report | None:
        return self._clusters[cluster].data if cluster in self._clusters else None

    def on_object(self, cluster: str, obj: Json | None) -> Envelope[ObjectReport] | None:
        """Only a report that was made for this very object."""
        envelope = obj and self._objects[cluster].get(subjects.report(cluster, obj["kind"], name_of(obj)))
        if not (obj and envelope and envelope.data.describes(obj)):
            return None
        if obj["kind"] == INSTALLATION.kind and (gateways := self.on_gateways(cluster)):
            conditions = [*envelope.data.conditions, gateways.condition]
            return envelope.model_copy(update={"data": envelope.data.model_copy(update={"conditions": conditions})})
        return envelope

    def on_gateways(self, cluster: str) -> GatewaysReport | None:
        return self._gateways[cluster].data if cluster in self._gateways else None

    def forget(self, cluster: str) -> None:
        self._gateways.pop(cluster, None)
        self._clusters.pop(cluster, None)
        self._objects.pop(cluster, None)

    async def run(self) -> NoReturn:
        await self.reader.run()

    def _receive(self, stored: Stored) -> None:
        if stored.subject.endswith("._gateways"):
            health = self._bus.decode(stored.subject, stored.body, GatewaysReport)
            if health and stored.subject == subjects.gateways_report(health.cluster):
                self._keep(self._gateways, health.cluster, health)
        elif subjects.is_object_report(stored.subject):
            one = self._bus.decode(stored.subject, stored.body, ObjectReport)
            if one and stored.subject == subjects.report(one.cluster, one.data.kind, one.data.name):
                self._keep(self._objects[one.cluster], stored.subject, one)
        elif (whole := self._bus.decode(stored.subject, stored.body, Report)) and (
            stored.subject == subjects.report(whole.cluster)
        ):
            self._keep(self._clusters, whole.cluster, whole)
            known = self._objects[whole.cluster]
            for subject in [key for key, each in known.items() if each.time.timestamp() < time.time() - _KEPT_SECONDS]:
                del known[subject]

    def _keep(self, known: dict[str, Envelope[M]], key: str, envelope: Envelope[M]) -> None:
        # A broken connection can deliver one late.
        if key not in known or not is_earlier(envelope.id, known[key].id):
            known[key] = envelope
            self._listener(envelope.cluster)
