"""The defaults that let a proxy stop gracefully, when they arrive, and istiod's size."""

import random
from dataclasses import replace

import orjson
import pytest

from gatewright.installer.control_plane.helm.record import Hold, Record, record_secret
from gatewright.installer.control_plane.helm.target import _shape
from gatewright.installer.control_plane.values.proxy_pods import pod_spec, proxy_container
from gatewright.installer.steps import Deploy, Write
from gatewright.model.api.installation import InvalidSpec, spec_of
from gatewright.model.objects import Ref, dig, digest, merge
from gatewright.model.settings import Settings
from tests.rig.objects import DEFAULT_CLASS
from tests.unit.test_helm_decisions import GUARDED, NAMES, Case
from tests.unit.world import World, assert_golden, gateway_class

# What the released commit gave every class.
RELEASED = {
    "deployment": {
        "spec": {
            "template": {
                "spec": {"containers": [{"name": "istio-proxy", "terminationMessagePolicy": "FallbackToLogsOnError"}]}
            }
        }
    },
    "horizontalPodAutoscaler": {"spec": {"minReplicas": 2, "maxReplicas": 10}},
}
CHART_DEFAULTS = {"global": {"proxy": {"image": "proxyv2", "logLevel": "warning"}}}


def installation(**spec):
    return Case(spec=spec).more["installation"]


def nodes(count, **labels):
    return [Ref("v1", "Node", "", f"node-{n}").stub(labels=labels) for n in range(count)]


def of_class(overlay, name=DEFAULT_CLASS):
    return {"gatewayClasses": {name: overlay}}


def with_pod(**spec):
    return {"deployment": {"spec": {"template": {"spec": spec}}}}


def values_of(case):
    """What the release has once the plan is carried out."""
    steps = [step for step in case.plan().actions if isinstance(step, Deploy)]
    return steps[0].values if steps else case.releases.deployed.values


def overlay_of(case, name=DEFAULT_CLASS):
    return values_of(case)["gatewayClasses"][name]


def waiting(result):
    return {name: each.reason for name, each in result.outcome.class_conditions if each.type == "DefaultsApplied"}


def released(**spec):
    """A release of v1.30.1 as the released commit made it."""
    case = Case(istio_version="v1.30.1", spec=spec).deploy(defaults=CHART_DEFAULTS)
    overlay = merge(RELEASED, dig(spec, "values", "gatewayClasses", DEFAULT_CLASS, default={}))
    old = replace(case.releases.deployed, values=case.releases.deployed.values | of_class(overlay))
    case.releases = replace(case.releases, last=old, deployed=old, good=old)
    return case.write()


def test_a_new_install_has_every_default_in_both_modes():
    helm = overlay_of(Case())
    [istio] = [s.body for s in World(gateway_class()).plan().actions if isinstance(s, Write) and s.ref.kind == "Istio"]
    assert istio["spec"]["values"]["gatewayClasses"][DEFAULT_CLASS] == helm
    assert_golden("class_overlay", helm)


@pytest.mark.parametrize(("timeout", "grace"), [(None, 90), ("1s", 31), ("5m", 330), ("1h30m", 5430), ("24h", 86430)])
def test_the_grace_period_follows_the_drain_timeout(timeout, grace):
    assert pod_spec(overlay_of(Case(spec={"drainTimeout": timeout})))["terminationGracePeriodSeconds"] == grace


@pytest.mark.parametrize("timeout", ["60", "0s", "25h", "1.5m", "60S", " 60s", "60s\n", "-5s", ""])
def test_a_drain_timeout_that_is_no_time_is_named(timeout):
    with pytest.raises(InvalidSpec, match=r"spec.drainTimeout: .* from 1s to 24h, such as 90s"):
        spec_of(installation(drainTimeout=timeout))


