"""One pass over a rollout that is under way: what it looks at, and what a phase answers. Does no I/O."""

from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from gatewright.health import pods
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch
from gatewright.installer.outcome import NOTHING, Outcome, combine, do
from gatewright.installer.results import Change
from gatewright.installer.rollout.inputs import Inputs, Memory, Questions, Reading
from gatewright.installer.rollout.members import Member, members
from gatewright.model.api.rollout import Finding, Mark, Phase, Rollout, with_mark
from gatewright.model.objects import Json, digest, is_deleting, name_of, place_of, text_at, uid_of
from gatewright.model.registry.kinds import ISTIOD_POD

T = TypeVar("T")

# The subject of findings about a Gateway's proxy as a whole. Once one is approved, the rollout no longer judges that
# Gateway.
PROXY = "proxy"


@dataclass(frozen=True)
class Answer:
    phase: Phase
    message: str
    work: Outcome = NOTHING
    findings: Sequence[Finding] = ()
    failed: bool = False  # If true, the findings fail the rollout. If false, they only make it wait.
    stages: Mapping[str, tuple[str, str]] = field(default_factory=dict)  # by Gateway, where its mark says too little
    pods: Set[str] = frozenset()  # the rehearsal's pods that are still needed
    batch: Sequence[str] = ()


class Turn:
    """Gives a phase its timers and readings, and notes which ones it asked for.

    A timer that a pass does not ask about is reset.
    """

    def __init__(self, desired: Desired, inputs: Inputs, rollout: Rollout, change: Change) -> None:
        self.desired, self.inputs, self.rollout, self.change = desired, inputs, rollout, change
        self.now, self.spec, self.questions = inputs.now, desired.spec.rollout, Questions()
        # Time in which we could not watch proves nothing, and is no failure either.
        self._scope = rollout.attempt, rollout.phase, inputs.synced_since
        self._before = inputs.memory if inputs.memory.scope == self._scope else Memory()
        self._since: dict[str, float] = {}
        self._suspects: dict[str, tuple[float, frozenset[Any]]] = {}
        self.verdicts = dict(self._before.verdicts)
        self._accepted = frozenset(rollout.accepted)

    @property
    def memory(self) -> Memory:
        return Memory(self._scope, self._since, self._suspects, self.verdicts)

    @cached_property
    def members(self) -> list[Member]:
        """The Gateways that the change reaches.

        During a rollback it reaches none, so those that are marked or were listed stay members.
        """
        everyone, listed = members(self.desired, self.inputs), {each.gateway for each in self.rollout.gateways}
        return [each for each in everyone if each.mark or each.place in listed or self.change.reaches(each.class_name)]

    def since(self, key: str) -> float:
        """When the timer of that name started, which is the first of the consecutive passes that have asked for it."""
        return self._since.setdefault(key, self._before.since.get(key, self.now))

    def has_begun(self, key: str) -> bool:
        return key in self._before.since

    def lasted(self, key: str, seconds: float) -> bool:
        return self.now - self.since(key) >= seconds

    def is_late(self, key: str) -> bool:
        return self.lasted(key, self.desired.settings.upgrade_timeout_seconds)

    @property
    def in_time(self) -> str:
        return f"within {self.desired.settings.upgrade_timeout_seconds:g} s"

    def lasting(self, key: str, found: Set[T], at: float, seconds: float) -> frozenset[T] | None:
        """The items that every pass has found for that many seconds.

        None while it is too early to tell, and empty once they are gone.
        """
        began, earlier = self._before.suspects.get(key, (at, frozenset(found)))
        if left := frozenset(item for item in found if item in earlier):
            self._suspects[key] = began, left
            return left if at - began >= seconds else None
        return frozenset()

    def is_suspect(self, key: str) -> bool:
        return key in self._before.suspects

    def reading(self, pod: Json, every: float = 1) -> Reading | None:
        """The latest answer, if the pod was asked during this phase."""
        self.questions.proxies[uid_of(pod)] = pod, every
        found = self.inputs.readings.get(uid_of(pod))
        return found if found and found.at >= self.since("the phase") else None

    def serving(self, member: Member, every: float = 1) -> Reading | None:
        """The reading of the Gateway's newest ready pod that answers."""
        found = None
        for pod in member.ready[:3]:
            if not ((found := self.reading(pod, every)) and found.error):
                break
        return found

    def istiod_leads(self) -> bool:
        """Whether one of istiod's present pods holds the Lease, and the old pods have gone.

        Only the holder writes the Gateways' templates, and a proxy stays connected to an old pod until that has gone.
        """
        self.questions.lease, lease, own = True, self.inputs.lease, self.inputs.objects(ISTIOD_POD)
        stopping = any(map(is_deleting, own)) and not self.lasted("istiod's old pods", 60)
        return lease is not None and not stopping and is_led_by_one_of(own, lease)

    def finding(self, member: Member, subject: str, message: str) -> list[Finding]:
        """A list of that one finding, or an empty list if an admin has accepted it."""
        key = _key(member, subject)
        return [] if key in self._accepted else [Finding(gateway=member.place, key=key, message=message)]

    def is_excused(self, member: Member) -> bool:
        return bool(member.mark and member.mark.ill) or self.is_waived(member)

    def is_waived(self, member: Member) -> bool:
        return bool(self._accepted) and _key(member, PROXY) in self._accepted

    def has_accepted_harm(self, member: Member) -> bool:
        return bool(self._accepted) and _key(member, "")[:8] in self._accepted_gateways

    @cached_property
    def _accepted_gateways(self) -> set[str]:
        return {key[:8] for key in self._accepted}


def is_led_by_one_of(istiods: Iterable[Json], lease: Json | None) -> bool:
    return not lease or text_at(lease, "spec", "holderIdentity") in map(name_of, pods.living(istiods))


def _key(member: Member, subject: str) -> str:
    return digest(member.place)[:8] + digest(subject)[:8]


def set_mark(deployment: Json, mark: Mark | None, why: str, reason: str = "") -> Outcome:
    """Sets or removes the mark.

    The patch fails if the Deployment has changed, since a user may have paused it or begun a roll.
    """
    return do(patch(deployment, with_mark(deployment, mark), unchanged=True, why=why, reason=reason))


def release_all(deployments: Iterable[Json]) -> Outcome:
    """Takes our mark off each Deployment, which also ends a pause of ours."""
    return combine(set_mark(each, None, f"released Deployment {place_of(each)}") for each in deployments)


def sentence(text: str) -> str:
    return text.rstrip(". ") + "."
