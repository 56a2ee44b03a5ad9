"""The inventory, from objects in a real API server through the watchers and NATS."""

from types import SimpleNamespace

import pytest
import yaml

from gatewright.bus import subjects
from gatewright.model.messages.endpoints import SOURCE_KINDS, dns_endpoint
from gatewright.model.registry.route_kinds import HTTP_ROUTE, INGRESS, ROUTE_KINDS, SCALEWAY_RECORD
from gatewright.sandbox.crds import install_crds, stand_ins
from tests.rig import REVISION, crds, olm, ref, wait_for
from tests.rig.questions import ask_endpoints
from tests.unit import endpoint_objects as make

WATCHERS = ("watcher-gateways", "watcher-platform")


def rules(*without):
    kinds = [kind for kind in ROUTE_KINDS if kind not in without]
    return [{"apiGroups": [kind.group], "resources": [kind.plural], "verbs": ["list", "watch"]} for kind in kinds]


@pytest.fixture(scope="module")
def world(module_mesh):
    cluster, bus = module_mesh.cluster, module_mesh.bus
    cluster.install_crds("installation")
    cluster.make_namespace("team-a")
    cluster.grant("guest", rules())
    routes = module_mesh.serve("watcher-routes", user="guest", wait=False)
    *_, console, endpoints = module_mesh.serve_each([*WATCHERS, "console", "endpoints"]).values()

    def put(*objects):
        for obj in objects:
            olm.put(cluster, obj)

    def page(**query):
        return ask_endpoints(bus, **query)

    def targets(name):
        return [target for item in page(name=name).items if item.dns_name == name for target in item.targets]

    wait_for(lambda: page().condition.status == "True")
    return SimpleNamespace(**locals())


def test_every_kind_yields_its_name_once_its_crd_arrives(world):
    states = {source.kind: source.state for source in world.page().sources}
    assert (states["service"], states["istio-gateway"], states["dnsendpoint"]) == ("synced", "absent", "absent")
    assert world.endpoints.metric("gatewright_source_kind_active", kind="dnsendpoint") == 0

    world.cluster.install_crds("gateway-api-experimental", "external-dns")
    istio = crds.load("istio") if crds.are_real("istio") else stand_ins(["networking.istio.io"])
    wanted = {kind.crd_name for kind in ROUTE_KINDS}
    install_crds(world.cluster, [crd for crd in istio if crd["metadata"]["name"] in wanted])
    install_crds(world.cluster, stand_ins([SCALEWAY_RECORD.group]))
    world.put(*make.one_of_each_kind())

    def found():
        return {item.source.kind: item.dns_name for item in world.page().items}

    wait_for(lambda: found() == {kind: f"{kind}.example.com" for kind in SOURCE_KINDS}, explain=found)
    for kind in SOURCE_KINDS:
        assert world.endpoints.metric("gatewright_source_kind_active", kind=kind) == 1
        assert world.endpoints.metric("gatewright_source_endpoints_collected", source_type=kind) == 1
    assert world.endpoints.metric("gatewright_source_errors_total") == 0

    first = world.console.json("/api/v1/clusters/kubernetes/endpoints?kind=service,ingress&limit=1")
    assert (first["total"], first["items"][0]["dnsName"]) == (2, "ingress.example.com")
    assert first["items"][0]["source"] == {"kind": "ingress", "namespace": "team-a", "name": "web"}

    exported = dns_endpoint(world.page().items)
    exported["metadata"]["namespace"] = "team-a"
    assert world.cluster.create(exported)["spec"] == exported["spec"]
    world.cluster.delete(*ref(exported))

    world.cluster.remove_crds(SCALEWAY_RECORD.crd_name)
    wait_for(lambda: world.endpoints.metric("gatewright_source_kind_active", kind=SCALEWAY_RECORD.key) == 0)
    assert world.endpoints.metric("gatewright_source_errors_total") == 0


