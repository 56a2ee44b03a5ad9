"""The objects of an imagined Gateway, with as much of istiod's template as an overlay may build on."""

from gatewright.model.formats.strategic import patched
from gatewright.model.names import GATEWAY_NAME_LABEL, PROXY_CONTAINER
from gatewright.model.objects import Json, dig, list_at
from gatewright.model.registry.kinds import OVERLAID

_NAME = "gatewright-dry-run"
_SELECTOR = {GATEWAY_NAME_LABEL: _NAME}
_PROBE = {"httpGet": {"path": "/healthz/ready", "port": 15021}}
_MOUNTS = {
    "workload-socket": "/var/run/secrets/workload-spiffe-uds",
    "credential-socket": "/var/run/secrets/credential-uds",
    "workload-certs": "/var/run/secrets/workload-spiffe-credentials",
    "istiod-ca-cert": "/var/run/secrets/istio",
    "istio-data": "/var/lib/istio/data",
    "istio-envoy": "/etc/istio/proxy",
    "istio-token": "/var/run/secrets/tokens",
    "istio-podinfo": "/etc/istio/pod",
}
_PROXY = {
    "name": PROXY_CONTAINER,
    "image": "proxyv2",
    "startupProbe": _PROBE,
    "readinessProbe": _PROBE,
    "volumeMounts": [{"name": name, "mountPath": path} for name, path in _MOUNTS.items()],
}
_POD = {"containers": [_PROXY], "volumes": [{"name": name} for name in _MOUNTS]}
_PORTS = [{"name": "status-port", "port": 15021}, {"name": "a-listener", "port": 15080}]
_SPECS: dict[str, Json] = {
    "deployment": {
        "selector": {"matchLabels": _SELECTOR},
        "template": {"metadata": {"labels": _SELECTOR}, "spec": _POD},
    },
    "service": {"type": "LoadBalancer", "selector": _SELECTOR, "ports": _PORTS},
    "horizontalPodAutoscaler": {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": _NAME},
        "maxReplicas": 1,
    },
    "podDisruptionBudget": {"selector": {"matchLabels": _SELECTOR}},
}
# A running Gateway may hold these already.
_ALLOCATED = ("nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs")


def specimen(key: str, namespace: str, overlay: Json) -> Json:
    base = OVERLAID[key].ref(_NAME, namespace).stub() | ({"spec": _SPECS[key]} if key in _SPECS else {})
    merged: Json = patched(base, overlay)
    if key == "service" and isinstance(spec := dig(merged, "spec"), dict):
        # A listener gives its port a name.
        ports = [
            _unallocated({"name": f"p{at}"} | port) if isinstance(port, dict) else port
            for at, port in enumerate(list_at(spec, "ports"))
        ]
        merged["spec"] = _unallocated(spec) | ({"ports": ports} if ports else {})
    return merged


def _unallocated(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if key not in _ALLOCATED}
