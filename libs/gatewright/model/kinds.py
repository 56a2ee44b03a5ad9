"""The registry: every watched kind, declared once. Watches, RBAC and the sandbox's CRDs derive from it."""

from typing import Any

from gatewright.model.kind import Group, Kind, declare
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX
from gatewright.model.olm_kinds import OLM_KINDS
from gatewright.model.route_kinds import ROUTE_KINDS

_VERSION = "metadata.resourceVersion"
_LIFECYCLE = (_VERSION, "metadata.generation", "metadata.finalizers")
_INSTALLATION_FIELDS = ("kubeconfigSecretRef", "featureGates", "suspend", "mode", "replicas")
_RBAC = "rbac.authorization.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_OPENSHIFT = "config.openshift.io/v1"


def _platform(api_version: str, kind: str, plural: str = "", **rest: Any) -> Kind:
    return declare("platform", api_version, kind, plural, namespaced=False, **rest)


def _operand(api_version: str, kind: str, plural: str = "", *, namespaced: bool = True, **rest: Any) -> Kind:
    defaults: dict[str, Any] = {
        "key": f"operand-{kind.lower()}",
        "namespace": "{operand_namespace}" if namespaced else "",
        "label_selector": INSTANCE_LABEL + "={release}",
        "keep": (_VERSION,),
    }
    return declare("operands", api_version, kind, plural, namespaced=namespaced, **(defaults | rest))


GATEWAY_CLASS = declare(
    "gateways",
    "gateway.networking.k8s.io/v1",
    "GatewayClass",
    "gatewayclasses",
    namespaced=False,
    custom=True,
    keep=(*_LIFECYCLE, "spec.controllerName", "status.conditions"),
    annotations=("{override_prefix}", "{sync_annotation}", OWN_PREFIX),
)
GATEWAY = declare(
    "gateways",
    "gateway.networking.k8s.io/v1",
    "Gateway",
    custom=True,
    keep=("spec.gatewayClassName", "spec.listeners", "status.addresses"),
    annotations=("external-dns.alpha.kubernetes.io/",),
)

CRD = _platform(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", key="crd", keep=(_VERSION, "metadata.generation")
)
API_SERVICE = _platform("apiregistration.k8s.io/v1", "APIService", keep=(_VERSION,))
NODE = _platform("v1", "Node")
NAMESPACE = _platform("v1", "Namespace", keep=(_VERSION,))
INFRASTRUCTURE = _platform(
    _OPENSHIFT, "Infrastructure", custom=True, name="cluster", keep=("status.infrastructureTopology",)
)
PROXY = _platform(_OPENSHIFT, "Proxy", "proxies", custom=True, name="cluster", keep=(_VERSION,), digest_of="status")
API_SERVER = _platform(
    _OPENSHIFT, "APIServer", custom=True, name="cluster", keep=("spec.tlsSecurityProfile", "spec.tlsAdherence")
)
CLUSTER_OPERATOR = _platform(_OPENSHIFT, "ClusterOperator", custom=True, keep=(_VERSION,))
# Its extra Helm values can hold secrets, so the installer reads them from the object.
INSTALLATION = _platform(
    "gatewright.dev/v1alpha1",
    "Installation",
    custom=True,
    management_only=True,
    keep=(*_LIFECYCLE, *(f"spec.{field}" for field in _INSTALLATION_FIELDS), "status"),
    annotations=(OWN_PREFIX,),
)
SOURCE_SECRET = declare(
    "platform",
    "v1",
    "Secret",
    key="source-secret",
    namespace="{secrets_namespace}",
    management_only=True,
    keep=(_VERSION,),
)

DEPLOYMENT = _operand("apps/v1", "Deployment", keep=(*_LIFECYCLE, "spec.replicas", "status"))
HELM_RECORD = _operand("v1", "Secret", key="helm-record", label_selector="owner=helm,name={release}")
# istiod's policy has no labels, as upstream's has none.
NETWORK_POLICY = _operand("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies", label_selector="")
GATEWAY_POLICY = _operand(
    "networking.k8s.io/v1",
    "NetworkPolicy",
    "networkpolicies",
    key="gateway-policy",
    namespace="",
    label_selector="{owning_gateway_label}",
    annotations=(OWN_PREFIX,),
)
OPERAND_SERVICE = _operand("v1", "Service")
OPERAND_SECRET = _operand("v1", "Secret")

KINDS: tuple[Kind, ...] = (
    GATEWAY_CLASS,
    GATEWAY,
    CRD,
    API_SERVICE,
    NODE,
    NAMESPACE,
    INFRASTRUCTURE,
    PROXY,
    API_SERVER,
    CLUSTER_OPERATOR,
    INSTALLATION,
    SOURCE_SECRET,
    *OLM_KINDS,
    DEPLOYMENT,
    HELM_RECORD,
    NETWORK_POLICY,
    GATEWAY_POLICY,
    OPERAND_SERVICE,
    OPERAND_SECRET,
    _operand("v1", "ServiceAccount"),
    _operand("v1", "ConfigMap"),
    _operand("autoscaling/v2", "HorizontalPodAutoscaler"),
    _operand("policy/v1", "PodDisruptionBudget"),
    _operand(_RBAC, "Role"),
    _operand(_RBAC, "RoleBinding"),
    _operand(_RBAC, "ClusterRole", namespaced=False),
    _operand(_RBAC, "ClusterRoleBinding", namespaced=False),
    _operand(_ADMISSION, "MutatingWebhookConfiguration", namespaced=False),
    _operand(_ADMISSION, "ValidatingWebhookConfiguration", namespaced=False),
    *ROUTE_KINDS,
)

BY_KEY = {kind.key: kind for kind in KINDS}
if len(BY_KEY) != len(KINDS):
    raise ValueError("two kinds in the registry share a key")


def kinds_of(watcher: Group) -> tuple[Kind, ...]:
    return tuple(kind for kind in KINDS if kind.watcher == watcher)
