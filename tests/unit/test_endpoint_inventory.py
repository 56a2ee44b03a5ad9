"""The inventory as objects and their lists change: ownership, conflicts, failures, paging."""

import random

import pytest
from pydantic import ValidationError

from gatewright.bus.subjects import MAX_MESSAGE_BYTES
from gatewright.endpoints.lookup import Catalog, Lookup
from gatewright.endpoints.reading import Reading
from gatewright.endpoints.resolvers import RESOLVERS
from gatewright.model.messages.endpoints import EndpointQuery, EndpointSettings
from gatewright.model.messages.endpoints import dns_endpoint as as_dns_endpoint
from tests.unit.endpoint_objects import (
    OURS,
    Stage,
    backend,
    created,
    dns_endpoint,
    endpoint_slice,
    entry,
    gateway,
    gateway_class,
    ingress,
    istio_gateway,
    listener,
    namespace,
    node,
    route,
    scaleway,
    service,
    virtual_service,
)

A, B, IP, OTHER_IP = "a.example.com", "b.example.com", "192.0.2.8", "192.0.2.9"
REV = "istio.io/rev"


def malformed(obj):
    return obj | {"spec": {"rules": "not a list"}}


def test_the_first_kind_owns_a_name_with_all_its_types():
    objects = service(hostname=A, target=f"{IP},2001:db8::1"), ingress(hosts=[A], addresses=[OTHER_IP])
    assert Stage(*objects).lines() == [f"{A} A {OTHER_IP}"]
    assert Stage(*objects, priority=["service"]).lines() == [f"{A} A {IP}", f"{A} AAAA 2001:db8::1"]
    assert Stage(*objects).lines(kind="service") == [f"{A} A {IP}", f"{A} AAAA 2001:db8::1"]


def test_a_name_is_in_conflict_only_while_its_objects_want_different_targets():
    stage = Stage(ingress("two", [A], [IP]), ingress("one", [A], [IP]), ingress("else", [B], [IP]))
    [agreed, _] = stage.page().items
    assert (agreed.conflict, agreed.claim_count, agreed.source.name, agreed.targets) == (False, 2, "one", [IP])

    [contested] = stage.put(ingress("two", [A], [OTHER_IP])).page(conflicts=True).items
    assert (contested.conflict, contested.targets) == (True, [IP, OTHER_IP])
    assert [(claim.name, claim.targets) for claim in contested.claims] == [("one", [IP]), ("two", [OTHER_IP])]

    after = stage.delete(ingress("one")).page()
    assert (after.conflicts, after.items[0].source.name, after.items[0].targets) == (0, "two", [OTHER_IP])


def test_one_dissenter_shows_among_many_that_agree():
    stage = Stage(*(ingress(f"i{n}", [A], [IP]) for n in range(30)), service("last", [OTHER_IP], hostname=A))
    [item] = stage.page().items
    assert item.claim_count == 31
    assert "service/team-a/last" in map(str, item.claims)


def test_weighted_records_are_no_conflict_and_come_out_as_written():
    weight = [{"name": "aws/weight", "value": "10"}]
    blue = entry(A + ".", IP, setIdentifier="blue", recordTTL=60, labels={"resource": "x"}, providerSpecific=weight)
    result = Stage(dns_endpoint(blue), dns_endpoint(entry(A, OTHER_IP, setIdentifier="green"), name="green")).page()
    assert result.conflicts == 0
    assert as_dns_endpoint(result.items)["spec"]["endpoints"] == [
        blue,
        entry(A, OTHER_IP, setIdentifier="green", labels={"resource": "dnsendpoint/team-a/green"}),
    ]


def test_a_filter_for_one_kind_overrides_the_default_and_queries_narrow_both():
    stage = Stage(
        service("in", [IP], hostname=A, labels={"public": "yes"}),
        service("out", [IP], hostname="out.example.com"),
        ingress("in", [B], ["lb.example.net"], namespace="team-b"),
        ingress("out", ["out.example.com"], [IP], labels={"public": "yes"}),
        filter={"labelSelector": "public=yes"},
        filters={"ingress": {"namespace": "team-b"}},
    )
    a, b = f"{A} A {IP}", f"{B} CNAME lb.example.net"
    assert stage.lines() == [a, b]
    assert stage.lines(label_selector="public in (yes)") == stage.lines(name="A.EXAMPLE.com.") == [a]
    assert stage.lines(namespace="team-b") == stage.lines(record_type="cname") == stage.lines(kind="ingress") == [b]
    assert stage.page(kind="ingress", namespace="team-a").total == 0


def test_results_are_copies():
    stage = Stage(service(addresses=[IP], hostname=A))
    stage.page().items[0].targets.append("changed")
    assert stage.lines() == [f"{A} A {IP}"]


