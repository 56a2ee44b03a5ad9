"""What watchers promise, seen on the bus and at their HTTP ports."""

import base64
import re

import orjson
import pytest

from gatewright.model.registry.kinds import BY_KEY
from gatewright.sandbox.ports import free_port
from tests.rig import GATEWAY_API, OPERAND_NAMESPACE, RELEASE, class_ref, stays, wait_for
from tests.rig.proxy import ApiProxy, Proxy

OURS = {"app.kubernetes.io/instance": RELEASE}
READ_ALL = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}


class Published:
    """The state stream, read as any consumer could."""

    def __init__(self, bus):
        self._bus = bus

    def objects(self, kind):
        """Those of the list that the marker names. What an earlier watcher published no longer counts."""
        epoch = self.status(kind).get("epoch")
        changes = (message.json()["data"] for message in self._bus.messages(f"gatewright.state.*.kubernetes.{kind}.>"))
        return {change["name"]: change["object"] for change in changes if change["object"] and change["epoch"] == epoch}

    def status(self, kind):
        markers = self._bus.messages(f"gatewright.state.{BY_KEY[kind].watcher}.kubernetes._marker")
        return markers[0].json()["data"]["kinds"][kind] if markers else {}

    def wait_state(self, kind, state):
        wait_for(lambda: self.status(kind)["state"] == state, explain=lambda: self.status(kind))
        return self.status(kind)

    def wait_names(self, kind, *names):
        what = f"{kind} to be exactly {names}"
        wait_for(lambda: self.objects(kind).keys() == set(names), what, explain=lambda: list(self.objects(kind)))

    def everything(self):
        return b"\n".join(b"%a %a %b" % (m.subject, m.headers, m.data) for m in self._bus.messages())


@pytest.fixture(scope="module")
def cluster(module_cluster):
    module_cluster.make_namespace(OPERAND_NAMESPACE)
    module_cluster.make_namespace("gatewright-system")
    return module_cluster


@pytest.fixture(scope="module")
def published(module_bus):
    return Published(module_bus)


@pytest.fixture(scope="module")
def steady(cluster, module_mesh):
    """Two watchers that run through the whole file."""
    return module_mesh.serve_each(["watcher-platform", "watcher-operands"], page_size=3)


@pytest.fixture
def proxy(cluster):
    with ApiProxy(cluster) as started:
        yield started


@pytest.fixture
def start(cluster, module_mesh, proxy):
    """Starts a gateways watcher behind the proxy, for one test."""
    started = []

    def serve(user="watcher-gateways", credentials=None, **options):
        kubeconfig = proxy.kubeconfig(user, credentials=credentials)
        started.append(module_mesh.serve("watcher-gateways", env={"KUBECONFIG": kubeconfig}, **options))
        return started[-1]

    yield serve
    for watcher in started:
        watcher.stop()
    for found in cluster.list(GATEWAY_API, "GatewayClass"):
        cluster.delete(*class_ref(found["metadata"]["name"]))


def core(kind, name, namespace=OPERAND_NAMESPACE, labels=None, **rest):
    metadata = {"name": name, "namespace": namespace, "labels": labels or {}}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **rest}


def test_lists_come_in_pages_and_crds_travel_as_metadata(cluster, steady, published):
    names = [crd["metadata"]["name"] for crd in cluster.list("apiextensions.k8s.io/v1", "CustomResourceDefinition")]
    published.wait_names("crd", *names)

    calls = cluster.audit.calls(user="watcher-platform")
    lists = [call.uri for call in calls if call.verb == "list" and call.resource == "customresourcedefinitions"]
    assert all("limit=3" in uri for uri in lists)
    assert any("continue=" in uri for uri in lists)
    assert all(crd.keys() == {"apiVersion", "kind", "metadata"} for crd in published.objects("crd").values())
    assert published.wait_state("crd", "synced")["count"] == len(names)


