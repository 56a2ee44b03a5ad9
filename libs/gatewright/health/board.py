"""The health of all of a cluster's Gateways. A change costs only the Gateways that it touches. Does no I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import get_args

from gatewright.health import statuses
from gatewright.health.judge import Facts, is_hidden, judge
from gatewright.health.statuses import Parent
from gatewright.model.conditions import GATEWAYS_READY, Condition, condition
from gatewright.model.messages.events import Key
from gatewright.model.messages.health import GatewayHealth, GatewaysReport, Problem, State
from gatewright.model.names import GATEWAY_NAME_LABEL, Names
from gatewright.model.objects import Json, dig, is_deleting, labels_of, list_at, text_at, uid_of
from gatewright.model.registry import route_kinds
from gatewright.model.registry.health_kinds import GATEWAY_POD, LISTENER_SET, MESH_CONFIG
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, GATEWAY_DEPLOYMENT, NAMESPACE

ROUTES = (
    *(route_kinds.HTTP_ROUTE, route_kinds.GRPC_ROUTE),
    *(route_kinds.TLS_ROUTE, route_kinds.TCP_ROUTE, route_kinds.UDP_ROUTE),
)
NEEDED = (GATEWAY_CLASS, GATEWAY)  # the other kinds only add detail
KINDS = (*NEEDED, GATEWAY_DEPLOYMENT, GATEWAY_POD, NAMESPACE, MESH_CONFIG, LISTENER_SET, *ROUTES)
STATES: tuple[State, ...] = get_args(State)

_NAMED = 10
_Child = tuple[str, Key]  # a kind's key, and an object's


class Board:
    """Takes objects in the form that `Kind.normalize` gives them."""

    def __init__(self, names: Names, *, details: bool = True) -> None:
        """Details can quote the Helm values, so turn them off unless the reader can hide secret strings."""
        self._names, self._details = names, details
        self._objects: dict[str, dict[Key, Json]] = {kind.key: {} for kind in KINDS}
        self._children: defaultdict[Parent, set[_Child]] = defaultdict(set)
        self._unread: dict[Kind, str] = {}
        self._health: dict[Key, GatewayHealth] = {}
        self._due: set[Key] = set()
        self._again: dict[Key, float] = {}

    def put(self, kind: Kind, key: Key, new: Json | None) -> None:
        objects = self._objects[kind.key]
        old = objects.pop(key, None)
        if new is not None:
            objects[key] = new
        if kind is GATEWAY:
            self._due.add(key)
        elif kind is NAMESPACE:
            self._due.update(each for each in self._objects[GATEWAY.key] if each[0] == key[1] and self._selectors)
        elif kind in (GATEWAY_CLASS, MESH_CONFIG):
            if _setting(old) != _setting(new):
                self._due.update(self._objects[GATEWAY.key])
        else:
            for parent in _parents(kind, key, old):
                self._children[parent].discard((kind.key, key))
                if not self._children[parent]:
                    del self._children[parent]
                self._touch(parent)
            for parent in _parents(kind, key, new):
                self._children[parent].add((kind.key, key))
                self._touch(parent)

    def replace(self, kind: Kind, objects: Mapping[Key, Json]) -> None:
        known = self._objects[kind.key]
        for key in known.keys() | objects.keys():
            if known.get(key) != objects.get(key):
                self.put(kind, key, objects.get(key))

    def set_unread(self, unread: Mapping[Kind, str]) -> None:
        """Notes which kinds cannot be read, each with the cause."""
        if unread.keys() != self._unread.keys():
            self._due.update(self._objects[GATEWAY.key])
        self._unread = dict(unread)

    @property
    def unknown(self) -> list[str]:
        """Says in one sentence which kinds cannot be read. It is empty if all can."""
        if not self._unread:
            return []
        plurals, cause = ", ".join(kind.plural for kind in self._unread), next(iter(self._unread.values()))
        return [f"The Gateways' health is not fully known, since {plurals} cannot be read: {cause}"]

    @property
    def is_behind(self) -> bool:
        return bool(self._due)

    @property
    def again_at(self) -> float | None:
        return min(self._again.values(), default=None)

    def catch_up(self, now: float) -> Iterator[None]:
        """Yields after each Gateway, so that the caller can let other work run."""
        self._due.update(key for key, at in self._again.items() if at <= now)
        while self._due:
            key = self._due.pop()
            self._health.pop(key, None)
            self._again.pop(key, None)
            if self._is_ours(self._objects[GATEWAY.key].get(key)):
                health = self._health[key] = judge(self.facts(key), now)
                if not self._details:
                    health.problems = [each.model_copy(update={"detail": ""}) for each in health.problems]
                if health.again_at:
                    self._again[key] = health.again_at
            yield

    def worst_first(self) -> list[GatewayHealth]:
        return sorted(self._health.values(), key=lambda each: (STATES.index(each.state), each.namespace, each.name))

    def at(self, now: float) -> list[GatewayHealth]:
        list(self.catch_up(now))
        return self.worst_first()

    def report(self) -> GatewaysReport:
        items = self.worst_first()
        counts, broken = Counter(each.state for each in items), [each for each in items if each.is_broken]
        return GatewaysReport(
            condition=self._condition(counts, broken),
            counts={state: counts[state] for state in STATES},
            broken=[each.model_copy(update={"problems": each.problems[:1]}) for each in broken[:_NAMED]],
        )

    def facts(self, key: Key) -> Facts:
        gateway = self._objects[GATEWAY.key][key]
        own = self._below(Parent.of(gateway))
        sets = [obj for kind, obj in own if kind == LISTENER_SET.key]
        routes: dict[str, Problem | None] = {}
        for owner in map(Parent.of, (gateway, *sets)):
            for route in (obj for _, obj in self._below(owner) if obj["kind"].endswith("Route")):
                refs = (each for each in statuses.parents_of(route) if each.whole == owner)
                problem = next(filter(None, (statuses.route_problem(route, each) for each in refs)), None)
                routes[statuses.titled(route)] = routes.get(statuses.titled(route)) or problem
        return Facts(
            gateway=gateway,
            deployment=deployment_of(gateway, [obj for kind, obj in own if kind == GATEWAY_DEPLOYMENT.key]),
            pods=[obj for kind, obj in own if kind == GATEWAY_POD.key],
            listener_sets=sets,
            routes=len(routes),
            route_problems=[problem for _, problem in sorted(each for each in routes.items() if each[1]) if problem],
            hidden=is_hidden(self._objects[NAMESPACE.key].get(("", key[0])), self._selectors),
            sees_workloads=GATEWAY_DEPLOYMENT not in self._unread,
            sees_all=not self._unread,
        )

    @property
    def _selectors(self) -> list[Json]:
        return list_at(next(iter(self._objects[MESH_CONFIG.key].values()), None), "discoverySelectors")

    def _below(self, parent: Parent) -> list[tuple[str, Json]]:
        return [(kind, self._objects[kind][key]) for kind, key in self._children.get(parent, ())]

    def _touch(self, parent: Parent) -> None:
        key = parent.namespace, parent.name
        if parent.kind == GATEWAY.kind:
            self._due.add(key)
        else:
            owners = _parents(LISTENER_SET, key, self._objects[LISTENER_SET.key].get(key))
            self._due.update((each.namespace, each.name) for each in owners)

    def _is_ours(self, gateway: Json | None) -> bool:
        """istiod serves the default class's Gateways even while no class has that name."""
        name = text_at(gateway, "spec", "gatewayClassName")
        found = self._objects[GATEWAY_CLASS.key].get(("", name))
        ours = _setting(found) == self._names.controller_name if found else name == self._names.default_class_name
        return ours and not is_deleting(gateway)

    def _condition(self, counts: Counter[State], broken: list[GatewayHealth]) -> Condition:
        if broken and not self._unread.keys() & NEEDED:
            lines = [f"{each.place}: {each.problems[0].reason}: {each.problems[0].message}" for each in broken[:_NAMED]]
            more = [f"There are {len(broken) - _NAMED} more."] if len(broken) > _NAMED else []
            reason = "GatewaysDown" if counts["Down"] else "GatewaysDegraded"
            return condition(GATEWAYS_READY, False, reason, "\n".join([*lines, *more]))
        if self._unread:
            return condition(GATEWAYS_READY, None, "NotWatched", self.unknown[0])
        if counts["Starting"]:
            return condition(GATEWAYS_READY, None, "GatewaysStarting", "A new Gateway is not ready yet.")
        return condition(GATEWAYS_READY, True, "AllGatewaysReady" if counts else "NoGateways")


def deployment_of(gateway: Json, candidates: list[Json]) -> Json | None:
    """Chooses the Deployment with the most ready pods, because a Gateway has two for a while after a renaming."""
    uid = uid_of(gateway)
    owned = (d for d in candidates if any(o.get("uid") == uid for o in list_at(d, "metadata", "ownerReferences")))
    return max(owned, key=lambda d: (dig(d, "status", "readyReplicas", default=0), d["metadata"]["name"]), default=None)


def _setting(obj: Json | None) -> object:
    return dig(obj, "spec", "controllerName") or dig(obj, "discoverySelectors")


def _parents(kind: Kind, key: Key, obj: Json | None) -> set[Parent]:
    if obj is None:
        return set()
    if kind is LISTENER_SET:
        found = statuses.parent_in(obj, dig(obj, "spec", "parentRef"))
        return {found.whole} if found and found.kind == GATEWAY.kind else set()
    if kind in ROUTES:
        return {each.whole for each in statuses.parents_of(obj)}
    return {Parent(GATEWAY.kind, key[0], labels_of(obj).get(GATEWAY_NAME_LABEL, ""))}
