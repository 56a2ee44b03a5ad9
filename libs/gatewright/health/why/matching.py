"""The Gateway API's rules for which listener, route and rule take a request. Pure."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gatewright.health.statuses import Parent, maps_at, parents_of
from gatewright.health.why.target import Target
from gatewright.model.formats.selectors import selects
from gatewright.model.objects import Json, dig, labels_of, list_at, name_of, namespace_of, place_of, text_at
from gatewright.model.registry.route_kinds import GATEWAY_API

_SCHEMES = {"HTTP": "http", "HTTPS": "https", "TLS": "https"}
_EXACT = 1000


class Listener(NamedTuple):
    gateway: Json
    owner: Json  # the Gateway, or one of its ListenerSets
    spec: Json

    @property
    def name(self) -> str:
        return text_at(self.spec, "name")

    @property
    def port(self) -> int:
        return port if isinstance(port := self.spec.get("port"), int) else 0

    @property
    def scheme(self) -> str:
        return _SCHEMES.get(text_at(self.spec, "protocol"), "")

    @property
    def hostname(self) -> str:
        return text_at(self.spec, "hostname")

    @property
    def terminates_tls(self) -> bool:
        return self.scheme == "https" and text_at(self.spec, "tls", "mode") != "Passthrough"

    def takes_port(self, target: Target) -> bool:
        return bool(self.scheme) and target.scheme in ("", self.scheme) and target.port in (None, self.port)

    def is_named_by(self, parent: Parent) -> bool:
        return (
            parent.whole == Parent.of(self.owner)
            and parent.section in ("", self.name)
            and parent.port in (None, self.port)
        )

    def references(self, route: Json) -> list[Parent]:
        return list(filter(self.is_named_by, parents_of(route)))


class Rule(NamedTuple):
    route: Json
    number: int
    spec: Json
    rank: tuple[int, ...]  # the highest wins
    condition: str  # what else a request needs, which we cannot know


def fit(pattern: str, host: str) -> int | None:
    """How closely a host name, a wildcard or the empty pattern fits. None if it does not."""
    if pattern in ("", "*"):
        return 0
    if pattern.startswith("*."):
        return len(pattern) if host.endswith(pattern[1:]) else None
    return _EXACT if pattern == host else None


def route_fit(route: Json, host: str) -> int | None:
    patterns = list_at(route, "spec", "hostnames") or [""]
    return max((found for each in patterns if (found := fit(str(each), host)) is not None), default=None)


def certificate_covers(name: str, host: str) -> bool:
    """In a certificate, a wildcard stands for one label only."""
    return name == host or name == f"*.{host.partition('.')[2]}"


def closest(listeners: Iterable[Listener], target: Target) -> list[Listener]:
    """On each port of each Gateway, only the listener with the closest host name gets the request."""
    best: dict[tuple[str, int], tuple[int, Listener]] = {}
    for each in listeners:
        closeness, key = fit(each.hostname, target.host), (place_of(each.gateway), each.port)
        if closeness is not None and each.takes_port(target) and closeness > best.get(key, (-1,))[0]:
            best[key] = closeness, each
    return [best[key][1] for key in sorted(best)]


def admits_kind(listener: Listener, route: Json) -> bool:
    natural = ("TLSRoute",) if listener.spec.get("protocol") == "TLS" else ("HTTPRoute", "GRPCRoute")
    listed = [each.get("kind") for each in maps_at(listener.spec, "allowedRoutes", "kinds")]
    return route["kind"] in natural and route["kind"] in (listed or natural)


def admits_namespace(listener: Listener, namespace: Json) -> bool:
    allowed = dig(listener.spec, "allowedRoutes", "namespaces", default={})
    if (source := text_at(allowed, "from") or "Same") == "Selector":
        return selects({"spec": allowed}, labels_of(namespace))
    return source == "All" or name_of(namespace) == namespace_of(listener.owner)


def is_granted(grants: Iterable[Json], source: Json, kind: str, name: str) -> bool:
    """`grants` are those of the target's namespace, and the target is of the core group."""
    origin = {"group": GATEWAY_API, "kind": source["kind"], "namespace": namespace_of(source)}
    return any(
        any(origin.items() <= each.items() for each in maps_at(grant, "spec", "from"))
        and any(
            (each.get("group", ""), each.get("kind")) == ("", kind) and each.get("name", name) == name
            for each in maps_at(grant, "spec", "to")
        )
        for grant in grants
    )


def rules_for(routes: Iterable[Json], listener: Listener, target: Target) -> list[Rule]:
    """The rules that fit, best first. As in the proxy, only the routes with the closest host name count."""
    own = fit(listener.hostname, target.host) or 0
    fitting = [(max(own, found), each) for each in routes if (found := route_fit(each, target.host)) is not None]
    best = max((closeness for closeness, _ in fitting), default=0)
    rules = [rule for closeness, each in fitting if closeness == best for rule in _rules(each, target)]
    rules.sort(key=lambda r: (text_at(r.route, "metadata", "creationTimestamp"), place_of(r.route), r.number))
    return sorted(rules, key=lambda rule: rule.rank, reverse=True)


def paths_of(route: Json) -> list[str]:
    matches = (match for rule in maps_at(route, "spec", "rules") for match in maps_at(rule, "matches"))
    return [text_at(each, "path", "value") or f"/{text_at(each, 'method', 'service')}" for each in matches]


def _rules(route: Json, target: Target) -> Iterator[Rule]:
    for number, rule in enumerate(maps_at(route, "spec", "rules") or [{}]):
        for match in maps_at(rule, "matches") or [{}]:
            found = (_by_method if route["kind"] == "GRPCRoute" else _by_path)(match, target.path)
            if found is None:
                continue
            wanted = maps_at(match, "queryParams")
            given = all((each.get("name"), each.get("value")) in target.query for each in wanted)
            method = text_at(match, "method")
            conditions = (
                found[1],
                f"use the method {method}" if method not in ("", "GET") else "",
                *(f"have its header {each.get('name')}" for each in maps_at(match, "headers")),
                "" if given else "have its query parameters",
            )
            rank = (*found[0], bool(method), len(maps_at(match, "headers")), len(wanted))
            yield Rule(route, number, rule, rank, " and ".join(filter(None, conditions)))


_Found = tuple[tuple[int, int], str] | None
# A tenant's regular expression could take Python an unbounded time, so none is ever run.
_PATTERN: _Found = (0, 0), "match its regular expression"


def _by_path(match: Json, path: str) -> _Found:
    type_, value = text_at(match, "path", "type") or "PathPrefix", text_at(match, "path", "value") or "/"
    if type_ == "Exact":
        return ((2, len(value)), "") if path == value else None
    if type_ == "PathPrefix":
        return ((1, len(value)), "") if f"{path}/".startswith(f"{value.rstrip('/')}/") else None
    return _PATTERN


def _by_method(match: Json, path: str) -> _Found:
    if text_at(match, "method", "type") == "RegularExpression":
        return _PATTERN
    service, method = text_at(match, "method", "service"), text_at(match, "method", "method")
    asked_service, _, asked_method = path[1:].partition("/")
    fits = service in ("", asked_service) and method in ("", asked_method)
    return ((len(service), len(method)), "") if fits else None
