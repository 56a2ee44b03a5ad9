"""Notes how each Gateway is, and pauses its Deployment, so that istiod's new template replaces no pod."""

from gatewright.health import losses, pods
from gatewright.health.judge import judge, proxy_problems
from gatewright.installer.outcome import combine
from gatewright.installer.rollout.inputs import Reading
from gatewright.installer.rollout.members import Member, hash_of
from gatewright.installer.rollout.turn import PROXY, Answer, Turn, set_mark
from gatewright.model.api.rollout import Finding, Mark, is_paused_by_us
from gatewright.model.objects import generation_of

_ROLL_SECONDS = 60
_READ_SECONDS = 15
_TRAFFIC_SECONDS = 2  # Requests are counted for this long, to tell which backends already fail.
_NOTED_ITEMS, _NOTED_BACKENDS = 200, 100


def pause(turn: Turn) -> Answer:
    turn.since("the phase")
    work, waiting, late = [], dict[str, tuple[str, str]](), list[Finding]()
    for member in turn.members:
        if member.mark and member.mark.attempt == turn.rollout.attempt:
            continue
        if not member.serves or turn.is_waived(member):  # a paused Deployment without pods would get none
            work += [set_mark(member.deployment, None, f"released Gateway {member.place}")] if member.mark else []
            continue
        reading, rolling = turn.serving(member), member.is_mid_roll and not member.is_paused
        if rolling and not pods.first_trouble(member.pods, turn.now) and not turn.lasted("the phase", _ROLL_SECONDS):
            waiting[member.place] = "Waiting", "Its own roll is to end first."
        elif (reading and reading.span >= _TRAFFIC_SECONDS) or (
            reading and reading.error and turn.lasted("the phase", _READ_SECONDS)
        ):
            waiting[member.place] = "Waiting", ""
            work.append(set_mark(member.deployment, _mark(turn, member, reading), f"paused Gateway {member.place}"))
        else:
            waiting[member.place] = "Waiting", ""
        if turn.is_late("the phase"):
            late += turn.finding(member, PROXY, f"Gateway {member.place} could not be paused {turn.in_time}")
    if waiting or work:
        message = "The Gateways' Deployments are being paused."
        return Answer("Pausing", message, combine(work), late, failed=bool(late), stages=waiting)
    return Answer("Pausing" if turn.rollout.paused else "UpgradingIstiod", "istiod is to be upgraded next.")


def _mark(turn: Turn, member: Member, reading: Reading) -> Mark:
    # The mark of an earlier change, which this one replaces.
    kept = member.mark if is_paused_by_us(member.deployment) else None
    shares = {
        name: max(_share(*counts), _share(*reading.recent.get(name, (0, 0)))) for name, counts in reading.totals.items()
    }
    worst = sorted(((share, name) for name, share in shares.items() if share), reverse=True)[:_NOTED_BACKENDS]
    return Mark(
        attempt=turn.rollout.attempt,
        stage="Paused" if kept or not (member.is_paused or member.is_mid_roll) else "Watched",
        template=kept.template if kept else member.template,
        image=kept.image if kept else member.image,
        pod_hash=hash_of(member.ready[0]),
        generation=generation_of(member.gateway),
        ill=bool(reading.rejected_listeners or any(proxy_problems(member.facts, turn.now))),
        problems=[each.reason for each in judge(member.facts, turn.now).problems],
        served=None if reading.error else losses.sample(reading.items, _NOTED_ITEMS),
        rejecting=bool(reading.rejections or reading.error),
        failing={name: round(share, 4) for share, name in worst},
    )


def _share(successes: int, failures: int) -> float:
    return failures / (successes + failures) if failures else 0
