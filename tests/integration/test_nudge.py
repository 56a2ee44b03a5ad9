"""Each istiod that gets ready is made to read its Gateways again."""

import pytest

from gatewright.sandbox.crds import install_crds, stand_in
from tests.integration.test_fleet import give, host, named, prepare
from tests.rig import OPERAND_NAMESPACE, REVISION, wait_for
from tests.rig.gateways import failing_pod, make_gateway
from tests.rig.proxy import ApiProxy
from tests.rig.release import install, settle

pytestmark = pytest.mark.slow

NUDGE = ("networking.istio.io/v1", "Gateway", OPERAND_NAMESPACE, f"gatewright-{REVISION}-nudge")
ISTIO_GATEWAYS = stand_in("networking.istio.io", ["v1"], "gateways", "Gateway", True)


def test_it_changes_with_each_start_of_istiod_and_goes_with_the_last_gateway(cluster, mesh):
    install_crds(cluster, [ISTIO_GATEWAYS])
    process = install(cluster, mesh)
    gateway = make_gateway(cluster, "shop")
    pod = failing_pod(cluster, OPERAND_NAMESPACE, {"app": "istiod", "istio.io/rev": REVISION}, "ContainerCreating")

    def starts(at):
        cluster.set_status(*pod, {"conditions": [{"type": "Ready", "status": "True", "lastTransitionTime": at}]})

    starts("2026-01-01T00:00:00Z")
    first = cluster.wait_exists(*NUDGE)["spec"]
    mark = settle(cluster)
    process.restart()
    settle(cluster)
    assert [call for call in cluster.audit.writes(mark) if "nudge" in repr(call)] == []

    starts("2026-01-01T00:05:00Z")
    wait_for(lambda: cluster.get(*NUDGE)["spec"]["selector"] != first["selector"])
    cluster.delete(*gateway)
    cluster.wait_gone(*NUDGE)


def serve_a_gateway(cluster):
    """Returns the Gateway and istiod's pod, once the nudge exists."""
    gateway = make_gateway(cluster, "shop")
    pod = failing_pod(cluster, OPERAND_NAMESPACE, {"app": "istiod", "istio.io/rev": REVISION}, "ContainerCreating")
    ready = {"type": "Ready", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    cluster.set_status(*pod, {"conditions": [ready]})
    cluster.wait_exists(*NUDGE)
    return gateway, pod


def test_it_goes_though_istiods_pods_went_first(cluster, mesh):
    install_crds(cluster, [ISTIO_GATEWAYS])
    process = install(cluster, mesh)
    gateway, pod = serve_a_gateway(cluster)

    process.stop()
    for address in (pod, gateway):
        cluster.delete(*address)
        cluster.wait_gone(*address)
    process.restart()

    cluster.wait_gone(*NUDGE)


@pytest.mark.parametrize(("status", "stays"), [(429, False), (403, True)], ids=["slow", "denied"])
def test_a_hosted_cluster_leaves_only_once_it_is_gone_or_cannot_be_removed(cluster, new_cluster, mesh, status, stays):
    edge = new_cluster()
    install_crds(edge, [ISTIO_GATEWAYS])
    prepare(cluster)
    edge.make_class()
    mesh.serve()
    with ApiProxy(edge) as proxy:
        give(cluster, "edge", kubeconfig=proxy.kubeconfig("all").read_text())
        host(cluster, "edge", deletionPolicy="Orphan")
        edge.wait_condition("ControllerInstalled")
        serve_a_gateway(edge)

        proxy.refuse(status, "DELETE .*-nudge", times=float("inf") if stays else 4, retry_after=2)
        cluster.delete(*named("edge"))
        cluster.wait_gone(*named("edge"))

        assert bool(edge.get(*NUDGE)) == stays
