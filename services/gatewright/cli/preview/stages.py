"""Looks past the installer's next pass, where that pass only sets off a longer move."""

from dataclasses import replace

from gatewright.installer.decide.actions import Action, Amend, Plan, Write
from gatewright.installer.decide.facts import Facts, Releases
from gatewright.installer.decide.helm.record import read_record
from gatewright.installer.decide.helm.repair import RELEASE_ANNOTATION
from gatewright.installer.decide.plan import plan as decide
from gatewright.model.conditions import READY, UNDER_WAY
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import Json, annotations_of, dig, finalizers_of, merge
from gatewright.model.olm_kinds import ISTIO, ISTIO_REVISION
from gatewright.model.settings import Settings

_MOST_PASSES = 4

Stage = tuple[Facts, Plan]


def stages(facts: Facts, settings: Settings) -> list[Stage]:
    """The next pass, then those that can be foreseen. They are planned as if the Installation were not suspended."""
    if dig(facts.installation, "spec", "suspend"):
        facts = replace(facts, installation=merge(facts.installation or {}, {"spec": {"suspend": False}}))
    found = [(facts, decide(facts, settings))]
    while len(found) < _MOST_PASSES and (following := _afterwards(*found[-1], settings)):
        found.append((following, decide(following, settings)))
    return found


def steps(found: list[Stage]) -> list[tuple[Action, Facts, bool]]:
    """Each step once, with the facts that it rests on and whether it belongs to a later pass."""
    listed: list[tuple[Action, Facts, bool]] = []
    for number, (facts, plan) in enumerate(found):
        earlier = {(step.key, step.why) for step, _, _ in listed}
        listed += [(step, facts, number > 0) for step in plan.actions if (step.key, step.why) not in earlier]
    return listed


def reason_of(plan: Plan) -> str:
    return plan.conditions[READY].reason if plan.blocked else ""


def _afterwards(facts: Facts, plan: Plan, settings: Settings) -> Facts | None:
    reason = reason_of(plan)
    for step in plan.actions:
        # A hold is recorded before the rollback, and an Istio object gets its owners before its spec.
        if isinstance(step, Write) and step.ref == settings.record_ref:
            if read_record(step.body).hold not in (None, read_record(step.live).hold):
                return replace(facts, live={**facts.live, step.ref: step.body})
        elif isinstance(step, Amend) and step.ref == settings.istio_ref:
            return replace(facts, live={**facts.live, step.ref: merge(step.seen, step.patch)})
    if reason == "RollingBack":
        classes = {key: _released(each, plan, settings) for key, each in facts.watched[GATEWAY_CLASS.key].items()}
        return replace(facts, watched={**facts.watched, GATEWAY_CLASS.key: classes})
    if reason == "Migrating":  # the operator uninstalls its release
        gone = (settings.istio_ref, settings.istio_revision_ref, settings.istiod_ref)
        live = {
            ref: None if ref in gone or RELEASE_ANNOTATION in annotations_of(obj) else obj
            for ref, obj in facts.live.items()
        }
        watched = {**facts.watched, ISTIO.key: {}, ISTIO_REVISION.key: {}}
        return replace(facts, watched=watched, live=live, releases=Releases())
    if plan.mode == "olm" and reason in UNDER_WAY and not facts.serves(ISTIO):  # the operator brings its CRDs
        return replace(facts, absent=facts.absent - {ISTIO.key, ISTIO_REVISION.key})
    return None


def _released(gateway_class: Json, plan: Plan, settings: Settings) -> Json:
    """Helm mode's conditions go in one pass, and its finalizer in the next."""
    conditions = dig(gateway_class, "status", "conditions", default=[])
    kept = [each for each in conditions if each.get("type") not in plan.dropped]
    if kept != conditions:
        return merge(gateway_class, {"status": {"conditions": kept}})
    finalizers = [each for each in finalizers_of(gateway_class) if each != settings.finalizer]
    return merge(gateway_class, {"metadata": {"finalizers": finalizers}})
