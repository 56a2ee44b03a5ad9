"""The states that a rollout can be in."""

from dataclasses import dataclass

from gatewright.health import pods
from gatewright.installer.desired import Desired
from gatewright.installer.results import Change
from gatewright.installer.rollout.inputs import Inputs
from gatewright.installer.rollout.members import marked_deployments, members
from gatewright.model.api.rollout import Rollout
from gatewright.model.registry.health_kinds import GATEWAY_POD, REHEARSAL_POD
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_DEPLOYMENT, ISTIOD_POD

EYES = (GATEWAY, GATEWAY_DEPLOYMENT, GATEWAY_POD, ISTIOD_POD, REHEARSAL_POD)
BEFORE_THE_CHANGE = ("Rehearsing", "AwaitingApproval", "Pausing")


@dataclass(frozen=True)
class Uninstalled:
    pass


@dataclass(frozen=True)
class Frozen:
    """Nothing is decided, and no time counts."""

    reason: str = ""
    message: str = ""


@dataclass(frozen=True)
class AtRest:
    """A change that finds nothing to protect goes through at once."""

    change: Change


@dataclass(frozen=True)
class NewChange:
    change: Change
    guarded: bool = True


@dataclass(frozen=True)
class Reverted:
    """The control plane aims at the good release again: by the admin's wish, or after istiod's own trial."""

    rollout: Rollout
    change: Change


@dataclass(frozen=True)
class UnderWay:
    rollout: Rollout
    change: Change


State = Uninstalled | Frozen | AtRest | NewChange | Reverted | UnderWay


def classify(desired: Desired, inputs: Inputs, rollout: Rollout | None) -> State:
    change, active = inputs.change, bool(rollout and rollout.is_active)
    if not desired.active:
        return Uninstalled()
    if not change:
        return Frozen()
    if desired.spec.suspend and active:
        return Frozen("Suspended", "The Installation is suspended, so the rollout waits for `gatewright resume`.")
    if blind := next((inputs.failing[kind.key] for kind in EYES if kind.key in inputs.failing), ""):
        message = f"The Gateways cannot be watched: {blind.rstrip('.')}."
        if active:
            return Frozen("RehearsalBlocked", message)
        if change.gated and change.istiod_runs and desired.spec.rollout.rehearses:
            remedy = "Fix that, or set spec.rollout.rehearse to false to apply the change unguarded."
            return Frozen("RehearsalBlocked", f"{message} {remedy}")
        return AtRest(change)
    if not rollout or rollout.phase in ("Done", "Withdrawn"):
        return _begin(desired, inputs, change)
    if rollout.phase in ("RollingBack", "Held"):
        return _after_giving_up(desired, inputs, rollout, change)
    if change.held:
        return Reverted(rollout, change)
    if change.id == rollout.change:
        judged_again = rollout.phase == "Halted" and not change.resumes <= set(rollout.resumes)
        return NewChange(change) if judged_again else UnderWay(rollout, change)
    # The operator's object is all that OLM mode knows to be good, and it may hold a change that is not proved yet.
    if change.good and (change.by_helm or rollout.phase in BEFORE_THE_CHANGE):
        return Reverted(rollout, change)
    return NewChange(change, _has_istiod(inputs))


def _after_giving_up(desired: Desired, inputs: Inputs, rollout: Rollout, change: Change) -> State:
    still_failed = rollout.failure and change.id == rollout.change and change.resumes <= set(rollout.resumes)
    if change.held or still_failed or (change.good and not rollout.failure):
        return UnderWay(rollout, change) if rollout.is_active else AtRest(change)
    if change.good:
        return Reverted(rollout, change)
    return NewChange(change, _has_istiod(inputs)) if rollout.is_active else _begin(desired, inputs, change)


def _begin(desired: Desired, inputs: Inputs, change: Change) -> NewChange | AtRest:
    if change.gated and _has_istiod(inputs):
        reached = any(each.serves and change.reaches(each.class_name) for each in members(desired, inputs))
        if reached or needs_second_istiod(desired, change):
            return NewChange(change)
    # The rollout's own object was deleted, and the marks say that it was under way.
    if not (change.good or change.gated) and marked_deployments(desired, inputs):
        return NewChange(change, guarded=False)
    return AtRest(change)


def needs_second_istiod(desired: Desired, change: Change) -> bool:
    return desired.spec.rollout.rehearses and change.by_helm and change.reaches_istiod


def _has_istiod(inputs: Inputs) -> bool:
    """Whether there is an istiod to protect.

    One that is only being replaced, as in a drain, counts while proxies are ready.
    """
    own = pods.living(inputs.objects(ISTIOD_POD))
    starting = any(not pods.trouble_of(pod, inputs.now) for pod in own)
    return any(map(pods.is_ready, own)) or (starting and any(map(pods.is_ready, inputs.objects(GATEWAY_POD))))
