"""Reads the installer's inputs straight from the API servers, as they are or as they would be."""

import asyncio
from dataclasses import dataclass, field, replace

from gatewright.cli.clients.site import Site
from gatewright.cli.preview.shapes import NO_CLASS
from gatewright.cli.terminal import note
from gatewright.helm.pull import pull
from gatewright.installer.api import ChartReader, Context, Inputs, Observed, Reader, our_classes
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import VersionError, is_exact, matches, newest_match, normalize
from gatewright.model.names import Names
from gatewright.model.objects import Json, dig, is_deleting, timestamp
from gatewright.model.registry.kinds import GATEWAY_CLASS

_PULL_SECONDS = 120
_PULLING = asyncio.Lock()  # several clusters are read at once, and mostly want the same chart


@dataclass(frozen=True)
class Situation:
    """All that a plan is made from. A bundle holds one."""

    cluster: str
    kubernetes: str
    inputs: Inputs
    settings_origin: str
    notes: list[str] = field(default_factory=list)


class SituationReader:
    def __init__(self, site: Site) -> None:
        self.site, self.charts = site, ChartReader(site.settings.charts)
        self.installer = Reader(Context(site.name, site.names, site.settings, site.kube, site.management, self.charts))

    async def read(self, installation: Json | None = None, *, may_pull: bool = False) -> Situation:
        """`installation` stands in for the stored one. With no class of ours, one is imagined."""
        site, notes = self.site, list(self.site.notes)
        kubernetes, observed = await site.kubernetes_version(), await self.installer.list()
        inputs = await self.installer.read(observed, installation)
        if not our_classes(inputs, site.names) and not (inputs.hosted and is_deleting(inputs.installation)):
            named = dig(inputs.installation, "spec", "values", "gatewayClasses")
            observed, told = _with_classes(observed, site.names, list(named) if isinstance(named, dict) else [])
            inputs, notes = await self.installer.read(observed, installation), [*notes, told]
        if may_pull and site.settings.chart_pull == "missing" and await self._pull(inputs, notes):
            inputs = await self.installer.read(observed, installation)
        return Situation(site.name, kubernetes, inputs, site.settings_origin, notes + self._alias_note(inputs))

    def _asked(self, inputs: Inputs) -> str:
        """The version whose chart is needed, if any."""
        desired = inputs.desired(self.site.settings)
        try:
            return normalize(desired.version) if desired and desired.active and desired.mode == "helm" else ""
        except VersionError:
            return ""

    async def _pull(self, inputs: Inputs, notes: list[str]) -> bool:
        asked, running = self._asked(inputs), inputs.releases.deployed
        if not asked or newest_match(asked, inputs.store):
            return False
        # The source's newest patch would show an upgrade that the installer, with its own store, may never make.
        version = running.version if running and matches(asked, running.version) else asked
        try:
            source, plain_http = self.site.settings.chart_source, self.site.settings.chart_plain_http
            async with _PULLING:
                if not newest_match(version, self.charts.store.versions()):
                    note(f"Pulling the chart of Istio {version} into {self.charts.store.folder}.")
                    await pull(version, self.charts.store, source, timeout=_PULL_SECONDS, plain_http=plain_http)
        except GatewrightError as error:
            if not running or version != running.version:
                raise
            notes.append(f"The chart of Istio {version} could not be pulled: {error}")
            return False
        return True

    def _alias_note(self, inputs: Inputs) -> list[str]:
        asked, running = self._asked(inputs), inputs.releases.deployed
        if not asked:
            return []
        found = newest_match(asked, inputs.store)
        if not found and running and matches(asked, running.version):
            return [f"This machine's chart store has no Istio {asked}, so Istio's CRDs are left out."]
        if not found and self.site.deployed:
            return [f"This machine's chart store has no Istio {asked}. The deployed installer looks in its own."]
        if found and self.site.deployed and not is_exact(asked) and not (running and running.version == found):
            return [f"{asked} is {found} in this machine's chart store. The deployed installer looks in its own."]
        return []


def _with_classes(observed: Observed, names: Names, overlaid: list[str]) -> tuple[Observed, str]:
    """Imagines the classes that the values have overlays for, or else the default class. Returns a note on that."""
    name = names.default_class_name
    while observed.get(GATEWAY_CLASS, name):
        name += "-new"
    new = [each for each in overlaid if not observed.get(GATEWAY_CLASS, each)] or [name]
    identity = {"uid": "(known after creation)", "resourceVersion": "0", "creationTimestamp": timestamp(observed.now)}
    spec = {"spec": {"controllerName": names.controller_name}}
    imagined = {("", each): GATEWAY_CLASS.ref(each).stub(**identity) | spec for each in new}
    watched = {**observed.watched, GATEWAY_CLASS.key: {**observed.watched[GATEWAY_CLASS.key], **imagined}}
    first = "" if observed.serves(GATEWAY_CLASS) else ", once the Gateway API CRDs are installed"
    told = (
        f"{NO_CLASS} {names.controller_name}, so the installer does nothing yet. "
        f"This is what creating {'one' if len(new) == 1 else 'those'} named {', '.join(new)} would do{first}."
    )
    return replace(observed, watched=watched, absent=observed.absent - {GATEWAY_CLASS.key}), told