@pytest.mark.parametrize(
    ("model", "given", "cause"),
    [
        (EndpointQuery, {"labelSelector": "a in b"}, "bad label selector"),
        (EndpointQuery, {"continue": "bm8"}, "not a continue token"),
        (EndpointQuery, {"continue": "é"}, "not a continue token"),
        (EndpointQuery, {"kind": "pod"}, "gateway-httproute"),
        (EndpointQuery, {"limit": 0}, "greater than or equal to 1"),
        (EndpointSettings, {"priority": ["sevrice"]}, "gateway-httproute"),
        (EndpointSettings, {"filter": {"labelSelector": "=x"}}, "bad label selector"),
        (EndpointSettings, {"filter": {"labels": "a"}}, "Extra inputs"),
    ],
)
def test_bad_queries_and_settings_name_the_cause(model, given, cause):
    with pytest.raises(ValidationError, match=cause):
        model.model_validate(given)


def test_a_failing_list_keeps_its_names_and_shows_them_as_stale():
    stage = Stage(ingress(hosts=[A], addresses=[IP]), service(addresses=[IP], hostname=B))
    result = stage.beat(ingress="failing").beat().page()
    assert [(item.dns_name, item.stale) for item in result.items] == [(A, True), (B, False)]
    assert (result.stale, result.condition.reason, result.condition.message) == (
        True,
        "ReconcileFailed",
        "ingress: 403",
    )
    assert (stage.tracker.errors("ingress"), stage.tracker.is_active("ingress")) == (1, True)

    result = stage.beat(ingress="synced").delete(ingress()).page()
    assert ([item.dns_name for item in result.items], result.stale, result.condition.reason) == (
        [B],
        False,
        "Producing",
    )


def test_names_are_stale_when_what_they_read_fails_or_the_watcher_falls_silent():
    stage = Stage(gateway(), route(A), service(addresses=[IP], hostname=B))
    assert [item.stale for item in stage.beat(gateway="failing").page().items] == [True, False]
    assert stage.source("gateway-httproute").message == "needs gateways: 403"
    assert not stage.beat(gateway="synced", endpointslice="failing").page().stale
    stage.beat(endpointslice="synced").now += 60
    assert [item.stale for item in stage.catch_up().page().items] == [True, True]


def test_an_absent_crd_is_no_error_and_its_names_stay_for_a_while():
    stage = Stage(dns_endpoint(entry(A, IP)))
    stage.states["dnsendpoint"] = "absent"
    result = stage.delete(dns_endpoint()).page()
    assert ([item.stale for item in result.items], result.condition.status) == ([True], "True")
    assert (stage.tracker.errors("dnsendpoint"), stage.tracker.is_active("dnsendpoint")) == (0, False)

    stage.now += stage.inventory.settings.absent_grace_seconds
    assert (stage.beat().lines(), stage.page().stale) == ([], False)
    assert stage.beat(dnsendpoint="synced").put(dns_endpoint(entry(B, IP))).lines() == [f"{B} A {IP}"]


def test_a_crd_that_returns_empty_takes_its_old_names_away():
    stage = Stage(dns_endpoint(entry(A, IP)))
    stage.states["dnsendpoint"] = "absent"
    assert stage.delete(dns_endpoint()).beat(dnsendpoint="synced").lines() == []


def test_an_object_that_fails_is_dropped_unless_all_of_its_kind_fail():
    one, two = ingress("one", [A], [IP]), ingress("two", [B], [IP])
    stage = Stage(one, two).put(malformed(one))
    assert (stage.lines(), stage.tracker.errors("ingress")) == ([f"{B} A {IP}"], 1)
    assert stage.page().problems[0].message == "skipped the object: spec.rules is not a list"

    stage.put(malformed(two))
    assert (stage.lines(), stage.tracker.errors("ingress")) == ([f"{A} A {IP}", f"{B} A {IP}"], 2)
    assert (stage.source("ingress").stale, stage.tracker.is_active("ingress")) == (True, True)
    assert stage.put(two).lines() == [f"{B} A {IP}"]


@pytest.mark.parametrize("kind", sorted(RESOLVERS.keys() - {"istio-gateway"}))
def test_an_object_of_the_wrong_type_is_an_error(kind):
    with pytest.raises(TypeError, match="expected a"):
        RESOLVERS[kind].resolve(Reading(istio_gateway(A)), Lookup(Catalog(OURS)))


def test_an_object_too_large_for_the_bus_is_a_problem_not_a_silent_gap():
    stage = Stage(dns_endpoint(entry(A, IP)))
    stage.inventory.put("dnsendpoint", ("team-a", "huge"), dns_endpoint(name="huge") | {"oversized": True})
    assert "too large" in stage.catch_up().page().problems[0].message
    assert stage.lines() == [f"{A} A {IP}"]


