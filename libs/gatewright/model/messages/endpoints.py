"""The host name inventory: its settings, its entries, and the messages that ask for a page of it."""

import base64
import binascii
from collections.abc import Iterable
from typing import Annotated, Any, Literal, get_args

import orjson
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from gatewright.model.fields import CamelModel, from_commas
from gatewright.model.formats.selectors import parse_selector
from gatewright.model.names import ROLE_LABEL

SourceKind = Literal[
    "crossplane-scaleway-record",
    "dnsendpoint",
    "gateway-grpcroute",
    "gateway-httproute",
    "gateway-tcproute",
    "gateway-tlsroute",
    "gateway-udproute",
    "ingress",
    "istio-gateway",
    "istio-virtualservice",
    "service",
]
SOURCE_KINDS: tuple[SourceKind, ...] = get_args(SourceKind)
StatuslessReason = Literal[
    "RouteOfAnotherRevision", "NamespaceOfAnotherRevision", "NoDefaultRevisionTag", "OlderThanDefaultRevisionTag"
]

ANNOTATION_PREFIXES = ("external-dns.kubernetes.io/", "external-dns.alpha.kubernetes.io/")  # the newer first
EXPORT_LABELS = {ROLE_LABEL: "export"}
DEFAULT_PAGE_SIZE = 500
MAX_PAGE_SIZE = 5000
# The longest list of claims, problems or routes that a page carries; a count beside it gives the full number.
MAX_LISTED = 100

# Where an entry sorts: host name, record type, set identifier.
EntryKey = tuple[str, str, str]


def encode_cursor(key: EntryKey) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(key)).decode().rstrip("=")


def decode_cursor(cursor: str) -> EntryKey:
    try:
        key = orjson.loads(base64.urlsafe_b64decode(cursor + "=="))
    except (binascii.Error, ValueError):
        key = None
    match key:
        case [str(name), str(record_type), str(set_identifier)]:
            return name, record_type, set_identifier
    raise ValueError("not a continue token from an earlier page")


def _checked_cursor(cursor: str) -> str:
    if cursor:
        decode_cursor(cursor)
    return cursor


def _checked_selector(text: str) -> str:
    parse_selector(text)
    return text


LabelSelector = Annotated[str, AfterValidator(_checked_selector)]
Namespace = Annotated[str, Field(max_length=63)]
SourceKinds = Annotated[tuple[SourceKind, ...], BeforeValidator(from_commas)]


class _Message(BaseModel):
    model_config = CamelModel.model_config | ConfigDict(frozen=True)


class SourceFilter(_Message):
    """Which source objects count. Empty fields match all."""

    model_config = ConfigDict(extra="forbid")

    namespace: Namespace = ""
    label_selector: LabelSelector = ""


class EndpointSettings(_Message):
    model_config = ConfigDict(extra="forbid")

    kinds: SourceKinds = Field(SOURCE_KINDS, description="The source kinds to collect.")
    priority: SourceKinds = Field((), description="Kinds that win a host name, best first; the rest follow by name.")
    filter: SourceFilter = Field(
        default_factory=SourceFilter, description="Applies to kinds with no filter in filters."
    )
    filters: dict[SourceKind, SourceFilter] = Field(default_factory=dict, description="Filters for single kinds.")
    absent_grace_seconds: float = Field(600, ge=0, description="How long names outlive the removal of their CRD.")


class Endpoint(_Message):
    """One DNS record, with external-dns's field names. A TTL of 0 means none was given."""

    dns_name: str
    record_type: str
    targets: list[str]
    record_ttl: int = Field(0, alias="recordTTL")
    labels: dict[str, str] = {}
    set_identifier: str = ""
    provider_specific: list[dict[str, str]] = []


class SourceRef(_Message):
    """The object that declares a name."""

    kind: str
    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.kind}/{self.namespace}/{self.name}"


class Claim(SourceRef):
    """What one object wants a contested name to point at."""

    targets: list[str] = Field(description="The first ten.")
    target_count: int = 0
    withheld: bool = Field(False, description="Another namespace holds the name, so these targets are not listed.")
    agrees: bool = Field(
        False, description="It wants the same targets as the object that the name's first entry is from."
    )


