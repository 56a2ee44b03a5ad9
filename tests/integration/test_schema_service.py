"""The schema service as a process: prompted by the watcher, writing its files, heard and asked over NATS."""

import asyncio
from base64 import b64decode

import orjson

from gatewright.bus import codec, subjects
from gatewright.model.messages.schema_file import CHUNK_BYTES, SchemaChanged
from gatewright.sandbox.crds import stand_in
from tests.rig import CRD, TIMEOUT, ref, wait_for
from tests.rig.questions import ask_endpoints, ask_schema
from tests.unit.endpoint_objects import make, service


def announcement_after(bus, action):
    async def listen(connection):
        subscription = await connection.subscribe(subjects.schema_changed("root:org"))
        await connection.flush()
        await asyncio.to_thread(action)
        return codec.decode((await subscription.next_msg(TIMEOUT)).data, SchemaChanged).data

    return bus.call(listen)


def test_the_file_follows_crds_with_one_write_for_a_burst(mesh, cluster, bus):
    file = mesh.folder / "schemas" / "root:org"
    schema = mesh.serve_each(["watcher-platform", "schema"], cluster_name="root:org")["schema"]
    wait_for(lambda: schema.metric("gatewright_schema_writes_total") == 1)
    first, content = ask_schema(bus, "root:org")
    assert content == file.read_bytes() and len(content) > CHUNK_BYTES

    def create_burst():
        # Frozen meanwhile, so that a slow machine cannot stretch the burst into several.
        schema.freeze()
        for n in range(12):
            cluster.create(stand_in(f"g{n % 3}.example", ["v1"], f"things{n}", f"Thing{n}", True))
        schema.thaw()

    mark = cluster.audit.mark()
    announced = announcement_after(bus, create_burst)
    assert announced.changed_groups == ["g0.example/v1", "g1.example/v1", "g2.example/v1"]
    assert {f"example.g{n % 3}.v1.Thing{n}" for n in range(12)} <= orjson.loads(file.read_bytes())["definitions"].keys()
    assert first.etag != announced.etag == ask_schema(bus, "root:org")[0].etag
    assert schema.metric("gatewright_schema_writes_total") == 2
    fetched = {call.uri for call in cluster.audit.calls(mark, "schema") if call.uri.startswith("/openapi/v3/")}
    assert fetched == {f"/openapi/v3/apis/{name}" for name in announced.changed_groups}

    describe = [{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "<é&>"}]
    announced = announcement_after(bus, lambda: cluster.patch(*CRD, None, "things1.g1.example", describe))
    assert announced.changed_groups == ["g1.example/v1"]
    assert '"description":"<é&>"' in file.read_text(encoding="utf-8")

    cluster.remove_crds("things2.g2.example")
    wait_for(lambda: b'g2.v1.Thing2"' not in file.read_bytes())

    content = file.read_bytes()
    file.unlink()
    wait_for(lambda: ask_schema(bus, "root:org")[1] == content)
    assert cluster.audit.writes(user="schema") == []


def test_the_graphql_gateways_copy_has_credentials_only_when_asked(mesh, cluster, bus):
    file = mesh.folder / "graphql" / "kubernetes"
    schema = mesh.serve_each(["watcher-platform", "schema"], graphql_schema_dir=file.parent)["schema"]
    written = orjson.loads(wait_for(lambda: file.exists() and file.read_bytes()))
    schemas, metadata = written["components"]["schemas"], written["x-cluster-metadata"]
    assert schemas.keys() == orjson.loads(ask_schema(bus)[1])["definitions"].keys()
    deployment = schemas["io.k8s.api.apps.v1.Deployment"]
    assert deployment["properties"]["spec"]["allOf"] == [{"$ref": "io.k8s.api.apps.v1.DeploymentSpec"}]
    assert deployment["x-kubernetes-scope"] == "Namespaced"
    assert (metadata.keys(), metadata["host"]) == ({"host", "ca"}, cluster.url)
    assert b64decode(metadata["ca"]["data"]).decode() == cluster.plane.authority

    schema.stop()
    mesh.serve("schema", graphql_schema_dir=file.parent, graphql_schema_credentials="true")
    auth = wait_for(lambda: orjson.loads(file.read_bytes())["x-cluster-metadata"].get("auth"))
    assert (auth["type"], b64decode(auth["token"]).decode()) == ("token", cluster.plane.tokens["schema"])
    assert file.stat().st_mode & 0o777 == 0o640
    assert auth["token"].encode() not in ask_schema(bus)[1]


def test_a_hosted_cluster_has_a_file_and_an_inventory_of_its_own(mesh, cluster, new_cluster, bus):
    hosted, folder = new_cluster(gateway_api=False), mesh.folder / "schemas"
    hosted.apply(stand_in("edge.example", ["v1"], "sensors", "Sensor", True))
    hosted.apply(service(namespace="default", hostname="edge.example.com", target="192.0.2.1"))
    cluster.install_crds("installation")
    cluster.make_namespace("gatewright-system")
    secret = make("v1", "Secret", "edge", namespace="gatewright-system")
    cluster.create(secret | {"stringData": {"kubeconfig": hosted.kubeconfig("other").read_text()}})
    spec = {"kubeconfigSecretRef": {"name": "edge"}}
    installation = cluster.create(make("gatewright.dev/v1alpha1", "Installation", "edge", spec, namespace=""))
    mesh.serve_each(["watcher-platform", "watcher-routes", "schema", "endpoints"], wait=False)

    wait_for(lambda: b"example.edge.v1.Sensor" in ask_schema(bus, "edge")[1])
    assert b"example.edge.v1.Sensor" not in wait_for((folder / "kubernetes").read_bytes)
    wait_for(lambda: [item.dns_name for item in ask_endpoints(bus, "edge").items] == ["edge.example.com"])
    assert wait_for(lambda: ask_endpoints(bus)).items == []

    cluster.delete(*ref(installation))
    wait_for(lambda: [path.name for path in folder.iterdir()] == ["kubernetes"])
