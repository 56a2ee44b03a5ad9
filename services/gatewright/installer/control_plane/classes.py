"""Keeps our finalizer and annotation on the GatewayClasses, and gives each the conditions that concern it alone."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired, overrides_of
from gatewright.installer.ensure import patch, with_finalizer
from gatewright.installer.outcome import Outcome, blocked, do, warn
from gatewright.installer.steps import CLASSES, key_of
from gatewright.model.conditions import (
    CLASS_CONDITIONS,
    CRDS_READY,
    DEFAULTS_APPLIED,
    INSTALLED,
    OVERRIDES_APPLIED,
    READY,
    condition,
)
from gatewright.model.objects import Json, Ref, annotations_of, condition_of, finalizers_of, is_deleting, name_of
from gatewright.model.registry.kinds import GATEWAY_CLASS

_HELM_CONDITIONS = (INSTALLED, CRDS_READY)


def with_our_finalizer(classes: list[Json], desired: Desired) -> list[Json]:
    return [each for each in classes if desired.names.finalizer in finalizers_of(each)]


def _bare(desired: Desired) -> list[Json]:
    served = [each for each in desired.active if name_of(each) not in desired.refused or each is desired.leader]
    # The API server takes no new finalizer on an object that is being deleted.
    return [each for each in served if desired.names.finalizer not in finalizers_of(each) and not is_deleting(each)]


def first_finalizer(desired: Desired) -> tuple[str, ...]:
    """The key of the step that adds the first finalizer.

    Other steps wait for it, so that an active class always guards the release.
    """
    return () if with_our_finalizer(desired.active, desired) else tuple(key_of(Ref.of(c)) for c in _bare(desired)[:1])


def keep_marks(desired: Desired, stamp: str) -> Outcome:
    """Keeps Helm mode's finalizer and the sync annotation on the classes.

    A starting istiod can miss Gateways until their class changes, so the annotation changes whenever istiod becomes
    available.
    """
    names, first = desired.names, first_finalizer(desired)
    stamped = {names.sync_annotation: stamp} if stamp else {}
    going = with_our_finalizer(desired.going, desired)
    return do(
        *(with_finalizer(each, names.finalizer, True, stamped) for each in _bare(desired)),
        *(with_finalizer(each, names.finalizer, False, needs=first, confirm=(CLASSES,)) for each in going),
        *(
            patch(each, {"metadata": {"annotations": stamped}}, why=f"told istiod to look at {Ref.of(each)} again")
            for each in with_our_finalizer(desired.active, desired)
            if not stamped.items() <= annotations_of(each).items()
        ),
    )


def remove_marks(desired: Desired) -> Outcome:
    """Takes Helm mode's conditions off the classes, and then its finalizer.

    The order matters, because OpenShift's controller cleans up nothing on a class that lacks the finalizer.
    """
    free = (
        with_finalizer(each, desired.names.finalizer, False, confirm=(CLASSES,))
        for each in with_our_finalizer(desired.classes, desired)
        if each in desired.going
        or not (is_deleting(each) or any(condition_of(each, type_) for type_ in _HELM_CONDITIONS))
    )
    return Outcome(steps=tuple(free), dropped=_HELM_CONDITIONS)


def status(desired: Desired, observed: Inputs) -> Outcome:
    if desired.leaving:
        message = "The Installation is being deleted, so the cluster's classes are being freed."
        return blocked("Uninstalling", message) + Outcome(dropped=CLASS_CONDITIONS)
    if not observed.serves(GATEWAY_CLASS):
        if desired.manages_gateway_api:
            return blocked("GatewayApiMissing", "Waiting for the Gateway API CRDs, which come from the chart store.")
        message = "Waiting for the Gateway API CRDs. Install its standard channel; work starts at once."
        return blocked("GatewayApiMissing", message) + warn("GatewayApiMissing", message)
    if not desired.active:
        return blocked("NoGatewayClass", f"No GatewayClass has the controllerName {desired.names.controller_name}.")
    types = (INSTALLED, READY) if desired.mode == "helm" else (READY,)
    said = [
        (name_of(each), condition(OVERRIDES_APPLIED, False, "OlderClassDecides", message))
        for each in desired.active
        if (message := _lost_overrides(desired, each))
    ]
    said += [(name, condition(type_, False, *why)) for name, why in desired.refused.items() for type_ in types]
    return Outcome(class_conditions=tuple(said), dropped=(OVERRIDES_APPLIED, DEFAULTS_APPLIED))


def _lost_overrides(desired: Desired, gateway_class: Json) -> str:
    used = {
        "istio-version": desired.version,
        "ossm-catalog": desired.catalog,
        "ossm-channel": desired.channel,
        "ossm-version": desired.operator_version,
    }
    asked = overrides_of(gateway_class, desired.names, desired.mode)
    lost = "; ".join(
        f"{key} is {used[key][:80]!r}, not {text[:80]!r}" for key, text in asked.items() if text != used[key]
    )
    return lost and (
        f"All classes share one istiod, and the oldest, {name_of(desired.leader or {})}, decides: {lost}. "
        "Put the annotation on that class, or remove it from this one."
    )
