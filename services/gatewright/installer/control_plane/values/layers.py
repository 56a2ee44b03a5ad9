"""Istio's values, in layers: our defaults, the cluster, placement, the admin's own, and last what we must enforce."""

from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.values.adopted import misnamed, pinned_images
from gatewright.installer.control_plane.values.cluster_proxy import proxy_variables
from gatewright.installer.control_plane.values.mistyped import mistyped
from gatewright.installer.control_plane.values.tls import tls_values
from gatewright.installer.control_plane.values.user_values import admit, unknown_paths
from gatewright.installer.desired import Desired
from gatewright.installer.outcome import Outcome, blocked, combine, warn
from gatewright.installer.results import VALUES_NEED_ATTENTION, VALUES_REFUSED
from gatewright.model.formats.olm import SAIL_PACKAGE
from gatewright.model.gates import Gate
from gatewright.model.istio.versions import minor
from gatewright.model.names import PROXY_CONTAINER, RESTART_ANNOTATION
from gatewright.model.objects import Json, dig, labels_of, merge, text_at
from gatewright.model.registry.kinds import API_SERVER, CRD, INFRASTRUCTURE, NODE

WORKLOAD_ANNOTATION = {"target.workload.openshift.io/management": '{"effect": "PreferredDuringScheduling"}'}

_OPENSHIFT_MARKER = "openshiftapiservers.operator.openshift.io"
_INFERENCE_CRDS = ("inferencepools.inference.networking.k8s.io", "inferencepools.inference.networking.x-k8s.io")
_CHART_MAXIMUM = 5
_CONFINED = {"seccompProfile": {"type": "RuntimeDefault"}}
_LOW_PORTS = {"name": "net.ipv4.ip_unprivileged_port_start", "value": "0"}
_ENVIRONMENT = {
    "PILOT_ENABLE_GATEWAY_API": "true",
    "PILOT_ENABLE_ALPHA_GATEWAY_API": "false",
    "PILOT_ENABLE_GATEWAY_API_STATUS": "true",
    "PILOT_ENABLE_GATEWAY_API_DEPLOYMENT_CONTROLLER": "true",
    "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS": "false",
    "PILOT_IGNORE_RESOURCES": "listenersets.gateway.networking.k8s.io",
}


def olm_values(desired: Desired, observed: Inputs, *, confined: bool) -> Json:
    """`spec.values` of the `Istio` object. The operator chooses the images."""
    mode: Json = {
        "pilot": {"enabled": True, "cni": {"enabled": False}},
        "sidecarInjectorWebhook": {"enableNamespacesByDefault": False},
    }
    if confined and desired.names.operator_package == SAIL_PACKAGE and not _is_openshift(desired, observed):
        # The object has no `gateways`, so the proxies get the profile from their class.
        overlay = {"deployment": {"spec": {"template": {"spec": {"securityContext": _CONFINED}}}}}
        mode = merge(mode, {"pilot": _CONFINED, "gatewayClasses": dict.fromkeys(desired.overlaid, overlay)})
    return _layered(desired, observed, mode)


def helm_values(desired: Desired, observed: Inputs, version: str, images: Json, *, fips: bool) -> Json:
    """Raises `TlsProfileError`."""
    if desired.adopted:
        return merge(images, _placement(desired, observed), desired.spec.values)
    community = is_community(merge(images, desired.spec.values))
    openshift = _is_openshift(desired, observed)
    # Community builds accept Red Hat's newer policy name and then enforce nothing.
    policy = "fips-140-2" if community or minor(version) < (1, 30) else "fips-140-3-redhat"
    mode = merge(
        {"global": {"configValidation": True}},
        {"global": {"platform": "openshift"}} if openshift else {"pilot": _CONFINED, "gateways": _CONFINED},
        images,
        {"pilot": {"env": {"COMPLIANCE_POLICY": policy}}} if fips else {},
        tls_values(dig(observed.get(API_SERVER, "cluster"), "spec", default={}), version, community),
    )
    return _layered(desired, observed, mode)


def refused_values(desired: Desired) -> Outcome:
    if desired.adopted:
        return pinned_images(desired)
    _, problems = admit(desired.spec.values, _enforced(desired), desired.served)
    return combine(warn(VALUES_NEED_ATTENTION, each) for each in problems)