def test_names_follow_a_gateway_and_bad_input_or_a_rival_is_shown(world):
    name = "shop.example.com"
    world.put(make.gateway(name="shop"), make.route(name, name="shop", parents=[{"name": "shop"}]))
    wait_for(lambda: world.targets(name) == ["192.0.2.1"])
    world.put(make.gateway(name="shop", addresses=["192.0.2.7"]))
    wait_for(lambda: world.targets(name) == ["192.0.2.7"])

    rival = make.service("rival", ["192.0.2.8"], hostname=f"{name},not a..name")
    world.put(rival)
    [contested] = wait_for(lambda: world.page(conflicts=True).items)
    assert list(map(str, contested.claims)) == ["gateway-httproute/team-a/shop", "service/team-a/rival"]
    assert world.endpoints.metric("gatewright_endpoint_conflicts") == 1
    assert world.endpoints.metric("gatewright_source_errors_total", source_type="service") == 1

    world.cluster.delete(*ref(rival))
    world.cluster.delete(*ref(make.route(name="shop")))
    wait_for(lambda: world.targets(name) == [])


def test_node_port_and_headless_services_follow_nodes_and_pods(world):
    world.put(
        make.node("n1", "10.0.0.1", "198.51.100.1"),
        make.service("port", spec={"type": "NodePort"}, hostname="port.example.com"),
        make.service("db", spec={"type": "ClusterIP", "clusterIP": "None"}, hostname="db.example.com"),
        make.endpoint_slice("db", make.backend("10.1.0.1", hostname="db-0")),
    )
    wait_for(lambda: world.targets("db-0.db.example.com") == ["10.1.0.1"])
    wait_for(lambda: world.targets("port.example.com") == ["198.51.100.1"])
    assert world.page(name="_port._tcp.port.example.com", record_type="SRV").total == 1
    world.put(make.endpoint_slice("db", make.backend("10.1.0.1", ready=False)))
    wait_for(lambda: world.targets("db.example.com") == [])


def test_a_route_that_will_get_no_status_is_reported(world):
    def reasons():
        return [route.reason for route in world.page().routes_without_status]

    place, parents = {"namespace": "meshed"}, [{"name": "quiet"}]
    world.cluster.make_namespace("meshed", {"istio.io/rev": "theirs"})
    world.put(make.gateway_class(), make.gateway(name="quiet", **place))
    world.put(make.route("quiet.example.com", parents=parents, accepted=None, **place))
    wait_for(lambda: reasons() == ["NamespaceOfAnotherRevision"])
    wait_for(lambda: world.page(name="quiet").items[0].unconfirmed)
    assert world.endpoints.metric("gatewright_routes_without_status", reason="NamespaceOfAnotherRevision") == 1

    world.cluster.make_namespace("meshed")
    wait_for(lambda: reasons() == [])
    spec = {"featureGates": [{"feature": "DefaultRevisionTag", "mode": "Disable"}]}
    world.put(make.make("gatewright.dev/v1alpha1", "Installation", "kubernetes", spec, namespace=""))
    wait_for(lambda: reasons() == ["NoDefaultRevisionTag"])
    world.put(
        make.route("quiet.example.com", parents=parents, accepted=None, labels={"istio.io/rev": REVISION}, **place)
    )
    wait_for(lambda: reasons() == [])


def test_a_tenant_takes_no_name_by_editing_an_older_object_even_after_a_restart(world):
    def exported(*arguments):
        done = world.module_mesh.run("endpoints", "bank", "-o", "yaml", *arguments)
        assert "withheld from service/a-tenant/echo: namespace team-a has an older claim" in done.stderr
        return [each["targets"] for each in yaml.safe_load(done.stdout)["spec"]["endpoints"]]

    name, place = "bank.example.com", {"namespace": "a-tenant"}
    world.cluster.make_namespace("a-tenant")
    world.put(make.service(hostname="own.example.com", target="203.0.113.1", **place))
    wait_for(lambda: world.targets("own.example.com"))
    world.put(make.ingress("bank", [name], ["192.0.2.9"]))
    wait_for(lambda: world.targets(name))
    world.put(make.service(hostname="BANK.example.com.", target="203.0.113.1", **place))
    wait_for(lambda: world.page(name=name).withheld)
    assert exported() == [["192.0.2.9"]]

    wait_for(lambda: name.encode() in world.bus.messages(subjects.holders("kubernetes"))[-1].data)
    world.endpoints.restart()
    wait_for(lambda: world.page().condition.status == "True")
    assert world.targets(name) == ["192.0.2.9"]
    assert exported("-n", "a-tenant") == []

    world.cluster.delete(*ref(make.ingress("bank")))
    wait_for(lambda: world.targets(name) == ["203.0.113.1"])


