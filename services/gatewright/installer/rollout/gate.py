"""Whether a Gateway is worse off than its mark says it was. Pure."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from gatewright.health import losses, pods
from gatewright.health.judge import judge, proxy_problems
from gatewright.installer.rollout import routing
from gatewright.installer.rollout.inputs import Reading
from gatewright.installer.rollout.members import Member
from gatewright.installer.rollout.shadows import rejection_in
from gatewright.installer.rollout.turn import PROXY, Turn
from gatewright.model.api.rollout import Finding, Mark
from gatewright.model.objects import generation_of

_LOSS_SECONDS = 2
_PROBLEM_SECONDS = 5
_FEWEST_FAILURES = 10
_SMALLEST_RISE = 0.05
# These problems may pass, so they fail a rollout only through its time limit.
_PASSING = ("Unschedulable", "SchedulingGated", "ReplicaFailure", "ScaledToZero")


class Verdict(NamedTuple):
    harms: list[Finding]
    clean_at: float  # when its proxy last showed all to be well; 0 if it has not


def examine(turn: Turn, member: Member, every: float, *, conditions: bool) -> Verdict:
    """Judges one Gateway. Its proxy is asked each `every` seconds, and more often while something is suspected.

    With `conditions` false, the Gateway's status is ignored and only its proxy counts.
    """
    if not (mark := member.mark) or turn.is_excused(member) or not member.facts.wanted_pods:
        return Verdict([], turn.now)
    problems = dict(_problems(turn, member, mark) if conditions else ())
    lasting = turn.lasting(f"problems of {member.place}", problems.keys(), turn.now, _PROBLEM_SECONDS)
    harms = [each for subject in sorted(lasting or ()) for each in turn.finding(member, subject, problems[subject])]
    if mark.stage in ("Released", "Moved") and any(map(pods.restarts_of, member.new_pods)):
        harms += turn.finding(member, PROXY, f"a new proxy of Gateway {member.place} has crashed")
    keys = f"losses of {member.place}", f"answers of {member.place}"
    reading = turn.serving(member, 0.5 if any(map(turn.is_suspect, keys)) else every)
    if not reading or reading.error:
        return Verdict(harms, turn.now if mark.served is None and lasting is not None else 0)

    missing = losses.lost(frozenset(mark.served or ()), reading.items)
    asked, asked_at = routing.still_asked(turn, member, missing) if missing else (frozenset(), turn.now)
    lost = turn.lasting(keys[0], asked, min(reading.at, asked_at), _LOSS_SECONDS) if asked_at else None
    told = losses.tell(member.place, lost or frozenset(), reading.items, "lost")
    harms += (each for subject, text in told for each in turn.finding(member, subject, text))

    answers = dict(_bad_answers(turn, member, mark, reading))
    bad = turn.lasting(keys[1], answers.keys(), reading.at, _LOSS_SECONDS)
    harms += (each for subject in sorted(bad or ()) for each in turn.finding(member, subject, answers[subject]))
    return Verdict(harms, 0 if None in (lasting, lost, bad) else reading.at)


def _problems(turn: Turn, member: Member, mark: Mark) -> Iterator[tuple[str, str]]:
    of_proxies = {each.reason for each in proxy_problems(member.facts, turn.now)}
    edited = generation_of(member.gateway) != mark.generation or turn.has_accepted_harm(member)
    for problem in judge(member.facts, turn.now).problems:
        if problem.reason in (*mark.problems, *_PASSING):
            continue
        said = f"Gateway {member.place} became less healthy ({problem.reason}: {problem.message.rstrip('.')})"
        if problem.reason in of_proxies:
            yield from [(PROXY, said)] if mark.stage in ("Released", "Moved") else ()
        elif not edited:
            yield problem.reason, said


def _bad_answers(turn: Turn, member: Member, mark: Mark, reading: Reading) -> Iterator[tuple[str, str]]:
    if not mark.rejecting and (rejection := rejection_in(reading, had_any=False)):
        yield "rejections", f"a proxy of Gateway {member.place} {rejection}"
    if mark.served is None:
        return
    new = [pod for pod in member.ready if pod in member.new_pods]
    old = [pod for pod in member.ready if pod not in new]
    # While both kinds of pod run, the old ones show what the backend does by itself.
    counts, beside = reading.recent, dict[str, tuple[int, int]]()
    if new and old:
        counts, beside = (_counts(turn.reading(pod) for pod in each[:2]) for each in (new, old))
    for name, (successes, failures) in sorted(counts.items()):
        if failures < _FEWEST_FAILURES:
            continue
        share, theirs = failures / (successes + failures), beside.get(name, (0, 0))
        before = max(mark.failing.get(name, 0), theirs[1] / max(1, sum(theirs)))
        if share > before + max(_SMALLEST_RISE, min(before, (1 - before) / 2)):
            requests = f"the requests of Gateway {member.place} to {losses.address_of(name)}"
            yield "5xx", f"{share:.0%} of {requests} failed, against {before:.0%} before"


def _counts(readings: Iterable[Reading | None]) -> dict[str, tuple[int, int]]:
    counts: dict[str, tuple[int, int]] = {}
    for name, (successes, failures) in (each for reading in readings if reading for each in reading.recent.items()):
        before = counts.get(name, (0, 0))
        counts[name] = before[0] + successes, before[1] + failures
    return counts
