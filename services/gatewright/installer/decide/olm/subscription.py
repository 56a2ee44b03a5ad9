"""Our Subscription, and the other Subscriptions that keep us from having one."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import ensure
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.olm.findings import Finding, blocker, stage, warning
from gatewright.installer.decide.olm.install_plans import Progress
from gatewright.installer.decide.values import WORKLOAD_ANNOTATION
from gatewright.model.kinds import GATEWAY_CLASS, NAMESPACE
from gatewright.model.objects import Json, Ref, annotations_of, is_deleting, name_of, place_of, text_at
from gatewright.model.olm import compare_csvs, is_our_subscription
from gatewright.model.olm_kinds import SUBSCRIPTION

FOREIGN = "ForeignSubscription"

# Each of these installs Istio's CRDs, which OLM lets only one operator own.
_MESH_PACKAGES = ("servicemeshoperator", "servicemeshoperator3", "sailoperator")


def keep_operator(plan: Plan, facts: Facts, choices: Choices) -> list[Finding]:
    """Plans the writes that bring the service mesh operator to the wanted version."""
    names = choices.settings
    if not facts.serves(SUBSCRIPTION):
        return [blocker("OLMMissing", "This cluster has no Operator Lifecycle Manager. Install it, or use Helm mode.")]
    live = facts.live.get(names.subscription_ref)
    # The live read is newer than the watch.
    others = [each for each in facts.objects(SUBSCRIPTION) if Ref.of(each) != names.subscription_ref]
    others += [live] if live and not is_our_subscription(live, names) else []
    judged = (_judge(each, choices) for each in sorted(others, key=place_of))
    if obstacles := [found for found in judged if found] or _unusable_settings(facts, choices):
        return obstacles

    where = f"{names.subscription_namespace}/{names.subscription}"
    if live and is_deleting(live):
        return [stage("Subscribing", f"Subscription {where} is being deleted, and is made again once it is gone.")]
    found = []
    if not choices.channel:
        found.append(warning("EmptyOverride", f"{_annotation(choices, 'ossm-channel')} is empty, so OLM chooses."))
    # A plan made for the earlier spec may come from another catalog, so none is approved in the same pass.
    body = _subscription(choices, live)
    if ensure(plan, facts, body, whole=("/spec",), confirm=(SUBSCRIPTION, GATEWAY_CLASS)) or not live:
        return [*found, stage("Subscribing", f"Asking OLM for {choices.operator_version} with Subscription {where}.")]
    return found + Progress(plan, facts, choices, live).advance()


def _subscription(choices: Choices, live: Json | None) -> Json:
    names = choices.settings
    spec = {
        "name": names.operator_package,
        "source": choices.catalog,
        "sourceNamespace": names.catalog_namespace,
        **({"channel": choices.channel} if choices.channel else {}),
        "startingCSV": choices.operator_version,
        "installPlanApproval": "Manual",
        "config": {
            "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "annotations": {"openshift.io/required-scc": "restricted-v2", **WORKLOAD_ANNOTATION},
        },
    }
    mark = {names.ownership_key: annotations_of(live).get(names.ownership_key, "")}
    return names.subscription_ref.stub(annotations=mark) | {"spec": spec}


def _judge(other: Json, choices: Choices) -> Finding | None:
    names, wanted = choices.settings, choices.operator_version
    package, installed = text_at(other, "spec", "name"), text_at(other, "status", "installedCSV")
    it = f"Subscription {place_of(other)}"
    if package == names.operator_package:
        order = compare_csvs(installed, wanted)
        if order == -1:
            message = f"{it} is not ours and has {installed}, older than the {wanted} that is needed."
            return blocker("SubscriptionConflict", f"{message} Upgrade it, or delete it and its ClusterServiceVersion.")
        relation = {0: "as wanted", 1: f"newer than {wanted}", None: f"which cannot be compared with {wanted}"}[order]
        state = f"has {installed}, {relation}" if installed else f"has not installed {package} yet"
        return warning(FOREIGN, f"{it} is not ours and {state}. Its owner approves its plans, and we add no other.")
    if package in _MESH_PACKAGES:
        return blocker(
            "SubscriptionConflict",
            f"{it} installs {package}, which cannot share a cluster with {names.operator_package}. "
            "Uninstall that operator, or use Helm mode.",
        )
    if Ref.of(other) == names.subscription_ref:
        message = f"{it} has the name that ours needs, but installs {package}."
        return blocker("SubscriptionNameTaken", f"{message} Delete it, or set GATEWRIGHT_SUBSCRIPTION to another name.")
    return None


def _unusable_settings(facts: Facts, choices: Choices) -> list[Finding]:
    found = [empty_override(choices, key) for key in ("ossm-catalog", "ossm-version") if is_blank(choices, key)]
    namespace = choices.settings.subscription_namespace
    if facts.get(NAMESPACE, namespace) is None:
        message = (
            f"Namespace {namespace} does not exist. Set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has "
            "OLM's global OperatorGroup."
        )
        found.append(blocker("SubscriptionNamespaceMissing", message))
    return found


def is_blank(choices: Choices, key: str) -> bool:
    return key in choices.overrides and not choices.overrides[key].strip()


def empty_override(choices: Choices, key: str) -> Finding:
    return blocker("EmptyOverride", f"{_annotation(choices, key)} is empty. Give it a value, or remove it.")


def _annotation(choices: Choices, key: str) -> str:
    return f"The annotation {choices.settings.override_prefix}{key} of GatewayClass {name_of(choices.leader or {})}"
