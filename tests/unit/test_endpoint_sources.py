"""What each kind of object declares."""

import pytest

from gatewright.endpoints.records import parse_ttl
from gatewright.model.messages.endpoints import dns_endpoint as export
from tests.unit.endpoint_objects import (
    NEWER,
    OLDER,
    Stage,
    backend,
    dns_endpoint,
    endpoint_slice,
    entry,
    gateway,
    ingress,
    istio_gateway,
    listener,
    listener_set,
    namespace,
    node,
    route,
    scaleway,
    service,
    virtual_service,
)

A, B, IP = "a.example.com", "b.example.com", "192.0.2.9"
NODES = [node("n1", "10.0.0.1", "198.51.100.1"), node("n2", "10.0.0.2", "198.51.100.2")]
NODE_PORT = {"type": "NodePort", "ports": [{"port": 80, "nodePort": 30080, "protocol": "TCP"}]}
SRV = f"_echo._tcp.{A} SRV 0 50 30080 {A}."
HEADLESS = {"type": "ClusterIP", "clusterIP": "None"}
PODS = endpoint_slice(
    "echo",
    backend("10.1.0.1", hostname="db-0", nodeName="n1"),
    backend("10.1.0.2", nodeName="n1"),
    backend("10.1.0.3", ready=False, nodeName="n2"),
)
RECORD = {"dnsZone": "example.com.", "type": "A", "data": IP}
ELSEWHERE = {"namespace": "team-b", "parents": [{"name": "main", "namespace": "team-a"}]}
BY_LABEL = listener(namespaces={"from": "Selector", "selector": {"matchLabels": {"expose": "yes"}}})
OPEN, ON_SET = gateway(sets_from={"from": "All"}), [{"kind": "ListenerSet", "name": "more"}]

