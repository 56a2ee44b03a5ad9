"""The Gateways that a rollout is about, each with its Deployment and its pods. Pure."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from gatewright.health import pods
from gatewright.health.board import deployment_of
from gatewright.health.judge import Facts
from gatewright.installer.deployments import is_observed, status_count
from gatewright.installer.desired import Desired
from gatewright.installer.observed import Observed
from gatewright.installer.usage import class_of
from gatewright.model.api.rollout import Mark, is_marked, mark_of
from gatewright.model.names import GATEWAY_NAME_LABEL, MANAGED_LABEL, ORDER_LABEL, PROXY_CONTAINER
from gatewright.model.objects import Json, dig, is_deleting, labels_of, list_at, namespace_of, place_of
from gatewright.model.registry.health_kinds import GATEWAY_POD
from gatewright.model.registry.kinds import GATEWAY, GATEWAY_DEPLOYMENT

HASH_LABEL = "pod-template-hash"

_UNORDERED = 100


@dataclass(frozen=True)
class Member:
    gateway: Json
    deployment: Json
    pods: list[Json]  # those that are not stopping, the newest first

    @cached_property
    def place(self) -> str:
        return place_of(self.gateway)

    @cached_property
    def mark(self) -> Mark | None:
        return mark_of(self.deployment)

    @cached_property
    def facts(self) -> Facts:
        return Facts(self.gateway, self.deployment, self.pods)

    @cached_property
    def ready(self) -> list[Json]:
        return list(filter(pods.is_ready, self.pods))

    @property
    def class_name(self) -> str:
        return class_of(self.gateway)

    @property
    def order(self) -> tuple[int, str]:
        label = labels_of(self.gateway).get(ORDER_LABEL, "")
        return int(label) if label.isdecimal() else _UNORDERED, self.place

    @property
    def template(self) -> str:
        return str(self.deployment["digest"])

    @property
    def image(self) -> str:
        containers = list_at(self.deployment, "spec", "template", "spec", "containers")
        return next((str(each.get("image")) for each in containers if each["name"] == PROXY_CONTAINER), "")

    @property
    def is_paused(self) -> bool:
        return bool(dig(self.deployment, "spec", "paused"))

    @property
    def serves(self) -> bool:
        return bool(self.ready and self.facts.wanted_pods)

    @property
    def is_mid_roll(self) -> bool:
        return is_mid_roll(self.deployment)

    @property
    def is_rolled_out(self) -> bool:
        return not self.is_mid_roll and status_count(self.deployment, "availableReplicas") >= self.facts.wanted_pods

    @property
    def new_pods(self) -> list[Json]:
        return [pod for pod in self.pods if self.mark and hash_of(pod) != self.mark.pod_hash]


def is_mid_roll(deployment: Json) -> bool:
    has_old_pods = status_count(deployment, "updatedReplicas") < status_count(deployment, "replicas")
    return has_old_pods or not is_observed(deployment)


def hash_of(pod: Json) -> str:
    return labels_of(pod).get(HASH_LABEL, "")


def members(desired: Desired, observed: Observed) -> list[Member]:
    """The Gateways that have a Deployment, in the order in which they move.

    For `plan`, which reads no pods, they have none.
    """
    below: dict[tuple[str, str], list[Json]] = defaultdict(list)
    for obj in (*_our_deployments(desired, observed), *observed.watched.get(GATEWAY_POD.key, {}).values()):
        below[namespace_of(obj), labels_of(obj).get(GATEWAY_NAME_LABEL, "")].append(obj)
    found = []
    for key, gateway in observed.watched[GATEWAY.key].items():
        own = below.get(key, [])
        deployment = deployment_of(gateway, [each for each in own if each["kind"] == "Deployment"])
        if deployment and not is_deleting(gateway) and not is_deleting(deployment):
            found.append(Member(gateway, deployment, pods.living(each for each in own if each["kind"] == "Pod")))
    return sorted(found, key=lambda member: member.order)


def marked_deployments(desired: Desired, observed: Observed) -> list[Json]:
    """The Deployments that carry a rollout's mark, including those whose Gateway is gone."""
    return list(filter(is_marked, _our_deployments(desired, observed)))


def _our_deployments(desired: Desired, observed: Observed) -> list[Json]:
    ours = desired.names.managed_by
    return [each for each in observed.objects(GATEWAY_DEPLOYMENT) if labels_of(each).get(MANAGED_LABEL) == ours]
