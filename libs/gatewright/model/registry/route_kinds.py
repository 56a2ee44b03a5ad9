"""The `routes` watcher group's part of the registry: what declares host names, and what gives them addresses."""

from typing import Any

from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES
from gatewright.model.registry.health_kinds import conditions_at
from gatewright.model.registry.kind import Kind, declare

GATEWAY_API = "gateway.networking.k8s.io"


def _kind(
    key: str, group: str, versions: tuple[str, ...], kind: str, *keep: str, custom: bool = True, **rest: Any
) -> Kind:
    api_versions = tuple(f"{group}/{version}" for version in versions)
    return declare(
        "routes", api_versions, kind, key=key, keep=keep, annotations=ANNOTATION_PREFIXES, custom=custom, **rest
    )


def _under(path: str, *fields: str) -> tuple[str, ...]:
    return tuple(f"{path}.{field}" for field in fields)


def _route(kind: str, *versions: str) -> Kind:
    return _kind(
        f"gateway-{kind.lower()}",
        GATEWAY_API,
        versions,
        kind,
        "metadata.generation",
        *_under("spec", "hostnames", "parentRefs"),
        "status.parents.parentRef",
        *conditions_at("status.parents.conditions"),
    )


_LOAD_BALANCER = _under("status.loadBalancer.ingress", "ip", "hostname")

SERVICE = _kind(
    "service",
    "",
    ("v1",),
    "Service",
    *_under("spec", "type", "clusterIP", "selector", "externalIPs", "externalName"),
    *_under("spec", "externalTrafficPolicy", "publishNotReadyAddresses", "ports.nodePort", "ports.protocol"),
    *_LOAD_BALANCER,
    custom=False,
)
INGRESS = _kind(
    "ingress",
    "networking.k8s.io",
    ("v1",),
    "Ingress",
    *_under("spec", "rules.host", "tls.hosts"),
    *_LOAD_BALANCER,
    plural="ingresses",
    custom=False,
)
DNS_ENDPOINT = _kind("dnsendpoint", "externaldns.k8s.io", ("v1alpha1",), "DNSEndpoint", "spec.endpoints")
ISTIO_GATEWAY = _kind(
    "istio-gateway", "networking.istio.io", ("v1", "v1beta1"), "Gateway", *_under("spec", "selector", "servers.hosts")
)
VIRTUAL_SERVICE = _kind(
    "istio-virtualservice",
    "networking.istio.io",
    ("v1", "v1beta1"),
    "VirtualService",
    *_under("spec", "hosts", "gateways", "exportTo"),
)
HTTP_ROUTE = _route("HTTPRoute", "v1")
GRPC_ROUTE = _route("GRPCRoute", "v1")
TLS_ROUTE = _route("TLSRoute", "v1", "v1alpha2")
TCP_ROUTE = _route("TCPRoute", "v1", "v1alpha2")
UDP_ROUTE = _route("UDPRoute", "v1", "v1alpha2")
SCALEWAY_RECORD = _kind(
    "crossplane-scaleway-record",
    "domain.scaleway.upbound.io",
    ("v1alpha1",),
    "Record",
    *_under("spec.forProvider", "name", "dnsZone", "type", "data", "ttl"),
    namespaced=False,
)

# These declare no name. They give addresses to NodePort and headless Services.
NODE_ADDRESSES = _kind(
    "node-addresses", "", ("v1",), "Node", "spec.unschedulable", "status.addresses", namespaced=False, custom=False
)
ENDPOINT_SLICE = _kind(
    "endpointslice",
    "discovery.k8s.io",
    ("v1",),
    "EndpointSlice",
    *_under("endpoints", "addresses", "hostname", "nodeName", "conditions.ready"),
    custom=False,
)

ROUTE_KINDS: tuple[Kind, ...] = (
    SERVICE,
    INGRESS,
    DNS_ENDPOINT,
    ISTIO_GATEWAY,
    VIRTUAL_SERVICE,
    HTTP_ROUTE,
    GRPC_ROUTE,
    TLS_ROUTE,
    TCP_ROUTE,
    UDP_ROUTE,
    SCALEWAY_RECORD,
    NODE_ADDRESSES,
    ENDPOINT_SLICE,
)
