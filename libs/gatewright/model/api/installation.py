"""The `Installation` object: one cluster's settings and status. Its CRD is generated from these models."""

import math
import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, field_validator, model_validator
from pydantic.alias_generators import to_camel

from gatewright.model.api.inheritance import effective
from gatewright.model.errors import GatewrightError
from gatewright.model.fields import worded
from gatewright.model.formats.depth import MAX_DEPTH, is_too_deep
from gatewright.model.gates import first_wins
from gatewright.model.names import DnsLabel, DnsName, QualifiedName
from gatewright.model.objects import Json, dig, name_of

VERSION_PATTERN = r"^v?[0-9]+\.[0-9]+(-latest|\.[0-9]+(-[0-9A-Za-z.-]+)?)$"
VERSION_FORMS = "must be an exact version such as v1.30.3, or an alias such as v1.30-latest"
REPLICAS_FORMS = "must be Auto or a number from 1 to 100"

ADOPTED_FORMS = "an adopted istiod stays in Helm mode, and is never uninstalled"
REVISION_FORMS = "only an adopted istiod can have an empty revision"

CrdPolicy = Literal["Managed", "Unmanaged"]

_DURATION = r"^([0-9]{1,5}[hms]){1,3}$"
_UNIT_SECONDS = {"h": 3600, "m": 60, "s": 1}
_DEFAULT_DRAIN_TIMEOUT = "60s"
_PERCENT = r"^([1-9][0-9]?|100)%$"
BATCH_RULE = {
    "rule": f"type(self) == string ? self.matches('{_PERCENT}') : self >= 1",
    "message": "must be a number from 1, or a share from 1% to 100%",
}


def duration_rule(shortest: int) -> dict[str, str]:
    within = f"duration(self) >= duration('{shortest}s') && duration(self) <= duration('24h')"
    return {
        "rule": f"self.matches('{_DURATION}') && {within}",
        "message": f"must be a time from {shortest}s to 24h, such as 90s, 5m or 1h30m",
    }


class InvalidSpec(GatewrightError):
    """An Installation or a Fleet that the API server accepted and we cannot use."""


def seconds_in(duration: str) -> int:
    return sum(int(number) * _UNIT_SECONDS[unit] for number, unit in re.findall(r"([0-9]+)([hms])", duration))


def within_a_day(text: str | None, shortest: int) -> str | None:
    if text is not None and not (re.fullmatch(_DURATION, text) and shortest <= seconds_in(text) <= 24 * 3600):
        raise ValueError(duration_rule(shortest)["message"])
    return text


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class SecretName(Part):
    name: DnsName = Field(description="A Secret in Gatewright's secrets namespace.")


class KubeconfigRef(SecretName):
    key: Annotated[str, StringConstraints(pattern=r"^[-._a-zA-Z0-9]+$", max_length=244)] | None = Field(
        None, description="The Secret's key that holds the kubeconfig. The default is `kubeconfig`."
    )


class Toleration(Part):
    key: str | None = Field(None, description="The taint's key. Empty matches every key.")
    operator: Literal["Exists", "Equal"] | None = Field(None, description="Equal, the default, compares the value.")
    value: str | None = Field(None, description="The taint's value.")
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None = Field(
        None, description="The taint's effect. Empty matches every effect."
    )
    toleration_seconds: int | None = Field(None, description="How long a pod stays once a NoExecute taint is set.")


class Affinity(Part):
    node_affinity: dict[str, Any] | None = Field(None, description="The nodes to run on, as in a pod's spec.")
    pod_affinity: dict[str, Any] | None = Field(None, description="The pods to run near, as in a pod's spec.")
    pod_anti_affinity: dict[str, Any] | None = Field(None, description="The pods to avoid, as in a pod's spec.")


class Placement(Part):
    node_selector: dict[str, str] = Field({}, description="The labels that a node must have.")
    tolerations: list[Toleration] = Field([], description="The taints that the pods tolerate.")
    affinity: Affinity = Field(default_factory=Affinity, description="Scheduling rules, as in a pod's spec.")

    def pod_fields(self) -> Json:
        return {field: value for field, value in self.as_json().items() if value}


class FeatureGate(Part):
    feature: str = Field(min_length=1, max_length=100, description="The gate's name, such as ListenerSets.")
    mode: Literal["Enable", "Disable"] = Field("Disable", description="Whether the gate is on.")


class IgnoreRule(Part):
    kind: str = Field(min_length=1, max_length=63, description="The kind of the release's objects, such as Deployment.")
    name: str = Field("*", min_length=1, max_length=253, description="A name, or a pattern with * and ?.")
    paths: list[Annotated[str, StringConstraints(pattern=r"^/.+", max_length=512)]] = Field(
        min_length=1, max_length=64, description="JSON pointers to the fields to leave alone."
    )


