"""What the chart's Jobs do around an install, an upgrade and an uninstall."""

import base64
import json
import socket
import subprocess

import pytest

from gatewright.bus import subjects
from gatewright.bus.permissions import SERVICES
from gatewright.cli.hooks.certificate import lasts
from tests.deployment.chart import CHART, NAMESPACE, by_name, render, template
from tests.deployment.hooks import finish, run_job, start_job
from tests.integration.test_history_stream import installer, messages, read, say, served
from tests.rig import FINALIZER, ISTIOD, Ref, class_ref, commits, find_condition, stays, wait_for
from tests.rig.console import write_history
from tests.rig.fleets import SHOPS, apply_fleet
from tests.rig.gateways import make_gateway
from tests.rig.release import install

PASSWORDS = Ref("v1", "Secret", NAMESPACE, "gatewright-nats-passwords")
TLS = Ref("v1", "Secret", NAMESPACE, "gatewright-nats-tls")
SERVERS = Ref("apps/v1", "StatefulSet", NAMESPACE, "gatewright-nats")
SECRETS = "gatewright-secrets"
ADMISSION = "admissionregistration.k8s.io/v1"
NO_VOLUME = {"nats": {"persistence": {"enabled": False}}}


@pytest.fixture(scope="module")
def default():
    return render()


@pytest.fixture(scope="module")
def no_volume():
    return render(NO_VOLUME)


def body(ref, metadata=None, **fields):
    place = {"namespace": ref.namespace} if ref.namespace else {}
    metadata = {"name": ref.name, **place, **(metadata or {})}
    return {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, **fields}


def credentials(cluster):
    return [cluster.get(*each)["data"] for each in (PASSWORDS, TLS)]


def add_pod(cluster, component):
    cluster.apply(body(Ref("v1", "ServiceAccount", NAMESPACE, "default")))
    labels = {"name": "gatewright", "instance": "gatewright", "component": component}
    pod = Ref("v1", "Pod", NAMESPACE, component)
    labels = {f"app.kubernetes.io/{key}": value for key, value in labels.items()}
    cluster.create(body(pod, {"labels": labels}, spec={"containers": [{"name": "c", "image": "none"}]}))
    return pod


def test_rendering_gives_the_same_bytes_twice_with_a_volume_and_no_istio_version(default):
    assert template({}).stdout == template({}).stdout != ""
    assert by_name(default, "Secret") == {}
    assert by_name(default, "StatefulSet")[SERVERS.name]["spec"]["volumeClaimTemplates"]
    assert "istio_version" not in by_name(default, "ConfigMap")["gatewright-config"]["data"]["config.yaml"]


def test_credentials_are_made_once_and_a_certificate_near_its_end_is_replaced(cluster, no_volume, tmp_path):
    run_job(cluster, no_volume, "prepare", tmp_path)
    made, pod = credentials(cluster), add_pod(cluster, "status")
    assert made[0].keys() == {*SERVICES, "all", "route"} and len(set(made[0].values())) == len(made[0])
    assert made[1].keys() == {"ca.crt", "tls.crt", "tls.key"}
    mark = cluster.get(*PASSWORDS)["metadata"]["resourceVersion"]
    run_job(cluster, no_volume, "prepare", tmp_path)
    assert credentials(cluster) == made and cluster.get(*PASSWORDS)["metadata"]["resourceVersion"] == mark
    assert cluster.get(*pod)

    command = ["openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=a", "-keyout", "/dev/null"]
    ending = subprocess.run([*command, "-days", "300"], capture_output=True, check=True).stdout
    cluster.patch(*TLS, {"data": {"tls.crt": base64.b64encode(ending).decode()}})
    run_job(cluster, no_volume, "prepare", tmp_path)
    passwords, tls = credentials(cluster)
    assert passwords == made[0] and lasts(base64.b64decode(tls["tls.crt"]), 3600)
    assert cluster.get(*pod) is None, "a pod with the old certificate would be locked out"


def test_the_admins_own_credentials_are_left_alone(cluster, tmp_path):
    own = {"existingSecret": "own", "tls": {"existingSecret": "own-tls"}}
    run_job(cluster, render({"nats": NO_VOLUME["nats"] | own}), "prepare", tmp_path)
    assert cluster.list("v1", "Secret", NAMESPACE) == []


