"""Istio's CRDs, decided one by one. None is ever deleted, made older, or written while it is another's."""

from dataclasses import dataclass
from typing import Any

from gatewright.installer.decide.actions import Plan, WriteCrd
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import amend
from gatewright.installer.decide.facts import ChartFacts, Facts, LiveCrd
from gatewright.installer.decide.helm.crd_owners import Owner, live_claims, owner_of, without_olm_marks
from gatewright.model.conditions import CRDS_READY
from gatewright.model.crd_shape import preferred_version
from gatewright.model.kinds import CRD
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json, annotations_of, condition_of, is_deleting, merge, parse_timestamp, version_of
from gatewright.model.olm import version_key
from gatewright.model.olm_kinds import INSTALL_PLAN, SUBSCRIPTION
from gatewright.model.release import CrdSummary

VERSION_ANNOTATION = OWN_PREFIX + "istio-version"
# The version annotation outlives another's edit of the spec, so it counts only while this digest still fits.
DIGEST_ANNOTATION = OWN_PREFIX + "spec-digest"

_KEEP = {"helm.sh/resource-policy": "keep"}
_ESTABLISH_SECONDS = 10
_CLAIMS = (SUBSCRIPTION, INSTALL_PLAN)
_ALL_READY = {
    Owner.US: "CRDs installed by Gatewright",
    Owner.OLM: "CRDs managed by OLM",
    Owner.THIRD_PARTY: "CRDs managed by another installer",
}


@dataclass(frozen=True)
class _State:
    owner: Owner
    problem: str = ""  # why it is not ready
    passing: bool = False  # our own write ends the problem in a moment


def keep_crds(plan: Plan, facts: Facts, choices: Choices, chart: ChartFacts | None) -> tuple[str, ...]:
    """Plans the writes and `CRDsReady`. Returns the keys of the steps that Helm must wait for."""
    if chart is None:
        return ()
    keeper = _Keeper(plan, facts, choices, chart, live_claims(facts))
    states = {crd.name: keeper.keep(crd) for crd in chart.crds}
    plan.crd_owners = {name: state.owner.value for name, state in states.items()}
    _tell(plan, choices, states)
    return tuple(action.key for action in plan.actions if isinstance(action, WriteCrd))


