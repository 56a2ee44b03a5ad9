"""ClusterOperators follow their CSVs, also across downtime."""

from gatewright.sandbox.api import Ref
from tests.rig import olm, stays, wait_for
from tests.rig.olm import OLM, OPERATORS, OWNED, SUBSCRIPTION, WANTED, put

LABEL = "olm.clusteroperator.name"


def operator(name):
    return Ref("config.openshift.io/v1", "ClusterOperator", None, name)


def csv(name, version, phase="Succeeded", label="mesh", **more):
    return olm.csv(name, phase, version=version, labels={LABEL: label}, **more)


def test_cluster_operators_mirror_their_csvs_and_no_others(cluster, mesh):
    def versions(name="mesh"):
        return {each["name"]: each["version"] for each in cluster.get(*operator(name))["status"]["versions"]}

    def shows(type_, status, message="", name="mesh"):
        __tracebackhide__ = True
        return cluster.wait_condition(type_, status, of=operator(name), message=message)

    def delete(name):
        cluster.delete(OLM, "ClusterServiceVersion", OPERATORS, name)

    options = {"cluster_operators": "mesh", "subscription_cluster_operator": "ours"}
    service = mesh.serve(wait=False, env={"RELEASE_VERSION": "snapshot"}, **options)
    cluster.install_crds("olm")
    cluster.make_namespace(OPERATORS)
    put(cluster, csv("early", "1.0.0", label="early"))
    service.wait_ready()
    stays(lambda: not cluster.audit.writes(), 0.5)

    cluster.install_crds("openshift")
    shows("Progressing", "True", "waiting for events - source=mesh")
    assert not cluster.condition("Upgradeable", operator("mesh"))
    shows("Available", "True", name="early")
    put(cluster, csv("v1", "1.0.0", "Pending"))
    shows("Progressing", "True", "Working toward 1.0.0")
    put(cluster, csv("v1", "1.0.0"))
    available = shows("Available", "True", "observed in phase Succeeded")
    assert versions() == {"operator": "snapshot", "v1": "1.0.0"}
    put(cluster, csv("v2", "2.0.0", "Installing", replaces="v1"))
    put(cluster, csv("v1", "1.0.0", "Replacing"))
    shows("Progressing", "True", "Working toward 2.0.0")
    assert cluster.condition("Available", operator("mesh")) == available
    put(cluster, csv("v2", "2.0.0", replaces="v1"))
    delete("v1")
    wait_for(lambda: versions() == {"operator": "snapshot", "v2": "2.0.0"})

    put(cluster, olm.subscription())
    cluster.patch(*SUBSCRIPTION, {"metadata": {"annotations": {OWNED: ""}}})
    put(cluster, olm.csv(WANTED, "Failed", reason="InstallCheckFailed", message="timeout"))
    shows("Degraded", "True", "with reason: InstallCheckFailed, message: timeout", name="ours")

    cluster.create(
        {"apiVersion": operator("").api_version, "kind": "ClusterOperator", "metadata": {"name": "ingress"}, "spec": {}}
    )
    put(cluster, csv("a", "1.0.0", label="cycle", replaces="b"))
    put(cluster, csv("b", "2.0.0", label="cycle", replaces="a"))
    shows("Progressing", "False", "Deployed version 2.0.0", name="cycle")
    service.wait_log("replace each other in a cycle")
    quiet = cluster.audit.wait_quiet(0.5)
    put(cluster, csv("intruder", "1.0.0", "Failed", label="ingress"))
    put(cluster, csv("malformed", "1.0.0", label="Not_A_Name"))
    put(cluster, csv("blank", "1.0.0", label=""))
    copy = csv("copy", "9.0.0", label="copied")
    copy["metadata"]["annotations"] = {"olm.operatorNamespace": "elsewhere"}
    put(cluster, copy)
    cluster.patch(OLM, "ClusterServiceVersion", OPERATORS, "v2", {"metadata": {"labels": {"unrelated": "edit"}}})
    service.wait_log("ingress", "is another's")
    service.wait_log("Not_A_Name", "no valid name")
    stays(lambda: not cluster.audit.writes(quiet), 0.5)

    service.stop()
    delete("v2")
    delete("early")
    service.restart()
    shows("Available", "False", "Uninstalled version 2.0.0")
    shows("Available", "False", "Uninstalled version 1.0.0", name="early")
    assert versions() == {"operator": "snapshot"}
    cluster.delete(*operator("mesh"))
    shows("Progressing", "True", "waiting for events")
