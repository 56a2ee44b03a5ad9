"""Credential plugins and OIDC logins give us what they give kubectl."""

import asyncio
import sys
from pathlib import Path
from urllib.parse import parse_qsl

import orjson
import pytest

from gatewright.kube.errors import AccessError
from gatewright.kube.kubeconfig import local_access
from tests.rig import wait_for
from tests.rig.kubeconfigs import (
    after,
    asked,
    client,
    id_token,
    kubectl,
    kubectls_user,
    our_user,
    plugin,
    write_kubeconfig,
)
from tests.rig.tls import Handler, https_server, issue


async def test_a_plugin_beside_the_kubeconfig_is_told_the_cluster(module_cluster, tmp_path):
    user = plugin(tmp_path, {"token": module_cluster.plane.tokens["guest"]}, provideClusterInfo=True)
    cluster = {"extensions": [{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "edge"}}]}
    kubeconfig = write_kubeconfig(tmp_path / "config", module_cluster, user=user, cluster=cluster)
    assert await kubectls_user(kubeconfig) == await our_user(kubeconfig)
    theirs, ours = asked(tmp_path)
    assert ours == theirs and ours["spec"]["cluster"]["config"] == {"audience": "edge"}


async def test_a_token_beats_a_plugin(module_cluster, tmp_path):
    tokens = module_cluster.plane.tokens
    user = plugin(tmp_path, {"token": tokens["guest"]}) | {"token": tokens["guest-2"]}
    kubeconfig = write_kubeconfig(tmp_path / "config", module_cluster, user=user)
    assert await kubectls_user(kubeconfig) == await our_user(kubeconfig)


async def test_a_plugins_prompt_shows_while_it_waits(module_cluster, tmp_path):
    waits = "echo 'Touch your key' >&2; until [ -e touched ]; do sleep 0.05; done"
    user = plugin(tmp_path, {"token": module_cluster.plane.tokens["cli"]}, waits)
    kubeconfig = write_kubeconfig(tmp_path / "config", module_cluster, user=user)
    with (tmp_path / "shown").open("wb") as shown:
        command = [Path(sys.executable).with_name("gatewright"), "gateways", f"--kubeconfig={kubeconfig}"]
        process = await asyncio.create_subprocess_exec(*command, stdout=shown, stderr=shown)
    try:
        wait_for(lambda: "Touch your key" in (tmp_path / "shown").read_text())
    finally:
        (tmp_path / "touched").touch()
    assert await process.wait() == 0, (tmp_path / "shown").read_text()


async def test_a_plugins_certificate_is_used_until_its_end(module_cluster, tmp_path):
    class Front(Handler):
        def do_GET(self):
            self.answer(module_cluster.request("GET", "/version"))

    issue(tmp_path, "server", None, "subjectAltName=IP:127.0.0.1")
    issue(tmp_path, "client", None, "extendedKeyUsage=clientAuth")
    certificate, key = ((tmp_path / name).read_text() for name in ("client.crt", "client.key"))
    status = {"clientCertificateData": certificate, "clientKeyData": key, "expirationTimestamp": after(300)}
    with https_server(tmp_path, "server", Front, clients="client") as address:
        cluster = {"server": address, "certificate-authority": "server.crt", "certificate-authority-data": None}
        kubeconfig = write_kubeconfig(tmp_path / "c", module_cluster, user=plugin(tmp_path, status), cluster=cluster)
        async with client(kubeconfig) as kube:
            assert await kube.read("/version") == await kubectl(kubeconfig, "get", "--raw=/version")
            assert (await kube.transport.access()).lifetime < 300


async def test_a_token_that_would_end_during_a_helm_run_is_renewed_first(module_cluster, tmp_path):
    user = plugin(tmp_path, {"token": "old", "expirationTimestamp": after(3600)})
    async with client(write_kubeconfig(tmp_path / "config", module_cluster, user=user)) as kube:
        await kube.transport.access()
        plugin(tmp_path, {"token": "new"})
        assert (await kube.transport.access(lasting=120)).token == "old"
        assert (await kube.transport.access(lasting=3600)).token == "new"


