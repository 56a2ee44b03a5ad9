"""Sets a Gateway's disruption budget aside while it would block a drain for good."""

from collections import defaultdict

from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import Outcome, do
from gatewright.model.formats.selectors import selects
from gatewright.model.names import CLASS_NAME_LABEL, MANAGED_LABEL, OWN_PREFIX
from gatewright.model.objects import Json, dig, labels_of, name_of, namespace_of, place_of
from gatewright.model.registry.kinds import BUDGET, CORDONED_NODE, NODE

# This label replaces istiod's own, so that istiod leaves the budget alone. It is also added to the selector, and no pod
# has it.
_SET_ASIDE = OWN_PREFIX + "set-aside"


def keep_budgets(desired: Desired, observed: Observed) -> Outcome:
    classes, made, steps = set(desired.served), [], []
    others: dict[str, list[Json]] = defaultdict(list)
    for budget in observed.objects(BUDGET):
        labels = labels_of(budget)
        if not labels.keys() & {MANAGED_LABEL, _SET_ASIDE}:
            others[namespace_of(budget)].append(budget)
        elif labels.get(CLASS_NAME_LABEL) in classes:
            made.append(budget)
    for budget in made:
        labels, name = labels_of(budget), f"PodDisruptionBudget {place_of(budget)}"
        cause = _why_it_would_block(observed, budget, others[namespace_of(budget)])
        if cause and MANAGED_LABEL in labels:
            changes = _changes({MANAGED_LABEL: None, _SET_ASIDE: labels[MANAGED_LABEL]}, "true")
            steps.append(patch(budget, changes, reason="BudgetSetAside", why=f"set {name} aside: {cause}"))
        elif not cause and _SET_ASIDE in labels:
            changes = _changes({MANAGED_LABEL: labels[_SET_ASIDE], _SET_ASIDE: None}, None)
            steps.append(patch(budget, changes, reason="BudgetRestored", why=f"put {name} back in force"))
    return do(*steps)


def _why_it_would_block(observed: Observed, budget: Json, others: list[Json]) -> str:
    pods = _pod_labels(budget)
    if other := next((each for each in others if selects(each, pods)), None):
        return f"{name_of(other)} covers the same pods, and Kubernetes evicts no pod that has two budgets"
    # With several nodes it is right to block the drain, because another node may be uncordoned or an autoscaler may add
    # one.
    is_default = dig(budget, "spec", "maxUnavailable") == 1
    if is_default and observed.objects(CORDONED_NODE) and len(observed.objects(NODE)) == 1:
        return "the cluster's only node is cordoned, so no pod can be replaced"
    return ""


def _changes(labels: Json, required: str | None) -> Json:
    return {"metadata": {"labels": labels}, "spec": {"selector": {"matchLabels": {_SET_ASIDE: required}}}}


def _pod_labels(budget: Json) -> dict[str, str]:
    """istiod gives a Gateway's pods the labels of its budget, and these."""
    labels = {key: value for key, value in labels_of(budget).items() if key != _SET_ASIDE}
    defaults = {
        "sidecar.istio.io/inject": "false",
        "service.istio.io/canonical-name": name_of(budget),
        "service.istio.io/canonical-revision": "latest",
    }
    return defaults | labels | {MANAGED_LABEL: "istio.io-gateway-controller"}
