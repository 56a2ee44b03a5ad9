"""Which Gateways use which class.

They are looked at only on demand, so that many Gateways do not slow a repair down.
"""

from collections.abc import Iterable, Iterator

from gatewright.installer.observed import Observed
from gatewright.model.objects import Json, annotations_of, dig, name_of, place_of
from gatewright.model.registry.kinds import GATEWAY, POD_ANNOTATIONS
from gatewright.model.wording import listed

_NAMED = 10


def class_of(gateway: Json | None) -> str:
    return str(dig(gateway, "spec", "gatewayClassName", default=""))


def is_plain(gateway: Json) -> bool:
    """Whether the Gateway's pods are just as the release describes them, with no changes by its owner."""
    passed = dig(gateway, "spec", "infrastructure", "annotations", default={})
    chosen = any(key.startswith(POD_ANNOTATIONS) for key in (*annotations_of(gateway), *passed))
    return not chosen and not dig(gateway, "spec", "infrastructure", "parametersRef")


class Usage:
    def __init__(self, observed: Observed) -> None:
        self._gateways = observed.watched[GATEWAY.key].values()
        self._classes: set[str] = set()
        self._unread = iter(self._gateways)

    def is_used(self, class_name: str) -> bool:
        while class_name not in self._classes and (gateway := next(self._unread, None)):
            self._classes.add(class_of(gateway))
        return class_name in self._classes

    def any_on(self, classes: Iterable[Json]) -> bool:
        return any(self.is_used(name_of(each)) for each in classes)

    def on(self, classes: Iterable[Json]) -> Iterator[Json]:
        names = set(map(name_of, classes))
        return (each for each in self._gateways if class_of(each) in names)

    def listing(self, classes: Iterable[Json]) -> str:
        """Names the Gateways of those classes, for a message."""
        return listed(sorted(map(place_of, self.on(classes))), _NAMED)
