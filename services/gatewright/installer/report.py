"""Puts the controllers' parts of the status together, into one report for each object. Pure."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from gatewright.installer.desired import Desired
from gatewright.installer.outcome import Outcome, Problem, blocked, combine, warn
from gatewright.installer.results import (
    VALUES_NEED_ATTENTION,
    Arriving,
    Change,
    CrdOwners,
    DeletionWaits,
    Istiod,
    NotApplied,
    Rolling,
    Versions,
)
from gatewright.installer.steps import Deploy
from gatewright.model.api.installation import RelatedResource
from gatewright.model.api.rollout import Progress
from gatewright.model.conditions import (
    DEFAULTS_APPLIED,
    DELETING,
    INSTALLED,
    READY,
    UNDER_WAY,
    Condition,
    condition,
    safe_message,
)
from gatewright.model.gates import unknown_gates
from gatewright.model.messages.reports import IstiodHealth, ObjectReport, Report
from gatewright.model.objects import Json, Ref, dig, generation_of, name_of, uid_of
from gatewright.runtime.hosted import secret_name

# These keep each message under the bus's limit.
_RELATED_LIMIT, _WARNING_LIMIT = 500, 30
_PREPARED = condition("ReadyToApply", True, "InstallationPrepared", "The cluster is reached through its kubeconfig.")
_OF_KSTATUS = ["Reconciling", "Stalled"]
# These end with no change of the spec, so a GitOps tool should wait for them and not give up.
_AWAITED = (
    *("NoGatewayClass", "GatewayApiMissing", "WaitingForInputs", "ApiServerFailing", "ClusterUnreachable"),
    *("AwaitingApproval", "RolloutPaused", "RehearsalBlocked", "Suspended", "ReleaseLocked", "NamespaceTerminating"),
)


class Part(NamedTuple):
    """One controller's latest outcome, and the objects that it is about."""

    outcome: Outcome
    classes: list[Json]
    installation: Json | None
    desired: Desired | None = None  # None while it waits
    waits_for_slot: bool = False
    waiting: Problem | None = None  # why it cannot reconcile; the outcome is then its last one
    refused: bool = False  # the hosted cluster is unreachable or not admitted

    @property
    def suspended(self) -> bool:
        return bool(self.desired and self.desired.spec.suspend)


def merged(main: Part, parts: Mapping[str, Part]) -> Outcome:
    outcome = combine(part.outcome for part in (main, *(each for each in parts.values() if each is not main)))
    if main.waiting:  # Only the ready condition is reported, and the others stay as they are.
        return blocked(*main.waiting) + Outcome(results=outcome.results, warnings=outcome.warnings)
    if main.suspended and main.outcome.blocker and main.outcome.steps:
        message = "The Installation is suspended, so nothing is written. Run `gatewright resume` to go on."
        outcome = blocked("Suspended", message) + outcome
    stopped = ((name, part.waiting) for name, part in parts.items() if part.waiting)
    return combine(
        [*(warn(why.reason, f"The {name} are not kept up. {why.message}") for name, why in stopped), outcome]
    )


def cluster_report(main: Part, outcome: Outcome) -> Report:
    versions, istiod, crds = outcome.result(Versions) or Versions(), outcome.result(Istiod), outcome.result(CrdOwners)
    return Report(
        mode=versions.mode,
        wanted_version=versions.wanted[:100],
        version=versions.installed,
        helm_revision=versions.helm_revision,
        sample=versions.sample,
        suspended=main.suspended,
        istiod=istiod.health if istiod else None,
        readiness=outcome.condition(READY),
        rollout=outcome.result(Progress),
        crds=crds.owners if crds else {},
        warnings=[safe_message(each.message) for each in outcome.warnings[:_WARNING_LIMIT]],
    )


def class_reports(main: Part, outcome: Outcome) -> list[ObjectReport]:
    types = dict.fromkeys(each.type for each in outcome.conditions if each.type not in outcome.dropped)
    common = {type_: said for type_ in types if (said := outcome.condition(type_))}
    own: dict[str, dict[str, Condition]] = {}
    for name, each in outcome.class_conditions:
        own.setdefault(name, {})[each.type] = each
    arriving = found.names if not main.waiting and (found := outcome.result(Arriving)) else frozenset()
    failing = outcome.result(NotApplied)
    if main.suspended or main.waits_for_slot or failing:
        pending = condition(INSTALLED, None, "Pending", "This class is not in the release yet.")
        own |= {name: own.get(name, {}) | {INSTALLED: pending} for name in arriving}
        arriving = frozenset()
    # Otherwise an arriving class is in the release within a second, and hears of it then.
    return [
        _on(each, list((common | own.get(name_of(each), {})).values()), dropped=list(dict.fromkeys(outcome.dropped)))
        for each in main.classes
        if name_of(each) not in arriving
    ]


