"""A hosted cluster whose kubeconfig has a credential command, as those of EKS, GKE and AKS do."""

import json
from functools import partial

import pytest

from gatewright.kube.client import Kube
from gatewright.kube.kubeconfig import access_with_commands
from gatewright.model.credential_commands import CredentialCommand
from tests.integration.test_fleet import API, give, named, prepare
from tests.rig.kubeconfigs import REVIEW, REVIEWS, kubectls_user, plugin, write_kubeconfig
from tests.unit.test_kubeconfig import secret

pytestmark = pytest.mark.slow


def test_it_is_served_through_a_listed_command_and_only_at_a_listed_server(cluster, new_cluster, mesh, tmp_path):
    edge = new_cluster()
    prepare(cluster)
    edge.make_class()
    user = plugin(tmp_path, {"token": edge.plane.tokens["all"]}, args=["token", "--cluster", "edge"])
    server = f"https://127.0.0.1:{edge.port}"
    entry = {"command": f"{tmp_path}/login", "args": "token --cluster *", "env": {"HERE": str(tmp_path)}}
    mesh.serve(credential_commands=json.dumps([entry | {"servers": [server]}]))

    elsewhere = {"server": f"https://localhost:{edge.port}"}
    give(cluster, "edge", value=write_kubeconfig(tmp_path / "a", edge, user=user, cluster=elsewhere).read_text())
    spec = {"kubeconfigSecretRef": {"name": "edge", "key": "value"}, "version": "v1.30.1"}
    cluster.create({"apiVersion": API, "kind": "Installation", "metadata": {"name": "edge"}, "spec": spec})
    remedy = f'"servers":["{elsewhere["server"]}"]}} to credential_commands'
    cluster.wait_condition("Ready", "False", "KubeconfigUnusable", of=named("edge"), message=remedy)
    assert not (tmp_path / "asked").exists()

    began = edge.audit.mark()
    give(cluster, "edge", value=write_kubeconfig(tmp_path / "b", edge, user=user).read_text())
    edge.wait_condition("ControllerInstalled", message="v1.30.1")
    assert {call.user for call in edge.audit.writes(began) if call.agent.lower().startswith("helm")} == {"all"}


async def test_a_token_that_the_server_refuses_is_asked_for_again(cluster, tmp_path):
    user = plugin(tmp_path, {"token": cluster.plane.tokens["guest"]})
    kubeconfig = write_kubeconfig(tmp_path / "config", cluster, user=user)
    expected = await kubectls_user(kubeconfig)
    entry = {"command": f"{tmp_path}/login", "env": {"HERE": str(tmp_path)}}
    commands = [CredentialCommand(**entry, servers=[f"https://127.0.0.1:{cluster.port}"])]
    async with Kube(partial(access_with_commands, secret(kubeconfig=kubeconfig.read_text()), commands), "t") as kube:
        plugin(tmp_path, {"token": "revoked"})
        assert (await kube.transport.access()).token == "revoked"
        plugin(tmp_path, {"token": cluster.plane.tokens["guest"]})
        assert (await kube.send("POST", REVIEWS, REVIEW))["status"]["userInfo"] == expected
