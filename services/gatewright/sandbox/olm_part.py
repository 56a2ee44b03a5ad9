"""Plays OLM and the Sail operator, which need images that the sandbox cannot run. It writes what they would write."""

import re
import time

from gatewright.model.formats.olm import CsvName, claim_label, compare_csvs
from gatewright.model.names import INSTANCE_LABEL, REVISION_LABEL, Names
from gatewright.model.objects import annotations_of, dig, digest, labels_of, name_of, place_of, timestamp, uid_of
from gatewright.model.registry.olm_kinds import CATALOG_SOURCE, OPERATOR_GROUP
from gatewright.model.settings import Settings
from gatewright.sandbox.actors import make_namespace
from gatewright.sandbox.api import Api, ApiError, Object, ref
from gatewright.sandbox.crds import install_crds, stand_ins

OLM_API = "operators.coreos.com/v1alpha1"
_SUBSCRIPTION_SEEN = "sandbox.gatewright.dev/subscription"


def prepare(api: Api, names: Names, catalog: str = Settings().operator_catalog) -> None:
    """OLM installs nothing without an OperatorGroup and the catalog."""
    group = OPERATOR_GROUP.ref("global-operators", names.subscription_namespace)
    for each in (group, CATALOG_SOURCE.ref(catalog, names.catalog_namespace)):
        make_namespace(api, each.namespace)
        api.apply(each.stub() | {"spec": {} if each is group else {"sourceType": "grpc"}})


def play(api: Api, names: Names) -> list[str]:
    """Takes the next step, if there is one, and says what it was."""
    subscription, istio = api.get(*names.subscription_ref), api.get(*names.istio_ref)
    deeds = (istio and play_sail(api, names, istio), subscription and _play_olm(api, subscription))
    return [deed for deed in deeds if deed]


def _play_olm(api: Api, subscription: Object) -> str:
    namespace = subscription["metadata"]["namespace"]
    installed = dig(subscription, "status", "installedCSV", default="")
    csv = api.get(OLM_API, "ClusterServiceVersion", namespace, installed) if installed else None
    if csv and dig(csv, "status", "phase") == "Installing":
        api.set_status(*ref(csv), {"phase": "Succeeded", "reason": "InstallSucceeded", "message": "the operator runs"})
        if replaced := csv["spec"].get("replaces"):
            api.delete(OLM_API, "ClusterServiceVersion", namespace, replaced)
        return f"reports the operator {installed} as running"
    plans = [plan for plan in api.list(OLM_API, "InstallPlan", namespace) if _owner_uid(plan) == uid_of(subscription)]
    for plan in plans:
        if dig(plan, "spec", "approved") and dig(plan, "status", "phase") not in ("Complete", "Failed"):
            return _run(api, subscription, plan)
    if dig(subscription, "status", "conditions"):
        # The real one leaves a failure standing until the Subscription changes.
        if labels_of(subscription).get(_SUBSCRIPTION_SEEN) == _state(subscription):
            return ""
        api.set_status(*ref(subscription), {"conditions": None})
    if dig(csv, "status", "phase") == "Pending":  # no second plan is made for a CSV that exists
        return ""
    if failure := _obstacle(api, subscription["spec"]["sourceNamespace"]):
        _fail(api, subscription, *failure)
        return f"reports {failure[0]}"
    asked = dig(subscription, "spec", "startingCSV", default="")
    arrived = compare_csvs(installed, asked) in (0, 1)
    offer = _next_patch(installed) if arrived else asked
    # The real one makes no plan while the Subscription waits for one, even for one that was deleted.
    if not offer or dig(subscription, "status", "state") == "UpgradePending":
        return ""
    _offer(api, subscription, offer, max((plan["spec"]["generation"] for plan in plans), default=0) + 1)
    if arrived:
        return f"offers an upgrade to {offer}, which is past the wanted version and stays unapproved"
    return f"offers an InstallPlan for {offer}, which needs approval"


def _obstacle(api: Api, namespace: str) -> tuple[str, str] | None:
    """Why OLM would not go on. The real one stops for any catalog that is down, and for a failed unpack Job."""
    for each in api.list(OLM_API, "CatalogSource", namespace):
        if dig(each, "status", "connectionState", "lastObservedState") == "TRANSIENT_FAILURE":
            return "ResolutionFailed", f"error using catalogsource {place_of(each)}: failed to list bundles"
    jobs = api.list("batch/v1", "Job", namespace, labels="operatorframework.io/bundle-unpack-ref")
    failed = any(dig(each, "status", "failed") for each in jobs)
    return ("BundleUnpackFailed", "Bundle unpacking failed") if failed else None


def _fail(api: Api, subscription: Object, type_: str, message: str) -> None:
    api.patch(*ref(subscription), {"metadata": {"labels": {_SUBSCRIPTION_SEEN: _state(subscription)}}})
    conditions = [{"type": type_, "status": "True", "message": message}]
    api.set_status(*ref(subscription), {"conditions": conditions, "lastUpdated": _now()})


