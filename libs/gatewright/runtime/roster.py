"""Finds the clusters that a change on the management cluster concerns, without going through all of them."""

from collections.abc import Iterable, Set

from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import CLUSTER_ID_ANNOTATION
from gatewright.model.objects import annotations_of
from gatewright.model.registry.kinds import INSTALLATION, SOURCE_SECRET
from gatewright.runtime.hosted import secret_name


class Index:
    """From a key, such as a Secret's name, to the clusters that have it."""

    def __init__(self) -> None:
        self._clusters: dict[str, set[str]] = {}
        self._keys: dict[str, set[str]] = {}

    def __getitem__(self, key: str) -> Set[str]:
        return self._clusters.get(key, frozenset())

    def put(self, cluster: str, keys: Iterable[str]) -> None:
        """Replaces that cluster's keys."""
        for key in self._keys.pop(cluster, ()):
            self._clusters[key].remove(cluster)
            if not self._clusters[key]:
                del self._clusters[key]
        for key in filter(None, keys):
            self._keys.setdefault(cluster, set()).add(key)
            self._clusters.setdefault(key, set()).add(cluster)


class Roster:
    def __init__(self) -> None:
        self.by_kubeconfig, self.by_claimed_id = Index(), Index()

    def note(self, deltas: Iterable[Delta]) -> None:
        for delta in deltas:
            if delta.kind == INSTALLATION.key:
                self.by_kubeconfig.put(delta.key[1], [secret_name(delta.new)])
                self.by_claimed_id.put(delta.key[1], [annotations_of(delta.new).get(CLUSTER_ID_ANNOTATION, "")])

    def concerned_by(self, delta: Delta) -> Set[str]:
        if delta.kind == SOURCE_SECRET.key:
            return self.by_kubeconfig[delta.key[1]]
        return {delta.key[1]} if delta.kind == INSTALLATION.key else frozenset()
