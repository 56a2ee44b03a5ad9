"""The chart's life on a real node, from install to removal. The tests are steps, and run in order."""

import json
import time
import urllib.request

import pytest

from gatewright.model.rights import RIGHTS
from gatewright.sandbox.crds import install_crds
from gatewright.sandbox.services import clean_environment, gatewright_command
from tests.deployment import images
from tests.deployment.chart import CHART, NAMESPACE
from tests.deployment.node import Node
from tests.deployment.shell import run, until
from tests.deployment.supplies import ROOT
from tests.rig import ISTIOD, class_ref, crds, find_condition

ACCOUNTS = f"system:serviceaccount:{NAMESPACE}:"
WRITES = ("create", "update", "patch", "delete", "deletecollection")
PILOT = "localhost/istio/pilot:1.30.3"


class Release:
    def __init__(self, node, image, nats_image):
        self.node, self.api = node, node.api
        self._values = {
            "image": dict(zip(("repository", "tag"), image.split(":"), strict=True)),
            "nats": {"image": dict(zip(("repository", "tag"), nats_image.split(":"), strict=True))},
            # A busy machine can starve a lease holder for longer than the default term.
            "settings": {"hub": "localhost/istio", "lease_seconds": 15},
        }

    def helm(self, *arguments, **options):
        return self.node.helm("--namespace", NAMESPACE, *arguments, **options)

    def deploy(self, *settings):
        flags = ["--install", "--wait", "--timeout=7m", "--values=-", *(f"--set={item}" for item in settings)]
        self.helm("upgrade", "gatewright", CHART, *flags, stdin=json.dumps(self._values))
        until("old pods to go", lambda: not any("deletionTimestamp" in pod["metadata"] for pod in self.pods()))
        until("every pod to be ready", lambda: all(map(is_ready, self.pods())))

    def pods(self, component="!=test"):
        return self.api.list("v1", "Pod", NAMESPACE, labels=f"app.kubernetes.io/component{component}")

    def metrics(self, pod):
        return self.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods/{pod}:8080/proxy/metrics").decode()

    def calls(self, since=0):
        return [call for call in self.node.audit()[since:] if call["user"].get("username", "").startswith(ACCOUNTS)]

    def secrets(self):
        return {
            secret["metadata"]["name"]: secret["data"]
            for secret in self.api.list("v1", "Secret", NAMESPACE, labels="app.kubernetes.io/component=nats")
        }

    def wait_ready(self):
        until(
            "ControllerReady",
            lambda: find_condition(self.api.get(*class_ref()), "ControllerReady").get("status") == "True",
        )

    def check_repairs(self):
        """The whole chain works: a watcher, the bus and the installer."""
        service = ("v1", "Service", ISTIOD.namespace, ISTIOD.name)
        deleted = self.api.get(*service)["metadata"]["uid"]
        self.api.delete(*service)
        until("a repair", lambda: (found := self.api.get(*service)) and found["metadata"]["uid"] != deleted)

    def istiod_pods(self):
        return {pod["metadata"]["uid"] for pod in self.api.list("v1", "Pod", ISTIOD.namespace) if is_ready(pod)}


def is_write(call):
    return call["verb"] in WRITES and not call["requestURI"].endswith("reviews")


def is_ready(pod):
    return find_condition(pod, "Ready").get("status") == "True"


@pytest.fixture(scope="module")
def release(scratch, image, server_images):
    node = Node(scratch / "node")
    try:
        node.start()
        node.load(image, server_images["NATS_IMAGE"], images.istiod_stand_in(PILOT))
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
        print(release.node.kubectl("get", "pods", "--all-namespaces"))
        print(release.node.kubectl("events", "--all-namespaces", "--types=Warning")[-5000:])
        print(release.node.kubectl("get", "gatewayclasses", "-o", "yaml"))
        flags = ["--selector=app.kubernetes.io/name=gatewright", "--prefix", "--tail=25"]
        print(release.node.kubectl("logs", "--namespace", NAMESPACE, *flags, check=False).stdout)


def test_wrong_values_install_nothing(release):
    done = release.helm("install", "gatewright", CHART, "--set=settings.mode=both", check=False)
    assert done.returncode != 0 and "mode" in done.stderr and "olm" in done.stderr
    assert release.api.list("apps/v1", "Deployment", NAMESPACE) == []


def test_every_pod_becomes_ready_without_a_restart_and_helm_test_passes(release):
    release.deploy()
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
    env = clean_environment() | {"KUBECONFIG": str(release.node.kubeconfig)}
    assert "openshift-default" in run(*gatewright_command(), "status", "-o", "json", env=env)
    assert "Repaired" in run(*gatewright_command(), "history", "-o", "json", env=env)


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


def test_an_upgrade_to_three_nats_servers_keeps_the_credentials_and_replicates_the_streams(release):
    secrets, istiod = release.secrets(), release.istiod_pods()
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
    assert release.istiod_pods() == istiod


def test_evicting_a_nats_server_is_allowed_and_survived(release):
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "gatewright-nats-0"}}
    path = f"/api/v1/namespaces/{NAMESPACE}/pods/gatewright-nats-0/eviction"
    release.node.kubectl("create", "--raw", path, "-f", "-", stdin=json.dumps(eviction))
    release.check_repairs()


def test_uninstalling_leaves_istiod_running(release):
    istiod = release.istiod_pods()
    version = json.loads(release.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods?limit=1"))["metadata"]
    release.helm("uninstall", "gatewright", "--wait")
    until("the pods to go", lambda: not release.pods())

    since = f"watch=true&timeoutSeconds=1&resourceVersion={version['resourceVersion']}"
    events = map(json.loads, release.api.request("GET", f"/api/v1/namespaces/{NAMESPACE}/pods?{since}").splitlines())
    ends = {
        pod["metadata"]["name"]: pod["status"]["containerStatuses"][0]["state"].get("terminated", {}).get("exitCode")
        for pod in (event["object"] for event in events if event["type"] == "DELETED")
        if "gatewright.dev/bus-client" in pod["metadata"]["labels"]
    }
    assert set(ends.values()) == {0}, f"a service did not stop cleanly on SIGTERM: {ends}"
    assert release.api.get("v1", "Namespace", None, ISTIOD.namespace)["status"]["phase"] == "Active"
    assert release.istiod_pods() == istiod != set()


def test_a_compact_install_takes_over_without_restarting_istiod(release):
    istiod = release.istiod_pods()
    release.deploy("compact=true")
    assert len(release.pods()) == 2
    release.helm("test", "gatewright")
    release.check_repairs()
    assert release.istiod_pods() == istiod


def test_deleting_the_class_removes_istiod(release):
    release.node.kubectl("delete", "-f", ROOT / "deploy/sample-class.yaml", "--timeout=240s")
    until("istiod to go", lambda: release.api.get(*ISTIOD) is None and not release.istiod_pods())


def test_no_service_was_ever_refused_and_only_two_ever_wrote(release):
    calls = release.calls()
    refused = {
        (call["user"]["username"], call["verb"], call["requestURI"])
        for call in calls
        if call["responseStatus"]["code"] == 403
    }
    assert refused == set()
    writers = {call["user"]["username"].removeprefix(ACCOUNTS) for call in calls if is_write(call)}
    assert writers == {"gatewright-installer", "gatewright-status", "gatewright-all"}
