"""OLM mode: the Subscription, its plans and the `Istio` object, and the one reason that the classes show."""

from gatewright.installer.decide import extras, migration
from gatewright.installer.decide.actions import Plan, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import remove
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.olm import istio_object
from gatewright.installer.decide.olm.findings import Finding, Weight
from gatewright.installer.decide.olm.subscription import FOREIGN, keep_operator
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import dig, list_at


def install(plan: Plan, facts: Facts, choices: Choices) -> None:
    """Some class is live."""
    plan.wanted_version = istio_object.wanted_version(choices)
    plan.version = istio_object.running_version(facts, choices)
    if choices.leader in migration.release_classes(plan, choices):
        plan.block(
            "RollingBack",
            "Moving from Helm to OLM: taking Helm mode's conditions and finalizer off the classes. "
            "istiod keeps running, for the operator to take over.",
        )
    else:
        operator = keep_operator(plan, facts, choices)
        istio = []
        if extras.keep_namespace(plan, facts, choices):
            istio = istio_object.keep_istio(plan, facts, choices)
            extras.keep_istiod_policy(plan, facts, choices)
        _tell(plan, operator, istio, istio_object.available_message(facts, choices))
    if not facts.live.get(choices.settings.istio_revision_ref):
        # The istiod that Helm mode installed still needs these, until the operator takes it over.
        kept = (choices.settings.tag_service_ref, choices.settings.record_ref)
        plan.related += [ref for ref in kept if facts.live.get(ref)]


def uninstall(plan: Plan, facts: Facts, choices: Choices) -> None:
    """No class is live, or the hosted cluster is leaving. The Subscription and the operator stay."""
    names = choices.settings
    migration.release_classes(plan, choices)
    istio = facts.live.get(names.istio_ref)
    owners = {dig(owner, "kind") for owner in list_at(istio, "metadata", "ownerReferences")}
    if choices.leaving and GATEWAY_CLASS.kind in owners:
        # Its owners stay, so the garbage collector would not remove it.
        remove(plan, istio, "its Installation was deleted")
        extras.remove_all(plan, facts, choices, needs=(key_of(names.istio_ref),))
    elif choices.leaving or not (migration.olm_is_in_charge(facts, choices) or facts.live.get(names.istiod_ref)):
        extras.remove_all(plan, facts, choices)


def _tell(plan: Plan, operator: list[Finding], istio: list[Finding], available: str) -> None:
    """A blocker beats a stage, and the operator's comes before istiod's."""
    found = operator + istio
    blockers, stages, warnings = ([each for each in found if each.weight is weight] for weight in Weight)
    for each in blockers + warnings:
        plan.warn(each.reason, each.message)
    if blockers:
        same = [each.message for each in blockers if each.reason == blockers[0].reason]
        plan.block(blockers[0].reason, "\n".join(same + _messages(warnings)))
    elif not istio:
        plan.ready("\n".join([available, *_messages(stages + warnings)]))
    elif any(each.reason == FOREIGN for each in warnings):
        plan.block(FOREIGN, "\n".join(_messages(warnings + stages)))
    else:
        plan.block(stages[0].reason, "\n".join(_messages(stages[:1] + warnings)))


def _messages(findings: list[Finding]) -> list[str]:
    return [each.message for each in findings]
