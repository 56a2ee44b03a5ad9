"""A Helm release as its record in the cluster describes it, and the plain types that go with charts."""

import base64
import gzip
import zlib
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import orjson

from gatewright.model.errors import GatewrightError
from gatewright.model.formats.crd_shape import field_paths, spec_digest
from gatewright.model.formats.yamltext import YamlError, load_all
from gatewright.model.objects import Json, Ref, dig

SAMPLE_ANNOTATION = "gatewright.dev/sample"
MAX_RECORD_BYTES = 16 * 2**20  # istiod's record unpacks to less than 1 MiB

_DEFAULTS_KEY = "_internal_defaults_do_not_set"
_GZIP_MAGIC = b"\x1f\x8b"
_DAMAGE = (ValueError, TypeError, AttributeError, RecursionError, zlib.error, YamlError)


class ReleaseError(GatewrightError):
    """A release record cannot be read."""


@dataclass(frozen=True)
class Release:
    """One Helm revision. Values and objects may hold proxy passwords, so they stay out of `repr`."""

    helm_revision: int
    status: str
    chart_name: str
    version: str
    values: Json = field(default_factory=dict, repr=False)
    objects: tuple[Json, ...] = field(default=(), repr=False)
    labels: dict[str, str] = field(default_factory=dict)
    server_side: bool = False
    description: str = field(default="", repr=False)
    deployed_at: float = 0.0
    sample: bool = False
    defaults: Json = field(default_factory=dict, repr=False)
    payload: str = field(default="", repr=False)

    @property
    def is_pending(self) -> bool:
        return self.status.startswith("pending")

    @property
    def is_half_done(self) -> bool:
        """Helm is at work on it, or was interrupted."""
        return self.is_pending or self.status in ("uninstalling", "uninstalled")

    @cached_property
    def by_ref(self) -> dict[Ref, Json]:
        return {Ref.of(obj): obj for obj in self.objects}


@dataclass(frozen=True)
class Pin:
    """A field, named by a JSON pointer, that keeps this value through a Helm run. None means absent.

    A pointer that ends in `/-` adds the value to that list.
    """

    ref: Ref
    pointer: str
    value: Any


@dataclass(frozen=True)
class CrdSummary:
    """What deciding needs to know of a CRD, without its schemas."""

    name: str
    served: tuple[str, ...]
    storage: str
    versions: tuple[str, ...]
    digest: str
    fields: frozenset[str] = field(default=frozenset(), repr=False)

    @classmethod
    def of(cls, crd: Json) -> "CrdSummary":
        name, digest, versions = crd["metadata"]["name"], spec_digest(crd["spec"]), crd["spec"]["versions"]
        if known := _summaries.get((name, digest)):
            return known
        summary = _summaries[name, digest] = cls(
            name=name,
            served=tuple(version["name"] for version in versions if version.get("served")),
            storage=next((version["name"] for version in versions if version.get("storage")), ""),
            versions=tuple(version["name"] for version in versions),
            digest=digest,
            fields=field_paths(crd["spec"]),
        )
        return summary


# A chart and every cluster that runs it have the same CRDs, so each is walked and held once.
_summaries: WeakValueDictionary[tuple[str, str], CrdSummary] = WeakValueDictionary()


def chart_defaults(chart_values: Json) -> Json:
    """A chart's defaults, as users address them. Istio's charts nest them under one private key."""
    nested = chart_values.get(_DEFAULTS_KEY)
    return nested if isinstance(nested, dict) else chart_values


def is_sample(chart_metadata: Json) -> bool:
    return bool(dig(chart_metadata, "annotations", SAMPLE_ANNOTATION) == "true")


def parse_manifest(manifest: str) -> list[Json]:
    """The objects in Helm's output, which also holds documents that are only comments."""
    objects = [document for document in load_all(manifest) if document]
    if not all(isinstance(obj, dict) and obj.get("kind") and dig(obj, "metadata", "name") for obj in objects):
        raise ValueError("the manifest holds a document that is no Kubernetes object")
    return objects


def decode_release(secret: Json) -> Release:
    """Read a Secret of type helm.sh/release.v1. The status is the record's own, which is the one Helm obeys."""
    try:
        payload = _part(secret, str, "data", "release")
        record = unpack_record(payload)
        metadata = _part(record, dict, "chart", "metadata")
        return Release(
            helm_revision=_part(record, int, "version"),
            status=_part(record, str, "info", "status"),
            chart_name=_part(metadata, str, "name"),
            version="v" + _part(metadata, str, "version").removeprefix("v").partition("+")[0],
            values=_part(record, dict, "config", absent={}),
            objects=_objects_of(_part(record, str, "manifest", absent="")),
            labels=dict(dig(secret, "metadata", "labels") or {}),
            server_side=record.get("apply_method") == "ssa",
            description=_part(record, str, "info", "description", absent=""),
            deployed_at=_timestamp(_part(record, str, "info", "last_deployed", absent="")),
            sample=is_sample(metadata),
            defaults=chart_defaults(_part(record, dict, "chart", "values", absent={})),
            payload=payload,
        )
    except _DAMAGE as error:
        name = f"{dig(secret, 'metadata', 'namespace') or ''}/{dig(secret, 'metadata', 'name')}".lstrip("/")
        why = f"its manifest is {error}" if isinstance(error, YamlError) else str(error)
        raise ReleaseError(
            f"the Helm release record {name} is damaged: {why}",
            "Restore that Secret from a backup, or delete it. Deleting a record does not touch istiod.",
        ) from error


def unpack_record(payload: str) -> Json:
    """The JSON inside a Secret's `data.release`: base64 for the API, base64 again for Helm, then gzip."""
    try:
        body = base64.b64decode(base64.b64decode(payload, validate=True), validate=True)
    except ValueError:
        raise ValueError("it is not base64") from None
    if body.startswith(_GZIP_MAGIC):
        inflater = zlib.decompressobj(wbits=16 + zlib.MAX_WBITS)
        body = inflater.decompress(body, MAX_RECORD_BYTES + 1)
        if len(body) > MAX_RECORD_BYTES:
            raise ValueError(f"it unpacks to more than {MAX_RECORD_BYTES >> 20} MiB")
        if not inflater.eof:
            raise ValueError("it is cut short")
    try:
        record = orjson.loads(body)
    except ValueError:
        raise ValueError("it holds no JSON") from None
    if not isinstance(record, dict):
        raise ValueError("it holds no JSON object")
    return record


def pack_record(record: Json) -> str:
    return base64.b64encode(base64.b64encode(gzip.compress(orjson.dumps(record), 6, mtime=0))).decode()


def status_patch(release: Release, status: str, description: str) -> Json:
    """A merge patch that gives the release's Secret another status. Helm keeps it in a label and in the record."""
    record = unpack_record(release.payload)
    record["info"] |= {"status": status, "description": description}
    return {"metadata": {"labels": {"status": status}}, "data": {"release": pack_record(record)}}


@lru_cache(maxsize=4)
def _objects_of(manifest: str) -> tuple[Json, ...]:
    """The clusters of one Fleet have the same manifest, so it is parsed and held once. Do not change the objects."""
    return tuple(parse_manifest(manifest))


def _part(source: Json, kind: type, *path: str, absent: Any = None) -> Any:
    value = dig(source, *path)
    value = absent if value is None else value
    if not isinstance(value, kind):
        raise ValueError(f"it has no valid {'.'.join(path)}")
    return value


def _timestamp(text: str) -> float:
    try:
        return max(datetime.fromisoformat(text).timestamp(), 0.0)
    except (ValueError, OverflowError):
        return 0.0
