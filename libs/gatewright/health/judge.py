"""The one judgement of a Gateway's health, from the API alone. Pure.

`Programmed=True` proves only that some pod is ready and that there is an address, and old pods satisfy it. So the
Deployment and its pods are judged too. A ready proxy may still serve nothing, which only the proxy itself can tell.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from gatewright.health import pods, statuses
from gatewright.health.pods import STARTING_SECONDS
from gatewright.health.statuses import maps_at, titled
from gatewright.model.formats.selectors import selects
from gatewright.model.messages.health import GatewayHealth, Problem, State
from gatewright.model.names import HELD_REVISION, LABEL_VALUE_LIMIT, PROXY_CONTAINER, REVISION_LABEL
from gatewright.model.objects import (
    Json,
    condition_of,
    dig,
    labels_of,
    list_at,
    name_of,
    namespace_of,
    place_of,
    text_at,
)

NO_DEPLOYMENT = "NoDeployment"

_LISTED = 5


@dataclass(frozen=True)
class Facts:
    gateway: Json
    deployment: Json | None = None
    pods: Sequence[Json] = ()
    listener_sets: Sequence[Json] = ()
    routes: int = 0
    route_problems: Sequence[Problem] = ()
    hidden: bool = False  # istiod's discoverySelectors leave out its namespace
    sees_workloads: bool = True
    sees_all: bool = True

    @property
    def ready_pods(self) -> int:
        return int(dig(self.deployment, "status", "readyReplicas", default=0))

    @property
    def wanted_pods(self) -> int:
        return int(dig(self.deployment, "spec", "replicas", default=1)) if self.deployment else 0

    @property
    def addresses(self) -> list[str]:
        return [text_at(each, "value") for each in maps_at(self.gateway, "status", "addresses")]


def judge(facts: Facts, now: float) -> GatewayHealth:
    gateway = facts.gateway
    starting = now < pods.born(gateway) + STARTING_SECONDS
    definite = [*filter(None, [refusal(facts)]), *proxy_problems(facts, now)]
    lacking = list(_lacks(facts))
    listeners = list(statuses.listener_problems(gateway))
    problems = [*definite, *([] if starting else lacking), *listeners, *_of_sets(facts, now), *facts.route_problems]
    deaf = len(listeners) >= len(maps_at(gateway, "spec", "listeners")) and not facts.listener_sets
    state: State
    if problems:
        state = "Down" if facts.hidden or deaf or not _has_proxies(facts) or not facts.addresses else "Degraded"
    else:
        state = "Starting" if lacking else "Ready" if facts.sees_all else "Unknown"
    alive = pods.living(facts.pods)
    waits = [
        *([pods.born(gateway)] if lacking else ()),
        *(pods.unready_since(pod) for pod in alive if not pods.is_ready(pod)),
        *(pods.born(each) for each in facts.listener_sets if not statuses.is_answered(each)),
    ]
    return GatewayHealth(
        namespace=namespace_of(gateway),
        name=name_of(gateway),
        class_name=text_at(gateway, "spec", "gatewayClassName")[:253],
        state=state,
        addresses=[each[:253] for each in facts.addresses[:16]],
        versions=sorted({_version(each) for each in alive or [dig(facts.deployment, "spec", "template")]} - {""})[:5],
        ready_pods=facts.ready_pods,
        wanted_pods=facts.wanted_pods,
        restarts=sum(map(pods.restarts_of, alive)),
        routes=facts.routes,
        broken_routes=len(facts.route_problems),
        problems=(problems or lacking)[:_LISTED],
        problem_count=len(problems or lacking),
        again_at=min((at + STARTING_SECONDS for at in waits if at + STARTING_SECONDS > now), default=None),
    )


def is_hidden(namespace: Json | None, selectors: list[Json]) -> bool:
    """Whether istiod's discoverySelectors leave out the namespace."""
    if not (selectors and namespace):
        return False
    return not any(selects({"spec": {"selector": each}}, labels_of(namespace)) for each in selectors)


def hidden_problem(namespace: str) -> Problem:
    return Problem(
        reason="NamespaceNotDiscovered",
        message=f"istiod does not see namespace {namespace}, which meshConfig.discoverySelectors leave out.",
        remedy="Remove meshConfig.discoverySelectors from the Installation's values, or label the namespace to match.",
    )


def refusal(facts: Facts) -> Problem | None:
    """Why istiod does not serve the Gateway at all, or None if it does."""
    gateway = facts.gateway
    if facts.hidden:
        return hidden_problem(namespace_of(gateway))
    if labels_of(gateway).get(REVISION_LABEL) == HELD_REVISION:
        message = "It is held back from istiod, because it asks for something that it may not have."
        return Problem(reason="GatewayHeld", message=message, remedy="`gatewright status` names the change it needs.")
    if len(name_of(gateway)) > LABEL_VALUE_LIMIT:
        message = f"Its name is over {LABEL_VALUE_LIMIT} characters, so istiod can make no pod for it."
        return Problem(reason="GatewayNameTooLong", message=message, remedy="Create it under a shorter name.")
    found = statuses.own_problem(gateway, "Accepted", "It is not accepted", "Correct the Gateway.")
    return None if found and found.reason == "ListenersNotValid" else found


