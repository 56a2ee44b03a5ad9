"""The chart's life on a real node, from install to removal. The tests are steps, and run in order."""

import json
import time
import urllib.request

import pytest

from gatewright.model.registry.rights import RIGHTS
from gatewright.sandbox.crds import install_crds
from tests.deployment import images
from tests.deployment.chart import CHART, NAMESPACE
from tests.deployment.node import ADDRESS, Node
from tests.deployment.release import ACCOUNTS, PILOTS, WRITES, Release, is_ready, is_write
from tests.deployment.shell import until
from tests.deployment.supplies import ROOT
from tests.rig import FINALIZER, ISTIOD, Ref, class_ref, commits, crds, find_condition

SECRETS = "gatewright-secrets"
EDGE = Ref("gatewright.dev/v1alpha1", "Installation", None, "edge")


@pytest.fixture(scope="module")
def release(scratch, image, server_images):
    node = Node(scratch / "node")
    try:
        node.start()
        node.load(image, server_images["NATS_IMAGE"], *map(images.istiod_stand_in, PILOTS))
        install_crds(node.api, crds.load("gateway-api"))
        node.kubectl("create", "namespace", NAMESPACE)
        node.kubectl("label", "namespace", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
        yield Release(node, image, server_images["NATS_IMAGE"])
    finally:
        node.stop()


@pytest.fixture(scope="module")
def failed_steps():
    return []


@pytest.fixture(autouse=True)
def step(request, release, failed_steps):
    """Ends the story at the first failure, and shows the cluster as it was then."""
    if failed_steps:
        pytest.skip(f"{failed_steps[0]} failed")
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        failed_steps.append(request.node.name)
        release.show()


def test_wrong_values_install_nothing(release):
    done = release.helm("install", "gatewright", CHART, "--set=settings.mode=both", check=False)
    assert done.returncode != 0 and "mode" in done.stderr and "olm" in done.stderr
    assert release.api.list("apps/v1", "Deployment", NAMESPACE) == []


def test_a_volume_that_nothing_would_provide_is_refused_at_once(release):
    done = release.upgrade("nats.persistence.enabled=true", check=False)
    assert done.returncode != 0 and "the cluster has no default StorageClass" in done.stdout + done.stderr
    assert release.api.list("apps/v1", "StatefulSet", NAMESPACE) == []
    release.helm("uninstall", "gatewright")


def test_every_pod_becomes_ready_without_a_restart_and_helm_test_passes(release):
    release.node.add_storage(3)
    assert "NO VOLUME" not in release.deploy()
    pods = release.pods()
    assert sorted(pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods) == sorted([*RIGHTS, "nats"])
    assert {pod["status"]["containerStatuses"][0]["restartCount"] for pod in pods} == {0}
    assert release.helm("test", "gatewright", "--logs").count("is ready") == len(RIGHTS)


def test_a_class_gets_a_running_istiod(release):
    release.node.kubectl("apply", "-f", ROOT / "deploy/sample-class.yaml")
    release.wait_ready()
    assert len(release.istiod_pods()) == 1
    release.check_repairs()


def test_the_commands_find_the_console_through_a_port_forward(release):
    assert "openshift-default" in release.gatewright("status", "-o", "json")
    assert "Repaired" in release.gatewright("history", "-o", "json")


def test_a_replaced_nats_pod_keeps_the_history(release):
    before = release.history()
    release.node.kubectl("delete", "pod", "gatewright-nats-0", "--namespace", NAMESPACE)
    release.check_repairs()
    assert_history_goes_on(release, before)


def assert_history_goes_on(release, before):
    after = until("a new entry", lambda: (found := release.history()) and found[-1] != before[-1] and found)
    assert after[: len(before)] == before
    assert "HistoryGap" not in [reason for _, reason, _ in after]


def test_the_console_admits_a_token_only_with_the_viewer_role(release):
    kubectl = release.node.kubectl
    address = release.api.get("v1", "Service", NAMESPACE, "gatewright-console")["spec"]["clusterIP"]
    kubectl("create", "serviceaccount", "viewer")
    login = {"Authorization": "Bearer " + kubectl("create", "token", "viewer").strip()}
    request = urllib.request.Request(f"http://{address}:8080/api/v1/clusters", headers=login)
    with pytest.raises(OSError, match="403"):
        urllib.request.urlopen(request)
    kubectl(
        "create",
        "clusterrolebinding",
        "viewer",
        "--clusterrole=gatewright-console-viewer",
        "--serviceaccount=default:viewer",
    )
    assert until("the console to admit it", lambda: json.load(urllib.request.urlopen(request)))["items"]


def test_a_replaced_installer_writes_nothing(release):
    def quiet_mark():
        mark = len(release.node.audit())
        time.sleep(3)
        return not [call for call in release.calls(mark) if call["verb"] in WRITES] and mark

    mark = until("the services to fall quiet", quiet_mark)
    (old,) = release.pods("=installer")
    release.node.kubectl("delete", "pod", old["metadata"]["name"], "--namespace", NAMESPACE)
    (new,) = until("a new installer", lambda: [pod for pod in release.pods("=installer") if is_ready(pod)])
    until("its first pass", lambda: "gatewright_pass_seconds_count" in release.metrics(new["metadata"]["name"]))
    until("the services to fall quiet", quiet_mark)

    calls = [call for call in release.calls(mark) if call["user"]["username"].endswith("installer")]
    assert any(call.get("objectRef", {}).get("name") == ISTIOD.name for call in calls), "it never looked at istiod"
    assert [call["requestURI"] for call in calls if call["verb"] in WRITES] == []


def test_an_upgrade_to_three_nats_servers_keeps_the_credentials_and_the_history_and_replicates(release):
    secrets, istiod, history = release.secrets(), release.istiod_pods(), release.history()
    release.deploy("nats.replicas=3", "services.installer.replicas=2")
    assert len(secrets) == 2 and release.secrets() == secrets

    def replicated():
        path = f"/api/v1/namespaces/{NAMESPACE}/pods/gatewright-nats-0:8222/proxy/jsz?streams=true&config=true"
        accounts = json.loads(release.api.request("GET", path)).get("account_details", [])
        return [
            stream["config"]["num_replicas"] for account in accounts for stream in account.get("stream_detail", [])
        ] == [3] * 4

    until("every stream to have three copies", replicated)
    release.check_repairs()
    assert_history_goes_on(release, history)
    assert release.istiod_pods() == istiod


def test_evicting_a_nats_server_is_allowed_and_survived(release):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "gatewright-nats-0"}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/gatewright-nats-0/eviction"
    release.node.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))
    release.check_repairs()


