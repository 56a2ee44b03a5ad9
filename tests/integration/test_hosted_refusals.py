"""A hosted cluster that rejects our credentials is told apart from one whose API server is down behind a proxy."""

import pytest

from tests.integration.test_fleet import give, host, named, prepare
from tests.rig.proxy import ApiProxy

pytestmark = pytest.mark.slow


def test_only_a_rejection_blames_the_credentials_and_a_dead_cluster_can_be_deleted(cluster, new_cluster, mesh):
    edge = new_cluster()
    prepare(cluster)
    edge.make_class()
    process = mesh.serve(patience_seconds=1, abandon_cluster_seconds=2)
    with ApiProxy(edge) as proxy:
        proxy.refuse(401)
        give(cluster, "edge", kubeconfig=proxy.kubeconfig("all").read_text())
        host(cluster, "edge")
        cluster.wait_condition("Ready", "False", "ClusterRefusesUs", of=named("edge"))

        proxy.stop_refusing()
        edge.wait_condition("ControllerInstalled")

        proxy.refuse(503)
        process.restart()
        cluster.wait_condition("Ready", "False", "ClusterUnreachable", of=named("edge"), message="503")
        cluster.delete(*named("edge"))
        cluster.wait_gone(*named("edge"))
