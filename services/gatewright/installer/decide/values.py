"""Istio's values, in layers: our defaults, the cluster, placement, the admin's own, and last what we must enforce."""

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.tls import tls_values
from gatewright.installer.decide.user_values import admit, unknown_paths
from gatewright.model.kinds import API_SERVER, CRD, INFRASTRUCTURE, NODE, PROXY
from gatewright.model.objects import Json, dig, labels_of, merge
from gatewright.model.versions import minor

WORKLOAD_ANNOTATION = {"target.workload.openshift.io/management": '{"effect": "PreferredDuringScheduling"}'}
PROXY_REF = PROXY.ref("cluster")

_INFERENCE_CRDS = ("inferencepools.inference.networking.k8s.io", "inferencepools.inference.networking.x-k8s.io")
_CHART_MAXIMUM = 5
_ENVIRONMENT = {
    "PILOT_ENABLE_GATEWAY_API": "true",
    "PILOT_ENABLE_ALPHA_GATEWAY_API": "false",
    "PILOT_ENABLE_GATEWAY_API_STATUS": "true",
    "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER": "true",
    "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS": "false",
    "PILOT_IGNORE_RESOURCES": "listenersets.gateway.networking.k8s.io",
}


def olm_values(plan: Plan, facts: Facts, choices: Choices) -> Json:
    """`spec.values` of the `Istio` object. The operator chooses the images."""
    mode = {
        "pilot": {"enabled": True, "cni": {"enabled": False}},
        "sidecarInjectorWebhook": {"enableNamespacesByDefault": False},
    }
    return _layered(plan, facts, choices, mode, _enforced(choices))


def helm_values(plan: Plan, facts: Facts, choices: Choices, version: str, images: Json) -> Json:
    """Raises `TlsProfileError`."""
    community = is_community(merge(images, choices.spec.values))
    confined = {"seccompProfile": {"type": "RuntimeDefault"}}
    platform = {"global": {"platform": "openshift"}} if choices.openshift else {"pilot": confined, "gateways": confined}
    # Community builds accept Red Hat's newer policy name and then enforce nothing.
    policy = "fips-140-2" if community or minor(version) < (1, 30) else "fips-140-3-redhat"
    mode = merge(
        {"global": {"configValidation": True}},
        platform,
        images,
        {"pilot": {"env": {"COMPLIANCE_POLICY": policy}}} if facts.fips else {},
        tls_values(dig(facts.get(API_SERVER, "cluster"), "spec", default={}), version, community),
    )
    return _layered(plan, facts, choices, mode, _enforced(choices) | {"revision": choices.settings.revision})


def report_unknown_values(plan: Plan, choices: Choices, defaults: Json) -> None:
    for path in unknown_paths(choices.spec.values, defaults):
        plan.value_problems.append(f"spec.values.{path} is not a value of this chart and probably does nothing.")


def is_community(values: Json) -> bool:
    places = (dig(values, "pilot", "image"), dig(values, "global", "proxy", "image"), dig(values, "global", "hub"))
    return not any("redhat" in str(place) or "-rhel" in str(place) for place in places)


def istiod_minimum(facts: Facts, choices: Choices) -> int | None:
    if choices.spec.replicas != "Auto":
        return choices.spec.replicas
    wanted = [label.partition("=") for label in choices.settings.control_plane_labels]
    masters = [
        labels
        for labels in map(labels_of, facts.objects(NODE))
        if any(key in labels and (not equals or labels[key] == value) for key, equals, value in wanted)
    ]
    return 3 if len(masters) > 1 else 1


def _layered(plan: Plan, facts: Facts, choices: Choices, mode: Json, enforced: Json) -> Json:
    own, problems = admit(choices.spec.values, enforced, choices.served)
    plan.value_problems[:] = dict.fromkeys([*plan.value_problems, *problems])
    return merge(_defaults(choices), _from_cluster(facts), mode, _placement(facts, choices), own, enforced)


