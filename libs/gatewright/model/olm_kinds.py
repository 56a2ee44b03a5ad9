"""The kinds of the `olm` watcher group."""

from gatewright.model.kind import Kind


def _olm(kind: str, *keep: str, label_selector: str = "", annotations: tuple[str, ...] = ()) -> Kind:
    return Kind(
        key=kind.lower(),
        watcher="olm",
        group="operators.coreos.com",
        versions=("v1alpha1",),
        kind=kind,
        plural=f"{kind.lower()}s",
        custom=True,
        label_selector=label_selector,
        keep=("metadata.resourceVersion", *keep),
        annotations=annotations,
    )


def _sail(kind: str) -> Kind:
    # No spec: its values can hold a proxy's password.
    return Kind(
        key=kind.lower(),
        watcher="olm",
        group="sailoperator.io",
        versions=("v1",),
        kind=kind,
        plural=f"{kind.lower()}s",
        namespaced=False,
        custom=True,
        name="{revision}",
        keep=("metadata.resourceVersion", "metadata.finalizers", "metadata.ownerReferences"),
    )


SUBSCRIPTION = _olm(
    "Subscription",
    *("spec.name", "status.installedCSV", "status.currentCSV", "status.state", "status.conditions"),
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
ISTIO = _sail("Istio")
ISTIO_REVISION = _sail("IstioRevision")

OLM_KINDS = (SUBSCRIPTION, INSTALL_PLAN, CSV, ISTIO, ISTIO_REVISION)
