"""What istiod's conditions on listeners and routes mean, and what to do about them. Pure."""

from collections.abc import Iterator
from typing import NamedTuple

from gatewright.model.messages.health import Problem
from gatewright.model.objects import Json, generation_of, list_at, name_of, namespace_of, place_of, text_at
from gatewright.model.registry.route_kinds import GATEWAY_API

ENABLE_LISTENER_SETS = "Enable the feature gate ListenerSets in the Installation, or move the listeners to the Gateway."

_OF_LISTENERS = {
    "InvalidCertificateRef": "Create that Secret, of type kubernetes.io/tls, with a certificate and its key.",
    "RefNotPermitted": "Create a ReferenceGrant for the Gateway in the certificate's namespace.",
    "InvalidRouteKinds": "Correct the listener's allowedRoutes.kinds.",
    "HostnameConflict": "Give each listener on that port a host name of its own.",
    "ProtocolConflict": "Give each protocol a port of its own.",
}
_OF_ROUTES = {
    "NotAllowedByListeners": "Admit the route's namespace and kind in the listener's allowedRoutes.",
    "NoMatchingListenerHostname": "Give the route a host name that a listener has.",
    "NoMatchingParent": "Correct the sectionName or the port in the route's parentRefs.",
    "BackendNotFound": "Create that Service, or correct the route's backendRefs.",
    "RefNotPermitted": "Create a ReferenceGrant for the route in the backend's namespace.",
    "InvalidKind": "Name a Service in the route's backendRefs.",
}


class Parent(NamedTuple):
    kind: str
    namespace: str
    name: str
    section: str = ""
    port: int | None = None

    @property
    def whole(self) -> "Parent":
        return Parent(*self[:3])

    @classmethod
    def of(cls, obj: Json) -> "Parent":
        return cls(obj["kind"], namespace_of(obj), name_of(obj))


def titled(obj: Json) -> str:
    return f"{obj['kind']} {place_of(obj)}"


def maps_at(obj: Json | None, *path: str) -> list[Json]:
    """The maps in the list at a path. Other items are skipped, because a CRD without a schema allows them."""
    return [each for each in list_at(obj, *path) if isinstance(each, dict)]


def parent_in(child: Json, reference: Json | None) -> Parent | None:
    """The parent that a reference names, or None if that is neither a Gateway nor a ListenerSet."""
    kind = text_at(reference, "kind") or "Gateway"
    if not isinstance(reference, dict) or reference.get("group", GATEWAY_API) != GATEWAY_API:
        return None
    port, namespace = reference.get("port"), text_at(reference, "namespace") or namespace_of(child)
    place = namespace, text_at(reference, "name"), text_at(reference, "sectionName")
    return Parent(kind, *place, port if isinstance(port, int) else None) if kind in ("Gateway", "ListenerSet") else None


def parents_of(route: Json) -> list[Parent]:
    return [found for each in maps_at(route, "spec", "parentRefs") if (found := parent_in(route, each))]


def route_conditions(route: Json, parent: Parent) -> list[Json]:
    """The parent's conditions on the route's current generation."""
    statuses = (
        each for each in maps_at(route, "status", "parents") if parent_in(route, each.get("parentRef")) == parent
    )
    return [each for status in statuses for each in _current(route, status)]


def route_problem(route: Json, parent: Parent, types: tuple[str, ...] = ("Accepted", "ResolvedRefs")) -> Problem | None:
    said = route_conditions(route, parent)
    failed = next((each for type_ in types for each in said if _is(each, type_, "False")), None)
    if not failed:
        return None
    what = "is refused" if failed["type"] == "Accepted" else "has a rule that cannot be served"
    return _quoted(failed, f"{titled(route)} {what}", _OF_ROUTES, "Correct the route.")


def listener_problem(owner: Json, name: str) -> Problem | None:
    """`owner` is a Gateway or a ListenerSet."""
    said = [
        c for each in maps_at(owner, "status", "listeners") if each.get("name") == name for c in _current(owner, each)
    ]
    bad = (("Accepted", "False"), ("Conflicted", "True"), ("ResolvedRefs", "False"), ("Programmed", "False"))
    failed = next((each for state in bad for each in said if _is(each, *state)), None)
    of = "" if owner["kind"] == "Gateway" else f" of {titled(owner)}"
    return _quoted(failed, f"Listener {name}{of} does not work", _OF_LISTENERS, "Correct it.") if failed else None


def listener_problems(owner: Json) -> Iterator[Problem]:
    names = (text_at(each, "name") for each in maps_at(owner, "spec", "listeners"))
    return filter(None, (listener_problem(owner, name) for name in names))


def own_problem(obj: Json, type_: str, what: str, remedy: str) -> Problem | None:
    failed = next((each for each in _current(obj, obj.get("status")) if _is(each, type_, "False")), None)
    return _quoted(failed, what, {}, remedy) if failed else None


def is_answered(obj: Json) -> bool:
    """Whether a controller has written a condition. A new object has only the Unknown ones that its CRD gives it."""
    return any(each.get("status") != "Unknown" for each in maps_at(obj, "status", "conditions"))


def _current(obj: Json, status: Json | None) -> list[Json]:
    now = generation_of(obj)
    return [each for each in maps_at(status, "conditions") if each.get("observedGeneration", now) == now]


def _is(condition: Json, type_: str, status: str) -> bool:
    return (condition.get("type"), condition.get("status")) == (type_, status)


def _quoted(condition: Json, what: str, remedies: dict[str, str], otherwise: str) -> Problem:
    reason, words = text_at(condition, "reason") or condition["type"], text_at(condition, "message").rstrip(".")
    return Problem(reason=reason, message=f"{what}: {words or reason}.", remedy=remedies.get(reason, otherwise))
