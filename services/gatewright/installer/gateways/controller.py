"""The Gateways' controller: the label and the name that istiod needs to serve each, and what none may ask for."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import assert_never

from gatewright.installer.cache import LiveCache
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch, remove
from gatewright.installer.gateways.admission import keep_admission, left_behind, remove_left_behind
from gatewright.installer.gateways.budgets import keep_budgets
from gatewright.installer.gateways.policies import keep_policies, policy_refs
from gatewright.installer.gateways.rules import objections, rules_of
from gatewright.installer.gateways.service_names import has_proxies, misnamed_deployment, needs_name, service_name
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, combine, do, warn
from gatewright.installer.steps import Scope
from gatewright.installer.usage import class_of
from gatewright.model.api.admission import admission_refs
from gatewright.model.api.installation import InstallationSpec
from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import HELD_REVISION, LABEL_VALUE_LIMIT, NAME_OVERRIDE, REVISION_LABEL
from gatewright.model.objects import Json, is_deleting, labels_of, name_of, place_of
from gatewright.model.registry import kinds
from gatewright.model.registry.kind import Kind

_NAMED_SINGLY = 10
_ADMISSION_KINDS = (kinds.ADMISSION_POLICY, kinds.ADMISSION_BINDING)


@dataclass(frozen=True)
class Held:
    """It was stored before the admission policy could refuse it, and nothing runs for it yet."""


@dataclass(frozen=True)
class Unnamed:
    """No Service can have the name that istiod would choose."""

    name: str


@dataclass(frozen=True)
class Unlabelled:
    pass


@dataclass(frozen=True)
class NameTooLong:
    pass


@dataclass(frozen=True)
class Renamed:
    """It runs under its new name, beside a Deployment of the old one."""

    stray: Json


@dataclass(frozen=True)
class Served:
    pass


def classify(
    gateway: Json, desired: Desired, observed: Observed, *, objected: bool
) -> Held | Unnamed | Unlabelled | NameTooLong | Renamed | Served:
    if objected and _is_to_be_held(gateway, observed):
        return Held()
    if len(name_of(gateway)) > LABEL_VALUE_LIMIT:
        return NameTooLong()
    if needs_name(gateway, observed.kubernetes):
        return Unnamed(service_name(gateway))
    if labels_of(gateway).get(REVISION_LABEL) != desired.names.revision:
        return Unlabelled()
    return Renamed(stray) if (stray := misnamed_deployment(observed, gateway)) else Served()


def reconcile(desired: Desired, observed: Observed) -> Outcome:
    if not desired.active:
        return remove_left_behind(desired, observed)
    gateways, rules = _our_gateways(desired, observed), rules_of(desired)
    if desired.adopted:  # istiod passes a Gateway's labels on to its pods, so a new one would restart them
        return keep_budgets(desired, observed) + keep_policies(desired, observed, gateways)
    judged = [(each, objections(each, rules)) for each in gateways]
    return combine(
        [
            keep_admission(desired, observed, rules),
            *(_keep_marks(each, desired, observed, objected=bool(said)) for each, said in judged),
            _name_the_objected([each for each in judged if each[1]], observed),
            keep_budgets(desired, observed),
            keep_policies(desired, observed, gateways),
        ]
    )


def _is_to_be_held(gateway: Json, observed: Observed) -> bool:
    return labels_of(gateway).get(REVISION_LABEL) == HELD_REVISION or not has_proxies(observed, gateway)


def _name_the_objected(judged: list[tuple[Json, str]], observed: Observed) -> Outcome:
    judged, parts = sorted(judged, key=lambda each: place_of(each[0])), []
    for gateway, said in judged[:_NAMED_SINGLY]:
        if _is_to_be_held(gateway, observed):
            parts.append(warn("GatewayHeld", f"Gateway {place_of(gateway)} is held back from istiod. {said}"))
        else:
            left = "keeps what runs for it, but istiod may not make what is missing"
            parts.append(warn("GatewayUnsafe", f"Gateway {place_of(gateway)} {left}. {said}"))
    if rest := [place_of(gateway) for gateway, _ in judged[_NAMED_SINGLY:]]:
        parts.append(warn("GatewayUnsafe", f"{len(rest)} more Gateways need such a change: {', '.join(rest[:100])}"))
    return combine(parts)


def _keep_marks(gateway: Json, desired: Desired, observed: Observed, *, objected: bool) -> Outcome:
    revision, place, itself = desired.names.revision, place_of(gateway), (Scope.of(kinds.GATEWAY, gateway),)
    match state := classify(gateway, desired, observed, objected=objected):
        case Served():
            return NOTHING
        case Held() if labels_of(gateway).get(REVISION_LABEL) == HELD_REVISION:
            return NOTHING
        case Held():
            why = f"held Gateway {place} back from istiod. {objections(gateway, rules_of(desired))}"
            changes = {"metadata": {"labels": {REVISION_LABEL: HELD_REVISION}}}
            return do(patch(gateway, changes, reason="Held", why=why, confirm=itself))
        case Unlabelled():
            why = f"labelled Gateway {place} {REVISION_LABEL}={revision}"
            return do(
                patch(gateway, {"metadata": {"labels": {REVISION_LABEL: revision}}}, reason="AddedLabel", why=why)
            )
        case Unnamed(name):
            why = f"named the Service of Gateway {place} {name}, since Kubernetes refuses istiod's own choice"
            changes = {"metadata": {"labels": {REVISION_LABEL: revision}, "annotations": {NAME_OVERRIDE: name}}}
            # Its owner may have just named it, and a second name would mean a second address.
            return do(patch(gateway, changes, reason="AddedName", why=why, confirm=itself))
        case Renamed(stray):
            return remove(stray, f"Deployment {service_name(gateway)} runs that Gateway's proxies", confirm=itself)
        case NameTooLong():
            return warn(
                "GatewayNameTooLong",
                f"Gateway {place} gets no proxy: Istio puts its name in a label, which holds at most "
                f"{LABEL_VALUE_LIMIT} characters. Create it under a shorter name.",
            )
    assert_never(state)


def _our_gateways(desired: Desired, observed: Observed) -> list[Json]:
    classes, gateways = {name_of(each) for each in desired.active}, observed.objects(kinds.GATEWAY)
    return [each for each in gateways if class_of(each) in classes and not is_deleting(each)]


class Gateways(Controller[Observed]):
    name = "Gateways"
    kinds = (
        *COMMON_KINDS,
        *(kinds.GATEWAY_DEPLOYMENT, kinds.GATEWAY_POLICY, kinds.NETWORK_POLICY),
        *(kinds.BUDGET, kinds.NODE, kinds.CORDONED_NODE, *_ADMISSION_KINDS),
    )
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # Though the admission kinds are optional, their watches say when to read again.
        watches = (kinds.GATEWAY_POLICY, kinds.NETWORK_POLICY, *_ADMISSION_KINDS)
        self.cache = LiveCache(context.kube, map(context.bind, watches))

    def spared(self, spec: InstallationSpec) -> Collection[Kind]:
        return [kind for kind in self.kinds if kind not in COMMON_KINDS]

    def minds(self, delta: Delta) -> bool:
        return not kinds.is_only_health(delta.kind, delta.old, delta.new)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Observed:
        gateways, known = _our_gateways(desired, observed), await self.kubernetes()
        refs = [*policy_refs(desired, gateways), *(admission_refs(desired.names) if desired.active else ())]
        refs += [desired.names.istiod_ref] if left_behind(desired, observed) else []
        live = await self.cache.read(refs, observed.watched, optional=True)
        # The version is read again before a Service is named, because the cluster may have been upgraded and the name
        # is permanent.
        kubernetes = await self.kubernetes(again=any(needs_name(each, known) for each in gateways))
        return replace(self.with_live(observed, live), kubernetes=kubernetes)

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        """One Gateway's trouble is its own, and its Event says so. The class stays ready."""
        return replace(outcome, warnings=(*outcome.warnings, *failures.values()))