@pytest.mark.slow
@pytest.mark.parametrize("hooks", ["run", "skipped"])
def test_helm_keeps_the_released_charts_credentials_when_they_leave_the_manifest(cluster, no_volume, tmp_path, hooks):
    def helm(*arguments):
        return cluster.helm(*arguments, "--namespace", NAMESPACE)

    helm(
        "install", "gatewright", commits.checkout(commits.RELEASED, tmp_path) / "helm/gatewright", "--create-namespace"
    )
    before = credentials(cluster)
    if hooks == "run":
        run_job(cluster, [each for each in no_volume if each["kind"] != "Namespace"], "prepare", tmp_path)
        assert cluster.get(*PASSWORDS)["metadata"]["annotations"]["argocd.argoproj.io/sync-options"] == "Prune=false"
        before[0]["fleet"] = credentials(cluster)[0]["fleet"]  # the one user that the release lacked
    for _ in range(2):
        notes = helm("upgrade", "gatewright", CHART, "--no-hooks", "--reset-then-reuse-values")
        assert credentials(cluster) == before and "NO VOLUME" in notes
    assert "kind: Secret" not in helm("get", "manifest", "gatewright")


@pytest.mark.slow
def test_a_volume_that_nothing_would_provide_is_refused_with_the_choices(cluster, default, tmp_path):
    slow = Ref("storage.k8s.io/v1", "StorageClass", None, "slow")
    cluster.create(body(slow, provisioner="example.com/disks"))
    said = run_job(cluster, default, "prepare", tmp_path, code=3)
    assert "no default StorageClass. Set nats.persistence.storageClassName (there is slow)" in said
    cluster.patch(*slow, {"metadata": {"annotations": {"storageclass.kubernetes.io/is-default-class": "true"}}})
    run_job(cluster, default, "prepare", tmp_path)


async def test_the_history_is_carried_to_another_store_in_order_and_with_no_false_gap(cluster, bus, tmp_path):
    plain = NO_VOLUME["nats"] | {"tls": {"enabled": False}}
    before, after = render({"nats": plain}), render({"nats": plain | {"priorityClassName": "high"}})
    run_job(cluster, before, "prepare", tmp_path)
    cluster.create(by_name(before, "StatefulSet")[SERVERS.name])
    cluster.apply(body(SERVERS, status={"replicas": 1, "readyReplicas": 1}), subresource="status")
    async with installer(bus) as (client, _):
        write_history(bus, [{"reason": "R", "message": f"é {number}"} for number in range(30)], "a.b")
        bus.publish(subjects.history("a.b"), b"\xff not a message")
        old = await read(client, "a.b")
    assert "Saved" not in run_job(cluster, before, "prepare", tmp_path, bus=bus)

    assert "Saved 31 entries" in run_job(cluster, after, "prepare", tmp_path, bus=bus)
    assert cluster.get(*SERVERS) is None
    bus.wipe()
    cluster.create(by_name(after, "StatefulSet")[SERVERS.name])
    async with installer(bus) as (client, lead):
        say(lead("a.b"), ["early"], served("ControllerReady"))
        assert [item.reason for item in await read(client, "a.b", "early")] == ["HistoryGap", "Test"]
        run_job(cluster, after, "restore", tmp_path, bus=bus)
        found = await read(client, "a.b", limit=7)
    assert messages(found) == [*messages(old), "early"]
    assert [item.time for item in found[:-1]] == [item.time for item in old]
    assert [each["metadata"]["name"] for each in cluster.list("v1", "Secret", NAMESPACE)] == [PASSWORDS.name]


