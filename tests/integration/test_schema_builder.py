"""Rebuilds of the schema file from a real API server. Faults are made by spoiling single answers on their way."""

import asyncio
import contextlib
import http.server
import os
import ssl
import threading
import time

import orjson
import pytest

from gatewright.kube.client import Kube
from gatewright.kube.errors import Unreachable
from gatewright.kube.kubeconfig import local_access
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import name_of, resource_version_of
from gatewright.model.registry import kinds
from gatewright.sandbox.crds import install_crds, stand_in
from gatewright.schema import documents
from gatewright.schema.builder import Builder, Inputs
from gatewright.schema.discovery import DISCOVERY_ACCEPT
from gatewright.schema.store import SchemaFile
from tests.rig import CRD, TIMEOUT, find_condition, wait_for

GROUP_PATH = "/openapi/v3/apis/example.group/v1"


class Spoiled(Kube):
    """The production client. An entry in `answers` replaces what the server said for that path."""

    def __init__(self, cluster):
        super().__init__(lambda: local_access(kubeconfig=str(cluster.kubeconfig("schema"))), "test")
        self.answers, self.fetched = {}, []
        self._open, self.transport.open = self.transport.open, self._spoil

    @contextlib.asynccontextmanager
    async def _spoil(self, method, path, **options):
        self.fetched.append(path)
        if isinstance(self.answers.get(path), asyncio.Event):
            await self.answers[path].wait()
        async with self._open(method, path, **options) as response:
            body = self.answers.get(path)
            if isinstance(body, Exception):
                raise body
            yield Replaced(body) if isinstance(body, bytes) else response


class Replaced:
    def __init__(self, body):
        self._body, self.content = body, self

    async def read(self):
        return self._body

    async def iter_chunked(self, _):
        yield self._body


class Subject:
    def __init__(self, cluster, folder):
        self.cluster, self.kube, self.file = cluster, Spoiled(cluster), SchemaFile(folder, "kubernetes")
        self.aggregated = set()
        self.restart()

    def restart(self, **options):
        documents._by_hash.clear()  # as in a new process
        self.builder = Builder("kubernetes", self.kube, self.file, lambda: None, **options)

    async def refresh(self):
        crds = await self.kube.list_all(kinds.CRD.ref(), metadata_only=True)
        return await self.builder.refresh(
            Inputs({name_of(crd): resource_version_of(crd) for crd in crds}, self.aggregated)
        )

    async def rebuild(self, until=lambda: True):
        deadline = time.monotonic() + TIMEOUT
        while True:
            if not await self.refresh():
                changed = await self.builder.write(lambda: None)
                if until():
                    return changed
            assert time.monotonic() < deadline
            await asyncio.sleep(0.2)

    def definitions(self):
        return orjson.loads(self.file.path.read_bytes())["definitions"]


@pytest.fixture
async def subject(module_cluster, tmp_path):
    made = Subject(module_cluster, tmp_path)
    async with made.kube:
        yield made
        await made.builder.documents.close()
    ours = [name_of(crd) for crd in module_cluster.list(*CRD) if crd["spec"]["group"] == "example.group"]
    module_cluster.remove_crds(*ours)


def crd_of(kind):
    return stand_in("example.group", ["v1"], f"{kind.lower()}s", kind, True)


def references(value):
    if isinstance(value, dict):
        if isinstance(value.get("$ref"), str):
            yield value["$ref"]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from references(item)


async def test_the_file_describes_every_served_version_and_is_the_same_after_a_restart(subject):
    subject.cluster.install_crds("gateway-api")
    await subject.rebuild()
    content, found = subject.file.path.read_bytes(), subject.definitions()
    assert content == orjson.dumps({"definitions": found}, option=orjson.OPT_SORT_KEYS | orjson.OPT_APPEND_NEWLINE)
    pointed_at = set(references(found))
    assert len(pointed_at) > 100 and pointed_at <= {f"#/definitions/{key}" for key in found}
    assert b"does not define it" not in content and b'"allOf":[{"$ref"' not in content

    def traits(key):
        return found[key].get("x-kubernetes-scope"), found[key].get("x-kubernetes-categories")

    assert traits("io.k8s.api.apps.v1.Deployment") == ("Namespaced", ["all"])
    assert traits("io.k8s.api.apps.v1.DeploymentList") == ("Namespaced", None)
    assert traits("io.k8s.api.core.v1.Node") == ("Cluster", None)
    assert traits("io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions") == (None, None)
    assert traits("io.k8s.networking.gateway.v1.GatewayClass")[0] == "Cluster"
    assert {f"io.k8s.api.autoscaling.{version}.HorizontalPodAutoscaler" for version in ("v1", "v2")} <= found.keys()

    os.utime(subject.file.path, ns=(1, 1))
    assert await subject.rebuild() is None
    subject.restart()
    assert await subject.rebuild() is None
    assert subject.file.path.stat().st_mtime_ns == 1


