"""Tries class overlays. istiod gives up on a Gateway whose object is refused, and says so only in its log."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from gatewright.installer.dry_run.specimens import specimen
from gatewright.installer.dry_run.trial import NAMED, Trial, cause_of, is_denial, is_malformed, lacks_the_right
from gatewright.installer.steps import OverlayChange, key_of
from gatewright.installer.usage import class_of
from gatewright.kube.client import Kube
from gatewright.kube.errors import ApiError, Conflict, Forbidden, NotFound
from gatewright.model.formats.strategic import patched, with_removals
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, Names
from gatewright.model.objects import Json, Ref, dig, digest, is_deleting, labels_of, merge, name_of, namespace_of
from gatewright.model.registry.kinds import GATEWAY, OVERLAID
from gatewright.model.tasks import for_each


async def try_overlays(changes: Sequence[OverlayChange], kube: Kube, names: Names) -> Trial:
    if not changes:
        return Trial()
    run = _Run(kube, await namespace_for_trials(kube, names))
    await run.try_all(changes)
    return Trial(refusals=tuple(sorted(run.refusals)), untried=tuple(sorted(run.untried)))


async def namespace_for_trials(kube: Kube, names: Names) -> str:
    """The API server validates nothing in a namespace that does not exist, so `default` is used until ours does."""
    return names.operand_namespace if await kube.get(names.namespace_ref, metadata_only=True) else "default"


async def patches_for(kube: Kube, gateway: Json, change: OverlayChange) -> tuple[Json, Json] | None:
    """What istiod merges into that Gateway's object now, and a patch that does to it what the change would."""
    if (own := await _own_overlay(kube, gateway, change.key)) is None:
        return None
    before, after = (patched(each, own, keep_removals=True) for each in (change.before, change.after))
    if dig(before, "spec", "type") and not dig(after, "spec", "type"):
        after = merge(after, {"spec": {"type": "LoadBalancer"}})
    return before, with_removals(before, after)


async def _own_overlay(kube: Kube, gateway: Json, key: str) -> Json | None:
    """The Gateway's own overlay, which istiod applies after its class's. None if it cannot be read."""
    if not (name := dig(gateway, "spec", "infrastructure", "parametersRef", "name")):
        return {}
    with suppress(Forbidden, YamlError):
        if config := await kube.get(Ref("v1", "ConfigMap", namespace_of(gateway), name)):
            own = load_one(dig(config, "data", key, default="")) or {}
            return own if isinstance(own, dict) else None
    return None


class _Run:
    def __init__(self, kube: Kube, namespace: str) -> None:
        self.refusals: list[str] = []
        self.untried: set[str] = set()
        self._kube, self._namespace = kube, namespace
        self._gateways: dict[tuple[str, str], Json] = {}

    async def try_all(self, changes: Sequence[OverlayChange]) -> None:
        # Many classes have the same overlay.
        distinct = {digest([each.key, each.after]): each for each in reversed(changes) if each.after}
        await for_each(list(distinct.values()), self._try_on_a_specimen)
        if self.refusals:
            return
        self._gateways = {(namespace_of(g), name_of(g)): g for g in await self._kube.list_all(GATEWAY.ref())}
        used = {class_of(each) for each in self._gateways.values()}
        for key in dict.fromkeys(each.key for each in changes if each.class_name in used):
            by_class = {each.class_name: each for each in changes if each.key == key}
            try:
                live = await self._kube.list_all(OVERLAID[key].ref(), labels=MANAGED_LABEL, metadata_only=True)
            except Forbidden:
                self.untried.add(f"the Gateways' {OVERLAID[key].plural}")
                continue
            await for_each(live, partial(self._try_on_a_live_object, by_class))

    async def _try_on_a_specimen(self, change: OverlayChange) -> None:
        """Tries the overlay for Gateways that do not exist yet.

        A denial by an admission policy is ignored, since it may be about the specimen itself.
        """
        body = specimen(change.key, self._namespace, change.after)
        try:
            await self._kube.dry_run("create", OVERLAID[change.key].ref("", self._namespace), body)
        except ApiError as error:
            if is_malformed(error):
                self.refusals.append(f"{_place(change)} is refused: {cause_of(error)}.")
            elif lacks_the_right(error):
                self.untried.add(f"new {OVERLAID[change.key].plural}")
            elif not (is_denial(error) or isinstance(error, Conflict | NotFound)):
                raise

    async def _try_on_a_live_object(self, by_class: dict[str, OverlayChange], obj: Json) -> None:
        gateway = self._gateways.get((namespace_of(obj), labels_of(obj).get(GATEWAY_NAME_LABEL, "")))
        change, ref = by_class.get(class_of(gateway)), Ref.of(obj)
        if not (gateway and change) or is_deleting(obj) or len(self.refusals) >= NAMED:
            return
        if not change.after and change.key in ("horizontalPodAutoscaler", "podDisruptionBudget"):
            return  # istiod no longer writes it
        # A Gateway whose own overlay or whose objects are refused as things stand must not hold up its whole class.
        if not (patches := await patches_for(self._kube, gateway, change)):
            return
        before, after = patches
        error = await self._refusal(ref, after)
        if error and not await self._refusal(ref, before):
            self.refusals.append(f"{_place(change)} is refused on {key_of(ref)}: {cause_of(error)}.")

    async def _refusal(self, ref: Ref, patch: Json) -> ApiError | None:
        try:
            await self._kube.dry_run("patch", ref, patch)
        except ApiError as error:
            if lacks_the_right(error):
                self.untried.add(f"the Gateways' {(await self._kube.resource(ref)).plural}")
            elif is_malformed(error) or is_denial(error):
                return error
            elif not isinstance(error, Conflict | NotFound):
                raise
        return None


def _place(change: OverlayChange) -> str:
    return f"spec.values.gatewayClasses.{change.class_name}.{change.key}"
