"""The default names, spelled out here so that a change to the product's defaults fails tests."""

from gatewright.sandbox.api import Ref

CONTROLLER_NAME = "openshift.io/gateway-controller/v1"
FINALIZER = "openshift.io/ingress-operator-sail-finalizer"
OPERAND_NAMESPACE = "openshift-ingress"
REVISION = "openshift-gateway"
RELEASE = "openshift-gateway-istiod"
GATEWAY_API = "gateway.networking.k8s.io/v1"
DEFAULT_CLASS = "openshift-default"

CRD = ("apiextensions.k8s.io/v1", "CustomResourceDefinition")
ISTIOD = Ref("apps/v1", "Deployment", OPERAND_NAMESPACE, f"istiod-{REVISION}")
NETWORK_POLICY = Ref("networking.k8s.io/v1", "NetworkPolicy", OPERAND_NAMESPACE, "istiod-allow")


def class_ref(name=DEFAULT_CLASS):
    return Ref(GATEWAY_API, "GatewayClass", None, name)


def find_condition(obj, type_):
    """One condition of an object; {} if the object or the condition is missing."""
    conditions = ((obj or {}).get("status") or {}).get("conditions") or []
    return next((condition for condition in conditions if condition["type"] == type_), {})
