"""A token for the hosted cluster's account, and a kubeconfig that holds nothing else."""

import ipaddress
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

from gatewright.kube.access import Access
from gatewright.kube.client import Kube
from gatewright.kube.errors import Unauthorized
from gatewright.model.errors import GatewrightError
from gatewright.model.formats.yamltext import YamlError, load_one
from gatewright.model.objects import Json, dig
from gatewright.model.registry.accounts import HOSTED_ACCOUNT
from gatewright.runtime.cluster import cluster_id

_TOKEN_SECONDS = 90 * 24 * 3600
_ROUTE = ("server", "tls-server-name", "proxy-url")


async def request_token(hosted: Kube) -> tuple[str, str]:
    """The token, and when it ends. It is tried first, so that a working Secret is never replaced by a useless one."""
    spec = {"expirationSeconds": _TOKEN_SECONDS}
    request = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": spec}
    status = (await hosted.send("POST", await hosted.path(HOSTED_ACCOUNT, "token"), request))["status"]
    admin = await hosted.transport.access()

    async def with_the_token() -> Access:
        return Access(admin.server, admin.ca, admin.insecure, admin.server_name, admin.proxy, token=status["token"])

    try:
        async with Kube(with_the_token, hosted.manager) as kube:
            await cluster_id(kube)
    except Unauthorized:
        cause = f"{admin.server} rejects the cluster's own service account token, as a proxy with its own logins does"
        raise GatewrightError(cause, "Use a context that leads to the API server itself.") from None
    return status["token"], status["expirationTimestamp"]


def stored_cluster(secret: Json | None, key: str) -> Json:
    """How the Secret's kubeconfig reaches its cluster. Empty if it has none that can be read."""
    with suppress(YamlError, LookupError, TypeError, ValueError, AttributeError):
        config = load_one(b64decode(dig(secret, "data", key, default="")))
        context = {each["name"]: each["context"] for each in config["contexts"]}[config["current-context"]]
        return dict({each["name"]: each["cluster"] for each in config["clusters"]}[context["cluster"]])
    return {}


def kubeconfig_for(admin: Access, token: str, before: Json, route: dict[str, str]) -> Json:
    """The admin's address and proxy may not work from a pod, so a stored address is kept and the proxy is left out."""
    config = Access(admin.server, admin.ca, admin.insecure, admin.server_name, token=token).as_kubeconfig()
    cluster = config["clusters"][0]["cluster"]
    if "server" not in route and before.get("server"):
        elsewhere = before["server"].rstrip("/") != admin.server
        trust = ("certificate-authority-data", "insecure-skip-tls-verify") if elsewhere else ()
        cluster |= {field: before.get(field) for field in (*_ROUTE, *trust)}
    config["clusters"][0]["cluster"] = {field: value for field, value in (cluster | route).items() if value}
    return config


def doubts(admin: Access, cluster: Json) -> Iterator[str]:
    if _is_loopback(urlsplit(cluster["server"]).hostname or "") and not cluster.get("proxy-url"):
        yield f"{cluster['server']} is a loopback address, which a pod does not reach. --server gives another."
    if admin.proxy and not cluster.get("proxy-url"):
        yield "You reach the cluster through a proxy. If Gatewright needs one too, give --proxy-url."
    if cluster.get("insecure-skip-tls-verify"):
        yield "The kubeconfig does not verify the server's certificate. Add the cluster's CA to your context."


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