CASES = {
    "three IPs are one A": (
        [service(addresses=["192.0.2.3", "192.0.2.1", "192.0.2.2"], hostname=A)],
        [f"{A} A 192.0.2.1,192.0.2.2,192.0.2.3"],
    ),
    "a balancer's name is a CNAME": (
        [service(addresses=["lb.example.net."], hostname=A)],
        [f"{A} CNAME lb.example.net"],
    ),
    "no CNAME beside an address": ([service(addresses=[IP, "lb.example.net"], hostname=A)], [f"{A} A {IP}"]),
    "no hostname": ([service(addresses=[IP])], []),
    "no address yet": ([service(hostname=A)], []),
    "trailing dot and case": ([service(addresses=[IP], hostname="A.example.com.")], [f"{A} A {IP}"]),
    "lists with spaces": (
        [service(addresses=["192.0.2.1"], hostname=f" {A}, {B},", target=f"{IP} , 2001:DB8:0::1")],
        [f"{A} A {IP}", f"{A} AAAA 2001:db8::1", f"{B} A {IP}", f"{B} AAAA 2001:db8::1"],
    ),
    "external IPs first": ([service(addresses=["192.0.2.1"], spec={"externalIPs": [IP]}, hostname=A)], [f"{A} A {IP}"]),
    "ExternalName": ([service(spec={"type": "ExternalName", "externalName": B}, hostname=A)], [f"{A} CNAME {B}"]),
    "ClusterIP": ([service(spec={"type": "ClusterIP", "clusterIP": "10.0.0.9"}, hostname=A)], []),
    "another controller's": ([service(addresses=[IP], hostname=A, controller="other")], []),
    "dns-controller's": ([service(addresses=[IP], hostname=A, controller="dns-controller")], [f"{A} A {IP}"]),
    "NodePort": ([service(spec=NODE_PORT, hostname=A), *NODES], [SRV, f"{A} A 198.51.100.1,198.51.100.2"]),
    "NodePort, no external address": (
        [service(spec=NODE_PORT, hostname=A), node("n1", "10.0.0.1")],
        [SRV, f"{A} A 10.0.0.1"],
    ),
    "NodePort, private": (
        [service(spec=NODE_PORT, hostname=A, access="private"), *NODES],
        [SRV, f"{A} A 10.0.0.1,10.0.0.2"],
    ),
    "NodePort, local traffic": (
        [service(spec=NODE_PORT | {"externalTrafficPolicy": "Local"}, hostname=A), *NODES, PODS],
        [SRV, f"{A} A 198.51.100.1"],
    ),
    "NodePort, no node": ([service(spec=NODE_PORT, hostname=A)], [SRV]),
    "NodePort, cordoned node": (
        [service(spec=NODE_PORT, hostname=A), NODES[0], node("n2", "10.0.0.2", "198.51.100.2", cordoned=True)],
        [SRV, f"{A} A 198.51.100.1"],
    ),
    "NodePort, local traffic and no ready pod": (
        [
            service(spec=NODE_PORT | {"externalTrafficPolicy": "Local"}, hostname=A),
            endpoint_slice("echo", backend("10.1.0.3", ready=False, nodeName="n2")),
            *NODES,
        ],
        [SRV, f"{A} A 198.51.100.2"],
    ),
    "NodePort as an alias": ([service(spec=NODE_PORT, hostname=A, alias="true"), NODES[0]], [f"{A} A 198.51.100.1"]),
    "the older prefix": ([service(addresses=[IP], hostname=A, prefix=OLDER)], [f"{A} A {IP}"]),
    "an internal name": (
        [service(addresses=[IP], spec={"clusterIP": "10.0.0.9"}, hostname=A, internal_hostname=B)],
        [f"{A} A {IP}", f"{B} A 10.0.0.9"],
    ),
    "ExternalName with external IPs": (
        [service(spec={"type": "ExternalName", "externalName": B, "externalIPs": [IP]}, hostname=A)],
        [f"{A} A {IP}"],
    ),
    "Ingress, its spec only": (
        [ingress(hosts=[A], addresses=[IP], hostname=B, ingress_hostname_source="Defined-Hosts-Only")],
        [f"{A} A {IP}"],
    ),
    "Ingress, its annotation only": (
        [ingress(hosts=[A], addresses=[IP], hostname=B, ingress_hostname_source="annotation-only")],
        [f"{B} A {IP}"],
    ),
    "route, its spec only": (
        [gateway(), route(A, hostname=B, gateway_hostname_source="defined-hosts-only")],
        [f"{A} A 192.0.2.1"],
    ),
    "route, its annotation only": (
        [gateway(), route(A, hostname=B, gateway_hostname_source="annotation-only")],
        [f"{B} A 192.0.2.1"],
    ),
    "one CNAME of two": (
        [service("x", ["two.example.net"], hostname=A), service("y", ["one.example.net"], hostname=A)],
        [f"{A} CNAME one.example.net"],
    ),
    "ListenerSet": ([OPEN, listener_set(listener(hostname=A)), route(parents=ON_SET)], [f"{A} A 192.0.2.1"]),
    "ListenerSet's target wins": (
        [gateway(sets_from={"from": "All"}, target=B), listener_set(listener(), target=IP), route(A, parents=ON_SET)],
        [f"{A} A {IP}"],
    ),
    "ListenerSet on a closed Gateway": ([gateway(), listener_set(listener()), route(A, parents=ON_SET)], []),
    "ListenerSet refused": ([OPEN, listener_set(listener(), accepted="False"), route(A, parents=ON_SET)], []),
    "ListenerSet's listener refused": (
        [
            OPEN,
            listener_set(listener(hostname=A), listener(hostname=B, name="b"), refused=["b"]),
            route(parents=ON_SET),
        ],
        [f"{A} A 192.0.2.1"],
    ),
    "ListenerSet admits its own namespace": (
        [
            OPEN,
            listener_set(listener(), parent={"name": "main", "namespace": "team-a"}, namespace="team-b"),
            route(A, parents=[ON_SET[0] | {"namespace": "team-b"}]),
            route(B, parents=ON_SET, namespace="team-b"),
        ],
        [f"{B} A 192.0.2.1"],
    ),
    "headless": ([service(spec=HEADLESS, hostname=A), PODS], [f"{A} A 10.1.0.1,10.1.0.2", f"db-0.{A} A 10.1.0.1"]),
    "headless, with pods not ready": (
        [service(spec=HEADLESS | {"publishNotReadyAddresses": True}, hostname="*.example.com"), PODS],
        ["*.example.com A 10.1.0.1,10.1.0.2,10.1.0.3"],
    ),
    "headless, by node": (
        [service(spec=HEADLESS, hostname=A, endpoints_type="NodeExternalIP"), PODS, *NODES],
        [f"{A} A 198.51.100.1", f"db-0.{A} A 198.51.100.1"],
    ),
    "Ingress": (
        [ingress(hosts=[A, ""], tls=[A, B], addresses=[IP], hostname="c.example.com")],
        [f"{A} A {IP}", f"{B} A {IP}", f"c.example.com A {IP}"],
    ),
    "Ingress with a target": ([ingress(hosts=[A], addresses=[IP], target=B)], [f"{A} CNAME {B}"]),
    "Istio hosts": (
        [istio_gateway("ns/foo.example.com", "*", "ns/*", "bar.example.com", "./bar.example.com", target=IP)],
        [f"bar.example.com A {IP}", f"foo.example.com A {IP}"],
    ),
    "Istio Gateway behind an Ingress": (
        [istio_gateway(A, ingress="edge/web"), ingress(namespace="edge", addresses=[IP])],
        [f"{A} A {IP}"],
    ),
    "Istio Gateway's Services": (
        [
            istio_gateway(A, selector={"istio": "edge", "zone": "a"}),
            service("one", [IP], {"selector": {"istio": "edge", "zone": "a", "more": "x"}}, namespace="edge"),
            service("two", ["192.0.2.2"], {"selector": {"istio": "edge"}}),
        ],
        [f"{A} A {IP}"],
    ),
    "Istio Gateway with no selector": ([istio_gateway(A), service(addresses=[IP], spec={"selector": {"a": "b"}})], []),
    "VirtualService with no real host": ([virtual_service("*", "", "10.0.0.1", target=IP)], []),
    "VirtualService's admitted hosts": (
        [
            istio_gateway("*.example.com", target=IP),
            virtual_service(A, "a.example.org", gateways=["mesh", "x", "edge"]),
        ],
        [f"*.example.com A {IP}", f"{A} A {IP}"],
    ),
    "VirtualService from another namespace": (
        [
            istio_gateway("./*", "team-c/*", target=IP),
            virtual_service(A, gateways=["team-a/edge"], namespace="team-b"),
            virtual_service(B, gateways=["team-a/edge"], namespace="team-c"),
        ],
        [f"{B} A {IP}"],
    ),
    "VirtualService exports": (
        [
            istio_gateway("*", target=IP),
            virtual_service(A, gateways=["team-a/edge"], namespace="team-b", export_to=["."]),
            virtual_service(B, gateways=["team-a/edge"], namespace="team-c", export_to=["team-a"]),
        ],
        [f"{B} A {IP}"],
    ),
    "route with no parent": ([route(A, parents=[])], []),
    "route takes its Gateway's addresses": ([gateway(addresses=[IP, IP]), route(A)], [f"{A} A {IP}"]),
    "Gateway's target wins": ([gateway(target=B), route(A)], [f"{A} CNAME {B}"]),
    "route refused": ([gateway(), route(A, accepted="False")], []),
    "route not judged yet": ([gateway(), route(A, accepted=None)], []),
    "route on a Service": ([gateway(), route(A, parents=[{"name": "main", "kind": "Service", "group": ""}])], []),
    "route within a wildcard": (
        [gateway(listener(hostname="*.example.com")), route("X.y.example.com", "example.com", "a.example.org")],
        ["x.y.example.com A 192.0.2.1"],
    ),
    "listener within a wildcard": ([gateway(listener(hostname=A)), route("*.example.com")], [f"{A} A 192.0.2.1"]),
    "route with no names": (
        [gateway(listener(hostname=A), listener("HTTPS", B, "tls"), listener(name="any")), route()],
        [f"{A} A 192.0.2.1", f"{B} A 192.0.2.1"],
    ),
    "section name": (
        [
            gateway(listener(hostname=A), listener(hostname=B, name="b")),
            route(parents=[{"name": "main", "sectionName": "b"}]),
        ],
        [f"{B} A 192.0.2.1"],
    ),
    "port": (
        [gateway(listener(hostname=A), listener(hostname=B, port=81)), route(parents=[{"name": "main", "port": 81}])],
        [f"{B} A 192.0.2.1"],
    ),
    "protocol": ([gateway(listener("TCP")), route(A), route(B, kind="TLSRoute")], []),
    "TCP route on a TLS listener": ([gateway(listener("TLS", A)), route(kind="TCPRoute")], [f"{A} A 192.0.2.1"]),
    "allowed kinds": (
        [gateway(listener(kinds=[{"kind": "GRPCRoute"}])), route(A), route(B, kind="GRPCRoute")],
        [f"{B} A 192.0.2.1"],
    ),
    "same namespace by default": ([gateway(), route(A, **ELSEWHERE)], []),
    "all namespaces": ([gateway(listener(namespaces={"from": "All"})), route(A, **ELSEWHERE)], [f"{A} A 192.0.2.1"]),
    "namespaces by label": (
        [gateway(BY_LABEL), namespace(), namespace("team-b", {"expose": "yes"}), route(A), route(B, **ELSEWHERE)],
        [f"{B} A 192.0.2.1"],
    ),
    "DNSEndpoint with a null": ([dns_endpoint(None, {"targets": [IP]}, entry(A, IP))], [f"{A} A {IP}"]),
    "Scaleway name": ([scaleway(name="api", **RECORD)], [f"api.example.com A {IP}"]),
    "Scaleway zone alone": ([scaleway(**RECORD)], [f"example.com A {IP}"]),
    **{f"Scaleway without {key}": ([scaleway(**{k: v for k, v in RECORD.items() if k != key})], []) for key in RECORD},
}