def occupy(cluster):
    """As Gatewright leaves a cluster, beside what is others'."""
    cluster.make_class()
    cluster.make_class("theirs", controller="example.com/other")
    cluster.patch(*class_ref(), {"metadata": {"finalizers": [FINALIZER, "gatewright.dev/in-use", "example.com/own"]}})
    cluster.patch(*class_ref("theirs"), {"metadata": {"finalizers": [FINALIZER]}})
    true = {"status": "True", "reason": "Ok", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    conditions = [true | {"type": each} for each in ("Accepted", "ControllerReady")]
    cluster.apply(body(class_ref(), status={"conditions": conditions}), subresource="status")
    rule = {"apiGroups": ["example.com"], "apiVersions": ["*"], "operations": ["CREATE"], "resources": ["things"]}
    policy = {"matchConstraints": {"resourceRules": [rule]}, "validations": [{"expression": "true"}]}
    for name, labels in (("ours", {"gatewright.dev/role": "gateway-admission"}), ("theirs", {})):
        binding = {"policyName": name, "validationActions": ["Deny"]}
        for kind, spec in (("ValidatingAdmissionPolicy", policy), ("ValidatingAdmissionPolicyBinding", binding)):
            cluster.create(body(Ref(ADMISSION, kind, None, name), {"labels": labels}, spec=spec))


def is_freed(cluster):
    ours = cluster.get(*class_ref())
    assert cluster.get(*class_ref("theirs"))["metadata"]["finalizers"] == [FINALIZER]
    policies = [cluster.list(ADMISSION, f"ValidatingAdmissionPolicy{suffix}") for suffix in ("", "Binding")]
    return (
        ours["metadata"]["finalizers"] == ["example.com/own"]
        and [each["type"] for each in ours["status"]["conditions"]] == ["Accepted"]
        and [[each["metadata"]["name"] for each in found] for found in policies] == [["theirs"]] * 2
    )


def add_installation(cluster, name, kubeconfig="", cluster_id=""):
    ref = Ref("gatewright.dev/v1alpha1", "Installation", None, name)
    marks = {"finalizers": ["gatewright.dev/uninstall"], "annotations": {"gatewright.dev/cluster-id": cluster_id}}
    cluster.create(body(ref, marks, spec={"kubeconfigSecretRef": {"name": name}} if kubeconfig else {}))
    if kubeconfig:
        cluster.apply(body(Ref("v1", "Secret", SECRETS, name), stringData={"kubeconfig": kubeconfig}))
    return ref


def deploy_rights(cluster, objects):
    cluster.install_crds("installation")
    cluster.make_namespace(NAMESPACE)
    cluster.make_namespace(SECRETS)
    for obj in objects:
        if obj["metadata"]["name"] == "gatewright-kubeconfigs":
            cluster.apply(obj)


def test_an_uninstall_frees_what_is_ours_once_the_installer_is_gone(cluster, default, tmp_path):
    deploy_rights(cluster, default)
    occupy(cluster)
    apply_fleet(cluster)
    local, pod = add_installation(cluster, "kubernetes"), add_pod(cluster, "installer")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        nowhere = cluster.kubeconfig().read_text().replace(f":{cluster.port}", f":{closed.getsockname()[1]}")
        edge = add_installation(cluster, "edge", nowhere, "1")
        cluster.apply(body(PASSWORDS))

        deployment = cluster.create(by_name(default, "Deployment")["gatewright-installer"])
        assert "still deployed" in run_job(cluster, default, "remove", tmp_path)
        cluster.delete("apps/v1", "Deployment", NAMESPACE, deployment["metadata"]["name"])
        job = start_job(cluster, default, "remove", tmp_path)
        stays(lambda: FINALIZER in cluster.get(*class_ref())["metadata"]["finalizers"], seconds=2)
        cluster.delete(*pod)
        said = finish(job)

    assert is_freed(cluster)
    assert find_condition(cluster.get(*SHOPS), "Ready")["reason"] == "GatewrightRemoved"
    assert [cluster.get(*each)["metadata"].get("finalizers") for each in (local, edge)] == [None, None]
    for text in (said, find_condition(cluster.get(*edge), "Ready")["message"]):
        assert "Cluster edge was not freed" in text and "gatewright leave" in text
    assert cluster.get(*PASSWORDS) is None and cluster.get("v1", "Secret", SECRETS, "edge")
    assert cluster.list("rbac.authorization.k8s.io/v1", "RoleBinding", SECRETS) == []


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"controller_name": "example.com/second"}], ids=["same", "other"])
def test_an_uninstall_takes_nothing_that_a_second_gatewright_uses(cluster, default, tmp_path, settings):
    deploy_rights(cluster, default)
    occupy(cluster)
    local = add_installation(cluster, "kubernetes")
    cluster.create(by_name(render({"settings": settings}, namespace="default"), "ConfigMap")["gatewright-config"])
    run_job(cluster, default, "remove", tmp_path)
    assert (FINALIZER in cluster.get(*class_ref())["metadata"]["finalizers"]) == (not settings)
    assert cluster.get(*local)["metadata"]["finalizers"]
    assert cluster.get(ADMISSION, "ValidatingAdmissionPolicy", None, "ours")


