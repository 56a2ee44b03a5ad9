"""Which clusters get the template next, and how each wave is. Pure."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gatewright.fleet.members import Member, is_well
from gatewright.model.api.fleet import FleetRollout, FleetSpec, Wave, WaveState, WaveStatus
from gatewright.model.objects import parse_timestamp, timestamp
from gatewright.model.wording import listed


@dataclass(frozen=True)
class Course:
    """Everything but the clusters that decides how one Fleet's waves advance."""

    fleet: str
    spec: FleetSpec
    rollout: FleetRollout
    is_proven: bool  # the template has passed every wave before
    approvals: Collection[str]
    before: Sequence[WaveStatus]  # as last written, for this rollout
    now: float

    def wants(self, member: Member) -> bool:
        """Whether the cluster still needs the template. An abort takes back only what this Fleet gave."""
        if self.rollout.aborted:
            return (
                member.state == "Pending" and member.inherited.fleet == self.fleet and bool(member.inherited.revision)
            )
        return member.state == "Pending" or self.retries(member)

    def retries(self, member: Member) -> bool:
        return member.state == "Failed" and member.inherited.retry != (self.rollout.retry or "")

    def answers_for(self, member: Member) -> bool:
        """Whether the cluster's state counts for this rollout.

        If an earlier rollout gave it a template that has since passed every wave, its failure has some other cause.
        """
        return not self.wants(member) and (member.inherited.rollout == self.rollout.id or not self.is_proven)


@dataclass
class Progress:
    waves: list[WaveStatus] = field(default_factory=list)
    starting: list[Member] = field(default_factory=list)
    failed: list[Member] = field(default_factory=list)
    again_at: float = math.inf


def advance(course: Course, members: Sequence[Member]) -> Progress:
    progress, is_open = Progress(), True
    failures = [each for each in members if each.state == "Failed" and course.answers_for(each)]
    budget = course.spec.failure_budget(len(members))
    for wave in course.spec.all_waves:
        own = [each for each in members if each.wave.name == wave.name]
        missed = [each for each in own if each.out_of_reach and course.wants(each)] if is_open else []
        failures += missed
        # The failure budget never halts the way back after an abort.
        is_over = len(failures) > budget and not (course.rollout.aborted or course.rollout.ended)
        status = _wave(course, wave, own, failures if is_over else [], progress, is_open=is_open)
        failed = [*(each for each in own if each.state == "Failed" and not course.wants(each)), *missed]
        counts = {"total": len(own), "updated": sum(each.state == "Updated" for each in own), "failed": len(failed)}
        progress.waves.append(status.model_copy(update=counts))
        progress.failed += failed
        is_open = is_open and status.state == "Done"
    progress.again_at = min([progress.again_at, *(each.deadline for each in members if each.state == "Updating")])
    return progress


def _wave(
    course: Course, wave: Wave, own: list[Member], over_budget: list[Member], progress: Progress, *, is_open: bool
) -> WaveStatus:
    """The wave's state. Clusters that begin now go into `progress`. `is_open` says that earlier waves are done."""
    before = next((each for each in course.before if each.name == wave.name), None)
    soaked = before.soaked if before else None

    def said(state: WaveState, waiting_for: str | None = None, **more: object) -> WaveStatus:
        return WaveStatus(name=wave.name, state=state, waiting_for=waiting_for, soaked=soaked).model_copy(update=more)

    if course.rollout.ended:
        return said("Done")
    if not is_open:
        return said("Waiting", f"wave {next(each.name for each in progress.waves if each.state != 'Done')}")
    wanting = [each for each in own if course.wants(each) and not each.out_of_reach]
    tried = [each for each in own if each.state != "Pending" and course.answers_for(each)]
    busy = [each for each in tried if each.state == "Updating"]
    soaks = bool(tried and wave.soak_seconds and not soaked and not course.rollout.aborted)
    if over_budget and (wanting or busy or soaks or any(each.wave.name == wave.name for each in over_budget)):
        return said("Halted", f"the recovery of {_names(over_budget)}")
    if wanting or busy:
        hold = _hold(course, wave)
        if not hold:
            # Unhealthy clusters go first: the change may repair them, and no healthy cluster is put at risk.
            wanting.sort(key=lambda each: (is_well(each.installation), each.name))
            starting = wanting[: max(0, wave.at_once(len(own)) - len(busy))]
            progress.starting += starting
            busy += starting
        return said(*hold) if hold and wanting else said("Updating", _names(busy))
    if not soaks:
        return said("Done")
    start = before.soak_start if before and before.soak_start else timestamp(math.ceil(course.now))
    if (end := parse_timestamp(start) + wave.soak_seconds) <= course.now:
        return said("Done", soaked=True)
    progress.again_at = end
    return said("Soaking", f"the end of its soak, at {timestamp(end)}", soak_start=start)


def _hold(course: Course, wave: Wave) -> tuple[WaveState, str] | None:
    if course.rollout.aborted:
        return None
    if course.spec.paused:
        return "Paused", f"`gatewright rollout resume --fleet {course.fleet}`"
    if wave.approval == "Manual" and f"{course.rollout.id}/{wave.name}" not in course.approvals:
        return "AwaitingApproval", f"`gatewright rollout approve --fleet {course.fleet}`"
    return None


def _names(members: Sequence[Member]) -> str:
    return listed(sorted(each.name for each in members))
