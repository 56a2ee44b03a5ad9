"""How proxies stop without losing a request: the defaults that go beneath each class's overlay."""

from typing import Any, NamedTuple

import orjson

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.proxy_pods import (
    Configuration,
    named,
    pod_inputs,
    pod_spec,
    proxy_container,
)
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import Outcome
from gatewright.model.conditions import DEFAULTS_APPLIED, condition
from gatewright.model.istio.versions import OLDEST_KUBERNETES
from gatewright.model.names import PROXY_CONTAINER
from gatewright.model.objects import Json, dig, labels_of, list_at, merge
from gatewright.model.registry.kinds import NODE

_EXIT_WHEN_IDLE = "EXIT_ON_ZERO_ACTIVE_CONNECTIONS"
_SLEEP_SECONDS = 5  # new connections still arrive until every node has dropped the endpoint
# This covers the sleep, and a request that begins after it on a connection that was kept open.
_GRACE_MARGIN_SECONDS = 30
_HOSTNAME, _ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
# Istio's chart prints the values twice into one ConfigMap, which holds 1 MiB.
_VALUES_BYTES = 500_000


class _PodDefaults(NamedTuple):
    """The defaults that are part of a pod, so that changing one restarts it. None leaves one out."""

    pre_stop: Any = None
    exit_when_idle: Any = None
    grace_period: Any = None
    spread: Any = None

    @classmethod
    def found_in(cls, overlay: Json) -> "_PodDefaults":
        pod, container = pod_spec(overlay), proxy_container(overlay)
        return cls(
            dig(container, "lifecycle", "preStop"),
            named(list_at(container, "env"), _EXIT_WHEN_IDLE) or None,
            pod.get("terminationGracePeriodSeconds"),
            pod.get("topologySpreadConstraints"),
        )


def with_drain(
    desired: Desired,
    observed: Inputs,
    wanted: Configuration,
    running: Configuration | None,
    chart_defaults: Json,
) -> tuple[Json, Outcome]:
    """The wanted values with our defaults. Those that would restart a class's pods wait until something else does."""
    ours = _pod_defaults(desired, observed, wanted.values)
    overlays = dict(dig(wanted.values, "gatewayClasses", default={})) if desired.adopted else {}
    room, told = _VALUES_BYTES - _size(wanted.values), []
    for name in desired.overlaid:
        asked, before = wanted.overlay(name) or {}, running and running.overlay(name)
        complete = overlay = with_budget(_with_pod_defaults(asked, ours))
        if running and (before is not None or desired.adopted) and complete != before:
            kept = _PodDefaults.found_in(before or {})
            if desired.spec.drain_timeout:  # the admin has asked for the drain
                kept = ours._replace(spread=kept.spread)
            unchanged = with_budget(_with_pod_defaults(asked, kept))
            # An adopted release is not changed for our sake, so there the budget waits too.
            if desired.adopted and not desired.spec.drain_timeout and before != with_budget(before or {}):
                unchanged = asked
            if pod_inputs(wanted, unchanged, chart_defaults) == pod_inputs(running, before, chart_defaults):
                overlay = unchanged
        room -= _size([[complete]]) - _size([[asked]])  # indented as in the values
        if room < 0:
            overlay = _with_pod_defaults(asked, _PodDefaults.found_in(before or {}))
            told.append((name, condition(DEFAULTS_APPLIED, False, "ValuesTooLarge", _TOO_LARGE)))
        elif overlay != complete:
            told.append((name, condition(DEFAULTS_APPLIED, False, "WaitingForRestart", _waiting(overlay, complete))))
        if overlay:
            overlays[name] = overlay
    # istiod goes on serving the Gateways of a class that is gone, if it is the default one.
    for name in dig(running and running.values, "gatewayClasses", default={}).keys() - overlays.keys():
        if running and not desired.adopted and name not in desired.refused and desired.usage.is_used(name):
            overlays[name] = running.values["gatewayClasses"][name]
    return wanted.values | ({"gatewayClasses": overlays} if overlays else {}), Outcome(class_conditions=tuple(told))


