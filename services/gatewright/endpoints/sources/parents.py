"""A Gateway API route's parents: what they said about it, and whether istiod will ever say anything."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gatewright.endpoints.limits import LOOKUP_STEPS
from gatewright.endpoints.lookup import Lookup
from gatewright.endpoints.reading import Reading, list_at, mapping_at, text_at
from gatewright.model.messages.endpoints import StatuslessReason
from gatewright.model.names import REVISION_LABEL
from gatewright.model.registry.route_kinds import GATEWAY_API


class Parent(NamedTuple):
    namespace: str
    name: str
    section: str
    port: int | None
    is_listener_set: bool = False


Parents = dict[Parent, list[Mapping[str, Any]]]


class Silence(NamedTuple):
    """Why istiod writes no status for a route, and for which parents."""

    parents: tuple[Parent, ...]
    reason: StatuslessReason
    message: str


def _parent(route: Mapping[str, Any], reference: Mapping[str, Any]) -> Parent | None:
    kind = reference.get("kind", "Gateway")
    if reference.get("group", GATEWAY_API) != GATEWAY_API or kind not in ("Gateway", "ListenerSet"):
        return None
    place = text_at(reference, "namespace") or text_at(route, "metadata", "namespace"), text_at(reference, "name")
    return Parent(*place, text_at(reference, "sectionName"), reference.get("port"), kind == "ListenerSet")


def owner_and_gateway(parent: Parent, lookup: Lookup) -> tuple[Mapping[str, Any], Mapping[str, Any]]:
    """The object that has the parent's listeners, and the Gateway that serves them. A missing one is empty."""
    if not parent.is_listener_set:
        gateway = lookup.gateway(parent.namespace, parent.name) or {}
        return gateway, gateway
    owner = lookup.listener_set(parent.namespace, parent.name) or {}
    reference = mapping_at(owner, "spec", "parentRef")
    return owner, lookup.gateway(text_at(reference, "namespace") or parent.namespace, text_at(reference, "name")) or {}


def parents_of(reading: Reading) -> Parents:
    """Each parent of a route, with the `Accepted` conditions that it gave.

    Unlike `health.statuses.parents_of`, this raises for a malformed route and counts its work against the limit.
    """
    route = reading.obj
    references, statuses = list_at(route, "spec", "parentRefs"), list_at(route, "status", "parents")
    reading.spend(LOOKUP_STEPS * len(references) + len(statuses))
    found: Parents = {p: [] for each in references if (p := _parent(route, each))}
    for status in statuses:
        if (parent := _parent(route, mapping_at(status, "parentRef"))) and parent in found:
            found[parent] += (c for c in list_at(status, "conditions") if c.get("type") == "Accepted")
    return found


def silence_of(route: Mapping[str, Any], parents: Parents, lookup: Lookup) -> Silence | None:
    """Community istiod serves every route on its Gateways, but writes status only for those of its own revision.

    A status for the route's current generation proves that someone does answer, whatever the labels say.
    """
    generation = mapping_at(route, "metadata").get("generation")
    unanswered = tuple(
        parent
        for parent, conditions in parents.items()
        if all(c.get("observedGeneration", generation) != generation for c in conditions) and _is_ours(parent, lookup)
    )
    if not unanswered:
        return None
    if cause := _other_revision(route, lookup):
        return Silence(unanswered, *cause)
    never = tuple(parent for parent in unanswered if not parents[parent])
    if never and _was_passed_over(route, lookup):
        message = "The route was made before our istiod had the default tag, and istiod has not looked at it since."
        return Silence(never, "OlderThanDefaultRevisionTag", f"{message} {_remedy(lookup)}.")
    return None


def _is_ours(parent: Parent, lookup: Lookup) -> bool:
    _, gateway = owner_and_gateway(parent, lookup)
    gateway_class = gateway and lookup.gateway_class(text_at(gateway, "spec", "gatewayClassName"))
    return bool(gateway_class) and text_at(gateway_class, "spec", "controllerName") == lookup.istiod().controller_name


def _was_passed_over(route: Mapping[str, Any], lookup: Lookup) -> bool:
    """Whether the route is older than the default tag. istiod does not revisit routes when it gets the tag."""
    made, tagged = text_at(route, "metadata", "creationTimestamp"), lookup.istiod().tagged_at
    return bool(tagged) and made <= tagged and REVISION_LABEL not in mapping_at(route, "metadata", "labels")


def _remedy(lookup: Lookup) -> str:
    return f"Label the route {REVISION_LABEL}={lookup.istiod().revision}"


def _other_revision(route: Mapping[str, Any], lookup: Lookup) -> tuple[StatuslessReason, str] | None:
    istiod = lookup.istiod()
    reason: StatuslessReason = "RouteOfAnotherRevision"
    labels, subject = mapping_at(route, "metadata", "labels"), "The route"
    if REVISION_LABEL not in labels:
        namespace = lookup.namespace(text_at(route, "metadata", "namespace"))
        if namespace is None:
            return None
        labels = mapping_at(namespace, "metadata", "labels")
        reason, subject = "NamespaceOfAnotherRevision", "The route's namespace"
    revision = labels.get(REVISION_LABEL) or "default"
    if revision == istiod.revision or (revision == "default" and istiod.holds_default_tag):
        return None
    remedy = _remedy(lookup)
    if revision == "default":
        return "NoDefaultRevisionTag", f"Our istiod lacks the default tag. {remedy}."
    return reason, f"{subject} is labelled for revision {revision}. {remedy}."
