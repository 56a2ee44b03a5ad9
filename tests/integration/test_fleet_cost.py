"""What Gatewright reads, publishes and keeps follows the changes, and not the size of the fleet."""

from collections import Counter

import pytest

from gatewright.bus import subjects
from gatewright.watcher.space import BUDGETS
from tests.integration.test_fleet import give, host, kubeconfig, named, prepare
from tests.integration.test_watchers import OURS, Published, core
from tests.rig import OPERAND_NAMESPACE, wait_for
from tests.rig.release import MESH_CONFIG, settle

pytestmark = pytest.mark.slow

CONFIG_MAPS = subjects.state("operands", "kubernetes", "operand-configmap")


def sequences(bus, subject):
    return {message.subject.rpartition(".")[2]: message.sequence for message in bus.messages(subject)}


def test_listing_again_publishes_only_what_changed_and_what_has_gone_leaves_the_stream(cluster, mesh, bus):
    cluster.make_namespace(OPERAND_NAMESPACE)
    for name in ("steady", "deleted", "deleted-meanwhile"):
        cluster.apply(core("ConfigMap", name, labels=OURS))
    mesh.serve("installer", wait=False)
    watcher, published = mesh.serve("watcher-operands", relist_seconds=1, heartbeat_seconds=0.5), Published(bus)
    before, epoch = sequences(bus, CONFIG_MAPS), published.wait_state("operand-configmap", "synced")["epoch"]
    assert len(before) == 3

    began = cluster.audit.mark()
    cluster.delete("v1", "ConfigMap", OPERAND_NAMESPACE, "deleted")
    wait_for(lambda: sum((c.verb, c.resource) == ("list", "configmaps") for c in cluster.audit.calls(began)) >= 3)
    del before["deleted"]
    wait_for(lambda: sequences(bus, CONFIG_MAPS) == before, explain=lambda: sequences(bus, CONFIG_MAPS))
    assert published.status("operand-configmap")["epoch"] == epoch

    watcher.stop()
    cluster.delete("v1", "ConfigMap", OPERAND_NAMESPACE, "deleted-meanwhile")
    watcher.restart()
    wait_for(lambda: sequences(bus, CONFIG_MAPS).keys() == {"steady"})
    info = bus.call(lambda connection: connection.jetstream().stream_info(subjects.STATE))
    assert not info.config.max_age


def test_a_reader_that_misses_an_object_has_it_published_again(cluster, mesh, bus):
    cluster.make_class()
    services = mesh.serve_each(["watcher-platform", "watcher-gateways", "watcher-olm"])
    classes = subjects.state("gateways", "kubernetes", "gatewayclass")
    bus.call(lambda connection: connection.jetstream().purge_stream(subjects.STATE, subject=classes))
    assert not bus.messages(classes)
    mesh.serve("status")
    assert len(bus.messages(classes)) == 1
    assert services["watcher-gateways"].ready


def test_a_flood_of_one_kind_fails_that_kind_alone_and_stays_within_the_budget(cluster, mesh, bus):
    mesh.serve("installer", wait=False)
    mesh.serve("watcher-gateways", heartbeat_seconds=1)
    published, values = Published(bus), [f"{number:060}" for number in range(13_000)]
    spec = {"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": values}]}}
    names = [f"flood-{number}" for number in range(BUDGETS["gateways"] // (63 * len(values)) + 3)]
    for name in names:
        cluster.create(core("PodDisruptionBudget", name, "default", spec=spec) | {"apiVersion": "policy/v1"})

    reason = published.wait_state("budget", "failing")["reason"]
    assert "more than the 32 MiB" in reason
    assert "Delete those" in reason
    cluster.make_class("small")
    published.wait_names("gatewayclass", "small")
    assert published.status("gatewayclass")["state"] == "synced"
    stored = bus.call(lambda connection: connection.jetstream().stream_info(subjects.STATE)).state.bytes
    assert 0.9 * BUDGETS["gateways"] < stored < 1.01 * BUDGETS["gateways"]

    for name in names[:-1]:
        cluster.delete("policy/v1", "PodDisruptionBudget", "default", name)
    published.wait_state("budget", "synced")
    published.wait_names("budget", names[-1])


def test_a_secret_wakes_only_its_clusters_and_a_departed_cluster_leaves_the_stream(cluster, new_cluster, mesh, bus):
    members = {"east": new_cluster(), "west": new_cluster()}
    prepare(cluster)
    process = mesh.serve(heartbeat_seconds=2)
    began = cluster.audit.mark()
    for name, member in members.items():
        member.make_class()
        give(cluster, name, kubeconfig=kubeconfig(member))
        give(cluster, f"pull-{name}", token="0")
        host(cluster, name, imagePullSecrets=[{"name": f"pull-{name}"}])
    for name, member in members.items():
        member.wait_condition("ControllerInstalled")
        member.mark_istiod_available()
        cluster.wait_condition("Ready", of=named(name))
        settle(member)
    lists = [call for call in cluster.audit.calls(began) if (call.verb, call.resource) == ("list", "installations")]
    assert all("fieldSelector" in call.uri for call in lists if call.agent == "gatewright-installer")

    def passes():
        return Counter({name: process.metric("gatewright_pass_seconds_count", cluster=name) for name in members})

    before, copy = passes(), ("v1", "Secret", OPERAND_NAMESPACE, "pull-east")
    for number in range(1, 41):
        data = members["east"].get(*copy)["data"]
        give(cluster, "pull-east", token=str(number))
        wait_for(lambda data=data: members["east"].get(*copy)["data"] != data)
    woken = passes() - before
    assert woken["east"] >= 40
    assert woken["west"] < 20  # each controller also looks twice a minute unprompted

    assert bus.messages("gatewright.state.*.west.>")
    cluster.delete(*named("west"))
    cluster.wait_gone(*named("west"))
    wait_for(lambda: not bus.messages("gatewright.state.*.west.>"))
    assert len(bus.messages("gatewright.state.*.east._marker")) == 5


def test_of_three_replicas_only_the_leader_and_one_standby_read_a_cluster(cluster, new_cluster, mesh, bus):
    edge, names = new_cluster(), ["edge", *(f"unreachable-{number}" for number in range(8))]
    prepare(cluster)
    edge.make_class()
    give(cluster, "edge", kubeconfig=kubeconfig(edge))
    for name in names:
        host(cluster, name)
    mesh.serve_each(["watcher-platform", "watcher-gateways", "watcher-olm", "watcher-operands"])
    installers = [mesh.serve("installer") for _ in range(3)]
    for _ in range(3):
        mesh.serve("status")

    def filters():
        streams = bus.monitor("/jsz?consumers=true&config=true")["account_details"][0]["stream_detail"]
        consumers = (consumer for stream in streams for consumer in stream.get("consumer_detail", ()))
        return Counter(each["config"]["filter_subject"] for each in consumers if each.get("push_bound"))

    def is_shared_out():
        found = filters()
        each = [s for n in names for s in (subjects.state("operands", n), subjects.report(n), subjects.history(n))]
        whole = (subjects.state("operands"), subjects.state("gateways"), subjects.ALL_REPORTS)
        return all(found[subject] == 2 for subject in each) and not any(found[subject] for subject in whole)

    wait_for(is_shared_out, explain=filters)
    edge.wait_condition("ControllerInstalled")
    [leader] = [each for each in installers if each.metric("gatewright_leader", cluster="edge")]
    leader.stop()
    edge.delete(*MESH_CONFIG)
    edge.wait_exists(*MESH_CONFIG)
    wait_for(lambda: filters()[subjects.state("operands")] == 2 and not filters()[subjects.state("operands", "edge")])