def test_an_overlay_with_its_own_containers_keeps_the_drain():
    own = [{"name": "logs", "image": "x"}, {"name": "istio-proxy", "env": [{"name": "A", "value": "1"}]}]
    for containers in (own, own[:1]):
        overlay = overlay_of(Case(spec={"values": of_class(with_pod(containers=containers))}))
        assert pod_spec(overlay)["containers"][0] == own[0]
        assert proxy_container(overlay)["lifecycle"] == {"preStop": {"sleep": {"seconds": 5}}}
        assert proxy_container(overlay)["env"][-1] == {"name": "EXIT_ON_ZERO_ACTIVE_CONNECTIONS", "value": "true"}


def test_no_default_stands_beside_a_value_that_excludes_it():
    def given(values):
        return overlay_of(Case(spec={"values": values}))

    hook = {"preStop": {"exec": {"command": ["sleep", "20"]}}}
    assert "lifecycle" not in proxy_container(given({"global": {"proxy": {"lifecycle": hook}}}))
    own_hook = of_class(with_pod(containers=[{"name": "istio-proxy", "lifecycle": hook}]))
    assert proxy_container(given(own_hook))["lifecycle"] == hook
    metadata = {"proxyMetadata": {"EXIT_ON_ZERO_ACTIVE_CONNECTIONS": "false"}}
    assert "env" not in proxy_container(given({"meshConfig": {"defaultConfig": metadata}}))
    budget = given(of_class({"podDisruptionBudget": {"spec": {"minAvailable": 1}}}))["podDisruptionBudget"]
    assert budget["spec"] == {"minAvailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}
    assert "podDisruptionBudget" not in given(of_class({"podDisruptionBudget": None}))
    for strategy in ({"type": "Recreate"}, {"rollingUpdate": {"maxSurge": 0}}):
        overlay = given(of_class({"deployment": {"spec": {"strategy": strategy}}}))
        assert overlay["deployment"]["spec"]["strategy"] == strategy


def test_a_cluster_without_zones_is_spread_over_its_nodes_alone():
    def keys(*cluster):
        spread = pod_spec(overlay_of(Case().put(*cluster)))["topologySpreadConstraints"]
        return [each["topologyKey"].rpartition("/")[2] for each in spread]

    assert keys(*nodes(3)) == ["hostname"]
    assert keys(*nodes(3, **{"topology.kubernetes.io/zone": "a"})) == keys(*nodes(1)) == ["hostname", "zone"]


def test_a_cluster_too_old_for_the_sleep_gets_the_rest():
    container = proxy_container(overlay_of(Case().given(kubernetes=(1, 29))))
    assert "lifecycle" not in container and container["env"]


def test_a_running_release_gets_the_budget_at_once_and_comes_to_rest():
    case = released()
    at_once = {
        "podDisruptionBudget": {"spec": {"maxUnavailable": 1, "unhealthyPodEvictionPolicy": "AlwaysAllow"}},
        "deployment": {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 0}}}},
    }
    assert overlay_of(case) == merge(RELEASED, at_once)
    result = case.deploy().plan()
    assert not any(isinstance(step, Deploy) for step in result.actions)
    assert waiting(result) == {DEFAULT_CLASS: "WaitingForRestart"}
    assert result.conditions["ControllerReady"].status == "True"


