"""Helm mode: what each state of the release calls for."""

from dataclasses import replace
from typing import assert_never

from gatewright.installer.charts import ChartSummary
from gatewright.installer.control_plane import classes, extras, istiod, migration
from gatewright.installer.control_plane.change import is_cleared, progress
from gatewright.installer.control_plane.helm import states
from gatewright.installer.control_plane.helm.identity import keep_identity
from gatewright.installer.control_plane.helm.images import adoption_mark
from gatewright.installer.control_plane.helm.record import Record, read_record, record_secret, with_good
from gatewright.installer.control_plane.helm.repair import repair
from gatewright.installer.control_plane.helm.staging import change_of, is_proven
from gatewright.installer.control_plane.helm.states import HELM_CONFIRMS, State, classify, deploy_for, pods_of
from gatewright.installer.control_plane.helm.takeover import refuse_takeover
from gatewright.installer.control_plane.helm.target import Choice, Target, TargetChooser
from gatewright.installer.control_plane.helm.uninstall import uninstall
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.validator import keep_validator
from gatewright.installer.control_plane.values.layers import is_community, unknown_values
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure
from gatewright.installer.outcome import NOTHING, Outcome, blocked, combine, do, give, say
from gatewright.installer.results import Arriving, CrdsWanted, Versions
from gatewright.installer.steps import Deploy, Scope, Unlock, key_of
from gatewright.model.conditions import INSTALLED, UNDER_WAY
from gatewright.model.gates import Gate
from gatewright.model.istio.release import Release
from gatewright.model.istio.versions import minor
from gatewright.model.objects import dig, is_deleting
from gatewright.model.registry.kinds import DEPLOYMENT


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    if not desired.active:
        return uninstall(desired, observed) + _versions(observed)
    marks = classes.keep_marks(desired, istiod.sync_stamp(observed.live.get(desired.names.istiod_ref)))
    if migration.operators_objects(desired, observed):
        afterwards = _serve(desired, migration.without_the_operator(desired, observed))
        return marks + migration.reconcile(desired, observed, afterwards) + _versions(observed)
    # This comes before we add the finalizer. With it, deleting the class would uninstall a release that we refused.
    if refusal := refuse_takeover(desired, observed):
        return refusal + _installed(observed, refusal, ours=False) + _versions(observed)
    outcome = _serve(desired, observed)
    return combine([marks, outcome, _installed(observed, outcome), migration.leftover_subscription(desired, observed)])


def _serve(desired: Desired, observed: Inputs) -> Outcome:
    if is_deleting(observed.live.get(desired.names.namespace_ref)):
        return extras.namespace_is_going(desired) + _versions(observed)
    record, repairs = read_record(observed.live.get(desired.names.record_ref)), repair(desired, observed)
    choice = TargetChooser(desired, observed, record).choose()
    return combine(
        [
            extras.keep_namespace(desired, observed),
            extras.keep_policy(desired, observed),
            keep_validator(desired, observed),
            repairs,
            _act(desired, observed, classify(desired, observed, choice.target, repairs), choice, record),
            keep_identity(desired, observed),
        ]
    )


def _act(desired: Desired, observed: Inputs, state: State, choice: Choice, record: Record) -> Outcome:
    match state:
        case states.Damaged(error):
            return blocked("ReleaseDamaged", error) + _versions(observed)
        case states.Locked(release, until):
            message = (
                f"Another program's Helm run has left revision {release.helm_revision} {release.status}. "
                f"It is taken over {states.FOREIGN_PENDING_SECONDS} s after it began."
            )
            return blocked("ReleaseLocked", message, until) + _versions(observed)
        case states.Interrupted(release):
            return do(_unlock(observed, release)) + _versions(observed)
        case states.TrialFailed(good, cause):
            hold = TargetChooser(desired, observed, record).hold_on(cause, good)
            choice = TargetChooser(desired, observed, record.model_copy(update={"hold": hold})).choose()
            rollback = deploy_for(desired, observed, choice.target) if choice.target else None
            return _converge(desired, observed, choice, record, rollback)
        case states.OutOfSync(deploy, deadline):
            return _converge(desired, observed, choice, record, deploy) + Outcome(again_at=deadline)
        case states.OnTrial(deadline):
            return _converge(desired, observed, choice, record) + Outcome(again_at=deadline)
        case states.NoTarget() | states.Drifted() | states.InSync():
            return _converge(desired, observed, choice, record)
    assert_never(state)


def way_back(desired: Desired, observed: Inputs) -> Deploy | Unlock | None:
    """The next step to the last good release, for a command that acts while no installer does."""
    good, last = observed.releases.good, observed.releases.last
    if last and last.is_half_done:
        return _unlock(observed, last)
    record = read_record(observed.live.get(desired.names.record_ref))
    target = good and TargetChooser(desired, observed, record).as_it_was(good)
    return deploy_for(desired, observed, target) if target and (target.rollback or observed.releases.failed) else None


def _unlock(observed: Inputs, release: Release) -> Unlock:
    # What an uninstall has left of the deployed release keeps running, and repairs put back the rest.
    status = "failed" if release.is_pending or observed.releases.deployed else "deployed"
    why = f"unlocked revision {release.helm_revision}, which an interrupted Helm run left {release.status}"
    return Unlock(release=release, status=status, reason="Unlocked", why=why, confirm=HELM_CONFIRMS)