Batch = Annotated[int, Field(ge=1, strict=True)] | Annotated[str, StringConstraints(pattern=_PERCENT)]


class RolloutSpec(Part):
    rehearse: bool | None = Field(None, description="Try a change on pods that get no traffic. The default is true.")
    approval: Literal["Automatic", "Manual"] | None = Field(
        None, description="Manual waits for `gatewright rollout approve` after the rehearsal. The default is Automatic."
    )
    batch: Annotated[Batch, worded(BATCH_RULE["message"])] | None = Field(
        None, description="How many Gateways move together after the first: a number or a share. The default is 25%."
    )
    soak: str | None = Field(
        None, max_length=18, description="How long each batch is watched, from 0s to 24h. The default is 30s."
    )

    @field_validator("soak")
    @classmethod
    def _is_a_duration(cls, text: str | None) -> str | None:
        return within_a_day(text, 0)

    @property
    def rehearses(self) -> bool:
        return self.rehearse is not False

    @property
    def soak_seconds(self) -> int:
        return seconds_in(self.soak or "30s")

    def batch_size(self, gateways: int) -> int:
        batch = self.batch or "25%"
        return batch if isinstance(batch, int) else max(1, math.ceil(gateways * int(batch[:-1]) / 100))


class ClusterNames(Part):
    controller_name: QualifiedName | None = Field(None, description="Classes with this controllerName are served.")
    default_class_name: DnsName | None = Field(None, description="The class that istiod treats as its default.")
    operand_namespace: DnsLabel | None = Field(None, description="Where istiod runs.")
    revision: Annotated[str, StringConstraints(pattern=r"^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$")] | None = Field(
        None, max_length=63, description="The Istio revision. Empty is for an adopted istiod that has none."
    )
    release: DnsLabel | None = Field(None, max_length=53, description="The Helm release.")
    trust_bundle: DnsName | None = Field(None, description="The ConfigMap with istiod's root CA.")

    def given(self) -> dict[str, Any]:
        """As fields of `Names`."""
        given = self.model_dump(exclude_none=True)
        return given | {"revision": "default", "has_no_revision": True} if self.revision == "" else given


class GatewayApiSpec(Part):
    crds: CrdPolicy | None = Field(
        None,
        description="Managed installs the Gateway API's CRDs when they are missing, and upgrades those that "
        "Gatewright installed. The default comes from the profile.",
    )


_Replicas = Literal["Auto"] | Annotated[int, Field(ge=1, le=100, strict=True)]


class SharedSpec(Part):
    mode: Literal["Helm", "OLM"] | None = Field(None, description="How istiod is installed.")
    version: Annotated[str, StringConstraints(pattern=VERSION_PATTERN, max_length=64), worded(VERSION_FORMS)] | None = (
        Field(None, description="Exact (v1.30.3) or an alias (v1.30-latest). Without it, what runs stays.")
    )
    allow_version_jump: bool | None = Field(None, description="Allow a change of more than one minor version.")
    names: ClusterNames | None = Field(
        None,
        description="Names for this cluster, in place of the profile's. They cannot change under a running istiod.",
    )
    adopted: bool | None = Field(
        None,
        description="istiod is a Helm release that existed before, and may serve a mesh. It runs on spec.values "
        "alone and is never uninstalled. `gatewright adopt` sets this.",
    )
    gateway_api: GatewayApiSpec | None = Field(None, alias="gatewayAPI", description="The Gateway API itself.")
    node_placement: Placement = Field(default_factory=Placement, description="Where istiod runs.")
    gateway_placement: Placement = Field(default_factory=Placement, description="Where gateway proxies run.")
    image_pull_secrets: list[SecretName] = Field(
        [], max_length=16, description="Copied from the secrets namespace, and kept in step."
    )
    replicas: Annotated[_Replicas, worded(REPLICAS_FORMS)] | None = Field(
        None, description="istiod's minimum: a number, or Auto to follow the control plane's size."
    )
    drain_timeout: str | None = Field(
        None,
        max_length=18,
        description="The longest request that a stopping proxy waits for, from 1s to 24h. The default is 60s.",
    )
    rollout: RolloutSpec = Field(default_factory=RolloutSpec, description="How a change reaches the Gateways.")
    feature_gates: list[FeatureGate] = Field([], max_length=64, description="The first entry for a gate decides.")
    values: dict[str, Any] = Field({}, description="Extra Helm values.")
    ignore_drift: list[IgnoreRule] = Field([], max_length=64, description="Fields that repairs and upgrades keep.")
    suspend: bool = Field(False, description="Stop writing to the cluster.")
    deletion_policy: Literal["Wait", "Orphan", "Uninstall"] | None = Field(
        None,
        description="What deleting a class or this Installation does. Wait, the default, holds it while Gateways use "
        "it. Orphan lets it go and leaves istiod running. Uninstall does not wait for Gateways.",
    )

    @field_validator("drain_timeout")
    @classmethod
    def _is_a_duration(cls, text: str | None) -> str | None:
        return within_a_day(text, 1)

    @model_validator(mode="after")
    def _fits_an_adoption(self) -> Self:
        if self.adopted and (self.mode == "OLM" or self.deletion_policy == "Uninstall"):
            raise ValueError(ADOPTED_FORMS)
        if self.names and self.names.revision == "" and not self.adopted:
            raise ValueError(REVISION_FORMS)
        return self

    @property
    def drain_seconds(self) -> int:
        return seconds_in(self.drain_timeout or _DEFAULT_DRAIN_TIMEOUT)

    @property
    def gates(self) -> dict[str, bool]:
        return first_wins((gate.feature, gate.mode == "Enable") for gate in self.feature_gates)