def unusable_values(desired: Desired, observed: Inputs, chart_defaults: Json) -> Outcome | None:
    """Refuses values of the wrong type.

    Leaving one out could undo what it was meant to keep, so nothing is applied until it is corrected.
    """
    if not (desired.spec.values or desired.adopted):
        return None
    ours = merge(_defaults(desired, observed), _from_cluster(desired, observed), _enforced(desired))
    shape = merge(chart_defaults, ours.pop("pilot"), ours)
    problems = mistyped(desired.spec.values, shape, desired.served)
    if desired.adopted:  # A mistyped value that the release already runs with is no reason to stop repairing it.
        known = mistyped(_running_values(desired, observed), shape, desired.served)
        problems = [each for each in problems if each not in known] + misnamed(desired)
    if not problems:
        return None
    message = f"{' '.join(problems[:10])} Nothing is changed until that is mended."
    return blocked(VALUES_REFUSED, message) + warn(VALUES_NEED_ATTENTION, message)


def unknown_values(desired: Desired, defaults: Json) -> Outcome:
    return combine(
        warn(VALUES_NEED_ATTENTION, f"spec.values.{path} is not a value of this chart and probably does nothing.")
        for path in unknown_paths(desired.spec.values, defaults)
    )


def is_red_hats(image: str) -> bool:
    return "redhat" in image or "-rhel" in image


def is_community(values: Json) -> bool:
    places = (dig(values, "pilot", "image"), dig(values, "global", "proxy", "image"), dig(values, "global", "hub"))
    return not any(is_red_hats(str(place)) for place in places)


def _is_openshift(desired: Desired, observed: Inputs) -> bool:
    platform = desired.settings.platform
    return observed.get(CRD, _OPENSHIFT_MARKER) is not None if platform == "auto" else platform == "openshift"


def istiod_minimum(desired: Desired, observed: Inputs) -> int | None:
    if desired.spec.replicas != "Auto":
        return desired.spec.replicas
    wanted = [label.partition("=") for label in desired.settings.control_plane_labels]
    masters = [
        labels
        for labels in map(labels_of, observed.objects(NODE))
        if any(key in labels and (not equals or labels[key] == value) for key, equals, value in wanted)
    ]
    return 3 if len(masters) > 1 else 1


def _layered(desired: Desired, observed: Inputs, mode: Json) -> Json:
    enforced = _enforced(desired)
    ours = merge(_defaults(desired, observed), _from_cluster(desired, observed), mode, _placement(desired, observed))
    own, _ = admit(desired.spec.values, enforced, desired.overlaid)
    values = merge(ours, own, enforced)
    # The admin's list of arguments replaces ours, which would drop the cluster's TLS settings. So ours are added back.
    arguments, needed = (dig(each, "pilot", "extraContainerArgs") for each in (own, ours))
    if needed and isinstance(arguments, list):
        flags = {str(each).partition("=")[0] for each in arguments}
        values["pilot"]["extraContainerArgs"] = [*(a for a in needed if a.partition("=")[0] not in flags), *arguments]
    return _with_security_context(desired, observed, values)


def _with_security_context(desired: Desired, observed: Inputs, values: Json) -> Json:
    """Adds our defaults to the admin's security context.

    The chart uses that in place of its own, which is what lets proxies bind ports 80 and 443.
    """
    own, running = dig(values, "gateways", "securityContext"), _running_values(desired, observed)
    # Proxies that run with just that context are not restarted for ours.
    if not (own and isinstance(own, dict)) or own == dig(running, "gateways", "securityContext"):
        return values
    ours = {"sysctls": [_LOW_PORTS], "seccompProfile": dig(values, "gateways", "seccompProfile")}
    context = {key: value for key, value in ours.items() if value} | own
    return values | {"gateways": values["gateways"] | {"securityContext": context}}


def _running_values(desired: Desired, observed: Inputs) -> Json:
    release, istio = observed.releases.running, observed.live.get(desired.names.istio_ref)
    return release.values if release else dict(dig(istio, "spec", "values", default={}))


def _restart_mark(desired: Desired, observed: Inputs) -> Json:
    """The pod annotation that restarts the proxies.

    It stays when the request for it is removed, or they would restart again.
    """
    overlays = dig(_running_values(desired, observed), "gatewayClasses", default={}).values()
    at = ("deployment", "spec", "template", "metadata", "annotations", RESTART_ANNOTATION)
    latest = max([desired.restarted_at, *(text_at(each, *at) for each in overlays)])
    return {"metadata": {"annotations": {RESTART_ANNOTATION: latest}}} if latest else {}


