"""A process's settings. Each is a flag, a `GATEWRIGHT_` variable and a key of the config file."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    StringConstraints,
    model_validator,
)

from gatewright.model.api.inheritance import effective
from gatewright.model.api.installation import VERSION_FORMS, VERSION_PATTERN, ClusterNames, CrdPolicy
from gatewright.model.credential_commands import CredentialCommand
from gatewright.model.fields import from_commas, worded
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.gates import parse_gates
from gatewright.model.istio.versions import is_exact
from gatewright.model.messages.endpoints import EndpointSettings
from gatewright.model.names import DnsLabel, DnsName, Names, NameSettings
from gatewright.model.objects import Json, dig
from gatewright.model.profiles import Profile, with_profile

Mode = Literal["helm", "olm"]
DEFAULT_HUB = "docker.io/istio"
FIRST_CSV = "servicemeshoperator3.v3.4.1"
FIRST_SAIL_CSV = "sailoperator.v1.30.3"
LONGEST_LEASE_SECONDS = 120

# The service mesh operator also knows `master`, and builds such as v1.31-alpha.1f3c.
_IstioVersion = Annotated[
    str,
    StringConstraints(strip_whitespace=True, pattern=rf"{VERSION_PATTERN}|^(master|v[0-9.]+-alpha\.[0-9a-f]+)?$"),
    worded(VERSION_FORMS),
]


def _from_yaml(value: Any) -> Any:
    try:
        return (load_one(value) or {}) if isinstance(value, str) else value
    except YamlError as error:
        raise ValueError(error.cause) from None


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def split_address(address: str) -> tuple[str, int]:
    host, colon, port = address.rpartition(":")
    if not colon or not port.isdecimal() or int(port) > 65535:
        raise ValueError("must read HOST:PORT, such as 127.0.0.1:8080")
    return host.strip("[]"), int(port)


def _address(address: str) -> str:
    split_address(address)
    return address


def _nats_urls(urls: str) -> str:
    for url in from_commas(urls) or [""]:
        parts = urlsplit(url)
        if parts.scheme not in ("nats", "tls") or not parts.hostname or parts.port == 0:
            raise ValueError("must read nats://HOST:PORT or tls://HOST:PORT; separate several with commas")
    return urls


def _cluster_name(name: str) -> str:
    if name in (".", "..") or "/" in name or not name.isprintable():
        raise ValueError("must be usable as a file name")
    return name


def _exact_version(version: str) -> str:
    exact = "v" + version.removeprefix("v")
    if not is_exact(exact):
        raise ValueError("must be an exact version, such as v1.30.3")
    return exact


def _cache(folder: str) -> Path:
    return platformdirs.user_cache_path("gatewright") / folder


class Images(BaseModel):
    """Whole image references, which beat the hub."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    istiod: Annotated[str, StringConstraints(pattern=r"^\S+/\S+$")]
    proxy: Annotated[str, StringConstraints(pattern=r"^\S+/\S+$")]


