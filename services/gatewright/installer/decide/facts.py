"""Everything that a decision may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from gatewright.model.events import Key
from gatewright.model.kind import Kind
from gatewright.model.kinds import CRD
from gatewright.model.objects import Json, Ref
from gatewright.model.release import CrdSummary, Release

Watched = Mapping[str, Mapping[Key, Json]]
Comparison = tuple[Json, Json | None, list[str]]  # the manifest's object, the live one, and the ignored fields


@dataclass(frozen=True)
class ChartFacts:
    version: str
    sample: bool = False
    defaults: Json = field(default_factory=dict, repr=False)
    crds: tuple[CrdSummary, ...] = ()


@dataclass(frozen=True)
class LiveCrd:
    summary: CrdSummary
    metadata: Json
    stored_versions: tuple[str, ...] = ()
    established: bool = True

    @cached_property
    def stub(self) -> Json:
        """The object, with its metadata alone."""
        return CRD.ref(self.summary.name).stub(**self.metadata)


@dataclass(frozen=True)
class Releases:
    """Our Helm release. Its objects have their namespace and Helm's ownership marks filled in."""

    last: Release | None = None  # whatever its status
    deployed: Release | None = None
    failed: tuple[Release, ...] = ()  # since the deployed one
    good: Release | None = None  # the last that was seen available
    error: str = ""  # a record is damaged


@dataclass(frozen=True)
class Facts:
    now: float
    watched: Watched  # by kind key, as on the bus
    absent: frozenset[str] = frozenset()  # keys of the kinds that the cluster does not serve
    hosted: bool = False
    installation: Json | None = field(default=None, repr=False)  # whole
    live: Mapping[Ref, Json | None] = field(default_factory=dict, repr=False)  # whole objects; None when absent
    unreadable: Mapping[Ref, str] = field(default_factory=dict)  # optional reads that were denied
    releases: Releases = Releases()
    store: tuple[str, ...] = ()  # the chart store's versions
    charts: Mapping[str, ChartFacts] = field(default_factory=dict)  # those that are wanted, deployed or good
    chart_errors: Mapping[str, str] = field(default_factory=dict)
    crds: Mapping[str, LiveCrd] = field(default_factory=dict)  # the charts' CRDs that exist
    pull_secrets: Mapping[str, Json | None] = field(default_factory=dict, repr=False)  # the sources, by name
    settled: Mapping[Ref, str] = field(default_factory=dict)  # differences that a write of ours did not remove
    intact: Mapping[Ref, Comparison] = field(default_factory=dict, repr=False)  # the last plan's; it only saves time
    # Our last Helm run's revision and values. Were Helm to store them otherwise, it would be run again for ever.
    given: tuple[int, Json] | None = field(default=None, repr=False)
    fips: bool = False

    def objects(self, kind: Kind) -> list[Json]:
        return list(self.watched.get(kind.key, {}).values())

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self.watched.get(kind.key, {}).get((namespace, name))

    def serves(self, kind: Kind) -> bool:
        return kind.key not in self.absent
