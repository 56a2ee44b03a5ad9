"""Credentials are found as kubectl finds them, and a Secret's kubeconfig can neither read files nor run commands."""

import json
import os
import sys
from base64 import b64encode

import pytest
from kubernetes_asyncio.config import incluster_config

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.kube.kubeconfig import access_from_secret, local_access
from gatewright.kube.proxy import proxy_for


def kubeconfig(user=None, name="edge", **cluster):
    return {
        "current-context": name,
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "clusters": [{"name": name, "cluster": {"server": f"https://{name}.example.com"} | cluster}],
        "users": [{"name": name, "user": user or {}}],
    }


def secret(**data):
    texts = {
        key.replace("_", "."): value if isinstance(value, str) else json.dumps(value) for key, value in data.items()
    }
    encoded = {key: b64encode(text.encode()).decode() for key, text in texts.items()}
    return {"metadata": {"name": "edge", "namespace": "secrets"}, "data": encoded}


def test_a_secrets_certificate_replaces_a_file_but_not_inline_data():
    user = {
        "client-certificate": "/tls.crt",
        "client-key": "/tls.key",
        "client-key-data": b64encode(b"inline").decode(),
    }
    access = access_from_secret(secret(kubeconfig=kubeconfig(user), tls_crt="from secret", tls_key="from secret"))
    assert (access.server, access.certificate, access.key) == ("https://edge.example.com", b"from secret", b"inline")


def test_the_named_key_is_read_and_its_read_only_twin_by_those_who_only_read():
    both = secret(
        **{key: kubeconfig({"token": key}) for key in ("kubeconfig-readonly", "value", "value-readonly", "b")}
    )
    assert access_from_secret(both, key="value").token == "value"
    assert access_from_secret(both, key="value", read_only=True).token == "value-readonly"
    assert access_from_secret(both, key="b", read_only=True).token == "b"
    with pytest.raises(AccessError, match="has no key `other`"):
        access_from_secret(both, key="other", read_only=True)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({}, "Secret secrets/edge has no key `kubeconfig`"),
        ({"kubeconfig": "a: [b"}, "Secret secrets/edge is not valid YAML"),
        ({"kubeconfig": "just text"}, "Secret secrets/edge is malformed"),
        ({"kubeconfig": ""}, "Expected key current-context"),
        ({"kubeconfig": kubeconfig() | {"current-context": "gone"}}, "secrets/edge .* name gone in .*contexts"),
        ({"kubeconfig": kubeconfig() | {"clusters": []}}, "name edge in .*clusters"),
        ({"kubeconfig": kubeconfig(server="")}, "no server URL"),
        ({"kubeconfig": kubeconfig({"client-key": "key", "client-key-data": ""})}, "a local file.*client-key"),
        ({"kubeconfig": kubeconfig({"client-key": "key"}, **{"client-key-data": "AA=="})}, "a local file.*client-key"),
        ({"kubeconfig": kubeconfig({"tokenFile": "token"})}, "tokenFile"),
        ({"kubeconfig": kubeconfig({"client-key": "key"})}, "client-key"),
        ({"kubeconfig": kubeconfig(**{"certificate-authority": "ca"})}, "certificate-authority"),
        ({"kubeconfig": kubeconfig({"exec": {"command": "true"}})}, "credential command"),
        ({"kubeconfig": kubeconfig({"auth-provider": {"name": "oidc"}})}, "auth-provider"),
        ({"kubeconfig": kubeconfig({"token": "a\r\nX-Header: b"})}, "control characters"),
    ],
)
def test_an_unusable_or_unsafe_secret_is_refused_with_the_cause(data, message):
    with pytest.raises(AccessError, match=message):
        access_from_secret(secret(**data))


async def test_files_merge_with_the_first_winning_and_paths_relative_to_their_file(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("from-file\n")
    (tmp_path / "a").write_text(
        "\ufeff" + json.dumps(kubeconfig({"tokenFile": "token"}), indent=1).replace("\n", "\r\n")
    )
    (tmp_path / "b").write_text(json.dumps(kubeconfig({"token": "loses"}, server="https://loses.example.com")))
    (tmp_path / "c").write_text(json.dumps(kubeconfig({"token": "other"}, name="other")))
    (tmp_path / "empty").write_text("")
    monkeypatch.setenv(
        "KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("missing", "empty", "a", "b", "c"))
    )
    access = await local_access()
    assert (access.server, access.token) == ("https://edge.example.com", "from-file")
    assert (await local_access("other")).token == "other"


async def test_a_pod_uses_its_service_account(tmp_path, monkeypatch):
    monkeypatch.delenv("KUBECONFIG", raising=False)
    for name, value in {"HOME": tmp_path, "KUBERNETES_SERVICE_HOST": "fd00::1", "KUBERNETES_SERVICE_PORT": 443}.items():
        monkeypatch.setenv(name, str(value))
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    with pytest.raises(AccessError, match=r"service account .* token file does not exist"):
        await local_access()
    (tmp_path / "token").write_text("mounted\n")
    (tmp_path / "ca.crt").write_text("authority")
    assert await local_access() == Access("https://[fd00::1]:443", ca=b"authority", token="mounted", lifetime=60)


async def test_a_credential_plugin_is_run_again_when_its_token_expires(tmp_path):
    version = "client.authentication.k8s.io/v1"
    status = {"token": "minted", "expirationTimestamp": "2001-01-01T00:00:00Z"}
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": status})
    plugin = {"exec": {"apiVersion": version, "command": sys.executable, "args": ["-c", f"print({answer!r})"]}}
    (tmp_path / "config").write_text(json.dumps(kubeconfig(plugin)))
    access = await local_access(kubeconfig=str(tmp_path / "config"))
    assert (access.token, access.lifetime) == ("minted", 1)


@pytest.mark.parametrize(
    ("server", "proxied"),
    [
        ("10.0.0.1", False),
        ("10.1.0.1", True),
        ("api.inside.example", False),
        ("api.example.com", True),
        ("127.0.0.1", False),
    ],
)
def test_no_proxy_understands_networks(monkeypatch, server, proxied):
    monkeypatch.delenv("HTTPS_PROXY", raising=False)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.setenv("https_proxy", "http://proxy.example.com")
    monkeypatch.setenv("no_proxy", ".inside.example, 10.0.0.0/16")
    assert bool(proxy_for(f"https://{server}:6443")) == proxied
