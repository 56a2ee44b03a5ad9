"""Moving between OLM mode and Helm mode."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import Facts
from gatewright.model.olm_kinds import ISTIO, ISTIO_REVISION


def olm_is_in_charge(facts: Facts, choices: Choices) -> bool:
    """The operator uses our release's name, so the release is its own while either object exists."""
    return any(facts.get(kind, choices.settings.revision) for kind in (ISTIO, ISTIO_REVISION))


def olm_has_let_go(plan: Plan, facts: Facts, choices: Choices) -> bool:
    """Whether Helm mode may touch the release."""
    if olm_is_in_charge(facts, choices):
        plan.block("Migrating", "Waiting for the service mesh operator to let go of istiod.")
    return not plan.blocked