class Entry(Endpoint):
    """A line of the inventory."""

    source: SourceRef
    conflict: bool = Field(False, description="Two objects claim this name with different records.")
    claims: list[Claim] = Field([], description="When more than one object declares the name: the first of them.")
    claim_count: int = 1
    stale: bool = Field(False, description="Kept from before its source, or something that it reads, began to fail.")
    unconfirmed: bool = Field(False, description="From a route that fits a listener but will get no status.")
    truncated: bool = Field(False, description="Always false: an entry is whole, or refused.")


class SourceStatus(_Message):
    kind: str
    state: Literal["syncing", "synced", "absent", "failing", "disabled"]
    stale: bool = False
    incomplete: bool = Field(False, description="Names may be missing: it, or a kind that it needs, was never listed.")
    objects: int = 0
    endpoints: int = 0
    message: str = ""


class Problem(_Message):
    """An object, or a part of one, that was skipped."""

    source: SourceRef
    message: str
    refused: bool = Field(False, description="The object, or one entry of it, is past a limit.")


class Withheld(_Message):
    """A claim that is in no entry, because the name is another namespace's."""

    source: SourceRef
    dns_name: str
    holder: str = Field(description="The namespace that holds the name; empty for a cluster-scoped object.")
    message: str


class Holders(_Message):
    """For each namespace, the names that it holds and their ranks by age. A leader stores this for the next one."""

    names: dict[str, dict[str, int]]


class StatuslessRoute(_Message):
    """A route on one of our Gateways that istiod serves but never writes a status for."""

    source: SourceRef
    gateways: list[str] = Field(description="The first four.")
    gateway_count: int = 0
    reason: StatuslessReason
    message: str


class SourcesReady(_Message):
    type: Literal["SourcesReady"] = "SourcesReady"
    status: Literal["True", "False", "Unknown"]
    reason: Literal["Producing", "Syncing", "NoSourcesEnabled", "ReconcileFailed"]
    message: str = ""


class EndpointQuery(_Message):
    """A request for one page. Filters combine, and empty ones match all."""

    kind: SourceKinds = ()
    namespace: Namespace = ""
    label_selector: LabelSelector = Field("", description="Applies to the labels of the declaring object.")
    name: str = Field("", max_length=253, description="Text that the host name contains, in any case.")
    record_type: str = Field("", max_length=16)
    conflicts: bool = Field(False, description="Only names in conflict.")
    limit: int = Field(DEFAULT_PAGE_SIZE, ge=1, le=MAX_PAGE_SIZE)
    cursor: Annotated[str, Field(max_length=4096), AfterValidator(_checked_cursor)] = Field("", alias="continue")


class EndpointPage(_Message):
    """A page may hold fewer items than were asked for; only an empty `continue` marks the last one."""

    cluster: str
    items: list[Entry]
    cursor: str = Field("", alias="continue")
    total: int = Field(description="Entries that match the query, on all pages.")
    name_count: int = Field(0, description="The host names of those entries.")
    conflict_count: int = Field(0, description="Those of them that are in conflict.")
    conflicts: int = Field(description="Names in conflict, whatever the query.")
    stale: bool
    condition: SourcesReady
    sources: list[SourceStatus]
    problems: list[Problem] = []
    problem_count: int = 0
    withheld: list[Withheld] = Field([], description="Those that match the query.")
    withheld_count: int = 0
    routes_without_status: list[StatuslessRoute] = []
    routes_without_status_count: int = 0


def dns_endpoint(entries: Iterable[Endpoint], name: str = "gatewright") -> dict[str, Any]:
    """The entries as one external-dns `DNSEndpoint` object."""
    fields = set(Endpoint.model_fields)
    return {
        "apiVersion": "externaldns.k8s.io/v1alpha1",
        "kind": "DNSEndpoint",
        "metadata": {"name": name, "labels": dict(EXPORT_LABELS)},
        "spec": {"endpoints": [entry.model_dump(include=fields, exclude_defaults=True) for entry in entries]},
    }