@dataclass(frozen=True)
class _Keeper:
    plan: Plan
    facts: Facts
    choices: Choices
    chart: ChartFacts
    claims: set[str]

    def keep(self, wanted: CrdSummary) -> _State:
        live = self.facts.crds.get(wanted.name)
        if live is None:
            self._write(wanted, why=f"created {CRD.ref(wanted.name)}")
            return _State(Owner.US, "not created yet", passing=True)
        owner = owner_of(live.stub, self.claims, self.choices.settings)
        if is_deleting(live.stub):
            return _State(Owner.OLM if owner is Owner.NOBODY else owner, "it is being deleted")
        replaced = owner in (Owner.US, Owner.NOBODY) and self._take_care(wanted, live, adopt=owner is Owner.NOBODY)
        owner = Owner.US if owner is Owner.NOBODY else owner
        needed = preferred_version(wanted.served)
        if needed not in live.summary.served:
            return _State(owner, f"istiod {self.chart.version} needs version {needed}, which it lacks", replaced)
        if not live.established:
            due = parse_timestamp(live.metadata["creationTimestamp"]) + _ESTABLISH_SECONDS
            if self.facts.now < due:
                self.plan.recheck(due)
            return _State(owner, "the API server has not established it", passing=self.facts.now < due)
        return _State(owner)

    def _take_care(self, wanted: CrdSummary, live: LiveCrd, *, adopt: bool) -> bool:
        """Whether its spec is being replaced."""
        differs = wanted.digest != live.summary.digest
        if not (adopt or differs):
            return False
        ref, seen = CRD.ref(wanted.name), live.stub
        adoption: Json = {"reason": "CRDAdopted", "why": f"adopted {ref}, which no operator claims", "confirm": _CLAIMS}
        if differs and self._is_improvement(wanted, live) and self._keeps_stored_versions(wanted, live):
            update = {"reason": "CRDUpdated", "why": f"updated {ref} to that of Istio {self.chart.version}"}
            self._write(wanted, resource_version=version_of(seen), **(adoption if adopt else update))
            return True
        if adopt:
            ours = {"metadata": {"labels": self._labels, "annotations": _KEEP}}
            watched = self.facts.get(CRD, wanted.name) or seen  # the patch is sent once for each version of this
            self.plan.add(amend(watched, merge(without_olm_marks(seen), ours), **adoption))
        return False

    def _is_improvement(self, wanted: CrdSummary, live: LiveCrd) -> bool:
        """By Istio version where the live one's is known. Else the chart's must allow all that it does, and more."""
        known, ours = version_key(self._version_of(live)), version_key(self.chart.version)
        # The sample's version says nothing about its schemas.
        if known and ours and known != ours and not self.chart.sample:
            return known < ours
        lost, gained = live.summary.fields - wanted.fields, wanted.fields - live.summary.fields
        if lost and gained and not self.chart.sample:
            self.plan.warn(
                "CRDNotUpdated",
                f"{CRD.ref(wanted.name)} lacks {min(gained)}, but is kept: it has {min(lost)}, which Istio "
                f"{self.chart.version} does not, so it may be newer. If it is older, apply that version's CRD by hand.",
            )
        return bool(gained) and not lost

    def _version_of(self, live: LiveCrd) -> str:
        """The newest Istio version that is known to ship this very spec."""
        name, digest, notes = live.summary.name, live.summary.digest, annotations_of(live.stub)
        versions = [
            chart.version
            for chart in self.facts.charts.values()
            if any((crd.name, crd.digest) == (name, digest) for crd in chart.crds)
        ]
        if notes.get(DIGEST_ANNOTATION) == digest:
            versions.append(notes.get(VERSION_ANNOTATION, ""))
        return max(versions, key=lambda version: version_key(version) or (), default="")

    def _keeps_stored_versions(self, wanted: CrdSummary, live: LiveCrd) -> bool:
        dropped = sorted(set(live.stored_versions) - set(wanted.versions))
        if dropped:
            self.plan.warn(
                "CRDNotUpdated",
                f"{CRD.ref(wanted.name)} is kept: objects may be stored as {', '.join(dropped)}, which Istio "
                f"{self.chart.version} drops. Migrate them, then remove that from its status.storedVersions.",
            )
        return not dropped

    @property
    def _labels(self) -> dict[str, str]:
        return {self.choices.settings.ownership_key: "true"}

    def _write(self, wanted: CrdSummary, **step: Any) -> None:
        version = self.chart.version
        notes = _KEEP | {VERSION_ANNOTATION: version, DIGEST_ANNOTATION: wanted.digest}
        self.plan.add(
            WriteCrd(ref=CRD.ref(wanted.name), version=version, labels=self._labels, annotations=notes, **step)
        )


def _tell(plan: Plan, choices: Choices, states: dict[str, _State]) -> None:
    unready = [state for state in states.values() if state.problem]
    was_ready = condition_of(choices.leader, CRDS_READY).get("status") == "True"
    owners = {state.owner for state in states.values()}
    if unready and not (was_ready and all(state.passing for state in unready)):
        listing = "".join(
            f"\n- {name}: {state.owner}" + (f" (not ready: {state.problem})" if state.problem else "")
            for name, state in states.items()
        )
        theirs = any(state.owner is not Owner.US for state in unready)
        advice = "; Gatewright does not write those of others, so have their owner update them" if theirs else ""
        plan.say(CRDS_READY, False, "NotReady", f"not all CRDs are ready{advice}{listing}")
    elif len(owners) > 1:
        plan.say(CRDS_READY, True, "MixedOwnership", "CRDs have mixed ownership" + _owners_only(states))
    else:
        owner = next(iter(owners), Owner.US)
        plan.say(CRDS_READY, True, owner.value, _ALL_READY[owner])


def _owners_only(states: dict[str, _State]) -> str:
    return "".join(f"\n- {name}: {state.owner}" for name, state in states.items())
