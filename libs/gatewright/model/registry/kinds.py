"""The registry: every watched kind, declared once. Watches, RBAC and the sandbox's CRDs derive from it."""

from typing import Any

from gatewright.model.api.admission import ADMISSION_ROLE, IDENTITY_ANNOTATIONS, LOAD_BALANCER_ANNOTATIONS
from gatewright.model.api.inheritance import effective
from gatewright.model.messages.endpoints import ANNOTATION_PREFIXES
from gatewright.model.names import (
    CA_SECRET_NAME,
    INSTANCE_LABEL,
    MANAGED_LABEL,
    NAME_OVERRIDE,
    OWN_PREFIX,
    REVISION_LABEL,
    ROLE_LABEL,
    ROLLOUT_ANNOTATION,
)
from gatewright.model.objects import Json, dig
from gatewright.model.registry import health_kinds
from gatewright.model.registry.kind import Group, Kind, declare
from gatewright.model.registry.olm_kinds import OLM_KINDS
from gatewright.model.registry.route_kinds import ROUTE_KINDS

_VERSION = "metadata.resourceVersion"
_LIFECYCLE = (_VERSION, "metadata.generation", "metadata.finalizers")
_INSTALLATION_FIELDS = ("kubeconfigSecretRef", "featureGates", "suspend", "mode", "replicas", "names", "adopted")
_FLEET_STATUS = ("observedGeneration", "conditions", "total", "updated", "failed", "waves", "clusters", "rollout")
_OF_THE_RELEASE = INSTANCE_LABEL + "={release}"
POD_ANNOTATIONS = (*IDENTITY_ANNOTATIONS, "proxy.istio.io/")  # by which a Gateway changes its own pods
_RBAC = "rbac.authorization.k8s.io/v1"
_ADMISSION = "admissionregistration.k8s.io/v1"
_OPENSHIFT = "config.openshift.io/v1"


def _platform(api_version: str, kind: str, plural: str = "", **rest: Any) -> Kind:
    return declare("platform", api_version, kind, plural, namespaced=False, **rest)


def _spec_without_values(installation: Json) -> Json:
    spec = dig(effective(installation), "spec", default={})
    kept = {field: spec[field] for field in _INSTALLATION_FIELDS if field in spec}
    inherited = {key: value for key, value in spec.get("inherited", {}).items() if key not in ("spec", "sources")}
    return {"spec": kept | ({"inherited": inherited} if inherited else {})}


def _operand(api_version: str, kind: str, plural: str = "", *, namespaced: bool = True, **rest: Any) -> Kind:
    defaults: dict[str, Any] = {
        "key": f"operand-{kind.lower()}",
        "namespace": "{operand_namespace}" if namespaced else "",
        "label_selector": _OF_THE_RELEASE,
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
    keep=(*_LIFECYCLE, "spec.controllerName", "spec.parametersRef.name", "status.conditions"),
    annotations=("{override_prefix}", "{sync_annotation}", OWN_PREFIX),
)
GATEWAY = declare(
    "gateways",
    "gateway.networking.k8s.io/v1",
    "Gateway",
    custom=True,
    keep=(
        *("spec.gatewayClassName", "spec.listeners", "spec.allowedListeners", "status.addresses"),
        *("spec.infrastructure.annotations", "spec.infrastructure.labels", "spec.infrastructure.parametersRef"),
        *health_kinds.LISTENER_FIELDS,
    ),
    annotations=(*ANNOTATION_PREFIXES, NAME_OVERRIDE, *LOAD_BALANCER_ANNOTATIONS, *IDENTITY_ANNOTATIONS),
    annotation_keys=POD_ANNOTATIONS,
    annotations_at=("spec", "infrastructure", "annotations"),
)
GATEWAY_DEPLOYMENT = declare(
    "gateways",
    "apps/v1",
    "Deployment",
    key="gateway-deployment",
    optional=True,
    label_selector=MANAGED_LABEL,
    keep=("metadata.ownerReferences.uid", "status.availableReplicas", *health_kinds.DEPLOYMENT_FIELDS),
    annotations=(ROLLOUT_ANNOTATION,),
    extract=health_kinds.template_digest,
)
BUDGET = declare(
    "gateways",
    "policy/v1",
    "PodDisruptionBudget",
    key="budget",
    optional=True,
    keep=("spec.selector", "spec.maxUnavailable"),
)
INGRESS_OPERATOR = declare(
    "gateways",
    "apps/v1",
    "Deployment",
    key="ingress-operator",
    optional=True,
    namespace="openshift-ingress-operator",
    name="ingress-operator",
    keep=("spec.replicas",),
)