PINNED = {"values": {"global": {"proxy": {"image": "example.com/proxy:1"}}}}
SIZED = {"values": of_class(with_pod(containers=[{"name": "istio-proxy", "resources": {"limits": {"cpu": "1"}}}]))}
MORE_MEMORY = {"values": {"global": {"proxy": {"resources": {"limits": {"memory": "2Gi"}}}}}}
CHANGES = {
    "a version": ({}, {"version": "v1.30.3"}, True),
    "the drain timeout, even at its default": ({}, {"drainTimeout": "60s"}, True),
    "the proxies' placement": ({}, {"gatewayPlacement": {"nodeSelector": {"edge": "yes"}}}, True),
    "a pull Secret": ({}, {"imagePullSecrets": [{"name": "pull"}]}, True),
    "the proxies' configuration": ({}, {"values": {"meshConfig": {"defaultConfig": {"concurrency": 4}}}}, True),
    "the proxies' resources": ({}, MORE_MEMORY, True),
    "resources that the class overrides": (SIZED, MORE_MEMORY, False),
    "a version, under a whole image": (PINNED, {"version": "v1.30.3"}, False),
    "a hub, under a whole image": (PINNED, {"values": {"global": {"hub": "example.com"}}}, False),
    "a value that repeats the chart's": ({}, {"values": {"global": {"proxy": {"logLevel": "warning"}}}}, False),
    "istiod's placement": ({}, {"nodePlacement": {"nodeSelector": {"infra": "yes"}}}, False),
    "the access log": ({}, {"values": {"meshConfig": {"accessLogEncoding": "JSON"}}}, False),
    "the Service": ({}, {"values": of_class({"service": {"spec": {"type": "NodePort"}}})}, False),
}


@pytest.mark.parametrize("name", CHANGES)
def test_the_drain_joins_only_a_change_that_restarts_the_proxies(name):
    before, change, restarts = CHANGES[name]
    case = released(**before).given(installation=installation(**merge(before, change)))
    assert ("lifecycle" in proxy_container(overlay_of(case))) == restarts
    assert bool(waiting(case.plan())) != restarts


def test_a_new_class_has_the_drain_while_an_old_one_waits():
    case = released().put(gateway_class("second", **GUARDED))
    assert overlay_of(case, "second") == overlay_of(Case())
    assert waiting(case.plan()) == {DEFAULT_CLASS: "WaitingForRestart"}


def test_neither_a_deleted_drain_timeout_nor_a_new_node_restarts_the_proxies():
    case = Case(spec={"drainTimeout": "5m"}).deploy()
    before = pod_spec(overlay_of(case))
    assert pod_spec(overlay_of(case.put(*nodes(2)))) == before
    assert pod_spec(overlay_of(case.given(installation=None))) == before
    assert pod_spec(overlay_of(case.given(installation=installation(drainTimeout="2m")))) != before


def test_the_drain_waits_when_only_the_record_remembers_the_release():
    case = released()
    case.releases = replace(case.releases, last=None, deployed=None)
    assert pod_spec(overlay_of(case)) == pod_spec(RELEASED)


def test_in_olm_mode_the_drain_waits_for_a_real_change_of_version():
    def overlay(version):
        world = World(gateway_class(), istio_version="v1.30-latest").settle()
        istio = world.objects[NAMES.istio_ref]
        istio["spec"]["values"]["gatewayClasses"] = {DEFAULT_CLASS: RELEASED}
        world.put(NAMES.istio_revision_ref.stub() | {"spec": {"version": "v1.30.3"}})
        world.settings = world.settings.model_copy(update={"istio_version": version})
        return world.settle().objects[NAMES.istio_ref]["spec"]["values"]["gatewayClasses"][DEFAULT_CLASS]

    for same in ("v1.30-latest", "v1.30.3"):
        assert pod_spec(overlay(same)) == pod_spec(RELEASED) and "podDisruptionBudget" in overlay(same)
    assert overlay("v1.31.0") == overlay_of(Case())


def test_a_hold_of_the_released_commit_outlasts_the_new_defaults():
    failed = {"values": {"pilot": {"env": {"BROKEN": "1"}}}}
    hold = Hold(version="v1.30.1", shape=digest(_shape(released(**failed).releases.deployed.values)), cause="slow")
    case = released().given(installation=installation(**failed)).put(*nodes(3))
    case.put(record_secret(NAMES, Record(hold=hold), case.releases.good))
    assert case.plan().conditions["ControllerReady"].reason == "UpgradeHeld"
    assert "BROKEN" not in values_of(case)["pilot"]["env"]
    assert pod_spec(overlay_of(case)) == pod_spec(RELEASED)


