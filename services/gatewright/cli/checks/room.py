"""What small clusters lack: room for istiod, a metrics API, and a load balancer. These only warn."""

from typing import Any, NamedTuple

from gatewright.cli.checks.results import Result, Scene, passed, skipped, warned
from gatewright.model.formats.quantity import quantity
from gatewright.model.objects import Json, Ref, dig, labels_of, name_of, place_of
from gatewright.model.registry.kinds import NODE
from gatewright.model.wording import listed

# Beyond this many nodes, listing every pod costs more than the answer is worth.
_COUNT_PODS_UP_TO = 20
_CHARTS_REQUESTS = {"cpu": "500m", "memory": "2048Mi"}
_BALANCER_APIS = (("metallb.io/v1beta1", "ipaddresspools"), ("cilium.io/v2", "ciliumloadbalancerippools"))
_CLOUDS = ("aws", "azure", "gce", "ibm", "openstack", "digitalocean", "linode", "hcloud", "ocid1", "k3s")


class _Amount(NamedTuple):
    cpu: float
    memory: float

    @classmethod
    def of(cls, resources: Any) -> "_Amount":
        return cls(*(float(quantity(dig(resources, key)) or 0) for key in cls._fields))

    def less(self, other: "_Amount") -> "_Amount":
        return _Amount(self.cpu - other.cpu, self.memory - other.memory)

    def holds(self, pod: "_Amount") -> int:
        return max(0, int(min((have / need for have, need in zip(self, pod, strict=True) if need), default=2) + 1e-9))


async def capacity(scene: Scene) -> list[Result]:
    kube, spec = scene.site.kube, scene.desired and scene.desired.spec
    values, placement = (spec.values, spec.node_placement.pod_fields()) if spec else ({}, {})
    own = dig(values, "pilot", "resources", "requests") or dig(values, "resources", "requests")
    requests = _CHARTS_REQUESTS | (own if isinstance(own, dict) else {})
    pod, it = _Amount.of(requests), f"istiod's {requests['cpu']} CPU and {requests['memory']} of memory"
    nodes = await kube.list_all(NODE.ref())
    usable = [node for node in nodes if _admits(node, placement)]
    if not usable:
        state = f"None of the {len(nodes)} nodes admits istiod" if nodes else "The cluster has no nodes"
        return [warned(state, "Add a node, or set nodePlacement in the Installation to fit the labels and taints.")]
    free = {name_of(node): _Amount.of(dig(node, "status", "allocatable")) for node in usable}
    if len(usable) <= _COUNT_PODS_UP_TO:
        async for page, _ in kube.pages(Ref("v1", "Pod", "", "")):
            for each in page:
                node = dig(each, "spec", "nodeName")
                if node in free and dig(each, "status", "phase") not in ("Succeeded", "Failed"):
                    for container in each["spec"]["containers"]:
                        free[node] = free[node].less(_Amount.of(dig(container, "resources", "requests")))
    running = scene.situation and scene.situation.inputs.live.get(scene.site.names.istiod_ref)
    room = sum(amount.holds(pod) for amount in free.values()) + bool(dig(running, "status", "availableReplicas"))
    if room >= 2:
        return [passed(f"There is room for {it}, twice over as a rollout needs")]
    problem = f"There is room for {it} only once, so a rollout would hang" if room else f"No node has room for {it}"
    return [warned(problem, "Add capacity, or lower pilot.resources.requests in the Installation's spec.values.")]


def _admits(node: Json, placement: Json) -> bool:
    tolerations = placement.get("tolerations", [])
    taints = [each for each in dig(node, "spec", "taints", default=[]) if each.get("effect") != "PreferNoSchedule"]
    return (
        not dig(node, "spec", "unschedulable")
        and placement.get("nodeSelector", {}).items() <= labels_of(node).items()
        and all(any(_tolerates(each, taint) for each in tolerations) for taint in taints)
    )


def _tolerates(toleration: Json, taint: Json) -> bool:
    same_value = toleration.get("operator") == "Exists" or toleration.get("value", "") == taint.get("value", "")
    return same_value and all(toleration.get(field) in (None, "", taint.get(field)) for field in ("key", "effect"))


async def metrics(scene: Scene) -> list[Result]:
    if await scene.site.kube.serves("metrics.k8s.io/v1beta1", "pods"):
        return [passed("The metrics API is served, so autoscalers work")]
    message = "There is no metrics API, so istiod and the gateways stay at their minimum and never scale up"
    return [warned(message, "Install metrics-server if you need autoscaling.")]


async def load_balancer(scene: Scene) -> list[Result]:
    kube = scene.site.kube
    waiting: list[str] = []
    async for page, _ in kube.pages(Ref("v1", "Service", "", "")):
        for each in (each for each in page if dig(each, "spec", "type") == "LoadBalancer"):
            if dig(each, "status", "loadBalancer", "ingress"):
                return [passed(f"A load balancer serves Service {place_of(each)}")]
            waiting.append(place_of(each))
    remedy = "Install one, or annotate each Gateway with networking.istio.io/service-type: NodePort or ClusterIP."
    if waiting:
        return [warned(f"No load balancer has given {listed(waiting, 3)} an address, so Gateways get none", remedy)]
    nodes = (await kube.read("/api/v1/nodes", params={"limit": "1"})).get("items") or [{}]
    in_cloud = str(dig(nodes[0], "spec", "providerID", default="")).startswith(_CLOUDS)
    if in_cloud or any([await kube.serves(*api) for api in _BALANCER_APIS]):
        return [skipped("There seems to be a load balancer, but no Service has used it yet")]
    return [warned("There is no sign of a load balancer, and without one a Gateway gets no address", remedy)]
