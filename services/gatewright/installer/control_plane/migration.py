"""The move from OLM to Helm. The cluster shows how far it has come, so an interrupted one resumes."""

from dataclasses import dataclass, replace
from typing import assert_never

from gatewright.installer.control_plane import istiod
from gatewright.installer.control_plane.helm.states import HELM_CONFIRMS
from gatewright.installer.control_plane.helm.target import STORE_RECHECK_SECONDS, next_minor
from gatewright.installer.control_plane.inputs import Inputs, Releases
from gatewright.installer.control_plane.values.layers import is_community, is_red_hats
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import is_in_release
from gatewright.installer.outcome import NOTHING, Outcome, blocked, do, warn
from gatewright.installer.steps import Deploy, TakeOver
from gatewright.model.formats.olm import is_our_subscription
from gatewright.model.istio.versions import leading_minor, minor
from gatewright.model.objects import Json, Ref, dig, finalizers_of, is_deleting, parse_timestamp, place_of, text_at
from gatewright.model.registry.olm_kinds import ISTIO, ISTIO_REVISION, SUBSCRIPTION
from gatewright.model.settings import DEFAULT_HUB

STUCK_SECONDS = 120
_NO_MODE = "no mode is set. Set spec.mode of the Installation to OLM to keep it there, or to Helm to move it."


@dataclass(frozen=True)
class Refused:
    causes: list[str]


@dataclass(frozen=True)
class Prepared:
    istio: Json
    deploy: Deploy


@dataclass(frozen=True)
class OperatorLeaving:
    awaited: Ref
    stuck_at: float


@dataclass(frozen=True)
class Stuck:
    cause: str


def operators_objects(desired: Desired, observed: Inputs) -> list[Json]:
    """The `Istio` and `IstioRevision` objects that exist.

    The operator uses our release's name, so the release is the operator's while there are any.
    """
    names = desired.names
    pairs = ((names.istio_ref, ISTIO), (names.istio_revision_ref, ISTIO_REVISION))
    return [found for ref, kind in pairs if (found := observed.live.get(ref) or observed.get(kind, ref.name))]


def without_the_operator(desired: Desired, observed: Inputs) -> Inputs:
    """The inputs as they will be once the operator has uninstalled its release."""
    names = desired.names
    gone = (names.istio_ref, names.istio_revision_ref, names.istiod_ref)
    live = {ref: None if ref in gone or is_in_release(obj, names) else obj for ref, obj in observed.live.items()}
    watched = {**observed.watched, ISTIO.key: {}, ISTIO_REVISION.key: {}}
    return replace(observed, watched=watched, live=live, releases=Releases(), intact=frozenset())


def classify(desired: Desired, observed: Inputs, afterwards: Outcome) -> Refused | Prepared | OperatorLeaving | Stuck:
    """`afterwards` is what Helm mode would do without the operator."""
    awaited = operators_objects(desired, observed)[0]
    ref, kubectl = Ref.of(awaited), f"{awaited['kind'].lower()} {desired.names.revision}"
    if ref.kind == ISTIO.kind and not is_deleting(awaited):
        deploy = next((step for step in afterwards.steps if isinstance(step, Deploy)), None)
        if deploy is None:
            cause = afterwards.blocker.message if afterwards.blocker else "Helm has nothing to install."
            return Refused([cause] if desired.mode_is_chosen else [_NO_MODE, cause])
        causes = _objections(desired, observed, deploy)
        return Refused(causes) if causes else Prepared(awaited, deploy)
    if not is_deleting(awaited) and not dig(awaited, "metadata", "ownerReferences"):
        return Stuck(f"{ref} has no owner, so nothing will delete it. Run `kubectl delete {kubectl}`.")
    since = (
        parse_timestamp(awaited["metadata"]["deletionTimestamp"]) if is_deleting(awaited) else observed.watched_since
    )
    if observed.now < since + STUCK_SECONDS:
        return OperatorLeaving(ref, since + STUCK_SECONDS)
    if is_deleting(awaited):
        return Stuck(
            f"{ref} has been held for over {STUCK_SECONDS} s by {', '.join(finalizers_of(awaited))}. Check that the "
            f"service mesh operator runs. If it is gone for good, remove the finalizer with `kubectl edit {kubectl}`."
        )
    return Stuck(f"{ref} has outlived its Istio object by over {STUCK_SECONDS} s. Run `kubectl delete {kubectl}`.")


