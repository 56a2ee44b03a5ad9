"""Tells a loss from a route that its owner has changed: a loss is what the API still asks for. Pure.

After istiod's upgrade all proxies share every loss, so no other proxy can tell.
"""

from collections.abc import Iterator, Set

from gatewright.health.statuses import maps_at, route_conditions
from gatewright.health.why.backends import destinations
from gatewright.health.why.matching import Listener, Rule, fit
from gatewright.installer.rollout.inputs import Routing
from gatewright.installer.rollout.members import Member
from gatewright.installer.rollout.turn import Turn
from gatewright.model.api.rollout import Item
from gatewright.model.objects import Json, is_deleting, list_at, name_of, namespace_of, text_at

_OWNERS_DOING = ("NotAllowedByListeners", "RefNotPermitted")


def still_asked(turn: Turn, member: Member, missing: Set[Item]) -> tuple[frozenset[Item], float]:
    """The missing items that the routes still ask for, and the time at which they were read.

    That time is 0 before the first read.
    """
    turn.questions.routing = True
    if not (routing := turn.inputs.routing):
        return frozenset(), 0
    listeners = [
        Listener(member.gateway, member.gateway, each) for each in maps_at(member.gateway, "spec", "listeners")
    ]
    attached = [(each, route) for route in routing.routes for each in listeners if _is_attached(route, each)]
    asked = frozenset(
        item
        for item in missing
        if any(
            _asks_for(turn, routing, item, rule)
            for listener, route in attached
            if listener.port == item.port and _has_host(listener, route, item.host)
            for rule in _rules(route)
        )
    )
    return asked, routing.at


def _is_attached(route: Json, listener: Listener) -> bool:
    said = ([each.get("reason") for each in route_conditions(route, parent)] for parent in listener.references(route))
    return not is_deleting(route) and any(set(reasons).isdisjoint(_OWNERS_DOING) for reasons in said)


def _has_host(listener: Listener, route: Json, host: str) -> bool:
    """A proxy has the narrower of the route's host name and the listener's."""
    own, named = listener.hostname or "*", [str(each) for each in list_at(route, "spec", "hostnames")]
    narrowed = host == own and (not named or any(fit(each, host) is not None for each in named))
    return narrowed or (host in named and fit(own, host) is not None)


def _rules(route: Json) -> Iterator[Rule]:
    return (Rule(route, number, spec, (), "") for number, spec in enumerate(maps_at(route, "spec", "rules")))


def _asks_for(turn: Turn, routing: Routing, item: Item, rule: Rule) -> bool:
    if item.kind == "route":
        numbered = f"{namespace_of(rule.route)}.{name_of(rule.route)}.{rule.number}"
        streams = rule.route["kind"] in ("TLSRoute", "TCPRoute")
        return item.name in (("",) if streams else (numbered, text_at(rule.spec, "name") or numbered))
    for to in (each for each in destinations(rule) if each.is_cluster(item.name)):
        turn.questions.services.add((to.namespace, to.name))
        if (ready := routing.endpoints.get(to)) is not None and (ready or item.kind == "backend"):
            return True
    return False
