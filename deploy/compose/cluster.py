"""Prepares the Compose stack's cluster as the Helm chart would, then plays the node that it lacks."""

import contextlib
import sys
import time
from pathlib import Path

from gatewright.sandbox.api import Api, ApiError

RBAC = "rbac.authorization.k8s.io"
PREPARED = Path("/tmp/prepared")

api = Api(6443, Path("/credentials/apiserver.crt").read_text(), Path("/credentials/admin.token").read_text(), "compose")


def servers_work() -> bool:
    """The API server is ready, and the controller manager has made a service account."""
    try:
        return bool(api.request("GET", "/readyz") and api.get("v1", "ServiceAccount", "default", "default"))
    except (OSError, ApiError):
        return False


def prepare() -> None:
    # Imported here so that the health check stays light.
    from gatewright.model.api.crds import own_crds
    from gatewright.model.registry.rights import RIGHTS
    from gatewright.model.settings import Settings
    from gatewright.sandbox.crds import install_crds, stand_ins

    settings = Settings()
    present = {crd["metadata"]["name"] for crd in api.list("apiextensions.k8s.io/v1", "CustomResourceDefinition")}
    missing = [crd for crd in stand_ins(["gateway.networking.k8s.io"]) if crd["metadata"]["name"] not in present]
    install_crds(api, [*missing, *own_crds()])
    for namespace in (settings.operand_namespace, settings.secrets_namespace):
        api.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
    for service, rights in RIGHTS.items():
        bound = [right.bind(settings.placeholders()) for right in rights if not right.option]
        for namespace in {right.namespace for right in bound}:
            grant(service, namespace, [right.rule() for right in bound if right.namespace == namespace])
    PREPARED.touch()


def grant(user: str, namespace: str, rules: list[dict[str, object]]) -> None:
    kind, name = "Role" if namespace else "ClusterRole", f"gatewright-{user}"
    head = {"apiVersion": f"{RBAC}/v1", "metadata": {"name": name, "namespace": namespace}}
    api.apply({**head, "kind": kind, "rules": rules})
    role, subject = {"apiGroup": RBAC, "kind": kind, "name": name}, {"apiGroup": RBAC, "kind": "User", "name": user}
    api.apply({**head, "kind": f"{kind}Binding", "roleRef": role, "subjects": [subject]})


def play_the_node() -> None:
    from gatewright.sandbox.actors import mark_available

    while True:
        with contextlib.suppress(OSError, ApiError):
            for deployment in api.list("apps/v1", "Deployment", labels="app=istiod"):
                if deployment["status"].get("observedGeneration") != deployment["metadata"]["generation"]:
                    mark_available(api, deployment)
                    print(f"Reported {deployment['metadata']['name']} as available; no pod runs here")
        time.sleep(1)


if __name__ == "__main__":
    if "--check" in sys.argv:
        sys.exit(0 if PREPARED.exists() and servers_work() else 1)
    with contextlib.suppress(KeyboardInterrupt):
        while not servers_work():
            time.sleep(0.5)
        prepare()
        play_the_node()
