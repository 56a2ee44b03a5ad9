"""What the control plane's decision may depend on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gatewright.installer.charts import ChartSummary
from gatewright.installer.observed import Observed
from gatewright.installer.results import Clearance, CrdsApplied
from gatewright.model.istio.release import Release
from gatewright.model.objects import Json, Ref


@dataclass(frozen=True)
class Releases:
    """Our Helm release. Its objects have their namespace and Helm's ownership marks filled in."""

    last: Release | None = None  # whatever its status
    deployed: Release | None = None
    failed: tuple[Release, ...] = ()  # those that failed after the deployed one
    good: Release | None = None  # the last that was seen available
    error: str = ""  # a record is damaged
    newest: int = 0  # If a record is damaged, this is the highest Helm revision that has a record.

    @property
    def running(self) -> Release | None:
        """The release whose pods run. It is the good one if Helm's records are gone."""
        return self.deployed or self.good


@dataclass(frozen=True, kw_only=True)
class Inputs(Observed):
    releases: Releases = Releases()
    store: tuple[str, ...] = ()  # the chart store's versions
    charts: Mapping[str, ChartSummary] = field(default_factory=dict)  # those that are wanted, deployed or good
    chart_errors: Mapping[str, str] = field(default_factory=dict)
    crds_applied: CrdsApplied = field(default_factory=CrdsApplied)
    clearance: Clearance | None = None  # None where there is nothing to protect, and in a plan
    host_is_fips: bool = False
    # Since when we have watched istiod's pod template as it is, and were free to act. Deadlines count from here.
    watched_since: float = 0
    intact: frozenset[Ref] = frozenset()  # release objects that are known to have no drift; it only saves time
    # The revision and the values of our last Helm run. If Helm stored the values in another form, we would otherwise
    # run it for ever.
    given: tuple[int, Json] | None = field(default=None, repr=False)
