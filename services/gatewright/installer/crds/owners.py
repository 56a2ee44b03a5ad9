"""Tells who owns a CRD."""

from enum import StrEnum

from gatewright.installer.observed import Observed
from gatewright.model.formats.olm import CLAIM_PREFIX, MANAGED_LABEL, claim_label
from gatewright.model.names import RELEASE_ANNOTATION, Names
from gatewright.model.objects import Json, annotations_of, labels_of, name_of, namespace_of, text_at
from gatewright.model.registry.olm_kinds import INSTALL_PLAN, SUBSCRIPTION

_OLM_ANNOTATIONS = "operatorframework.io/"


class Owner(StrEnum):
    """The first two are spelled as OpenShift's controller spells them."""

    US = "ManagedByCIO"
    OLM = "ManagedByOLM"
    THIRD_PARTY = "ManagedByThirdParty"
    NOBODY = "Abandoned"  # OLM installed it, and no operator claims it any more


def standing_claims(observed: Observed) -> set[str]:
    """The claim labels that a Subscription or an InstallPlan stands behind."""
    subscriptions = observed.objects(SUBSCRIPTION)
    carriers = (*subscriptions, *observed.objects(INSTALL_PLAN))
    claims = {key for each in carriers for key in labels_of(each) if key.startswith(CLAIM_PREFIX)}
    for each in subscriptions:
        # OLM uses the package's name. The Subscription's counts too, since an unclear case must leave the CRD alone.
        claims |= {claim_label(name, namespace_of(each)) for name in (text_at(each, "spec", "name"), name_of(each))}
    return claims


def owner_of(crd: Json, claims: set[str], names: Names) -> Owner:
    labels = labels_of(crd)
    if claims & labels.keys():
        return Owner.OLM
    if RELEASE_ANNOTATION in annotations_of(crd):  # we keep CRDs out of our release
        return Owner.THIRD_PARTY
    if labels.get(names.ownership_key) == "true":
        return Owner.US
    return Owner.NOBODY if MANAGED_LABEL in labels else Owner.THIRD_PARTY


def without_olm_marks(crd: Json) -> Json:
    """A merge patch that removes OLM's labels and annotations."""
    labels = [key for key in labels_of(crd) if key == MANAGED_LABEL or key.startswith(CLAIM_PREFIX)]
    annotations = [key for key in annotations_of(crd) if key.startswith(_OLM_ANNOTATIONS)]
    return {"metadata": {"labels": dict.fromkeys(labels), "annotations": dict.fromkeys(annotations)}}