@pytest.mark.parametrize(("objects", "expected"), CASES.values(), ids=CASES)
def test_objects_declare_these_records_in_any_order_of_arrival(objects, expected):
    for order in (objects, objects[::-1]):
        stage = Stage()
        for obj in order:
            stage.put(obj)
        assert stage.lines() == expected
        assert stage.page().problems == []


def test_the_resource_label_names_the_object_unless_it_is_given():
    stage = Stage(
        service(addresses=[IP], hostname=A),
        dns_endpoint(entry(B, IP, labels={"resource": "mine"})),
        scaleway(name="c", ttl=60, **RECORD),
    )
    assert [(item.labels, item.record_ttl) for item in stage.page().items] == [
        ({"resource": "service/team-a/echo"}, 0),
        ({"resource": "mine"}, 0),
        ({"resource": "record//rec"}, 60),
    ]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1", 1), ("10m", 600), ("1h30m", 5400), ("1.5s", 1), ("1500ms", 1), ("2147483647", 2147483647)]
    + [(bad, None) for bad in ("0", "-5", "2147483648", "500ms", "ten", "10 m", "1d", "1m5", "٣", "9" * 5000)],
    ids=lambda value: str(value)[:12],
)
def test_a_ttl_is_seconds_or_a_duration_within_range(text, seconds):
    assert parse_ttl(text) == seconds


