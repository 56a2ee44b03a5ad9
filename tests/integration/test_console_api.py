"""The console's HTTP API and its guard, on the whole program."""

from contextlib import closing

import orjson
import pytest

from gatewright.bus import subjects
from gatewright.model.objects import Ref
from gatewright.model.registry.rights import RIGHTS
from tests.rig import ISTIOD, wait_for
from tests.rig.console import (
    HOSTILE,
    MARKUP,
    PASSWORD,
    VIEWER,
    accept_class,
    change_image,
    connect,
    events,
    expose_names,
    install,
    request,
    wait_state,
    write_history,
)

LOCAL = "/api/v1/clusters/kubernetes"
ELSEWHERE = "127.0.0.6"


@pytest.fixture(scope="module")
def console(module_mesh, module_cluster):
    module_cluster.install_crds("installation")
    service = module_mesh.serve("all")
    assert wait_state(service, "Idle")["classes"] == []
    module_cluster.make_class("theirs", controller="example.com/other")
    expose_names(module_cluster)
    install(module_cluster, service)
    return service


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def test_a_cluster_shows_its_classes_objects_watches_and_services(console):
    fleet = console.json("/api/v1/clusters")
    (cluster,) = fleet["items"]
    assert (cluster["name"], cluster["mode"], cluster["version"]) == ("kubernetes", "helm", "v1.30.3")
    assert (cluster["blockers"], cluster["istiod"]["available"]) == ([], 1)
    assert [each["name"] for each in cluster["classes"]] == ["openshift-default"]
    assert [len(service["replicas"]) for service in fleet["services"]] == [1] * len(RIGHTS)

    detail = console.json(LOCAL)
    assert ("Deployment", ISTIOD.name, "helm") in [(o["kind"], o["name"], o["lastWriter"]) for o in detail["objects"]]
    watches = {watch["key"]: watch for watch in detail["watches"]}
    assert {watch["state"] for watch in watches.values()} == {"synced", "absent"}
    assert (watches["subscription"]["state"], watches["gatewayclass"]["objects"]) == ("absent", 2)
    wait_for(lambda: {"key": "ingress", "objects": 1}.items() <= _watch(console, "ingress").items())


def _watch(console, key):
    return next(watch for watch in console.json(LOCAL)["watches"] if watch["key"] == key)


def test_the_stream_tells_of_a_repair_and_the_history_names_manager_and_field(console, module_cluster):
    with closing(connect(console)) as connection:
        connection.request("GET", "/api/v1/events?cluster=kubernetes")
        stream = events(connection.getresponse())
        first = dict(next(stream) for _ in range(3))
        assert list(first) == ["fleet", "cluster", "history"]
        change_image(module_cluster)
        assert next(body for name, body in stream if name == "history")["sequence"] > first["history"]["sequence"]

    path = f"{LOCAL}/history?object=deploy/istiod-*&since=1h"
    repair = wait_for(lambda: [item for item in console.json(path)["items"] if item["reason"] == "Repaired"])[0]
    assert (repair["manager"], repair["object"]["name"]) == ("kubectl-edit", ISTIOD.name)
    assert repair["fields"] == ["/spec/template/spec/containers/0/image"]
    assert console.json(f"{LOCAL}/history?object=configmap/{ISTIOD.name}")["items"] == []
    assert console.json(f"{LOCAL}/history?since=2999-01-01T00:00:00Z")["items"] == []


def test_history_pages_lose_nothing_and_outlive_the_cluster(console, module_bus):
    about = [Ref("v1", "ConfigMap", "x", f"c{n % 2}") for n in range(25)]
    write_history(module_bus, [{"reason": "R", "message": str(n), "object": r} for n, r in enumerate(about)], "a.b")
    module_bus.publish(subjects.history("a.b"), b"not a message")
    for query, wanted in (("", range(24, -1, -1)), ("object=c1", range(23, 0, -2))):
        seen, page = [], {"continue": ""}
        while not seen or page["continue"]:
            page = console.json(f"/api/v1/clusters/a.b/history?limit=4&{query}&continue={page['continue']}")
            seen += [int(item["message"]) for item in page["items"]]
        assert seen == list(wanted)


def test_endpoints_come_filtered_and_in_pages(console):
    wait_for(lambda: console.json(f"{LOCAL}/endpoints")["total"] == 4)
    first = console.json(f"{LOCAL}/endpoints?limit=3")
    rest = console.json(f"{LOCAL}/endpoints?limit=3&continue={first['continue']}")
    assert [item["dnsName"].split(".")[0] for item in first["items"] + rest["items"]] == ["api", "docs", "echo", "shop"]
    assert {"dnsName", "recordType", "targets", "recordTTL", "labels", "source"} <= first["items"][0].keys()
    filters = {"conflicts=true": 1, "name=ECHO": 1, "namespace=other": 0, "recordType=CNAME": 0, "labelSelector=a": 0}
    for query, total in (filters | {"kind=ingress,service": 4, "kind=ingress&kind=service": 4}).items():
        assert console.json(f"{LOCAL}/endpoints?{query}")["total"] == total, query


def test_the_schema_is_the_file_and_an_unchanged_one_is_not_sent_again(console, module_mesh):
    def current():
        answer = request(console, f"{LOCAL}/schema")
        stored = (module_mesh.folder / "schemas" / "kubernetes").read_bytes()
        again = request(console, f"{LOCAL}/schema", {"If-None-Match": f'"old", W/{answer.headers["ETag"]}'})
        return (answer.body, again.status, again.body) == (stored, 304, b"") and answer

    assert b"GatewayClass" in wait_for(current).body
    assert request(console, f"{LOCAL}/schema", {"If-None-Match": '"old"'}).status == 200


