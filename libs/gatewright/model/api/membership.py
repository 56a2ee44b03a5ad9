"""Which Fleet an Installation belongs to, and which wave. Pure."""

from collections.abc import Iterable, Iterator

from gatewright.model.api.fleet import FleetSpec, Wave, fleet_spec_of
from gatewright.model.api.inheritance import fleet_of
from gatewright.model.api.installation import InvalidSpec
from gatewright.model.objects import Json, is_deleting, labels_of, name_of, oldest_first


class Membership:
    def __init__(self, fleets: Iterable[Json]) -> None:
        self.specs: dict[str, FleetSpec | InvalidSpec] = {}  # oldest first
        for fleet in oldest_first(each for each in fleets if not is_deleting(each)):
            try:
                self.specs[name_of(fleet)] = fleet_spec_of(fleet)
            except InvalidSpec as error:
                self.specs[name_of(fleet)] = error

    def claimants(self, installation: Json) -> Iterator[str]:
        """The Fleets that select it, of which the first wins. A Fleet that cannot be read keeps what it has."""
        for name, spec in self.specs.items() if not is_deleting(installation) else ():
            if (
                spec.selector.matches(labels_of(installation))
                if isinstance(spec, FleetSpec)
                else fleet_of(installation) == name
            ):
                yield name

    def owner(self, installation: Json) -> str:
        return next(self.claimants(installation), "")


def wave_of(spec: FleetSpec, installation: Json) -> Wave:
    return next(wave for wave in spec.all_waves if wave.selector.matches(labels_of(installation)))
