"""Holds Helm back until the rollout clears a change, and tells the rollout how far Helm has come."""

from dataclasses import replace

from gatewright.installer.control_plane import change as changes
from gatewright.installer.control_plane import istiod
from gatewright.installer.control_plane.helm.states import is_good
from gatewright.installer.control_plane.helm.target import Choice, configuration
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.proxy_pods import Configuration
from gatewright.installer.desired import Desired
from gatewright.installer.results import Change
from gatewright.installer.steps import Deploy
from gatewright.model.gates import Gate


def change_of(desired: Desired, observed: Inputs, choice: Choice, deploy: Deploy | None) -> Change | None:
    """Describes the target to the rollout. While no target can be chosen, it describes the running release."""
    releases = observed.releases
    if not (running := releases.running):
        return None
    now, good = configuration(running, desired), configuration(releases.good or running, desired)
    wanted = Configuration(choice.target.version, choice.target.values) if choice.target else now
    is_the_good_one, lacking = not changes.differs(good, wanted), bool(deploy) and changes.differs(now, wanted)
    applied = not lacking and releases.last is releases.deployed and not observed.helm_running
    change = Change(
        id=changes.identity(wanted),
        summary=changes.summary(good, wanted) if not is_the_good_one else f"istiod {wanted.version}",
        gated=lacking and not is_the_good_one and releases.good is not None,
        applied=applied,
        available=applied and is_good(desired, observed),
        good=is_the_good_one,
        by_helm=True,
        istiod_runs=istiod.is_available(observed.live.get(desired.names.istiod_ref)),
        can_go_back=releases.good is not None and desired.gate(Gate.AUTOMATIC_ROLLBACK),
        held=choice.hold.cause if choice.hold and releases.good and is_the_good_one else "",
        resumes=desired.resumes,
    )
    if is_the_good_one:
        return change
    return replace(
        change,
        reaches_istiod=changes.reaches_istiod(good, wanted) or changes.reaches_istiod(now, wanted),
        classes=frozenset((*changes.changed_classes(good, wanted), *changes.changed_classes(now, wanted))),
        awaits_crds=bool(deploy and deploy.waiting),
        new_images=changes.new_images(good, wanted, (releases.good or running).defaults),
        deploy=deploy,
        overlays=deploy.overlays if deploy else (),
    )


def is_proven(desired: Desired, observed: Inputs) -> bool:
    """Whether the deployed release may become the good one."""
    deployed, good, clearance = observed.releases.deployed, observed.releases.good, observed.clearance
    if not (deployed and is_good(desired, observed)):
        return False
    if not (good and clearance) or not changes.differs(configuration(good, desired), configuration(deployed, desired)):
        return True
    return clearance.proven == changes.identity(configuration(deployed, desired))
