"""Where kubernetes-asyncio, run as it comes, falls short. When one of these fails, our code for it can go."""

import os
import resource
import subprocess
import sys
from base64 import b64encode
from contextlib import asynccontextmanager

import orjson
import pytest
from aiohttp import ClientError
from kubernetes_asyncio.client import ApiClient, Configuration
from kubernetes_asyncio.config import load_kube_config
from kubernetes_asyncio.config.kube_config import KubeConfigMerger
from kubernetes_asyncio.stream import WsApiClient

from gatewright.kube.errors import ApiError
from gatewright.kube.kubeconfig import local_access
from tests.rig.kubeconfigs import REVIEW, REVIEWS, client, id_token, kubectls_user, our_user, plugin, write_kubeconfig
from tests.rig.proxy import ApiProxy
from tests.rig.tls import Handler, https_server, issue


@pytest.fixture
def write(module_cluster, tmp_path):
    return lambda **parts: write_kubeconfig(tmp_path / "config", module_cluster, **parts)


async def loaded(kubeconfig):
    configuration = Configuration()
    configuration.trust_env = False
    await load_kube_config(str(kubeconfig), client_configuration=configuration, persist_config=False)
    return configuration


@asynccontextmanager
async def library(kubeconfig, kind=ApiClient):
    async with kind(await loaded(kubeconfig)) as api:

        async def call(method, path, body=None, content_type="application/json"):
            options = {"header_params": {"Content-Type": content_type}, "auth_settings": ["BearerToken"]}
            return await api.call_api(path, method, body=body, _preload_content=False, **options)

        yield call


async def librarys_user(kubeconfig):
    async with library(kubeconfig) as call:
        return (await (await call("POST", REVIEWS, REVIEW)).json())["status"]["userInfo"]


def trusting(address, authority):
    return {"server": address, "certificate-authority-data": b64encode(authority.read_bytes()).decode()}


def test_the_librarys_merger_reads_files_unlike_kubectl(tmp_path):
    for name in ("first", "last"):
        (tmp_path / name).write_text(f"current-context: {name}")
    assert KubeConfigMerger(f"{tmp_path}/first:{tmp_path}/last").config["current-context"] == "last"
    for content, error in ((b"", TypeError), ("current-context: a".encode("utf-16"), UnicodeDecodeError)):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(error):
            KubeConfigMerger(str(tmp_path / "other"))


async def test_the_loader_leaves_a_key_in_a_file_that_it_holds_open(write):
    kubeconfig = write(user={"client-key-data": b64encode(key := os.urandom(8).hex().encode()).decode()})
    with open((await loaded(kubeconfig)).key_file, "rb") as left:
        assert left.read() == key
    assert any(os.path.realpath(f"/dev/fd/{number}") == left.name for number in os.listdir("/dev/fd"))


async def test_the_loader_trusts_any_server_at_the_word_false(write):
    kubeconfig = write(cluster={"insecure-skip-tls-verify": "false"})
    assert not (await loaded(kubeconfig)).verify_ssl
    assert not (await local_access(kubeconfig=str(kubeconfig))).insecure


@pytest.mark.parametrize("more", [{"as": "robot"}, {"tokenFile": "token"}])
async def test_the_loader_acts_as_another_user_than_kubectl(module_cluster, tmp_path, write, more):
    (tmp_path / "token").write_text(module_cluster.plane.tokens["guest"])
    kubeconfig = write(user={"token": module_cluster.plane.tokens["cli"]} | more)
    assert await kubectls_user(kubeconfig) == await our_user(kubeconfig) != await librarys_user(kubeconfig)


async def test_the_librarys_plugin_runner_hides_prompts_and_gives_no_cluster(write, tmp_path, capfd):
    user = plugin(tmp_path, {"token": "t"}, "echo 'Touch your key' >&2", provideClusterInfo=True)
    with pytest.raises(FileNotFoundError):  # it is beside the kubeconfig
        await loaded(write(user=user))
    user["exec"]["command"] = str(tmp_path / "login")
    await loaded(write(user=user))
    assert "Touch" not in capfd.readouterr().err
    assert "cluster" not in orjson.loads((tmp_path / "asked").read_bytes())["spec"]


