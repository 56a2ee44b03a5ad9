"""What OLM needs around a Subscription, and does not ask for when it is missing."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.olm.findings import Finding, blocker, warning
from gatewright.installer.desired import Desired
from gatewright.model.objects import Json, Ref, name_of, namespace_of, place_of, text_at
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.olm_kinds import CATALOG_SOURCE, OPERATOR_GROUP, SUBSCRIPTION
from gatewright.model.wording import listed


def whats_missing(desired: Desired, observed: Inputs) -> list[Finding]:
    return _operator_group(desired, observed) or _catalog(desired, observed)


def neighbours(desired: Desired, observed: Inputs) -> list[Finding]:
    """Warns of the automatic Subscriptions that ours holds back.

    One plan covers a whole namespace, and is manual if any Subscription there is.
    """
    automatic = [
        each
        for each in observed.objects(SUBSCRIPTION)
        if namespace_of(each) == desired.names.subscription_namespace
        and Ref.of(each) != desired.names.subscription_ref
        and text_at(each, "spec", "installPlanApproval") != "Manual"
    ]
    message = (
        f"OLM no longer approves the updates of Subscription {_listed(automatic)}, because ours in the same namespace "
        "is manual. Approve those InstallPlans by hand, or move that operator to a namespace of its own."
    )
    return [warning("AutomaticUpdatesHeld", message)] if automatic else []


def _operator_group(desired: Desired, observed: Inputs) -> list[Finding]:
    namespace = desired.names.subscription_namespace
    groups = [each for each in observed.objects(OPERATOR_GROUP) if namespace_of(each) == namespace]
    if len(groups) == 1 or not _is_known(OPERATOR_GROUP, observed):
        return []
    if groups:
        message = f"OLM installs nothing in a namespace with several OperatorGroups. Keep one of {_listed(groups)}."
        return [blocker("TooManyOperatorGroups", message)]
    message = (
        f"Namespace {namespace} has no OperatorGroup, so OLM installs nothing there. Create one with an empty spec. "
        "Or set GATEWRIGHT_SUBSCRIPTION_NAMESPACE to the namespace that has OLM's global one, and then delete "
        f"Subscription {namespace}/{desired.names.subscription}, which would count as another's."
    )
    return [blocker("OperatorGroupMissing", message)]


def _catalog(desired: Desired, observed: Inputs) -> list[Finding]:
    namespace, others = desired.names.catalog_namespace, observed.objects(CATALOG_SOURCE)
    if any((namespace_of(each), name_of(each)) == (namespace, desired.catalog) for each in others):
        return []
    message = (
        f"CatalogSource {namespace}/{desired.catalog} does not exist. Create it, or name another with "
        f"GATEWRIGHT_CATALOG_NAMESPACE and GATEWRIGHT_OPERATOR_CATALOG. This cluster has {_listed(others) or 'none'}."
    )
    return [blocker("CatalogMissing", message)] if _is_known(CATALOG_SOURCE, observed) else []


def _is_known(kind: Kind, observed: Inputs) -> bool:
    return observed.serves(kind) and kind.key not in observed.failing


def _listed(objects: list[Json]) -> str:
    return listed(sorted(map(place_of, objects)))
