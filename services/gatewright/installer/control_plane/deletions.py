"""Delays the deletion of a class or an Installation that Gateways still use, and keeps a copy of the spec."""

from gatewright.installer.control_plane.extras import in_namespace
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove, with_finalizer
from gatewright.installer.kept_spec import copy_of, is_copy_of
from gatewright.installer.outcome import NOTHING, Outcome, Problem, combine, do, give, warn
from gatewright.installer.results import DeletionWaits
from gatewright.installer.steps import CLASSES, Scope, key_of
from gatewright.model.api.claim import claim_on
from gatewright.model.conditions import CLASS_CONDITIONS, DELETING, condition
from gatewright.model.names import IN_USE_FINALIZER
from gatewright.model.objects import Json, Ref, condition_of, finalizers_of, is_deleting, name_of, place_of, uid_of
from gatewright.model.registry.kinds import GATEWAY, INSTALLATION
from gatewright.runtime.hosted import secret_name

_USERS = (CLASSES, Scope(GATEWAY))


def hold_classes(desired: Desired) -> Outcome:
    """Comes before the mode's own steps, so that a class is never without a finalizer in a move to OLM."""
    return do(
        *(
            with_finalizer(each, IN_USE_FINALIZER, True)
            for each in desired.active
            if not is_deleting(each) and not _is_held(each) and _needs_holding(desired, each)
        )
    )


def reconcile(desired: Desired, observed: Inputs) -> Outcome:
    local = not secret_name(desired.installation)
    own = (_keep_copy(desired, observed), _hold_installation(desired, observed)) if local else ()
    return combine([_free_classes(desired), *own, _status(desired)])


def _is_held(obj: Json) -> bool:
    return IN_USE_FINALIZER in finalizers_of(obj)


def _needs_holding(desired: Desired, gateway_class: Json) -> bool:
    """Only a class that Helm mode does not serve needs this finalizer. The others have Helm mode's own."""
    uncovered = desired.mode == "olm" or name_of(gateway_class) in desired.refused
    return uncovered and desired.policy == "Wait" and desired.usage.any_on([gateway_class])


def _free_classes(desired: Desired) -> Outcome:
    # In OLM mode the `Istio` object first gets its owners back, or goes.
    needs = (key_of(desired.names.istio_ref),)
    free = (
        each
        for each in desired.classes
        if _is_held(each) and (each in desired.going or not (is_deleting(each) or _needs_holding(desired, each)))
    )
    return do(*(with_finalizer(each, IN_USE_FINALIZER, False, needs=needs, confirm=_USERS) for each in free))


def _hold_installation(desired: Desired, observed: Inputs) -> Outcome:
    if not (seen := observed.get(INSTALLATION, name_of(desired.installation or {}))):
        return NOTHING
    held, used = _is_held(seen), _is_needed(desired, observed)
    if used and not held and not is_deleting(seen):
        return do(with_finalizer(seen, IN_USE_FINALIZER, True))
    if held and (not used or (is_deleting(seen) and desired.policy != "Wait" and not desired.adopted)):
        needs = (key_of(desired.names.kept_spec_ref),)
        return do(with_finalizer(seen, IN_USE_FINALIZER, False, needs=needs, confirm=_USERS))
    return NOTHING


def _is_needed(desired: Desired, observed: Inputs) -> bool:
    """Whether the Installation must stay.

    If it sets the cluster's names, nothing could take our marks off the classes once it is gone.
    """
    if desired.adopted and desired.leaving:
        left = observed.live.get(desired.names.record_ref) or observed.live.get(desired.names.kept_spec_ref)
        return (
            bool(left)
            or observed.has_rollout(desired.names)
            or any(_is_marked(desired, each) for each in desired.classes)
        )
    return bool(desired.classes) if desired.spec.names or desired.adopted else desired.usage.any_on(desired.classes)


def _is_marked(desired: Desired, gateway_class: Json) -> bool:
    told = any(condition_of(gateway_class, type_) for type_ in CLASS_CONDITIONS)
    return told or bool(claim_on(gateway_class)) or desired.names.finalizer in finalizers_of(gateway_class)


def _keep_copy(desired: Desired, observed: Inputs) -> Outcome:
    """The copy lets Gateways keep their settings if the Installation's finalizer is forced off or its CRD deleted."""
    names, installation = desired.names, desired.installation
    copy = observed.live.get(names.kept_spec_ref)
    if not (installation or copy):
        return NOTHING
    if desired.adopted and desired.leaving:
        return remove(copy, "istiod is handed back", reason="")
    orphans = desired.policy == "Orphan" and bool(copy or desired.active)
    # The Gateways of a class that was forced away get these settings again when it comes back.
    names_of_ours = (*map(name_of, desired.classes), *desired.overlaid, names.default_class_name)
    if not (orphans or ((copy or desired.active) and any(map(desired.usage.is_used, names_of_ours)))):
        return remove(copy, "no Gateway needs it", reason="", confirm=_USERS)
    if not installation:
        message = (
            f"The Installation is gone, and its settings still apply from Secret {place_of(copy or {})}. Create an "
            "Installation to change them."
        )
        return warn("SettingsKept", message)
    if (
        is_copy_of(copy, installation)
        or desired.spec.suspend
        or not uid_of(installation)
        or is_deleting(observed.live.get(names.namespace_ref))
    ):
        return NOTHING
    story: Json = {"reason": "", "why": "copied the Installation's spec", "needs": in_namespace(desired)}
    return Outcome(steps=ensure(observed, copy_of(installation, names), whole=("/data",), **story).steps)


def _status(desired: Desired) -> Outcome:
    parts = []
    for each in filter(is_deleting, desired.active):
        waits = _waits(desired, each, [each])
        parts.append(Outcome(class_conditions=((name_of(each), condition(DELETING, True, *waits)),), warnings=(waits,)))
    installation = desired.installation
    if installation and is_deleting(installation) and desired.policy == "Wait":
        if desired.usage.any_on(desired.active):
            waits = _waits(desired, installation, desired.active)
            parts.append(give(DeletionWaits(waits)) + warn(*waits))
        elif desired.spec.names and desired.active:
            message = (
                f"{Ref.of(installation)} has the names of a running istiod, so it stays until its classes are deleted."
            )
            parts.append(give(DeletionWaits(Problem("ClassesRemain", message))) + warn("ClassesRemain", message))
    return combine(parts)


def _waits(desired: Desired, obj: Json, classes: list[Json]) -> Problem:
    return Problem(
        "GatewaysRemain",
        f"{Ref.of(obj)} is being deleted, and stays in service while these Gateways use it: "
        f"{desired.usage.listing(classes)}. Delete them, or set the Installation's deletionPolicy to Orphan or "
        "Uninstall.",
    )
