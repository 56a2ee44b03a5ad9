"""Istio's own Gateways and VirtualServices."""

from collections.abc import Iterator, Mapping
from typing import Any

from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, annotation, list_at, mapping_at, text_at
from gatewright.endpoints.records import Record, canonical, covers
from gatewright.endpoints.sources.core import load_balancer_addresses, service_addresses


def resolve_gateway(gateway: Reading, lookup: Lookup) -> list[Record]:
    names = gateway.host_names(host for _, host in _server_hosts(gateway.obj))
    return gateway.records(names, _gateway_targets(gateway, gateway.obj, lookup)) if names else []


def resolve_virtual_service(service: Reading, lookup: Lookup) -> list[Record]:
    names = service.host_names(list_at(service.obj, "spec", "hosts"))
    if targets := service.target_annotation():
        return service.records(names, targets)
    by_name: dict[str, list[str]] = {}
    for gateway in _bound_gateways(service, lookup):
        targets = _gateway_targets(service, gateway, lookup)
        for name in names:
            if _admits(gateway, service.namespace, name):
                by_name.setdefault(name, []).extend(targets)
    return [record for name, targets in by_name.items() for record in service.records([name], targets)]


def _server_hosts(gateway: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Each host, after the namespace whose VirtualServices may bind to it."""
    for server in list_at(gateway, "spec", "servers"):
        for host in list_at(server, "hosts"):
            namespace, _, name = host.rpartition("/")
            yield namespace or "*", name


def _gateway_targets(reading: Reading, gateway: Mapping[str, Any], lookup: Lookup) -> list[str]:
    if targets := reading.target_annotation(gateway):
        return targets
    if reference := annotation(gateway, "ingress"):
        namespace, _, name = reference.rpartition("/")
        ingress = lookup.ingress(namespace or text_at(gateway, "metadata", "namespace"), name)
        return reading.valid_targets(load_balancer_addresses(ingress or {}))
    services = lookup.services_selecting(mapping_at(gateway, "spec", "selector"))
    return reading.valid_targets(address for service in services for address in service_addresses(service))


def _bound_gateways(service: Reading, lookup: Lookup) -> Iterator[Mapping[str, Any]]:
    exported = {service.namespace if to == "." else to for to in list_at(service.obj, "spec", "exportTo")} or {"*"}
    for reference in list_at(service.obj, "spec", "gateways"):
        namespace, _, name = reference.rpartition("/")
        if namespace in ("", "."):
            namespace = service.namespace
        if reference != "mesh" and exported & {"*", namespace} and (gateway := lookup.istio_gateway(namespace, name)):
            yield gateway


def _admits(gateway: Mapping[str, Any], namespace: str, name: str) -> bool:
    allowed = {"*", namespace, "."} if namespace == text_at(gateway, "metadata", "namespace") else {"*", namespace}
    return any(scope in allowed and covers(canonical(host), name) for scope, host in _server_hosts(gateway))
