"""Tells a fault of the release from a tenant's own. Only the first makes a class unready."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass
from typing import assert_never

from gatewright.health import judge, pods
from gatewright.installer.controller import COMMON_KINDS, Controller
from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, Problem, blocked, combine, give, warn
from gatewright.installer.results import Incidents
from gatewright.installer.usage import class_of, is_plain
from gatewright.model.messages.events import Key
from gatewright.model.messages.snapshot import Delta
from gatewright.model.names import GATEWAY_NAME_LABEL, Names
from gatewright.model.objects import Json, Ref, dig, labels_of, name_of, namespace_of, object_key, place_of
from gatewright.model.registry import kinds
from gatewright.model.registry.health_kinds import GATEWAY_POD, MESH_CONFIG, discovery_selectors
from gatewright.model.wording import listed

GATEWAYS_BROKEN = "GatewaysBroken"

_GATHER_SECONDS = 0.2  # pods change in bursts, and no repair waits for this controller
_NAMED = 10
_OF_THE_TEMPLATE = (*pods.IMAGE_REASONS, pods.CRASHING, "OOMKilled", "CreateContainerConfigError", "RunContainerError")
_UNDO = "Undo the latest change that `gatewright history` shows."

_Pods = dict[Key, list[Json]]  # by Gateway, the newest first


@dataclass(frozen=True)
class Unseen:
    """The mesh settings hide these Gateways from istiod."""

    gateways: list[Json]


@dataclass(frozen=True)
class CannotStart:
    """The pods that the release alone describes fail, and none like them is ready anywhere."""

    gateways: list[Json]
    cause: str


@dataclass(frozen=True)
class Sound:
    pass


def classify(gateways: list[Json], by_gateway: _Pods, hidden: set[str]) -> Unseen | CannotStart | Sound:
    """Judges the Gateways of one class that have pods.

    A Gateway without pods may be in a namespace that was left out on purpose.
    """
    if unseen := [each for each in gateways if namespace_of(each) in hidden]:
        return Unseen(unseen)
    current = [(each, _newest(by_gateway[object_key(each)])) for each in gateways if is_plain(each)]
    if any(pods.is_ready(pod) for _, own in current for pod in own):
        return Sound()
    troubles = ((each, pods.first_trouble(own)) for each, own in current)
    failing = [(each, trouble) for each, trouble in troubles if trouble and trouble.reason in _OF_THE_TEMPLATE]
    if not failing:
        return Sound()
    return CannotStart([each for each, _ in failing], f"{failing[0][1].reason}: a pod {failing[0][1].message}")


def reconcile(desired: Desired, observed: Observed) -> Outcome:
    by_gateway: _Pods = defaultdict(list)
    for pod in pods.living(observed.objects(GATEWAY_POD)):
        by_gateway[namespace_of(pod), labels_of(pod)[GATEWAY_NAME_LABEL]].append(pod)
    selectors = discovery_selectors(observed.live.get(_mesh_ref(desired.names)))["discoverySelectors"]
    hidden = {name_of(each) for each in observed.objects(kinds.NAMESPACE) if judge.is_hidden(each, selectors)}
    by_class = defaultdict(list)
    ours = set(map(name_of, desired.active))
    # With every pod ready and every namespace seen, no Gateway need be looked at.
    troubled = hidden or not all(pods.is_ready(pod) for own in by_gateway.values() for pod in own)
    for namespace, name in sorted(by_gateway) if troubled else ():
        if (gateway := observed.get(kinds.GATEWAY, name, namespace)) and class_of(gateway) in ours:
            by_class[class_of(gateway)].append(gateway)
    ignored = (each for each in desired.active if dig(each, "spec", "parametersRef"))
    return combine(
        [
            *(_say(classify(gateways, by_gateway, hidden)) for gateways in by_class.values()),
            *(
                warn(reason, f"{what} {remedy}")
                for reason, what, remedy in map(judge.ignored_parameters, map(name_of, ignored))
            ),
            give(Incidents(_incidents([each for gateways in by_class.values() for each in gateways], by_gateway))),
        ]
    )


def _say(state: Unseen | CannotStart | Sound) -> Outcome:
    match state:
        case Sound():
            return NOTHING
        case Unseen(gateways):
            cause = "since meshConfig.discoverySelectors leave out their namespaces"
            return blocked(GATEWAYS_BROKEN, f"istiod no longer serves {_listing(gateways)}, {cause}. {_UNDO}")
        case CannotStart(gateways, cause):
            return blocked(GATEWAYS_BROKEN, f"No new proxy starts, for {_listing(gateways)}. {cause}. {_UNDO}")
    assert_never(state)


def _incidents(gateways: list[Json], by_gateway: _Pods) -> tuple[Problem, ...]:
    troubles = ((each, pods.first_trouble(by_gateway[object_key(each)])) for each in gateways)
    return tuple(
        Problem(trouble.reason, f"A proxy pod of Gateway {place_of(each)} {trouble.message}.")
        for each, trouble in troubles
        if trouble
    )


def _newest(own: list[Json]) -> list[Json]:
    template = labels_of(own[0]).get("pod-template-hash")
    return [pod for pod in own if labels_of(pod).get("pod-template-hash") == template]


def _listing(gateways: list[Json]) -> str:
    return f"Gateway{'s' * (len(gateways) > 1)} {listed(list(map(place_of, gateways)), _NAMED)}"


def _mesh_ref(names: Names) -> Ref:
    bound = MESH_CONFIG.bind(names)
    return bound.ref(bound.name, bound.namespace)


class Proxies(Controller[Observed]):
    name = "proxies"
    kinds = (*COMMON_KINDS, GATEWAY_POD, kinds.NAMESPACE, kinds.CONFIG_MAP)
    reconcile = staticmethod(reconcile)

    def minds(self, delta: Delta) -> bool:
        return not kinds.is_only_health(delta.kind, delta.old, delta.new)

    async def read(self, desired: Desired, observed: Observed, others: Outcome) -> Observed:
        await asyncio.sleep(_GATHER_SECONDS if observed.watched[kinds.GATEWAY.key] else 0)
        refs = [_mesh_ref(desired.names)] if observed.watched[GATEWAY_POD.key] else []
        return self.with_live(observed, await self.cache.read(refs, observed.watched, optional=True))

    @staticmethod
    def status(outcome: Outcome, failures: object) -> Outcome:
        return outcome