def test_only_our_own_operands_are_published_and_one_that_loses_its_label_looks_deleted(cluster, steady, published):
    cluster.apply(core("ConfigMap", "unlabelled"))
    cluster.apply(core("ConfigMap", "another-release", labels={"app.kubernetes.io/instance": "other"}))
    cluster.apply(core("ConfigMap", "elsewhere", "default", OURS))
    cluster.client("other").apply(core("ConfigMap", "ours", labels=OURS, data={"mesh": "a long text"}))
    published.wait_names("operand-configmap", "ours")
    assert "data" not in published.objects("operand-configmap")["ours"]

    cluster.patch("v1", "ConfigMap", OPERAND_NAMESPACE, "ours", {"metadata": {"labels": None}})
    published.wait_names("operand-configmap")


def test_an_event_names_its_cluster_schema_cause_and_writer(cluster, steady, published, module_bus):
    cluster.client("other").apply(core("ServiceAccount", "traced", labels=OURS))
    published.wait_names("operand-serviceaccount", "traced")

    event = module_bus.messages("gatewright.state.*.*.operand-serviceaccount.>")[0].json()
    assert (event["specversion"], event["cluster"], event["schemaversion"]) == ("1.0", "kubernetes", 1)
    assert (event["cause"], event["data"]["writer"]) == ("ServiceAccount traced was added", "other")
    assert re.fullmatch(r"00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}", event["traceparent"])


def test_a_kind_comes_and_goes_with_its_crd_and_a_proxy_password_stays_off_the_bus(cluster, steady, published):
    address = ("config.openshift.io/v1", "Proxy", None, "cluster")
    url = "http://user:hunter2@proxy.example.com:3128"
    published.wait_state("proxy", "absent")

    for _ in range(2):
        cluster.install_crds("openshift")
        proxy = {"apiVersion": address[0], "kind": "Proxy", "metadata": {"name": "cluster"}, "spec": {"httpProxy": url}}
        cluster.kubectl("apply", "-f", "-", stdin=orjson.dumps(proxy).decode())  # copies it into an annotation
        published.wait_names("proxy", "cluster")
        before = published.objects("proxy")["cluster"]["digest"]
        cluster.set_status(*address, {"httpProxy": url})
        wait_for(lambda before=before: published.objects("proxy")["cluster"]["digest"] != before)
        assert b"hunter2" not in published.everything()

        cluster.remove_crds("proxies.config.openshift.io")
        assert published.wait_state("proxy", "absent")["count"] == 0
        published.wait_names("proxy")

    assert steady["watcher-platform"].ready
    assert "hunter2" not in steady["watcher-platform"].output()


def test_no_secret_data_goes_on_the_bus(cluster, steady, published):
    secrets = {
        "operand-secret": core("Secret", "pull", labels=OURS),
        "helm-record": core("Secret", "record", labels={"owner": "helm", "name": RELEASE}),
        "source-secret": core("Secret", "kubeconfig", "gatewright-system"),
    }
    for kind, secret in secrets.items():
        cluster.kubectl("apply", "-f", "-", stdin=orjson.dumps(secret | {"stringData": {"k": "open-sesame"}}).decode())
        published.wait_names(kind, secret["metadata"]["name"])

    everything = published.everything()
    assert b"open-sesame" not in everything
    assert base64.b64encode(b"open-sesame") not in everything


def test_garbage_on_the_bus_is_counted_and_work_goes_on(cluster, steady, published, module_bus):
    watcher = steady["watcher-operands"]
    before = watcher.metric("gatewright_bus_garbage_total")
    garbage = (b"", b"\xff\x00not json", b"[]", b'{"data": 1}', b"[" * 100_000)
    for body in garbage:
        module_bus.publish("gatewright.resync.operands.kubernetes", body)
    wait_for(lambda: watcher.metric("gatewright_bus_garbage_total") == before + len(garbage))
    for subject in (
        "gatewright.state.platform.kubernetes.installation._.junk",
        "gatewright.state.platform.kubernetes.installation",
        "gatewright.state.platform.kubernetes._marker",
        "$KV.gatewright-leases.watcher-operands.member.junk",
        "$KV.gatewright-leases.watcher-operands.junk",
    ):
        module_bus.publish(subject, b"\xff\x00not json")

    cluster.apply(core("Service", "after-garbage", labels=OURS, spec={"ports": [{"port": 80}]}))
    published.wait_names("operand-service", "after-garbage")
    for each in steady.values():
        wait_for(lambda each=each: each.ready)
        assert each.metric("gatewright_task_failures_total") == 0