def test_no_answer_holds_a_password_and_the_snapshot_holds_no_routes(console, module_cluster):
    accept_class(module_cluster, HOSTILE)
    for path in ("/api/v1/clusters", LOCAL, f"{LOCAL}/snapshot"):
        body = wait_for(lambda path=path: MARKUP in (text := console.http(path)[1]) and text)
        assert PASSWORD not in body
    snapshot = orjson.loads(body)
    kinds = {kind["key"]: kind for kind in snapshot["kinds"]}
    assert (len(kinds["gatewayclass"]["items"]), kinds["ingress"]["items"]) == (2, None)
    assert kinds["helm-record"]["items"] and all("data" not in secret for secret in kinds["helm-record"]["items"])
    assert snapshot["report"]["version"] == "v1.30.3"


@pytest.mark.parametrize(
    ("path", "status", "words"),
    [
        *((f"/api/v1/clusters/%3E{part}", 404, "no cluster named >") for part in ("", "/history", "/endpoints")),
        *((f"/api/v1/clusters/*{part}", 404, "The fleet has: kubernetes") for part in ("/schema", "/snapshot")),
        (f"/api/v1/clusters/{'x' * 254}", 400, "name: String should have at most 253"),
        (f"{LOCAL}/history?since=yesterday", 400, "since: must be a duration"),
        (f"{LOCAL}/history?limit=5001", 400, "limit"),
        (f"{LOCAL}/endpoints?continue=x", 400, "not a continue token"),
        (f"{LOCAL}/endpoints?kind=pod", 400, "gateway-httproute"),
        ("/assets/index.html", 404, "no such file"),
    ],
)
def test_a_bad_request_is_told_why(console, path, status, words):
    answer = request(console, path)
    assert answer.status == status
    assert words in " ".join(answer.json().values())


def test_off_loopback_every_route_but_health_needs_a_token(console):
    document = console.json("/openapi.json")
    assert all(list(methods) == ["get"] for methods in document["paths"].values())
    paths = [path.replace("{name}", "kubernetes") for path in document["paths"]]
    assert f"{LOCAL}/schema" in paths
    for path in ("/", "/openapi.json", *paths):
        wanted = 200 if path in ("/healthz", "/readyz", "/metrics") else 401
        assert request(console, path, source=ELSEWHERE).status == wanted, path

    claims = {"X-Forwarded-For": "127.0.0.1", "Forwarded": "for=127.0.0.1", "Host": "localhost"}
    assert request(console, LOCAL, claims, source=ELSEWHERE).status == 401
    for headers in ({"Host": "localhost.example.com"}, {"Host": "127.0.0.1.example.com"}, claims):
        assert request(console, LOCAL, headers).status == 401, headers
    assert request(console, LOCAL, {"Host": "localhost:9999"}).status == 200


def test_kubernetes_decides_who_may_read_and_a_revoked_stream_ends(console, module_cluster):
    tokens = module_cluster.plane.tokens
    module_cluster.grant("guest", [VIEWER])
    assert request(console, LOCAL, bearer("made-up"), source=ELSEWHERE).status == 401
    denied = request(console, LOCAL, bearer(tokens["guest-2"]), source=ELSEWHERE)
    assert (denied.status, denied.json()["error"]) == (403, "guest-2 may not read the console")
    wait_for(lambda: request(console, LOCAL, bearer(tokens["guest"]), source=ELSEWHERE).status == 200)

    mark = module_cluster.audit.mark()
    for _ in range(20):
        assert request(console, LOCAL, bearer(tokens["guest"]), source=ELSEWHERE).status == 200
    assert sum("tokenreviews" in str(call) for call in module_cluster.audit.calls(mark)) <= 1

    with closing(connect(console, ELSEWHERE)) as connection:
        connection.request("GET", "/api/v1/events", headers=bearer(tokens["guest"]))
        stream = events(connection.getresponse())
        assert next(stream)[0] == "fleet"
        module_cluster.grant("guest", [])
        wait_for(lambda: request(console, LOCAL, bearer(tokens["guest"]), source=ELSEWHERE).status == 403)
        accept_class(module_cluster, "news that the stream must not carry")
        assert "news that" not in str(list(stream))
    assert not any(token in console.output() for token in tokens.values())


def test_a_hosted_cluster_that_cannot_be_reached_says_why(console, module_cluster):
    installation = {"apiVersion": "gatewright.dev/v1alpha1", "kind": "Installation", "metadata": {"name": "edge.1"}}
    module_cluster.apply(installation | {"spec": {"kubeconfigSecretRef": {"name": "missing"}}})
    wait_for(lambda: "missing does not exist" in wait_state(console, "Unknown", "edge.1")["blockers"][0]["message"])
    fleet = console.json("/api/v1/clusters")["items"]
    assert [(item["name"], item["local"]) for item in fleet] == [("kubernetes", True), ("edge.1", False)]


def test_without_nats_it_says_so_and_after_a_wipe_the_open_stream_recovers(console, module_bus):
    with closing(connect(console)) as connection:
        connection.request("GET", "/api/v1/events")
        stream = events(connection.getresponse())
        module_bus.kill()
        assert "NATS" in next(body for name, body in stream if name == "problem")["error"]
        assert request(console, LOCAL).status == request(console, f"{LOCAL}/history").status == 503
        module_bus.wipe()
        assert any(name == "fleet" and body["items"][0]["state"] == "Ready" for name, body in stream)

        assert console.stop() == 0
        list(stream)
    assert [line for line in console.logs() if line["level"] == "error" and "uvicorn" in line.get("logger", "")] == []
