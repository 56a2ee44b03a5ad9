"""The `Installation` object: one cluster's settings and status. Its CRD is generated from these models."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError
from pydantic.alias_generators import to_camel

from gatewright.model.errors import GatewrightError
from gatewright.model.gates import first_wins
from gatewright.model.names import DnsName
from gatewright.model.objects import Json, dig, name_of

VERSION_PATTERN = r"^v?[0-9]+\.[0-9]+(-latest|\.[0-9]+(-[0-9A-Za-z.-]+)?)$"


class InvalidSpec(GatewrightError):
    """An Installation that the API server accepted and we cannot use."""


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, alias_generator=to_camel, populate_by_name=True)

    def as_json(self) -> Json:
        return self.model_dump(mode="json", by_alias=True, exclude_none=True)


class SecretName(_Part):
    name: DnsName = Field(description="A Secret in Gatewright's secrets namespace.")


class Toleration(_Part):
    key: str | None = None
    operator: Literal["Exists", "Equal"] | None = None
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] | None = None
    toleration_seconds: int | None = None


class Affinity(_Part):
    node_affinity: dict[str, Any] | None = None
    pod_affinity: dict[str, Any] | None = None
    pod_anti_affinity: dict[str, Any] | None = None


class Placement(_Part):
    node_selector: dict[str, str] = {}
    tolerations: list[Toleration] = []
    affinity: Affinity = Field(default_factory=Affinity)

    def pod_fields(self) -> Json:
        return {field: value for field, value in self.as_json().items() if value}


class FeatureGate(_Part):
    feature: str = Field(min_length=1, max_length=100)
    mode: Literal["Enable", "Disable"] = "Disable"


class IgnoreRule(_Part):
    kind: str = Field(min_length=1, max_length=63)
    name: str = Field("*", min_length=1, max_length=253, description="A name, or a pattern with * and ?.")
    paths: list[Annotated[str, StringConstraints(pattern=r"^/.+", max_length=512)]] = Field(
        min_length=1, max_length=64, description="JSON pointers to the fields to leave alone."
    )


class InstallationSpec(_Part):
    mode: Literal["Helm", "OLM"] | None = Field(None, description="How istiod is installed.")
    version: str | None = Field(
        None, pattern=VERSION_PATTERN, max_length=64, description="Exact (v1.30.3) or an alias (v1.30-latest)."
    )
    allow_version_jump: bool | None = Field(None, description="Allow a change of more than one minor version.")
    kubeconfig_secret_ref: SecretName | None = Field(
        None, description="How to reach a hosted cluster. Absent for the cluster that Gatewright runs on."
    )
    node_placement: Placement = Field(default_factory=Placement, description="Where istiod runs.")
    gateway_placement: Placement = Field(default_factory=Placement, description="Where gateway proxies run.")
    image_pull_secrets: list[SecretName] = Field(
        [], max_length=16, description="Copied from the secrets namespace, and kept in step."
    )
    replicas: Literal["Auto"] | Annotated[int, Field(ge=1, le=100, strict=True)] | None = Field(
        None, description="istiod's minimum: a number, or Auto to follow the control plane's size."
    )
    feature_gates: list[FeatureGate] = Field([], max_length=64, description="The first entry for a gate decides.")
    values: dict[str, Any] = Field({}, description="Extra Helm values.")
    ignore_drift: list[IgnoreRule] = Field([], max_length=64, description="Fields that repairs and upgrades keep.")
    suspend: bool = Field(False, description="Stop writing to the cluster.")

    @property
    def gates(self) -> dict[str, bool]:
        return first_wins((gate.feature, gate.mode == "Enable") for gate in self.feature_gates)


class StatusCondition(_Part):
    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str = ""
    last_transition_time: str
    observed_generation: int | None = None


class RelatedResource(_Part):
    group: str
    version: str
    resource: str
    namespace: str
    name: str


class Generation(RelatedResource):
    last_generation: int


class InstallationStatus(_Part):
    observed_generation: int | None = None
    conditions: list[StatusCondition] = []
    mode: str | None = Field(None, description="The mode in effect.")
    version: str | None = Field(None, description="The Istio version that is installed.")
    generations: list[Generation] = []
    related_resources: list[RelatedResource] = []


_EMPTY_SPEC = InstallationSpec()


def spec_of(installation: Json | None) -> InstallationSpec:
    """An absent Installation has the empty spec."""
    if installation is None:
        return _EMPTY_SPEC
    try:
        return InstallationSpec.model_validate(dig(installation, "spec", default={}))
    except ValidationError as error:
        problems = "; ".join(f"spec.{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:5])
        raise InvalidSpec(f"Installation {name_of(installation)}: {problems}", "Correct its spec.") from None
