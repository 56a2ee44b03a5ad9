"""The states that OLM does not leave by itself, and the one write that ends each."""

from contextlib import suppress

from gatewright.installer.control_plane.olm.findings import Finding, stage
from gatewright.installer.ensure import patch, remove
from gatewright.installer.outcome import Outcome, combine, do
from gatewright.installer.steps import CLASSES, Scope
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json, annotations_of, generation_of, name_of, place_of, uid_of
from gatewright.model.registry.olm_kinds import CSV, INSTALL_PLAN, SUBSCRIPTION

OUTDATED_PLANS = f"{OWN_PREFIX}outdated-plans"  # the Subscription's generation, and the uids of the plans from before
RESOLVE_AGAIN = f"{OWN_PREFIX}resolve-again"  # the CSV's uid, how often we have asked, and when
ATTEMPTS, ATTEMPT_SECONDS = 3, 5

_WAITING = ("currentCSV", "installPlanRef", "installplan", "state")


def renew_plans(subscription: Json, waiting: list[Json]) -> list[Finding]:
    """Deletes the plans that may predate the Subscription's spec. OLM never replaces a waiting plan by itself."""
    generation = str(generation_of(subscription))
    if not waiting or generation == "1":
        return []
    noted_at, *outdated = annotations_of(subscription).get(OUTDATED_PLANS, "").split(",")
    confirm = (Scope.of(SUBSCRIPTION, subscription), Scope(INSTALL_PLAN), CLASSES)
    if noted_at != generation:
        mark = {"metadata": {"annotations": {OUTDATED_PLANS: ",".join([generation, *map(uid_of, waiting)])}}}
        why = f"noted which InstallPlans may be older than the spec of Subscription {place_of(subscription)}"
        work = do(patch(subscription, mark, unchanged=True, why=why, confirm=confirm))
    else:
        why = "OLM may have made it for another catalog, channel or version"
        work = combine(remove(each, why, confirm=confirm) for each in waiting if uid_of(each) in outdated)
    message = f"Subscription {place_of(subscription)} has changed, so OLM is asked for a new InstallPlan."
    return [stage("WaitingForInstallPlan", message, work)] if work.steps else []


def forget_plan(subscription: Json, plan: str, installed: str) -> Finding:
    """OLM makes no plan while the Subscription waits for one, even for one that was deleted."""
    why = f"told OLM that Subscription {place_of(subscription)} no longer waits for InstallPlan {plan}"
    status: Json = dict.fromkeys(_WAITING) | {"currentCSV": installed or None}
    message = f"InstallPlan {plan} is gone, so OLM is asked for another."
    return stage("WaitingForInstallPlan", message, _set_status(subscription, status, "", why))


def resolve_again(subscription: Json, csv: Json, now: float) -> list[Finding]:
    """OLM fails to resolve while one CSV replaces another, and often tries again only when the Subscription changes.

    Finds nothing once the failure has outlasted our attempts.
    """
    made, last = 0, 0
    with suppress(ValueError):
        uid, *counts = annotations_of(subscription).get(RESOLVE_AGAIN, "").split(",")
        made, last = map(int, counts) if uid == uid_of(csv) else (0, 0)
    if last <= now < last + ATTEMPT_SECONDS:
        work = Outcome(again_at=last + ATTEMPT_SECONDS)
    elif made < ATTEMPTS:
        mark = {"metadata": {"annotations": {RESOLVE_AGAIN: f"{uid_of(csv)},{made + 1},{int(now)}"}}}
        why = f"asked OLM to resolve Subscription {place_of(subscription)} again"
        work = do(patch(subscription, mark, why=why))
    else:
        return []
    return [stage("WaitingForInstallPlan", f"{name_of(csv)} runs, and OLM is asked to resolve again.", work)]


def take_up(subscription: Json, csv: Json) -> Finding:
    """Records an existing CSV as the Subscription's own. OLM would otherwise see a conflict between the two."""
    why = f"told OLM that Subscription {place_of(subscription)} has installed {name_of(csv)}, which was there before"
    status = dict.fromkeys(("installedCSV", "currentCSV"), name_of(csv))
    message = f"Taking up {name_of(csv)}, which has no Subscription."
    return stage("Subscribing", message, _set_status(subscription, status, "OperatorAdopted", why))


def reinstall(subscription: Json, lost: str, waiting: list[Json]) -> Finding:
    """Makes OLM install a deleted CSV again. OLM believes the Subscription's status, so that is cleared."""
    why = f"ClusterServiceVersion {lost} was deleted"
    confirm = (Scope(CSV), Scope(INSTALL_PLAN), CLASSES)
    work = combine(remove(each, why, confirm=confirm) for each in waiting)
    if not work.steps:
        status = dict.fromkeys(("installedCSV", *_WAITING))
        work = _set_status(subscription, status, "Repaired", f"{why}; asked OLM for it again")
    return stage("Subscribing", f"{why}, and OLM is asked to install the operator again.", work)


def _set_status(subscription: Json, status: Json, reason: str, why: str) -> Outcome:
    confirm = (Scope.of(SUBSCRIPTION, subscription), Scope(CSV), Scope(INSTALL_PLAN), CLASSES)
    # The CRD requires the time, which OLM then keeps current.
    status |= {"lastUpdated": subscription["metadata"]["creationTimestamp"]}
    return do(patch(subscription, {"status": status}, subresource="status", reason=reason, why=why, confirm=confirm))
