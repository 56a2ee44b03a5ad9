"""The kinds of the `olm` watcher group."""

from typing import Any

from gatewright.model.registry.kind import Kind, declare


def _olm(kind: str, *keep: str, **rest: Any) -> Kind:
    keep = ("metadata.resourceVersion", *keep)
    return declare("olm", "operators.coreos.com/v1alpha1", kind, custom=True, keep=keep, **rest)


def _sail(kind: str) -> Kind:
    # No spec: its values can hold a proxy's password.
    keep = ("metadata.resourceVersion", "metadata.finalizers", "metadata.ownerReferences")
    return declare("olm", "sailoperator.io/v1", kind, namespaced=False, custom=True, name="{revision}", keep=keep)


SUBSCRIPTION = _olm(
    "Subscription",
    *("spec.name", "spec.installPlanApproval"),
    *("status.installedCSV", "status.currentCSV", "status.state", "status.conditions"),
    annotations=("{ownership_key}",),
)
INSTALL_PLAN = _olm(
    "InstallPlan",
    *("metadata.ownerReferences", "spec.approved", "spec.generation", "spec.clusterServiceVersionNames"),
    *("status.phase", "status.message", "status.conditions"),
)
CSV = _olm(
    "ClusterServiceVersion",
    *("spec.version", "spec.replaces", "status.phase", "status.reason", "status.message"),
    label_selector="!olm.copiedFrom",
    annotations=("olm.operatorNamespace",),
)
OPERATOR_GROUP = declare("olm", "operators.coreos.com/v1", "OperatorGroup", custom=True, optional=True)
CATALOG_SOURCE = declare("olm", "operators.coreos.com/v1alpha1", "CatalogSource", custom=True, optional=True)
ISTIO = _sail("Istio")
ISTIO_REVISION = _sail("IstioRevision")

OLM_KINDS = (SUBSCRIPTION, INSTALL_PLAN, CSV, OPERATOR_GROUP, CATALOG_SOURCE, ISTIO, ISTIO_REVISION)
