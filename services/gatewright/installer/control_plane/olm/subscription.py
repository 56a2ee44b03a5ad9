"""Our Subscription, and the other Subscriptions that keep us from having one."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.olm.findings import Finding, Weight, blocker, stage, warning
from gatewright.installer.control_plane.olm.install_plans import Progress
from gatewright.installer.control_plane.olm.surroundings import neighbours
from gatewright.installer.control_plane.values.layers import WORKLOAD_ANNOTATION
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure
from gatewright.installer.steps import CLASSES, Scope
from gatewright.model.formats.olm import compare_csvs, is_copy, is_of_operator, is_our_subscription
from gatewright.model.objects import Json, Ref, annotations_of, is_deleting, name_of, namespace_of, place_of, text_at
from gatewright.model.registry.kinds import NAMESPACE
from gatewright.model.registry.olm_kinds import CSV, SUBSCRIPTION

FOREIGN = "ForeignSubscription"

# Each of these installs Istio's CRDs, which OLM lets only one operator own.
_MESH_PACKAGES = ("servicemeshoperator", "servicemeshoperator3", "sailoperator")


def keep_operator(desired: Desired, observed: Inputs) -> list[Finding]:
    """Plans the writes that bring the service mesh operator to the wanted version."""
    names = desired.names
    if not observed.serves(SUBSCRIPTION):
        return [blocker("OLMMissing", "This cluster has no Operator Lifecycle Manager. Install it, or use Helm mode.")]
    live = observed.live.get(names.subscription_ref)
    # The live read is newer than the watch.
    others = [each for each in observed.objects(SUBSCRIPTION) if Ref.of(each) != names.subscription_ref]
    others += [live] if live and not is_our_subscription(live, names) else []
    judged = (_judge(each, desired) for each in sorted(others, key=place_of))
    if obstacles := [found for found in judged if found] or _unusable_settings(desired, observed):
        return obstacles
    if not live and (stray := _running_elsewhere(desired, observed)):
        return stray

    where = f"{names.subscription_namespace}/{names.subscription}"
    if live and is_deleting(live):
        return [stage("Subscribing", f"Subscription {where} is being deleted, and is made again once it is gone.")]
    found = neighbours(desired, observed)
    if not desired.channel:
        found.append(warning("EmptyOverride", f"{_annotation(desired, 'ossm-channel')} is empty, so OLM chooses."))
    # A plan made for the earlier spec may come from another catalog, so none is approved in the same round.
    body = _subscription(desired, live)
    # The Subscriptions are listed once more before the write, so that we add none beside one that was made a moment
    # ago.
    work = ensure(observed, body, whole=("/spec",), confirm=(Scope(SUBSCRIPTION), CLASSES))
    if work.steps or not live:
        return [
            *found,
            stage("Subscribing", f"Asking OLM for {desired.operator_version} with Subscription {where}.", work),
        ]
    return [*found, *Progress(desired, observed, live).advance(), Finding(Weight.NONE, "", "", work)]


def _subscription(desired: Desired, live: Json | None) -> Json:
    names = desired.names
    spec = {
        "name": names.operator_package,
        "source": desired.catalog,
        "sourceNamespace": names.catalog_namespace,
        **({"channel": desired.channel} if desired.channel else {}),
        "startingCSV": desired.operator_version,
        "installPlanApproval": "Manual",
        "config": {
            "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}},
            "annotations": {"openshift.io/required-scc": "restricted-v2", **WORKLOAD_ANNOTATION},
        },
    }
    mark = {names.ownership_key: annotations_of(live).get(names.ownership_key, "")}
    return names.subscription_ref.stub(annotations=mark) | {"spec": spec}


def _judge(other: Json, desired: Desired) -> Finding | None:
    names, wanted = desired.names, desired.operator_version
    package, installed = text_at(other, "spec", "name"), text_at(other, "status", "installedCSV")
    it = f"Subscription {place_of(other)}"
    if package == names.operator_package:
        order = compare_csvs(installed, wanted)
        if order == -1:
            message = f"{it} is not ours and has {installed}, older than the {wanted} that is needed."
            remedy = "Upgrade it, or delete it and its ClusterServiceVersion."
            if namespace_of(other) == names.subscription_namespace:
                remedy = "Upgrade it. Or delete it, and Gatewright takes the operator over."
            return blocker("SubscriptionConflict", f"{message} {remedy}")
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


def _running_elsewhere(desired: Desired, observed: Inputs) -> list[Finding]:
    """Finds the operator running in another namespace. A second one would fight it for the CRDs."""
    names = desired.names
    return [
        warning(
            FOREIGN,
            f"ClusterServiceVersion {place_of(each)} runs with no Subscription, so we add no second operator. "
            "Delete it to have Gatewright install its own.",
        )
        for each in sorted(observed.objects(CSV), key=place_of)
        if namespace_of(each) != names.subscription_namespace
        and is_of_operator(name_of(each), names.operator_package, desired.operator_version)
        and text_at(each, "status", "phase") == "Succeeded"
        and not is_copy(each)
    ][:1]


def _unusable_settings(desired: Desired, observed: Inputs) -> list[Finding]:
    found = [empty_override(desired, key) for key in ("ossm-catalog", "ossm-version") if is_blank(desired, key)]
    namespace = desired.names.subscription_namespace
    if observed.get(NAMESPACE, namespace) is None:
        message = (
            f"Namespace {namespace} does not exist. Set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has "
            "OLM's global OperatorGroup, and GATEWRIGHT_CATALOG_NAMESPACE to that of its catalogs. Outside OpenShift "
            "they are usually `operators` and `olm`."
        )
        found.append(blocker("SubscriptionNamespaceMissing", message))
    return found


def is_blank(desired: Desired, key: str) -> bool:
    return key in desired.overrides and not desired.overrides[key].strip()


def empty_override(desired: Desired, key: str) -> Finding:
    return blocker("EmptyOverride", f"{_annotation(desired, key)} is empty. Give it a value, or remove it.")


def _annotation(desired: Desired, key: str) -> str:
    return f"The annotation {desired.names.override_prefix}{key} of GatewayClass {name_of(desired.leader or {})}"