def test_a_disabled_kind_declares_nothing_but_still_gives_addresses():
    objects = service(addresses=[IP], spec={"selector": {"a": "b"}}, hostname=B), istio_gateway(A, selector={"a": "b"})
    stage = Stage(*objects, kinds=["istio-gateway"])
    assert (stage.lines(), stage.source("service").state) == ([f"{A} A {IP}"], "disabled")
    condition = Stage(*objects, kinds=[]).page().condition
    assert (condition.status, condition.reason) == ("Unknown", "NoSourcesEnabled")


def test_a_kind_that_is_still_listing_holds_up_no_other():
    result = Stage(service(addresses=[IP], hostname=A)).beat(ingress="syncing").page()
    assert (result.total, result.condition.status, result.condition.reason) == (1, "Unknown", "Syncing")


@pytest.mark.parametrize(
    ("on_route", "on_namespace", "tag", "reason"),
    [
        ({}, {}, True, None),
        ({}, {}, False, "NoDefaultRevisionTag"),
        ({}, {REV: "theirs"}, True, "NamespaceOfAnotherRevision"),
        ({}, {REV: "default"}, True, None),
        ({}, {REV: OURS.revision}, False, None),
        ({REV: OURS.revision}, {REV: "theirs"}, False, None),
        ({REV: "theirs"}, {REV: OURS.revision}, True, "RouteOfAnotherRevision"),
    ],
)
def test_a_route_that_will_get_no_status_is_reported_and_its_names_are_unconfirmed(on_route, on_namespace, tag, reason):
    stage = Stage(gateway_class(), gateway(), namespace(labels=on_namespace), route(A, accepted=None, labels=on_route))
    stage.inventory.set_istiod(OURS._replace(holds_default_tag=tag))
    result = stage.catch_up().page()
    assert [(r.reason, r.gateways) for r in result.routes_without_status] == (
        [(reason, ["team-a/main"])] if reason else []
    )
    assert [(item.dns_name, item.unconfirmed) for item in result.items] == ([(A, True)] if reason else [])


def test_a_route_from_before_the_default_tag_stays_listed_until_it_is_labelled():
    older, newer = created(1, route(A, accepted=None)), created(9, route(B, name="newer", accepted=None))
    tagged = OURS._replace(tagged_at=created(5, route())["metadata"]["creationTimestamp"])
    stage = Stage(gateway_class(), gateway(), namespace(), older, newer, istiod=tagged)
    [silent] = stage.page().routes_without_status
    assert (silent.source.name, silent.reason) == ("app", "OlderThanDefaultRevisionTag")
    assert f"Label the route {REV}={OURS.revision}" in silent.message
    assert [(item.dns_name, item.unconfirmed) for item in stage.page().items] == [(A, True)]
    assert (
        stage.put(created(1, route(A, accepted=None, labels={REV: OURS.revision}))).page().routes_without_status == []
    )
    assert stage.put(created(1, route(A))).page().routes_without_status == []


def test_only_unanswered_routes_on_our_gateways_are_reported():
    stage = Stage(gateway_class(), gateway(), namespace(labels={REV: "theirs"}), route(A))
    assert (stage.page().routes_without_status_count, stage.page().items[0].unconfirmed) == (0, False)
    edited = route(A)
    edited["metadata"]["generation"] = 2
    assert (stage.put(edited).page().routes_without_status_count, stage.page().items[0].unconfirmed) == (1, True)
    assert stage.put(gateway_class(controller="example.com/other")).page().routes_without_status_count == 0


def test_a_change_resolves_only_the_objects_that_it_affects():
    routes = [route(f"r{n}.example.com", name=f"r{n}", parents=[{"name": f"g{n % 10}"}]) for n in range(100)]
    stage = Stage(gateway_class(), namespace(), *(gateway(name=f"g{n}") for n in range(10)), *routes)

    def cost(obj):
        before = stage.inventory.resolutions
        return stage.put(obj).inventory.resolutions - before

    assert cost(route(A, name="r7", parents=[{"name": "g7"}])) == 1
    assert cost(gateway(name="g3", addresses=[IP])) == 10
    assert cost(gateway(name="g3", addresses=[IP], labels={"unread": "x"})) == 0
    assert cost(node("n1", "10.0.0.1")) == 0


