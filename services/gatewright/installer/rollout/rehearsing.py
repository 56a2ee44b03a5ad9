"""The first phases, which touch nothing that serves: the dry run, the second istiod, the shadows, the approval."""

from gatewright.health import pods
from gatewright.health.judge import proxy_problems
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import NOTHING, Outcome, do
from gatewright.installer.results import Change
from gatewright.installer.rollout import second_istiod, shadows
from gatewright.installer.rollout.members import Member
from gatewright.installer.rollout.services import service_losses
from gatewright.installer.rollout.states import needs_second_istiod
from gatewright.installer.rollout.turn import Answer, Turn, sentence
from gatewright.installer.steps import HELM_KEY, Rehearse
from gatewright.model.api.rollout import Finding
from gatewright.model.objects import Json, name_of, text_at, uid_of
from gatewright.model.registry.health_kinds import REHEARSAL_POD

_STARTING = "A second istiod is starting on the change."


def rehearse(turn: Turn) -> Answer:
    change, names = turn.change, turn.desired.names
    if change.awaits_crds:
        return Answer("Rehearsing", "Waiting for Istio's CRDs, which the new version needs first.")
    needs_istiod = needs_second_istiod(turn.desired, change)
    name = second_istiod.name_for(names, turn.rollout.attempt)
    pod = turn.inputs.get(REHEARSAL_POD, name, names.operand_namespace) if needs_istiod else None
    if pod and shadows.was_ended(pod):
        return Answer("Rehearsing", _STARTING)
    if not pod and (needs_istiod or turn.inputs.tried != turn.rollout.attempt):
        refusal = turn.inputs.failures.get(HELM_KEY)
        message = _STARTING if needs_istiod else "The change is being put through a dry run."
        findings = [Finding(message=refusal.message)] if refusal else []
        return Answer("Rehearsing", message, _dry_run(turn, needs_istiod), findings, pods={name})
    if (lost := service_losses(turn)) is None:
        return Answer("Rehearsing", "The Gateways' Services are being compared.", pods={name})
    if lost:
        return Answer("Rehearsing", "", findings=lost, failed=True)
    return (_await_istiod(turn, pod) or _compare(turn, pod)) if pod else after_the_rehearsal(turn)


def why_unrehearsed(desired: Desired, change: Change) -> str:
    if not desired.spec.rollout.rehearses:
        return "It is not rehearsed, since spec.rollout.rehearse is false."
    if desired.adopted:
        return "The rehearsal covers this istiod's Gateways, and not its sidecars."
    return "" if change.by_helm else "No second istiod rehearses it, since OLM mode has no chart to make one from."


def after_the_rehearsal(turn: Turn) -> Answer:
    if turn.spec.approval == "Manual" and not turn.rollout.approved:
        return Answer("AwaitingApproval", "Nothing has been changed yet. Run `gatewright rollout approve` to go on.")
    if turn.rollout.paused:
        return Answer(turn.rollout.phase, "Nothing has been changed yet.")
    return Answer("Pausing", "The Gateways' Deployments are being paused.")


def _dry_run(turn: Turn, with_istiod: bool) -> Outcome:
    change = turn.change
    if change.by_helm and not change.deploy:
        return NOTHING
    why = "started a second istiod" if with_istiod else "put the change through a dry run"
    return do(
        Rehearse(
            attempt=turn.rollout.attempt,
            deploy=change.deploy,
            second_istiod=with_istiod,
            overlays=change.overlays,
            why=why,
        )
    )


def _await_istiod(turn: Turn, pod: Json) -> Answer | None:
    """None once it runs on the wanted mesh settings."""

    def answer(message: str = "", *, failed: bool = False) -> Answer:
        findings = [Finding(message=message)] if message else []
        return Answer("Rehearsing", _STARTING, findings=findings, failed=failed, pods={name_of(pod)})

    its = f"after {turn.rollout.summary}, a pod of the new istiod"
    fault, lacks_room = shadows.fault_of(turn, pod)
    if lacks_room:
        return answer(sentence(f"The second istiod {fault}"))
    crashed, ready = bool(shadows.crash_of(pod)), pods.is_ready(pod) and text_at(pod, "status", "podIP")
    if not (crashed or ready):
        late = "does not become ready " + turn.in_time if turn.is_late("istiod's start") else ""
        return answer(f"{its} {fault or late}", failed=True) if fault or late else answer()
    turn.questions.second_istiod = pod
    if not (said := turn.inputs.second_istiod.get(uid_of(pod))):
        return answer()
    if said.fault:  # istiod's own words often lack the key
        return answer(f"istiod cannot load its mesh settings after {turn.rollout.summary}: {said.fault}", failed=True)
    if crashed:
        return answer(f"{its} {fault}{f' ({said.last_error})' if said.last_error else ''}", failed=True)
    return answer(sentence(f"The second istiod cannot be asked: {said.unread}")) if said.unread else None


def _compare(turn: Turn, istiod: Json) -> Answer:
    tried = [each for each in turn.members if _is_well(turn, each) or each.place in turn.verdicts]
    trials = shadows.try_shadows(turn, tried, istiod)
    found = [each for member in tried for each in shadows.harms(turn.verdicts.get(member.place, ()))]
    stages = {each.place: ("Waiting", "") for each in tried} | trials.stages
    for place, verdict in turn.verdicts.items():
        stage = "Failed" if shadows.harms(verdict) else "NotRehearsed" if verdict else "Rehearsed"
        stages[place] = stage, verdict[0].message if verdict else ""
    done = all(each.place in turn.verdicts for each in tried)
    # The admin approves the whole list of losses, so the rehearsal goes on after one. It ends early only if it would
    # have to wait, or if a new proxy fails.
    if found and (done or trials.obstacles or any(each.message.startswith(shadows.NEW_PROXY) for each in found)):
        return Answer("Rehearsing", "", findings=found, failed=True, stages=stages)
    if done:
        return after_the_rehearsal(turn)
    message = "Shadow proxies are trying the change. Nothing that serves has been touched."
    return Answer(
        "Rehearsing", message, trials.work, trials.obstacles, stages=stages, pods={name_of(istiod), *trials.pods}
    )


def _is_well(turn: Turn, member: Member) -> bool:
    return member.serves and not any(proxy_problems(member.facts, turn.now)) and not turn.is_waived(member)