@pytest.mark.parametrize(
    ("first", "more", "words"),
    [
        ("exit 3", {}, "login exited with status 3"),
        ("echo s3cret", {}, "its answer is malformed"),
        ("", {}, "it gave no usable credentials"),
        ("", {"interactiveMode": "Always"}, "it needs a terminal"),
        ("", {"command": "./absent", "installHint": "Ask for\nthe tool."}, "cannot start .*absent.*Ask for the tool."),
    ],
)
async def test_a_plugin_that_fails_is_explained(module_cluster, tmp_path, first, more, words):
    kubeconfig = write_kubeconfig(tmp_path / "config", module_cluster, user=plugin(tmp_path, {}, first, **more))
    with pytest.raises(AccessError, match=words) as refusal:
        await local_access(kubeconfig=str(kubeconfig))
    assert "s3cret" not in str(refusal.value)


@pytest.fixture
def login(module_cluster, tmp_path):
    """An issuer that takes each refresh token once, from a public client. `/whoami` echoes the bearer token."""
    issued = []

    class Issuer(Handler):
        def do_GET(self):
            bearer = self.headers.get("Authorization", "").removeprefix("Bearer ")
            self.answer(orjson.dumps(bearer if "whoami" in self.path else {"token_endpoint": f"{address}/token"}))

        def do_POST(self):
            form = dict(parse_qsl(self.rfile.read(int(self.headers["Content-Length"])).decode()))
            if form != {"grant_type": "refresh_token", "refresh_token": f"r{len(issued)}", "client_id": "cli"}:
                return self.answer(b'{"error": "invalid_client"}', 401)
            issued.append(id_token(5, len(issued)))  # so near its end that the next use refreshes again
            answer = {"access_token": "a", "id_token": issued[-1], "refresh_token": f"r{len(issued)}"}
            return self.answer(orjson.dumps(answer))

    def write(token, *, trusted=True):
        config = {"idp-issuer-url": address, "client-id": "cli", "id-token": token, "refresh-token": "r0"}
        config |= {"idp-certificate-authority": str(tmp_path / "issuer.crt")} if trusted else {}
        cluster = {"server": address, "certificate-authority": "issuer.crt", "certificate-authority-data": None}
        user = {"auth-provider": {"name": "oidc", "config": config}}
        return write_kubeconfig(tmp_path / "config", module_cluster, user=user, cluster=cluster), issued

    issue(tmp_path, "issuer", None, "subjectAltName=IP:127.0.0.1")
    with https_server(tmp_path, "issuer", Issuer) as address:
        yield write


async def our_token(kubeconfig):
    async with client(kubeconfig) as kube:
        return orjson.loads(await kube.raw("/whoami"))


@pytest.mark.parametrize(("seconds", "subject"), [(3600, "???>>>"), (240, "a")])
async def test_a_valid_id_token_is_used_as_it_is(login, seconds, subject):
    kubeconfig, issued = login(token := id_token(seconds, subject))
    assert await our_token(kubeconfig) == await kubectl(kubeconfig, "get", "--raw=/whoami") == token
    assert issued == []


async def test_an_ended_login_is_refreshed_and_kubectl_still_works(login):
    kubeconfig, issued = login(id_token(-60))
    kubeconfig.chmod(0o600)
    used = [await our_token(kubeconfig), await kubectl(kubeconfig, "get", "--raw=/whoami"), await our_token(kubeconfig)]
    assert len(set(used)) == 3 and set(used) <= set(issued)
    assert kubeconfig.stat().st_mode & 0o777 == 0o600


async def test_a_refresh_token_goes_only_to_a_trusted_issuer(login):
    kubeconfig, issued = login(id_token(-60), trusted=False)
    with pytest.raises(AssertionError, match="unknown authority"):
        await kubectl(kubeconfig, "get", "--raw=/whoami")
    with pytest.raises(AccessError, match="certificate verify failed"):
        await our_token(kubeconfig)
    assert issued == []
