"""What Gatewright's admission objects are called, and which marks on a Gateway they look for."""

from gatewright.model.names import Names
from gatewright.model.objects import Ref

_API = "admissionregistration.k8s.io/v1"

ADMISSION_ROLE = "gateway-admission"

# Prefixes of the annotations that clouds and load balancer controllers read on a Service.
LOAD_BALANCER_ANNOTATIONS = (
    # AWS, Azure, OCI, IBM, OpenStack, Alibaba and most smaller clouds share these three.
    "service.alpha.kubernetes.io/",
    "service.beta.kubernetes.io/",
    "service.kubernetes.io/",
    "alpha.cloud.google.com/",
    "beta.cloud.google.com/",
    "cloud.google.com/",
    "networking.gke.io/",
    "oci.oraclecloud.com/",
    "oci-network-load-balancer.oraclecloud.com/",
    "loadbalancer.openstack.org/",
    "service.k8s.alibaba/",
    "service.cloud.tencent.com/",
    "kubernetes.io/elb.",
    "kubernetes.civo.com/",
    "kubernetes.digitalocean.com/",
    "lb.stackit.cloud/",
    "load-balancer.hetzner.cloud/",
    "loadbalancer.ovhcloud.com/",
    "yandex.cloud/",
    "io.cilium/lb-ipam-",
    "lbipam.cilium.io/",
    "kube-vip.io/",
    "metallb.io/",
    "metallb.universe.tf/",
    "projectcalico.org/loadBalancerIPs",
    "purelb.io/",
)
# Prefixes of those that choose a proxy's image or service account.
IDENTITY_ANNOTATIONS = ("sidecar.istio.io/proxyImage", "gateway.istio.io/service-account", "inject.istio.io/")
SERVICE_TYPE = "networking.istio.io/service-type"


def policy_and_binding(name: str) -> tuple[Ref, Ref]:
    return Ref(_API, "ValidatingAdmissionPolicy", "", name), Ref(_API, "ValidatingAdmissionPolicyBinding", "", name)


def gateways_policy(names: Names) -> str:
    return f"gatewright-{names.revision}-gateways"


def proxies_policy(names: Names) -> str:
    return f"gatewright-{names.revision}-proxies"


def admission_refs(names: Names) -> tuple[Ref, ...]:
    return (*policy_and_binding(gateways_policy(names)), *policy_and_binding(proxies_policy(names)))


def validator_ref(names: Names) -> Ref:
    """Has istiod validate the Istio objects that name no revision."""
    return Ref(_API, "ValidatingWebhookConfiguration", "", f"gatewright-{names.revision}-validator")
