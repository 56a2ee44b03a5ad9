"""The inventory beside the real external-dns, on the same objects in one API server."""

from types import SimpleNamespace

import pytest

from gatewright.model.messages.endpoints import MAX_PAGE_SIZE, dns_endpoint
from tests.rig import external_dns, olm, random_sources, ref, wait_for
from tests.rig.questions import ask_endpoints
from tests.unit import endpoint_objects as make

pytestmark = pytest.mark.slow

SOURCES = ("service", "ingress", *(f"gateway-{kind}route" for kind in ("http", "grpc", "tls", "tcp", "udp")))
STORIES = 150
A, IP, OTHER_IP = "a.example.com", "192.0.2.1", "192.0.2.2"


@pytest.fixture(scope="module")
def program():
    return external_dns.program()


@pytest.fixture(scope="module")
def world(program, module_mesh):
    cluster = module_mesh.cluster
    cluster.install_crds("gateway-api", "gateway-api-experimental", "external-dns", real=True)
    for name, labels in random_sources.NAMESPACES.items():
        cluster.make_namespace(name, labels)
        cluster.apply(make.make("v1", "ServiceAccount", "default", namespace=name))
    for node in random_sources.NODES:
        olm.put(cluster, node)
    module_mesh.serve_each(["watcher-gateways", "watcher-platform", "watcher-routes", "endpoints"])

    def entries():
        return ask_endpoints(module_mesh.bus, limit=MAX_PAGE_SIZE).items

    def ours():
        return external_dns.of_inventory(entries())

    return SimpleNamespace(**locals())


@pytest.fixture
def put(world):
    made = []
    yield lambda objects: made.extend(olm.put(world.cluster, obj) for obj in objects)
    for obj in made:
        world.cluster.request("DELETE", world.cluster.path(*ref(obj)), {"gracePeriodSeconds": 0})
    wait_for(lambda: not world.entries())


@pytest.mark.parametrize(("seed", "prefix"), [(1, make.NEWER), (2, make.NEWER), (3, make.NEWER), (4, make.OLDER)])
def test_both_find_the_same_records_and_the_export_gives_them_back(world, put, seed, prefix):
    put(random_sources.stories(seed, STORIES, prefix))
    theirs = external_dns.records(world.cluster, SOURCES, f"--annotation-prefix={prefix}")
    assert len(theirs) > STORIES and {each.type for each in theirs} == {"A", "AAAA", "CNAME", "SRV"}

    def differences():
        ours = world.ours()
        return "\n".join(f"{'ours  ' if each in ours else 'theirs'} {each}" for each in sorted(ours ^ theirs))

    wait_for(lambda: not differences(), explain=differences)

    exported = dns_endpoint(world.entries())
    exported["metadata"]["namespace"] = "team-a"
    put([exported])
    assert external_dns.records(world.cluster, ["crd"]) == theirs


DELIBERATE = {
    "the oldest namespace keeps a name": (
        [make.service("x", [OTHER_IP], hostname=A), make.service("y", [IP], hostname=A, namespace="team-b")],
        {(A, (OTHER_IP,))},
        {(A, (IP, OTHER_IP))},
    ),
    "the priority chooses between kinds": (
        [make.ingress(hosts=[A], addresses=[OTHER_IP]), make.service(addresses=[IP], hostname=A)],
        {(A, (OTHER_IP,))},
        {(A, (IP,))},
    ),
    "records with different TTLs are merged": (
        [make.ingress("x", [A], [IP], ttl="60"), make.ingress("y", [A], [OTHER_IP], ttl="90")],
        {(A, (IP, OTHER_IP))},
        {(A, (IP,))},
    ),
    "both prefixes are read": ([make.service(addresses=[IP], hostname=A, prefix=make.OLDER)], {(A, (IP,))}, set()),
    "a headless Service needs no Pods": (
        [
            make.service(spec={"type": "ClusterIP", "clusterIP": "None"}, hostname=A),
            make.endpoint_slice("echo", make.backend("10.1.0.1")),
        ],
        {(A, ("10.1.0.1",))},
        set(),
    ),
    "a malformed name is skipped": (
        [make.service(addresses=[IP], hostname=f"{A},-x.example.com")],
        {(A, (IP,))},
        {(A, (IP,)), ("-x.example.com", (IP,))},
    ),
}


@pytest.mark.parametrize(("objects", "ours", "theirs"), DELIBERATE.values(), ids=DELIBERATE)
def test_the_differences_that_the_manual_lists(world, put, objects, ours, theirs):
    put(objects)
    assert {(each.name, each.targets) for each in external_dns.records(world.cluster, SOURCES)} == theirs
    wait_for(lambda: {(each.name, each.targets) for each in world.ours()} == ours, explain=world.ours)
