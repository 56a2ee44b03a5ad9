"""OpenShift's ingress operator, which serves the default controller name unless it is told to let go."""

from gatewright.cli.checks.results import Result, Scene, failed, passed, warned
from gatewright.model.gates import Gate, is_on
from gatewright.model.names import Names
from gatewright.model.objects import Ref, dig, place_of
from gatewright.model.registry.kinds import INGRESS_OPERATOR

_GROUP, _VERSIONS = "operator.openshift.io", ("v1", "v1alpha1")
ONE_ONLY = "Two controllers undo each other's work. Stop it first, or set another controller_name and revision."
_GUIDE = "docs/guide.md has the order of the steps."


async def ingress_operator(scene: Scene) -> list[Result]:
    kube, names, theirs = scene.site.kube, scene.site.names, Names()
    operator = await kube.get(INGRESS_OPERATOR.ref(INGRESS_OPERATOR.name, INGRESS_OPERATOR.namespace))
    if not operator:
        return []
    it, mode = f"OpenShift's ingress operator ({place_of(operator)})", await _management_mode(scene)
    same_controller = names.controller_name == theirs.controller_name
    if mode != "Unmanaged":
        if not (same_controller and dig(operator, "spec", "replicas", default=1)):
            return []
        remedy = f"Set its spec.gatewayAPI.managementMode to Unmanaged; {_GUIDE}" if mode else ONE_ONLY
        state = f", in the management mode {mode}" if mode else ""
        return [failed(f"{it} serves {names.controller_name}{state}", remedy)]
    results = [passed(f"{it} is in the management mode Unmanaged, and leaves GatewayClasses alone")]
    if (names.operand_namespace, names.release) == (theirs.operand_namespace, theirs.release):
        message = f"{it} is Unmanaged, and appears to uninstall the Helm release {names.release} each time it starts"
        results = [failed(message, f"Set another release; {_GUIDE}")]
    gates = scene.desired.gates if scene.desired else scene.site.settings.feature_gates
    if same_controller and is_on(Gate.YIELD_TO_OPENSHIFT, gates):
        results.append(warned("Gatewright still yields to it", f"Turn off the gate {Gate.YIELD_TO_OPENSHIFT}."))
    dns = "While it is Unmanaged, nothing makes or updates the DNS records of Gateways"
    return [*results, warned(dns, "Run external-dns, or keep the records by hand.")]


async def _management_mode(scene: Scene) -> str:
    """Empty on a version of OpenShift that has no management mode."""
    kube = scene.site.kube
    for version in (f"{_GROUP}/{each}" for each in _VERSIONS):
        if await kube.serves(version, "ingresses"):
            found = await kube.get(Ref(version, "Ingress", "", "cluster"))
            return str(dig(found, "spec", "gatewayAPI", "managementMode") or "Managed")
    return ""
