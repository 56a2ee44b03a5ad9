"""The phases that touch what serves: istiod's upgrade under watch, and the Gateways' move in batches."""

from gatewright.health import pods
from gatewright.health.judge import proxy_problems
from gatewright.installer.outcome import Outcome, combine
from gatewright.installer.rollout import shadows
from gatewright.installer.rollout.gate import Verdict, examine
from gatewright.installer.rollout.members import Member, marked_deployments
from gatewright.installer.rollout.turn import PROXY, Answer, Turn, release_all, set_mark
from gatewright.installer.usage import is_plain
from gatewright.model.api.rollout import Finding, Stage
from gatewright.model.registry.kinds import ISTIOD_POD

_SETTLE_SECONDS = 3  # for the proxies to hear from the new istiod, and for it to write the templates
_READINGS_A_SECOND = 10


def upgrade_istiod(turn: Turn) -> Answer:
    turn.since("the phase")
    leads = turn.change.available and turn.istiod_leads()
    # A new istiod can write a Gateway's status before it may write the Service that the status is about.
    verdicts = _examine(turn, conditions=leads)
    if harms := _harms(verdicts):
        return Answer("UpgradingIstiod", "", findings=harms, failed=True)
    unproven: list[Member] = []
    if not turn.change.available:
        waits = "istiod is being upgraded" if turn.change.applied else "the change is being applied"
    elif not leads:
        waits = "a new pod of istiod has yet to take the lead"
    else:
        settled = turn.since("the lead") + _SETTLE_SECONDS
        unproven = [each for each in turn.members if verdicts[each.place].clean_at < settled]
        if turn.now >= settled and not unproven:
            return Answer("MovingGateways", "istiod is upgraded.")
        waits = "the proxies are being asked what the new istiod gives them"
    # The control plane's trial of istiod has the same time limit and names the cause better, so it gets a head start.
    if turn.lasted("the phase", turn.desired.settings.upgrade_timeout_seconds + 2 * _SETTLE_SECONDS):
        trouble = (found := pods.first_trouble(turn.inputs.objects(ISTIOD_POD))) and f"its pod {found.message}"
        late = [Finding(message=f"the upgrade did not end {turn.in_time}: {trouble or waits}")]
        late = [finding for each in unproven for finding in _unproven(turn, each)] or late
        return Answer("UpgradingIstiod", "", findings=late, failed=True)
    return Answer("UpgradingIstiod", f"The proxies keep their pods while {waits}.")


def move_gateways(turn: Turn) -> Answer:
    turn.since("the phase")
    if not (marked := marked_deployments(turn.desired, turn.inputs)):
        return Answer("Done", "The change is rolled out.")
    released = _at(turn, "Released")
    verdicts = _examine(turn)
    if harms := _harms(verdicts):
        return Answer("MovingGateways", "", findings=harms, failed=True)
    paused = [each for each in _at(turn, "Paused") if not turn.is_excused(each)]
    if tidying := [found for each in (*paused, *released) if (found := _follow_its_owner(each))]:
        return Answer("MovingGateways", turn.rollout.message, combine(tidying), batch=turn.rollout.batch)
    movers = [each for each in paused if each.mark and each.template != each.mark.template]
    batch = [each for each in movers if each.place in turn.rollout.batch]
    if batch or released:
        return _move_batch(turn, batch, released, verdicts)

    moved = _at(turn, "Moved")
    if awaited := [each for each in paused if _lacks_its_image(turn, each)]:
        said = "istiod did not give Gateway {} its new proxy image " + turn.in_time
        late = [f for each in awaited for f in turn.finding(each, PROXY, said.format(each.place))]
        message = "Waiting for istiod to write the Gateways' new templates."
        return Answer(
            "MovingGateways", message, findings=late if (failed := turn.is_late("the templates")) else (), failed=failed
        )
    if turn.rollout.paused or not (moved or turn.lasted(f"{len(movers)} templates", _SETTLE_SECONDS)):
        return Answer("MovingGateways", "No Gateway is moving just now.")
    if movers:
        size = turn.spec.batch_size(len(movers) + len(moved)) if moved else 1
        return Answer("MovingGateways", _moving(turn), batch=[each.place for each in movers[:size]])
    if not moved and (waiting := _soak_in_place(turn, verdicts)):
        return waiting
    return Answer("MovingGateways", "The last Deployments are being released.", release_all(marked))


def _examine(turn: Turn, *, conditions: bool = True) -> dict[str, Verdict]:
    """Judges every Gateway. Those that are moving are asked each second, and the others share a fixed rate."""
    leisure = max(1, len(turn.members) / _READINGS_A_SECOND) * (3 if turn.rollout.batch else 1)
    return {
        each.place: examine(turn, each, 1 if _stage(each) == "Released" else leisure, conditions=conditions)
        for each in turn.members
    }


def _harms(verdicts: dict[str, Verdict]) -> list[Finding]:
    return [each for verdict in verdicts.values() for each in verdict.harms]


