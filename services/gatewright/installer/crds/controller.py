"""The CRDs' controller: what it reads, what each state calls for, and `CRDsReady`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, assert_never

from gatewright.installer.cache import LiveCache
from gatewright.installer.charts import ChartSummary
from gatewright.installer.controller import COMMON_KINDS, Context, Controller
from gatewright.installer.crds import states
from gatewright.installer.crds.inputs import Inputs, LiveCrd
from gatewright.installer.crds.owners import Owner, owner_of, standing_claims, without_olm_marks
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import patch
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, combine, do, give, say, warn
from gatewright.installer.results import CRD_CREATED, CrdOwners, CrdsApplied, CrdsWanted, NotApplied
from gatewright.installer.steps import Scope, WriteCrd
from gatewright.model.conditions import CRDS_READY
from gatewright.model.formats.crd_shape import preferred_version
from gatewright.model.istio.release import CrdSummary
from gatewright.model.objects import condition_of, is_deleting, merge, name_of, parse_timestamp, resource_version_of
from gatewright.model.registry.kinds import CRD
from gatewright.model.registry.olm_kinds import INSTALL_PLAN, SUBSCRIPTION

_ESTABLISH_SECONDS = 10
_ALL_READY = {
    Owner.US: "CRDs installed by Gatewright",
    Owner.OLM: "CRDs managed by OLM",
    Owner.THIRD_PARTY: "CRDs managed by another installer",
}


class _Health(NamedTuple):
    owner: Owner
    problem: str = ""  # why it is not ready
    passing_until: float = 0  # Until this time, the problem is expected to end through our own write.


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    if not (wanted := observed.crds_wanted) or not desired.active:
        return _owners_at_rest(desired, observed)
    claims, work, health = standing_claims(observed), [], {}
    for crd in wanted.chart.crds:
        live = observed.crds.get(crd.name)
        if desired.adopted and not live:  # Helm would refuse to take ours into the admin's base release
            continue
        owner = owner_of(live.stub, claims, desired.names) if live else Owner.US
        state = states.classify(crd, live, owner, wanted)
        work.append(_act(desired, observed, state, crd, wanted.chart, adopt=owner is Owner.NOBODY))
        health[crd.name] = _health(crd, live, owner, wanted.chart, replaced=isinstance(state, states.Outdated))
    outcome = combine(work)
    applied = not any(isinstance(step, WriteCrd) for step in outcome.steps)
    result = CrdsApplied(wanted.chart.version if applied else "")
    return outcome + _readiness(desired, observed.now, health) + give(result)


def _owners_at_rest(desired: Desired, observed: Inputs) -> Outcome:
    claims = standing_claims(observed)
    istios = (each for each in observed.objects(CRD) if name_of(each).endswith(".istio.io"))
    owners = {name_of(each): owner_of(each, claims, desired.names).value for each in istios}
    return give(CrdOwners(owners, {})) if owners else NOTHING


def _act(
    desired: Desired, observed: Inputs, state: states.State, crd: CrdSummary, chart: ChartSummary, *, adopt: bool
) -> Outcome:
    ref, labels = CRD.ref(crd.name), {desired.names.ownership_key: "true"}
    notes = states.KEEP | {states.VERSION_ANNOTATION: chart.version, states.DIGEST_ANNOTATION: crd.digest}
    metadata = {"labels": labels, "annotations": notes}
    story: dict[str, Any] = {"reason": "CRDUpdated", "why": f"updated {ref} to that of Istio {chart.version}"}
    if adopt:
        claims = (Scope(SUBSCRIPTION), Scope(INSTALL_PLAN))
        story = {"reason": "CRDAdopted", "why": f"adopted {ref}, which no operator claims", "confirm": claims}
    match state:
        case states.Missing():
            return do(
                WriteCrd(ref=ref, version=chart.version, metadata=metadata, reason=CRD_CREATED, why=f"created {ref}")
            )
        case states.Outdated(live):
            guard = {"resourceVersion": resource_version_of(live.stub)}
            return do(WriteCrd(ref=ref, version=chart.version, metadata=metadata | guard, **story))
        case states.Kept(live, caveat):
            changes = merge(without_olm_marks(live.stub), {"metadata": {"labels": labels, "annotations": states.KEEP}})
            seen = observed.get(CRD, crd.name) or live.stub  # the patch is sent once for each change of this
            adoption = do(patch(seen, changes, unchanged=True, **story)) if adopt else NOTHING
            return adoption + (warn("CRDNotUpdated", f"{ref} {caveat}") if caveat else NOTHING)
        case states.NotOurs():
            return NOTHING
    assert_never(state)


def _health(crd: CrdSummary, live: LiveCrd | None, owner: Owner, chart: ChartSummary, *, replaced: bool) -> _Health:
    if live is None:
        return _Health(owner, "not created yet", float("inf"))
    if is_deleting(live.stub):
        return _Health(Owner.OLM if owner is Owner.NOBODY else owner, "it is being deleted")
    owner, needed = Owner.US if owner is Owner.NOBODY else owner, preferred_version(crd.served)
    if needed not in live.summary.served:
        return _Health(
            owner, f"istiod {chart.version} needs version {needed}, which it lacks", float("inf") if replaced else 0
        )
    if not live.established:
        due = parse_timestamp(live.metadata["creationTimestamp"]) + _ESTABLISH_SECONDS
        return _Health(owner, "the API server has not established it", due)
    return _Health(owner)


def _readiness(desired: Desired, now: float, health: dict[str, _Health]) -> Outcome:
    unready = [each for each in health.values() if each.problem]
    lasting = {name: each for name, each in health.items() if each.problem and each.passing_until <= now}
    owners = {each.owner for each in health.values()}
    listing = "".join(
        f"\n- {name}: {each.owner}" + (f" (not ready: {each.problem})" if each.problem else "")
        for name, each in health.items()
    )
    before = condition_of(desired.leader, CRDS_READY).get("status")
    if unready and not lasting and before == "False":
        said = NOTHING  # Otherwise every class would be written to each time that one more CRD is established.
    elif lasting or (unready and before != "True"):
        theirs = any(each.owner is not Owner.US for each in unready)
        advice = "; Gatewright does not write those of others, so have their owner update them" if theirs else ""
        said = say(CRDS_READY, False, "NotReady", f"not all CRDs are ready{advice}{listing}")
    elif len(owners) > 1:
        said = say(CRDS_READY, True, "MixedOwnership", f"CRDs have mixed ownership{listing}")
    else:
        owner = next(iter(owners), Owner.US)
        said = say(CRDS_READY, True, owner.value, _ALL_READY[owner])
    result = CrdOwners(
        {name: each.owner.value for name, each in health.items()}, {n: e.problem for n, e in lasting.items()}
    )
    again = min((each.passing_until for each in unready if each.passing_until > now), default=None)
    return said + Outcome(results=(result,), again_at=again)


class Crds(Controller[Inputs]):
    name = "CRDs"
    kinds = (*COMMON_KINDS, CRD, SUBSCRIPTION, INSTALL_PLAN)
    reconcile = staticmethod(reconcile)

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cache = LiveCache(context.kube, [CRD], LiveCrd.of)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Inputs:
        wanted = others.result(CrdsWanted)
        found = await self.cache.read(
            [CRD.ref(crd.name) for crd in wanted.chart.crds] if wanted else (), observed.watched
        )
        return Inputs(**vars(observed), crds_wanted=wanted, crds={ref.name: crd for ref, crd in found.items() if crd})

    @staticmethod
    def status(outcome: Outcome, failures: Mapping[str, Problem]) -> Outcome:
        if not (problem := next((failures[step.key] for step in outcome.steps if step.key in failures), None)):
            return outcome
        results = [
            replace(each, problem=problem) if isinstance(each, CrdsApplied) else each for each in outcome.results
        ]
        failed = replace(outcome, results=(NotApplied(Problem("CRDApplyFailed", problem.message)), *results))
        return say(CRDS_READY, False, "Error", problem.message) + failed

    def while_waiting(self, why: Problem) -> Outcome:
        return give(CrdsApplied(problem=why))