async def test_the_real_crds_are_all_described_with_their_categories(subject):
    subject.cluster.install_crds("istio", "external-dns", "gateway-api-experimental", real=True)
    await subject.rebuild()
    found = subject.definitions()
    assert set(references(found)) <= {f"#/definitions/{key}" for key in found}
    for spec in (crd["spec"] for crd in subject.cluster.list(*CRD)):
        for version in (version["name"] for version in spec["versions"] if version["served"]):
            definition = found[".".join([*reversed(spec["group"].split(".")), version, spec["names"]["kind"]])]
            assert definition["x-kubernetes-scope"] == spec["scope"]
            assert definition.get("x-kubernetes-categories") == spec["names"].get("categories")
    extra = (name_of(crd) for crd in subject.cluster.list(*CRD) if not name_of(crd).endswith("networking.k8s.io"))
    subject.cluster.remove_crds(*extra)


async def test_nothing_is_written_while_discovery_or_openapi_lags_or_fails(subject):
    install_crds(subject.cluster, [crd_of("KindA")])
    await subject.rebuild()
    old_file, old_document = subject.file.path.read_bytes(), await subject.kube.raw(GROUP_PATH)
    assert "x-kubernetes-categories" not in subject.definitions()["group.example.v1.KindA"]
    old_discovery = await subject.kube.raw("/apis", accept=DISCOVERY_ACCEPT)
    install_crds(subject.cluster, [crd_of("KindB")])

    subject.kube.answers = {"/apis": old_discovery}
    assert "not in discovery" in await subject.refresh()
    subject.kube.answers = {GROUP_PATH: old_document}
    while "OpenAPI document lags" not in (waiting := await subject.refresh()):
        assert waiting
    for path in ("/apis", "/openapi/v3", GROUP_PATH):
        for answer in (b"<html>", Unreachable("no answer")):
            subject.kube.answers = {path: answer}
            with pytest.raises(GatewrightError):
                await subject.rebuild()
    assert subject.file.path.read_bytes() == old_file

    subject.kube.answers, subject.kube.fetched = {}, []
    assert (await subject.rebuild()).changed_groups == ["example.group/v1"]
    assert {path for path in subject.kube.fetched if path.startswith("/openapi/v3/")} == {GROUP_PATH}
    assert "group.example.v1.KindB" in subject.definitions()


async def test_a_crd_that_never_shows_holds_up_no_other(subject):
    unserved, namesake = crd_of("Unserved"), crd_of("Namesake")
    unserved["spec"]["versions"][0]["served"] = False
    namesake["spec"]["names"]["kind"] = "KindA"
    install_crds(subject.cluster, [crd_of("KindA")])
    subject.cluster.apply(unserved)
    subject.cluster.apply(namesake)
    await subject.rebuild()
    assert (subject.builder.given_up, subject.builder.stale_groups) == ({}, [])

    subject.restart(patience=0.3)
    subject.kube.answers = {GROUP_PATH: b"{}"}
    assert (await subject.rebuild()).stale_groups == ["example.group/v1"]
    assert list(subject.builder.given_up) == ["kindas.example.group"]
    assert "io.k8s.api.core.v1.Pod" in subject.definitions()


async def test_a_further_cluster_fetches_only_the_documents_that_no_other_has_served_truly(subject, tmp_path_factory):
    install_crds(subject.cluster, [crd_of("KindA")])
    await subject.rebuild()
    further = Subject(subject.cluster, tmp_path_factory.mktemp("further"))  # which forgets all that were shared
    subject.restart(patience=0.3)
    subject.kube.answers = {GROUP_PATH: b"{}"}
    await subject.rebuild()
    async with further.kube:
        await further.rebuild()
    assert {path for path in further.kube.fetched if path.startswith("/openapi/v3/")} == {GROUP_PATH}
    assert {"group.example.v1.KindA", "io.k8s.api.core.v1.Pod"} <= further.definitions().keys()


