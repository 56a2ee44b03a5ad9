"""An istiod that starts slowly can index its Gateways before it has converted them, and take every listener away.

In Istio 1.30 and 1.31 one collection triggers that indexing and a later one is read. Only the next change of a
Gateway mends it. So we keep one of Istio's own Gateways, which selects no pod, and change it when an istiod gets ready.
"""

from collections.abc import Mapping
from dataclasses import replace

from gatewright.health import pods
from gatewright.installer.cache import LiveCache
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, give, warn
from gatewright.installer.results import NudgeRemains
from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import OWN_PREFIX, ROLE_LABEL, Names
from gatewright.model.objects import Json, Ref, condition_of, digest, uid_of
from gatewright.model.registry.kinds import CRD, ISTIOD_POD
from gatewright.model.registry.route_kinds import ISTIO_GATEWAY

_RISK = "A new istiod is not made to read its Gateways again, so a slow start can take their listeners away."


def _ref(names: Names) -> Ref:
    return ISTIO_GATEWAY.ref(f"gatewright-{names.revision}-nudge", names.operand_namespace)


def reconcile(desired: Desired, observed: Observed) -> Outcome:
    if (ref := _ref(desired.names)) not in observed.live:
        return NOTHING
    if not desired.usage.any_on(desired.active):
        removal = remove(observed.live[ref], "no Gateway is served", reason="")
        return removal + give(NudgeRemains()) if removal.steps else NOTHING
    if ref in observed.denied:
        return warn("NoNudge", f"{_RISK} {observed.denied[ref]}")
    if not (ready := [pod for pod in pods.living(observed.objects(ISTIOD_POD)) if pods.is_ready(pod)]):
        return give(NudgeRemains()) if observed.live[ref] else NOTHING
    why = "had istiod read its Gateways again"
    return Outcome(steps=ensure(observed, _gateway(ref, ready), reason="", why=why).steps) + give(NudgeRemains())


def _gateway(ref: Ref, istiods: list[Json]) -> Json:
    """The object has no revision label.

    With one, the webhook of the istiod that is just starting would have to admit it.
    """
    starts = sorted([uid_of(pod), condition_of(pod, "Ready").get("lastTransitionTime", "")] for pod in istiods)
    server = {"port": {"number": 15099, "name": "unused", "protocol": "HTTP"}, "hosts": ["./*"]}
    quiet = {"galley.istio.io/analyze-suppress": "IST0101"}  # or `istioctl analyze` would say that it selects no pod
    spec = {"selector": {OWN_PREFIX + "nudge": digest(starts)}, "servers": [server]}
    return ref.stub(labels={ROLE_LABEL: "nudge"}, annotations=quiet) | {"spec": spec}


class Nudges(Controller[Observed]):
    name = "nudges"
    kinds = (*COMMON_KINDS, ISTIOD_POD, CRD)
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cache = LiveCache(context.kube, [])
        self._may_exist = True  # an earlier installer may have made one

    def minds(self, delta: Delta) -> bool:
        return delta.key[1] == ISTIO_GATEWAY.crd_name if delta.kind == CRD.key else super().minds(delta)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Observed:
        # istiod's pods can go before the last Gateway does, and the nudge must still be removed then.
        has_istiod = bool(observed.objects(ISTIOD_POD))
        matters = has_istiod or (self._may_exist and not desired.usage.any_on(desired.active))
        refs = [_ref(desired.names)] if matters and observed.get(CRD, ISTIO_GATEWAY.crd_name) else []
        live = await self.cache.read(refs, observed.watched, optional=True)
        if refs:
            self._may_exist = has_istiod or any(live.values())
        return self.with_live(observed, live)

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        """A nudge that cannot be written or removed must not keep its cluster from leaving, so the result goes."""
        if not failures:
            return outcome
        return replace(outcome, results=()) + warn("NoNudge", f"{_RISK} {next(iter(failures.values())).message}")
