"""What each state of a rollout calls for. Pure."""

from collections import Counter
from collections.abc import Set
from dataclasses import replace
from typing import assert_never

from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove
from gatewright.installer.outcome import NOTHING, Outcome, Problem, blocked, combine, give, warn
from gatewright.installer.results import VALUES_NEED_ATTENTION, VALUES_REFUSED, Change, Clearance
from gatewright.installer.rollout import states
from gatewright.installer.rollout.going_back import go_back
from gatewright.installer.rollout.inputs import Inputs
from gatewright.installer.rollout.members import Member, marked_deployments
from gatewright.installer.rollout.moving import move_gateways, upgrade_istiod
from gatewright.installer.rollout.pausing import pause
from gatewright.installer.rollout.rehearsing import after_the_rehearsal, rehearse, why_unrehearsed
from gatewright.installer.rollout.states import BEFORE_THE_CHANGE, classify
from gatewright.installer.rollout.turn import Answer, Turn, release_all, sentence
from gatewright.installer.steps import HELM_KEY, key_of
from gatewright.model.api.rollout import Finding, GatewayProgress, Rollout, read_rollout, rollout_config_map
from gatewright.model.objects import digest, name_of, timestamp
from gatewright.model.registry.health_kinds import REHEARSAL_POD

_NAMED, _LISTED, _ROWS, _PENDING = 5, 50, 200, 5000
_QUIET_STAGES = ("Waiting", "Paused", "Rehearsed", "Moved", "Released", "Untouched")
_EVENTS = {
    "AwaitingApproval": ("AwaitingApproval", "{} waits for an approval"),
    "Pausing": ("RolloutCleared", "{} may go on to the Gateways"),
    "Done": ("RolloutDone", "rolled out {}"),
    "Withdrawn": ("RolloutWithdrawn", "{} is no longer asked for"),
}


def reconcile(desired: Desired, inputs: Inputs) -> Outcome:
    stored = read_rollout(inputs.live.get(desired.names.rollout_ref))
    outcome = _act(desired, inputs, stored) + (give(stored.progress()) if stored else NOTHING)
    # A step that is done stays in the inputs until its watch has caught up.
    return replace(outcome, steps=tuple(step for step in outcome.steps if step.key not in inputs.unechoed))


def _act(desired: Desired, inputs: Inputs, stored: Rollout | None) -> Outcome:
    match state := classify(desired, inputs, stored):
        case states.Uninstalled():
            tidying, record = _tidy(desired, inputs), inputs.live.get(desired.names.rollout_ref)
            gone = remove(record, "no class is served", reason="", needs=tuple(step.key for step in tidying.steps))
            return tidying + gone + give(Clearance())
        case states.Frozen(reason, message):
            return _clearance(stored, Problem(reason, message) if reason else _under_way(stored))
        case states.AtRest(change):
            return _at_rest(desired, inputs, stored, change)
        case states.NewChange(change, guarded):
            new = _attempt(desired, inputs, stored, change, guarded=guarded)
            return _store(desired, inputs, new, "RolloutStarted", f"began to roll out {new.summary}") + _clearance(
                None, _under_way(new)
            )
        case states.Reverted(rollout, change):
            new = rollout.changed(phase="RollingBack", failure=change.held, resumes=sorted(change.resumes), batch=[])
            new = new if change.held else new.changed(findings=[], pending=[], accepted=[])
            return _store(desired, inputs, new) + _clearance(new, _under_way(new))
        case states.UnderWay(rollout, change):
            return _go_on(Turn(desired, inputs, rollout, change))
    assert_never(state)


def _at_rest(desired: Desired, inputs: Inputs, stored: Rollout | None, change: Change) -> Outcome:
    held = stored if stored and stored.failure else None
    refused = held and held.change == change.id and change.resumes <= set(held.resumes)
    cleared = "" if refused else change.id
    clearance = replace(_cleared(held, None), cleared=cleared, proven=cleared if change.applied else "")
    return _tidy(desired, inputs) + give(clearance)


def _tidy(desired: Desired, inputs: Inputs) -> Outcome:
    return _sweep(inputs, set()) + release_all(marked_deployments(desired, inputs))


def _sweep(inputs: Inputs, needed: Set[str]) -> Outcome:
    unneeded = (each for each in inputs.objects(REHEARSAL_POD) if name_of(each) not in needed)
    return combine(remove(each, "its rehearsal is over", reason="") for each in (*unneeded, *inputs.leftovers))