async def test_the_library_refuses_a_valid_id_token(write):
    with pytest.raises(ValueError):
        await loaded(write(user={"auth-provider": {"name": "oidc", "config": {"id-token": id_token(3600, "???>>>")}}}))


def test_the_librarys_saving_loses_a_kubeconfig_to_a_full_disk(write):
    script = "from kubernetes_asyncio.config.kube_config import *; KubeConfigMerger('config').save_config('config')"
    kubeconfig = write()
    subprocess.run(
        [sys.executable, "-B", "-c", script],
        cwd=kubeconfig.parent,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0)),
    )
    assert kubeconfig.read_bytes() == b""


async def test_the_pool_refuses_a_ca_that_is_an_intermediate(write, tmp_path):
    issue(tmp_path, "root", None, "basicConstraints=critical,CA:TRUE")
    issue(tmp_path, "intermediate", "root", "basicConstraints=critical,CA:TRUE")
    issue(tmp_path, "server", "intermediate", "subjectAltName=IP:127.0.0.1")
    with https_server(tmp_path, "server", Handler) as address:
        async with library(write(cluster=trusting(address, tmp_path / "intermediate.crt"))) as call:
            with pytest.raises(ClientError, match="certificate verify failed"):
                await call("GET", "/version")


async def test_the_pool_follows_a_redirect_and_we_do_not(write, tmp_path):
    asked = []

    class Moved(Handler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(307 if self.path == "/version" else 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()

    issue(tmp_path, "server", None, "subjectAltName=IP:127.0.0.1")
    with https_server(tmp_path, "server", Moved) as address:
        kubeconfig = write(cluster=trusting(address, tmp_path / "server.crt"))
        async with client(kubeconfig) as kube, library(kubeconfig) as call:
            for attempt in (kube.raw, kube.transport.websocket):
                with pytest.raises(ApiError, match="307: a redirect"):
                    await attempt("/version")
            await call("GET", "/version")
    assert asked == ["/version", "/version", "/version", "/elsewhere"]


async def test_the_pool_forgets_the_server_name_for_a_port_forward(write, tmp_path):
    issue(tmp_path, "server", None, "subjectAltName=DNS:kubernetes")
    with https_server(tmp_path, "server", Handler) as address:
        kubeconfig = write(cluster=trusting(address, tmp_path / "server.crt") | {"tls-server-name": "kubernetes"})
        async with client(kubeconfig) as kube, library(kubeconfig, WsApiClient) as call:
            with pytest.raises(ClientError, match="certificate verify failed"):
                await (await call("GET", "/portforward"))
            with pytest.raises(ApiError, match="answered 501"):
                await kube.transport.websocket("/portforward")


async def test_the_library_cannot_apply_an_emoji(write):
    metadata = {"name": "smile", "namespace": "default"}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"a": "\U0001f600"}}
    async with client(write()) as kube, library(write()) as call:
        path = "/api/v1/namespaces/default/configmaps/smile?fieldManager=test"
        assert (await call("PATCH", path, body, "application/apply-patch+yaml")).status == 400
        assert (await kube.apply(body))["data"] == body["data"]


async def test_the_library_takes_two_dots_for_the_folder_above(write):
    path = "/api/v1/namespaces/default/configmaps/.."
    async with client(write()) as kube, library(write()) as call:
        assert (await (await call("GET", path)).json())["kind"] == "Namespace"
        with pytest.raises(ApiError):
            await kube.read(path)


async def test_the_library_gives_up_at_the_first_429(module_cluster):
    with ApiProxy(module_cluster) as proxy:
        async with library(proxy.kubeconfig("installer")) as call:
            proxy.refuse(429, times=1, retry_after=0)
            assert (await call("GET", "/version")).status == 429
