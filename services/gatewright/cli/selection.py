"""The clusters that `-l` and `--fleet` choose."""

from dataclasses import dataclass

from gatewright.kube.client import Kube
from gatewright.model.api.fleet import FleetSpec
from gatewright.model.api.installation import InvalidSpec
from gatewright.model.api.membership import Membership, wave_of
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.selectors import SelectorError, parse_selector
from gatewright.model.objects import Json, labels_of, name_of
from gatewright.model.registry.kinds import FLEET, INSTALLATION
from gatewright.model.wording import listed

APPLY_CRDS = "Run `kubectl apply --server-side -f helm/gatewright/crds/`."


@dataclass(frozen=True)
class Chosen:
    installation: Json  # as it is stored
    wave: str = ""

    @property
    def name(self) -> str:
        return name_of(self.installation)


@dataclass(frozen=True)
class Selection:
    """If a selector and a Fleet are both given, a cluster must match both."""

    selector: str | None = None
    fleet: str | None = None

    def __post_init__(self) -> None:
        try:
            parse_selector(self.selector or "")
        except SelectorError as error:
            raise GatewrightError(str(error), "Write it as for kubectl, such as env=prod,tier!=edge.") from None

    def __bool__(self) -> bool:
        return self != Selection()

    async def read(self, management: Kube) -> list[Chosen]:
        fleets = await management.list_all(FLEET.ref()) if self.fleet is not None else []
        return self.among(await management.list_all(INSTALLATION.ref(), labels=self.selector or ""), fleets)

    def among(self, installations: list[Json], fleets: list[Json]) -> list[Chosen]:
        """Sorted by name, or for a Fleet by wave. No match is an error, so that no script takes it for success."""
        selector = parse_selector(self.selector or "")
        found = [each for each in sorted(installations, key=name_of) if selector.matches(labels_of(each))]
        chosen = [Chosen(each) for each in found] if self.fleet is None else _members(self.fleet, found, fleets)
        if not chosen:
            of = "" if self.fleet is None else f" of Fleet {self.fleet}"
            cause = f"no Installation{of} matches {self.selector}" if self.selector else f"there is no Installation{of}"
            raise GatewrightError(cause, "`kubectl get installations --show-labels` lists them.")
        return chosen


def _members(name: str, installations: list[Json], fleets: list[Json]) -> list[Chosen]:
    membership = Membership(fleets)
    if name not in membership.specs:
        raise no_such_fleet(name, fleets)
    spec: FleetSpec | InvalidSpec = membership.specs[name]
    members = [each for each in installations if membership.owner(each) == name]
    if isinstance(spec, InvalidSpec):
        return [Chosen(each) for each in members]
    order = [wave.name for wave in spec.all_waves]
    return sorted((Chosen(each, wave_of(spec, each).name) for each in members), key=lambda c: order.index(c.wave))


def no_such_fleet(name: str, fleets: list[Json]) -> GatewrightError:
    names = sorted({name_of(each) for each in fleets} - {name})
    remedy = f"Choose one of: {listed(names, 10)}." if names else "This cluster has no other; check --context."
    return GatewrightError(f"there is no Fleet named {name[:253]}", remedy)
