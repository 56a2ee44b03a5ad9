"""Adds to a snapshot what only the API server, Helm's records and the chart store know."""

import time
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from gatewright.helm.store import StoreError
from gatewright.installer.charts import ChartReader
from gatewright.installer.decide import gateways, pull_secrets
from gatewright.installer.decide.choices import Choices, choose
from gatewright.installer.decide.extras import namespace_ref
from gatewright.installer.decide.facts import ChartFacts, Comparison, Facts, LiveCrd, Releases, Watched
from gatewright.installer.decide.values import PROXY_REF
from gatewright.installer.inputs import KINDS
from gatewright.installer.live import LiveCache
from gatewright.installer.releases import ReleaseReader
from gatewright.kube.client import Kube
from gatewright.model.installation import InvalidSpec
from gatewright.model.kinds import CRD, HELM_RECORD, INSTALLATION, SOURCE_SECRET
from gatewright.model.objects import Json, Ref, condition_of, dig, generation_of, uid_of
from gatewright.model.release import CrdSummary
from gatewright.model.settings import Settings
from gatewright.model.versions import VersionError, resolve
from gatewright.runtime.cluster import secret_name


@cache
def _host_is_fips() -> bool:
    with suppress(OSError):
        return Path("/proc/sys/crypto/fips_enabled").read_text().strip() == "1"
    return False


def _summarize(crd: Json, before: LiveCrd | None) -> LiveCrd:
    same_spec = before and (uid_of(before.stub), generation_of(before.stub)) == (uid_of(crd), generation_of(crd))
    return LiveCrd(
        summary=before.summary if before and same_spec else CrdSummary.of(crd),
        metadata={key: value for key, value in crd["metadata"].items() if key != "managedFields"},
        stored_versions=tuple(dig(crd, "status", "storedVersions", default=())),
        established=condition_of(crd, "Established").get("status") == "True",
    )


def _whole(obj: Json, _before: Json | None) -> Json:
    return obj


class Gatherer:
    """One cluster's reader. It remembers what it read, so a steady cluster costs no requests."""

    def __init__(self, cluster: str, kube: Kube, management: Kube, settings: Settings, charts: ChartReader) -> None:
        self._cluster, self._management, self._settings, self._charts = cluster, management, settings, charts
        self._hosted = cluster != settings.cluster_name
        watches = [kind.bind(dict(settings)) for kind in KINDS]
        self.objects = LiveCache(kube, [kind for kind in watches if not kind.management_only], _whole)
        self.crds = LiveCache(kube, [CRD], _summarize)
        self.releases = ReleaseReader(kube, settings)
        self.settled: dict[Ref, str] = {}
        self.intact: dict[Ref, Comparison] = {}
        self.given: tuple[int, Json] | None = None
        self._sources = LiveCache(management, [kind for kind in watches if kind.management_only], _whole)
        self._installation: Json | None = None

    async def gather(self, watched: Watched, absent: frozenset[str], *, installation: Json | None = None) -> Facts:
        """`installation` stands in for the stored one, to ask "what if"."""
        facts = Facts(
            now=time.time(),
            watched=watched,
            absent=absent,
            hosted=self._hosted,
            installation=installation or await self._read_installation(watched),
            fips=not self._hosted and _host_is_fips(),
        )
        try:
            choices = choose(facts, self._settings)
        except InvalidSpec:
            return facts
        if choices.mode == "helm":
            [record] = (await self.objects.read([self._settings.record_ref], watched)).values()
            releases = await self.releases.read(watched[HELM_RECORD.key], record)
            facts = await self._with_charts(replace(facts, releases=releases), choices)
        wanted = {*self._fixed_refs(), *_release_refs(facts.releases), *pull_secrets.home_refs(facts, choices)}
        live = await self.objects.read(wanted, watched)
        elsewhere = [*pull_secrets.away_refs(replace(facts, live=live), choices), *gateways.policy_refs(facts, choices)]
        live |= await self.objects.read(elsewhere, watched, optional=True)
        self.objects.retain(live)
        self.settled = {ref: mark for ref, mark in self.settled.items() if ref in live}

        refs = [
            SOURCE_SECRET.ref(each.name, self._settings.secrets_namespace) for each in choices.spec.image_pull_secrets
        ]
        sources = await self._sources.read(refs, watched)
        self._sources.retain(sources)
        return replace(
            facts,
            live=live,
            unreadable=self.objects.denied,
            pull_secrets={ref.name: secret for ref, secret in sources.items()},
            settled=dict(self.settled),
            intact=self.intact,
            given=self.given,
        )

    def _fixed_refs(self) -> list[Ref]:
        names = self._settings
        ours = (names.istiod_ref, names.network_policy_ref, names.tag_service_ref, names.record_ref)
        return [
            *ours,
            namespace_ref(names),
            PROXY_REF,
            names.subscription_ref,
            names.istio_ref,
            names.istio_revision_ref,
        ]

    async def _read_installation(self, watched: Watched) -> Json | None:
        seen = watched[INSTALLATION.key].get(("", self._cluster))
        # One that points at another cluster says nothing about this one, whatever its name.
        if seen is None or (secret_name(seen) and not self._hosted):
            return None
        known = self._installation
        if known is None or (uid_of(known), generation_of(known)) != (uid_of(seen), generation_of(seen)):
            known = self._installation = await self._management.read(await self._management.path(Ref.of(seen)))
            return known
        return seen | {"spec": known.get("spec", {})}

    async def _with_charts(self, facts: Facts, choices: Choices) -> Facts:
        store = tuple(self._charts.store.versions())
        versions = [release.version for release in (facts.releases.deployed, facts.releases.good) if release]
        with suppress(VersionError):
            versions.append(resolve(choices.version, store))
        charts: dict[str, ChartFacts] = {}
        errors: dict[str, str] = {}
        for version in dict.fromkeys(version for version in versions if version in store):
            try:
                charts[version] = await self._charts.facts(version)
            except StoreError as error:
                errors[version] = str(error)
        refs = {CRD.ref(crd.name) for chart in charts.values() for crd in chart.crds} if choices.live else set()
        crds = {ref.name: crd for ref, crd in (await self.crds.read(refs, facts.watched)).items() if crd}
        return replace(facts, store=store, charts=charts, chart_errors=errors, crds=crds)


def _release_refs(releases: Releases) -> set[Ref]:
    current = (releases.last, releases.deployed, *releases.failed)
    return {ref for release in current if release for ref in release.by_ref}
