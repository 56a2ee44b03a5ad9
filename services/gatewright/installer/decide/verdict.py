"""Turns a plan, and the failures of its steps, into the report from which status is written."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatewright.installer.decide import istiod
from gatewright.installer.decide.actions import Amend, Deploy, Plan, WriteCrd
from gatewright.installer.decide.choices import our_classes
from gatewright.installer.decide.facts import Facts
from gatewright.model.conditions import CRDS_READY, INSTALLED, READY, Condition, condition, safe_message
from gatewright.model.installation import Generation, RelatedResource
from gatewright.model.kinds import GATEWAY, GATEWAY_CLASS
from gatewright.model.objects import Ref, dig, generation_of, name_of
from gatewright.model.reports import IstiodHealth, Report, Subject
from gatewright.model.settings import Settings

_RELATED_LIMIT = 1000
_WARNING_LIMIT = 50
PREPARED = condition("ReadyToApply", True, "InstallationPrepared", "The cluster is reached through its kubeconfig.")


class Failure(NamedTuple):
    reason: str
    message: str


def verdict(
    facts: Facts, settings: Settings, plan: Plan, failures: Mapping[str, Failure], plurals: Mapping[str, str]
) -> Report:
    """`failures` are by step key, and `plurals` by kind."""
    common = dict(plan.conditions)
    own = {name: list(conditions) for name, conditions in plan.class_conditions.items()}
    for step in reversed([step for step in plan.actions if step.key in failures]):
        reason, message = failures[step.key]
        blocked = condition(READY, False, reason, message)
        if isinstance(step, Amend) and step.ref.kind in (GATEWAY_CLASS.kind, GATEWAY.kind):
            # Trouble with one class or Gateway is that class's alone, unless the install itself waits for it.
            name = dig(step.seen, "spec", "gatewayClassName", default=step.ref.name)
            own.setdefault(name, []).append(blocked)
            if not any(step.key in other.needs for other in plan.actions):
                continue
        common[READY] = blocked
        if isinstance(step, WriteCrd):
            common[CRDS_READY] = condition(CRDS_READY, False, "Error", message)
        if isinstance(step, Deploy) or (INSTALLED in common and common[INSTALLED].status == "Unknown"):
            common[INSTALLED] = condition(INSTALLED, False, "InstallFailed", message)

    if failures or plan.suspended:
        pending = [condition(INSTALLED, None, "Pending", "This class is not in the release yet.")] * plan.suspended
        own |= {name: [*own.get(name, []), *pending] for name in plan.arriving}
    # An arriving class is in the release within a second, and hears of it then.
    unheard = set() if failures or plan.suspended else plan.arriving
    classes = {name_of(each): each for each in our_classes(facts, settings) if name_of(each) not in unheard}
    health = istiod.health(facts.live.get(settings.istiod_ref))
    deployed = facts.releases.deployed
    related = [ref for ref in dict.fromkeys(plan.related) if facts.live.get(ref) and ref.kind in plurals][
        :_RELATED_LIMIT
    ]
    summary = list(_installation_conditions(facts, plan, common, failures, health))
    return Report(
        mode=plan.mode,
        wanted_version=plan.wanted_version[:100],
        version=plan.version,
        revision=deployed.revision if deployed else 0,
        sample=bool(deployed and deployed.sample),
        suspended=plan.suspended,
        istiod=health,
        crds=plan.crd_owners,
        warnings=[safe_message(text) for text in (*plan.warnings, *plan.value_problems)][:_WARNING_LIMIT],
        conditions=list(common.values()),
        dropped=plan.dropped,
        classes={name: Subject.of(each, own.get(name, [])) for name, each in classes.items()},
        installation=Subject.of(facts.installation, summary) if facts.installation else None,
        related=None if failures else [RelatedResource(**_address(ref, plurals)) for ref in related],
        generations=None
        if failures
        else [
            Generation(**_address(ref, plurals), last_generation=generation_of(facts.live[ref]))
            for ref in related
            if ref.kind == "Deployment"
        ],
    )


def waiting(last: Report | None, facts: Facts, settings: Settings, why: Failure, *, prepared: bool | None) -> Report:
    """For a pass that cannot be made. All but readiness stays as it was last known.

    `prepared` is False for a hosted cluster that is unreachable or refused, whose classes are not ours to write.
    """
    blocked = condition(READY, False, *why)
    summary = [blocked.model_copy(update={"type": "Ready"})]
    if prepared is not None:
        summary.append(
            PREPARED if prepared else condition(PREPARED.type, False, "InstallationPrepareFailed", why.message)
        )
    classes = [] if prepared is False else our_classes(facts, settings)
    return (last or Report()).model_copy(
        update={
            "conditions": [blocked],
            "dropped": [],
            "classes": {name_of(each): Subject.of(each, []) for each in classes},
            "installation": Subject.of(facts.installation, summary) if facts.installation else None,
        }
    )


def _address(ref: Ref, plurals: Mapping[str, str]) -> dict[str, str]:
    version = ref.api_version.rpartition("/")[2]
    return {
        "group": ref.group,
        "version": version,
        "resource": plurals[ref.kind],
        "namespace": ref.namespace,
        "name": ref.name,
    }


def _installation_conditions(
    facts: Facts, plan: Plan, common: dict[str, Condition], failures: Mapping[str, Failure], health: IstiodHealth | None
) -> Iterator[Condition]:
    if READY in common:
        yield common[READY].model_copy(update={"type": "Ready"})
    if facts.hosted:
        yield PREPARED

    if failures:
        crd = any(isinstance(step, WriteCrd) and step.key in failures for step in plan.actions)
        reason = "CRDApplyFailed" if crd else "ManagedClusterResourceApplyFailed"
        yield condition("Applied", False, reason, "\n".join(failure.message for failure in failures.values()))
    elif plan.suspended:
        yield condition(
            "Applied", not plan.actions, "Suspended", f"Suspended, with {len(plan.actions)} writes held back."
        )
    elif any(isinstance(step, Deploy) for step in plan.actions):
        yield condition("Applied", None, "Applying", "Helm is applying a change.")
    elif INSTALLED in common and common[INSTALLED].status != "True":
        yield condition("Applied", False, common[INSTALLED].reason, common[INSTALLED].message)
    else:
        yield condition("Applied", True, "InstallationApplied", "\n".join(plan.warnings))

    if plan.unknown_gates:
        note = f"gatewright: [{' '.join(plan.unknown_gates)}] are unknown feature gates; defaults apply."
        yield condition("ValidFeatureGates", False, "InvalidFeatureGatesExisting", note)
    else:
        yield condition("ValidFeatureGates", True, "FeatureGatesAllValid")
    valid = not plan.value_problems
    yield condition(
        "ValidValues", valid, "ValuesAllValid" if valid else "ValuesNeedAttention", "\n".join(plan.value_problems)
    )
    yield from _deployment_conditions(health)


def _deployment_conditions(health: IstiodHealth | None) -> Iterator[Condition]:
    if health and health.rolling:
        yield condition("Progressing", True, "InstallationDeploymentRolling", "istiod's Deployment is rolling.")
    else:
        yield condition("Progressing", False, "InstallationUpToDate")
    if health is None:
        for type_, holds in (("Available", False), ("IstiodDesiredDegraded", True)):
            yield condition(type_, holds, "GetDeploymentFailed", "istiod has no Deployment.")
        return
    yield condition(
        "Available", health.available > 0, "InstallationAvailable" if health.available else "NoAvailablePods"
    )
    if missing := max(0, health.wanted - health.available):
        yield condition(
            "IstiodDesiredDegraded", True, "UnavailablePods", f"{missing} of istiod's pods are unavailable."
        )
    else:
        yield condition("IstiodDesiredDegraded", False, "DeploymentsFunctional")
