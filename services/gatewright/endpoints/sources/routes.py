"""The five kinds of Gateway API route."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, annotation, list_at, mapping_at, quoted, text_at
from gatewright.endpoints.records import Record, canonical, covers
from gatewright.endpoints.sources.parents import Parent, owner_and_gateway, parents_of, silence_of
from gatewright.model.formats.selectors import SelectorError, selector_from_object
from gatewright.model.registry.route_kinds import GATEWAY_API

_SELECTOR_TERM_STEPS = 5
_LISTENER_PROTOCOLS = {
    "HTTPRoute": ("HTTP", "HTTPS"),
    "GRPCRoute": ("HTTP", "HTTPS"),
    "TLSRoute": ("TLS",),
    "TCPRoute": ("TCP", "TLS"),
    "UDPRoute": ("UDP",),
}


class _Attachment(NamedTuple):
    owner: Mapping[str, Any]  # the Gateway or the ListenerSet
    gateway: Mapping[str, Any]
    hosts: dict[str, bool]  # of the listeners that fit, and whether a status confirms each


def resolve_route(kind: str, route: Reading, lookup: Lookup) -> list[Record]:
    if annotation(route.obj, "target"):
        route.problems.append("ignored the annotation target, as external-dns does on a route: put it on the Gateway")
    offered, attachments = _offered(route), _attachments(kind, route, lookup)
    route.spend(len(offered) * sum(len(each.hosts) for each in attachments))
    gateways_of: dict[str, set[int]] = {}
    confirmed: set[str] = set()
    of_gateway = [_targets_of(route, each) for each in attachments]
    for position, each in enumerate(attachments):
        for host, accepted in each.hosts.items():
            for name in _overlap(host, offered):
                gateways_of.setdefault(name, set()).add(position)
                if accepted:
                    confirmed.add(name)
    served = route.valid_names(gateways_of)
    sure = {name: gateways_of[name] for name in served if name in confirmed}
    unsure = {name: gateways_of[name] for name in served if name not in confirmed}
    return route.records_through(sure, of_gateway) + route.records_through(unsure, of_gateway, unconfirmed=True)


def _offered(route: Reading) -> list[str]:
    """The names that the route asks for. With `*` it takes its listeners' own."""
    in_spec, source = list_at(route.obj, "spec", "hostnames"), annotation(route.obj, "gateway-hostname-source")
    if source.lower() == "annotation-only":
        return route.host_names()
    if source.lower() == "defined-hosts-only":
        return route.valid_names(in_spec)
    if source:
        forms = "defined-hosts-only or annotation-only"
        route.problems.append(f"ignored gateway-hostname-source {quoted(source)}: not {forms}")
    return route.host_names(in_spec) + ([] if in_spec else ["*"])


def _targets_of(route: Reading, attachment: _Attachment) -> tuple[str, ...]:
    owner, gateway, _ = attachment
    addresses = (address.get("value") for address in list_at(gateway, "status", "addresses"))
    if owner is not gateway and (written := route.target_annotation(owner)):
        route.own_targets = True  # a tenant's ListenerSet must not divert a name that a wildcard serves
        return written
    return route.target_annotation(gateway) or route.valid_targets(addresses)


def _overlap(listener_name: str, names: list[str]) -> Iterator[str]:
    """For each name that overlaps the listener's, the more specific of the two."""
    for name in names:
        if covers(listener_name, name):
            yield name
        elif covers(name, listener_name):
            yield listener_name


def _attachments(kind: str, route: Reading, lookup: Lookup) -> list[_Attachment]:
    """Returns an attachment for each Gateway or ListenerSet that serves the route."""
    parents = parents_of(route)
    silence = silence_of(route.obj, parents, lookup)
    unanswered = set(silence.parents if silence else ())
    found: dict[Parent, _Attachment] = {}
    for parent, conditions in parents.items():
        if parent not in unanswered and not any(condition.get("status") == "True" for condition in conditions):
            continue
        owner, gateway = owner_and_gateway(parent, lookup)
        listeners = list_at(owner, "spec", "listeners")
        route.spend(len(listeners))
        if parent.is_listener_set:
            listeners = _served_listeners(route, owner, gateway, lookup)
        for listener in listeners:
            rule = mapping_at(listener, "allowedRoutes", "namespaces")
            what = f"listener {listener.get('name')} of {parent.namespace}/{parent.name}"
            if _fits(kind, route, parent, listener) and _allows(route, rule, route.obj, owner, lookup, what):
                whole = parent._replace(section="", port=None)
                hosts = found.setdefault(whole, _Attachment(owner, gateway, {})).hosts
                host = canonical(text_at(listener, "hostname")) or "*"
                hosts[host] = hosts.get(host, False) or parent not in unanswered
    return list(found.values())


def _served_listeners(
    route: Reading, listener_set: Mapping[str, Any], gateway: Mapping[str, Any], lookup: Lookup
) -> list[Mapping[str, Any]]:
    rule = {"from": "None", **mapping_at(gateway, "spec", "allowedListeners", "namespaces")}
    what = f"ListenerSet {text_at(listener_set, 'metadata', 'name')}"
    status = mapping_at(listener_set, "status")
    if not (_is_accepted(status) and _allows(route, rule, listener_set, gateway, lookup, what)):
        return []
    route.spend(len(list_at(status, "listeners")))
    accepted = {each.get("name") for each in list_at(status, "listeners") if _is_accepted(each)}
    return [each for each in list_at(listener_set, "spec", "listeners") if each.get("name") in accepted]


def _is_accepted(status: Mapping[str, Any]) -> bool:
    return any((each.get("type"), each.get("status")) == ("Accepted", "True") for each in list_at(status, "conditions"))


def _fits(kind: str, route: Reading, parent: Parent, listener: Mapping[str, Any]) -> bool:
    if parent.section not in ("", listener.get("name")) or parent.port not in (None, listener.get("port")):
        return False
    allowed = [(k.get("group", GATEWAY_API), k.get("kind")) for k in list_at(listener, "allowedRoutes", "kinds")]
    route.spend(len(allowed))
    return listener.get("protocol") in _LISTENER_PROTOCOLS[kind] and (not allowed or (GATEWAY_API, kind) in allowed)


def _allows(
    route: Reading,
    rule: Mapping[str, Any],
    guest: Mapping[str, Any],
    host: Mapping[str, Any],
    lookup: Lookup,
    what: str,
) -> bool:
    """Whether the host's rule on namespaces admits the guest."""
    origin, theirs = rule.get("from", "Same"), text_at(guest, "metadata", "namespace")
    if origin != "Selector":
        return bool(origin == "All" or (origin == "Same" and theirs == text_at(host, "metadata", "namespace")))
    namespace = lookup.namespace(theirs)
    if namespace is None or rule.get("selector") is None:
        return False
    expressions = list_at(rule, "selector", "matchExpressions")
    terms = len(mapping_at(rule, "selector", "matchLabels")) + sum(1 + len(list_at(e, "values")) for e in expressions)
    route.spend(_SELECTOR_TERM_STEPS * terms)
    try:
        return selector_from_object(rule["selector"]).matches(mapping_at(namespace, "metadata", "labels"))
    except SelectorError as error:
        route.problems.append(f"skipped {what}: {error}")
        return False
