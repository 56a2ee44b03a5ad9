"""What the API server says it serves: aggregated discovery, and the index of OpenAPI documents."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qs, urlsplit

import orjson

DISCOVERY_ACCEPT = ",".join(
    f"application/json;g=apidiscovery.k8s.io;v={version};as=APIGroupDiscoveryList" for version in ("v2", "v2beta1")
)


class Traits(NamedTuple):
    """What discovery adds to a kind's definition."""

    scope: str = ""
    categories: tuple[str, ...] = ()


@dataclass(slots=True)
class GroupVersion:
    stale: bool = False
    kinds: dict[str, Traits] = field(default_factory=dict)
    # From `plural.group`, which is how a CRD is named, to the kind.
    resources: dict[str, str] = field(default_factory=dict)


Discovery = dict[str, GroupVersion]


class DocumentLink(NamedTuple):
    path: str
    hash: str


def group_version(group: str, version: str) -> str:
    return f"{group}/{version}" if group else version


@lru_cache(maxsize=8)
def parse_indexes(core: bytes, groups: bytes, index: bytes) -> tuple[Discovery, dict[str, DocumentLink]]:
    """The result is cached, because the indexes rarely change and clusters are alike. Do not change it."""
    discovery = parse_discovery(core) | parse_discovery(groups)
    return discovery, parse_index(index, discovery)


def parse_discovery(body: bytes) -> Discovery:
    """Every served version in the answer from `/api` or `/apis`, by names such as `v1` and `apps/v1`."""
    answer = orjson.loads(body)
    if not isinstance(answer, dict) or answer.get("kind") != "APIGroupDiscoveryList":
        raise ValueError("the API server does not offer aggregated discovery, which Kubernetes has since 1.27")
    found: Discovery = {}
    for item in answer.get("items") or ():
        group = item.get("metadata", {}).get("name", "")
        for version in item.get("versions") or ():
            found[group_version(group, version["version"])] = _parse_version(group, version)
    return found


def _parse_version(group: str, version: dict[str, Any]) -> GroupVersion:
    served = GroupVersion(stale=version.get("freshness") == "Stale")
    for resource in version.get("resources") or ():
        # A resource that exists only for its subresources has no kind.
        if kind := (resource.get("responseKind") or {}).get("kind"):
            served.kinds.setdefault(kind, Traits(resource.get("scope", ""), tuple(resource.get("categories") or ())))
            served.resources[f"{resource['resource']}.{group}"] = kind
    return served


def parse_index(body: bytes, discovery: Discovery) -> dict[str, DocumentLink]:
    """The documents of `/openapi/v3` that describe a served group version."""
    answer = orjson.loads(body)
    if not isinstance(answer, dict) or not isinstance(answer.get("paths"), dict) or not answer["paths"]:
        raise ValueError("the OpenAPI index lists no paths")
    links = {}
    for path, entry in answer["paths"].items():
        name = path.partition("/")[2]
        if name in discovery:
            query = parse_qs(urlsplit(entry.get("serverRelativeURL", "")).query)
            links[name] = DocumentLink(f"/openapi/v3/{path}", query.get("hash", [""])[0])
    return links
