"""Carries out the steps on one object: with one request, unless the API server refuses the change in place."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import takewhile
from typing import Any, assert_never

from gatewright.helm.store import ChartStore
from gatewright.installer.cache import LiveCache
from gatewright.installer.drift import differences, fingerprint
from gatewright.installer.ensure import HELM_MANAGER
from gatewright.installer.steps import Patch, Remove, Write, WriteCrd
from gatewright.kube.client import Kube
from gatewright.kube.errors import Conflict, Invalid
from gatewright.model.formats.pointers import parse_pointer, pointer, value_at
from gatewright.model.objects import Json, dig, merge, resource_version_of, uid_of

# Deleting one of these takes nothing else with it.
_SAFE_TO_RECREATE = frozenset(
    {"Secret", "ConfigMap", "Service", "Endpoints", "PodDisruptionBudget", "RoleBinding", "ClusterRoleBinding"}
)


async def run_object_step(
    step: Write | Patch | Remove | WriteCrd, kube: Kube, cache: LiveCache[Any], store: ChartStore
) -> None:
    match step:
        case Patch():
            await kube.patch(step.ref, step.changes, subresource=step.subresource)
        case Remove():
            cache.invalidate(step.ref)
            await kube.delete(step.ref, uid=step.uid)
        case WriteCrd():
            entry = store.gateway_api(step.version) if step.of_gateway_api else store.chart(step.version)
            body = merge(entry.crd(step.ref.name), {"metadata": step.metadata})
            cache.invalidate(step.ref)
            cache.put(step.ref, await (kube.replace if resource_version_of(body) else kube.create)(body))
        case Write():
            cache.invalidate(step.ref)
            cache.put(step.ref, result := await write(kube, step))
            cache.settled.pop(step.ref, None)
            # What the server drops or rewrites would otherwise be written again for ever.
            if left := differences(step.body, result, step.whole):
                cache.settled[step.ref] = fingerprint(step.body, result, left)
        case _:
            assert_never(step)


async def write(kube: Kube, step: Write) -> Json:
    # The release's objects are written as Helm's field manager. Otherwise the next upgrade could not remove the fields
    # that a repair has touched.
    manager = HELM_MANAGER if step.in_release else ""
    if step.live is None:
        return await (kube.create(step.body) if step.whole else kube.apply(step.body, manager=manager))
    if not step.whole:
        with suppress(Invalid):
            return await kube.apply(step.body, manager=manager)
    # Our fields may be invalid beside another writer's, as with a renumbered port or another strategy. Each attempt
    # therefore replaces a larger part of the object.
    for parts in _widening(step.fields):
        try:
            return await kube.replace(overlaid(step.body, step.live, (*parts, *step.whole)), manager=manager)
        except Invalid as error:
            refusal = error
    if step.ref.kind not in _SAFE_TO_RECREATE:
        raise refusal
    return await _recreate(kube, step, step.live, manager)


def _widening(fields: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The parts to replace whole: first none, then ever larger maps around the changed fields.

    Lists are always replaced whole.
    """
    yield ()
    paths = [tuple(takewhile(lambda step: not str(step).isdecimal(), parse_pointer(at))) for at in fields]
    # The whole spec or pod template is never replaced, because that would remove what others have added.
    paths = [path for path in paths if path[0] == "spec"]
    for depth in range(max(map(len, paths), default=0) - 1, 1, -1):
        maps = (path[:depth] for path in paths if len(path) > depth)
        if parts := tuple({pointer(each) for each in maps if each[-1] not in ("template", "spec", "metadata")}):
            yield parts


def overlaid(body: Json, live: Json, whole: tuple[str, ...]) -> Json:
    """The live object with our fields laid over it. It keeps its resourceVersion."""
    result = merge(live, body)
    for *parents, last in map(parse_pointer, whole):
        parent: Any = value_at(result, tuple(parents))
        if (value := value_at(body, (*parents, last))) is None:
            parent.pop(last, None)
        else:
            parent[last] = value
    return result


async def _recreate(kube: Kube, step: Write, live: Json, manager: str) -> Json:
    """Deletes the object and creates it again, which is the only way to change an immutable field."""
    metadata = {key: value for key, value in dig(step.body, "metadata").items() if key != "resourceVersion"}
    body = step.body | {"metadata": metadata}
    try:
        # Validation comes before storage, so "exists already" proves that the new object will be accepted.
        await kube.send("POST", await kube.path(step.ref._replace(name="")), body, params={"dryRun": "All"})
    except Conflict:
        await kube.delete(step.ref, uid=uid_of(live), resource_version=resource_version_of(live))
    return await (kube.create(body) if step.whole else kube.apply(body, manager=manager))