def test_the_most_classes_fit_in_the_charts_config_map_with_or_without_the_drain():
    classes = [gateway_class(f"class-{n:03}", **GUARDED) for n in range(Settings().max_classes)]
    assert waiting(Case(*classes).plan()) == {}

    placed = Case(*classes, spec={"gatewayPlacement": {"tolerations": [{"key": "edge", "operator": "Exists"}] * 3}})
    assert 2 * len(orjson.dumps(values_of(placed), option=orjson.OPT_INDENT_2)) < 2**20 - 30_000
    left_out = waiting(placed.plan())
    assert set(left_out.values()) == {"ValuesTooLarge"} and "class-000" not in left_out
    assert not any(isinstance(step, Deploy) for step in placed.deploy().plan().actions)


def test_any_overlay_gives_a_plan_that_comes_to_rest():
    chance = random.Random(7)
    keys = [
        "spec",
        "template",
        "containers",
        "name",
        "lifecycle",
        "preStop",
        "env",
        "strategy",
        "rollingUpdate",
        "topologySpreadConstraints",
    ]

    def anything(depth):
        choice = chance.random()
        if depth == 0 or choice < 0.2:
            return chance.choice([None, "istio-proxy", 0, [], {}])
        if choice < 0.4:
            return [anything(depth - 1), {"name": "istio-proxy", chance.choice(keys): anything(depth - 1)}]
        return {key: anything(depth - 1) for key in chance.sample(keys, 3)}

    for _ in range(150):
        overlay = chance.choice([with_pod(containers=anything(3)), {"deployment": {"spec": anything(3)}}])
        spec = {"values": of_class(overlay | {"podDisruptionBudget": {"spec": anything(2)}})}
        case = chance.choice([released(), Case()]).given(installation=installation(**spec)).deploy()
        assert not any(isinstance(step, Deploy) for step in case.plan().actions), spec


def size_of(case):
    values = values_of(case)
    return dig(values, "pilot", "autoscaleMin"), values["global"]["defaultPodDisruptionBudget"]["enabled"]


@pytest.mark.parametrize(
    ("count", "spec", "size"),
    [
        (1, {}, (None, False)),
        (2, {}, (2, True)),
        (1, {"replicas": "Auto"}, (1, False)),
        (2, {"replicas": "Auto"}, (2, True)),
        (2, {"replicas": 1}, (1, False)),
        (2, {"replicas": 4}, (4, True)),
        (2, {"values": {"autoscaleMin": 3}}, (None, True)),
        (2, {"values": {"pilot": {"autoscaleMin": 1}}}, (1, True)),
        (2, {"values": {"pilot": {"autoscaleMax": 1}}}, (None, True)),
        (2, {"values": {"global": {"defaultPodDisruptionBudget": {"enabled": False}}}}, (2, False)),
    ],
)
def test_istiod_is_a_pair_with_a_budget_on_several_nodes_unless_the_admin_says_otherwise(count, spec, size):
    case = Case(spec=spec).put(*nodes(count))
    assert size_of(case) == size
    assert dig(values_of(case), "pdb", "unhealthyPodEvictionPolicy") == ("AlwaysAllow" if size[1] else None)


def test_istiod_keeps_its_size_while_no_node_can_be_seen():
    case = Case().put(*nodes(2)).deploy()
    del case.world.objects[Ref.of(nodes(2)[1])]
    assert size_of(case) == (None, False)
    del case.world.objects[Ref.of(nodes(1)[0])]
    assert size_of(case) == (2, True)


def test_istiod_gets_no_second_budget():
    own = Ref("policy/v1", "PodDisruptionBudget", NAMES.operand_namespace, "own").stub()
    assert size_of(Case().put(*nodes(2), own | {"spec": {"selector": {"matchLabels": {"app": "istiod"}}}})) == (
        2,
        False,
    )
    assert size_of(Case().put(*nodes(2), own | {"spec": {"selector": {"matchLabels": {"app": "router"}}}})) == (2, True)
