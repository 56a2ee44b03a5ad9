"""What a rehearsal runs, and how two served sets are compared."""

import random

from gatewright.health import losses
from gatewright.health.served import served_set
from gatewright.installer.rollout import second_istiod
from gatewright.installer.rollout.shadows import shadow
from gatewright.model.api.rollout import Item, mark_of, with_mark
from gatewright.model.names import Names
from gatewright.model.objects import Ref

NAMES = Names()
CLUSTER = "outbound|80||cart.apps.svc.cluster.local"


def random_items(chance):
    items = set()
    for port in chance.sample([80, 443, 8443], chance.randint(0, 3)):
        items.add(Item("listener", port))
        for host in chance.sample("abc", chance.randint(0, 3)):
            kinds = ("route", "backend", "endpoints")[: chance.randint(1, 3)]
            items |= {Item(kind, port, host, "apps.r.0" if kind == "route" else CLUSTER) for kind in kinds}
    return items


def test_a_loss_is_always_told_and_a_gain_or_a_renamed_route_is_none():
    chance = random.Random(1)
    for _ in range(300):
        before, after = random_items(chance), random_items(chance)
        renamed = {each._replace(name="other") if each.kind == "route" else each for each in before}
        assert losses.lost(before, before | after) == losses.lost(before, renamed) == set()
        told = dict(losses.tell("apps/a", losses.lost(before, after), after, "lost"))
        assert bool(told) == bool(before - after)
        assert {f"{each.host}:{each.port}" for each in before - after if each.host} <= told.keys()


def test_a_passthrough_route_counts_and_a_backend_that_no_route_leads_to_does_not():
    address = {"socket_address": {"port_value": 8443}}
    proxy = {"name": "envoy.filters.network.tcp_proxy", "typed_config": {"cluster": CLUSTER}}
    chain = {"filter_chain_match": {"server_names": ["A.example.com"]}, "filters": [proxy]}
    chains = {"configs": [{"active_state": {"listener": {"address": address, "filter_chains": [chain]}}}]}

    def items(*clusters):
        known = {"cluster_statuses": [{"name": name, "host_statuses": [{}]} for name in clusters]}
        return losses.items_of(served_set({"listener_statuses": [{"local_address": address}]}, {}, known, {}, chains))

    assert losses.lost(items(CLUSTER, "another"), items(CLUSTER)) == set()
    [(_, said)] = losses.tell("apps/a", losses.lost(items(CLUSTER), items()), items(), "would lose")
    assert said == "a.example.com on Gateway apps/a would lose its backend cart.apps:80 on port 8443"


def test_a_shadow_takes_no_port_of_the_node_and_no_replica_set_adopts_it():
    probe = {"httpGet": {"path": "/healthz/ready", "port": 15021}}
    container = {"name": "istio-proxy", "ports": [{"containerPort": 80, "hostPort": 80}], "readinessProbe": probe}
    spec = {"hostNetwork": True, "priorityClassName": "critical", "containers": [container]}
    template = {"metadata": {"labels": {"pod-template-hash": "1", "own": "label"}}, "spec": spec}
    pod = shadow(template, Ref("apps/v1", "Deployment", "apps", "a").stub(), Ref("v1", "Pod", "apps", "s"), NAMES, "")
    [made] = pod["spec"]["containers"]
    assert not pod["spec"].keys() & {"hostNetwork", "priorityClassName"} and made["ports"] == [{"containerPort": 80}]
    assert made["readinessProbe"]["initialDelaySeconds"] > pod["spec"]["activeDeadlineSeconds"]
    assert "pod-template-hash" not in pod["metadata"]["labels"] and pod["metadata"]["labels"]["own"] == "label"


def test_the_second_istiod_may_only_read_and_review():
    rules = [
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["*"]},
        {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["patch", "delete"]},
        {"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]},
    ]
    pod = {"spec": {"serviceAccountName": "istiod", "containers": [{"name": "discovery"}]}}
    binding = {"roleRef": {"kind": "ClusterRole", "name": "role"}, "subjects": [{"name": "istiod"}]}
    rendered = [
        NAMES.istiod_ref.stub() | {"spec": {"template": pod}},
        Ref("rbac.authorization.k8s.io/v1", "ClusterRole", "", "role").stub() | {"rules": rules},
        Ref("rbac.authorization.k8s.io/v1", "ClusterRoleBinding", "", "binding").stub() | binding,
    ]
    [role] = [each for each in second_istiod.objects(rendered, NAMES, "1") if each["kind"] == "ClusterRole"]
    assert role["rules"] == [rules[0] | {"verbs": ["get", "list", "watch"]}, rules[2]]


def test_a_deployment_whose_mark_was_overwritten_is_still_released():
    deployment = {"metadata": {"annotations": {"gatewright.dev/rollout": "{"}}, "spec": {"paused": True}}
    assert mark_of(deployment).ill and with_mark(deployment, None)["spec"] == {"paused": None}
