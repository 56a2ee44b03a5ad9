"""A source kind that is declared in one place and missing in another fails here, not silently in production."""

import pytest

from gatewright.endpoints.resolvers import INPUT_KINDS, RESOLVERS, registry
from gatewright.kube.client import Kube
from gatewright.model.messages.endpoints import SOURCE_KINDS, EndpointSettings
from gatewright.model.registry.kinds import BY_KEY
from gatewright.model.registry.route_kinds import ROUTE_KINDS
from tests.deployment.chart import render
from tests.unit.endpoint_objects import Stage, one_of_each_kind

each_input = pytest.mark.parametrize("kind", INPUT_KINDS, ids=lambda kind: kind.key)


def test_two_resolvers_for_one_kind_are_refused():
    with pytest.raises(ValueError, match="two resolvers for the source kind ingress"):
        registry([*RESOLVERS.values(), RESOLVERS["ingress"]])


def test_settings_and_resolvers_name_the_same_kinds_and_all_are_on_by_default():
    assert list(RESOLVERS) == sorted(SOURCE_KINDS) == list(EndpointSettings().kinds)


def test_the_routes_watcher_watches_nothing_that_no_resolver_reads():
    assert set(ROUTE_KINDS) <= set(INPUT_KINDS)


@each_input
async def test_the_registry_and_the_client_know_what_a_resolver_reads(kind):
    assert BY_KEY[kind.key] is kind
    client = Kube(source=None, manager="test")  # with no server, it cannot fall back on discovery
    assert (await client.path(kind.ref())).endswith(f"/{kind.api_versions[0]}/{kind.plural}")


@pytest.mark.parametrize("kind", RESOLVERS)
def test_each_kind_yields_a_name_and_declares_what_it_reads(kind):
    stage = Stage(*one_of_each_kind())
    assert [item.dns_name for item in stage.page(kind=kind).items] == [f"{kind}.example.com"]
    read = {shelf[0] for source, shelves in stage.inventory.reads.items() if source.kind == kind for shelf in shelves}
    assert read <= {other.key for other in RESOLVERS[kind].reads}


@pytest.fixture(scope="module")
def granted():
    """For each service of the rendered chart, the verbs, groups and resources that it holds on the whole cluster."""
    objects = render()
    roles = {obj["metadata"]["name"]: obj["rules"] or [] for obj in objects if obj["kind"] == "ClusterRole"}
    rights = {}
    for binding in (obj for obj in objects if obj["kind"] == "ClusterRoleBinding"):
        for subject in binding["subjects"]:
            rights.setdefault(subject["name"].removeprefix("gatewright-"), set()).update(
                (verb, group, resource)
                for rule in roles.get(binding["roleRef"]["name"], ())
                if "resourceNames" not in rule
                for verb in rule["verbs"]
                for group in rule.get("apiGroups", ())
                for resource in rule.get("resources", ())
            )
    return rights


@each_input
def test_the_chart_lets_each_kinds_watcher_read_it(kind, granted):
    assert {(verb, kind.group, kind.plural) for verb in ("get", "list", "watch")} <= granted[f"watcher-{kind.watcher}"]


def test_the_chart_lets_the_schema_service_read_a_crd(granted):
    assert ("get", "apiextensions.k8s.io", "customresourcedefinitions") in granted["schema"]