def _attempt(desired: Desired, inputs: Inputs, stored: Rollout | None, change: Change, *, guarded: bool) -> Rollout:
    again = stored if stored and stored.change == change.id and stored.failure else None
    return Rollout(
        phase="Rehearsing" if guarded and change.gated else "UpgradingIstiod",
        summary=stored.summary if stored and change.good else change.summary,
        message="The rollout begins.",
        started=timestamp(inputs.now),
        unrehearsed=why_unrehearsed(desired, change),
        paused=bool(stored and stored.is_active and stored.paused),
        change=change.id,
        attempt=digest([change.id, inputs.now])[:8],
        resumes=sorted(change.resumes),
        approved=bool(again and again.approved),
        accepted=again.accepted if again else [],
    )


def _go_on(turn: Turn) -> Outcome:
    desired, inputs, rollout = turn.desired, turn.inputs, turn.rollout
    answer = _answer(turn)
    new, reason, why = _failed(turn, answer) if answer.failed else _advanced(turn, answer)
    # The steps wait for the write of the rollout's ConfigMap. If an admin has just changed it, that write conflicts and
    # the steps do not run.
    needs = (key_of(desired.names.rollout_ref),)
    work = replace(
        answer.work, steps=tuple(replace(step, needs=needs) for step in answer.work.steps if not answer.failed)
    )
    said, refusal = _under_way(new), inputs.failures.get(HELM_KEY)
    if refusal and refusal.reason == VALUES_REFUSED:
        said, work = refusal, work + warn(VALUES_NEED_ATTENTION, refusal.message)
    resting = new.phase in ("AwaitingApproval", "Halted")
    return combine(
        [
            _store(desired, inputs, new, reason, why),
            work,
            _sweep(inputs, answer.pods),
            _clearance(rollout, said or _under_way(rollout)),
            give(turn.memory) + give(turn.questions),
            Outcome(
                again_at=None
                if resting
                else turn.now + max(1 if new.paused or new.findings else 0.25, len(turn.members) / 500)
            ),
        ]
    )


def _answer(turn: Turn) -> Answer:
    match phase := turn.rollout.phase:
        case "Rehearsing" | "AwaitingApproval" | "Pausing" if not turn.change.gated:
            return Answer("UpgradingIstiod", "The change has been applied.")
        case "Rehearsing":
            return rehearse(turn)
        case "AwaitingApproval":
            return after_the_rehearsal(turn)
        case "Pausing":
            return pause(turn)
        case "UpgradingIstiod":
            return upgrade_istiod(turn)
        case "MovingGateways":
            return move_gateways(turn)
        case "RollingBack":
            return go_back(turn)
        case "Halted" | "Done" | "Held" | "Withdrawn":
            return Answer(phase, turn.rollout.message)
    assert_never(phase)


def _advanced(turn: Turn, answer: Answer) -> tuple[Rollout, str, str]:
    """The rollout after that answer, with the reason and the message for the history if the phase has changed."""
    rollout = turn.rollout
    new = rollout.changed(phase=answer.phase, message=answer.message, batch=list(answer.batch), **_rows(turn, answer))
    if not rollout.failure:
        new = new.changed(resumes=sorted(turn.change.resumes), **_findings(answer))
    if not new.is_active:
        new = new.changed(paused=False, failure=new.failure if new.phase == "Held" else "")
    reason, why = _EVENTS.get(new.phase, ("", "")) if new.phase != rollout.phase else ("", "")
    return new, reason, why.format(new.summary)


def _failed(turn: Turn, answer: Answer) -> tuple[Rollout, str, str]:
    rollout, found = turn.rollout, answer.findings
    more = f"; and {len(found) - _NAMED} more, which `gatewright rollout status` lists" if len(found) > _NAMED else ""
    cause = "; ".join(each.message.rstrip(".") for each in found[:_NAMED]) + more
    if all(each.key for each in found):
        cause += ". To accept that, run `gatewright rollout approve`"
    untouched = rollout.phase in BEFORE_THE_CHANGE
    goes_back = untouched or turn.change.can_go_back or (turn.change.gated and not turn.change.by_helm)
    stages = {**answer.stages, **{each.gateway: ("Failed", each.message) for each in reversed(found)}}
    new = rollout.changed(
        phase="RollingBack" if goes_back else "Halted",
        message="The change is given up."
        if goes_back
        else "It cannot be undone by itself, so no further Gateway moves.",
        failure=Finding(message=cause).message,
        resumes=sorted(turn.change.resumes),
        batch=[],
        **_findings(answer),
        **_rows(turn, replace(answer, stages=stages)),
    )
    return new, "RolloutFailed", f"{'refused' if untouched else 'gave up'} {rollout.summary}: {sentence(cause)}"


