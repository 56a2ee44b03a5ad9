"""Why a cluster may not be added under a name. Pure."""

from gatewright.fleet.enrolled import source_of
from gatewright.model.errors import GatewrightError
from gatewright.model.names import CLUSTER_ID_ANNOTATION
from gatewright.model.objects import Json, dig, is_deleting, labels_of, name_of, namespace_of
from gatewright.runtime.cluster import claimed_id
from gatewright.runtime.hosted import secret_key, secret_name

# On a Secret that `cluster add` wrote. It tells whose the Secret is before the installer has reached the cluster.
CLUSTER_ID_LABEL = CLUSTER_ID_ANNOTATION

_ANOTHER_NAME = "Choose another with --name."


def check_name(name: str, cluster: str, installations: list[Json], own_secrets: set[str]) -> None:
    """`cluster` is the cluster's id, and `own_secrets` are the Secrets that `cluster add` has written for it."""
    for each in installations:
        is_it = claimed_id(each) == cluster if claimed_id(each) else secret_name(each) in own_secrets
        if is_it and name_of(each) != name:
            raise GatewrightError(
                f"this cluster is there already, as {name_of(each)}",
                f"To renew its token, give --name {name_of(each)}.",
            )
    for each in (each for each in installations if name_of(each) == name):
        if claimed_id(each) not in ("", cluster):
            raise GatewrightError(
                f"the name {name} belongs to another cluster",
                f"{_ANOTHER_NAME} If that cluster was rebuilt as this one, remove the annotation "
                f"{CLUSTER_ID_ANNOTATION} from its Installation, and delete its Secret.",
            )
        if source := source_of(each):
            cause = f"Installation {name} is enrolled from Cluster {source}, whose kubeconfig it follows"
            raise GatewrightError(cause, "Renew the credentials there.")
        if not secret_name(each):
            raise GatewrightError(f"Installation {name} exists, and has no kubeconfigSecretRef", _ANOTHER_NAME)
        # A cluster that the installer has admitted needs working credentials until its uninstall is done.
        if is_deleting(each) and not claimed_id(each):
            raise GatewrightError(f"Installation {name} is being deleted", "Wait until it is gone.")


def check_secret(installation: Json, cluster: str, installations: list[Json], secret: Json | None) -> None:
    """Nothing is overwritten that is not known to be this cluster's kubeconfig."""
    place = (secret_name(installation), secret_key(installation))
    for each in installations:
        if name_of(each) != name_of(installation) and (secret_name(each), secret_key(each)) == place:
            raise GatewrightError(f"Secret {place[0]} is the kubeconfig of cluster {name_of(each)}", _ANOTHER_NAME)
    if not secret:
        return
    it = f"Secret {namespace_of(secret)}/{name_of(secret)}"
    if owners := dig(secret, "metadata", "ownerReferences"):
        cause = f"{it} is kept by {owners[0].get('kind')} {owners[0].get('name')}"
        raise GatewrightError(cause, "Renew the credentials at their source.")
    if cluster not in (claimed_id(installation), labels_of(secret).get(CLUSTER_ID_LABEL)):
        cause = f"{it} exists, and is not known to be this cluster's"
        raise GatewrightError(cause, "Choose another name with --name, or delete that Secret if nothing needs it.")