def test_health_readiness_and_metrics_are_served_and_nothing_was_written(cluster, steady):
    for name, watcher in steady.items():
        assert watcher.json("/healthz") == watcher.json("/readyz") == {name: "ok"}
        assert watcher.metric("gatewright_leader", cluster="kubernetes") == 1
        assert cluster.audit.calls(user=name)
        assert cluster.audit.writes(user=name) == []
    operands = steady["watcher-operands"]
    assert operands.metric("gatewright_watch_synced", kind="operand-deployment") == 1

    before = operands.metric("gatewright_watch_events_total", kind="operand-secret")
    cluster.apply(core("Secret", "counted", labels=OURS))
    wait_for(lambda: operands.metric("gatewright_watch_events_total", kind="operand-secret") == before + 1)


def test_a_silent_connection_is_given_up_and_the_missed_changes_arrive(cluster, start, proxy, published):
    start(watch_silence_seconds=2)
    cluster.make_class("before")
    published.wait_names("gatewayclass", "before")

    proxy.silence()
    cluster.make_class("during")
    cluster.delete(*class_ref("before"))

    published.wait_names("gatewayclass", "during")


def test_refusals_are_reported_and_outlasted(cluster, start, proxy, published):
    watcher = start()
    cluster.make_class("kept")
    published.wait_names("gatewayclass", "kept")

    for status in (429, 500):
        proxy.refuse(status, "gatewayclasses")
        proxy.cut()
        wait_for(lambda status=status: f"answered {status}" in published.status("gatewayclass")["reason"])
        assert watcher.http("/readyz")[0] == 503
        assert watcher.http("/healthz")[0] == 200
        assert published.objects("gatewayclass").keys() == {"kept"}  # not heard of is not deleted

        proxy.stop_refusing()
        published.wait_state("gatewayclass", "synced")


def test_an_expired_version_leads_to_a_new_list(cluster, start, proxy, published):
    watcher = start(watch_silence_seconds=4)
    cluster.make_class("old")
    published.wait_names("gatewayclass", "old")
    began = cluster.audit.mark()

    expired = proxy.refuse(410, "gatewayclasses.*watch=", times=1)
    wait_for(lambda: expired.given)
    wait_for(lambda: any((c.verb, c.resource) == ("list", "gatewayclasses") for c in cluster.audit.calls(began)))

    cluster.make_class("new")
    published.wait_names("gatewayclass", "old", "new")
    assert "cannot watch" not in watcher.output()


def test_a_rotated_token_is_picked_up_without_a_restart(cluster, start, proxy, published, tmp_path):
    token = tmp_path / "token"
    token.write_text("revoked")
    watcher = start(credentials={"tokenFile": str(token)}, wait=False)
    wait_for(lambda: "Renew the credentials" in watcher.http("/readyz")[1])

    for user in ("watcher-gateways-2", "watcher-gateways-3"):
        token.write_text(cluster.plane.tokens[user] + "\n")
        proxy.refuse(401, times=1)  # how the server ends the token before
        proxy.cut()
        wait_for(lambda user=user: any(call.verb == "watch" for call in cluster.audit.calls(user=user)))
        watcher.wait_ready()  # or a reading of this token that is under way could outlast the one refusal

    cluster.make_class("rotated")
    published.wait_names("gatewayclass", "rotated")
    assert cluster.plane.tokens["watcher-gateways-3"] not in watcher.output()


def test_a_right_to_list_but_not_to_watch_is_named_and_never_counts_as_synced(cluster, start, published):
    cluster.grant("guest", [READ_ALL | {"verbs": ["get", "list"]}])
    watcher = start("guest", wait=False)
    wait_for(lambda: "cannot watch resource" in watcher.http("/readyz")[1])
    stays(lambda: not watcher.ready, 1.5)
    warnings = [line for line in watcher.logs() if line["level"] == "warning" and line.get("kind") == "gatewayclass"]
    assert len(warnings) == 1

    cluster.grant("guest", [READ_ALL])
    watcher.wait_ready()


