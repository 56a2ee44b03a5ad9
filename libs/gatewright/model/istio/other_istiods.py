"""What other istiods have taken on: the `default` tag, and validating the objects that name no revision."""

from collections.abc import Callable
from typing import NamedTuple

from gatewright.model.formats.selectors import selector_from_object
from gatewright.model.names import MANAGED_LABEL, REVISION_LABEL, Names
from gatewright.model.objects import Json, dig, labels_of, list_at, name_of, namespace_of, place_of
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import ANY_ISTIOD, DEFAULT_TAG_SERVICE, DEFAULT_TAG_WEBHOOK, ISTIO_VALIDATOR

KINDS = (ANY_ISTIOD, DEFAULT_TAG_SERVICE, DEFAULT_TAG_WEBHOOK, ISTIO_VALIDATOR)

Objects = Callable[[Kind], list[Json]]


class TagHolder(NamedTuple):
    said: str
    proven: bool  # by a cluster-scoped object, which no tenant can make

    @property
    def consequence(self) -> str:
        return (
            f"{self.said}, so the default tag is left to it. Routes carry traffic all the same, "
            "but community istiod writes the status only of those that name our revision"
        )


def tag_remedy(names: Names) -> str:
    return (
        f"Label our Gateways' routes {REVISION_LABEL}={names.revision}, "
        "or enable the feature gate DefaultRevisionTag to have both revisions hold the tag."
    )


def default_tag_holder(objects: Objects, names: Names) -> TagHolder | None:
    homes = {
        dig(webhook, "clientConfig", "service", "namespace")
        for each in _others(objects, ISTIO_VALIDATOR, names)
        for webhook in list_at(each, "webhooks")
    }
    holders = [
        *(
            TagHolder(f"Another istiod, {place_of(each)}, has no revision", namespace_of(each) in homes)
            for each in _others(objects, ANY_ISTIOD, names)
            if _revision(each) == "default"
        ),
        *(
            TagHolder(_holds(each, "Service"), namespace_of(each) in homes)
            for each in _others(objects, DEFAULT_TAG_SERVICE, names)
        ),
        *(TagHolder(_holds(each, "webhook"), True) for each in _others(objects, DEFAULT_TAG_WEBHOOK, names)),
        *(
            TagHolder(_holds(each, "webhook"), True)
            for each in default_validators(objects, names)
            if _revision(each) != names.revision
        ),
    ]
    return min(holders, key=lambda each: (not each.proven, each.said), default=None)


def default_validators(objects: Objects, names: Names) -> list[Json]:
    """Istio's base chart brings one even where no istiod stands behind it, and that one validates nothing."""
    running = {(namespace_of(each), name_of(each)) for each in objects(ANY_ISTIOD)}

    def is_served(client: Json) -> bool:
        place = dig(client, "service", "namespace"), dig(client, "service", "name")
        return bool(client.get("caBundle")) or place in running

    return [
        each
        for each in objects(ISTIO_VALIDATOR)
        if any(_takes_all(webhook) and is_served(webhook["clientConfig"]) for webhook in list_at(each, "webhooks"))
    ]


def _takes_all(webhook: Json) -> bool:
    selectors = (dig(webhook, key, default={}) for key in ("objectSelector", "namespaceSelector"))
    return all(selector_from_object(each).matches({}) for each in selectors)


def _others(objects: Objects, kind: Kind, names: Names) -> list[Json]:
    return [
        each for each in objects(kind) if _revision(each) != names.revision and MANAGED_LABEL not in labels_of(each)
    ]


def _revision(obj: Json) -> str:
    return labels_of(obj).get(REVISION_LABEL) or "default"


def _holds(obj: Json, what: str) -> str:
    return f"Istio's revision {_revision(obj)} is the default one, by the {what} {place_of(obj)}"
