"""Reads istiod's health from its Deployment."""

from gatewright.installer.decide.actions import Plan
from gatewright.model.objects import Json, Ref, condition_of, dig, generation_of, parse_timestamp
from gatewright.model.reports import IstiodHealth


def _count(deployment: Json | None, field: str) -> int:
    return int(dig(deployment, "status", field, default=0))


def is_observed(deployment: Json | None) -> bool:
    """Whether its status is about its present spec."""
    return deployment is not None and _count(deployment, "observedGeneration") >= generation_of(deployment)


def is_available(deployment: Json | None) -> bool:
    return _count(deployment, "availableReplicas") > 0


def is_rolled_out(deployment: Json | None) -> bool:
    """Available, with no pod of an earlier template left."""
    updated = _count(deployment, "updatedReplicas")
    return is_observed(deployment) and is_available(deployment) and 0 < updated >= _count(deployment, "replicas")


def stall(deployment: Json | None) -> str:
    """Why the rollout passed its progress deadline; empty if it has not."""
    progressing = condition_of(deployment, "Progressing")
    if not is_observed(deployment) or progressing.get("status") != "False":
        return ""
    return replica_failure(deployment) or str(progressing.get("message") or progressing.get("reason") or "no progress")


def replica_failure(deployment: Json | None) -> str:
    failure = condition_of(deployment, "ReplicaFailure")
    return str(failure.get("message") or failure.get("reason")) if failure.get("status") == "True" else ""


def sync_stamp(deployment: Json | None) -> str:
    """Changes once each time istiod becomes available; empty while it is not."""
    available = condition_of(deployment, "Available")
    if not is_observed(deployment) or available.get("status") != "True" or not available.get("lastTransitionTime"):
        return ""
    return f"{generation_of(deployment)}-{int(parse_timestamp(available['lastTransitionTime']))}"


def health(deployment: Json | None) -> IstiodHealth | None:
    if deployment is None:
        return None
    wanted = int(dig(deployment, "spec", "replicas", default=1))
    containers = dig(deployment, "spec", "template", "spec", "containers", default=[{}])
    return IstiodHealth(
        wanted=wanted,
        available=_count(deployment, "availableReplicas"),
        rolling=not is_observed(deployment) or wanted != _count(deployment, "readyReplicas"),
        image=containers[0].get("image", ""),
    )


def tell_readiness(plan: Plan, ref: Ref, deployment: Json | None, version: str, *, proven: bool) -> None:
    """A pod template that has been available before needs only one pod, so that scaling flips nothing."""
    look = f"See `kubectl -n {ref.namespace} describe deployment {ref.name}` and its pods."
    if is_rolled_out(deployment) or (proven and is_available(deployment)):
        plan.ready(f"istiod {version} is available")
    elif failure := replica_failure(deployment):
        plan.block("ReplicaFailure", f"istiod's pods cannot be created: {failure}")
    elif cause := stall(deployment):
        plan.block("RolloutStalled", f"istiod {version} is not coming up: {cause.rstrip('.')}. {look}")
    elif is_available(deployment):
        plan.block("RollingOut", f"istiod {version} is rolling out; the earlier pods serve meanwhile.")
    else:
        plan.block("IstiodUnavailable", f"Waiting for a pod of istiod {version} to become available. {look}")
