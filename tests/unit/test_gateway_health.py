"""The judgement of Gateways and pods."""

import random

import pytest

from gatewright.health.board import Board
from gatewright.health.pods import trouble_of
from gatewright.model.names import Names
from gatewright.model.objects import merge, parse_timestamp
from gatewright.model.registry import kinds, route_kinds
from gatewright.model.registry.health_kinds import GATEWAY_POD, LISTENER_SET, MESH_CONFIG

BORN = "2026-01-01T00:00:00Z"
YOUNG, OLD = parse_timestamp(BORN) + 5, parse_timestamp(BORN) + 500
MADE_FOR = {"gateway.istio.io/managed": "x", "gateway.networking.k8s.io/gateway-name": "shop"}


def said(type_, status, reason="Fine", message="as it says", **more):
    return {"type": type_, "status": status, "reason": reason, "message": message, **more}


def thing(kind, name, namespace="apps", **fields):
    metadata = {"name": name, "namespace": namespace, "uid": name, "generation": 1, "creationTimestamp": BORN}
    return kind, merge({"metadata": metadata}, fields)


def gateway(**status):
    listeners = [{"name": "http", "port": 80}, {"name": "https", "port": 443}]
    status = {"addresses": [{"value": "192.0.2.1"}], "conditions": [said("Programmed", "True")]} | status
    return thing(
        kinds.GATEWAY, "shop", spec={"gatewayClassName": "openshift-default", "listeners": listeners}, status=status
    )


def deployment(ready=2, replicas=2, *conditions):
    metadata = {"labels": MADE_FOR, "ownerReferences": [{"uid": "shop"}]}
    status = {"readyReplicas": ready, "replicas": replicas, "conditions": list(conditions)}
    return thing(kinds.GATEWAY_DEPLOYMENT, "shop-x", metadata=metadata, spec={"replicas": replicas}, status=status)


def pod(name="a", image="hub/proxyv2:1.30.3", conditions=None, **container):
    status = {"conditions": conditions or [said("Ready", str(not container))]}
    status["containerStatuses"] = [{"name": "istio-proxy", "restartCount": 0} | container]
    spec = {"containers": [{"name": "istio-proxy", "image": image}]}
    return thing(GATEWAY_POD, name, metadata={"labels": MADE_FOR}, spec=spec, status=status)


def waiting(reason, **more):
    return pod("new", "hub/proxyv2:1.31.0", state={"waiting": {"reason": reason, "message": reason.lower()}}, **more)


def route(*conditions, name="web", parent=None):
    parent = parent or {"name": "shop"}
    status = {"parents": [{"parentRef": parent, "conditions": list(conditions)}]}
    return thing(route_kinds.HTTP_ROUTE, name, spec={"parentRefs": [parent]}, status=status)


def listener_set(status):
    spec = {"parentRef": {"name": "shop"}, "listeners": [{"name": "more"}]}
    return thing(LISTENER_SET, "more", spec=spec, status={"conditions": [said("Accepted", status)]})


def mesh(text):
    return thing(MESH_CONFIG, "istio", data={"mesh": text})


def put(board, kind, obj):
    key = obj["metadata"]["namespace"], obj["metadata"]["name"]
    board.put(kind, key, kind.normalize(obj, kind.api_versions[0]))


def board_of(*things):
    board = Board(Names())
    for each in (gateway(), deployment(), pod(), thing(kinds.NAMESPACE, "apps", ""), *things):
        put(board, *each)
    return board