@pytest.mark.slow
def test_an_uninstall_lets_no_class_go_from_under_its_gateways(cluster, default, tmp_path):
    deploy_rights(cluster, default)
    claim = {"gatewright.dev/served-by": json.dumps({"namespace": NAMESPACE, "bus": "1"})}
    for name in ("used", "idle"):
        cluster.make_class(name)
        cluster.patch(*class_ref(name), {"metadata": {"finalizers": [FINALIZER], "annotations": claim}})
        cluster.delete(*class_ref(name))
    make_gateway(cluster, "shop", "used")
    assert "would stop serving: apps/shop" in run_job(cluster, default, "remove", tmp_path)
    assert cluster.get(*class_ref("idle")) is None
    assert "annotations" not in cluster.get(*class_ref("used"))["metadata"]


@pytest.mark.slow
def test_leaving_takes_nothing_off_a_cluster_that_is_served_from_elsewhere(cluster, mesh):
    occupy(cluster)
    claim = json.dumps({"namespace": NAMESPACE, "management": "another", "bus": "1"})
    before = cluster.patch(*class_ref(), {"metadata": {"annotations": {"gatewright.dev/served-by": claim}}})
    assert "left as it is" in mesh.run("leave").stdout
    assert cluster.get(*class_ref()) == before


@pytest.mark.slow
def test_a_hosted_cluster_is_freed_too_unless_its_kubeconfig_leads_elsewhere(cluster, new_cluster, default, mesh):
    edge = new_cluster()
    deploy_rights(cluster, default)
    occupy(edge)
    hosted = add_installation(cluster, "edge", edge.kubeconfig("all").read_text(), "another")
    assert "leads to another cluster" in run_job(cluster, default, "remove", mesh.folder)
    assert FINALIZER in edge.get(*class_ref())["metadata"]["finalizers"]
    assert mesh.run("leave").returncode == 3

    cluster_id = edge.get("v1", "Namespace", None, "kube-system")["metadata"]["uid"]
    cluster.patch(*hosted, {"metadata": {"annotations": {"gatewright.dev/cluster-id": cluster_id}}})
    config = cluster.create(by_name(default, "ConfigMap")["gatewright-config"])
    assert "still deployed" in mesh.run("leave").stderr
    cluster.delete("v1", "ConfigMap", NAMESPACE, config["metadata"]["name"])
    done = mesh.run("leave")
    assert done.returncode == 0 and is_freed(edge), done
    assert "not freed" not in json.dumps(cluster.get(*hosted)["status"])


@pytest.mark.slow
def test_after_an_uninstall_istiod_stays_and_a_later_install_carries_on(cluster, default, mesh):
    deploy_rights(cluster, default)
    process = install(cluster, mesh)
    istiod = cluster.get(*ISTIOD)["metadata"]
    process.stop()
    run_job(cluster, default, "remove", mesh.folder)
    assert "finalizers" not in cluster.get(*class_ref())["metadata"]
    mesh.serve()
    cluster.wait_condition("ControllerReady")
    wait_for(lambda: FINALIZER in cluster.get(*class_ref())["metadata"].get("finalizers", ()))
    assert [cluster.get(*ISTIOD)["metadata"][key] for key in ("uid", "generation")] == [istiod["uid"], 1]


@pytest.mark.parametrize("version", ["banana", 1.30, "1.30", "v1.30.x", "latest"])
def test_a_wrong_istio_version_is_refused_with_the_allowed_forms(version):
    said = template({"settings": {"istio_version": version}}).stderr
    assert "istio_version" in said and "such as v1.30.3, or an alias such as v1.30-latest" in said
