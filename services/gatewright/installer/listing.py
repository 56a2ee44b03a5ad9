"""Lists kinds straight from the API servers, as their watchers would publish them."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from gatewright.installer.controller import Context
from gatewright.installer.observed import Watched
from gatewright.installer.steps import Scope
from gatewright.kube.client import Kube
from gatewright.kube.errors import Forbidden, NotFound
from gatewright.model.messages.events import Key
from gatewright.model.objects import Json, Ref, is_deleting, name_of, namespace_of
from gatewright.model.registry.kind import Kind
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_CLASS, INSTALLATION


async def list_kind(kube: Kube, bound: Kind) -> dict[Key, Json] | None:
    """None when the cluster does not serve the kind, or denies an optional one."""
    of = Ref(bound.api_versions[0], bound.kind, bound.namespace, bound.name)
    try:
        pages = kube.pages(
            of, labels=bound.label_selector, fields=bound.field_selector, metadata_only=bound.metadata_only
        )
        return {
            (namespace_of(obj), name_of(obj)): bound.normalize(obj, of.api_version)
            async for page, _ in pages
            for obj in page
        }
    except NotFound:
        return None
    except Forbidden:
        if bound.optional or (bound.custom and not await kube.serves(of.api_version, bound.plural)):
            return None
        raise


async def list_scope(context: Context, scope: Scope) -> dict[Key, Json] | None:
    bound = context.bind(scope.kind)
    narrowed = replace(bound, namespace=scope.namespace, name=scope.name) if scope.name else bound
    return await list_kind(context.management if bound.management_only else context.kube, narrowed)


async def confirmed(context: Context, watched: Watched, scopes: Collection[Scope]) -> Watched:
    """A copy of `watched` in which those scopes, and the cluster's Installation, are fresh from the API servers."""
    asked = list({*scopes, Scope(INSTALLATION, "", context.cluster)})
    fresh = {scope.kind.key: dict(watched[scope.kind.key]) for scope in asked}
    for scope, found in zip(asked, await asyncio.gather(*(list_scope(context, each) for each in asked)), strict=True):
        objects = fresh[scope.kind.key]
        if scope.name:
            objects.pop((scope.namespace, scope.name), None)
        else:
            objects.clear()
        objects.update(found or {})
    # Whether a deletion must wait depends on the Gateways, so they are listed too.
    going = (*fresh.get(GATEWAY_CLASS.key, {}).values(), fresh[INSTALLATION.key].get(("", context.cluster)))
    if any(map(is_deleting, going)) and Scope(GATEWAY) not in asked:
        fresh[GATEWAY.key] = await list_scope(context, Scope(GATEWAY)) or {}
    return {**watched, **fresh}
