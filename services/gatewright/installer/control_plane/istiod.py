"""Reads istiod's health from its Deployment and its pods."""

from gatewright.health.pods import first_trouble
from gatewright.installer.deployments import is_observed, status_count
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, blocked, give, ready
from gatewright.installer.results import Incidents
from gatewright.model.messages.reports import IstiodHealth
from gatewright.model.objects import Json, Ref, condition_of, dig, generation_of, parse_timestamp
from gatewright.model.registry.kinds import ISTIOD_POD


def is_available(deployment: Json | None) -> bool:
    return status_count(deployment, "availableReplicas") > 0


def is_rolled_out(deployment: Json | None) -> bool:
    """Whether istiod is available, and no pod of an earlier template is left."""
    updated = status_count(deployment, "updatedReplicas")
    all_updated = updated > 0 and updated >= status_count(deployment, "replicas")
    return is_observed(deployment) and is_available(deployment) and all_updated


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
    earlier = max(0, status_count(deployment, "replicas") - status_count(deployment, "updatedReplicas"))
    return IstiodHealth(
        wanted=wanted,
        available=status_count(deployment, "availableReplicas"),
        earlier=earlier,
        rolling=not is_observed(deployment) or wanted != status_count(deployment, "readyReplicas") or earlier > 0,
        image=containers[0].get("image", ""),
    )


def pod_trouble(observed: Observed, *, in_detail: bool = False) -> str:
    """What is wrong with istiod's pods, if anything.

    The kubelet's details change with each attempt, so they are optional.
    """
    if not (trouble := first_trouble(observed.objects(ISTIOD_POD))):
        return ""
    detail = f" ({trouble.detail.rstrip('.')})" if in_detail and trouble.detail else ""
    return f"{trouble.reason}: its pod {trouble.message}{detail}"


def incidents(observed: Observed) -> Outcome:
    trouble = first_trouble(observed.objects(ISTIOD_POD))
    return give(Incidents((Problem(trouble.reason, f"A pod of istiod {trouble.message}."),))) if trouble else NOTHING


def readiness(ref: Ref, observed: Observed, version: str, *, proven: bool) -> Outcome:
    """istiod's part of the ready condition.

    A `proven` pod template, which has been available before, needs only one pod. Scaling therefore does not change the
    condition.
    """
    deployment, trouble = observed.live.get(ref), pod_trouble(observed)
    trouble = f" {trouble}." if trouble else ""
    advice = f"See `kubectl -n {ref.namespace} describe deployment {ref.name}` and its pods."
    if is_rolled_out(deployment) or (proven and is_available(deployment)):
        return ready(f"istiod {version} is available")
    if failure := replica_failure(deployment):
        return blocked("ReplicaFailure", f"istiod's pods cannot be created: {failure}")
    if cause := stall(deployment):
        return blocked("RolloutStalled", f"istiod {version} is not coming up: {cause.rstrip('.')}.{trouble} {advice}")
    if is_available(deployment):
        return blocked("RollingOut", f"istiod {version} is rolling out; the earlier pods serve meanwhile.{trouble}")
    return blocked("IstiodUnavailable", f"Waiting for a pod of istiod {version} to become available.{trouble} {advice}")
