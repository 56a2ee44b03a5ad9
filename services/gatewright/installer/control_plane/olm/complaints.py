"""What OLM reports on our Subscription and its plans, each with the remedy that gets OLM going again."""

from gatewright.installer.control_plane.olm.findings import Finding, blocker, quote, warning
from gatewright.installer.desired import Desired
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Json, condition_of, dig, list_at, name_of, namespace_of, place_of, text_at

UNRESOLVED, UNHEALTHY_CATALOG = "ResolutionFailed", "CatalogSourcesUnhealthy"


def told(subscription: Json, type_: str) -> Json:
    """The condition, if it is True."""
    found = condition_of(subscription, type_) if list_at(subscription, "status", "conditions") else {}
    return found if found.get("status") == "True" else {}


def on_subscription(desired: Desired, subscription: Json, *, replacing: bool) -> list[Finding]:
    """OLM's complaints, the most useful first. While one CSV replaces another, a failure to resolve means nothing."""
    namespace, catalogs = namespace_of(subscription), desired.names.catalog_namespace
    # OLM takes minutes to notice a deleted Job or CatalogSource, but resolves at once when the Subscription changes.
    again = (
        f"Then run `kubectl -n {namespace} annotate --overwrite subscriptions.operators.coreos.com "
        f"{name_of(subscription)} {OWN_PREFIX}retry=$(date +%s)`."
    )

    def report(reason: str, condition: Json, remedy: str) -> Finding:
        return blocker(reason, f"OLM reports on Subscription {place_of(subscription)}: {quote(condition)}. {remedy}")

    found, sick = [], _sick_catalogs(subscription)
    unresolved, unhealthy = {} if replacing else told(subscription, UNRESOLVED), told(subscription, UNHEALTHY_CATALOG)
    if "failed to list bundles" in text_at(unresolved, "message"):  # OLM calls a catalog that is down healthy
        remedy = f"OLM installs nothing while any catalog is down. Mend that CatalogSource, or delete it. {again}"
        found.append(report(UNHEALTHY_CATALOG, unresolved, remedy))
    elif unhealthy and (ours := f"{catalogs}/{desired.catalog}") in sick:
        found.append(report(UNHEALTHY_CATALOG, unhealthy, f"Mend CatalogSource {ours}; its status has the cause."))
    elif unresolved:
        remedy = "Ask for a catalog, a channel and a version that go together."
        found.append(report(UNRESOLVED, _in_order(unresolved), remedy))
    if unpacking := told(subscription, "BundleUnpackFailed"):
        remedy = f"Once the cause is gone, delete the failed Job in namespace {catalogs}. {again}"
        found.append(report("BundleUnpackFailed", unpacking, remedy))
    if others := [each for each in sick if unhealthy and each != f"{catalogs}/{desired.catalog}"]:
        found.append(warning(UNHEALTHY_CATALOG, f"OLM reports CatalogSource {', '.join(others)} as unhealthy."))
    return found


def failed_plan(plan: Json) -> Finding:
    """The remedy is to run the same plan again.

    A plan creates its CSV first, and OLM makes no new plan for a CSV that exists.
    """
    cause = quote(condition_of(plan, "Installed") if list_at(plan, "status", "conditions") else plan["status"])
    return blocker(
        "InstallPlanFailed",
        f"InstallPlan {place_of(plan)} failed: {cause}. Once the cause is gone, have OLM run it again with "
        f"`kubectl -n {namespace_of(plan)} patch installplan {name_of(plan)} --subresource=status --type=merge "
        """-p '{"status":{"phase":"Installing","startTime":null}}'`.""",
    )


def stranded(namespace: str, csv: str, left: list[str]) -> Finding:
    return blocker(
        "OperatorFailed",
        f"The installation of {csv} was cut short, and OLM will neither finish nor undo it. Run "
        f"`kubectl -n {namespace} delete csv {' '.join(left)}`, and the operator is installed again. "
        "istiod keeps running.",
    )


def _sick_catalogs(subscription: Json) -> list[str]:
    sick = (each for each in list_at(subscription, "status", "catalogHealth") if not dig(each, "healthy"))
    return sorted("/".join(text_at(each, "catalogSourceRef", key) for key in ("namespace", "name")) for each in sick)


def _in_order(condition: Json) -> Json:
    """OLM shuffles the constraints that it lists each time it resolves."""
    head, colon, constraints = text_at(condition, "message").partition("constraints not satisfiable: ")
    return condition | {"message": head + colon + ", ".join(sorted(constraints.split(", ")))}
