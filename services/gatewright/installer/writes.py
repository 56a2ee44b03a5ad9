"""Carries out a `Write`, for any kind: one request, unless the API server refuses the change in place."""

from typing import Any

from gatewright.installer.decide.actions import Write
from gatewright.installer.decide.ensure import HELM_MANAGER
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Invalid
from gatewright.model.objects import Json, dig, merge, uid_of, version_of
from gatewright.model.pointers import parse_pointer, value_at

# Deleting one of these takes nothing else with it.
_SAFE_TO_RECREATE = frozenset(
    {"Secret", "ConfigMap", "Service", "Endpoints", "PodDisruptionBudget", "RoleBinding", "ClusterRoleBinding"}
)


async def write(kube: Kube, step: Write) -> Json:
    # As Helm, or its next upgrade could not remove the fields that a repair has touched.
    manager = HELM_MANAGER if step.in_release else ""
    if step.live is None:
        return await (kube.create(step.body) if step.whole else kube.apply(step.body, manager=manager))
    try:
        if not step.whole:
            try:
                return await kube.apply(step.body, manager=manager)
            except Invalid:
                pass  # ours and theirs do not go together, as with a renumbered port; so replace whole lists
        return await kube.replace(overlaid(step.body, step.live, step.whole), manager=manager)
    except Invalid:
        if step.ref.kind not in _SAFE_TO_RECREATE:
            raise
    return await _recreate(kube, step, step.live, manager)


def overlaid(body: Json, live: Json, whole: tuple[str, ...]) -> Json:
    """The live object, with its resourceVersion, under our fields."""
    result = merge(live, body)
    for *parents, last in map(parse_pointer, whole):
        parent: Any = value_at(result, tuple(parents))
        if (value := value_at(body, (*parents, last))) is None:
            parent.pop(last, None)
        else:
            parent[last] = value
    return result


async def _recreate(kube: Kube, step: Write, live: Json, manager: str) -> Json:
    """For a field that cannot change."""
    metadata = {key: value for key, value in dig(step.body, "metadata").items() if key != "resourceVersion"}
    body = step.body | {"metadata": metadata}
    try:
        # Validation comes before storage, so "exists already" proves that the new object will be accepted.
        await kube.send("POST", await kube.path(step.ref._replace(name="")), body, params={"dryRun": "All"})
    except Conflict:
        await kube.delete(step.ref, uid=uid_of(live), resource_version=version_of(live))
    return await (kube.create(body) if step.whole else kube.apply(body, manager=manager))
