"""Renders a release and tries its objects, so that Helm does not stop half way through them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from gatewright.helm.runner import Helm, HelmError, HelmMissing
from gatewright.installer.control_plane.helm.releases import place
from gatewright.installer.control_plane.values.mistyped import as_meant
from gatewright.installer.control_plane.values.tree import leaves, spellings
from gatewright.installer.controller import Context
from gatewright.installer.dry_run.overlays import namespace_for_trials, try_overlays
from gatewright.installer.dry_run.trial import NAMED, Trial, cause_of, is_denial, is_malformed, lacks_the_right
from gatewright.installer.ensure import HELM_MANAGER
from gatewright.installer.steps import Deploy, key_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import ApiError, Conflict, NotFound
from gatewright.model.formats.strategic import with_removals
from gatewright.model.istio.release import Pin
from gatewright.model.objects import Json, Ref, dig, list_at, merge, namespace_of
from gatewright.model.tasks import for_each


async def try_release(step: Deploy, helm: Helm, kube: Kube, context: Context) -> Trial:
    """Raises `HelmError` if the chart does not render, and no value of the admin's has changed."""
    try:
        objects, pins = await _render(step, helm, kube, context)
    except HelmError as error:
        if isinstance(error, HelmMissing) or not (suspects := _suspects(step, error.cause)):
            raise
        return Trial(refusals=(f"The chart refuses {suspects}: {error.cause.rstrip('.')}.",))
    namespace, errors = await namespace_for_trials(kube, context.names), dict[Ref, ApiError]()
    before = step.deployed.by_ref if step.deployed else {}

    async def attempt(obj: Json) -> None:
        moved = namespace_of(obj) == context.names.operand_namespace != namespace
        body = merge(obj, {"metadata": {"namespace": namespace}}) if moved else obj
        error = await _refusal(kube, body, None if not step.previous or step.previous.server_side else before)
        # Before a first install, an object with another selector is the service mesh operator's, and is deleted before
        # ours is created.
        if error and (step.previous or "field is immutable" not in error.cause):
            errors[Ref.of(obj)] = error

    await for_each(_one_of_a_kind([each for each in objects if each != before.get(Ref.of(each))]), attempt)
    overlays = await try_overlays(step.overlays, kube, context.names)
    found = sorted(errors.items())
    refusals = (
        f"{key_of(ref)} is refused with {_suspects(step, error.cause) or 'these values'}: {cause_of(error)}."
        for ref, error in found
        if is_malformed(error)
    )
    denied = (each for each in found if is_denial(each[1]) and not lacks_the_right(each[1]))
    return Trial(
        refusals=(*refusals, *overlays.refusals),
        denials=tuple(f"{key_of(ref)} would be refused: {cause_of(error)}." for ref, error in denied),
        untried=(*dict.fromkeys(f"the release's {r.kind}" for r, e in found if lacks_the_right(e)), *overlays.untried),
        objects=objects,
        pins=pins,
    )


async def _render(step: Deploy, helm: Helm, kube: Kube, context: Context) -> tuple[tuple[Json, ...], tuple[Pin, ...]]:
    chart, served = step.chart or context.charts.store.chart(step.version), await kube.read("/version")
    upgrade, version = step.previous is not None, served["gitVersion"]
    objects = await helm.render(chart, step.values, upgrade=upgrade, kube_version=version, pins=step.pins)
    if doubles := tuple(pin for obj in objects for pin in _doubles(obj, step.values)):
        step = replace(step, pins=(*step.pins, *doubles))
        objects = await helm.render(chart, step.values, upgrade=upgrade, kube_version=version, pins=step.pins)
    return await place(kube, context.names, objects), step.pins


def _doubles(obj: Json, values: Json) -> Iterator[Pin]:
    """Pins that remove a variable of the chart's own if the values set it too.

    The API server refuses two variables of one name.
    """
    given = merge(*(found for path in reversed(spellings(("env",))) if isinstance(found := dig(values, *path), dict)))
    sourced = [each for path in spellings(("envVarFrom",)) for each in list_at(values, *path)]
    for number, container in enumerate(list_at(obj, "spec", "template", "spec", "containers")):
        variables, places = list_at(container, "env"), dict[str, list[int]]()
        for index, variable in enumerate(variables):
            places.setdefault(str(dig(variable, "name")), []).append(index)
        for name, indexes in places.items():
            text = str(given.get(name)).lower()
            ranks = {at: (variables[at] in sourced, str(dig(variables[at], "value")).lower() == text) for at in indexes}
            kept = max(indexes, key=ranks.__getitem__)
            pointers = (f"/spec/template/spec/containers/{number}/env/{at}" for at in indexes if at != kept)
            yield from (Pin(Ref.of(obj), pointer, None) for pointer in pointers)


def _one_of_a_kind(objects: list[Json]) -> list[Json]:
    """Keeps one of each group of objects with the same data.

    Each class has a ConfigMap, and many differ only in name.
    """
    return list({repr((each["kind"], each.get("data") or Ref.of(each))): each for each in objects}.values())


async def _refusal(kube: Kube, body: Json, client_side: dict[Ref, Json] | None) -> ApiError | None:
    """`client_side` has the deployed objects of a release that Helm patches, and does not apply."""
    ref = Ref.of(body)
    try:
        with suppress(Conflict, NotFound):  # Helm will say more of a kind that the cluster lacks
            if client_side and ref in client_side:
                await kube.dry_run("patch", ref, with_removals(client_side[ref], body), HELM_MANAGER)
            else:
                await kube.dry_run("apply", ref, body, HELM_MANAGER)
    except ApiError as error:
        if is_malformed(error) or is_denial(error):
            return error
        raise
    return None


def _suspects(step: Deploy, message: str) -> str:
    """Names the admin's changed values that the error message seems to be about.

    If it hints at none, all changed values are suspects.
    """
    running = step.deployed.values if step.deployed else {}
    changed = {
        path: value
        for path, value in leaves(as_meant(step.own_values))
        if path[0] != "gatewayClasses" and value != dig(running, *path)
    }
    words = set(re.findall(r"[\w/-]+", message.lower().replace("quantities", "resources")))
    scores = {
        path: len({part.lower() for part in path[1:] or path} & words) + 2 * (f'"{value}"' in message)
        for path, value in changed.items()
    }
    best = [path for path, score in scores.items() if score == max(scores.values())]
    return " or ".join(f"spec.values.{'.'.join(path)}" for path in best[:NAMED])
