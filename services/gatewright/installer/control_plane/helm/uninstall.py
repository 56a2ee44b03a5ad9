"""What Helm mode does when no class is active.

The release is uninstalled only if a class still has our finalizer, or if a hosted cluster's Installation is being
deleted.
"""

from enum import Enum, auto
from typing import assert_never

from gatewright.installer.control_plane import classes, extras, migration
from gatewright.installer.control_plane.helm.labels import is_anothers
from gatewright.installer.control_plane.helm.states import HELM_CONFIRMS
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import is_in_release, remove, with_finalizer
from gatewright.installer.outcome import NOTHING, Outcome, blocked, combine, do, give, warn
from gatewright.installer.results import Uninstalling
from gatewright.installer.steps import CLASSES, HELM_KEY, Uninstall, key_of
from gatewright.model.names import is_pull_secret_copy
from gatewright.model.registry.kinds import HELM_RECORD, OPERAND_SECRET


class State(Enum):
    UNUSED = auto()
    ORPHANED = auto()
    LETTING_GO = auto()  # the classes are freed, and the release stays
    HANDING_BACK = auto()  # an adopted release stays, and all that we added goes
    UNINSTALLING = auto()


def classify(desired: Desired, observed: Inputs) -> State:
    held = classes.with_our_finalizer(desired.classes, desired)
    if desired.adopted and desired.leaving:
        return State.HANDING_BACK
    if held and desired.keeps_the_release:
        return State.LETTING_GO
    never_ours = observed.releases.last and is_anothers(observed.releases.last)
    if held or (desired.leaving and desired.classes and not desired.keeps_the_release and not never_ours):
        return State.UNINSTALLING
    present = observed.releases.last or observed.releases.error
    return State.ORPHANED if present and not migration.operators_objects(desired, observed) else State.UNUSED


def uninstall(desired: Desired, observed: Inputs) -> Outcome:
    leaving = give(Uninstalling()) if desired.leaving and not desired.keeps_the_release else NOTHING
    match state := classify(desired, observed):
        case State.UNUSED:
            return leaving
        case State.ORPHANED:
            return _orphaned(desired) + leaving
        case State.LETTING_GO:
            # The copy of the spec may be all that remembers the policy.
            return _free_classes(desired, (HELM_KEY, key_of(desired.names.kept_spec_ref)), waiting=False)
        case State.HANDING_BACK:
            ours = extras.remove_tag_and_records(desired, observed, "istiod is handed back", (HELM_KEY,))
            return ours + _free_classes(desired, (HELM_KEY,), waiting=False)
        case State.UNINSTALLING:
            work = _remove_release(desired, observed) + extras.remove_all(desired, observed, (HELM_KEY,))
            said = blocked("Uninstalling", "The last class is going, so istiod is being uninstalled.")
            copies = any(map(is_pull_secret_copy, observed.objects(OPERAND_SECRET)))
            return said + work + _free_classes(desired, (HELM_KEY, *(step.key for step in work.steps)), waiting=copies)
    assert_never(state)


def _free_classes(desired: Desired, needs: tuple[str, ...], *, waiting: bool) -> Outcome:
    finalizer, held = desired.names.finalizer, classes.with_our_finalizer(desired.classes, desired)
    return do(
        *(with_finalizer(each, finalizer, False, needs=needs, waiting=waiting, confirm=(CLASSES,)) for each in held)
    )


def _remove_release(desired: Desired, observed: Inputs) -> Outcome:
    if migration.operators_objects(desired, observed):
        return NOTHING
    if release := observed.releases.last:
        why = f"uninstalled istiod, since {'its Installation' if desired.leaving else 'the last class'} was deleted"
        return do(Uninstall(release=release, reason="Uninstalled", why=why, confirm=HELM_CONFIRMS))
    # Helm removes only what its last record lists, and nothing if its records are gone or damaged.
    why = "istiod is uninstalled"
    objects = (each for each in observed.live.values() if is_in_release(each, desired.names))
    left = [*objects, *(observed.objects(HELM_RECORD) if observed.releases.error else ())]
    return combine(remove(each, why, needs=(HELM_KEY,), confirm=HELM_CONFIRMS) for each in left)


def _orphaned(desired: Desired) -> Outcome:
    message = (
        f"Helm release {desired.names.release} in {desired.names.operand_namespace} is left with no GatewayClass, "
        "and is not kept up. Create a class to take it over"
        + ("." if desired.adopted else "; deleting that class then removes it.")
    )
    return blocked("OrphanedRelease", message) + warn("OrphanedRelease", message)
