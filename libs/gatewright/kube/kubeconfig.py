"""Finds credentials: in kubeconfig files, in a pod's service account, or in a Secret."""

import asyncio
import os
from base64 import b64decode
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import orjson

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.kube.exec_plugin import with_plugin
from gatewright.model.credential_commands import CredentialCommand, entry_for
from gatewright.model.formats.yamltext import YamlError
from gatewright.model.objects import Json, dig, name_of, namespace_of

REREAD_SECONDS = 60
DEFAULT_KEY = "kubeconfig"

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_DETOURS = ("proxy-url", "insecure-skip-tls-verify", "tls-server-name")
_COMMAND_SLOTS = asyncio.Semaphore(3)  # a fleet's worth at once would not fit in a pod's memory


async def local_access(context: str | None = None, kubeconfig: str | None = None) -> Access:
    """`KUBECONFIG` as in kubectl, then `~/.kube/config`, then the pod's service account."""
    from gatewright.kube import loader, oidc

    named = kubeconfig or os.environ.get("KUBECONFIG", "")
    paths = [path for path in (named or os.path.expanduser("~/.kube/config")).split(os.pathsep) if path]
    found = [path for path in paths if os.path.isfile(path)]
    if not found and not named and "KUBERNETES_SERVICE_HOST" in os.environ:
        with _explained("the pod's service account", "Mount its token, or set KUBECONFIG."):
            return replace(loader.pod_access(), lifetime=REREAD_SECONDS)
    origin = os.pathsep.join(found or paths)
    if not found:
        raise AccessError(f"there is no kubeconfig at {origin}", "Set KUBECONFIG to the cluster's kubeconfig.")
    with _explained(f"the kubeconfig in {origin}"):
        chosen = loader.Context({os.path.abspath(path): Path(path).read_bytes() for path in found}, context)
        access, plugin = chosen.access(), chosen.user.get("exec")
        if plugin and os.sep in plugin["command"]:
            plugin["command"] = str(chosen.user_file.parent / plugin["command"])
    if plugin and not (access.token or access.certificate):
        return await with_plugin(access, plugin, chosen.cluster, origin)
    if "auth-provider" in chosen.user and not access.token:
        return await oidc.with_id_token(access, chosen.user["auth-provider"], chosen.user_file)
    return replace(access, lifetime=REREAD_SECONDS)


def access_from_secret(secret: Json, *, key: str = DEFAULT_KEY, read_only: bool = False) -> Access:
    """Whoever can write the Secret must not get to read our files or run commands here, so those are refused."""
    return _read_secret(secret, key, read_only, ())[0]


async def access_with_commands(
    secret: Json, commands: Sequence[CredentialCommand], *, key: str = DEFAULT_KEY, read_only: bool = False
) -> Access:
    """As `access_from_secret`, but a credential command runs if `commands` allow it."""
    access, plugin, origin = _read_secret(secret, key, read_only, commands)
    if plugin and not (access.token or access.certificate):
        async with _COMMAND_SLOTS:
            return await with_plugin(access, plugin, {}, origin, attended=False)
    return access


def _read_secret(
    secret: Json, key: str, read_only: bool, commands: Sequence[CredentialCommand]
) -> tuple[Access, Json | None, str]:
    from gatewright.kube.loader import Context

    origin = f"Secret {namespace_of(secret)}/{name_of(secret)}"
    data = dig(secret, "data", default={})
    if read_only and f"{key}-readonly" in data:
        key += "-readonly"
    if key not in data:
        remedy = "Put the cluster's kubeconfig under that key, or name its key in spec.kubeconfigSecretRef.key."
        raise AccessError(f"{origin} has no key `{key}`", remedy)
    with _explained(f"the kubeconfig in {origin}"):
        chosen = Context({"": b64decode(data[key])})
        for field, secret_key in (("client-certificate", "tls.crt"), ("client-key", "tls.key")):
            if secret_key in data:
                chosen.user.setdefault(f"{field}-data", data[secret_key])
        # Each entry on its own: data in the other one would not keep the library from reading the file.
        unsafe = [
            f for part in (chosen.cluster, chosen.user) for f in _FILE_FIELDS if f in part and f"{f}-data" not in part
        ]
        if unsafe := unsafe + (["auth-provider"] if "auth-provider" in chosen.user else []):
            raise AccessError(
                f"the kubeconfig in {origin} names a local file or an auth provider ({', '.join(unsafe)})",
                "Use inline certificates or a token; `kubectl config view --flatten --minify` inlines files.",
            )
        access, plugin = chosen.access(), chosen.user.get("exec")
        return access, plugin and _allowed(plugin, access, chosen.cluster, commands, origin), origin


def _allowed(plugin: Json, access: Access, cluster: Json, commands: Sequence[CredentialCommand], origin: str) -> Json:
    """The plugin with the settings' program. Its token is this machine's, so it must reach the listed server alone."""
    if detours := [field for field in _DETOURS if field in cluster] + (
        [] if access.server.startswith("https://") else ["http://"]
    ):
        cause = f"the kubeconfig in {origin} has a credential command and {', '.join(detours)}"
        raise AccessError(cause, "Remove that, since the command's token could reach another server.")
    args, env = list(map(str, plugin.get("args") or ())), {v["name"]: str(v["value"]) for v in plugin.get("env") or ()}
    asked = plugin["command"], args, env, access.server
    if listed := next((each for each in commands if each.allows(*asked)), None):
        return plugin | {"command": listed.command, "args": args, "installHint": "Put it at that path."}
    raise AccessError(
        f"the kubeconfig in {origin} names a credential command that the settings do not allow",
        f"If you trust it and its server, add {orjson.dumps(entry_for(*asked)).decode()} to credential_commands, "
        "with exact values for * where you can.",
    )


@contextmanager
def _explained(what: str, remedy: str = "Correct or replace it.") -> Iterator[None]:
    from gatewright.kube.loader import ConfigException

    try:
        yield
    except YamlError as error:
        raise AccessError(f"{what} is {error.cause}", remedy) from None
    except OSError as error:
        raise AccessError(f"cannot read {error.filename}: {error.strerror}", "Check the kubeconfig's files.") from None
    except (ConfigException, ValueError) as error:
        cause = str(error).removeprefix("Invalid kube-config file. ").rstrip(".")
        raise AccessError(f"{what} is unusable: {cause}", remedy) from None
    except (AttributeError, LookupError, TypeError):
        raise AccessError(f"{what} is malformed", remedy) from None
