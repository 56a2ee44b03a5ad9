"""Decides one Fleet's next step and its status. It is pure: all progress is stored in the objects."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from gatewright.fleet import summary
from gatewright.fleet.members import Member, has_gateways_down, is_new, judge
from gatewright.fleet.rollout import current_rollout, next_rollout
from gatewright.fleet.waves import Course, Progress, advance
from gatewright.model.api.fleet import ClusterStatus, FleetRollout, FleetStatus, Revision, approvals_of, fleet_status_of
from gatewright.model.api.installation import Inherited, InvalidSpec
from gatewright.model.api.membership import Membership, wave_of
from gatewright.model.conditions import Condition
from gatewright.model.istio.versions import VersionError
from gatewright.model.objects import Json, name_of, timestamp

_MOST_FAILED, _MOST_LISTED, _LONGEST_MESSAGE = 50, 300, 600


@dataclass(frozen=True)
class Facts:
    fleet: Json
    membership: Membership
    installations: Mapping[str, Json]  # all of them, as on the bus
    store: Sequence[str]
    now: float
    refusals: Mapping[str, str] = field(default_factory=dict)  # why the API server refuses a cluster the template


@dataclass(frozen=True)
class Handover:
    cluster: str
    inherited: Inherited
    tries_again: bool = False


@dataclass(frozen=True)
class Plan:
    status: FleetStatus
    conditions: list[Condition]
    handovers: list[Handover] = field(default_factory=list)
    again_at: float = float("inf")


def plan(facts: Facts) -> Plan:
    name, stored, now = name_of(facts.fleet), fleet_status_of(facts.fleet), facts.now
    if isinstance(spec := facts.membership.specs[name], InvalidSpec):
        return Plan(stored, summary.stuck("InvalidSpec", str(spec)))
    try:
        rollout, target = current_rollout(facts.fleet, stored, facts.store, now)
    except VersionError as error:
        return Plan(stored, summary.stuck("VersionUnavailable", f"The template's alias cannot be resolved: {error}"))

    claims = {cluster: list(facts.membership.claimants(each)) for cluster, each in sorted(facts.installations.items())}
    claims = {cluster: fleets for cluster, fleets in claims.items() if name in fleets}
    yielded = _yielded(name, claims, rollout, facts.membership)
    rollout = rollout.model_copy(update={"yielded": yielded or None})
    members = [
        judge(each, name, wave_of(spec, each), target, now, facts.refusals.get(name_of(each), ""))
        for each in (facts.installations[cluster] for cluster in claims if cluster not in yielded)
    ]
    # A new cluster gets the last good template at once. Otherwise it would install with defaults, and then upgrade.
    fresh = {each.name for each in members if stored.last_good and is_new(each.installation)} - facts.refusals.keys()
    new, others = [each for each in members if each.name in fresh], [each for each in members if each.name not in fresh]

    course = _course(
        facts, stored, Course(name, spec, rollout, False, approvals_of(facts.fleet), (), now), target, others
    )
    progress, rollout, last_good = advance(course, others), course.rollout, stored.last_good
    if not rollout.ended and all(wave.state == "Done" for wave in progress.waves):
        rollout = rollout.model_copy(update={"ended": timestamp(now)})
        if not rollout.aborted and (not progress.failed or any(each.state == "Updated" for each in members)):
            last_good = target

    handovers = [_handover(course, each, target, rollout.id) for each in progress.starting]
    handovers += (_handover(course, each, last_good, "") for each in new if last_good)
    status = FleetStatus(
        total=len(members),
        updated=sum(wave.updated for wave in progress.waves),
        failed=len(progress.failed),
        waves=progress.waves,
        clusters=_listed(members, progress),
        rollout=rollout,
        last_good=last_good,
    )
    conditions = [*summary.readiness(name, status), *summary.overlap(name, claims, yielded)]
    return Plan(status, conditions, handovers, progress.again_at)


def _yielded(
    name: str, claims: Mapping[str, list[str]], rollout: FleetRollout, membership: Membership
) -> dict[str, str]:
    """The clusters that this Fleet leaves to an older one, each with that Fleet's name.

    Deleting the older Fleet must change nothing, so its clusters stay out until this Fleet's next template.
    """
    orphans = {
        cluster: fleet
        for cluster, fleet in (rollout.yielded or {}).items()
        if cluster in claims and fleet not in membership.specs
    }
    return orphans | {cluster: fleets[0] for cluster, fleets in claims.items() if fleets[0] != name}


def _course(facts: Facts, stored: FleetStatus, course: Course, target: Revision, members: list[Member]) -> Course:
    """Completes the course from the stored status, and reopens an ended rollout if a cluster lacks the template."""
    rollout = course.rollout
    if rollout.ended and any(course.wants(each) and not each.out_of_reach for each in members):
        # A cluster that joins with a running istiod goes through the waves, their approvals and their budget.
        again = rollout.model_copy(update={"ended": None})
        rollout = again if rollout.aborted else next_rollout(facts.fleet, rollout, rollout.revision, facts.now)
    goes_on = stored.rollout and (stored.rollout.id, stored.rollout.aborted) == (rollout.id, rollout.aborted)
    is_proven = bool(stored.last_good and stored.last_good.revision == target.revision)
    return replace(course, rollout=rollout, is_proven=is_proven, before=stored.waves if goes_on else ())


def _handover(course: Course, member: Member, template: Revision, rollout: str) -> Handover:
    tries_again = course.retries(member)
    inherited = Inherited(
        fleet=course.fleet,
        revision=template.revision,
        rollout=rollout,
        since=timestamp(course.now),
        retry=course.rollout.retry or "",
        gateways_were_down=has_gateways_down(member.installation),
        spec=template.template,
    )
    return Handover(member.name, inherited, tries_again)


def _listed(members: list[Member], progress: Progress) -> list[ClusterStatus]:
    starting = (replace(each, state="Updating", message="It is given the template.") for each in progress.starting)
    failed = (replace(each, state="Failed") for each in progress.failed[:_MOST_FAILED])
    shown = [*failed, *starting, *(each for each in members if each.state == "Updating")][:_MOST_LISTED]
    return [
        ClusterStatus(name=each.name, wave=each.wave.name, state=each.state, message=each.message[:_LONGEST_MESSAGE])
        for each in shown
    ]