def _findings(answer: Answer) -> dict[str, object]:
    keys = dict.fromkeys(each.key for each in answer.findings if each.key)
    return {"findings": list(answer.findings[:_LISTED]), "pending": list(keys)[:_PENDING]}


def _rows(turn: Turn, answer: Answer) -> dict[str, object]:
    """A Gateway that has lost its mark keeps what was last said of it."""
    before = {each.gateway: (each.stage, each.message) for each in turn.rollout.gateways}
    ending = answer.phase not in (*BEFORE_THE_CHANGE, "UpgradingIstiod")

    def stage_of(member: Member) -> tuple[str, str]:
        last = before.get(member.place, ("Waiting", ""))
        if last[0] == "Failed" and turn.rollout.failure:
            return last
        if member.place in answer.stages:
            return answer.stages[member.place]
        if member.mark:
            note = "It was ill before, so it is released last." if member.mark.ill else ""
            return {"Released": "Rolling"}.get(member.mark.stage, member.mark.stage), note
        if not ending:
            return last
        if last[0] in ("Waiting", "Rehearsing", "Blocked", "Rehearsed", "NotRehearsed", "Untouched"):
            return "Untouched", ""
        return ("Moved" if last[0] == "Moved" and not turn.rollout.failure else "Released", "")

    rows = [(each.place, *stage_of(each)) for each in turn.members]
    shown = {place for place, *_ in sorted(rows, key=lambda row: row[1] in _QUIET_STAGES)[:_ROWS]}
    return {
        "counts": dict(sorted(Counter(stage for _, stage, _ in rows).items())),
        "gateways": [
            GatewayProgress(gateway=place, stage=stage, message=text[:300])
            for place, stage, text in rows
            if place in shown
        ],
    }


def _store(desired: Desired, inputs: Inputs, rollout: Rollout, reason: str = "", why: str = "") -> Outcome:
    body = rollout_config_map(desired.names, rollout)
    written = ensure(inputs, body, whole=("/data",), reason=reason, why=why or f"noted the rollout as {rollout.phase}")
    return Outcome(steps=written.steps)


def _under_way(rollout: Rollout | None) -> Problem | None:
    if not (rollout and rollout.is_active):
        return None
    it = f"Rolling out {rollout.summary}. {rollout.unrehearsed}".strip()
    if rollout.phase == "Halted":
        ways = "Undo the change, or run `gatewright rollout resume` to judge it again."
        return Problem("RolloutHalted", f"{it} {sentence(rollout.failure)} {rollout.message} {ways}")
    if rollout.phase == "RollingBack":
        return Problem("RollingBack", f"Giving up {rollout.summary}. {rollout.message}")
    if rollout.paused:
        return Problem("RolloutPaused", f"{it} An admin has paused it. Run `gatewright rollout resume` to go on.")
    if rollout.findings:
        skip = " To go on without it, run `gatewright rollout approve`." if rollout.pending else ""
        return Problem("RehearsalBlocked", f"{it} It waits. {sentence(rollout.findings[0].message)}{skip}")
    return Problem(rollout.phase, f"{it} {rollout.message}")


def _cleared(stored: Rollout | None, said: Problem | None) -> Clearance:
    """The clearance comes from the stored rollout, so that nothing is applied on a decision that a crash could lose."""
    if stored and stored.failure and stored.phase != "Halted":
        return Clearance(failed=stored.change, cause=stored.failure, resumes=frozenset(stored.resumes), under_way=said)
    applies = stored and stored.phase in ("UpgradingIstiod", "MovingGateways", "Halted")
    return Clearance(cleared=stored.change if stored and applies else "", under_way=said)


def _clearance(stored: Rollout | None, said: Problem | None) -> Outcome:
    return give(_cleared(stored, said)) + (blocked(*said) if said else NOTHING)
