"""Finds the ways in for a host name, follows each, and sums them up."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import dataclass

from gatewright.health import statuses
from gatewright.health.statuses import Parent, maps_at, titled
from gatewright.health.why import entrance, matching
from gatewright.health.why.backends import follow_backends
from gatewright.health.why.case import Case, broken, unknown
from gatewright.health.why.matching import Listener, fit, route_fit
from gatewright.health.why.proxy import follow_proxy
from gatewright.health.why.routing import choose_rule
from gatewright.health.why.target import Target, parse_target
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.health import Explanation, Link, Trail, Verdict, WhyQuery
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, dig, name_of, place_of, text_at
from gatewright.model.registry.health_kinds import LISTENER_SET
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY
from gatewright.model.registry.route_kinds import GRPC_ROUTE, HTTP_ROUTE, INGRESS, TLS_ROUTE

_TRAILS = 6
_NOTES = 20
_UNCHECKED = "DNS, the load balancer, authorization policies and the application itself are not checked."


@dataclass(frozen=True)
class _Found:
    owners: dict[Parent, Json]  # every Gateway and ListenerSet
    listeners: list[Listener]
    routes: list[Json]  # those that fit the host
    ingresses: list[Json]  # those that name it


async def explain(kube: Kube, cluster: str, names: Names, query: WhyQuery) -> Explanation:
    """Raises unless the Gateways and the HTTPRoutes can be listed."""
    case = Case(kube, names, parse_target(query.target))
    found = await _find(case, query.gateway)
    ways, dead_end = _ways_in(case.target, found)
    trails = [Trail(url=case.target.url(), links=[dead_end])] if dead_end else []
    for listener, routes in ways[:_TRAILS]:
        url = case.target.url(listener.scheme, listener.port)
        trails.append(Trail(url=url, gateway=place_of(listener.gateway), links=await _walk(case, listener, routes)))
    if len(ways) > _TRAILS:
        message = f"{len(ways) - _TRAILS} more listeners take this host, and were not followed."
        case.note("MoreListeners", message, "Name a Gateway, or give a URL.")
    if found.ingresses and not (dead_end and dead_end.reason == "ServedByIngress"):
        remedy = "Point DNS at the Gateway, and then delete the Ingress."
        case.note("ServedByIngress", f"{_ingress(found.ingresses[0])} too, so DNS may still lead there.", remedy)
    verdict, summary = _sum_up(trails)
    return Explanation(cluster=cluster, verdict=verdict, summary=summary, trails=trails, notes=[*case.notes][:_NOTES])


async def _find(case: Case, only: str) -> _Found:
    host = case.target.host

    def fits(obj: Json) -> bool:
        if obj["kind"] == INGRESS.kind:
            return any(fit(text_at(rule, "host"), host) for rule in maps_at(obj, "spec", "rules"))
        return not obj["kind"].endswith("Route") or route_fit(obj, host) is not None

    async def read(kind: Kind) -> list[Json]:
        try:
            for api_version in kind.api_versions:
                if objects := await case.find(Ref(api_version, kind.kind, "", ""), keep=fits):
                    return objects
        except Forbidden as error:
            if kind in (GATEWAY, HTTP_ROUTE):
                raise
            case.note("Forbidden", f"No {kind.kind} was looked at: {error.cause}.", error.remedy)
        return []

    kinds = (GATEWAY, LISTENER_SET, INGRESS, HTTP_ROUTE, GRPC_ROUTE, TLS_ROUTE)
    answers = await asyncio.gather(*map(read, kinds), return_exceptions=True)
    if failure := next((each for each in answers if isinstance(each, BaseException)), None):
        raise failure
    gateways, sets, ingresses, *routes = (each for each in answers if isinstance(each, list))
    chosen = {Parent.of(each): each for each in gateways if only in ("", name_of(each), place_of(each))}
    if only and not chosen:
        raise GatewrightError(f"there is no Gateway named {only}", "`gatewright gateways` lists them.")
    pairs = [(each, each) for each in chosen.values()]
    for each in sets:
        parent = statuses.parent_in(each, dig(each, "spec", "parentRef"))
        pairs += [(chosen[parent.whole], each)] if parent and parent.whole in chosen else []
    owners = {Parent.of(owner): owner for _, owner in pairs}
    kept = [r for each in routes for r in each if not only or any(p.whole in owners for p in statuses.parents_of(r))]
    listeners = [Listener(*pair, spec) for pair in pairs for spec in maps_at(pair[1], "spec", "listeners")]
    return _Found(owners, listeners, [each for each in kept if statuses.parents_of(each)], ingresses)


def _ways_in(target: Target, found: _Found) -> tuple[list[tuple[Listener, list[Json]]], Link | None]:
    """Finds the listeners that would get the request, each with its routes, or else the link that is broken.

    A listener or a route that names the host comes before one that takes every host, since DNS is meant to lead there.
    """
    children = defaultdict(list)
    for route in found.routes:
        for owner in {each.whole for each in statuses.parents_of(route)}:
            children[owner].append(route)
    ways = [
        (listener, [route for route in children[Parent.of(listener.owner)] if listener.references(route)])
        for listener in matching.closest(found.listeners, target)
    ]
    naming = [route for route in found.routes if route_fit(route, target.host)]
    named = [way for way in ways if way[1] and (way[0].hostname or any(route_fit(r, target.host) for r in way[1]))]
    if named:
        return named, None
    if naming:
        return [], _dangling(target, max(naming, key=lambda route: route_fit(route, target.host) or 0), found)
    if routeless := [way for way in ways if way[0].hostname]:
        return routeless, None
    if found.ingresses:
        remedy = "Create an HTTPRoute for it on a Gateway, and then point DNS at that Gateway."
        return [], broken("route", "ServedByIngress", f"{_ingress(found.ingresses[0])}, and no route does.", remedy)
    if catch_alls := [way for way in ways if way[1]]:
        return catch_alls, None
    if ways:
        remedy = f"Create an HTTPRoute for it on a Gateway such as {place_of(ways[0][0].gateway)}, or check the name."
        return [], broken("route", "NoRoute", f"No route has the host {target.host}.", remedy)
    remedy = "Check the name, or add a listener and a route for it to a Gateway."
    return [], broken("listener", "NoListener", f"No Gateway has a listener for {target.url()}.", remedy)


def _dangling(target: Target, route: Json, found: _Found) -> Link:
    """Explains why a route that has the host reaches no listener that would get the request."""
    parents = statuses.parents_of(route)
    parent = next((each for each in parents if each.whole in found.owners), parents[0])
    it, owner = titled(route), f"{parent.kind} {parent.namespace}/{parent.name}"
    if parent.whole not in found.owners:
        remedy = "Create it, or correct the name and the namespace in the route's parentRefs."
        return broken("gateway", "ParentNotFound", f"{it} names {owner}, which does not exist.", remedy)
    own = [each for each in found.listeners if Parent.of(each.owner) == parent.whole]
    has = ", ".join(f"{each.name} ({each.hostname or 'every host'} on port {each.port})" for each in own[:5])
    if not any(each.is_named_by(parent) for each in own):
        message = f"{it} names a listener that {owner} lacks. It has {has}."
        return broken("listener", "NoMatchingParent", message, "Correct the sectionName or the port in its parentRefs.")
    if taker := next(iter(matching.closest(own, target)), None):
        message = f"Listener {taker.name} of {owner} gets {target.url()}, and {it} names only others."
        return broken("route", "NoRoute", message, "Add that listener to the route's parentRefs.")
    message = f"{it} has the host, but {owner} has no listener for {target.url()}. It has {has}."
    return broken("listener", "NoListener", message, "Add such a listener, or change one's hostname, port or protocol.")


async def _walk(case: Case, listener: Listener, routes: list[Json]) -> list[Link]:
    links: list[Link] = []
    try:
        async with aclosing(_links(case, listener, routes)) as chain:
            async for link in chain:
                links.append(link)
                if link.verdict == "Broken":
                    break
    except Forbidden as error:
        links.append(_forbidden("the rest", error))
    return links


async def _links(case: Case, listener: Listener, routes: list[Json]) -> AsyncGenerator[Link, None]:
    ours = await entrance.is_ours(case, listener.gateway)
    steps = {"class": entrance.follow_class(case, listener.gateway)}
    steps |= {"gateway": entrance.follow_gateway(case, listener)} if ours else {}
    async for link in _in_turn(steps | {"listener": entrance.follow_listener(case, listener, ours=ours)}):
        yield link
    link, rule = await choose_rule(case, listener, routes, ours=ours)
    yield link
    if rule:
        async for link in _in_turn({"backend": follow_backends(case, listener, rule, ours=ours)}):
            yield link
    if rule and ours:
        async for link in follow_proxy(case, listener, rule, await entrance.proxies_of(case, listener.gateway)):
            yield link


async def _in_turn(steps: dict[str, AsyncIterator[Link]]) -> AsyncIterator[Link]:
    """Runs the steps in order. One that lacks a right is reported as unknown, and the others still run."""
    for step, links in steps.items():
        try:
            async for link in links:
                yield link
        except Forbidden as error:
            yield _forbidden(step, error)


def _forbidden(step: str, error: Forbidden) -> Link:
    return unknown(step, "Forbidden", f"This could not be checked: {error.cause}.", error.remedy)


def _ingress(ingress: Json) -> str:
    entries = maps_at(ingress, "status", "loadBalancer", "ingress")
    addresses = ", ".join(text_at(each, "ip") or text_at(each, "hostname") for each in entries)
    return f"{titled(ingress)}{f' at {addresses}' if addresses else ''} serves this host"


def _sum_up(trails: list[Trail]) -> tuple[Verdict, str]:
    links = [(trail, link) for trail in trails for link in trail.links]
    if first := next((each for each in links if each[1].verdict == "Broken"), None):
        fails = "does not go through a Gateway" if first[1].reason == "ServedByIngress" else "does not work"
        return "Broken", f"{first[0].url} {fails}. {first[1].message}"
    if open_steps := list(dict.fromkeys(link.step for _, link in links if link.verdict == "Unknown")):
        return "Unknown", f"No broken link was found, but these are not fully known: {', '.join(open_steps)}."
    return "Ok", f"Every link works. {_UNCHECKED}"