NO_CERTIFICATE = [said("ResolvedRefs", "False", "InvalidCertificateRef"), said("Programmed", "False", "Invalid")]
CASES = {
    "well": ([route(said("Accepted", "True"))], "Ready", None),
    "a route without status": ([route()], "Ready", None),
    "an outdated refusal": ([route(said("Accepted", "False", observedGeneration=0))], "Ready", None),
    "another Gateway's route": ([route(said("Accepted", "False"), parent={"name": "other"})], "Ready", None),
    "no address": ([gateway(addresses=[])], "Down", "AddressNotAssigned"),
    "unprogrammed": ([gateway(conditions=[said("Programmed", "False", "Invalid")])], "Degraded", "Invalid"),
    "one certificate": (
        [gateway(listeners=[{"name": "https", "conditions": NO_CERTIFICATE}])],
        *("Degraded", "InvalidCertificateRef"),
    ),
    "every listener": (
        [gateway(listeners=[{"name": name, "conditions": NO_CERTIFICATE} for name in ("http", "https")])],
        *("Down", "InvalidCertificateRef"),
    ),
    "a refused route": ([route(said("Accepted", "False", "NotAllowed"))], "Degraded", "NotAllowed"),
    "no backend": ([route(said("ResolvedRefs", "False", "BackendNotFound"))], "Degraded", "BackendNotFound"),
    "new pods crash": ([waiting("CrashLoopBackOff")], "Degraded", "CrashLoopBackOff"),
    "all pods crash": ([waiting("CrashLoopBackOff"), deployment(0)], "Down", "CrashLoopBackOff"),
    "never ready": ([waiting("ContainerCreating")], "Degraded", "PodNotReady"),
    "a quota": ([deployment(1, 2, said("ReplicaFailure", "True", message="quota"))], "Degraded", "ReplicaFailure"),
    "stalled": (
        [deployment(2, 2, said("Progressing", "False", "ProgressDeadlineExceeded"))],
        "Degraded",
        "RolloutStalled",
    ),
    "at zero": ([deployment(0, 0)], "Down", "ScaledToZero"),
    "hidden": ([mesh("discoverySelectors: [{matchLabels: {a: b}}]")], "Down", "NamespaceNotDiscovered"),
    "odd mesh settings": ([mesh("[")], "Ready", None),
    "an ignored set": ([listener_set("Unknown")], "Degraded", "ListenerSetIgnored"),
    "a set's route": (
        [listener_set("True"), route(said("Accepted", "False", "No"), parent={"kind": "ListenerSet", "name": "more"})],
        *("Degraded", "No"),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_state_and_the_first_reason(case):
    things, state, reason = CASES[case]
    board = board_of(*things)
    [health] = board.at(OLD)
    assert (health.state, next((each.reason for each in health.problems), None)) == (state, reason)
    assert all(each.remedy for each in health.problems)
    assert board.report().condition.status == str(state == "Ready")


def test_a_new_gateway_is_starting_until_its_time_is_up_unless_its_pods_fail():
    board = board_of(deployment(0), waiting("ContainerCreating"))
    assert [each.state for each in board.at(YOUNG)] == ["Starting"]
    assert board.report().condition.status == "Unknown"
    assert [each.state for each in board.at(board.again_at)] == ["Down"]
    assert board.again_at is None
    [health] = board_of(deployment(0), waiting("ErrImagePull")).at(YOUNG)
    assert (health.state, health.versions) == ("Down", ["1.30.3", "1.31.0"])


def test_what_cannot_be_read_is_never_called_ready_or_down():
    board = board_of()
    board.replace(kinds.GATEWAY_DEPLOYMENT, {})
    board.set_unread({kinds.GATEWAY_DEPLOYMENT: "forbidden", GATEWAY_POD: "forbidden"})
    assert [each.state for each in board.at(OLD)] == ["Unknown"]
    assert board.report().condition.message.endswith("since deployments, pods cannot be read: forbidden")


def test_a_pods_reason_stays_the_same_while_the_kubelet_tries_again():
    ended = {"terminated": {"reason": "Error", "exitCode": 1, "message": "the end of its log"}}
    loop = [
        waiting("CrashLoopBackOff", restartCount=2, lastState=ended),
        pod(state={"running": {}}, restartCount=3, lastState=ended),
        pod(state=ended, restartCount=3),
    ]
    for phases in (loop, [waiting("ErrImagePull"), waiting("ImagePullBackOff")]):
        troubles = [trouble_of(kind.normalize(obj, "v1")) for kind, obj in phases]
        assert len({(each.reason, each.message) for each in troubles}) == 1
    assert "its log" not in str(GATEWAY_POD.normalize(loop[2][1], "v1"))
    assert trouble_of(pod(state={"running": {}}, restartCount=1, lastState=ended)[1]) is None


@pytest.mark.parametrize("seed", range(30))
def test_following_changes_gives_what_a_fresh_look_does(seed):
    chance, board, present = random.Random(seed), Board(Names()), {}
    other_class = thing(kinds.GATEWAY_CLASS, "openshift-default", "", spec={"controllerName": "example.com/other"})
    pool = [each for things, *_ in CASES.values() for each in things]
    pool += [gateway(), deployment(), other_class, thing(kinds.NAMESPACE, "apps", "", metadata={"labels": {"a": "b"}})]
    pool += [thing(kinds.NAMESPACE, "apps", "")]
    for _ in range(60):
        kind, obj = chance.choice(pool)
        key = obj["metadata"]["namespace"], obj["metadata"]["name"]
        if chance.random() < 0.3:
            present.pop((kind, key), None)
            board.put(kind, key, None)
        else:
            present[kind, key] = obj
            put(board, kind, obj)
        fresh = Board(Names())
        for (kind, _), obj in present.items():
            put(fresh, kind, obj)
        assert board.at(OLD) == fresh.at(OLD)