class Settings(NameSettings):
    profile: Annotated[Profile, BeforeValidator(_lower)] = Field(
        "openshift", description="`kubernetes` gives neutral names, and has the Gateway API's CRDs installed."
    )
    gateway_api_crds: Annotated[CrdPolicy, BeforeValidator(lambda value: str(value).strip().title())] = Field(
        "Unmanaged", description="`Managed` installs the Gateway API's CRDs when missing, and upgrades ours."
    )
    nats_url: Annotated[str, AfterValidator(_nats_urls)] = Field(
        "nats://127.0.0.1:4222", description="The bus. Separate several servers with commas."
    )
    nats_user: str = Field("", description="The NATS user.")
    nats_password: SecretStr = Field(SecretStr(""), description="The NATS user's password.")
    nats_ca_file: Path | None = Field(None, description="The CA of the NATS servers. Setting it requires TLS.")
    nats_cert_file: Path | None = Field(None, description="A client certificate for NATS.")
    nats_key_file: Path | None = Field(None, description="The key of the client certificate.")
    nats_replicas: int = Field(1, ge=1, le=5, description="Copies of each stream.")
    http: Annotated[str, AfterValidator(_address)] = Field(
        "127.0.0.1:8080",
        description="Where this process serves HTTP. `:8080` means every interface, over IPv4 and IPv6.",
    )
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = Field(
        "info", description="`debug`, `info`, `warning` or `error`."
    )
    cluster_name: Annotated[str, AfterValidator(_cluster_name)] = Field(
        "kubernetes", min_length=1, max_length=253, description="The name of the cluster that Gatewright runs on."
    )
    namespace: DnsLabel = Field("gatewright-system", description="Gatewright's own namespace.")
    secrets_namespace: DnsLabel = Field(
        default_factory=lambda data: data.get("namespace", ""),
        description="Where kubeconfig and pull Secrets are. By default, its own namespace.",
    )
    credential_commands: Annotated[tuple[CredentialCommand, ...], BeforeValidator(lambda v: _from_yaml(v) or ())] = (
        Field((), description="What a hosted kubeconfig may run, as in `[{command: PATH, args: [], servers: [URL]}]`.")
    )

    mode: Annotated[Mode | None, BeforeValidator(_lower)] = Field(
        None, description="`helm` or `olm`. Without it, Helm is used unless the gate `GatewayAPIWithoutOLM` is off."
    )
    feature_gates: Annotated[
        dict[str, bool], BeforeValidator(lambda value: parse_gates(value) if isinstance(value, str) else value)
    ] = Field({}, description="Gates to turn on or off, as in `DefaultRevisionTag=false,AutomaticRollback=true`.")
    istio_version: _IstioVersion = Field(
        "", description="Such as v1.30.3, or an alias such as v1.30-latest. Without it, the running version stays."
    )
    platform: Annotated[Literal["auto", "openshift", "kubernetes"], BeforeValidator(_lower)] = Field(
        "auto", description="`openshift`, `kubernetes`, or `auto` to tell by the APIs served."
    )
    hub: str = Field(DEFAULT_HUB, pattern=r"^\S+$", description="The registry path of `pilot` and `proxyv2`.")
    images: Annotated[dict[Annotated[str, AfterValidator(_exact_version)], Images], BeforeValidator(_from_yaml)] = (
        Field({}, description="Whole images for exact versions, as in `{v1.30.3: {istiod: IMAGE, proxy: IMAGE}}`.")
    )
    priority_class: str = Field(
        "", description="istiod's priority class. Empty means `system-cluster-critical` on OpenShift, else none."
    )
    control_plane_labels: Annotated[tuple[str, ...], BeforeValidator(from_commas)] = Field(
        ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master"),
        description="For `replicas: Auto`, a node counts if it has one of these labels (`key` or `key=value`).",
    )
    max_classes: int = Field(
        250,
        ge=1,
        description="The most classes to serve. Further ones are refused, so that the release fits in a Secret.",
    )
    upgrade_timeout_seconds: float = Field(600, gt=0, description="How long each step of an upgrade may take.")
    helm_slots: int = Field(2, ge=1, description="How many Helm runs may go on at once. Each takes about 70 MB.")
    allow_version_jump: bool = Field(False, description="Allow a change of more than one minor version.")

    charts: Path = Field(
        default_factory=lambda: _cache("charts"), description="The chart store. By default in the user's cache."
    )
    chart_source: str = Field(
        "https://blob.istio.io/istio-release/charts", description="A Helm repository, `oci://` registry or folder."
    )
    chart_plain_http: bool = Field(False, description="Pull charts without TLS, also from beyond loopback.")
    chart_pull: Annotated[Literal["missing", "never"], BeforeValidator(_lower)] = Field(
        "missing", description="Whether the sandbox and `plan` pull a chart that the store lacks: `missing` or `never`."
    )

    operator_catalog: str = Field("redhat-operators", min_length=1, description="The OLM catalog.")
    operator_channel: str = Field("stable", min_length=1, description="The OLM channel.")
    operator_version: str = Field(
        "", description=f"The CSV to stop at. Without it, a Subscription keeps its own, and a new one gets {FIRST_CSV}."
    )
    approve_shared_plans: bool = Field(False, description="Approve a plan that also carries other operators.")
    cluster_operators: Annotated[tuple[DnsName, ...], BeforeValidator(from_commas)] = Field(
        (), description="The ClusterOperators to keep, separated by commas. With none, none is written."
    )
    subscription_cluster_operator: DnsName | None = Field(
        None, description="The ClusterOperator that mirrors the CSVs of our own Subscription."
    )
    release_version: str = Field("", description="A ClusterOperator's `operator` version. Also `RELEASE_VERSION`.")

    schema_dir: Path = Field(
        default_factory=lambda: _cache("schemas"), description="Where schema files go. By default in the user's cache."
    )
    graphql_schema_dir: Path | None = Field(
        None, description="Another folder, for the schemas in the format of kubernetes-graphql-gateway."
    )
    graphql_schema_credentials: bool = Field(False, description="Put the schema service's credentials in those files.")
    endpoints: Annotated[EndpointSettings, BeforeValidator(_from_yaml)] = Field(
        default_factory=EndpointSettings, description="Sources, priorities and filters of the host name inventory."
    )

    lease_seconds: float = Field(
        3, ge=1, le=LONGEST_LEASE_SECONDS, description="How long a silent leader keeps its clusters."
    )
    heartbeat_seconds: float = Field(
        5, ge=0.2, description="How often watchers report. After three missed reports, their kinds count as failing."
    )
    watch_silence_seconds: float = Field(90, ge=1, description="A watch that is silent this long is opened again.")
    relist_seconds: float = Field(600, ge=1, le=1500, description="How often each kind is listed again.")
    page_size: int = Field(250, ge=1, description="Objects in each page of a list.")
    patience_seconds: float = Field(10, ge=0, description="How long inputs may be missing before a class says so.")
    abandon_cluster_seconds: float = Field(
        300, ge=0, description="How long a deleted Installation waits for its unreachable cluster."
    )
    history_days: float = Field(7, gt=0, description="How long history is kept.")
    history_megabytes: int = Field(64, ge=1, description="How many MiB of history are kept, for all clusters together.")

    @model_validator(mode="before")
    @classmethod
    def _over_its_profile(cls, given: Any) -> Any:
        return with_profile(given) if isinstance(given, dict) else given

    @model_validator(mode="after")
    def _schemas_apart(self) -> Self:
        if self.graphql_schema_dir and self.graphql_schema_dir.absolute() == self.schema_dir.absolute():
            raise ValueError("graphql_schema_dir must be another folder than schema_dir")
        return self

    @property
    def nats_servers(self) -> list[str]:
        return list(from_commas(self.nats_url))

    @property
    def names(self) -> Names:
        """The names that a cluster gets, unless its Installation has others."""
        return Names.model_construct(**{key: getattr(self, key) for key in NameSettings.model_fields})

    def placeholders(self, names: Names | None = None) -> dict[str, str]:
        """All that a right may name."""
        return (names or self.names).placeholders | {"secrets_namespace": self.secrets_namespace}

    def names_for(self, installation: Json | None) -> Names:
        """The installer reports an Installation that cannot be read."""
        with suppress(ValueError):
            given = dig(installation and effective(installation), "spec", "names", default={})
            if own := ClusterNames.model_validate(given).given():
                return self.names.model_copy(update=own)
        return self.names
