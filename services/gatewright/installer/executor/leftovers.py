"""What failed upgrades leave behind.

Helm removes what the last *deployed* revision had and the new one lacks. What a failed revision in between managed
to write is in neither, so it stays: whole objects always, and fields too if the release is client-side.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from gatewright.model.formats.pointers import Path, pointer
from gatewright.model.istio.release import Release
from gatewright.model.objects import Json, Ref, resource_version_of


def stray_objects(failed: Sequence[Release], deployed: Release) -> list[Ref]:
    """Objects that only the failed revisions have. Delete those that exist and carry the release's marks."""
    kept = {_identity(obj) for obj in deployed.objects}
    strays = {_identity(obj): Ref.of(obj) for release in failed for obj in release.objects}
    return [ref for identity, ref in strays.items() if identity not in kept]


def stray_fields_patch(failed: Sequence[Release], deployed: Release, live: Json) -> list[Json]:
    """A JSON patch that takes from `live` the fields that only the failed revisions set. Empty if there are none."""
    wanted = _find(deployed, live)
    if deployed.server_side or wanted is None:
        return []
    paths = {path for release in failed for path in _strays(_find(release, live), wanted, live, ())}
    # From the back, so that no removal shifts the list index of a later one.
    removals = [{"op": "remove", "path": pointer(path)} for path in sorted(paths, reverse=True)]
    guard = {"op": "test", "path": "/metadata/resourceVersion", "value": resource_version_of(live)}
    return [guard, *removals] if removals else []


def _strays(failed: Any, wanted: Any, live: Any, path: Path) -> Iterator[Path]:
    if isinstance(failed, dict) and isinstance(live, dict):
        wanted = wanted if isinstance(wanted, dict) else {}
        for key in failed.keys() & live.keys():
            # Others write labels and annotations too, so those go key by key.
            if key in wanted or key in ("labels", "annotations"):
                yield from _strays(failed[key], wanted.get(key), live[key], (*path, key))
            elif failed[key] is not None:
                yield (*path, key)
    elif isinstance(failed, list) and isinstance(live, list):
        # Lists of named items are merged by the API server. Helm has already replaced the others whole.
        failed_items, wanted_items = _by_name(failed), _by_name(wanted)
        for index, item in enumerate(live):
            name = item.get("name") if isinstance(item, dict) else None
            if name in failed_items and name in wanted_items:
                yield from _strays(failed_items[name], wanted_items[name], item, (*path, index))
            elif name in failed_items:
                yield (*path, index)


def _by_name(items: Any) -> dict[Any, Json]:
    return {item["name"]: item for item in items or () if isinstance(item, dict) and "name" in item}


def _identity(obj: Json) -> tuple[str, str, str, str]:
    ref = Ref.of(obj)
    return ref.group, ref.kind, ref.namespace, ref.name


def _find(release: Release, live: Json) -> Json | None:
    return next((obj for obj in release.objects if _identity(obj) == _identity(live)), None)