def proxy_problems(facts: Facts, now: float) -> Iterator[Problem]:
    if not (deployment := facts.deployment):
        return
    kubectl, name = f"kubectl -n {namespace_of(deployment)}", name_of(deployment)
    if not facts.wanted_pods:
        remedy = f"Run `{kubectl} scale deployment {name} --replicas=2`."
        yield Problem(reason="ScaledToZero", message="Its Deployment is scaled to zero.", remedy=remedy)
    if (failure := condition_of(deployment, "ReplicaFailure")).get("status") == "True":
        yield _not_created(text_at(failure, "message"), namespace_of(deployment))
    if trouble := pods.first_trouble(facts.pods, now):
        yield trouble.model_copy(update={"message": f"A proxy pod {trouble.message}."})
    elif not failure and condition_of(deployment, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        remedy = f"See `{kubectl} describe deployment {name}`."
        yield Problem(reason="RolloutStalled", message="The rollout of its proxies has stalled.", remedy=remedy)
    elif dig(deployment, "spec", "paused") and facts.wanted_pods and not dig(deployment, "status", "replicas"):
        remedy = f"Run `{kubectl} rollout resume deployment {name}`."
        yield Problem(reason="Paused", message="Its Deployment was paused before it made a pod.", remedy=remedy)


def no_address(gateway: Json) -> Problem:
    annotate = f"kubectl -n {namespace_of(gateway)} annotate --overwrite gateways.gateway.networking.k8s.io"
    return Problem(
        reason="AddressNotAssigned",
        message="It has no address.",
        detail=text_at(condition_of(gateway, "Programmed"), "message"),
        remedy="See its Service's Events. If the cluster has no load balancers, run "
        f"`{annotate} {name_of(gateway)} networking.istio.io/service-type=NodePort`.",
    )


def ignored_set(listener_set: Json) -> Problem:
    message = f"istiod ignores {titled(listener_set)}."
    return Problem(reason="ListenerSetIgnored", message=message, remedy=statuses.ENABLE_LISTENER_SETS)


def refused_set(listener_set: Json) -> Problem | None:
    remedy = "Correct it, or admit its namespace in the Gateway's allowedListeners."
    return statuses.own_problem(listener_set, "Accepted", f"{titled(listener_set)} is refused", remedy)


def ignored_parameters(class_name: str) -> tuple[str, str, str]:
    """Returns the reason, the message and the remedy for a class whose parametersRef istiod ignores."""
    remedy = f"Put those settings under values.gatewayClasses.{class_name} in the Installation, and remove it."
    return "ParametersIgnored", f"istiod ignores the parametersRef of GatewayClass {class_name}.", remedy


def _has_proxies(facts: Facts) -> bool:
    return bool(facts.ready_pods) or not facts.sees_workloads


def _lacks(facts: Facts) -> Iterator[Problem]:
    """Yields what the Gateway still lacks. That is normal while it is new, and a problem afterwards."""
    gateway = facts.gateway
    if not facts.deployment and facts.sees_workloads:
        remedy = "Run `gatewright why` with one of its host names. It finds the cause, which istiod only logs."
        yield Problem(reason=NO_DEPLOYMENT, message="istiod has made no Deployment for it.", remedy=remedy)
    elif not _has_proxies(facts):
        remedy = f"See `kubectl -n {namespace_of(gateway)} describe deployment {name_of(facts.deployment or {})}`."
        yield Problem(reason="NoReadyPod", message="None of its proxies is ready.", remedy=remedy)
    elif not facts.addresses:
        yield no_address(gateway)
    elif found := statuses.own_problem(gateway, "Programmed", "It is not programmed", "Correct the Gateway."):
        yield found


def _of_sets(facts: Facts, now: float) -> Iterator[Problem]:
    for each in sorted(facts.listener_sets, key=place_of):
        if not statuses.is_answered(each):
            yield from [ignored_set(each)] if now >= pods.born(each) + STARTING_SECONDS else ()
        else:
            yield from list(statuses.listener_problems(each)) or filter(None, [refused_set(each)])


def _not_created(said: str, namespace: str) -> Problem:
    """The API server's refusal names another pod each time, so it goes into the detail and not into the message."""
    if "quota" in said:
        cause = "a ResourceQuota refuses them"
        remedy = (
            f"Raise the quota of namespace {namespace}, or lower the proxies' resources. A rollout needs one more pod."
        )
    elif "PodSecurity" in said or "security context constraint" in said:
        cause, remedy = "a security policy refuses them", "Change the pod to fit the policy, or the policy."
    elif "serviceaccount" in said and "not found" in said:
        cause, remedy = "their ServiceAccount is missing", "Create it, or remove the setting that names it."
    else:
        cause, remedy = "the API server refuses them", "Change the pod or the policy that the refusal names."
    return Problem(reason="ReplicaFailure", message=f"Proxy pods cannot be made: {cause}.", detail=said, remedy=remedy)


def _version(pod: Json | None) -> str:
    images = (each.get("image", "") for each in list_at(pod, "spec", "containers") if each["name"] == PROXY_CONTAINER)
    name, _, digest = next(images, "").rpartition("/")[2].partition("@")
    return str(name.partition(":")[2] or digest[:19] or name)[:128]
