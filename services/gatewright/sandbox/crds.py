"""Stand-ins for other projects' CRDs: the real names, with no schema to speak of."""

import time
from collections.abc import Iterable, Sequence

from gatewright.model.registry.kinds import GATEWAY, KINDS
from gatewright.sandbox.api import Api, ApiError, Object
from gatewright.sandbox.processes import START_SECONDS, StartError

_ANYTHING = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
# Keyed by type as in the real CRDs, so that server-side apply lets each writer own its conditions.
_CONDITIONS = {
    "type": "array",
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["type"],
    "items": {**_ANYTHING, "required": ["type"], "properties": {"type": {"type": "string"}}},
}
_CONDITIONS_WITHOUT_TYPE = ("ClusterServiceVersion",)  # its conditions are a history of phases


def stand_in(group: str, versions: Sequence[str], plural: str, kind: str, namespaced: bool) -> Object:
    """A CRD that stores the first version and accepts any spec and status."""
    status = _ANYTHING if kind in _CONDITIONS_WITHOUT_TYPE else {**_ANYTHING, "properties": {"conditions": _CONDITIONS}}
    schema = {**_ANYTHING, "properties": {"spec": _ANYTHING, "status": status}}
    annotations = {"gatewright.dev/stand-in": "true"}
    if group.endswith(".k8s.io"):
        annotations["api-approved.kubernetes.io"] = "unapproved, a stand-in"
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}", "annotations": annotations},
        "spec": {
            "group": group,
            "names": {"plural": plural, "kind": kind},
            "scope": "Namespaced" if namespaced else "Cluster",
            "versions": [
                {
                    "name": version,
                    "served": True,
                    "storage": version == versions[0],
                    "subresources": {"status": {}},
                    "schema": {"openAPIV3Schema": schema},
                }
                for version in versions
            ],
        },
    }


def install_crds(api: Api, crds: Iterable[Object]) -> None:
    """Apply the CRDs and wait until their kinds can be listed."""
    deadline = time.monotonic() + START_SECONDS
    for spec in [api.apply(crd)["spec"] for crd in crds]:
        version = next(version["name"] for version in spec["versions"] if version["served"])
        while True:
            try:
                api.list(f"{spec['group']}/{version}", spec["names"]["kind"])
                break
            except ApiError as error:
                if time.monotonic() > deadline:
                    cause = f"The API server does not serve {spec['names']['kind']}: {error}"
                    raise StartError(cause, "Look at the CRD's conditions.") from error
                time.sleep(0.05)


def stand_ins(groups: Sequence[str]) -> list[Object]:
    """Makes a stand-in for each CRD of these API groups that Gatewright watches or that istiod needs."""
    kinds = {kind.crd_name: kind for kind in KINDS if kind.custom and kind.group in groups}
    watched = [stand_in(kind.group, kind.versions, kind.plural, kind.kind, kind.namespaced) for kind in kinds.values()]
    grants = stand_in(GATEWAY.group, ["v1beta1"], "referencegrants", "ReferenceGrant", True)
    return [*watched, grants] if GATEWAY.group in groups else watched
