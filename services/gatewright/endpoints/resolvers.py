"""The resolver of each source kind, and the resolution of one object."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

from gatewright.endpoints.annotations import unread
from gatewright.endpoints.limits import Refused
from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, annotation, mapping_at, quoted
from gatewright.endpoints.records import Record
from gatewright.endpoints.sources import core, declared, istio, routes
from gatewright.model.registry import route_kinds as kinds
from gatewright.model.registry.health_kinds import LISTENER_SET
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, NAMESPACE

_UNREAD_NAMED = 10


@dataclass(frozen=True)
class Resolver:
    kind: Kind  # its key is the source kind's name
    derive: Callable[[Reading, Lookup], list[Record]]
    reads: tuple[Kind, ...] = ()
    verbatim: bool = False  # the object spells out its records
    is_route: bool = False
    resource_prefix: str = ""  # starts the `resource` label, in place of the kind's key

    def resolve(self, reading: Reading, lookup: Lookup) -> list[Record]:
        """Raises for an object of another type, one whose shape is wrong, or one that is past a limit."""
        api_version, kind = reading.obj.get("apiVersion"), reading.obj.get("kind")
        if kind != self.kind.kind or api_version not in self.kind.api_versions:
            raise TypeError(f"expected a {self.kind.kind}, got {quoted(f'{api_version} {kind}')}")
        if reading.obj.get("oversized"):
            raise Refused("it is too large for one message on the bus")
        if annotation(reading.obj, "controller", "dns-controller") != "dns-controller":
            return []
        if keys := unread(mapping_at(reading.obj, "metadata", "annotations")):
            reading.problems += (f"did not read the annotation {quoted(key)}" for key in keys[:_UNREAD_NAMED])
        reading.own_targets = self.verbatim
        return self.derive(reading, lookup)


def registry(resolvers: Iterable[Resolver]) -> Mapping[str, Resolver]:
    by_kind: dict[str, Resolver] = {}
    for resolver in sorted(resolvers, key=lambda resolver: resolver.kind.key):
        if resolver.kind.key in by_kind:
            raise ValueError(f"two resolvers for the source kind {resolver.kind.key}")
        by_kind[resolver.kind.key] = resolver
    return by_kind


def _route(kind: Kind) -> Resolver:
    reads = (GATEWAY, LISTENER_SET, GATEWAY_CLASS, NAMESPACE)
    return Resolver(kind, partial(routes.resolve_route, kind.kind), reads, is_route=True)


RESOLVERS = registry(
    [
        Resolver(kinds.SERVICE, core.resolve_service, (kinds.NODE_ADDRESSES, kinds.ENDPOINT_SLICE)),
        Resolver(kinds.INGRESS, core.resolve_ingress),
        Resolver(kinds.DNS_ENDPOINT, declared.resolve_dns_endpoint, verbatim=True),
        Resolver(kinds.SCALEWAY_RECORD, declared.resolve_scaleway_record, verbatim=True, resource_prefix="record"),
        Resolver(kinds.ISTIO_GATEWAY, istio.resolve_gateway, (kinds.SERVICE, kinds.INGRESS)),
        Resolver(
            kinds.VIRTUAL_SERVICE, istio.resolve_virtual_service, (kinds.ISTIO_GATEWAY, kinds.SERVICE, kinds.INGRESS)
        ),
        *map(_route, (kinds.HTTP_ROUTE, kinds.GRPC_ROUTE, kinds.TLS_ROUTE, kinds.TCP_ROUTE, kinds.UDP_ROUTE)),
    ]
)

INPUT_KINDS: tuple[Kind, ...] = tuple(
    dict.fromkeys(kind for resolver in RESOLVERS.values() for kind in (resolver.kind, *resolver.reads))
)