def _converge(
    desired: Desired, observed: Inputs, choice: Choice, record: Record, deploy: Deploy | None = None
) -> Outcome:
    target, deployed = choice.target, observed.releases.deployed
    chart = _chart_for(observed, target.version) if target else None
    parts = [choice.remarks, _keep_record(desired, observed, choice, record), _versions(observed, choice.wanted)]
    if chart:
        parts.append(give(CrdsWanted(chart, tuple(observed.charts.values()))))
    if defaults := (chart.defaults if chart else deployed.defaults if deployed else None):
        parts.append(unknown_values(desired, defaults))
    if deploy and target:
        deploy = _prepared(desired, observed, deploy, None if target.rollback else chart)
    change, rolling = change_of(desired, observed, choice, deploy), NOTHING
    if change:
        parts.append(give(change))
        rolling = progress(observed.clearance, change)
    if deploy and target and change and change.gated and not is_cleared(observed.clearance, change.id):
        parts += [_meanwhile(desired, observed, record, target), _deploy(desired, observed, deploy, cleared=False)]
    elif deploy:
        parts.append(_deploy(desired, observed, deploy))
    if running := target or deployed:  # Red Hat's istiod writes routes' status without the tag
        wanted = desired.gate(Gate.DEFAULT_REVISION_TAG) and is_community(running.values)
        parts.append(extras.keep_tag_service(desired, observed, wanted=wanted))
    # Once Helm has run, istiod's own trouble says more than the rollout's phase.
    readiness = _readiness(desired, observed, target)
    return combine([*parts, *((readiness, rolling) if change and change.applied else (rolling, readiness))])


def _prepared(desired: Desired, observed: Inputs, deploy: Deploy, chart: ChartSummary | None) -> Deploy:
    """Adds what the Helm run must wait for. It waits for the CRDs only if its version does not run yet."""
    running, crds = observed.releases.running, observed.crds_applied
    waiting = bool(chart and chart.version != crds.version and not (running and running.version == deploy.version))
    needs = (*extras.in_namespace(desired), *classes.first_finalizer(desired), key_of(desired.names.record_ref))
    return replace(deploy, needs=needs, waiting=waiting)


def _deploy(desired: Desired, observed: Inputs, deploy: Deploy, *, cleared: bool = True) -> Outcome:
    deployed, crds = observed.releases.deployed, observed.crds_applied
    arriving = (
        frozenset(desired.served).difference(dig(deployed.values, "gatewayClasses", default={})) if deployed else ()
    )
    outcome = do(deploy if cleared else replace(deploy, waiting=True)) + give(Arriving(frozenset(arriving)))
    return outcome + (blocked(*crds.problem) if deploy.waiting and crds.problem else NOTHING)


def _meanwhile(desired: Desired, observed: Inputs, record: Record, target: Target) -> Outcome:
    """Deploys the parts of the change that need no rollout, so that a new class waits for no rehearsal or approval."""
    running = observed.releases.running
    interim = running and TargetChooser(desired, observed, record).meanwhile(running, target)
    deploy = interim and deploy_for(desired, observed, interim)
    return do(_prepared(desired, observed, deploy, None)) if deploy else NOTHING


def _keep_record(desired: Desired, observed: Inputs, choice: Choice, stored: Record) -> Outcome:
    names, deployed = desired.names, observed.releases.deployed
    record, good = with_good(stored, observed.releases.good, deployed if is_proven(desired, observed) else None)
    record = record.model_copy(update={"hold": choice.hold, "adopted_with": adoption_mark(desired, deployed, stored)})
    if record == Record() and not observed.live.get(names.record_ref):
        return NOTHING
    # A new hold rolls istiod back, so the Deployment is read from the API server once more before the hold is recorded.
    confirm = (Scope(DEPLOYMENT, *names.istiod_ref[2:]),) if choice.hold not in (None, stored.hold) else ()
    story = {
        "reason": "",
        "why": "recorded the release's state",
        "needs": extras.in_namespace(desired),
        "confirm": confirm,
    }
    return ensure(observed, record_secret(names, record, good), whole=("/data",), in_release=False, **story)


def _chart_for(observed: Inputs, version: str) -> ChartSummary | None:
    """The chart to take CRDs from.

    The store may lack an adopted release's patch version, but any chart of that minor fits.
    """
    near = (chart for chart in observed.charts.values() if minor(chart.version) == minor(version))
    return observed.charts.get(version) or next(near, None)


def _readiness(desired: Desired, observed: Inputs, target: Target | None) -> Outcome:
    ref, deployed, good = desired.names.istiod_ref, observed.releases.deployed, observed.releases.good
    if deployed and (not target or target.version == deployed.version):
        proven = good is not None and pods_of(good, desired) == pods_of(deployed, desired)
        return istiod.readiness(ref, observed, deployed.version, proven=proven)
    if target:
        return blocked("Upgrading" if deployed else "Installing", f"Helm is installing istiod {target.version}.")
    return NOTHING


def _installed(observed: Inputs, outcome: Outcome, *, ours: bool = True) -> Outcome:
    if ours and (deployed := observed.releases.deployed):
        sample = " (from the sample chart, which runs no real istiod)" if deployed.sample else ""
        return say(INSTALLED, True, "Installed", f"istiod {deployed.version} installed{sample}")
    if outcome.blocker and outcome.blocker.reason not in UNDER_WAY:
        return say(INSTALLED, False, "InstallFailed", outcome.blocker.message)
    return say(INSTALLED, None, "Pending", "waiting for the first install")


def _versions(observed: Inputs, wanted: str = "") -> Outcome:
    now = observed.releases.deployed
    return give(
        Versions("helm", now.version, wanted, now.helm_revision, now.sample) if now else Versions("helm", "", wanted)
    )
