"""What a team would put on the cluster in the tour, and the two changes that its admin then makes."""

import time

from gatewright.model.conditions import condition
from gatewright.model.objects import timestamp
from gatewright.model.registry.kinds import INSTALLATION
from gatewright.sandbox.api import Object, Ref

NAMESPACE, HOST = "shop", "shop.example.com"
GATEWAY = Ref("gateway.networking.k8s.io/v1", "Gateway", NAMESPACE, "web")
ROUTE = GATEWAY._replace(kind="HTTPRoute")

# istiod would then see only the namespaces with this label, and the shop's has none.
HARMFUL = {"meshConfig": {"discoverySelectors": [{"matchLabels": {"mesh": "on"}}]}}
HARMLESS = {"global": {"proxy": {"logLevel": "info"}}}


def _manifest(at: Ref, **fields: object) -> Object:
    return {
        "apiVersion": at.api_version,
        "kind": at.kind,
        "metadata": {"name": at.name, "namespace": NAMESPACE},
    } | fields


def site(class_name: str) -> list[Object]:
    """The shop's Gateway, route and Service. The Service has no endpoint yet."""
    listeners = [{"name": "http", "port": 80, "protocol": "HTTP"}]
    rules = [{"backendRefs": [{"name": "backend", "port": 80}]}]
    return [
        _manifest(GATEWAY, spec={"gatewayClassName": class_name, "listeners": listeners}),
        _manifest(ROUTE, spec={"parentRefs": [{"name": GATEWAY.name}], "hostnames": [HOST], "rules": rules}),
        _manifest(Ref("v1", "Service", NAMESPACE, "backend"), spec={"ports": [{"port": 80}]}),
    ]


def accepted(controller_name: str) -> Object:
    """The route's status, as istiod writes it."""
    said = (condition(type_, True, type_).model_dump() for type_ in ("Accepted", "ResolvedRefs"))
    conditions = [each | {"lastTransitionTime": timestamp(time.time()), "observedGeneration": 1} for each in said]
    return {
        "parents": [{"parentRef": {"name": GATEWAY.name}, "controllerName": controller_name, "conditions": conditions}]
    }


def endpoints() -> Object:
    where = {"addressType": "IPv4", "ports": [{"name": "", "port": 80}], "endpoints": [{"addresses": ["192.0.2.1"]}]}
    found = _manifest(Ref("discovery.k8s.io/v1", "EndpointSlice", NAMESPACE, "backend"), **where)
    found["metadata"]["labels"] = {"kubernetes.io/service-name": "backend"}
    return found


def installation(cluster: str, values: Object) -> Object:
    return INSTALLATION.ref(cluster).stub() | {"spec": {"values": values, "rollout": {"soak": "1s"}}}