def test_without_the_api_server_or_nats_it_says_which_and_waits(cluster, start, proxy, published, module_bus):
    proxy.down()
    with Proxy(module_bus.port) as to_bus:
        to_bus.down()
        watcher = start(nats_url=f"nats://127.0.0.1:{to_bus.port}", wait=False)
        watcher.wait_log("NATS", str(to_bus.port))
        wait_for(lambda: str(to_bus.port) in watcher.http("/readyz")[1])
        assert (watcher.http("/readyz")[0], watcher.http("/healthz")[0]) == (503, 200)

        to_bus.up()
        answers = []
        wait_for(
            lambda: answers.append(watcher.http("/readyz")) or f"reach the API server at {proxy.url}" in answers[-1][1],
            interval=0.001,
        )

        cluster.make_class("awaited")
        proxy.up()
        published.wait_names("gatewayclass", "awaited")
        watcher.wait_ready()
        assert "Traceback" not in watcher.output()
        assert watcher.stop() == 0
    assert {status for status, _ in answers} == {503}


@pytest.mark.parametrize(("name", "value"), [("NATS_URL", "nats//user:hunter2@bus"), ("PAGE_SIZE", "many")])
def test_a_malformed_setting_gives_one_line_that_names_it(module_mesh, name, value):
    env = {f"GATEWRIGHT_{name}": value, "GATEWRIGHT_HTTP": f"127.0.0.1:{free_port()}"}
    result = module_mesh.run("serve", "watcher", "--group", "olm", env=env)
    assert result.returncode == 1
    assert re.fullmatch(f"error: GATEWRIGHT_{name}: .*\n", result.stderr)
    assert "hunter2" not in result.stderr


def test_sigterm_hands_the_lease_to_the_standby_and_every_log_line_is_json(cluster, start, published):
    leader = start(lease_seconds=120)  # so only a lease that is given up can move
    wait_for(lambda: leader.metric("gatewright_leader") == 1)
    standby = start("watcher-gateways-2", lease_seconds=120)
    assert standby.metric("gatewright_leader") == 0

    assert leader.stop() == 0

    cluster.make_class("handed-over")
    published.wait_names("gatewayclass", "handed-over")
    lines = [orjson.loads(line) for line in leader.output().splitlines()]
    assert all({"time", "level", "event"} <= line.keys() for line in lines)
    assert (lines[0]["event"], lines[-1]["event"]) == ("starting", "stopped")
    assert "error" not in {line["level"] for line in lines}


def test_a_watcher_that_stalls_past_its_term_goes_on_without_publishing_all_again(cluster, start, published):
    watcher = start(lease_seconds=2)
    cluster.make_class("before-the-stall")
    wait_for(lambda: "before-the-stall" in published.objects("gatewayclass"))
    epoch = published.wait_state("gatewayclass", "synced")["epoch"]

    watcher.freeze()
    try:
        cluster.make_class("during-the-stall")
        stays(lambda: "during-the-stall" not in published.objects("gatewayclass"), 2)
    finally:
        watcher.thaw()

    wait_for(lambda: "during-the-stall" in published.objects("gatewayclass"))
    assert published.status("gatewayclass")["epoch"] == epoch


def test_after_a_wipe_of_nats_and_a_restart_of_the_api_server_all_is_published_again(
    cluster, steady, published, module_bus
):
    for name in ("stays", "goes"):
        cluster.apply(core("ConfigMap", name, labels=OURS))
    published.wait_names("operand-configmap", "stays", "goes")

    # It sleeps through the deletion, and the restarted server no longer has the history to resume from.
    steady["watcher-operands"].freeze()
    cluster.restart_api_server()
    cluster.delete("v1", "ConfigMap", OPERAND_NAMESPACE, "goes")
    steady["watcher-operands"].thaw()
    published.wait_names("operand-configmap", "stays")

    module_bus.wipe()
    published.wait_names("operand-configmap", "stays")
    assert published.wait_state("operand-configmap", "synced")["count"] == 1