@pytest.mark.parametrize(
    "bad", ["x" * 64 + ".example.com", "a..b", "a.*.com", "-a.com", "<b>.com", "ü.com", "a." * 130 + "com", "a\x1b[0m"]
)
def test_a_bad_name_is_counted_and_its_neighbours_stay(bad):
    stage = Stage(service(addresses=[IP], hostname=f"{bad},{A}"))
    assert stage.lines() == [f"{A} A {IP}"]
    [problem] = stage.page().problems
    assert str(problem.source) == "service/team-a/echo"
    assert "not a host name" in problem.message and problem.message.isprintable()
    assert stage.tracker.errors("service") == 1


def test_bad_annotations_are_counted_and_ignored():
    stage = Stage(service(addresses=[IP], hostname=A, ttl="soon", target="10.0.0.256,http://x"))
    assert stage.lines() == [f"{A} A {IP}"]
    assert stage.tracker.errors("service") == 3
    assert stage.put(service(addresses=[IP], hostname=A, ttl="10m")).page().items[0].record_ttl == 600
    assert stage.page().problem_count == 0


def test_a_bad_entry_does_not_take_its_dnsendpoint_with_it():
    stage = Stage(dns_endpoint("text", entry(B, 7), entry(B, IP, labels={"a": 1}), entry(A, IP, recordTTL=-1)))
    assert stage.lines() == [f"{A} A {IP}"]
    assert stage.tracker.errors("dnsendpoint") == 4