def test_objects_past_a_limit_are_named_and_the_others_are_exported_whole(world):
    world.cluster.install_crds("external-dns")
    names, addresses = ",".join(f"big-{name}" for name in make.many_names(2000)), make.many_addresses(2000)
    objects = [
        make.service("costly", hostname=names, target=",".join(addresses)),
        make.dns_endpoint(make.entry("big-text.example.com", *(f"{n}{'x' * 999}" for n in range(600))), name="text"),
        make.service("wide", hostname="big.example.com", target=",".join(addresses)),
    ]
    for obj in objects:
        world.cluster.create(obj)
    wait_for(lambda: sum(each.refused for each in world.page().problems) == 2 and world.targets("big.example.com"))
    done = world.module_mesh.run("endpoints", "big", "-o", "yaml")
    assert [each["targets"] for each in yaml.safe_load(done.stdout)["spec"]["endpoints"]] == [sorted(addresses)]
    assert "service/team-a/costly: refused the object: 4,000,000 pairs" in done.stderr
    assert "dnsendpoint/team-a/text: refused big-text.example.com" in done.stderr
    for obj in objects:
        world.cluster.delete(*ref(obj))


def test_a_refused_list_keeps_its_names_as_stale_even_across_a_restart(world):
    world.put(make.ingress("kept", ["kept.example.com"], ["192.0.2.9"]))
    wait_for(lambda: world.targets("kept.example.com"))
    world.cluster.grant("guest", rules(INGRESS))
    world.routes.restart(wait=False)
    wait_for(lambda: world.page(name="kept").items[0].stale)

    world.endpoints.restart()
    [item] = wait_for(lambda: world.page(name="kept").items)
    assert (item.stale, item.targets) == (True, ["192.0.2.9"])
    assert "forbidden" in world.page().condition.message
    assert world.endpoints.metric("gatewright_source_errors_total", source_type="ingress") == 1
    wait_for(lambda: [source.kind for source in world.page().sources if source.stale] == [INGRESS.key])
    assert world.endpoints.metric("gatewright_source_stale", kind=HTTP_ROUTE.key) == 0
    assert not [source for source in world.page().sources if source.incomplete]

    world.cluster.delete(*ref(make.ingress("kept")))
    world.cluster.grant("guest", rules())
    wait_for(lambda: world.page().condition.status == "True" and not world.targets("kept.example.com"))


def test_no_export_is_made_while_a_kind_is_syncing_or_was_never_listed(mesh, cluster, bus):
    cluster.make_namespace("team-a")
    cluster.grant("guest", rules(INGRESS))
    olm.put(cluster, make.gateway())
    olm.put(cluster, make.route("shop.example.com"))
    mesh.serve("watcher-routes", user="guest", wait=False)
    mesh.serve_each(["watcher-platform", "endpoints"], wait=False)

    def states():
        sources = {source.kind: source for source in ask_endpoints(bus).sources}
        return sources[INGRESS.key].state, sources[HTTP_ROUTE.key].state, sources[HTTP_ROUTE.key].objects

    wait_for(lambda: states() == ("failing", "syncing", 1))
    refused = mesh.run("endpoints", "-o", "yaml")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert "not complete yet: " in refused.stderr and "gateway-httproute: needs gateways" in refused.stderr

    mesh.serve("watcher-gateways")
    wait_for(lambda: "shop.example.com" in mesh.run("endpoints", "-o", "yaml", "--kind", HTTP_ROUTE.key).stdout)
    refused = mesh.run("endpoints", "-o", "yaml")
    assert (refused.returncode, refused.stdout) == (1, "")
    assert all(part in refused.stderr for part in ("ingress: ", "forbidden", "--kind"))

    cluster.grant("guest", rules())
    wait_for(lambda: "shop.example.com" in mesh.run("endpoints", "-o", "yaml").stdout)