def random_object(pick):
    name, host, ip = (
        pick(["x", "y"]),
        pick([A, B, "*.example.com", "bad..name"]),
        pick([IP, OTHER_IP, "lb.example.net"]),
    )
    selector, labels = {"app": pick("ab")}, pick([{}, {REV: "theirs"}, {"app": "a"}])
    by_label = {"from": "Selector", "selector": {"matchLabels": selector}}
    return pick(
        [
            service(
                name,
                [ip],
                {"selector": selector} | pick([{}, {"type": "NodePort"}, {"clusterIP": "None"}]),
                hostname=host,
            ),
            ingress(name, [host], [ip]),
            istio_gateway(host, name=name, selector=selector, **pick([{}, {"ingress": "x"}])),
            virtual_service(host, name=name, gateways=[pick("xy")]),
            gateway(listener(hostname=pick([None, A]), namespaces=pick([{}, by_label])), name=name, addresses=[ip]),
            route(host, name=name, parents=[{"name": pick("xy")}], accepted=pick(["True", "False", None])),
            gateway_class(controller=pick([OURS.controller_name, "example.com/other"])),
            namespace(labels=labels),
            node(name, pick(["10.0.0.1", "10.0.0.2"])),
            endpoint_slice(name, backend(pick(["10.1.0.1", "10.1.0.2"]), hostname="pod")),
            dns_endpoint(entry(host, ip), name=name),
            scaleway(name, dnsZone=f"{host}.org", type="A", data=ip),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
def test_any_history_ends_as_a_fresh_start_would(seed):
    chance, stage, alive = random.Random(seed), Stage(), {}
    for step in range(200):
        obj = random_object(chance.choice)
        key = obj["apiVersion"], obj["kind"], obj["metadata"]["name"]
        alive[key] = None if chance.random() < 0.25 else obj
        stage.put(obj, gone=alive[key] is None)
        if step % 10 == 9:
            assert stage.page() == Stage(*filter(None, alive.values())).page()
    assert stage.page().total


def all_pages(stage, **query):
    pages = [stage.page(**query)]
    while pages[-1].cursor:
        pages.append(stage.page(**query, cursor=pages[-1].cursor))
    return pages


def test_pages_give_each_entry_once_even_if_earlier_ones_go():
    stage = Stage(*(service(f"s{n}", hostname=f"s{n}.example.com", target=f"{IP},2001:db8::1") for n in range(6)))
    everything = stage.page().items
    pages = all_pages(stage, limit=3)
    assert [len(page.items) for page in pages] == [3, 3, 3, 3]
    assert [item for page in pages for item in page.items] == everything
    assert stage.delete(service("s0"), service("s1")).page(cursor=pages[0].cursor).items == everything[4:]


def test_a_page_fits_in_one_message_whatever_the_objects_hold():
    def huge(n, count):
        return dns_endpoint(entry(f"t{n}.example.com", *(f"{i}{'x' * 999}" for i in range(count))), name=f"t{n}")

    broken = [service(f"{n}{'s' * 250}", hostname=",".join(f"{i}{'é' * 500}" for i in range(20))) for n in range(120)]
    pages = all_pages(Stage(huge(0, 400), huge(1, 400), huge(2, 900), *broken))
    assert all(len(page.model_dump_json().encode()) < MAX_MESSAGE_BYTES - 4096 for page in pages)
    assert [len(item.targets) for page in pages for item in page.items] == [400, 400]
    assert pages[0].problem_count == 2401


def test_a_page_fits_in_one_message_when_every_list_is_full():
    def far(n):
        return {"name": f"{n}{'n' * 250}", "namespace": "z" * 63}

    long = ".".join(["a" * 61] * 4)
    noisy = [dns_endpoint(entry(long, *(f"{n}{i}" + '"' * 400 for i in range(10))), **far(n)) for n in range(120)]
    broken = [service(hostname="\\" * 200, **far(n)) for n in range(120)]
    gateways = [gateway(**far(n)) for n in range(4)]
    silent = [route(parents=[far(i) for i in range(4)], accepted=None, labels={REV: "x"}, **far(n)) for n in range(120)]
    stage = Stage(dns_endpoint(entry(long, "x" * 524_000)), gateway_class(), *gateways, *noisy, *broken, *silent)
    result = stage.page()
    assert (result.total, result.withheld_count, result.problem_count, result.routes_without_status_count) == (
        1,
        120,
        120,
        120,
    )
    assert len(result.model_dump_json().encode()) < MAX_MESSAGE_BYTES - 4096


def test_a_list_that_is_cut_comes_with_its_full_length():
    gateways = [gateway(name=f"g{n}", addresses=[f"192.0.2.{n}{i}" for i in range(3)]) for n in range(1, 7)]
    silent = route(A, parents=[{"name": f"g{n}"} for n in range(1, 7)], accepted=None, labels={REV: "theirs"})
    result = Stage(gateway_class(), *gateways, silent, dns_endpoint(entry(A, "x" * 400, record_type="TXT"))).page()
    [(text, addresses)] = [item.claims for item in result.items]
    assert (len(addresses.targets), addresses.target_count) == (10, 18)
    assert text.targets == ["x" * 297 + "..."]
    assert [(len(each.gateways), each.gateway_count) for each in result.routes_without_status] == [(4, 6)]