def test_the_newer_prefix_wins_for_each_annotation():
    both = service(addresses=[IP], hostname=A, aws_weight="1")
    both["metadata"]["annotations"] |= {f"{OLDER}hostname": B, f"{OLDER}ttl": "60", f"{OLDER}aws-weight": "2"}
    [item] = Stage(both).page().items
    assert (item.dns_name, item.record_ttl, item.provider_specific) == (A, 60, [{"name": "aws/weight", "value": "1"}])


def test_weighted_records_stay_apart_and_are_no_conflict():
    stage = Stage(
        service("blue", ["blue.example.net"], hostname=A, set_identifier="blue", aws_weight="90"),
        service("green", [IP], hostname=A, set_identifier="green", aws_weight="10", cloudflare_proxied="true"),
    )
    found = [
        (e.set_identifier, e.targets, {p["name"]: p["value"] for p in e.provider_specific}) for e in stage.page().items
    ]
    assert found == [
        ("green", [IP], {"aws/weight": "10", f"{NEWER}cloudflare-proxied": "true"}),
        ("blue", ["blue.example.net"], {"aws/weight": "90"}),
    ]
    assert (stage.page().conflicts, stage.page().problems) == (0, [])


@pytest.mark.parametrize(
    ("obj", "said", "names"),
    [
        (route(A, target=IP), "put it on the Gateway", [A]),
        (route(A, record_type="ptr"), f"did not read the annotation '{NEWER}record-type'", [A]),
        (route(A, gateway_hostname_source="spec"), "ignored gateway-hostname-source 'spec'", [A]),
        (ingress(hosts=[A], addresses=[IP], ingress_hostname_source="spec"), "skipped every name", []),
        (route(A, set_identifier="x" * 257), "257 characters of set-identifier", []),
        (route(A, webhook_url="https://me:secret@example.net"), "a URL with a password", []),
        (route(hostname=",".join(f"h{n}.{A}" for n in range(99)), aws_note="x" * 200_000), "steps of work", []),
    ],
)
def test_an_annotation_that_is_not_obeyed_is_named(obj, said, names):
    page = Stage(gateway(), obj).page()
    assert [(item.dns_name, item.targets) for item in page.items] == [(name, ["192.0.2.1"]) for name in names]
    [problem] = page.problems
    assert said in problem.message and "secret" not in page.model_dump_json()


def test_an_export_that_is_applied_keeps_no_name_alive():
    stage = Stage(service(addresses=[IP], hostname=A))
    applied = export(stage.page().items)
    applied["metadata"]["namespace"] = "dns"
    assert stage.put(applied).lines() == [f"{A} A {IP}"]
    assert stage.delete(service()).lines() == []
