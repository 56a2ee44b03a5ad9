"""Why a pod does not run, in words that stay the same while the kubelet tries again. Pure."""

from collections.abc import Iterable

from gatewright.model.messages.health import Problem
from gatewright.model.objects import (
    Json,
    condition_of,
    dig,
    is_deleting,
    list_at,
    name_of,
    namespace_of,
    parse_timestamp,
    text_at,
)

# A pod, and a Gateway, may take this long before being unready is a problem.
STARTING_SECONDS = 120
CRASHING, NO_IMAGE, NOT_READY = "CrashLoopBackOff", "ImagePullBackOff", "PodNotReady"
IMAGE_REASONS = (NO_IMAGE, "ErrImageNeverPull", "InvalidImageName")

_PULLING = ("ErrImagePull", NO_IMAGE, "RegistryUnavailable", "SignatureValidationFailed")
_ON_ITS_WAY = ("", "ContainerCreating", "PodInitializing")


def is_ready(pod: Json) -> bool:
    return condition_of(pod, "Ready").get("status") == "True"


def living(pods: Iterable[Json]) -> list[Json]:
    """The pods that have not ended and are not being deleted, newest first."""
    kept = (pod for pod in pods if not is_deleting(pod) and dig(pod, "status", "phase") not in ("Failed", "Succeeded"))
    return sorted(kept, key=lambda pod: (text_at(pod, "metadata", "creationTimestamp"), name_of(pod)), reverse=True)


def restarts_of(pod: Json) -> int:
    return sum(each.get("restartCount", 0) for each in _statuses(pod))


def born(obj: Json) -> float:
    return parse_timestamp(text_at(obj, "metadata", "creationTimestamp") or "1970-01-01T00:00:00Z")


def unready_since(pod: Json) -> float:
    since = condition_of(pod, "Ready").get("lastTransitionTime")
    return parse_timestamp(since) if since else born(pod)


def first_trouble(pods: Iterable[Json], now: float = 0) -> Problem | None:
    """The problem of the newest pod that has one. Without `now`, a pod that is only slow has no problem."""
    found = [trouble for pod in living(pods) if (trouble := trouble_of(pod, now))]
    return min(found, key=lambda each: each.reason == NOT_READY, default=None)


def trouble_of(pod: Json, now: float = 0) -> Problem | None:
    """The pod's problem, if it has one. The message completes a sentence that begins with "a pod"."""
    if is_ready(pod):
        return None
    kubectl = f"kubectl -n {namespace_of(pod)}"
    if (scheduled := condition_of(pod, "PodScheduled")).get("status") == "False":
        return Problem(
            reason=scheduled.get("reason") or "Unschedulable",
            message="fits on no node",
            detail=scheduled.get("message", ""),
            remedy="Make room on a node, or change the pod's requests or placement.",
        )
    for status in _statuses(pod):
        if not status.get("ready") and (trouble := _of_container(pod, status, kubectl)):
            return trouble
    if now >= unready_since(pod) + STARTING_SECONDS:
        remedy = f"See `{kubectl} describe pod {name_of(pod)}`, and its log."
        return Problem(reason=NOT_READY, message="does not become ready", remedy=remedy)
    return None


def _of_container(pod: Json, status: Json, kubectl: str) -> Problem | None:
    name, waiting = status.get("name"), text_at(status, "state", "waiting", "reason")
    detail = text_at(status, "state", "waiting", "message")
    if waiting in (*_PULLING, *IMAGE_REASONS):
        containers = (*list_at(pod, "spec", "initContainers"), *list_at(pod, "spec", "containers"))
        image = next((each.get("image") for each in containers if each.get("name") == name), "")
        return Problem(
            reason=NO_IMAGE if waiting in _PULLING else waiting,
            message=f"cannot get its image {image}",
            detail=detail,
            remedy=f"Correct the image, or provide a pull Secret for it in namespace {namespace_of(pod)}.",
        )
    # Between two crashes a container is running or terminated, and not waiting. One restart alone is no loop.
    ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated") or {}
    finished = dig(status, "state", "terminated", "reason") == "Completed" and not status.get("restartCount")
    if waiting == CRASHING or (ended and not finished and status.get("restartCount", 0) > 1):
        starved = ended.get("reason") == "OOMKilled"
        return Problem(
            reason="OOMKilled" if starved else CRASHING,
            message=f"keeps {'running out of memory' if starved else 'crashing'} in its container {name}",
            detail=f"It last ended with exit code {ended['exitCode']}." if "exitCode" in ended else "",
            remedy="Raise its memory limit."
            if starved
            else f"See `{kubectl} logs {name_of(pod)} -c {name} --previous`, and undo the change that it names.",
        )
    if waiting not in _ON_ITS_WAY:
        remedy = f"See `{kubectl} describe pod {name_of(pod)}`."
        return Problem(reason=waiting, message=f"cannot start its container {name}", detail=detail, remedy=remedy)
    return None


def _statuses(pod: Json) -> list[Json]:
    return [*list_at(pod, "status", "initContainerStatuses"), *list_at(pod, "status", "containerStatuses")]
