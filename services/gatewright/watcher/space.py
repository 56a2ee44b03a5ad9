"""What one group holds of one cluster in the state stream: kept within a budget, and cleared of what has gone."""

from collections import Counter
from collections.abc import Iterable

from gatewright.model.errors import GatewrightError
from gatewright.model.messages.events import Key
from gatewright.model.registry.kind import Group

_MIB = 2**20
# Together they are half of the stream.
BUDGETS: dict[Group, int] = {
    "gateways": 32 * _MIB,
    "platform": 32 * _MIB,
    "olm": 32 * _MIB,
    "operands": 32 * _MIB,
    "routes": 128 * _MIB,
}
SMALL_KIND_BYTES = _MIB  # never refused, so a flood of one kind does not stop the others
ENVELOPE_BYTES = 600  # about what the subject, the envelope and the stream add to an object


class OverBudget(GatewrightError):
    pass


class Space:
    def __init__(self, group: Group, kinds: Iterable[str]) -> None:
        self.objects: dict[str, dict[Key, int]] = {kind: {} for kind in kinds}  # with their sizes
        self.deletions: dict[tuple[str, Key], int] = {}  # with the number of the marker that each follows
        self._group = group
        self._used: Counter[str] = Counter()

    def put(self, kind: str, key: Key, size: int) -> None:
        """Raises `OverBudget`, and then nothing has changed."""
        before = self.objects[kind].get(key, ENVELOPE_BYTES * ((kind, key) in self.deletions))
        growth, budget = size + ENVELOPE_BYTES - before, BUDGETS[self._group]
        if growth > 0 and self._used[kind] + growth > SMALL_KIND_BYTES and self._used.total() + growth > budget:
            raise OverBudget(
                f"this cluster's objects need more than the {budget // _MIB} MiB that its {self._group} watcher may "
                f"keep on the bus, most of it for the kind {self._used.most_common(1)[0][0]}",
                "Delete those that are not needed.",
            )
        self.deletions.pop((kind, key), None)
        self.objects[kind][key] = size + ENVELOPE_BYTES
        self._used[kind] += growth

    def delete(self, kind: str, key: Key, after: int) -> None:
        """The news of a deletion takes room too, until it is cleared."""
        self.cleared(kind, key)
        self._used[kind] += ENVELOPE_BYTES - self.objects[kind].pop(key, 0)
        self.deletions[kind, key] = after

    def cleared(self, kind: str, key: Key) -> None:
        if (kind, key) in self.deletions:
            del self.deletions[kind, key]
            self._used[kind] -= ENVELOPE_BYTES