def _defaults(choices: Choices) -> Json:
    priority = choices.settings.priority_class or ("system-cluster-critical" if choices.openshift else "")
    headers = {
        "server": {"disabled": True},
        "envoyDebugHeaders": {"disabled": True},
        "metadataExchangeHeaders": {"mode": "IN_MESH"},
    }
    return {
        "global": {"defaultPodDisruptionBudget": {"enabled": False}}
        | ({"priorityClassName": priority} if priority else {}),
        "pilot": {"podAnnotations": WORKLOAD_ANNOTATION, "env": _ENVIRONMENT},
        "meshConfig": {"accessLogFile": "/dev/stdout", "defaultConfig": {"proxyHeaders": headers}},
    }


def _enforced(choices: Choices) -> Json:
    """What keeps this control plane apart from a mesh of the user's own."""
    settings = choices.settings
    environment = {
        "PILOT_GATEWAY_API_CONTROLLER_NAME": settings.controller_name,
        "PILOT_GATEWAY_API_DEFAULT_GATEWAYCLASS_NAME": settings.default_class_name,
        "PILOT_ENABLE_GATEWAY_API_GATEWAYCLASS_CONTROLLER": "false",
        "PILOT_MULTI_NETWORK_DISCOVER_GATEWAY_API": "false",
        "ENABLE_GATEWAY_API_MANUAL_DEPLOYMENT": "false",
        "PILOT_ENABLE_GATEWAY_API_CA_CERT_ONLY": "true",
        "PILOT_ENABLE_CA_CRL": "false",
    }
    return {
        "global": {"istioNamespace": settings.operand_namespace, "trustBundleName": settings.trust_bundle},
        "pilot": {"env": environment},
        "meshConfig": {"ingressControllerMode": "OFF"},
    }


def _from_cluster(facts: Facts) -> Json:
    layer: Json = {}
    if variables := _proxy_variables(dig(facts.live.get(PROXY_REF), "status", default={})):
        layer["meshConfig"] = {"defaultConfig": {"proxyMetadata": variables}}
    if any(facts.get(CRD, name) for name in _INFERENCE_CRDS):
        layer["pilot"] = {"env": {"ENABLE_GATEWAY_API_INFERENCE_EXTENSION": "true"}}
    return layer


def _proxy_variables(status: Json) -> dict[str, str]:
    found = {"HTTP_PROXY": status.get("httpProxy"), "HTTPS_PROXY": status.get("httpsProxy")}
    direct = str(status.get("noProxy") or "")
    # A gateway would otherwise try to reach istiod through the proxy.
    if any(found.values()) and not {".svc", "svc", "*"} & {entry.strip() for entry in direct.split(",")}:
        direct = f"{direct},.svc".lstrip(",")
    found["NO_PROXY"] = direct
    return {name: value for key, value in found.items() if value for name in (key, key.lower())}


def _placement(facts: Facts, choices: Choices) -> Json:
    spec = choices.spec
    single = dig(facts.get(INFRASTRUCTURE, "cluster"), "status", "infrastructureTopology") == "SingleReplica"
    pod = {"containers": [{"name": "istio-proxy", "terminationMessagePolicy": "FallbackToLogsOnError"}]}
    entry = {
        "deployment": {"spec": {"template": {"spec": pod | spec.gateway_placement.pod_fields()}}},
        "horizontalPodAutoscaler": {"spec": {"minReplicas": 1 if single else 2, "maxReplicas": 10}},
    }
    layer: Json = {"pilot": spec.node_placement.pod_fields(), "global": {}}
    if choices.served:
        layer["gatewayClasses"] = dict.fromkeys(choices.served, entry)
    if spec.image_pull_secrets:
        layer["global"]["imagePullSecrets"] = [secret.name for secret in spec.image_pull_secrets]
    if minimum := istiod_minimum(facts, choices):
        layer["pilot"] |= {"autoscaleMin": minimum, "autoscaleMax": max(minimum, _CHART_MAXIMUM)}
        # At one replica a budget would block every drain.
        layer["global"]["defaultPodDisruptionBudget"] = {"enabled": minimum > 1}
    return layer
