"""What an enrolled cluster's Installation and Secret look like. Pure."""

from contextlib import suppress

import orjson

from gatewright.model.api.fleet import FleetSpec
from gatewright.model.api.inheritance import awaiting
from gatewright.model.api.membership import Membership
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX, ROLE_LABEL
from gatewright.model.objects import (
    Json,
    annotations_of,
    digest,
    labels_of,
    name_of,
    place_of,
    resource_version_of,
    uid_of,
)
from gatewright.model.registry.kinds import INSTALLATION, SOURCE_SECRET

KEY = "value"  # Cluster API's
_SOURCE = OWN_PREFIX + "enrolled-from"
_LABELS = OWN_PREFIX + "enrolled-labels"  # as last copied, so that a label that someone else set is left alone
ANNOTATIONS = (_SOURCE, _LABELS)
_EDITION = OWN_PREFIX + "source"
_ROLE, _PREFIX = "enrolled-kubeconfig", "enrolled-"
# These labels are not copied. A GitOps tool knows its own objects by them, so it would prune the Installation, and
# that would uninstall istiod.
_TRACKING = (
    *(INSTANCE_LABEL, "app.kubernetes.io/managed-by", "argocd.argoproj.io/", "applyset.kubernetes.io/"),
    *("kustomize.toolkit.fluxcd.io/", "helm.toolkit.fluxcd.io/", "kapp.k14s.io/", "objectset.rio.cattle.io/"),
    OWN_PREFIX,
)


def source_of(installation: Json | None) -> str:
    """NAMESPACE/NAME of its Cluster; empty for one that was not enrolled."""
    return annotations_of(installation).get(_SOURCE, "")


def new_installation(cluster: Json, membership: Membership) -> Json:
    labels = _copied(cluster)
    annotations = {_SOURCE: place_of(cluster), _LABELS: _note(labels)}
    installation = INSTALLATION.ref(name_of(cluster)).stub(labels=labels, annotations=annotations)
    spec: Json = {"kubeconfigSecretRef": {"name": copy_name(name_of(cluster)), "key": KEY}}
    if isinstance(fleet := membership.specs.get(owner := membership.owner(installation)), FleetSpec):
        spec["inherited"] = awaiting(owner, fleet.template.as_json())
    return installation | {"spec": spec}


def relabelled(installation: Json, cluster: Json) -> Json | None:
    """The merge patch that follows the Cluster's labels; None if there is nothing to do."""
    wanted, present, before = _copied(cluster), labels_of(installation), {}
    with suppress(TypeError, ValueError):
        before = dict(orjson.loads(annotations_of(installation).get(_LABELS, "")))
    ours = (key for key in wanted.keys() | before.keys() if key not in present or present[key] == before.get(key))
    labels = {key: wanted.get(key) for key in ours if wanted.get(key) != present.get(key)}
    if not labels and before == wanted:
        return None
    precondition = {"resourceVersion": resource_version_of(installation)}
    return {"metadata": {"labels": labels, "annotations": {_LABELS: _note(wanted)}, **precondition}}


def copy_name(cluster: str) -> str:
    return _PREFIX + cluster


def copied_for(secret: Json) -> str:
    """The cluster whose kubeconfig this is a copy of; empty for any other Secret."""
    return name_of(secret).removeprefix(_PREFIX) if labels_of(secret).get(ROLE_LABEL) == _ROLE else ""


def is_copy_of(copy: Json | None, source: Json) -> bool:
    return labels_of(copy).get(_EDITION) == _edition(source)


def copy_of(source: Json, cluster: str, namespace: str) -> Json:
    labels = {ROLE_LABEL: _ROLE, _EDITION: _edition(source)}
    return SOURCE_SECRET.ref(copy_name(cluster), namespace).stub(labels=labels) | {"data": {KEY: source["data"][KEY]}}


def _edition(secret: Json) -> str:
    return digest([uid_of(secret), resource_version_of(secret)])


def _copied(cluster: Json) -> dict[str, str]:
    return {key: value for key, value in labels_of(cluster).items() if not key.startswith(_TRACKING)}


def _note(labels: dict[str, str]) -> str:
    return orjson.dumps(labels, option=orjson.OPT_SORT_KEYS).decode()
