"""What every controller observes. Each adds what it alone reads."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gatewright.model.istio.versions import OLDEST_KUBERNETES
from gatewright.model.messages.events import Key
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import CONFIG_MAP

Watched = Mapping[str, Mapping[Key, Json]]


@dataclass(frozen=True, kw_only=True)
class Observed:
    now: float
    watched: Watched = field(repr=False)  # the controller's kinds by key, as on the bus
    absent: frozenset[str] = frozenset()  # keys of the kinds that the cluster does not serve
    # The cause, by kind, for each watch that is failing and that the controller can do without.
    failing: Mapping[str, str] = field(default_factory=dict)
    live: Mapping[Ref, Json | None] = field(default_factory=dict, repr=False)  # whole objects; None when absent
    denied: Mapping[Ref, str] = field(default_factory=dict)  # optional reads that were refused
    settled: Mapping[Ref, str] = field(default_factory=dict)  # differences that a write of ours did not remove
    kubernetes: tuple[int, int] = OLDEST_KUBERNETES
    synced_since: float = 0  # the start of the unbroken time in which this process could reconcile
    helm_running: bool = False  # also while Helm waits for a slot

    def objects(self, kind: Kind) -> list[Json]:
        return list(self.watched[kind.key].values())

    def get(self, kind: Kind, name: str, namespace: str = "") -> Json | None:
        return self.watched[kind.key].get((namespace, name))

    def has_rollout(self, names: Names) -> bool:
        """Whether the rollout's ConfigMap exists. That is the last thing that a rollout removes."""
        return self.get(CONFIG_MAP, names.rollout_ref.name, names.operand_namespace) is not None

    def serves(self, kind: Kind) -> bool:
        return kind.key not in self.absent
