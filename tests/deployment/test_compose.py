"""The Compose stack, used as its header says."""

import json
import re
import urllib.parse
import urllib.request

import pytest
import yaml

from gatewright.model.registry.rights import RIGHTS
from tests.deployment import images
from tests.deployment.chart import CHART
from tests.deployment.shell import run, until
from tests.deployment.supplies import ROOT, program
from tests.rig import ISTIOD
from tests.rig.containers import IMAGES

PILOTS = [f"docker.io/istio/pilot:{version}" for version in ("1.30.3", "1.31.0")]


class Stack:
    def __init__(self, folder, variables):
        self.kubeconfig = folder / "kubeconfig"
        self._variables = variables | {"KUBECONFIG_DIR": str(folder)}

    def compose(self, *arguments, **options):
        return run(program("docker-compose"), *arguments, env=self._variables, cwd=ROOT, **options)

    def up(self, *services):
        done = self.compose("up", "--no-build", "--wait", "--wait-timeout=400", *services, check=False)
        assert done.returncode == 0, done.stderr[-2000:] + self.compose("logs", "--tail=15")

    def kubectl(self, *arguments):
        return run(program("kubectl"), "--kubeconfig", self.kubeconfig, *arguments)

    def istiod(self):
        return json.loads(self.kubectl("get", "deployment", ISTIOD.name, "-n", ISTIOD.namespace, "-o", "json"))

    def wait_installed(self):
        self.kubectl("wait", "gatewayclass/openshift-default", "--for=condition=ControllerReady", "--timeout=240s")


@pytest.fixture(scope="module")
def stack(scratch, image, server_images):
    (scratch / "compose").mkdir()
    local = {"GATEWRIGHT_IMAGE": image, "PROMETHEUS_IMAGE": images.server("prometheus")}
    made = Stack(scratch / "compose", server_images | local)
    try:
        made.up()
        made.kubectl("apply", "-f", ROOT / "deploy/sample-class.yaml")
        made.wait_installed()
        yield made
    finally:
        print(made.compose("logs", "--tail=30", *RIGHTS))  # shown when a test has failed
        made.compose("--profile=observability", "down", "--volumes", "--timeout=1")


def fetch(url, token=None):
    request = urllib.request.Request(url, headers={"Authorization": f"Bearer {token}"} if token else {})
    with urllib.request.urlopen(request, timeout=30) as response:
        return json.load(response)


def prometheus(path, **query):
    return fetch(f"http://127.0.0.1:9090/api/v1/{path}?{urllib.parse.urlencode(query)}")["data"]


def test_up_and_one_apply_give_an_install_with_every_service_healthy(stack):
    health = dict(line.split(":") for line in stack.compose("ps", "--format={{.Service}}:{{.Health}}").split())
    assert {name for name, state in health.items() if state == "healthy"} == {*RIGHTS, "nats", "etcd", "cluster"}
    assert stack.istiod()["spec"]["template"]["spec"]["containers"][0]["image"] in PILOTS


def test_the_console_answers_the_holder_of_the_kubeconfig_only(stack):
    token = yaml.safe_load(stack.kubeconfig.read_text())["users"][0]["user"]["token"]
    url = "http://127.0.0.1:8080/api/v1/clusters"
    assert [item["name"] for item in fetch(url, token)["items"]] == ["kubernetes"]
    with pytest.raises(OSError, match="401"):
        fetch(url)


def test_the_observability_file_turns_on_both_viewers_and_the_export_of_traces(stack):
    flags = ["--env-file=deploy/compose/observability.env", "config", "--format=json"]
    services = json.loads(stack.compose(*flags))["services"]
    assert {"jaeger", "prometheus"} <= services.keys()
    assert {services[name]["environment"]["OTEL_EXPORTER_OTLP_ENDPOINT"] for name in RIGHTS} == {"http://jaeger:4318"}


def test_the_test_rig_looks_for_the_images_that_compose_pulls():
    text = (ROOT / "docker-compose.yml").read_text()
    assert all(f"${{{variable}:-{default}}}" in text for variable, default in IMAGES.values())


def test_prometheus_scrapes_every_service_and_has_every_metric_of_the_alerts_and_the_dashboard(stack):
    stack.up("prometheus")
    # A repair, so that its counter has a series.
    stack.kubectl("delete", "service", ISTIOD.name, "-n", ISTIOD.namespace)
    until("every target", lambda: len(prometheus("query", query="up == 1")["result"]) == len(RIGHTS))

    rules = prometheus("rules")["groups"][0]["rules"]
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [rule["query"] for rule in rules] + [panel["targets"][0]["expr"] for panel in panels]
    used = set(re.findall(r"(?:gatewright|process)_\w+", " ".join(queries)))
    used -= {"gatewright_task_failures_total", "gatewright_gateway_problem"}  # have no series while all is well
    used -= {"gatewright_fleet_ready", "gatewright_credentials_expiring"}  # nor without a Fleet or a hosted cluster
    until(f"series of {used}", lambda: used <= set(prometheus("label/__name__/values")), timeout=90)
    for query in queries:
        prometheus("query", query=query.replace("$__rate_interval", "1m").replace("$cluster", ".*"))

    def alerting():
        return [rule["name"] for rule in rules if prometheus("query", query=rule["query"])["result"]]

    until("no alert to hold", lambda: set(alerting()) <= {"GatewrightBusLagging"})  # this machine may be that slow
    stack.compose("stop", "installer")
    until(
        "the alerts for a missing installer", lambda: {"GatewrightDown", "GatewrightServiceNotReady"} <= set(alerting())
    )


def test_the_install_outlives_down_and_up(stack):
    before = stack.istiod()["metadata"]
    stack.compose("--profile=observability", "down", "--timeout=5")
    stack.up()
    stack.wait_installed()
    after = stack.istiod()["metadata"]
    assert (after["uid"], after["generation"]) == (before["uid"], before["generation"])
