"""Looking at the installed release."""

import json
from pathlib import Path

import yaml

from gatewright.model.istio.release import decode_release
from gatewright.model.objects import merge
from tests.rig import ISTIOD, OPERAND_NAMESPACE, RELEASE

OVERRIDE = "unsupported.do-not-use.openshift.io/"
MESH_CONFIG = ("v1", "ConfigMap", OPERAND_NAMESPACE, "istio-openshift-gateway")
VALIDATOR = (
    "admissionregistration.k8s.io/v1",
    "ValidatingWebhookConfiguration",
    None,
    "istio-validator-openshift-gateway-openshift-ingress",
)


def install(cluster, mesh, **settings):
    """Starts `serve all` and a class, and returns the process once the class is ready."""
    process = mesh.serve(**settings)
    cluster.make_class()
    cluster.wait_condition("ControllerInstalled")
    cluster.mark_istiod_available()
    cluster.wait_condition("ControllerReady")
    return process


def settle(cluster):
    """Waits until the services have stopped writing, and returns an audit mark."""
    cluster.audit.wait_quiet()
    return cluster.audit.mark()


def helm_values(cluster):
    return json.loads(cluster.helm("get", "values", RELEASE, "-n", OPERAND_NAMESPACE, "-o", "json"))


def release_objects(cluster):
    [record] = cluster.list("v1", "Secret", OPERAND_NAMESPACE, labels=f"name={RELEASE},status=deployed")
    return decode_release(record).objects


def istiod_image(cluster):
    return cluster.get(*ISTIOD)["spec"]["template"]["spec"]["containers"][0]["image"]


def with_our_defaults(upstream):
    """The values of OpenShift's controller, and beneath each class what we add for a graceful stop."""
    ours = yaml.safe_load((Path(__file__).parents[1] / "unit/golden/class_overlay.yaml").read_text())
    [container] = ours["deployment"]["spec"]["template"]["spec"]["containers"]
    classes = {name: merge(ours, theirs) for name, theirs in upstream["gatewayClasses"].items()}
    for overlay in classes.values():
        pod = overlay["deployment"]["spec"]["template"]["spec"]
        pod["containers"] = [container | theirs for theirs in pod["containers"]]
    return upstream | {"gatewayClasses": classes}
