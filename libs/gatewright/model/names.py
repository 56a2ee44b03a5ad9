"""What things are called. The defaults are those of OpenShift's controller, so either can take over from the other."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from gatewright.model.objects import Ref

DnsLabel = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", max_length=63)]
DnsName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$", max_length=253)]
QualifiedName = Annotated[str, StringConstraints(pattern=r"^[a-z0-9][-a-z0-9.]*/[A-Za-z0-9][-A-Za-z0-9_./]*$")]

LABEL_VALUE_LIMIT = 63

REVISION_LABEL = "istio.io/rev"
INSTANCE_LABEL = "app.kubernetes.io/instance"

OWN_PREFIX = "gatewright.dev/"
# On what we make outside the Helm release, saying what it is for. Clean-up touches nothing without it.
ROLE_LABEL = OWN_PREFIX + "role"
# A namespace with this label set to "true" gets copies of the image pull Secrets.
PULL_SECRETS_LABEL = OWN_PREFIX + "pull-secrets"
# On an Installation or a class. Any new value ends the hold on a failed upgrade.
RESUME_ANNOTATION = OWN_PREFIX + "resume"
CLUSTER_ID_ANNOTATION = OWN_PREFIX + "cluster-id"
UNREACHABLE_ANNOTATION = OWN_PREFIX + "unreachable-since"
INSTALLATION_FINALIZER = OWN_PREFIX + "uninstall"


class Names(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)

    controller_name: QualifiedName = Field(
        "openshift.io/gateway-controller/v1", description="Classes with this `spec.controllerName` are ours."
    )
    default_class_name: DnsName = Field("openshift-default", description="The class that istiod treats as default.")
    operand_namespace: DnsLabel = Field("openshift-ingress", description="Where istiod runs.")
    revision: DnsLabel = Field("openshift-gateway", description="The Istio revision, and the `Istio` object's name.")
    release: DnsLabel = Field("openshift-gateway-istiod", max_length=53, description="The Helm release.")
    finalizer: QualifiedName = Field(
        "openshift.io/ingress-operator-sail-finalizer", description="The finalizer on classes in Helm mode."
    )
    ownership_key: QualifiedName = Field(
        "ingress.operator.openshift.io/owned", description="Marks our Subscription and our CRDs."
    )
    override_prefix: str = Field(
        "unsupported.do-not-use.openshift.io/", min_length=1, description="Starts the override annotations."
    )
    sync_annotation: QualifiedName = Field(
        "ingress.operator.openshift.io/sync", description="Changed on each class when istiod becomes available."
    )
    owning_gateway_label: QualifiedName = Field(
        "ingress.openshift.io/owning-gateway", description="Marks a Gateway's NetworkPolicy."
    )
    network_policy: DnsName = Field("istiod-allow", description="istiod's NetworkPolicy.")
    trust_bundle: DnsName = Field("openshift-gw-ca-root-cert", description="The ConfigMap with istiod's root CA.")
    subscription: DnsName = Field("servicemeshoperator3", description="Our Subscription.")
    subscription_namespace: DnsLabel = Field("openshift-operators", description="Our Subscription's namespace.")
    operator_package: DnsName = Field("servicemeshoperator3", description="The OLM package to subscribe to.")
    catalog_namespace: DnsLabel = Field("openshift-marketplace", description="Where the operator catalog is.")

    @property
    def istiod_ref(self) -> Ref:
        return Ref("apps/v1", "Deployment", self.operand_namespace, f"istiod-{self.revision}")

    @property
    def istio_ref(self) -> Ref:
        return Ref("sailoperator.io/v1", "Istio", "", self.revision)

    @property
    def istio_revision_ref(self) -> Ref:
        return Ref("sailoperator.io/v1", "IstioRevision", "", self.revision)

    @property
    def subscription_ref(self) -> Ref:
        return Ref("operators.coreos.com/v1alpha1", "Subscription", self.subscription_namespace, self.subscription)

    @property
    def network_policy_ref(self) -> Ref:
        return Ref("networking.k8s.io/v1", "NetworkPolicy", self.operand_namespace, self.network_policy)

    @property
    def tag_service_ref(self) -> Ref:
        return Ref("v1", "Service", self.operand_namespace, f"{self.revision[:51]}-default-tag")

    @property
    def record_ref(self) -> Ref:
        """The Secret that remembers the last good release."""
        return Ref("v1", "Secret", self.operand_namespace, f"gatewright.{self.release}.record")
