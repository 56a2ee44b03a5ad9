"""What resolvers read besides their own object. Every read is noted, so a change reaches just its readers."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from gatewright.endpoints.limits import Refused
from gatewright.model.messages.events import Key
from gatewright.model.objects import Json, dig, labels_of, name_of
from gatewright.model.registry.health_kinds import LISTENER_SET
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, NAMESPACE
from gatewright.model.registry.route_kinds import ENDPOINT_SLICE, INGRESS, ISTIO_GATEWAY, NODE_ADDRESSES, SERVICE

# A kind's key, then whatever narrows the search. Objects are filed under these, and readers remembered by them.
Shelf = tuple[str, ...]
ISTIOD: Shelf = ("istiod",)

# The fields that resolvers read. A change to any other field causes no new resolution.
_READ_FIELDS: dict[str, tuple[tuple[str, ...], ...]] = {
    GATEWAY.key: (("metadata", "annotations"), ("spec",), ("status", "addresses")),
    LISTENER_SET.key: (("metadata", "annotations"), ("spec",), ("status",)),
    GATEWAY_CLASS.key: (("spec", "controllerName"),),
    NAMESPACE.key: (("metadata", "labels"),),
    NODE_ADDRESSES.key: (("spec",), ("status",)),
    ENDPOINT_SLICE.key: (("metadata", "labels"), ("endpoints",)),
    SERVICE.key: (("spec", "selector"), ("spec", "type"), ("spec", "externalIPs"), ("status",), ("metadata", "uid")),
    INGRESS.key: (("status",),),
    ISTIO_GATEWAY.key: (("metadata", "annotations"), ("spec",)),
}


class Istiod(NamedTuple):
    """Which Gateways and routes our istiod takes for its own."""

    controller_name: str
    revision: str
    holds_default_tag: bool
    tagged_at: str = ""  # when its Service for that tag was made


def _shelves_of(kind: str, key: Key, obj: Json | None) -> list[Shelf]:
    if obj is None:
        return []
    if kind == ENDPOINT_SLICE.key:
        return [(kind, key[0], labels_of(obj).get("kubernetes.io/service-name", ""))]
    if kind == SERVICE.key:
        selector = dig(obj, "spec", "selector")
        return [(kind, label, str(value)) for label, value in selector.items()] if isinstance(selector, dict) else []
    return [(kind, *key), (kind,)] if kind == NODE_ADDRESSES.key else [(kind, *key)]


def _read_part(kind: str, obj: Json | None) -> list[Any] | None:
    return None if obj is None else [obj.get("oversized"), *(dig(obj, *path) for path in _READ_FIELDS[kind])]


def whole(objects: list[Json]) -> list[Json]:
    """Returns the objects, or refuses if the watcher had to cut one down, because its records would be wrong."""
    for obj in objects:
        if obj.get("oversized"):
            raise Refused(f"it needs {obj['kind']} {name_of(obj)}, which is too large for one message on the bus")
    return objects


class Catalog:
    """The objects that resolvers can look up."""

    def __init__(self, istiod: Istiod) -> None:
        self.istiod = istiod
        self.shelves: dict[Shelf, dict[Key, Json]] = {}

    def update(self, kind: str, key: Key, old: Json | None, new: Json | None) -> list[Shelf]:
        """File an object again, and return the shelves whose readers would now see something else."""
        if kind not in _READ_FIELDS:
            return []
        before, after = _shelves_of(kind, key, old), _shelves_of(kind, key, new)
        for shelf in before:
            del self.shelves[shelf][key]
            if not self.shelves[shelf]:
                del self.shelves[shelf]
        if new is not None:
            for shelf in after:
                self.shelves.setdefault(shelf, {})[key] = new
        return before + after if _read_part(kind, old) != _read_part(kind, new) else []


class Lookup:
    """One resolution's view of the catalog."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.read: set[Shelf] = set()

    def istiod(self) -> Istiod:
        self.read.add(ISTIOD)
        return self._catalog.istiod

    def gateway(self, namespace: str, name: str) -> Json | None:
        return self._one(GATEWAY, namespace, name)

    def listener_set(self, namespace: str, name: str) -> Json | None:
        return self._one(LISTENER_SET, namespace, name)

    def gateway_class(self, name: str) -> Json | None:
        return self._one(GATEWAY_CLASS, "", name)

    def istio_gateway(self, namespace: str, name: str) -> Json | None:
        return self._one(ISTIO_GATEWAY, namespace, name)

    def ingress(self, namespace: str, name: str) -> Json | None:
        return self._one(INGRESS, namespace, name)

    def namespace(self, name: str) -> Json | None:
        return self._one(NAMESPACE, "", name)

    def node(self, name: str) -> Json | None:
        return self._one(NODE_ADDRESSES, "", name)

    def nodes(self) -> list[Json]:
        return whole(self._all(NODE_ADDRESSES.key))

    def slices_of(self, namespace: str, service: str) -> list[Json]:
        return whole(self._all(ENDPOINT_SLICE.key, namespace, service))

    def services_selecting(self, labels: Mapping[str, str]) -> list[Json]:
        """The Services whose selector has all these labels; none for no label. Check them with `whole`."""
        if not labels:
            return []
        candidates = self._all(SERVICE.key, *min(labels.items()))
        return [service for service in candidates if labels.items() <= service["spec"]["selector"].items()]

    def _one(self, kind: Kind, namespace: str, name: str) -> Json | None:
        return next(iter(whole(self._all(kind.key, namespace, name))), None)

    def _all(self, *shelf: str) -> list[Json]:
        self.read.add(shelf)
        return list(self._catalog.shelves.get(shelf, {}).values())
