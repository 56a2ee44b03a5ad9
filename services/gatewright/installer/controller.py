"""What a controller is: the kinds that wake it, what it reads, a pure `reconcile`, and its part of the status."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Generic, TypeVar

from gatewright.installer.cache import LiveCache
from gatewright.installer.charts import ChartReader
from gatewright.installer.desired import Desired, desired_of
from gatewright.installer.kept_spec import kept_installation
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem
from gatewright.installer.steps import Step
from gatewright.installer.usage import class_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, NotFound
from gatewright.model.api.inheritance import effective
from gatewright.model.api.installation import InstallationSpec
from gatewright.model.istio.versions import OLDEST_KUBERNETES, leading_minor
from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, generation_of, uid_of
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, INSTALLATION
from gatewright.model.settings import Settings
from gatewright.runtime.hosted import secret_name

Inputs = TypeVar("Inputs", bound=Observed)

COMMON_KINDS = (GATEWAY_CLASS, GATEWAY, INSTALLATION)


@dataclass(frozen=True)
class Context:
    """What a controller needs to work on one cluster."""

    cluster: str
    names: Names
    settings: Settings
    kube: Kube
    management: Kube
    charts: ChartReader

    @property
    def hosted(self) -> bool:
        return self.cluster != self.settings.cluster_name

    def bind(self, kind: Kind) -> Kind:
        return kind.bind(self.names, self.settings.secrets_namespace)


class Controller(Generic[Inputs]):
    name: ClassVar[str]
    kinds: ClassVar[tuple[Kind, ...]]
    reconcile: Callable[[Desired, Inputs], Outcome]
    status: Callable[[Outcome, Mapping[str, Problem]], Outcome]  # adds what the failing steps mean for the status

    def __init__(self, context: Context) -> None:
        self.context = context
        watches = [context.bind(kind) for kind in self.kinds if not kind.optional and not kind.management_only]
        self.cache: LiveCache[Any] = LiveCache(context.kube, watches)
        self._installation: Json | None = None
        self._may_be_kept = not context.hosted
        self._kubernetes: tuple[int, int] | None = None

    def spared(self, spec: InstallationSpec) -> Collection[Kind]:
        """The kinds that the controller can do without while their watch is failing."""
        return [kind for kind in self.kinds if kind.optional or kind is GATEWAY]

    def minds(self, delta: Delta) -> bool:
        """Whether that change can alter the controller's outcome.

        Most controllers need to know only a Gateway's class.
        """
        return delta.kind != GATEWAY.key or class_of(delta.old) != class_of(delta.new)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        """Adds what only the API server knows. `others` has the other controllers' results."""
        raise NotImplementedError

    def while_waiting(self, why: Problem) -> Outcome:
        """The results that the other controllers see while this one cannot reconcile."""
        return NOTHING

    def did(self, step: Step) -> None:
        """Called for each step that succeeded."""

    def invalidate(self) -> None:
        """Makes the next read fetch everything, even if the watches show no change."""
        self.cache.invalidate()

    async def desired(self, observed: Observed, installation: Json | None = None) -> Desired:
        """If `installation` is given, it is used in place of the stored one. Raises `InvalidSpec`."""
        installation = effective(installation) if installation else await self.read_installation(observed)
        if self.context.hosted and not installation:  # the process's settings must never stand in for it
            raise NotFound(404, f"Installation {self.context.cluster} is gone")
        context = self.context
        desired = desired_of(observed, installation, context.names, context.settings, hosted=context.hosted)
        if not desired.spec_is_kept and context.settings.names_for(installation) != context.names:
            raise Conflict(409, f"the names of cluster {context.cluster} have just changed")
        return desired

    async def read_installation(self, observed: Observed) -> Json | None:
        """The cluster's Installation.

        Its spec is read from the API server, because the bus carries only a part of it.
        """
        seen = observed.get(INSTALLATION, self.context.cluster)
        known, kube = self._installation, self.context.management
        # One that points at another cluster says nothing about this one, whatever its name.
        if seen is None or (secret_name(seen) and not self.context.hosted):
            return await self._read_kept()
        self._may_be_kept = not self.context.hosted
        if known is None or (uid_of(known), generation_of(known)) != (uid_of(seen), generation_of(seen)):
            self._installation = effective(await kube.read(await kube.path(Ref.of(seen))))
            return self._installation
        return seen | {"spec": known.get("spec", {})}

    async def _read_kept(self) -> Json | None:
        """The kept copy of a deleted Installation.

        Once the copy is found absent, it is not read again until there has been an Installation.
        """
        secret = await self.context.kube.get(self.context.names.kept_spec_ref) if self._may_be_kept else None
        self._may_be_kept = secret is not None
        return secret and kept_installation(secret, self.context.cluster)

    async def kubernetes(self, *, again: bool = False) -> tuple[int, int]:
        if again or not self._kubernetes:
            served = await self.context.kube.read("/version")
            self._kubernetes = leading_minor(served["gitVersion"]) or OLDEST_KUBERNETES
        return self._kubernetes

    def with_live(self, observed: Observed, live: Mapping[Ref, Json | None]) -> Observed:
        """Adds the objects that were read to `observed`, and drops all others from the cache."""
        self.cache.retain(live)
        return replace(observed, live=live, denied=self.cache.denied, settled=dict(self.cache.settled))