async def test_a_file_that_lacks_a_crd_says_so_until_it_has_it(subject):
    wait_for(lambda: "example.group" not in str(subject.cluster.request("GET", "/apis")))
    subject.restart(patience=0.3)
    subject.kube.answers = {"/apis": await subject.kube.raw("/apis", accept=DISCOVERY_ACCEPT)}
    install_crds(subject.cluster, [crd_of("KindA")])
    assert (await subject.rebuild()).stale_groups == ["example.group/v1"]
    subject.kube.answers = {}
    await subject.rebuild(until=lambda: not subject.builder.stale_groups)
    assert "group.example.v1.KindA" in subject.definitions()


@contextlib.contextmanager
def aggregated_server(certificates):
    """Serves the kind Meter in extra.example/v1, on loopback. Yields its port."""
    kind = {"group": "extra.example", "version": "v1", "kind": "Meter"}
    meter = {"x-kubernetes-group-version-kind": [kind], "items": {"$ref": "#/components/schemas/extra.Reading"}}
    resource = {"name": "meters", "singularName": "meter", "namespaced": True, "kind": "Meter", "verbs": ["get"]}
    document = "/openapi/v3/apis/extra.example/v1"
    pages = {
        "/apis/extra.example/v1": {
            "kind": "APIResourceList",
            "groupVersion": "extra.example/v1",
            "resources": [resource],
        },
        "/openapi/v3": {"paths": {"apis/extra.example/v1": {"serverRelativeURL": f"{document}?hash=A"}}},
        document: {"components": {"schemas": {"extra.Meter": meter, "extra.Reading": {"type": "number"}}}},
    }

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            page = pages.get(self.path.partition("?")[0])
            self.send_response(200 if page else 404)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(orjson.dumps(page))))
            self.end_headers()
            self.wfile.write(orjson.dumps(page))

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificates / "apiserver.crt", certificates / "apiserver.key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_port
        finally:
            server.shutdown()


@pytest.fixture
def routing_by_service(module_cluster):
    """No endpoint may be on loopback, so a server there is reached only through an ExternalName."""
    module_cluster.plane.api_server_flags["enable-aggregator-routing"] = "false"
    module_cluster.restart_api_server()
    yield
    module_cluster.plane.api_server_flags.clear()
    module_cluster.restart_api_server()


async def test_a_broken_aggregated_api_keeps_its_definitions_even_across_a_restart(routing_by_service, subject):
    cluster, address = subject.cluster, ("apiregistration.k8s.io/v1", "APIService", None, "v1.extra.example")
    place = {"namespace": "default", "name": "extra"}
    subject.aggregated = {"extra.example/v1"}

    def extra():
        return {key: value for key, value in subject.definitions().items() if key.startswith("extra.")}

    with aggregated_server(cluster.plane.folder / "certs") as port:
        outside = {"type": "ExternalName", "externalName": "localhost"}
        cluster.apply({"apiVersion": "v1", "kind": "Service", "metadata": place, "spec": outside})
        spec = {"group": "extra.example", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1}
        spec |= {"service": {**place, "port": port}, "insecureSkipTLSVerify": True}
        cluster.apply({"apiVersion": address[0], "kind": address[1], "metadata": {"name": address[3]}, "spec": spec})
        wait_for(lambda: find_condition(cluster.get(*address), "Available")["status"] == "True")
        await subject.rebuild(until=lambda: "x-kubernetes-scope" in extra().get("extra.Meter", {}))
        working = extra()
        assert working.keys() == {"extra.Meter", "extra.Reading"}
        for spoiled in (b"<html>", asyncio.Event()):  # garbage, then no answer at all
            subject.kube.answers = {"/openapi/v3/apis/extra.example/v1": spoiled}
            subject.restart()
            assert await subject.rebuild() is None
            assert subject.builder.stale_groups == ["extra.example/v1"]
            await subject.builder.documents.close()
        subject.kube.answers = {}

    subject.restart()
    install_crds(cluster, [crd_of("KindC")])
    await subject.rebuild(until=lambda: subject.builder.documents.broken)
    assert list(subject.builder.documents.broken) == ["extra.example/v1"]
    assert extra() == working
    assert "group.example.v1.KindC" in subject.definitions()

    cluster.delete(*address)
    await subject.rebuild(until=lambda: not extra())
