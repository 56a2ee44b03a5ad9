"""An object that would cost too much is refused by name, and an entry is whole or refused."""

import pytest

from gatewright.cli.commands.endpoints import _row
from gatewright.model.messages.endpoints import dns_endpoint as as_dns_endpoint
from gatewright.model.privacy.redact import redact_tree
from tests.unit.costly_objects import SHAPES
from tests.unit.endpoint_objects import (
    Stage,
    backend,
    dns_endpoint,
    endpoint_slice,
    entry,
    gateway,
    ingress,
    listener,
    many_addresses,
    many_names,
    namespace,
    route,
    scaleway,
    service,
    virtual_service,
)

A, IP = "a.example.com", "192.0.2.8"
NEIGHBOUR = ingress("neighbour", [A], [IP], namespace="team-b")


def assert_refused(stage, obj, cause="over the limit of"):
    result = stage.page()
    assert [item.dns_name for item in result.items if item.dns_name.endswith(".com")] == [A]
    [problem] = result.problems
    assert (problem.source.name, problem.refused) == (obj["metadata"]["name"], True)
    assert cause in problem.message
    assert (result.condition.status, result.stale) == ("True", False)


@pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)
def test_an_object_is_refused_past_a_limit_and_listed_again_within_it(shape):
    large, fair = shape(400), shape(40)
    stage = Stage(NEIGHBOUR, *large)
    assert_refused(stage, large[-1])
    result = stage.put(*fair).page(limit=5000)
    assert (result.problems, result.total > 40) == ([], True)


def selecting(terms):
    selector = {"matchExpressions": [{"key": "a", "operator": "NotIn", "values": many_names(terms)}]}
    return gateway(listener(namespaces={"from": "Selector", "selector": selector}))


@pytest.mark.parametrize(
    ("objects", "cause"),
    [
        ([service(hostname=",".join(many_names(5001)), target=IP)], "5,001 names are over the limit of 5,000"),
        ([service(hostname="b.example.com", target=",".join(many_addresses(10_001)))], "10,001 targets"),
        ([ingress(hosts=many_names(1001), addresses=many_addresses(100))], "100,100 pairs"),
        ([dns_endpoint(*(entry(name, IP) for name in many_names(5001)))], "5,001 entries"),
        ([dns_endpoint(entry("b.example.com", *many_addresses(10_001)))], "10,001 targets"),
        ([route(A, parents=[{"name": f"g{n}"} for n in range(1001)])], "steps"),
        ([virtual_service(A, gateways=[f"g{n}" for n in range(1001)])], "steps"),
        ([namespace(), selecting(20_000), route("b.example.com")], "steps"),
        ([scaleway(dnsZone="example.com", type="TXT", data="://a:" * 30_000 + "@")], "steps"),
    ],
)
def test_a_refusal_names_the_limit(objects, cause):
    stage = Stage(NEIGHBOUR, *objects)
    assert_refused(stage, objects[-1], cause)
    assert stage.tracker.errors(stage.page().problems[0].source.kind) == 1


def test_objects_at_the_limits_are_whole():
    wide = Stage(ingress(hosts=many_names(10), addresses=many_addresses(10_000))).page(limit=1)
    assert (wide.total, wide.items[0].targets) == (10, sorted(many_addresses(10_000)))
    assert _row(wide.items[0])[2] == "10,000 in all, too long for a table; see -o json"
    assert Stage(gateway(), route(hostname=",".join(many_names(5000)))).page(limit=1).total == 5000
    assert Stage(ingress(hosts=many_names(5000), tls=many_names(5000), addresses=[IP])).page(limit=1).total == 5000


def test_the_largest_route_that_the_gateway_api_allows_is_listed():
    listeners = [listener(name=f"l{n}", hostname=f"*.z{n}.example.com") for n in range(64)]
    gateways = [gateway(*listeners, name=f"g{n}", addresses=many_addresses(512)[n::32]) for n in range(32)]
    names, parents = [f"a.z{n}.example.com" for n in range(16)], [{"name": f"g{n}"} for n in range(32)]
    assert [len(item.targets) for item in Stage(*gateways, route(*names, parents=parents)).page().items] == [512] * 16


def test_a_refusal_shows_before_other_problems_and_those_asked_for_before_all():
    noisy = [service(f"s{n}", hostname="a..b") for n in range(150)]
    stage = Stage(*noisy, service("z", hostname=",".join(many_names(5001))), service(hostname="a..b", namespace="z"))
    assert str(stage.page().problems[0].source) == "service/team-a/z"
    assert str(stage.page(namespace="z").problems[0].source) == "service/z/echo"


@pytest.mark.parametrize(
    "entries",
    [
        [entry("b.example.com", *(f"{n}{'x' * 999}" for n in range(600)))],
        [entry("b.example.com", *(f"{part}{n}{'x' * 999}" for n in range(300))) for part in "ab"],
        [entry("b.example.com", IP, labels={"note": "x" * 600_000})],
        [entry("b.example.com", IP, providerSpecific=[{"name": "a", "value": "b"}] * 25_000)],
    ],
    ids=["targets", "merged targets", "labels", "provider's settings"],
)
def test_an_entry_that_is_too_large_for_a_page_is_refused_and_never_cut(entries):
    objects = [dns_endpoint(each, name=f"r{n}") for n, each in enumerate(entries)]
    stage = Stage(NEIGHBOUR, *objects)
    assert_refused(stage, objects[0], "refused b.example.com: its ")
    assert stage.page().total == 1


@pytest.mark.parametrize(
    ("kind", "needed", "obj"),
    [
        ("gateway", gateway(), route("b.example.com")),
        (
            "endpointslice",
            endpoint_slice("echo", backend(IP)),
            service(spec={"clusterIP": "None"}, hostname="b.example.com"),
        ),
    ],
)
def test_no_record_is_made_from_an_object_that_the_watcher_had_to_cut(kind, needed, obj):
    stage = Stage(NEIGHBOUR, needed, obj)
    stage.inventory.put(kind, ("team-a", needed["metadata"]["name"]), needed | {"oversized": True})
    assert_refused(stage.catch_up(), obj, f"it needs {needed['kind']}")


def test_no_record_is_exported_with_a_part_masked():
    mail, masked = entry(A, "rua=mailto:a@example.com"), entry("b.example.com", "https://a:b@example.com")
    result = Stage(dns_endpoint(mail, masked)).page()
    exported = as_dns_endpoint(result.items)
    assert redact_tree(exported) == exported
    assert [item.targets for item in result.items] == [mail["targets"]]
    assert "skipped entry 1" in result.problems[0].message
