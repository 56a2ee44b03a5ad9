"""A second istiod and a disruption budget, where the cluster has another node to run it. Neither restarts a pod."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.model.formats.selectors import selects
from gatewright.model.names import INSTANCE_LABEL, REVISION_LABEL
from gatewright.model.objects import Json, dig, labels_of, merge, namespace_of
from gatewright.model.registry.kinds import BUDGET, NODE

# At 50% a rollout needs room for two pods, as it did with one replica, and never stops the only one.
_PAIR = {"autoscaleMin": 2, "replicaCount": 2, "rollingMaxUnavailable": "50%"}
_BUDGET = ("global", "defaultPodDisruptionBudget", "enabled")


def with_second_istiod(desired: Desired, observed: Inputs, values: Json, running: Json | None) -> Json:
    if desired.adopted:
        return values
    own, nodes = desired.spec.values, observed.objects(NODE)
    # Where no node can be seen, as when they cannot be listed, the size stays.
    several = len(nodes) > 1 if nodes else _PAIR.items() <= dig(running, "pilot", default={}).items()
    if several and not isinstance(desired.spec.replicas, int):
        if not _is_sized(own) and dig(values, "pilot", "autoscaleMin", default=1) == 1:
            values = merge(values, {"pilot": {key: value for key, value in _PAIR.items() if _own(own, key) is None}})
        # The chart leaves the budget out at one replica.
        if dig(own, *_BUDGET) is None and not _has_another_budget(desired, observed):
            values = merge(values, {"global": {"defaultPodDisruptionBudget": {"enabled": True}}})
    if desired.mode == "helm" and dig(values, *_BUDGET):  # the Istio object has no such field
        values = merge({"pdb": {"unhealthyPodEvictionPolicy": "AlwaysAllow"}}, values)
    return values


def _own(values: Json, key: str) -> object:
    """The admin's value in either place.

    The chart copies `pilot` over its top level, so our default in `pilot` would override one at the top.
    """
    return dig(values, "pilot", key, default=values.get(key))


def _is_sized(values: Json) -> bool:
    return bool(_own(values, "autoscaleMin") or _own(values, "replicaCount")) or _own(values, "autoscaleMax") == 1


def _has_another_budget(desired: Desired, observed: Inputs) -> bool:
    names = desired.names
    template = dig(observed.live.get(names.istiod_ref), "spec", "template")
    labels = labels_of(template) or {"app": "istiod", REVISION_LABEL: names.revision}
    return any(
        selects(budget, labels)
        for budget in observed.objects(BUDGET)
        if namespace_of(budget) == names.operand_namespace and labels_of(budget).get(INSTANCE_LABEL) != names.release
    )
