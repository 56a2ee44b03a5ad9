"""Finds credentials: in kubeconfig files, in a pod's service account, or in a Secret."""

import os
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from gatewright.kube.access import Access
from gatewright.kube.errors import AccessError
from gatewright.kube.exec_plugin import with_plugin
from gatewright.model.objects import Json, dig, name_of, namespace_of
from gatewright.model.yamltext import YamlError

REREAD_SECONDS = 60
DEFAULT_KEY = "kubeconfig"

_FILE_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")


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
        if unsafe := unsafe + [field for field in ("exec", "auth-provider") if field in chosen.user]:
            raise AccessError(
                f"the kubeconfig in {origin} names a local file or a credential command ({', '.join(unsafe)})",
                "Use inline certificates or a token; `kubectl config view --flatten --minify` inlines files.",
            )
        return chosen.access()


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
