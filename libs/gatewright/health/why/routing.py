"""The link from a listener to the rule that takes the request."""

import json

from gatewright.health import judge, statuses
from gatewright.health.statuses import maps_at, titled
from gatewright.health.why import matching
from gatewright.health.why.case import Case, broken, broken_by, kubectl, ok, unknown
from gatewright.health.why.matching import Listener, Rule
from gatewright.model.messages.health import Link
from gatewright.model.objects import Json, dig, name_of, namespace_of
from gatewright.model.registry.kinds import NAMESPACE

_LISTED = 5


async def choose_rule(case: Case, listener: Listener, routes: list[Json], *, ours: bool) -> tuple[Link, Rule | None]:
    """Finds the rule that takes the request, among routes that name the listener and fit the host."""
    target = case.target
    refusals = {titled(each): await _refusal(case, listener, each, ours=ours) for each in routes}
    accepted = [each for each in routes if not refusals[titled(each)]]
    rules, intended = (matching.rules_for(each, listener, target) for each in (accepted, routes))
    refused = refusals[titled(intended[0].route)] if intended else next(filter(None, refusals.values()), None)
    if not rules:
        return refused or _no_rule(case, listener, accepted), None
    if refused:
        case.note(refused.reason, f"{refused.message} Another route takes its requests.", refused.remedy)
    rule = next((each for each in rules if not each.condition), rules[0])
    it = f"Rule {rule.number + 1} of {titled(rule.route)}"
    if rule.condition:
        return unknown(
            "route", "Conditional", f"{it} takes {target.path} only for requests that {rule.condition}."
        ), rule
    for other in [each for each in rules if each.condition and (each.rank > rule.rank or not each.rank[0])][:_LISTED]:
        message = f"Requests that {other.condition} may go to rule {other.number + 1} of {titled(other.route)} instead."
        case.note("Conditional", message)
    return ok("route", f"{it} takes {target.path}."), rule


async def _refusal(case: Case, listener: Listener, route: Json, *, ours: bool) -> Link | None:
    """Why the listener refuses the route. The spec comes first, as a route of another revision has no status."""
    namespace, owner = namespace_of(route), listener.owner
    it = f"Listener {listener.name} of {titled(owner)} does not admit {titled(route)}"
    if ours and await case.is_hidden(namespace):
        return broken_by("route", judge.hidden_problem(namespace))
    if not matching.admits_kind(listener, route):
        remedy = "Use a listener whose protocol and allowedRoutes.kinds take that kind."
        return broken("route", "NotAllowedByListeners", f"{it}, for its kind.", remedy)
    source = dig(listener.spec, "allowedRoutes", "namespaces", "from", default="Same")
    found = await case.get(NAMESPACE.ref(namespace)) if source == "Selector" else None
    if not matching.admits_namespace(listener, found or NAMESPACE.ref(namespace).stub()):
        remedy = (
            _admit(listener, namespace) if source == "Same" else f"Label namespace {namespace} to match its selector."
        )
        return broken("route", "NotAllowedByListeners", f"{it}, for its namespace.", remedy)
    problems = [statuses.route_problem(route, each, ("Accepted",)) for each in listener.references(route)]
    return broken_by("route", problems[0]) if problems[0] and all(problems) else None


def _admit(listener: Listener, namespace: str) -> str:
    owner = listener.owner
    names = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": [namespace_of(owner), namespace]}
    at = f"/spec/listeners/{maps_at(owner, 'spec', 'listeners').index(listener.spec)}/allowedRoutes/namespaces"
    patch = json.dumps(
        [{"op": "add", "path": at, "value": {"from": "Selector", "selector": {"matchExpressions": [names]}}}]
    )
    resource = f"{owner['kind'].lower()}s.gateway.networking.k8s.io"
    command = kubectl(namespace_of(owner), "patch", resource, name_of(owner), "--type=json", "-p", patch)
    return f"If that namespace may use the listener, run {command}."


def _no_rule(case: Case, listener: Listener, routes: list[Json]) -> Link:
    target = case.target
    if not routes:
        message = f"No route for {target.host} names listener {listener.name} of {titled(listener.owner)}."
        remedy = "Add the host to a route's hostnames, or this listener to the parentRefs of the route that has it."
        return broken("route", "NoRoute", message, remedy)
    best = max(routes, key=lambda each: matching.route_fit(each, target.host) or 0)
    paths = list(dict.fromkeys(matching.paths_of(best)))
    more = f" and {len(paths) - _LISTED} more" if len(paths) > _LISTED else ""
    message = f"No rule takes the path {target.path}. {titled(best)} has {', '.join(paths[:_LISTED])}{more}."
    return broken("route", "NoRule", message, "Ask for one of those paths, or add a rule for this one.")
