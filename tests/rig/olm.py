"""OLM's and the Sail operator's objects, valid for the real CRDs, and their part played on a cluster."""

import re
import shlex
import time

from gatewright.sandbox.api import Ref, ref
from tests.rig.objects import CRD, OPERAND_NAMESPACE, REVISION
from tests.rig.policies import deny

OLM = "operators.coreos.com/v1alpha1"
OPERATORS = "openshift-operators"
CATALOGS = "openshift-marketplace"
PACKAGE = "servicemeshoperator3"
OWNED = "ingress.operator.openshift.io/owned"
OVERRIDE = "unsupported.do-not-use.openshift.io/"
CLAIM = f"operators.coreos.com/{PACKAGE}.{OPERATORS}"
SUBSCRIPTION = Ref(OLM, "Subscription", OPERATORS, PACKAGE)
ISTIO = Ref("sailoperator.io/v1", "Istio", None, REVISION)
ISTIO_REVISION = Ref("sailoperator.io/v1", "IstioRevision", None, REVISION)
SOME_TIME = "2026-01-01T00:00:00Z"


def csv_name(version):
    return f"{PACKAGE}.v{version}"


WANTED = csv_name("3.4.1")


def owner(obj):
    return {key: obj[key] for key in ("apiVersion", "kind")} | {key: obj["metadata"][key] for key in ("name", "uid")}


def subscription(name=PACKAGE, namespace=OPERATORS, package=PACKAGE, installed=None):
    """Someone else's."""
    return {
        "apiVersion": OLM,
        "kind": "Subscription",
        "metadata": {"name": name, "namespace": namespace},
        "spec": {"name": package, "source": "their-catalog", "sourceNamespace": CATALOGS},
    } | ({"status": {"installedCSV": installed, "lastUpdated": SOME_TIME}} if installed else {})


def operator_group(name="global-operators"):
    metadata = {"name": name, "namespace": OPERATORS}
    return {"apiVersion": "operators.coreos.com/v1", "kind": "OperatorGroup", "metadata": metadata, "spec": {}}


def catalog_source(name="redhat-operators", **spec):
    metadata = {"name": name, "namespace": CATALOGS}
    return {"apiVersion": OLM, "kind": "CatalogSource", "metadata": metadata, "spec": {"sourceType": "grpc", **spec}}


def install_plan(name, of, *csvs, phase="RequiresApproval", approved=False, generation=1, labels=None, **status):
    metadata = {"name": name, "namespace": of["metadata"]["namespace"], "labels": labels or {}}
    return {
        "apiVersion": OLM,
        "kind": "InstallPlan",
        "metadata": metadata | ({"ownerReferences": [owner(of)]} if "uid" in of["metadata"] else {}),
        "spec": {
            "approval": "Manual",
            "approved": approved,
            "clusterServiceVersionNames": list(csvs),
            "generation": generation,
        },
        "status": {"phase": phase, "catalogSources": [], **status},
    }


def csv(name, phase="Succeeded", *, version=None, namespace=OPERATORS, replaces=None, labels=None, **status):
    spec = {"displayName": name, "install": {"strategy": "deployment"}, "version": version or name.partition(".v")[2]}
    return {
        "apiVersion": OLM,
        "kind": "ClusterServiceVersion",
        "metadata": {"name": name, "namespace": namespace, "labels": labels or {}},
        "spec": spec | ({"replaces": replaces} if replaces else {}),
        "status": {"phase": phase, **status},
    }


def sail_object(address, version="v1.30.3", **metadata):
    values = {"global": {"istioNamespace": OPERAND_NAMESPACE}, "revision": address.name}
    spec = {"namespace": OPERAND_NAMESPACE, "version": version, "values": values}
    return {
        "apiVersion": address.api_version,
        "kind": address.kind,
        "metadata": {"name": address.name, **metadata},
        "spec": spec,
    }


def sail_status(generation, ready=True, reconciled=True, why=""):
    def entry(type_, holds):
        return {"type": type_, "status": str(holds)} | ({} if holds else {"reason": f"Not{type_}", "message": why})

    return {"observedGeneration": generation, "conditions": [entry("Reconciled", reconciled), entry("Ready", ready)]}


def put(cluster, obj):
    """Create or change an object, and then its status."""
    stored = cluster.apply({key: value for key, value in obj.items() if key != "status"})
    return cluster.set_status(*ref(stored), obj["status"]) if "status" in obj else stored


def report_on_subscription(cluster, **status):
    return cluster.set_status(*SUBSCRIPTION, {"lastUpdated": SOME_TIME, **status})


def report_on_istio(cluster, **status):
    return cluster.set_status(*ISTIO, sail_status(cluster.wait_exists(*ISTIO)["metadata"]["generation"], **status))


def is_approved(cluster, name):
    return cluster.get(OLM, "InstallPlan", OPERATORS, name)["spec"]["approved"]


def follow(cluster, message):
    """Runs the last command that a message gives. Unlike a person, a test can run two of them within one second."""
    command = re.findall(r"`kubectl ([^`]*)`", message)[-1]
    cluster.kubectl(*shlex.split(command.replace("$(date +%s)", str(time.time_ns()))))


def try_a_crd_write(cluster):
    name = "gatewayclasses.gateway.networking.k8s.io"
    return cluster.request("PUT", cluster.path(*CRD, None, name) + "?dryRun=All", cluster.get(*CRD, None, name))


def freeze_crds(cluster):
    """Returns the address of the object whose deletion lifts the ban."""
    group, plural = "apiextensions.k8s.io", "customresourcedefinitions"
    return deny(cluster, "freeze-crds", group, plural, "*", probe=lambda: try_a_crd_write(cluster))


def delete_all(cluster, *kinds):
    for api_version, kind in kinds:
        for obj in cluster.list(api_version, kind):
            cluster.delete(*ref(obj))