def _stage(member: Member) -> Stage | None:
    return member.mark.stage if member.mark else None


def _at(turn: Turn, stage: Stage) -> list[Member]:
    return [each for each in turn.members if _stage(each) == stage]


def _restaged(member: Member, stage: Stage, why: str, reason: str = "") -> Outcome:
    return set_mark(member.deployment, member.mark and member.mark.model_copy(update={"stage": stage}), why, reason)


def _follow_its_owner(member: Member) -> Outcome | None:
    """A user may resume a Deployment, pause it, or scale it to zero."""
    if not member.facts.wanted_pods:
        return set_mark(member.deployment, None, f"released Gateway {member.place}, which has no pods")
    if _stage(member) == "Paused" and not member.is_paused:
        return _restaged(member, "Released", f"noted that somebody resumed Gateway {member.place}")
    if _stage(member) == "Released" and member.is_paused:
        return _restaged(member, "Watched", f"noted that somebody paused Gateway {member.place}")
    return None


def _lacks_its_image(turn: Turn, member: Member) -> bool:
    """Whether the Deployment still has the old proxy image.

    If istiod cannot render or apply a template, it says so only in its log.
    """
    old = turn.change.new_images.get(member.class_name)
    troubled = turn.has_accepted_harm(member) or (member.mark and member.mark.problems)
    return member.image == old and is_plain(member.gateway) and not troubled


def _move_batch(turn: Turn, batch: list[Member], released: list[Member], verdicts: dict[str, Verdict]) -> Answer:
    work, late, stages = [], list[Finding](), dict[str, tuple[str, str]]()
    tried = batch if turn.spec.rehearses and not turn.rollout.paused else []
    trials = shadows.try_shadows(turn, tried, None)
    for member in batch if not turn.rollout.paused else ():
        if (verdict := turn.verdicts.get(member.place, None if tried else ())) is None:
            if member.place in trials.stages and turn.is_late(f"the shadow of {member.place}"):
                cause = trials.stages[member.place][1].rstrip(".")
                late += turn.finding(member, PROXY, f"Gateway {member.place} was not proved {turn.in_time}. {cause}")
        elif not shadows.harms(verdict):
            work.append(_restaged(member, "Released", f"released Gateway {member.place}"))
        late += shadows.harms(verdict or ())
    for member in released:
        soak, rolled = f"the soak of {member.place} on {member.template}", f"the roll of {member.place}"
        # Once the soak has begun, a pod that the autoscaler adds does not start it again.
        if member.is_rolled_out or (turn.has_begun(soak) and not member.is_mid_roll) or turn.is_excused(member):
            stages[member.place], end = ("Soaking", ""), turn.since(soak) + turn.spec.soak_seconds
            if verdicts[member.place].clean_at >= end or turn.is_excused(member):
                work.append(_restaged(member, "Moved", f"moved Gateway {member.place}", "GatewayMoved"))
            elif turn.now > end and turn.is_late(f"the end of {soak}"):
                late += _unproven(turn, member)
        elif turn.is_late(rolled):
            said = f"Gateway {member.place} did not finish its roll {turn.in_time}"
            trouble = next((each.message.rstrip(".") for each in proxy_problems(member.facts, turn.now)), "")
            late += turn.finding(member, PROXY, f"{said}{f' ({trouble})' if trouble else ''}")
    if late:
        return Answer("MovingGateways", "", findings=late, failed=True)
    return Answer(
        "MovingGateways",
        _moving(turn),
        combine([trials.work, *work]),
        trials.obstacles,
        stages=stages | trials.stages,
        pods=trials.pods,
        batch=turn.rollout.batch,
    )


def _soak_in_place(turn: Turn, verdicts: dict[str, Verdict]) -> Answer | None:
    """Soaks a change that replaces no pod, since it still reaches the proxies. None once the soak has passed."""
    end = turn.since("the phase") + (turn.spec.soak_seconds if turn.change.reaches_istiod else 0)
    unproven = [each for each in turn.members if verdicts[each.place].clean_at < end]
    if not unproven:
        return None
    late = turn.now > end and turn.is_late("the end of the soak")
    findings = [found for each in unproven for found in _unproven(turn, each)] if late else []
    return Answer(
        "MovingGateways", "No proxy needs a new pod. The Gateways are soaking.", findings=findings, failed=late
    )


def _unproven(turn: Turn, member: Member) -> list[Finding]:
    reading = turn.serving(member)
    cause = f": {reading.error}" if reading and reading.error else ""
    return turn.finding(member, PROXY, f"Gateway {member.place} was not seen to be well {turn.in_time}{cause}")


def _moving(turn: Turn) -> str:
    moved = len(_at(turn, "Moved"))
    left = sum(bool(each.mark and each.template != each.mark.template) for each in _at(turn, "Paused"))
    return f"{moved} of {moved + left + len(_at(turn, 'Released'))} Gateways have moved."