def _defaults(desired: Desired, observed: Inputs) -> Json:
    priority = desired.settings.priority_class or (
        "system-cluster-critical" if _is_openshift(desired, observed) else ""
    )
    headers = {
        "server": {"disabled": True},
        "envoyDebugHeaders": {"disabled": True},
        "metadataExchangeHeaders": {"mode": "IN_MESH"},
    }
    environment = _ENVIRONMENT | ({"PILOT_IGNORE_RESOURCES": ""} if desired.gate(Gate.LISTENER_SETS) else {})
    partitioned = desired.settings.profile == "openshift" or _is_openshift(desired, observed)
    return {
        "global": {"defaultPodDisruptionBudget": {"enabled": False}}
        | ({"priorityClassName": priority} if priority else {}),
        "pilot": ({"podAnnotations": WORKLOAD_ANNOTATION} if partitioned else {}) | {"env": environment},
        "meshConfig": {"accessLogFile": "/dev/stdout", "defaultConfig": {"proxyHeaders": headers}},
    }


def _enforced(desired: Desired) -> Json:
    """What keeps this control plane apart from a mesh of the user's own."""
    names = desired.names
    environment = {
        "PILOT_GATEWAY_API_CONTROLLER_NAME": names.controller_name,
        "PILOT_GATEWAY_API_DEFAULT_GATEWAYCLASS_NAME": names.default_class_name,
        "PILOT_ENABLE_GATEWAY_API_GATEWAYCLASS_CONTROLLER": "false",
        "PILOT_MULTI_NETWORK_DISCOVER_GATEWAY_API": "false",
        "ENABLE_GATEWAY_API_MANUAL_DEPLOYMENT": "false",
        "PILOT_ENABLE_GATEWAY_API_CA_CERT_ONLY": "true",
        "PILOT_ENABLE_CA_CRL": "false",
    }
    return {
        "global": {"istioNamespace": names.operand_namespace, "trustBundleName": names.trust_bundle},
        "pilot": {"env": environment},
        "meshConfig": {"ingressControllerMode": "OFF"},
    } | ({"revision": names.revision} if desired.mode == "helm" else {})


def _from_cluster(desired: Desired, observed: Inputs) -> Json:
    layer: Json = {}
    if variables := proxy_variables(observed, credentials=desired.gate(Gate.PROXY_CREDENTIALS)):
        layer["meshConfig"] = {"defaultConfig": {"proxyMetadata": variables}}
    if any(observed.get(CRD, name) for name in _INFERENCE_CRDS):
        layer["pilot"] = {"env": {"ENABLE_GATEWAY_API_INFERENCE_EXTENSION": "true"}}
    return layer


def _placement(desired: Desired, observed: Inputs) -> Json:
    spec = desired.spec
    layer: Json = {"pilot": spec.node_placement.pod_fields(), "global": {}}
    if desired.overlaid and (entry := _overlay(desired, observed)):
        layer["gatewayClasses"] = dict.fromkeys(desired.overlaid, entry)
    if spec.image_pull_secrets:
        layer["global"]["imagePullSecrets"] = [secret.name for secret in spec.image_pull_secrets]
    if minimum := istiod_minimum(desired, observed):
        layer["pilot"] |= {"autoscaleMin": minimum, "autoscaleMax": max(minimum, _CHART_MAXIMUM)}
        # At one replica a budget would block every drain.
        layer["global"]["defaultPodDisruptionBudget"] = {"enabled": minimum > 1}
    return {key: part for key, part in layer.items() if part}


def _overlay(desired: Desired, observed: Inputs) -> Json:
    placed = desired.spec.gateway_placement.pod_fields()
    asked = ({"spec": placed} if placed else {}) | _restart_mark(desired, observed)
    if desired.adopted:
        return {"deployment": {"spec": {"template": asked}}} if asked else {}
    single = dig(observed.get(INFRASTRUCTURE, "cluster"), "status", "infrastructureTopology") == "SingleReplica"
    pod = {"containers": [{"name": PROXY_CONTAINER, "terminationMessagePolicy": "FallbackToLogsOnError"}]}
    return {
        "deployment": {"spec": {"template": merge({"spec": pod}, asked)}},
        "horizontalPodAutoscaler": {"spec": {"minReplicas": 1 if single else 2, "maxReplicas": 10}},
    }