class Inherited(Part):
    fleet: str = Field(description="The Fleet.")
    revision: str = Field("", description="A digest of its template. Empty while the cluster waits for its first.")
    rollout: str = Field("", description="The rollout that brought it.")
    since: str = Field("", description="When that was.")
    retry: str = Field("", description="The Fleet's resume annotation at that time.")
    gateways_were_down: bool = Field(False, description="Whether a Gateway was down before.")
    spec: dict[str, Any] = Field({}, description="The template.")


class InstallationSpec(SharedSpec):
    kubeconfig_secret_ref: KubeconfigRef | None = Field(
        None, description="How to reach a hosted cluster. Absent for the cluster that Gatewright runs on."
    )
    inherited: Inherited | None = Field(
        None, description="The template that a Fleet gave. Gatewright writes it, and the other fields override it."
    )


class StatusCondition(Part):
    type: str = Field(description="What the condition is about, such as Ready.")
    status: Literal["True", "False", "Unknown"] = Field(description="Whether it holds.")
    reason: str = Field(description="The cause, as one word for programs.")
    message: str = Field("", description="The cause, and what to do about it.")
    last_transition_time: str = Field(description="When the status last changed.")
    observed_generation: int | None = Field(None, description="The generation of the spec that it is about.")


class RelatedResource(Part):
    group: str = Field(description="The object's API group.")
    version: str = Field(description="Its API version.")
    resource: str = Field(description="The plural of its kind.")
    namespace: str = Field(description="Its namespace, if it has one.")
    name: str = Field(description="Its name.")


class Generation(RelatedResource):
    last_generation: int = Field(description="Its generation when it was last seen.")


class FieldSource(Part):
    field: str = Field(description="A field of the spec.")
    source: str = Field(description="Installation, or the Fleet that it is inherited from.")


class InstallationStatus(Part):
    observed_generation: int | None = Field(
        None, description="The generation of the spec that this status is about. It is -1 until there is one."
    )
    conditions: list[StatusCondition] = Field(
        [], description="Ready is True once istiod and every Gateway run the spec."
    )
    mode: str | None = Field(None, description="The mode in effect.")
    version: str | None = Field(None, description="The Istio version that is installed.")
    generations: list[Generation] = Field([], description="The generation of istiod's Deployment.")
    related_resources: list[RelatedResource] = Field([], description="The objects that are kept in place for istiod.")
    sources: list[FieldSource] = Field([], description="Where each setting came from, for a cluster in a Fleet.")


_EMPTY_SPEC = InstallationSpec()


Spec = TypeVar("Spec", bound=Part)


def spec_of(installation: Json | None) -> InstallationSpec:
    """The spec that applies. An absent Installation has the empty one."""
    if installation is None:
        return _EMPTY_SPEC
    return read_spec(InstallationSpec, {"kind": "Installation"} | effective(installation))


def read_spec(model: type[Spec], obj: Json) -> Spec:
    whose = f"{obj['kind']} {name_of(obj)}"
    if is_too_deep(obj):
        raise InvalidSpec(f"{whose} is nested more than {MAX_DEPTH} levels deep", "Correct its values.")
    try:
        return model.model_validate(dig(obj, "spec", default={}))
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, ('spec', *each['loc'])))}: {each['msg'].removeprefix('Value error, ')}"
            for each in error.errors()[:5]
        )
        raise InvalidSpec(f"{whose}: {problems}", "Correct its spec.") from None