def reconcile(desired: Desired, observed: Inputs, afterwards: Outcome) -> Outcome:
    match state := classify(desired, observed, afterwards):
        case Refused(causes):
            message = f"istiod stays with the service mesh operator, since {' Also, '.join(causes)}"
            return blocked("MigrationBlocked", message, observed.now + STORE_RECHECK_SECONDS)
        case Prepared(istio, deploy):
            why = f"deleted {Ref.of(istio)}: Helm takes over from the service mesh operator"
            step = TakeOver(istio=istio, deploy=deploy, reason="IstioDeleted", why=why, confirm=HELM_CONFIRMS)
            message = f"Moving from OLM to Helm, step 1 of 3: deleting {Ref.of(istio)}."
            return do(step) + blocked("Migrating", message) + Outcome(then=afterwards)
        case OperatorLeaving(awaited, stuck_at):
            message = (
                f"Moving from OLM to Helm, step 2 of 3: waiting for the service mesh operator to remove {awaited} and "
                "its istiod. Helm then installs istiod again."
            )
            return blocked("Migrating", message, stuck_at) + Outcome(then=afterwards)
        case Stuck(cause):
            message = f"The move from OLM to Helm cannot go on: {cause}"
            return blocked("MigrationStuck", message) + warn("MigrationStuck", message)
    assert_never(state)


def leftover_subscription(desired: Desired, observed: Inputs) -> Outcome:
    names = desired.names
    subscription = observed.get(SUBSCRIPTION, names.subscription, names.subscription_namespace)
    if not (subscription and is_our_subscription(subscription, names)):
        return NOTHING
    return warn(
        "OrphanedOSSMSubscription",
        f"Subscription {place_of(subscription)} is left from OLM mode, and its updates are no longer approved. "
        f"To keep the operator, remove the annotation {names.ownership_key}. Otherwise delete the Subscription, "
        "its InstallPlans and its ClusterServiceVersion; Gatewright then adopts the Istio CRDs.",
    )


def _objections(desired: Desired, observed: Inputs, deploy: Deploy) -> list[str]:
    """The move takes istiod down and installs another, so the admin must have asked for all that changes."""
    found = [] if desired.mode_is_chosen else [_NO_MODE]
    health = istiod.health(observed.live.get(desired.names.istiod_ref))
    red_hat, community = bool(health and is_red_hats(health.image)), is_community(deploy.values)
    versions = (
        leading_minor(text_at(each, "spec", "version")) for each in reversed(operators_objects(desired, observed))
    )
    running, wanted = next(filter(None, versions), None), minor(deploy.version)
    if (
        running
        and not desired.may_jump
        and (step := next_minor(running, wanted, red_hat=red_hat and not community)) != wanted
    ):
        found.append(
            f"it runs Istio {running[0]}.{running[1]}, and {deploy.version} is more than one minor version away. "
            f"Ask for v{step[0]}.{step[1]}-latest first, or set allowVersionJump in the Installation."
        )
    asked = desired.settings.hub != DEFAULT_HUB or deploy.version in desired.settings.images
    if red_hat and community and not asked and not dig(desired.spec.values, "global", "hub"):
        found.append(
            f"it runs Red Hat's images, and Helm would install those of {DEFAULT_HUB}. List Red Hat's in the setting "
            "`images`, or accept the change by setting values.global.hub in the Installation."
        )
    return found
