"""After a failure: the control plane goes back, and each Deployment is released once it has its old template."""

from gatewright.installer.rollout import shadows
from gatewright.installer.rollout.members import marked_deployments
from gatewright.installer.rollout.turn import Answer, Turn, release_all
from gatewright.model.api.rollout import mark_of
from gatewright.model.registry.health_kinds import REHEARSAL_POD

# Its owner may have edited a Gateway meanwhile, and then the old template never returns.
_QUIET_SECONDS = 15


def go_back(turn: Turn) -> Answer:
    change, marked = turn.change, marked_deployments(turn.desired, turn.inputs)
    if not (change.good and change.applied):
        return Answer("RollingBack", "istiod is going back to the last good release.")
    if not marked:
        if turn.inputs.leftovers or shadows.lingering(turn.inputs.objects(REHEARSAL_POD), turn.now):
            return Answer("RollingBack", "The rehearsal's objects are being removed.")
        if change.held:
            return Answer("Held", "The last good release runs, and the change is not tried again.")
        return Answer("Withdrawn", "The change is no longer asked for.")
    if not (change.available and turn.istiod_leads()):
        return Answer("RollingBack", "Waiting for the last good istiod, before any Deployment is released.")
    behind = [each for each in marked if (mark := mark_of(each)) and each["digest"] != mark.template]
    quiet = turn.lasted(f"{len(behind)} templates", _QUIET_SECONDS)
    rolling = [
        each.deployment
        for each in turn.members
        if each.mark and each.mark.stage in ("Released", "Moved") and not (each.is_rolled_out or each.is_paused)
    ]
    waits = [*(() if quiet else behind), *(() if turn.is_late("the way back") else rolling)]
    work = release_all(each for each in marked if each not in waits)
    stages = {each.place: ("GoingBack", "") for each in turn.members if each.deployment in rolling}
    return Answer("RollingBack", "The Gateways are going back to their earlier proxies.", work, stages=stages)
