"""The format of a bundle's facts.json: all that a plan is made from."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from gatewright.cli.preview.reading import Situation
from gatewright.cli.preview.render import Rendered
from gatewright.installer.api import KINDS, ChartSummary, Inputs, LiveCrd, Releases
from gatewright.model.fields import CamelModel
from gatewright.model.istio.release import CrdSummary, Release
from gatewright.model.istio.versions import OLDEST_KUBERNETES, leading_minor
from gatewright.model.objects import Json, Ref, name_of, namespace_of


class _Object(CamelModel):
    ref: Ref  # apiVersion, kind, namespace, name
    object: Json | None  # null when it is absent
    denied: str = ""  # why it could not be read


class _Release(CamelModel):
    helm_revision: int
    status: str
    chart_name: str
    version: str
    values: Json
    objects: tuple[Json, ...]
    labels: dict[str, str]
    server_side: bool
    description: str
    deployed_at: float
    sample: bool
    defaults: Json
    payload: str  # a stand-in for Helm's record


class _Releases(CamelModel):
    last: _Release | None
    deployed: _Release | None
    failed: tuple[_Release, ...]
    good: _Release | None
    error: str
    newest: int = 0


class _Crd(CamelModel):
    name: str
    served: tuple[str, ...]
    storage: str
    versions: tuple[str, ...]
    digest: str
    fields: frozenset[str]


class _Chart(CamelModel):
    version: str
    sample: bool
    defaults: Json
    crds: tuple[_Crd, ...]


class _LiveCrd(CamelModel):
    summary: _Crd
    metadata: Json
    stored_versions: tuple[str, ...]
    established: bool


class _Render(CamelModel):
    version: str
    values: Json
    objects: tuple[Json, ...]
    taken: tuple[Ref, ...]
    error: str
    refusal: str = ""
    untried: tuple[str, ...] = ()


class FactsFile(CamelModel):
    cluster: str
    kubernetes: str
    settings_origin: str
    notes: list[str]
    time: float
    hosted: bool
    fips: bool
    installation: Json | None
    watched: dict[str, list[Json]]  # by kind, as on the bus
    absent: list[str]  # the kinds that the cluster does not serve
    objects: list[_Object]  # whole
    pull_secrets: dict[str, Json | None]
    releases: _Releases
    record: str | None = None  # the JSON in our record Secret, whose data is hidden like any other's
    chart_store: tuple[str, ...]
    charts: list[_Chart]
    chart_errors: dict[str, str]
    crds: list[_LiveCrd]
    renders: list[_Render]
    gateway_api: _Chart | None = None  # the store's
    gateway_api_error: str = ""
    gateway_api_crds: tuple[_LiveCrd, ...] = ()

    @classmethod
    def of(cls, situation: Situation, renders: list[Rendered]) -> "FactsFile":
        inputs = situation.inputs
        fields = {
            **{key: getattr(situation, key) for key in ("cluster", "kubernetes", "settings_origin", "notes")},
            **{
                key: getattr(inputs, key)
                for key in ("hosted", "installation", "pull_secrets", "releases", "chart_errors")
            },
            "time": inputs.now,
            "fips": inputs.host_is_fips,
            "watched": {key: list(objects.values()) for key, objects in inputs.watched.items()},
            "absent": sorted(inputs.absent),
            "objects": [
                {"ref": ref, "object": obj, "denied": inputs.denied.get(ref, "")} for ref, obj in inputs.live.items()
            ],
            "chart_store": inputs.store,
            "charts": list(inputs.charts.values()),
            "crds": list(inputs.crds.values()),
            "renders": renders,
            "gateway_api": inputs.bundle,
            "gateway_api_error": inputs.bundle_error,
            "gateway_api_crds": list(inputs.bundle_crds.values()),
        }
        return cls.model_validate(fields, from_attributes=True)

    def situation(self) -> Situation:
        releases = self.releases
        last, deployed, good = (
            _as(Release, each) if each else None for each in (releases.last, releases.deployed, releases.good)
        )
        failed = tuple(_as(Release, each) for each in releases.failed)
        inputs = Inputs(
            now=self.time,
            watched_since=self.time,
            kubernetes=leading_minor(self.kubernetes) or OLDEST_KUBERNETES,
            hosted=self.hosted,
            host_is_fips=self.fips,
            installation=self.installation,
            watched={k.key: {(namespace_of(o), name_of(o)): o for o in self.watched.get(k.key, ())} for k in KINDS},
            absent=frozenset({*self.absent, *(k.key for k in KINDS if k.optional and k.key not in self.watched)}),
            live={each.ref: each.object for each in self.objects},
            denied={each.ref: each.denied for each in self.objects if each.denied},
            pull_secrets=self.pull_secrets,
            releases=Releases(last, deployed, failed, good, releases.error, releases.newest),
            store=self.chart_store,
            charts={each.version: _chart(each) for each in self.charts},
            chart_errors=self.chart_errors,
            crds=_by_name(self.crds),
            bundle=_chart(self.gateway_api) if self.gateway_api else None,
            bundle_error=self.gateway_api_error,
            bundle_crds=_by_name(self.gateway_api_crds),
        )
        return Situation(self.cluster, self.kubernetes, inputs, self.settings_origin, self.notes)

    def rendered(self) -> list[Rendered]:
        return [_as(Rendered, each) for each in self.renders]


def _chart(chart: _Chart) -> Any:
    return _as(ChartSummary, chart, crds=tuple(_as(CrdSummary, crd) for crd in chart.crds))


def _by_name(crds: Iterable[_LiveCrd]) -> dict[str, LiveCrd]:
    return {each.summary.name: _as(LiveCrd, each, summary=_as(CrdSummary, each.summary)) for each in crds}


def _as(shape: Any, part: BaseModel, **changes: object) -> Any:
    return shape(**dict(part) | changes)