def add_unreachable_cluster(release):
    """An Installation as the installer has left it, for a cluster that no longer answers."""
    gone = {"clusters": [{"name": "c", "cluster": {"server": f"https://{ADDRESS}:1"}}], "current-context": "c"}
    gone |= {"users": [{"name": "c", "user": {"token": "t"}}]}
    gone |= {"contexts": [{"name": "c", "context": {"cluster": "c", "user": "c"}}]}
    literal = f"--from-literal=kubeconfig={json.dumps(gone)}"
    release.node.kubectl("create", "secret", "generic", "edge", "--namespace", SECRETS, literal)
    edge = {"apiVersion": EDGE.api_version, "kind": EDGE.kind, "spec": {"kubeconfigSecretRef": {"name": "edge"}}}
    marks = {"finalizers": ["gatewright.dev/uninstall"], "annotations": {"gatewright.dev/cluster-id": "1"}}
    release.api.create(edge | {"metadata": {"name": EDGE.name, **marks}})


def test_uninstalling_frees_classes_and_installations_and_leaves_istiod_running(release):
    add_unreachable_cluster(release)
    assert FINALIZER in release.api.get(*class_ref())["metadata"]["finalizers"]
    istiod = release.istiod_pods()
    version = json.loads(release.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods?limit=1"))["metadata"]
    done = release.helm("uninstall", "gatewright", check=False)
    assert done.returncode == 0 and "Cluster edge was not freed" in done.stdout + done.stderr, done
    until("the pods to go", lambda: not release.api.list("v1", "Pod", NAMESPACE))

    assert [release.api.get(*each)["metadata"].get("finalizers") for each in (class_ref(), EDGE)] == [None, None]
    assert find_condition(release.api.get(*class_ref()), "ControllerReady") == {}
    assert "Cluster edge was not freed" in find_condition(release.api.get(*EDGE), "Ready")["message"]
    release.node.kubectl("delete", "installation", "edge", "--timeout=30s")
    assert release.api.get("v1", "Secret", SECRETS, "edge")
    kinds = "secrets,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings,networkpolicies,jobs"
    assert release.node.kubectl("get", kinds, "-A", "--selector=app.kubernetes.io/name=gatewright", "-o=name") == ""

    since = f"watch=true&timeoutSeconds=1&resourceVersion={version['resourceVersion']}"
    events = map(json.loads, release.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods?{since}").splitlines())
    ends = {
        pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["state"].get("terminated", {}).get("exitCode")
        for pod in (event["object"] for event in events if event["type"] == "DELETED")
        if pod["metadata"]["labels"].get("gatewright.dev/bus-client") == "true"
    }
    assert set(ends.values()) == {0}, f"a service did not stop cleanly on SIGTERM: {ends}"
    assert release.api.get("v1", "Namespace", None, ISTIOD.namespace)["status"]["phase"] == "Active"
    assert release.istiod_pods() == istiod != set()


def test_a_compact_install_takes_over_without_restarting_istiod(release):
    istiod = release.istiod_pods()
    release.deploy("compact=true")
    assert len(release.pods()) == 2
    assert "Installed" in [reason for _, reason, _ in release.history()]
    release.helm("test", "gatewright")
    release.check_repairs()
    assert release.istiod_pods() == istiod


def test_deleting_the_class_removes_istiod(release):
    release.node.kubectl("delete", "-f", ROOT / "deploy/sample-class.yaml", "--timeout=240s")
    until("istiod to go", lambda: release.api.get(*ISTIOD) is None and not release.istiod_pods())


def test_no_service_was_ever_refused_and_only_two_and_the_jobs_ever_wrote(release):
    assert release.refused_calls() == set()
    writers = {call["user"]["username"].removeprefix(ACCOUNTS) for call in release.calls() if is_write(call)}
    assert writers == {f"gatewright-{name}" for name in ("installer", "status", "all", "prepare", "restore", "remove")}


def test_an_upgrade_from_the_released_chart_keeps_credentials_and_history(release, scratch, build_arguments):
    release.helm("uninstall", "gatewright", "--wait")
    release.node.kubectl("delete", "persistentvolumeclaims", "--all", "--namespace", NAMESPACE)
    release.node.kubectl("delete", "storageclass", "local")
    source, image = commits.checkout(commits.RELEASED, scratch), "localhost/gatewright:released"
    images.build_gatewright(image, build_arguments, source)
    release.node.load(image)
    old = Release(release.node, image, images.server("nats-server"), source / "helm" / "gatewright")
    old.deploy("compact=true")
    release.node.kubectl("apply", "-f", ROOT / "deploy/sample-class.yaml")
    old.wait_ready()
    old.check_repairs()
    secrets = old.secrets()
    history = until("the repair's entry", lambda: (found := old.history()) and found[-1][1] == "Repaired" and found)

    assert "NO VOLUME" in release.deploy("compact=true")
    release.check_repairs()
    assert_history_goes_on(release, history)
    now = release.secrets()
    assert now["gatewright-nats-passwords"].pop("fleet")
    assert len(secrets) == 2 and now == secrets


def test_once_there_is_a_storage_class_an_upgrade_moves_the_history_to_a_volume(release):
    secrets, history = release.secrets(), release.history()
    release.node.add_storage(1)
    release.deploy("compact=true")
    assert "kind: Secret" not in release.helm("get", "manifest", "gatewright")
    release.node.kubectl("delete", "pod", "gatewright-nats-0", "--namespace", NAMESPACE)
    release.check_repairs()
    assert_history_goes_on(release, history)
    assert release.secrets() == secrets


def test_deleted_credentials_are_made_anew_and_no_pod_is_locked_out(release):
    secrets, history = release.secrets(), release.history()
    release.node.kubectl("delete", "secrets", *secrets, "--namespace", NAMESPACE)
    release.deploy("compact=true")
    release.check_repairs()
    assert_history_goes_on(release, history)
    assert [release.secrets()[name] == data for name, data in secrets.items()] == [False, False]


def test_without_a_volume_a_replaced_nats_pod_leaves_a_marked_gap(release):
    release.deploy("compact=true", "nats.persistence.enabled=false")
    release.node.kubectl("delete", "pods", "--all", "--namespace", NAMESPACE)
    [(_, reason, message), *_] = until("the mark", release.history)
    assert reason == "HistoryGap" and "are lost: NATS started with an empty store" in message
