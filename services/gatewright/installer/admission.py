"""Whether a cluster may be written to. The control plane's loop asks, and the others go by its answer."""

from collections.abc import Callable

from gatewright.installer.desired import Desired
from gatewright.installer.hosting import Hosting
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Problem
from gatewright.installer.rivals import Claims, Rival
from gatewright.model.names import INSTALLATION_FINALIZER
from gatewright.model.objects import finalizers_of, is_deleting


class Admission:
    def __init__(self, hosting: Hosting | None, claims: Claims, on_admission: Callable[[], None]) -> None:
        self._hosting, self._claims, self._on_admission = hosting, claims, on_admission
        self._unrivalled = False

    @property
    def admitted(self) -> bool:
        return self._unrivalled and (not self._hosting or self._hosting.admitted)

    async def refusal(self, *, probe: bool) -> Problem | None:
        """Why a hosted cluster is not admitted, if it is not. This is asked before the cluster's kinds are synced."""
        return await self._hosting.admit(probe=probe) if self._hosting else None

    async def rival(self, desired: Desired, observed: Observed) -> Rival | float | None:
        hosting, before = self._hosting, self._unrivalled
        found = await self._claims.settle(desired, observed, hosting.management_id if hosting else "")
        self._unrivalled = found is None
        if self._unrivalled and not before:
            self._on_admission()
        # The istiod on that cluster belongs to the rival, so a deleted Installation has nothing to wait for.
        own = desired.installation if isinstance(found, Rival) and not found.writes_installation else None
        if hosting and own and is_deleting(own) and INSTALLATION_FINALIZER in finalizers_of(own):
            await hosting.let_go(own)
        return found

    async def at_rest(self, desired: Desired, observed: Observed) -> None:
        if desired.leaving and not desired.spec.suspend:
            await self._claims.release(desired)
            if self._hosting:
                await self._hosting.finish_leaving(desired, observed)