CRD = _platform(
    "apiextensions.k8s.io/v1", "CustomResourceDefinition", key="crd", keep=(_VERSION, "metadata.generation")
)
API_SERVICE = _platform("apiregistration.k8s.io/v1", "APIService", keep=(_VERSION,))
NODE = _platform("v1", "Node")
# By a selector, so that nodes are still watched as metadata.
CORDONED_NODE = _platform("v1", "Node", key="cordoned-node", optional=True, field_selector="spec.unschedulable=true")
NAMESPACE = _platform("v1", "Namespace", keep=(_VERSION,))
INFRASTRUCTURE = _platform(
    _OPENSHIFT, "Infrastructure", custom=True, name="cluster", keep=("status.infrastructureTopology",)
)
PROXY = _platform(_OPENSHIFT, "Proxy", "proxies", custom=True, name="cluster", keep=(_VERSION,), digest_of="status")
API_SERVER = _platform(
    _OPENSHIFT, "APIServer", custom=True, name="cluster", keep=("spec.tlsSecurityProfile", "spec.tlsAdherence")
)
CLUSTER_OPERATOR = _platform(_OPENSHIFT, "ClusterOperator", custom=True, keep=(_VERSION,))
# The Helm values in these two can hold secrets, so the services read them from the objects.
INSTALLATION = _platform(
    "gatewright.dev/v1alpha1",
    "Installation",
    custom=True,
    management_only=True,
    keep=(*_LIFECYCLE, "status"),
    annotations=(OWN_PREFIX,),
    extract=_spec_without_values,
)
FLEET = _platform(
    "gatewright.dev/v1alpha1",
    "Fleet",
    custom=True,
    optional=True,
    management_only=True,
    keep=(*_LIFECYCLE, *(f"status.{field}" for field in _FLEET_STATUS), "spec.paused"),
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
CONFIG_MAP = _operand("v1", "ConfigMap")
OPERAND_SECRET = _operand("v1", "Secret")
# These two are not the release's own.
CA_SECRET = _operand("v1", "Secret", key="ca-secret", label_selector="", name=CA_SECRET_NAME)
ISTIOD_POD = _operand(
    "v1",
    "Pod",
    key="istiod-pod",
    optional=True,
    label_selector="app=istiod," + REVISION_LABEL + "={revision}",
    keep=health_kinds.POD_FIELDS,
)


def _labelled(api_version: str, kind: str, key: str, label_selector: str, **rest: Any) -> Kind:
    rest |= {"key": key, "label_selector": label_selector, "namespaced": api_version != _ADMISSION}
    return declare("gateways", api_version, kind, optional=True, **rest)


_OF_ADMISSION, _DEFAULT_TAG = f"{ROLE_LABEL}={ADMISSION_ROLE}", "istio.io/tag=default"
ADMISSION_POLICY = _labelled(
    _ADMISSION,
    "ValidatingAdmissionPolicy",
    "admission-policy",
    _OF_ADMISSION,
    plural="validatingadmissionpolicies",
    keep=(_VERSION,),
)
ADMISSION_BINDING = _labelled(
    _ADMISSION, "ValidatingAdmissionPolicyBinding", "admission-binding", _OF_ADMISSION, keep=(_VERSION,)
)
# These show what other istiods have taken on.
ANY_ISTIOD = _labelled("apps/v1", "Deployment", "any-istiod", "app=istiod")
DEFAULT_TAG_SERVICE = _labelled("v1", "Service", "default-tag-service", _DEFAULT_TAG)
DEFAULT_TAG_WEBHOOK = _labelled(_ADMISSION, "MutatingWebhookConfiguration", "default-tag-webhook", _DEFAULT_TAG)
ISTIO_VALIDATOR = _labelled(
    _ADMISSION,
    "ValidatingWebhookConfiguration",
    "istio-validator",
    REVISION_LABEL,
    keep=tuple(f"webhooks.{field}" for field in ("clientConfig", "objectSelector", "namespaceSelector")),
)

KINDS: tuple[Kind, ...] = (
    GATEWAY_CLASS,
    GATEWAY,
    GATEWAY_DEPLOYMENT,
    BUDGET,
    INGRESS_OPERATOR,
    CRD,
    API_SERVICE,
    NODE,
    CORDONED_NODE,
    NAMESPACE,
    INFRASTRUCTURE,
    PROXY,
    API_SERVER,
    CLUSTER_OPERATOR,
    INSTALLATION,
    FLEET,
    SOURCE_SECRET,
    *OLM_KINDS,
    DEPLOYMENT,
    HELM_RECORD,
    NETWORK_POLICY,
    GATEWAY_POLICY,
    OPERAND_SERVICE,
    OPERAND_SECRET,
    CA_SECRET,
    ISTIOD_POD,
    *(ADMISSION_POLICY, ADMISSION_BINDING, ANY_ISTIOD, DEFAULT_TAG_SERVICE, DEFAULT_TAG_WEBHOOK, ISTIO_VALIDATOR),
    _operand("v1", "ServiceAccount"),
    CONFIG_MAP,
    _operand("autoscaling/v2", "HorizontalPodAutoscaler"),
    _operand("policy/v1", "PodDisruptionBudget"),
    _operand(_RBAC, "Role"),
    _operand(_RBAC, "RoleBinding"),
    _operand(_RBAC, "ClusterRole", namespaced=False),
    _operand(_RBAC, "ClusterRoleBinding", namespaced=False),
    _operand(_ADMISSION, "MutatingWebhookConfiguration", namespaced=False),
    _operand(_ADMISSION, "ValidatingWebhookConfiguration", namespaced=False),
    *ROUTE_KINDS,
    *(health_kinds.GATEWAY_POD, health_kinds.REHEARSAL_POD, health_kinds.LISTENER_SET, health_kinds.MESH_CONFIG),
)

RELEASE_KINDS = tuple(kind for kind in KINDS if kind.label_selector == _OF_THE_RELEASE)

BY_KEY = {kind.key: kind for kind in KINDS}
if len(BY_KEY) != len(KINDS):
    raise ValueError("two kinds in the registry share a key")

# What istiod makes for a Gateway, by the key of a class's overlay. istiod's own objects are of the same kinds.
OVERLAID = {
    key: BY_KEY[f"operand-{key.lower()}"]
    for key in ("deployment", "service", "serviceAccount", "horizontalPodAutoscaler", "podDisruptionBudget")
}


def kinds_of(watcher: Group) -> tuple[Kind, ...]:
    return tuple(kind for kind in KINDS if kind.watcher == watcher)


def is_only_health(key: str, old: Json | None, new: Json | None) -> bool:
    """Whether a change of that kind is one that only the judgement of a Gateway's health reads."""

    def rest(obj: Json) -> object:
        status = dig(obj, "status", "addresses"), dig(obj, "status", "availableReplicas")
        if key == GATEWAY.key:
            return obj["metadata"], obj.get("spec"), status
        return obj["metadata"] | dict.fromkeys(("resourceVersion", "generation", "annotations")), status

    return key in (GATEWAY.key, GATEWAY_DEPLOYMENT.key) and bool(old and new and rest(old) == rest(new))
