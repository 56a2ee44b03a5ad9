"""The states that the Helm release can be in."""

from dataclasses import dataclass

from gatewright.installer.control_plane import istiod
from gatewright.installer.control_plane.helm.labels import PINNED_LABEL, is_ours, labels_for
from gatewright.installer.control_plane.helm.repair import is_as_deployed, pins
from gatewright.installer.control_plane.helm.target import Target
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.drift import differences
from gatewright.installer.ensure import field_names
from gatewright.installer.outcome import Outcome
from gatewright.installer.steps import CLASSES, Deploy, Scope, changed_overlays, key_of
from gatewright.model.gates import Gate
from gatewright.model.istio.release import Release
from gatewright.model.objects import dig
from gatewright.model.registry.olm_kinds import ISTIO, ISTIO_REVISION

HELM_CONFIRMS = (CLASSES, Scope(ISTIO), Scope(ISTIO_REVISION))
FOREIGN_PENDING_SECONDS = 120


@dataclass(frozen=True)
class Damaged:
    error: str


@dataclass(frozen=True)
class Locked:
    """Another program's Helm has left the release pending, and may still be at work."""

    release: Release
    until: float


@dataclass(frozen=True)
class Interrupted:
    release: Release


@dataclass(frozen=True)
class NoTarget:
    """Nothing can be deployed. `Choice.remarks` says why."""


@dataclass(frozen=True)
class OutOfSync:
    """There is no release, or it is not the target."""

    deploy: Deploy
    deadline: float | None = None  # When the trial ends, if a failed Helm run may have changed istiod's pods.


@dataclass(frozen=True)
class Drifted:
    """istiod's Deployment is repaired before it is judged."""


@dataclass(frozen=True)
class OnTrial:
    deadline: float


@dataclass(frozen=True)
class TrialFailed:
    good: Release
    cause: str


@dataclass(frozen=True)
class InSync:
    pass


State = Damaged | Locked | Interrupted | NoTarget | OutOfSync | Drifted | OnTrial | TrialFailed | InSync


def classify(desired: Desired, observed: Inputs, target: Target | None, repairs: Outcome) -> State:
    releases, last = observed.releases, observed.releases.last
    if releases.error:
        return Damaged(releases.error)
    if last and last.is_half_done and not observed.helm_running:
        until = last.deployed_at + FOREIGN_PENDING_SECONDS
        # Our own Helm stops when the lease is lost, so a pending revision of ours needs no waiting.
        return (
            Locked(last, until) if last.is_pending and not is_ours(last) and observed.now < until else Interrupted(last)
        )
    if target is None:
        return NoTarget()
    deploy = deploy_for(desired, observed, target)
    if any(step.key == key_of(desired.names.istiod_ref) for step in repairs.steps):
        return OutOfSync(deploy) if deploy else Drifted()
    if not (last and releases.good and _is_on_trial(desired, observed, last, releases.good)) or (
        deploy and (last.version, last.values) != (target.version, target.values)
    ):
        return OutOfSync(deploy) if deploy else InSync()
    deployment, patience = observed.live.get(desired.names.istiod_ref), desired.settings.upgrade_timeout_seconds
    # Time in which nobody could watch or repair is no failure of the release.
    deadline = max(last.deployed_at, observed.watched_since) + patience
    trouble = istiod.pod_trouble(observed, in_detail=True)
    if cause := istiod.stall(deployment):
        return TrialFailed(releases.good, trouble or cause)
    if observed.now >= deadline:
        late = f"its rollout did not finish within {patience:g} s"
        cause = istiod.replica_failure(deployment) or ". ".join(filter(None, (late, trouble)))
        return TrialFailed(releases.good, cause)
    return OutOfSync(deploy, deadline) if deploy else OnTrial(deadline)


def _is_on_trial(desired: Desired, observed: Inputs, tried: Release, good: Release) -> bool:
    """Whether a rollback is still possible and could help.

    It cannot help if the good release has the same pods, or if the new pods have rolled out.
    """
    return (
        desired.gate(Gate.AUTOMATIC_ROLLBACK)
        and observed.releases.deployed is not None
        and not tried.is_half_done
        and pods_of(good, desired) != pods_of(tried, desired)
        and not istiod.is_rolled_out(observed.live.get(desired.names.istiod_ref))
    )


def is_good(desired: Desired, observed: Inputs) -> bool:
    """Whether istiod has rolled out as the deployed release has it."""
    ref = desired.names.istiod_ref
    return istiod.is_rolled_out(observed.live.get(ref)) and is_as_deployed(desired, observed, ref)


def pods_of(release: Release, desired: Desired) -> object:
    return dig(release.by_ref.get(desired.names.istiod_ref), "spec", "template")


def deploy_for(desired: Desired, observed: Inputs, target: Target) -> Deploy | None:
    last, deployed = observed.releases.last, observed.releases.deployed
    running = observed.releases.running
    labels = labels_for(desired, observed, target.images_label)
    if deployed is None:
        reason, why = "Installed", f"installed istiod {target.version}"
    elif target.rollback:
        reason, why = "RolledBack", f"went back to the last good release, istiod {target.version}"
    elif target.version != deployed.version:
        reason, why = "Upgraded", f"moved istiod from {deployed.version} to {target.version}"
    elif target.values != deployed.values and observed.given != (deployed.helm_revision, target.values):
        changed = differences(target.values, deployed.values, whole=("",)) or ["/values"]
        topics = tuple("/".join(at.split("/")[: 2 if at.startswith("/gatewayClasses") else None]) for at in changed)
        reason, why = "Upgraded", f"changed {field_names(topics)} in the values of istiod {target.version}"
    elif last and last.helm_revision != deployed.helm_revision:
        reason, why = "Upgraded", f"restored istiod {target.version} after a failed Helm run"
    elif deployed.labels.get(PINNED_LABEL) not in (None, labels.get(PINNED_LABEL)):
        reason, why = "Upgraded", "took back the fields that ignoreDrift no longer names"
    else:
        return None
    return Deploy(
        version=target.version,
        values=target.values,
        labels=labels,
        chart=target.chart,
        previous=last,
        failed=observed.releases.failed,
        pins=pins(desired, observed),
        deployed=deployed,
        own_values=desired.spec.values,
        overlays=changed_overlays(running.values if running else {}, target.values),
        reason=reason,
        why=why,
        confirm=HELM_CONFIRMS,
    )
