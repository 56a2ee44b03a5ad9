"""Gathers the installer's facts straight from the API servers, as they are or as they would be."""

from dataclasses import dataclass, field, replace

from gatewright.cli.reach.site import Site
from gatewright.cli.terminal import note
from gatewright.helm.pull import pull
from gatewright.installer.charts import ChartReader
from gatewright.installer.decide.choices import Choices, choose, our_classes
from gatewright.installer.decide.facts import Facts, Watched
from gatewright.installer.gather import Gatherer
from gatewright.installer.inputs import survey
from gatewright.model.errors import GatewrightError
from gatewright.model.installation import InvalidSpec
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import Json, dig, is_deleting, timestamp
from gatewright.model.settings import Settings
from gatewright.model.versions import VersionError, is_exact, matches, newest_match, normalize

_PULL_SECONDS = 120


@dataclass(frozen=True)
class Situation:
    """All that a plan is made from. A bundle holds one."""

    cluster: str
    kubernetes: str
    facts: Facts
    settings_origin: str
    notes: list[str] = field(default_factory=list)


def choices_of(facts: Facts, settings: Settings) -> Choices | None:
    """None when the Installation's spec is unusable, which the plan then says."""
    try:
        return choose(facts, settings)
    except InvalidSpec:
        return None


class Surveyor:
    def __init__(self, site: Site) -> None:
        self.site, self.charts = site, ChartReader(site.settings.charts)
        self.gatherer = Gatherer(site.name, site.kube, site.management, site.settings, self.charts)

    async def look(self, installation: Json | None = None, *, may_pull: bool = False) -> Situation:
        """`installation` stands in for the stored one. With no class of ours, one is imagined."""
        site, notes = self.site, list(self.site.notes)
        kubernetes = await site.kubernetes_version()
        watched, absent = await survey(site.kube, site.management, site.settings)
        facts = await self.gatherer.gather(watched, absent, installation=installation)
        if not our_classes(facts, site.settings) and not (facts.hosted and is_deleting(facts.installation)):
            watched, told = _with_a_class(facts, site.settings)
            absent, notes = absent - {GATEWAY_CLASS.key}, [*notes, told]
            facts = await self.gatherer.gather(watched, absent, installation=installation)
        if may_pull and site.settings.chart_pull == "missing" and await self._pull(facts, notes):
            facts = await self.gatherer.gather(watched, absent, installation=installation)
        notes += self._alias_note(facts)
        facts = _with_the_installers_fips(facts, site.settings)
        return Situation(site.name, kubernetes, facts, site.settings_origin, notes)

    def _asked(self, facts: Facts) -> str:
        """The version whose chart is needed, if any."""
        choices = choices_of(facts, self.site.settings)
        try:
            return normalize(choices.version) if choices and choices.live and choices.mode == "helm" else ""
        except VersionError:
            return ""

    async def _pull(self, facts: Facts, notes: list[str]) -> bool:
        asked, running = self._asked(facts), facts.releases.deployed
        if not asked or newest_match(asked, facts.store):
            return False
        # The source's newest patch would show an upgrade that the installer, with its own store, may never make.
        version = running.version if running and matches(asked, running.version) else asked
        note(f"Pulling the chart of Istio {version} into {self.charts.store.folder}.")
        try:
            await pull(version, self.charts.store, self.site.settings.chart_source, timeout=_PULL_SECONDS)
        except GatewrightError as error:
            if not running or version != running.version:
                raise
            notes.append(f"The chart of Istio {version} could not be pulled: {error}")
            return False
        return True

    def _alias_note(self, facts: Facts) -> list[str]:
        asked, running = self._asked(facts), facts.releases.deployed
        if not asked:
            return []
        found = newest_match(asked, facts.store)
        if not found and running and matches(asked, running.version):
            return [f"This machine's chart store has no Istio {asked}, so Istio's CRDs are left out."]
        if not found and self.site.deployed:
            return [f"This machine's chart store has no Istio {asked}. The deployed installer looks in its own."]
        if found and self.site.deployed and not is_exact(asked) and not (running and running.version == found):
            return [f"{asked} is {found} in this machine's chart store. The deployed installer looks in its own."]
        return []


def _with_a_class(facts: Facts, settings: Settings) -> tuple[Watched, str]:
    name = settings.default_class_name
    while facts.get(GATEWAY_CLASS, name):
        name += "-new"
    identity = {"uid": "(known after creation)", "resourceVersion": "0", "creationTimestamp": timestamp(facts.now)}
    imagined = GATEWAY_CLASS.ref(name).stub(**identity) | {"spec": {"controllerName": settings.controller_name}}
    classes = {**facts.watched[GATEWAY_CLASS.key], ("", name): imagined}
    first = "" if facts.serves(GATEWAY_CLASS) else ", once the Gateway API CRDs are installed"
    told = (
        f"No GatewayClass has the controllerName {settings.controller_name}, so the installer does nothing yet. "
        f"This is what creating one named {name} would do{first}."
    )
    return {**facts.watched, GATEWAY_CLASS.key: classes}, told


def _with_the_installers_fips(facts: Facts, settings: Settings) -> Facts:
    """The installer asks the node that it runs on. From here, only the release shows what it found."""
    running, choices = facts.releases.deployed, choices_of(facts, settings)
    if facts.hosted or running is None or choices is None:
        return facts
    path = ("pilot", "env", "COMPLIANCE_POLICY")
    return replace(facts, fips=bool(dig(running.values, *path)) and not dig(choices.spec.values, *path))
