"""The way to a hosted cluster: the kubeconfig Secret that its Installation names."""

from gatewright.kube.access import Access
from gatewright.kube.client import Kube
from gatewright.kube.errors import AccessError, KubeError
from gatewright.kube.kubeconfig import DEFAULT_KEY, access_with_commands
from gatewright.model.objects import Json, Ref, dig, name_of
from gatewright.model.registry.kinds import SOURCE_SECRET
from gatewright.model.settings import Settings


def secret_name(installation: Json | None) -> str:
    """The kubeconfig Secret of a hosted cluster; empty for the local one."""
    return str(dig(installation, "spec", "kubeconfigSecretRef", "name", default=""))


def secret_key(installation: Json | None) -> str:
    return str(dig(installation, "spec", "kubeconfigSecretRef", "key") or DEFAULT_KEY)


async def hosted_access(management: Kube, settings: Settings, installation: Json, *, read_only: bool) -> Access:
    """Never falls back to the management cluster."""
    ref = SOURCE_SECRET.ref(secret_name(installation), settings.secrets_namespace)
    if not ref.name:
        raise AccessError(
            f"Installation {name_of(installation)} has no spec.kubeconfigSecretRef, and the cluster that Gatewright "
            f"runs on is named {settings.cluster_name}",
            f"Create it with a kubeconfigSecretRef, or under the name {settings.cluster_name}.",
        )
    key = secret_key(installation)
    secret = await _secret(management, ref, key)
    return await access_with_commands(secret, settings.credential_commands, key=key, read_only=read_only)


async def _secret(management: Kube, ref: Ref, key: str) -> Json:
    try:
        secret = await management.get(ref)
    except KubeError as error:
        raise AccessError(f"cannot read Secret {ref.namespace}/{ref.name}: {error.cause}", error.remedy) from None
    if secret is None:
        raise AccessError(
            f"Secret {ref.namespace}/{ref.name} does not exist",
            f"Create it, with the kubeconfig in the key `{key}`.",
        )
    return secret
