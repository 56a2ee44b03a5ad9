"""The decision: what to write, and what to say."""

from gatewright.installer.decide import extras, gateways, pull_secrets
from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices, choose, tell_lost_overrides
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm import mode as helm_mode
from gatewright.installer.decide.olm import mode as olm_mode
from gatewright.model.conditions import CLASS_CONDITIONS, INSTALLED, READY, condition
from gatewright.model.gates import unknown_gates
from gatewright.model.installation import InvalidSpec
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import is_deleting
from gatewright.model.settings import Settings


def plan(facts: Facts, settings: Settings) -> Plan:
    """Does no I/O, and gives the same plan for the same facts."""
    result = Plan()
    try:
        choices = choose(facts, settings)
    except InvalidSpec as error:
        result.block("InvalidSpec", str(error))
        return result
    result.mode, result.unknown_gates = choices.mode, unknown_gates(choices.gates)
    if choices.live:
        _install(result, facts, choices)
    else:
        _uninstall(result, facts, choices)
    if choices.spec.suspend:
        _suspend(result)
    return result


def _install(result: Plan, facts: Facts, choices: Choices) -> None:
    (helm_mode if choices.mode == "helm" else olm_mode).install(result, facts, choices)
    if not is_deleting(facts.live.get(extras.namespace_ref(choices.settings))):
        pull_secrets.keep_copies(result, facts, choices)
        extras.remove_unwanted(result, facts, choices, "it is no longer needed")
    gateways.keep_gateways(result, facts, choices)
    tell_lost_overrides(result, choices)
    for name, (reason, message) in choices.refused.items():
        types = (INSTALLED, READY) if choices.mode == "helm" else (READY,)
        result.class_conditions.setdefault(name, []).extend(condition(each, False, reason, message) for each in types)


def _uninstall(result: Plan, facts: Facts, choices: Choices) -> None:
    (helm_mode if choices.mode == "helm" else olm_mode).uninstall(result, facts, choices)
    if choices.leaving:
        result.dropped = list(CLASS_CONDITIONS)
        result.block("Uninstalling", "The Installation is being deleted, so the cluster's classes are being freed.")
    elif facts.serves(GATEWAY_CLASS):
        result.block("NoGatewayClass", f"No GatewayClass has the controllerName {choices.settings.controller_name}.")
    else:
        message = "Waiting for the Gateway API CRDs. Install its standard channel; work starts at once."
        result.block("GatewayApiMissing", message)
        result.warn("GatewayApiMissing", message)


def _suspend(result: Plan) -> None:
    """The steps stay in the plan, to be shown. Nobody runs a suspended plan."""
    result.suspended = True
    if result.blocked and result.actions:
        message = "The Installation is suspended, so nothing is written. Run `gatewright resume` to go on."
        result.say(READY, False, "Suspended", message)
