"""The kinds that the installer decides on, and a way to list them without the bus."""

import asyncio
from collections.abc import Iterable

from gatewright.installer.decide.facts import Watched
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden, NotFound
from gatewright.model import kinds
from gatewright.model.events import Key
from gatewright.model.kind import Kind
from gatewright.model.objects import Json, Ref, annotations_of, name_of, namespace_of
from gatewright.model.settings import Settings

KINDS = tuple(
    kind for kind in kinds.KINDS if kind.watcher != "routes" and kind not in (kinds.API_SERVICE, kinds.CLUSTER_OPERATOR)
)


async def list_kind(kube: Kube, kind: Kind, settings: Settings) -> dict[Key, Json] | None:
    """What a watcher would publish now; None when the cluster does not serve the kind."""
    bound = kind.bind(dict(settings))
    of = Ref(bound.api_versions[0], bound.kind, bound.namespace, bound.name)
    try:
        pages = kube.pages(of, labels=bound.label_selector, metadata_only=bound.metadata_only)
        return {
            (namespace_of(obj), name_of(obj)): bound.normalize(obj, of.api_version)
            async for page, _ in pages
            for obj in page
        }
    except NotFound:
        return None
    except Forbidden:
        if kind.custom and not await kube.serves(of.api_version, kind.plural):
            return None
        raise


async def survey(
    kube: Kube, management: Kube, settings: Settings, of: Iterable[Kind] = KINDS
) -> tuple[Watched, frozenset[str]]:
    """The `watched` and `absent` of the facts, straight from the API servers."""
    chosen = list(of)
    lists = await asyncio.gather(*(list_kind(management if k.management_only else kube, k, settings) for k in chosen))
    found = {kind.key: objects for kind, objects in zip(chosen, lists, strict=True)}
    return {key: objects or {} for key, objects in found.items()}, frozenset(k for k, o in found.items() if o is None)


def essence(obj: Json | None, settings: Settings) -> Json | None:
    """An object without what changes as a result of our own work, and decides nothing."""
    if obj is None:
        return None
    metadata = {key: value for key, value in obj["metadata"].items() if key not in ("resourceVersion", "finalizers")}
    metadata["annotations"] = {
        key: text for key, text in annotations_of(obj).items() if key != settings.sync_annotation
    }
    ours_to_report = obj.get("kind") in (kinds.GATEWAY_CLASS.kind, kinds.INSTALLATION.kind)
    return obj | {"metadata": metadata} | ({"status": None} if ours_to_report else {})
