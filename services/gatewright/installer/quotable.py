"""Tells `redact` which of a cluster's strings are private, before any error can quote one."""

from collections.abc import Iterator
from typing import Any

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.observed import Observed
from gatewright.model.objects import Json, dig
from gatewright.model.privacy.private import private_in
from gatewright.model.privacy.private_settings import public_names
from gatewright.model.privacy.redact import OF_THE_CLUSTER, Memory
from gatewright.model.registry.kinds import PROXY
from gatewright.model.settings import Settings


def values_in(installation: Json | None, observed: Observed) -> Iterator[Any]:
    """The wanted values, those of every release and `Istio` object, and the cluster's proxies as values."""
    yield dig(installation, "spec", "values")
    if isinstance(observed, Inputs):
        releases = observed.releases
        yield from (each.values for each in (releases.last, releases.deployed, releases.good, *releases.failed) if each)
    for ref, obj in observed.live.items():
        if ref.kind in ("Istio", "IstioRevision"):
            yield dig(obj, "spec", "values")
        elif ref.kind == PROXY.kind:
            for part in ("spec", "status"):
                variables = {f"{to}_proxy": dig(obj, part, f"{to}Proxy") for to in ("http", "https")}
                yield {"meshConfig": {"defaultConfig": {"proxyMetadata": variables}}}


def remember_for(settings: Settings) -> None:
    """Starts a new memory of private strings for this task and the tasks that it starts."""
    OF_THE_CLUSTER.set(Memory(public_names(settings)))


class Quotable:
    """Notes the private strings that one reader has seen.

    Unchanged values are the very same objects, and are not searched again.
    """

    def __init__(self) -> None:
        self._walked: dict[int, tuple[Any, frozenset[str]]] = {}

    def note(self, installation: Json | None, observed: Observed) -> None:
        self._walked = {
            id(values): self._walked.get(id(values)) or (values, private_in(values))
            for values in values_in(installation, observed)
        }
        if memory := OF_THE_CLUSTER.get():
            memory.add(*(strings for _, strings in self._walked.values()))
