"""Others in the cluster: a controller that serves our controller name, and other meshes and their operators."""

from collections.abc import Iterator

from gatewright.cli.checks.openshift import ONE_ONLY, ingress_operator
from gatewright.cli.checks.results import Result, Scene, failed, passed, warned
from gatewright.cli.clients.deployed import config_maps, controller_name_in
from gatewright.cli.clients.kube import FIELD_MANAGER
from gatewright.health.why.meshes import REMEDY as MESH_REMEDY
from gatewright.installer.api import list_kind
from gatewright.model.conditions import CRDS_READY, INSTALLED
from gatewright.model.formats.olm import is_our_subscription
from gatewright.model.gates import Gate
from gatewright.model.istio import other_istiods
from gatewright.model.istio.adoption import controller_name_of
from gatewright.model.names import REVISION_LABEL, Names
from gatewright.model.objects import Json, Ref, condition_of, dig, labels_of, name_of, namespace_of, place_of, text_at
from gatewright.model.registry.kinds import GATEWAY_CLASS
from gatewright.model.registry.olm_kinds import SUBSCRIPTION
from gatewright.model.wording import listed

_MESH_PACKAGES = ("servicemeshoperator", "servicemeshoperator3", "sailoperator")


async def controller(scene: Scene) -> list[Result]:
    kube, names = scene.site.kube, scene.site.names
    it, results = names.controller_name, await ingress_operator(scene)
    for istiod in await _other_istiods(scene):
        if controller_name_of(istiod) == it:
            results.append(failed(f"Another istiod, {place_of(istiod)}, serves {it}", ONE_ONLY))
    deployed = None if scene.site.hosted else scene.site.deployed
    for config in await config_maps(kube):
        ours = deployed and (namespace_of(config), name_of(config)) == (deployed.namespace, deployed.config_map)
        if not ours and controller_name_in(config) == it:
            results.append(failed(f"Another Gatewright, in namespace {namespace_of(config)}, serves {it}", ONE_ONLY))
    if results:
        return results

    classes = [
        each for each in await kube.list_all(GATEWAY_CLASS.ref()) if text_at(each, "spec", "controllerName") == it
    ]
    for each in classes:
        if managers := sorted(set(_other_writers(each, names))):
            message = f"{listed(managers)} has served GatewayClass {name_of(each)}, and may still be running"
            results.append(warned(message, "Stop it before Gatewright starts; `gatewright plan` shows the takeover."))
        elif condition_of(each, "Accepted").get("status") == "True" and not await kube.get(names.istiod_ref):
            message = f"GatewayClass {name_of(each)} is Accepted although our istiod does not exist"
            results.append(warned(message, "Unless istiod was just removed, find that controller and stop it."))
    return results[:5] or [passed(f"No other controller is seen to serve {it}")]


async def meshes(scene: Scene) -> list[Result]:
    names, results = scene.site.names, []
    others = await _other_istiods(scene)
    for istiod in others:
        it = f"Another istiod, {place_of(istiod)},"
        if labels_of(istiod).get(REVISION_LABEL) == names.revision:
            remedy = "Remove it, or set another revision and release: webhooks and roles are named by revision."
            results.append(failed(f"{it} has our revision, {names.revision}", remedy))
        elif namespace_of(istiod) == names.operand_namespace:
            remedy = "Set another operand_namespace, so that the two share no CA and no NetworkPolicy."
            results.append(warned(f"{it} runs in our operand namespace", remedy))
        else:
            message = f"{it} runs a mesh of its own. A backend with its sidecar answers our gateways with 503"
            remedy = "Unless both have the same root CA, run `gatewright why HOST` for the objects to apply."
            results.append(warned(message, f"{remedy} {MESH_REMEDY} Have their owner keep Istio's CRDs new enough."))
    results += await _default_tag(scene)
    # In OLM mode these stand in the installer's way, and its own report says how.
    subscriptions = (await list_kind(scene.site.kube, SUBSCRIPTION.bind(names)) or {}).values()
    foreign = [
        s for s in subscriptions if text_at(s, "spec", "name") in _MESH_PACKAGES and not is_our_subscription(s, names)
    ]
    for each in foreign:
        message = f"Subscription {place_of(each)} installs {text_at(each, 'spec', 'name')}, which owns Istio's CRDs"
        remedy = "Keep it at a version whose CRDs fit istiod; Gatewright does not write them."
        results.append(warned(message, remedy if scene.mode == "helm" else "See what the installer says below."))
    return results or [passed("There is no other istiod, and no other Subscription to a mesh operator")]


async def _default_tag(scene: Scene) -> list[Result]:
    kube, names = scene.site.kube, scene.site.names
    gates = scene.desired.gates if scene.desired else scene.site.settings.feature_gates
    if scene.mode != "helm" or Gate.DEFAULT_REVISION_TAG in gates:
        return []
    found = {kind: list((await list_kind(kube, kind.bind(names)) or {}).values()) for kind in other_istiods.KINDS}
    holder = other_istiods.default_tag_holder(found.__getitem__, names)
    if not holder or (not holder.proven and await kube.get(names.tag_service_ref)):
        return []
    return [warned(holder.consequence, other_istiods.tag_remedy(names))]


async def _other_istiods(scene: Scene) -> list[Json]:
    found = await scene.site.kube.list_all(Ref("apps/v1", "Deployment", "", ""), labels="app=istiod")
    return [each for each in found if Ref.of(each) != scene.site.names.istiod_ref]


def _other_writers(gateway_class: Json, names: Names) -> Iterator[str]:
    """Who holds the marks of a class's installer, unless Gatewright has been there since."""
    entries = dig(gateway_class, "metadata", "managedFields", default=[])
    ours = max((each.get("time", "") for each in entries if _is_ours(each)), default="")
    marks = [f'k:{{"type":"{type_}"}}' for type_ in (INSTALLED, CRDS_READY)]
    for entry in entries:
        conditions = dig(entry, "fieldsV1", "f:status", "f:conditions", default={})
        finalizers = dig(entry, "fieldsV1", "f:metadata", "f:finalizers", default={})
        marked = any(mark in conditions for mark in marks) or f'v:"{names.finalizer}"' in finalizers
        if marked and not _is_ours(entry) and entry.get("time", "") > ours:
            yield str(entry.get("manager"))


def _is_ours(entry: Json) -> bool:
    return str(entry.get("manager")).startswith("gatewright-") and entry["manager"] != FIELD_MANAGER
