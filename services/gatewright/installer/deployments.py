"""Reads a Deployment's status, for the controllers that follow istiod's rollout or a Gateway's."""

from gatewright.model.objects import Json, dig, generation_of


def status_count(deployment: Json | None, field: str) -> int:
    """The API server leaves out a count that is zero."""
    return int(dig(deployment, "status", field, default=0))


def is_observed(deployment: Json | None) -> bool:
    """Whether the Deployment's status describes its present spec."""
    return deployment is not None and status_count(deployment, "observedGeneration") >= generation_of(deployment)
