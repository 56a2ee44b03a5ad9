"""Plays a kubelet, and the Envoys and istiods in its pods, as they behave in the traffic suite. It runs nothing.

A pod whose image has `exits` in its name crashes. Every route leads to port 80 of a Service called `backend`.
"""

import time

from gatewright.health.judge import is_hidden
from gatewright.model.formats.yamltext import load_one
from gatewright.model.names import GATEWAY_NAME_LABEL, Names
from gatewright.model.objects import dig, labels_of, list_at, name_of, namespace_of, parse_timestamp, timestamp
from gatewright.sandbox.api import Api, Object

_GATEWAY_API = "gateway.networking.k8s.io/v1"
_REQUESTS_A_SECOND = 20
_INVALID = 'failed to convert to proto. unknown value "json" for enum istio.mesh.v1alpha1.MeshConfig.AccessLogEncoding'


class PlayedPods:
    def __init__(self, api: Api, names: Names) -> None:
        self.api, self._names = api, names
        self._addresses: dict[str, str] = {}

    def status(self, pod: Object) -> Object:
        uid, spec = pod["metadata"]["uid"], pod["spec"]
        self._addresses.setdefault(uid, f"10.1.{len(self._addresses) // 250}.{len(self._addresses) % 250 + 1}")
        container, once = spec["containers"][0], spec.get("restartPolicy") == "Never"
        exits = "exits" in container["image"] or bool(once and container["name"] == "discovery" and self.log(pod))
        ended = {"terminated": {"exitCode": 255, "reason": "Error"}}
        failing: Object = ended if once else {"waiting": {"reason": "CrashLoopBackOff"}}
        state = failing if exits else {"running": {}}
        probed = dig(container, "readinessProbe", "initialDelaySeconds", default=0) < 60
        ready = not exits and probed and not spec.get("readinessGates")
        own: Object = {"name": container["name"], "image": container["image"], "imageID": "", "state": state}
        own |= {"ready": not exits and probed, "started": not exits, "restartCount": 2 * (exits and not once)}
        since = {"lastTransitionTime": pod["metadata"]["creationTimestamp"]}
        return {
            "phase": "Failed" if exits and once else "Running",
            "podIP": self._addresses[uid],
            "conditions": [{"type": "Ready", "status": str(bool(ready)), **since}],
            "containerStatuses": [own],
        }

    def lease(self) -> Object:
        """istiod's Lease, held by its oldest ready pod."""
        own = self.api.list("v1", "Pod", self._names.operand_namespace, labels="app=istiod,istio.io/rev")
        ready = [pod for pod in own if dig(pod, "status", "containerStatuses", default=[{}])[0].get("ready")]
        holder = min(ready, key=lambda pod: pod["metadata"]["creationTimestamp"], default={})
        return self._names.lease_ref.stub() | {"spec": {"holderIdentity": name_of(holder)}}

    def log(self, pod: Object) -> str:
        invalid = self._mesh(pod).get("accessLogEncoding") == "json"
        return f"{timestamp(time.time())}\terror\tfailed reading mesh config: {_INVALID}\n" * invalid

    def answer(self, pod: Object, target: str) -> Object | None:
        """What the pod's admin port answers to a request, or None if nothing listens there."""
        if "exits" in pod["spec"]["containers"][0]["image"]:
            return None
        if target == "/debug/mesh":
            return self._mesh(pod)
        if target.startswith(("/certs", "/stats")) or "dynamic_listeners" in target:
            return {}
        mesh, namespace = self._mesh(self._istiod_of(pod)), namespace_of(pod)
        hidden = is_hidden(self.api.get("v1", "Namespace", None, namespace), list_at(mesh, "discoverySelectors"))
        routes = [] if hidden else self._routes(pod)
        if target.startswith("/listeners"):
            ports = [15021, 15090, *([] if hidden else [80])]
            return {"listener_statuses": [{"local_address": {"socket_address": {"port_value": p}}} for p in ports]}
        cluster = f"outbound|80||backend.{namespace}.svc.cluster.local"
        if "route_configs" in target:
            hosts = [
                {
                    "domains": list_at(each, "spec", "hostnames") or ["*"],
                    "routes": [{"name": f"{namespace}.{name_of(each)}.0", "route": {"cluster": cluster}}],
                }
                for each in routes
            ]
            return {"configs": [{"route_config": {"name": "http.80", "virtual_hosts": hosts}}]}
        if hidden or mesh.get("defaultServiceExportTo") == ["~"]:
            return {}
        age = time.time() - parse_timestamp(pod["metadata"]["creationTimestamp"])
        counter = "rq_error" if "requestId" in str(pod["spec"]["containers"][0].get("env")) else "rq_success"
        requests = 0 if pod["spec"].get("readinessGates") else int(age * _REQUESTS_A_SECOND)
        return {
            "cluster_statuses": [
                {"name": cluster, "host_statuses": [{"stats": [{"name": counter, "value": requests}]}]}
            ]
        }

    def _routes(self, pod: Object) -> list[Object]:
        gateway = labels_of(pod)[GATEWAY_NAME_LABEL]
        routes = self.api.list(_GATEWAY_API, "HTTPRoute", namespace_of(pod))
        return [each for each in routes if any(to.get("name") == gateway for to in list_at(each, "spec", "parentRefs"))]

    def _istiod_of(self, proxy: Object) -> Object | None:
        """The rehearsal's istiod pod that a proxy is pointed at, or None if the proxy uses the serving istiod."""
        aliases = [each["ip"] for each in list_at(proxy, "spec", "hostAliases")]
        own = self.api.list("v1", "Pod", self._names.operand_namespace) if aliases else ()
        return next((pod for pod in own if dig(pod, "status", "podIP") in aliases), None)

    def _mesh(self, istiod: Object | None) -> Object:
        """The mesh configuration of an istiod pod. A mounted file takes precedence over the revision's ConfigMap."""
        name = f"istio{self._names.suffix}"
        for mount in list_at(istiod, "spec", "containers")[0].get("volumeMounts", []) if istiod else ():
            if mount["mountPath"] == "/etc/istio/config":
                [name] = [
                    each["configMap"]["name"]
                    for each in list_at(istiod, "spec", "volumes")
                    if each["name"] == mount["name"]
                ]
        found = self.api.get("v1", "ConfigMap", self._names.operand_namespace, name)
        return dict(load_one(dig(found, "data", "mesh", default="{}")))
