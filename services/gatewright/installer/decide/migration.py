"""Moving between OLM mode and Helm mode. The cluster shows how far a move has come, so an interrupted one resumes."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import remove, with_finalizer
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.target import STORE_RECHECK_SECONDS
from gatewright.model.conditions import CRDS_READY, INSTALLED, READY
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import Json, Ref, condition_of, dig, finalizers_of, is_deleting, parse_timestamp, place_of
from gatewright.model.olm import is_our_subscription
from gatewright.model.olm_kinds import ISTIO, ISTIO_REVISION, SUBSCRIPTION
from gatewright.model.versions import VersionError, resolve

STUCK_SECONDS = 120

_HELM_CONDITIONS = (INSTALLED, CRDS_READY)


def olm_is_in_charge(facts: Facts, choices: Choices) -> bool:
    """The operator uses our release's name, so the release is its own while either object exists."""
    return any(_operators_objects(facts, choices))


def olm_has_let_go(plan: Plan, facts: Facts, choices: Choices) -> bool:
    """Whether Helm mode may touch the release. If not, plans the next step of the migration."""
    istio, revision = _operators_objects(facts, choices)
    if istio and not is_deleting(istio):
        _delete_istio(plan, facts, choices, istio)
    elif awaited := istio or revision:
        _wait_for(plan, facts, choices, awaited)
    else:
        _tell_leftover_subscription(plan, facts, choices)
        return True
    return False


def release_classes(plan: Plan, choices: Choices) -> list[Json]:
    """Takes Helm mode's marks off the classes, and returns those that still have the finalizer.

    The conditions go first: to OpenShift's controller, a class without the finalizer has nothing left to clean.
    """
    plan.dropped += _HELM_CONDITIONS
    held = [each for each in choices.classes if choices.settings.finalizer in finalizers_of(each)]
    for each in held:
        if choices.leaving or is_deleting(each) or not any(condition_of(each, type_) for type_ in _HELM_CONDITIONS):
            plan.add(with_finalizer(each, choices.settings.finalizer, False, confirm=(GATEWAY_CLASS,)))
    return held


def _operators_objects(facts: Facts, choices: Choices) -> tuple[Json | None, Json | None]:
    names = choices.settings
    return (
        facts.live.get(names.istio_ref) or facts.get(ISTIO, names.revision),
        facts.live.get(names.istio_revision_ref) or facts.get(ISTIO_REVISION, names.revision),
    )


def _delete_istio(plan: Plan, facts: Facts, choices: Choices, istio: Json) -> None:
    # This takes istiod down, so Helm must be able to bring it back.
    if problem := _chart_problem(facts, choices):
        plan.block("MigrationBlocked", f"istiod stays with the service mesh operator, since {problem}")
        plan.recheck(facts.now + STORE_RECHECK_SECONDS)
        return
    remove(plan, istio, "Helm takes over from the service mesh operator", confirm=(GATEWAY_CLASS,))
    plan.block("Migrating", f"Moving from OLM to Helm, step 1 of 3: deleting {Ref.of(istio)}.")


def _chart_problem(facts: Facts, choices: Choices) -> str:
    try:
        return facts.chart_errors.get(resolve(choices.version, facts.store), "")
    except VersionError as error:
        return f"{error} The version comes from {choices.version_origin}."


def _wait_for(plan: Plan, facts: Facts, choices: Choices, obj: Json) -> None:
    ref, due = Ref.of(obj), _waiting_since(facts, choices, obj) + STUCK_SECONDS
    kubectl = f"{ref.kind.lower()} {ref.name}"
    if not is_deleting(obj) and not dig(obj, "metadata", "ownerReferences"):
        problem = f"{ref} has no owner, so nothing will delete it. Run `kubectl delete {kubectl}`."
    elif facts.now < due:
        plan.recheck(due)
        plan.block(
            "Migrating",
            f"Moving from OLM to Helm, step 2 of 3: waiting for the service mesh operator to remove {ref} and its "
            "istiod. Helm then installs istiod again.",
        )
        return
    elif is_deleting(obj):
        problem = (
            f"{ref} has been held for over {STUCK_SECONDS} s by {', '.join(finalizers_of(obj))}. Check that the "
            f"service mesh operator runs. If it is gone for good, remove the finalizer with `kubectl edit {kubectl}`."
        )
    else:
        problem = f"{ref} has outlived its Istio object by over {STUCK_SECONDS} s. Run `kubectl delete {kubectl}`."
    message = f"The move from OLM to Helm cannot go on: {problem}"
    plan.block("MigrationStuck", message)
    plan.warn("MigrationStuck", message)


def _waiting_since(facts: Facts, choices: Choices, obj: Json) -> float:
    if is_deleting(obj):
        return parse_timestamp(obj["metadata"]["deletionTimestamp"])
    # Nothing records when the Istio object went, but the class stopped being ready then at the latest.
    told = condition_of(choices.leader, READY)
    if told.get("reason") in ("Migrating", "MigrationStuck"):
        return parse_timestamp(told["lastTransitionTime"])
    return facts.now


def _tell_leftover_subscription(plan: Plan, facts: Facts, choices: Choices) -> None:
    names = choices.settings
    subscription = facts.get(SUBSCRIPTION, names.subscription, names.subscription_namespace)
    if subscription and is_our_subscription(subscription, names):
        plan.warn(
            "OrphanedOSSMSubscription",
            f"Subscription {place_of(subscription)} is left from OLM mode, and its updates are no longer approved. "
            f"To keep the operator, remove the annotation {names.ownership_key}. Otherwise delete the Subscription, "
            "its InstallPlans and its ClusterServiceVersion; Gatewright then adopts the Istio CRDs.",
        )