def _offer(api: Api, subscription: Object, csv: str, generation: int) -> None:
    name = f"install-{digest([uid_of(subscription), csv, generation])[:5]}"
    spec = {"approval": "Manual", "approved": False, "clusterServiceVersionNames": [csv], "generation": generation}
    metadata = _claimed(subscription, name) | {"ownerReferences": [_owner(subscription)]}
    api.patch(*ref(subscription), {"metadata": {"labels": metadata["labels"]}})
    plan = api.create({"apiVersion": OLM_API, "kind": "InstallPlan", "metadata": metadata, "spec": spec})
    api.set_status(*ref(plan), {"phase": "RequiresApproval", "catalogSources": []})
    waiting = {"currentCSV": csv, "state": "UpgradePending", "installPlanRef": {"name": name}, "lastUpdated": _now()}
    api.set_status(*ref(subscription), waiting)


def _run(api: Api, subscription: Object, plan: Object) -> str:
    name, replaced = plan["spec"]["clusterServiceVersionNames"][0], dig(subscription, "status", "installedCSV")
    spec = {
        "displayName": "A played service mesh operator",
        "install": {"strategy": "deployment"},
        "version": name.removeprefix(CsvName.of(name).operator).lstrip(".v") or "0.0.0",
    } | ({"replaces": replaced} if replaced not in (None, name) else {})
    metadata = _claimed(subscription, name)
    csv = api.get(OLM_API, "ClusterServiceVersion", metadata["namespace"], name) or api.create(
        {"apiVersion": OLM_API, "kind": "ClusterServiceVersion", "metadata": metadata, "spec": spec}
    )
    api.set_status(*ref(subscription), {"installedCSV": name, "state": "AtLatestKnown", "lastUpdated": _now()})
    if "replaces" in spec:
        clash = f"constraints not satisfiable: {replaced} and {name} originate from one package"
        _fail(api, subscription, "ResolutionFailed", clash)
    try:
        install_crds(api, stand_ins(["sailoperator.io"]))
    except ApiError as error:
        api.set_status(*ref(csv), {"phase": "Pending", "reason": "RequirementsNotMet"})
        api.set_status(*ref(plan), {"phase": "Failed", "message": str(error)})
        return f"fails the plan for {name}"
    api.set_status(*ref(csv), {"phase": "Installing", "reason": "InstallWaiting", "message": "its pod is starting"})
    api.set_status(*ref(plan), {"phase": "Complete"})
    return f"runs the approved plan: {name}, with the Istio and IstioRevision CRDs"


def play_sail(api: Api, names: Names, istio: Object) -> str:
    spec = {
        "namespace": dig(istio, "spec", "namespace"),
        "version": dig(istio, "spec", "version", default="").replace("-latest", ".0"),  # a revision takes no alias
        "values": dig(istio, "spec", "values", default={}) | {"revision": name_of(istio)},
    }
    revision = api.get(*names.istio_revision_ref)
    if revision is None or revision["spec"] != spec or _owner_uid(revision) != uid_of(istio):
        wanted = names.istio_revision_ref.stub(ownerReferences=[_owner(istio)]) | {"spec": spec}
        api.apply(wanted)
        if revision is None:
            unknown = [{"type": type_, "status": "Unknown"} for type_ in ("Reconciled", "Ready")]
            api.set_status(*ref(istio), {"observedGeneration": istio["metadata"]["generation"], "conditions": unknown})
        return f"as the Sail operator, writes IstioRevision {name_of(wanted)} for {spec['version']}"
    deployment = api.get(*names.istiod_ref)
    if deployment is None:
        api.create(_istiod(names, revision))
        return "as the Sail operator, creates istiod"

    ready = (
        0 < dig(deployment, "status", "replicas", default=0) <= dig(deployment, "status", "readyReplicas", default=0)
    )
    why = {} if ready else {"reason": "IstiodNotReady", "message": "not all istiod pods are ready"}
    conditions = [{"type": "Reconciled", "status": "True"}, {"type": "Ready", "status": str(ready), **why}]
    deed = ""
    for each in (revision, istio):
        status = {"observedGeneration": each["metadata"]["generation"], "conditions": conditions}
        if any(dig(each, "status", field) != value for field, value in status.items()):
            api.set_status(*ref(each), status)
            deed = f"as the Sail operator, reports Istio {name_of(istio)} as {'ready' if ready else 'not ready yet'}"
    return deed


def _istiod(names: Names, revision: Object) -> Object:
    labels = {"app": "istiod", REVISION_LABEL: names.revision}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "discovery", "image": "played/istiod"}]}}
    marks = labels | {INSTANCE_LABEL: names.release}
    stub = names.istiod_ref.stub(labels=marks, ownerReferences=[_owner(revision)])
    return stub | {"spec": {"selector": {"matchLabels": labels}, "template": pod}}


def _state(subscription: Object) -> str:
    return digest([subscription["spec"], annotations_of(subscription)])[:16]


def _claimed(subscription: Object, name: str) -> Object:
    namespace = subscription["metadata"]["namespace"]
    return {"name": name, "namespace": namespace, "labels": {claim_label(subscription["spec"]["name"], namespace): ""}}


def _owner(obj: Object) -> Object:
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": name_of(obj), "uid": uid_of(obj)}


def _owner_uid(obj: Object) -> str:
    return str(dig(obj, "metadata", "ownerReferences", default=[{}])[0].get("uid", ""))


def _next_patch(csv: str) -> str:
    return re.sub(r"\d+$", lambda digits: str(int(digits[0]) + 1), csv)


def _now() -> str:
    return timestamp(time.time())
