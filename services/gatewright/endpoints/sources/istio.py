"""Istio's own Gateways and VirtualServices."""

from collections.abc import Iterator, Mapping
from typing import Any

from gatewright.endpoints.limits import LOOKUP_STEPS
from gatewright.endpoints.lookup import Lookup, whole
from gatewright.endpoints.reading import Reading, annotation, list_at, mapping_at, text_at
from gatewright.endpoints.records import Record, canonical
from gatewright.endpoints.sources.core import load_balancer_addresses, service_addresses
from gatewright.model.objects import Json, dig, namespace_of, place_of


def resolve_gateway(gateway: Reading, lookup: Lookup) -> list[Record]:
    names = gateway.host_names(host for _, host in _server_hosts(gateway.obj))
    return gateway.records(names, _gateway_targets(gateway, gateway.obj, lookup)) if names else []


def resolve_virtual_service(service: Reading, lookup: Lookup) -> list[Record]:
    names = service.host_names(list_at(service.obj, "spec", "hosts"))
    if targets := service.target_annotation():
        return service.records(names, targets)
    gateways_of: dict[str, list[int]] = {}
    of_gateway = []
    for position, gateway in enumerate(_bound_gateways(service, lookup)):
        of_gateway.append(_gateway_targets(service, gateway, lookup))
        for name in _admitted(service, gateway, names):
            gateways_of.setdefault(name, []).append(position)
    return service.records_through(gateways_of, of_gateway)


def _server_hosts(gateway: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yields the namespace whose VirtualServices may bind to each host, and that host."""
    for server in list_at(gateway, "spec", "servers"):
        for host in list_at(server, "hosts"):
            namespace, _, name = host.rpartition("/")
            yield namespace or "*", name


def _gateway_targets(reading: Reading, gateway: Mapping[str, Any], lookup: Lookup) -> tuple[str, ...]:
    if targets := reading.target_annotation(gateway):
        return targets
    if reference := annotation(gateway, "ingress"):
        namespace, _, name = reference.rpartition("/")
        ingress = lookup.ingress(namespace or text_at(gateway, "metadata", "namespace"), name)
        return reading.valid_targets(load_balancer_addresses(ingress or {}))
    selector = mapping_at(gateway, "spec", "selector")
    reading.spend(len(selector))
    services = lookup.services_selecting(selector)
    reading.spend(len(services))
    home = _home(gateway, services)
    if reading.obj is gateway and (strangers := [s for s in services if namespace_of(s) != home and _has_address(s)]):
        first = min(map(place_of, strangers)) + (f" and {len(strangers) - 1} more" if len(strangers) > 1 else "")
        reading.problems.append(f"skipped Service {first}: only those in namespace {home} give it addresses")
    chosen = whole([service for service in services if namespace_of(service) == home])
    return reading.valid_targets(address for service in chosen for address in service_addresses(service))


def _home(gateway: Mapping[str, Any], services: list[Json]) -> str:
    """The one namespace whose Services count, so that no tenant can add an address by copying the selector."""
    own = text_at(gateway, "metadata", "namespace")

    def seniority(service: Json) -> tuple[bool, str, str]:
        return namespace_of(service) != own, text_at(service, "metadata", "creationTimestamp"), namespace_of(service)

    exposed = (s for s in services if dig(s, "spec", "type") == "LoadBalancer" or _has_address(s))
    return min(map(seniority, exposed), default=(False, "", own))[2]


def _has_address(service: Json) -> bool:
    return bool(dig(service, "spec", "externalIPs") or dig(service, "status", "loadBalancer", "ingress"))


def _bound_gateways(service: Reading, lookup: Lookup) -> Iterator[Mapping[str, Any]]:
    exported = {service.namespace if to == "." else to for to in list_at(service.obj, "spec", "exportTo")} or {"*"}
    references = dict.fromkeys(list_at(service.obj, "spec", "gateways"))
    service.spend(LOOKUP_STEPS * len(references))
    for reference in references:
        namespace, _, name = reference.rpartition("/")
        if namespace in ("", "."):
            namespace = service.namespace
        if reference != "mesh" and exported & {"*", namespace} and (gateway := lookup.istio_gateway(namespace, name)):
            yield gateway


def _admitted(service: Reading, gateway: Mapping[str, Any], names: list[str]) -> list[str]:
    namespace = service.namespace
    allowed = {"*", namespace, "."} if namespace == text_at(gateway, "metadata", "namespace") else {"*", namespace}
    servers = list_at(gateway, "spec", "servers")
    service.spend(sum(1 + len(list_at(server, "hosts")) for server in servers))
    hosts = {canonical(host) for scope, host in _server_hosts(gateway) if scope in allowed}
    endings = tuple(host[1:] for host in hosts if host.startswith("*"))
    service.spend(len(names) * (1 + len(endings)))
    return [name for name in names if name in hosts or name.endswith(endings)]
