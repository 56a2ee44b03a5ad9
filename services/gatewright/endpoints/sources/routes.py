"""The five kinds of Gateway API route."""

from collections.abc import Iterator, Mapping
from typing import Any

from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, list_at, mapping_at, text_at
from gatewright.endpoints.records import Record, canonical, covers
from gatewright.endpoints.sources.parents import Parent, accepted_conditions, parents_of, silence_of
from gatewright.model.route_kinds import GATEWAY_API
from gatewright.model.selectors import SelectorError, selector_from_object

_LISTENER_PROTOCOLS = {
    "HTTPRoute": ("HTTP", "HTTPS"),
    "GRPCRoute": ("HTTP", "HTTPS"),
    "TLSRoute": ("TLS",),
    "TCPRoute": ("TCP", "TLS"),
    "UDPRoute": ("UDP",),
}


def resolve_route(kind: str, route: Reading, lookup: Lookup) -> list[Record]:
    in_spec = list_at(route.obj, "spec", "hostnames")
    names, own_targets = route.host_names(in_spec), route.target_annotation()
    by_name: dict[str, list[str]] = {}
    confirmed: set[str] = set()
    attached = False
    for gateway, listener, accepted in _attachments(kind, route, lookup):
        attached = True
        addresses = (address.get("value") for address in list_at(gateway, "status", "addresses"))
        targets = own_targets or route.target_annotation(gateway) or route.valid_targets(addresses)
        served = _overlap(canonical(text_at(listener, "hostname")) or "*", names if in_spec else [*names, "*"])
        for name in route.valid_names(served):
            by_name.setdefault(name, []).extend(targets)
            if accepted:
                confirmed.add(name)
    if not attached:
        return route.records(names, own_targets)
    return [
        record
        for name, targets in by_name.items()
        for record in route.records([name], targets, unconfirmed=name not in confirmed)
    ]


def _overlap(listener_name: str, names: list[str]) -> Iterator[str]:
    """For each name that overlaps the listener's, the more specific of the two."""
    for name in names:
        if covers(listener_name, name):
            yield name
        elif covers(name, listener_name):
            yield listener_name


def _attachments(
    kind: str, route: Reading, lookup: Lookup
) -> Iterator[tuple[Mapping[str, Any], Mapping[str, Any], bool]]:
    """Each Gateway and listener that serves the route, and whether a status confirms it."""
    silence = silence_of(route.obj, lookup)
    for parent in parents_of(route.obj):
        silent = silence is not None and parent in silence.parents
        if not silent and not any(c.get("status") == "True" for c in accepted_conditions(route.obj, parent)):
            continue
        gateway = lookup.gateway(parent.namespace, parent.name) or {}
        for listener in list_at(gateway, "spec", "listeners"):
            if _fits(kind, parent, listener) and _allows_namespace(route, parent, listener, lookup):
                yield gateway, listener, not silent


def _fits(kind: str, parent: Parent, listener: Mapping[str, Any]) -> bool:
    if parent.section not in ("", listener.get("name")) or parent.port not in (None, listener.get("port")):
        return False
    allowed = [(k.get("group", GATEWAY_API), k.get("kind")) for k in list_at(listener, "allowedRoutes", "kinds")]
    return listener.get("protocol") in _LISTENER_PROTOCOLS[kind] and (not allowed or (GATEWAY_API, kind) in allowed)


def _allows_namespace(route: Reading, parent: Parent, listener: Mapping[str, Any], lookup: Lookup) -> bool:
    rule = mapping_at(listener, "allowedRoutes", "namespaces")
    origin = rule.get("from", "Same")
    if origin != "Selector":
        return bool(origin == "All" or (origin == "Same" and route.namespace == parent.namespace))
    namespace = lookup.namespace(route.namespace)
    if namespace is None or rule.get("selector") is None:
        return False
    try:
        return selector_from_object(rule["selector"]).matches(mapping_at(namespace, "metadata", "labels"))
    except SelectorError as error:
        route.problems.append(f"skipped listener {listener.get('name')} of {parent.namespace}/{parent.name}: {error}")
        return False
