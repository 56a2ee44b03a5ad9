"""Finds credentials: in kubeconfig files, in a pod's service account, or in a Secret."""

import os
from base64 import b64decode
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.kube.exec_plugin import with_plugin
from gatewright.kube.oidc import with_id_token
from gatewright.kube.proxy import proxy_for
from gatewright.model.objects import Json, dig, name_of, namespace_of
from gatewright.model.yamltext import YamlError, load_one

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
REREAD_SECONDS = 60
DEFAULT_KEY = "kubeconfig"

_SECTIONS = {"clusters": "cluster", "users": "user", "contexts": "context"}
_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_PLUGIN_FIELDS = ("exec", "auth-provider")


async def local_access(context: str | None = None, kubeconfig: str | None = None) -> Access:
    """`KUBECONFIG` as in kubectl, then `~/.kube/config`, then the pod's service account."""
    named = kubeconfig or os.environ.get("KUBECONFIG", "")
    paths = [Path(part) for part in (named or os.path.expanduser("~/.kube/config")).split(os.pathsep) if part]
    found = [path for path in paths if os.path.isfile(path)]
    if not found and not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        return _pod_access()
    origin = os.pathsep.join(map(str, found or paths))
    if not found:
        raise AccessError(f"there is no kubeconfig at {origin}", "Set KUBECONFIG to the cluster's kubeconfig.")
    config: Json = {section: {} for section in _SECTIONS}
    for path in reversed(found):  # the first file to define a name wins
        part = _parse(_read(path), str(path), path.absolute())
        config = {s: config[s] | part[s] for s in _SECTIONS} | {"current": part["current"] or config.get("current")}
    cluster, user = _select(config, context, origin)
    access = _access(cluster, user, origin)
    if user.get("exec") and not (access.token or access.certificate):
        return await with_plugin(access, user["exec"], cluster, origin)
    if user.get("auth-provider") and not access.token:
        return await with_id_token(access, user["auth-provider"], user["file"])
    return replace(access, lifetime=REREAD_SECONDS)


def access_from_secret(secret: Json, *, key: str = DEFAULT_KEY, read_only: bool = False) -> Access:
    """Whoever can write the Secret must not get to read our files or run commands here, so those are refused."""
    origin = f"Secret {namespace_of(secret)}/{name_of(secret)}"
    data = dig(secret, "data", default={})
    if read_only and f"{key}-readonly" in data:
        key += "-readonly"
    if key not in data:
        remedy = "Put the cluster's kubeconfig under that key, or name its key in spec.kubeconfigSecretRef.key."
        raise AccessError(f"{origin} has no key `{key}`", remedy)
    cluster, user = _select(_parse(b64decode(data[key]), origin), None, origin)
    for field, secret_key in (("client-certificate", "tls.crt"), ("client-key", "tls.key")):
        if not user.get(f"{field}-data") and secret_key in data:
            user[f"{field}-data"] = data[secret_key]
    fields = cluster | user
    unsafe = [f for f in _FILE_FIELDS if fields.get(f) and not fields.get(f"{f}-data")]
    unsafe += [field for field in _PLUGIN_FIELDS if fields.get(field)]
    if unsafe:
        raise AccessError(
            f"the kubeconfig in {origin} names a local file or a credential command ({', '.join(unsafe)})",
            "Use inline certificates or a token; `kubectl config view --flatten --minify` inlines files.",
        )
    cluster, user = ({key: part[key] for key in part.keys() - _FILE_FIELDS} for part in (cluster, user))
    return _access(cluster, user, origin)


def _pod_access() -> Access:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    return Access(
        server=f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}",
        ca=_read(SERVICE_ACCOUNT / "ca.crt"),
        token=_read(SERVICE_ACCOUNT / "token").decode().strip(),
        lifetime=REREAD_SECONDS,
    )


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise AccessError(f"cannot read {path}: {error.strerror}", "Check the kubeconfig's files.") from None


def _parse(text: bytes, origin: str, file: Path | None = None) -> Json:
    try:
        document = load_one(text) or {}
        config: Json = {
            section: {entry["name"]: dict(entry.get(field) or {}) for entry in document.get(section) or []}
            for section, field in _SECTIONS.items()
        }
        if file:
            for entry in (*config["clusters"].values(), *config["users"].values()):
                entry |= {field: file.parent / entry[field] for field in _FILE_FIELDS if entry.get(field)}
                entry["file"] = file
                if os.sep in dig(entry, "exec", "command", default=""):
                    entry["exec"]["command"] = str(file.parent / entry["exec"]["command"])
    except YamlError as error:
        raise AccessError(f"the kubeconfig in {origin} is {error.cause}", "Replace it.") from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise AccessError(f"{origin} does not hold a kubeconfig", "Replace it.") from None
    return config | {"current": str(document.get("current-context") or "")}


def _select(config: Json, context: str | None, origin: str) -> tuple[Json, Json]:
    name = context or config["current"]
    if not name:
        raise AccessError(f"the kubeconfig in {origin} has no current context", "Set `current-context`.")
    if name not in config["contexts"]:
        raise AccessError(f"the kubeconfig in {origin} has no context {name!r}", "Name one of its contexts.")
    chosen = config["contexts"][name]
    return config["clusters"].get(str(chosen.get("cluster")), {}), config["users"].get(str(chosen.get("user")), {})


def _access(cluster: Json, user: Json, origin: str) -> Access:
    def material(entry: Json, field: str) -> bytes:
        if entry.get(f"{field}-data"):
            return b64decode(entry[f"{field}-data"])
        return _read(entry[field]) if entry.get(field) else b""

    try:
        server = str(cluster.get("server", "")).rstrip("/")
        url = urlsplit(server)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or url.username:
            raise ValueError("its context has no server URL")
        token = material(user, "tokenFile").decode().strip() or str(user.get("token") or "").strip()
        if not token.isprintable():
            raise ValueError("its token has control characters")
        return Access(
            server=server,
            ca=material(cluster, "certificate-authority"),
            insecure=cluster.get("insecure-skip-tls-verify") is True,
            server_name=str(cluster.get("tls-server-name") or ""),
            proxy=proxy_for(server, str(cluster.get("proxy-url") or "")),
            certificate=material(user, "client-certificate"),
            key=material(user, "client-key"),
            token=token,
            impersonate=str(user.get("as") or ""),
            impersonate_uid=str(user.get("as-uid") or ""),
            impersonate_groups=tuple(map(str, user.get("as-groups") or ())),
            impersonate_extra=tuple(
                (str(key), tuple(map(str, values))) for key, values in dict(user.get("as-user-extra") or {}).items()
            ),
        )
    except (TypeError, ValueError) as error:
        raise AccessError(f"the kubeconfig in {origin} is unusable: {error}", "Replace it.") from None