def installation_report(
    main: Part, outcome: Outcome, plurals: Mapping[str, str], *, hosted: bool
) -> list[ObjectReport]:
    if not (installation := main.installation):
        return []
    fields: Json = {"observedGeneration": generation_of(installation)}
    if not hosted and secret_name(installation):
        message = (
            f"{name_of(installation)} is the name of the cluster that Gatewright runs on, so this Installation, "
            "which has a kubeconfigSecretRef, is ignored. Create it under another name."
        )
        ready = [condition("Ready", False, "InvalidSpec", message)]
        return [_on(installation, [*ready, *_for_kstatus(ready)], fields=fields)]
    conditions = [each.model_copy(update={"type": "Ready"}) for each in [outcome.condition(READY)] if each]
    if main.waiting and main.refused:
        conditions.append(condition(_PREPARED.type, False, "InstallationPrepareFailed", main.waiting.message))
    elif hosted:
        conditions.append(_PREPARED)
    if main.desired:
        fields["sources"] = dig(installation, "spec", "inherited", "sources") or None
    if main.desired and (istiod := outcome.result(Istiod)):
        conditions += [_applied(main, outcome), *_validity(main.desired, outcome)]
        conditions += [_progressing(istiod.health, outcome.result(Rolling)), *_health(istiod.health)]
        mode, versions = main.desired.mode, outcome.result(Versions) or Versions()
        fields |= {"mode": "Helm" if mode == "helm" else "OLM", "version": versions.installed or None}
        if not outcome.result(NotApplied):
            related = [_address(ref, plurals) for ref in dict.fromkeys(outcome.related)][:_RELATED_LIMIT]
            numbered = (each for each in istiod.generations.items() if each[0] in outcome.related)
            generations = [_address(ref, plurals) | {"lastGeneration": number} for ref, number in numbered]
            fields |= {"relatedResources": related or None, "generations": generations or None}
    if waits := outcome.result(DeletionWaits):
        conditions.append(condition(DELETING, True, *waits.problem))
    return [_on(installation, [*conditions, *_for_kstatus(conditions)], fields=fields, dropped=_OF_KSTATUS)]


def _for_kstatus(conditions: list[Condition]) -> Iterator[Condition]:
    """The conditions `Reconciling` and `Stalled`, which Flux and Helm read. Each is present only while it is true."""
    for ready in (each for each in conditions if each.type == "Ready" and each.status != "True"):
        passes = ready.reason in UNDER_WAY or ready.reason in _AWAITED
        yield condition("Reconciling" if passes else "Stalled", True, ready.reason, ready.message)


def _on(obj: Json, conditions: list[Condition], **more: object) -> ObjectReport:
    identity = {"kind": obj["kind"], "name": name_of(obj), "uid": uid_of(obj), "generation": generation_of(obj)}
    return ObjectReport.model_validate(identity | more | {"conditions": conditions})


def _address(ref: Ref, plurals: Mapping[str, str]) -> Json:
    api = {"group": ref.group, "version": ref.api_version.rpartition("/")[2], "resource": plurals[ref.kind]}
    return RelatedResource(**api, namespace=ref.namespace, name=ref.name).as_json()


def _applied(main: Part, outcome: Outcome) -> Condition:
    if failures := [each.problem for each in outcome.results if isinstance(each, NotApplied)]:
        return condition("Applied", False, failures[0].reason, "\n".join(each.message for each in failures))
    if main.suspended:
        held = len(outcome.steps)
        return condition("Applied", not held, "Suspended", f"Suspended, with {held} writes held back.")
    if main.waits_for_slot:
        return condition("Applied", None, "Applying", "A change waits for one of Helm's slots; see helm_slots.")
    if (change := outcome.result(Change)) and change.gated and (rolling := outcome.result(Rolling)):
        return condition("Applied", None, "Applying", rolling.state.message)
    if any(isinstance(step, Deploy) for step in main.outcome.steps):
        return condition("Applied", None, "Applying", "Helm is applying a change.")
    if (installed := outcome.condition(INSTALLED)) and installed.status != "True":
        return condition("Applied", False, installed.reason, installed.message)
    warnings = [each.message for each in outcome.warnings if each.reason != VALUES_NEED_ATTENTION]
    return condition("Applied", True, "InstallationApplied", "\n".join(warnings[:_WARNING_LIMIT]))


def _validity(desired: Desired, outcome: Outcome) -> Iterator[Condition]:
    if unknown := unknown_gates(desired.gates):
        note = f"gatewright: [{' '.join(unknown)}] are unknown feature gates; defaults apply."
        yield condition("ValidFeatureGates", False, "InvalidFeatureGatesExisting", note)
    else:
        yield condition("ValidFeatureGates", True, "FeatureGatesAllValid")
    problems = [each.message for each in outcome.warnings if each.reason == VALUES_NEED_ATTENTION]
    yield condition(
        "ValidValues", not problems, VALUES_NEED_ATTENTION if problems else "ValuesAllValid", "\n".join(problems)
    )
    classes: dict[Condition, list[str]] = {}
    for name, each in outcome.class_conditions:
        if each.type == DEFAULTS_APPLIED:
            classes.setdefault(each, []).append(name)
    lines = "\n".join(f"{each.message} Classes: {', '.join(names)}." for each, names in classes.items())
    yield condition(DEFAULTS_APPLIED, not classes, next(iter(classes)).reason if classes else "NothingWaits", lines)


def _progressing(health: IstiodHealth | None, rolling: Rolling | None) -> Condition:
    if rolling:
        return condition("Progressing", rolling.state.reason != "RolloutHalted", *rolling.state)
    if health and health.rolling:
        return condition("Progressing", True, "InstallationDeploymentRolling", "istiod's Deployment is rolling.")
    return condition("Progressing", False, "InstallationUpToDate")


def _health(health: IstiodHealth | None) -> Iterator[Condition]:
    if health is None:
        for type_, holds in (("Available", False), ("IstiodDesiredDegraded", True)):
            yield condition(type_, holds, "GetDeploymentFailed", "istiod has no Deployment.")
        return
    yield condition(
        "Available", health.available > 0, "InstallationAvailable" if health.available else "NoAvailablePods"
    )
    if missing := max(0, health.wanted - health.available):
        yield condition(
            "IstiodDesiredDegraded", True, "UnavailablePods", f"{missing} of istiod's pods are unavailable."
        )
    else:
        yield condition("IstiodDesiredDegraded", False, "DeploymentsFunctional")
