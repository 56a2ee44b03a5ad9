"""OLM mode: its states, and what each calls for."""

from dataclasses import dataclass, replace
from typing import assert_never

from gatewright.installer.control_plane import classes, extras, migration
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.olm import istio_object
from gatewright.installer.control_plane.olm.findings import Finding, Weight
from gatewright.installer.control_plane.olm.subscription import FOREIGN, keep_operator
from gatewright.installer.control_plane.validator import keep_validator
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import remove
from gatewright.installer.outcome import NOTHING, Outcome, blocked, combine, give, ready, warn
from gatewright.installer.results import Versions
from gatewright.installer.steps import CLASSES, key_of
from gatewright.model.formats.olm import SAIL_PACKAGE
from gatewright.model.gates import Gate
from gatewright.model.names import IN_USE_FINALIZER
from gatewright.model.objects import finalizers_of, is_deleting


@dataclass(frozen=True)
class Blocked:
    findings: list[Finding]


@dataclass(frozen=True)
class Progressing:
    reason: str
    findings: list[Finding]


@dataclass(frozen=True)
class Available:
    findings: list[Finding]


def classify(operator: list[Finding], istio: list[Finding]) -> Blocked | Progressing | Available:
    """A blocker is reported before a stage, and the operator's findings before istiod's."""
    blockers, stages, warnings, _ = ([each for each in operator + istio if each.weight is weight] for weight in Weight)
    if blockers:
        return Blocked([each for each in blockers if each.reason == blockers[0].reason] + warnings)
    if not istio:
        return Available(stages + warnings)
    if any(each.reason == FOREIGN for each in warnings):
        return Progressing(FOREIGN, warnings + stages)
    return Progressing(stages[0].reason, stages[:1] + warnings)


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    if not desired.active:
        return classes.remove_marks(desired) + _uninstall(desired, observed) + give(Versions("olm"))
    versions = give(
        Versions("olm", istio_object.running_version(desired, observed), istio_object.wanted_version(desired))
    )
    if desired.leader in classes.with_our_finalizer(desired.active, desired) and not is_deleting(desired.leader):
        message = (
            "Moving from Helm to OLM: taking Helm mode's conditions and finalizer off the classes. "
            "istiod keeps running, for the operator to take over."
        )
        serving = istio_object.earlier_istiod_serves(desired, observed)
        available = f"{istio_object.available_message(desired, observed)}\n{message}"
        outcome = ready(available) if serving else blocked("RollingBack", message)
        outcome += Outcome(then=_serve(desired, observed))
    else:
        outcome = _serve(desired, observed)
    return classes.remove_marks(desired) + outcome + versions


def _serve(desired: Desired, observed: Inputs) -> Outcome:
    operator, istio = keep_operator(desired, observed), istio_object.readiness(desired, observed)
    if all(each.weight is Weight.STAGE for each in istio) and istio_object.earlier_istiod_serves(desired, observed):
        operator, istio = operator + istio, []
    work = [each.work for each in operator] + [
        warn(*each[1:3]) for each in operator + istio if each.weight in (Weight.BLOCKER, Weight.WARNING)
    ]
    if is_deleting(observed.live.get(desired.names.namespace_ref)):
        return combine([*work, extras.namespace_is_going(desired)])
    work += [
        extras.keep_namespace(desired, observed),
        istio_object.keep_istio(desired, observed),
        extras.keep_policy(desired, observed),
        keep_validator(desired, observed),
    ]
    # Red Hat's istiod writes routes' status without the tag. Until there is a revision, Helm mode's istiod still runs.
    taken_over = bool(observed.live.get(desired.names.istio_revision_ref))
    if (community := desired.names.operator_package == SAIL_PACKAGE) or taken_over:
        wanted = community and desired.gate(Gate.DEFAULT_REVISION_TAG)
        work.append(extras.keep_tag_service(desired, observed, wanted=wanted))
    if taken_over:
        work.append(extras.remove_records(desired, observed, "it is no longer needed"))
    match state := classify(operator, istio):
        case Blocked(findings):
            return replace(combine(work), then=None) + blocked(findings[0].reason, _messages(findings))
        case Progressing(reason, findings):
            return combine([*work, blocked(reason, _messages(findings))])
        case Available(findings):
            return combine(
                [*work, ready(f"{istio_object.available_message(desired, observed)}\n{_messages(findings)}".strip())]
            )
    assert_never(state)


def _uninstall(desired: Desired, observed: Inputs) -> Outcome:
    """The Subscription and the operator stay."""
    istio = observed.live.get(desired.names.istio_ref)
    if desired.policy == "Orphan":
        return istio_object.disown(istio)
    # The garbage collector would not remove the `Istio` object. A leaving cluster keeps its classes, and a class that
    # was in use does not own it.
    held = any({IN_USE_FINALIZER, desired.names.finalizer} & {*finalizers_of(each)} for each in desired.classes)
    if istio and (held or (desired.leaving and desired.classes)):
        why = "its Installation was deleted" if desired.leaving else "the last class was deleted"
        after = (key_of(desired.names.istio_ref),)
        return remove(istio, why, confirm=(CLASSES,)) + (
            extras.remove_all(desired, observed, after) if desired.leaving else NOTHING
        )
    runs = migration.operators_objects(desired, observed) or observed.live.get(desired.names.istiod_ref)
    return extras.remove_all(desired, observed) if desired.leaving or not runs else NOTHING


def _messages(findings: list[Finding]) -> str:
    return "\n".join(each.message for each in findings)
