"""The objects that istiod makes for a Gateway, in part. The traffic suite holds them against the real istiod's."""

from typing import Any

import orjson

from gatewright.model.formats.strategic import patched
from gatewright.model.names import CLASS_NAME_LABEL, GATEWAY_NAME_LABEL, MANAGED_LABEL, NAME_OVERRIDE
from gatewright.model.objects import annotations_of, dig, name_of, namespace_of, uid_of
from gatewright.sandbox.api import Object

_ONLY_WITH_AN_OVERLAY = ("horizontalPodAutoscaler", "podDisruptionBudget")


def deployment_name(gateway: Object) -> str:
    return annotations_of(gateway).get(NAME_OVERRIDE) or _default_name(gateway)


def gateway_objects(gateway: Object, controller_name: str, values: Object, overlay: Object) -> list[Object]:
    """In the order in which istiod applies them. `values` has the chart's `global`, and the `meshConfig`."""
    name, selector = deployment_name(gateway), {GATEWAY_NAME_LABEL: name_of(gateway)}
    labels = dig(gateway, "spec", "infrastructure", "labels", default={}) | selector
    labels[CLASS_NAME_LABEL] = gateway["spec"]["gatewayClassName"]
    owner = {"apiVersion": gateway["apiVersion"], "kind": "Gateway", "name": name_of(gateway), "uid": uid_of(gateway)}

    def made(api_version: str, kind: str, called: str = name, **spec: Any) -> Object:
        metadata = {
            "name": called,
            "namespace": namespace_of(gateway),
            "labels": labels | {MANAGED_LABEL: controller_name.replace("/", "-")},
            "annotations": dig(gateway, "spec", "infrastructure", "annotations", default={}),
            "ownerReferences": [owner],
        }
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata} | ({"spec": spec} if spec else {})

    service_type = annotations_of(gateway).get("networking.istio.io/service-type", "LoadBalancer")
    scaled = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    template = _pod_template(gateway, labels, values)
    objects = {
        "serviceAccount": made("v1", "ServiceAccount", _default_name(gateway)),
        "deployment": made("apps/v1", "Deployment", selector={"matchLabels": selector}, template=template),
        "service": made("v1", "Service", type=service_type, selector=selector, ports=_ports(gateway)),
        "horizontalPodAutoscaler": made(
            "autoscaling/v2", "HorizontalPodAutoscaler", scaleTargetRef=scaled, maxReplicas=1
        ),
        "podDisruptionBudget": made("policy/v1", "PodDisruptionBudget", selector={"matchLabels": selector}),
    }
    return [
        patched(obj, overlay.get(key) or {})
        for key, obj in objects.items()
        if key in overlay or key not in _ONLY_WITH_AN_OVERLAY
    ]


def _default_name(gateway: Object) -> str:
    return f"{name_of(gateway)}-{gateway['spec']['gatewayClassName']}"


def _ports(gateway: Object) -> list[Object]:
    ports = {15021: {"name": "status-port", "appProtocol": "tcp"}}
    for listener in dig(gateway, "spec", "listeners", default=[]):
        port = {"name": listener["name"].replace(".", "-")[:63], "appProtocol": listener["protocol"].lower()}
        ports.setdefault(listener["port"], port)
    return [port | {"port": number, "protocol": "TCP"} for number, port in ports.items()]


def _pod_template(gateway: Object, labels: Object, values: Object) -> Object:
    proxy, config = dig(values, "global", "proxy", default={}), dig(values, "meshConfig", "defaultConfig", default={})
    image = proxy.get("image", "proxyv2")
    if "/" not in image:
        image = f"{dig(values, 'global', 'hub')}/{image}:{dig(values, 'global', 'tag')}"
    variables = {"PROXY_CONFIG": orjson.dumps(config).decode(), **dig(config, "proxyMetadata", default={})}
    container = {
        "name": "istio-proxy",
        "image": image,
        "args": ["proxy", "router", "--proxyLogLevel", proxy.get("logLevel", "warning")],
        "env": [{"name": name, "value": value} for name, value in variables.items()],
        **{field: proxy[field] for field in ("resources", "lifecycle") if proxy.get(field)},
    }
    marks = {
        "sidecar.istio.io/inject": "false",
        "service.istio.io/canonical-name": deployment_name(gateway),
        "service.istio.io/canonical-revision": "latest",
    }
    return {
        "metadata": {"labels": marks | labels | {MANAGED_LABEL: "istio.io-gateway-controller"}},
        "spec": {"serviceAccountName": _default_name(gateway), "containers": [container]},
    }
