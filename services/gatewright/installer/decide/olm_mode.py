"""OLM mode: the Subscription, its plans and the `Istio` object."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import Facts


def install(plan: Plan, facts: Facts, choices: Choices) -> None:
    """Some class is live."""
    plan.block("NotImplemented", "OLM mode is not built yet.")


def uninstall(plan: Plan, facts: Facts, choices: Choices) -> None:
    """No class is live, or the hosted cluster is leaving."""