def _pod_defaults(desired: Desired, observed: Inputs, values: Json) -> _PodDefaults:
    """Our defaults, without those that the admin has set for all proxies.

    An overlay would override the admin's setting.
    """
    own_pre_stop = dig(values, "global", "proxy", "lifecycle", "preStop")
    own_exit = dig(values, "meshConfig", "defaultConfig", "proxyMetadata", _EXIT_WHEN_IDLE)
    can_sleep = observed.kubernetes >= OLDEST_KUBERNETES  # an older hosted cluster would refuse every proxy
    # The scheduler spreads only over nodes that have every key, so a zone that no node has would undo it all.
    nodes = observed.objects(NODE)
    zoneless = len(nodes) > 1 and not any(_ZONE in labels_of(node) for node in nodes)
    return _PodDefaults(
        pre_stop={"sleep": {"seconds": _SLEEP_SECONDS}} if can_sleep and not own_pre_stop else None,
        exit_when_idle={"name": _EXIT_WHEN_IDLE, "value": "true"} if own_exit is None else None,
        grace_period=desired.spec.drain_seconds + _GRACE_MARGIN_SECONDS,
        spread=[_spread(key) for key in ((_HOSTNAME,) if zoneless else (_HOSTNAME, _ZONE))],
    )


def _spread(key: str) -> Json:
    # An overlay cannot name its Gateway. The template's hash selects one Gateway's pods, and leaves out those that a
    # rollout is replacing.
    return {
        "maxSkew": 1,
        "topologyKey": key,
        "whenUnsatisfiable": "ScheduleAnyway",
        "labelSelector": {},
        "matchLabelKeys": ["pod-template-hash"],
    }


def _with_pod_defaults(asked: Json, ours: _PodDefaults) -> Json:
    fields = {"terminationGracePeriodSeconds": ours.grace_period, "topologySpreadConstraints": ours.spread}
    pod = {key: value for key, value in fields.items() if value is not None} | pod_spec(asked)
    own = proxy_container(asked)
    container = {"name": PROXY_CONTAINER} | own
    if ours.pre_stop and not dig(own, "lifecycle", "preStop"):
        container = merge({"lifecycle": {"preStop": ours.pre_stop}}, container)
    if ours.exit_when_idle and not named(list_at(own, "env"), _EXIT_WHEN_IDLE):
        container["env"] = [*list_at(own, "env"), ours.exit_when_idle]
    if len(container) > 1:
        containers = [container if each is own else each for each in list_at(pod, "containers")]
        pod["containers"] = containers if own else [*containers, container]
    return merge(asked, {"deployment": {"spec": {"template": {"spec": pod}}}}) if pod else asked


def with_budget(asked: Json) -> Json:
    """Adds our disruption budget and rolling strategy, which restart no pod.

    Each default is left out where the admin has set a field that the API server would refuse beside it.
    """
    # One pod may always go, even the only one, and a pod that serves nothing never holds up a drain.
    budget: Json = {"unhealthyPodEvictionPolicy": "AlwaysAllow"}
    if dig(asked, "podDisruptionBudget", "spec", "minAvailable") is None:
        budget["maxUnavailable"] = 1
    ours: Json = {"podDisruptionBudget": {"spec": budget}}
    strategy = dig(asked, "deployment", "spec", "strategy")
    if dig(strategy, "type") != "Recreate" and dig(strategy, "rollingUpdate", "maxSurge") not in (0, "0%"):
        ours["deployment"] = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}}}}
    return {kind: part for kind, part in merge(ours, asked).items() if part is not None}


def _size(value: object) -> int:
    return len(orjson.dumps(value, option=orjson.OPT_INDENT_2))


_TOO_LARGE = (
    "The values have no room for the drain and the disruption budget of this class's proxies, so a pod that stops "
    "can cut requests. Delete unused classes, or shorten gatewayPlacement."
)


def _waiting(overlay: Json, complete: Json) -> str:
    now, then = _PodDefaults.found_in(overlay), _PodDefaults.found_in(complete)
    if now._replace(spread=None) == then._replace(spread=None):
        return "The spread of the proxies over nodes and zones waits for the next change that restarts them."
    risk = "" if now.exit_when_idle == then.exit_when_idle else " Until then, a pod that stops cuts requests after 5 s."
    return (
        f"The default drain of the proxies waits for the next change that restarts them.{risk} To restart them with "
        "it now, set spec.drainTimeout in the Installation."
    )
