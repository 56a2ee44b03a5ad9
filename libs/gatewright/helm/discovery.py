"""A small, read-only discovery cache for one Helm run.

For each object of a manifest, several times in a run, Helm reads the cached discovery documents of every API that the
cluster serves. That was half of a run's work. This cache lists only the kinds that istiod's chart is known to have.
Helm treats it as any outdated cache: it asks the API server for a kind that is missing, and for `.Capabilities`.
"""

import re
from contextlib import suppress
from pathlib import Path

import orjson

from gatewright.model.kinds import kinds_of
from gatewright.model.objects import Json


def seed_discovery(cache: Path, server: str) -> None:
    """`cache` is Helm's KUBECACHEDIR. Without the seed, Helm is only slower."""
    name = re.sub(r"[^(\w/.)]", "_", server.replace("https://", "", 1).replace("http://", "", 1), flags=re.ASCII)
    folder = cache / "discovery" / name
    if not name or name.startswith("/") or ".." in name:
        return
    with suppress(OSError):  # such as an address too long for a file name
        for path, document in _documents().items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(orjson.dumps({"apiVersion": "v1", **document}))
        # Helm would replace it with the whole.
        for each in folder.glob("**/"):
            each.chmod(0o500)


def _documents() -> dict[str, Json]:
    groups: dict[str, Json] = {}
    resources: dict[str, dict[str, Json]] = {}
    for kind in kinds_of("operands"):
        version = {"groupVersion": kind.api_versions[0], "version": kind.versions[0]}
        groups[kind.group] = {"name": kind.group, "versions": [version], "preferredVersion": version}
        resource = {"name": kind.plural, "kind": kind.kind, "namespaced": kind.namespaced}
        resources.setdefault(kind.api_versions[0], {})[kind.kind] = resource
    return {"servergroups.json": {"kind": "APIGroupList", "groups": list(groups.values())}} | {
        f"{api}/serverresources.json": {"kind": "APIResourceList", "groupVersion": api, "resources": [*kinds.values()]}
        for api, kinds in resources.items()
    }
