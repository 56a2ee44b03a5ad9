"""The second istiod: one pod of the wanted release, under an account that may only read. Pure.

It has the serving revision, so it sees the very objects that the serving istiod sees. Its labels keep it out of the
serving Service, and it reads its settings from files, since the ConfigMaps of that revision are the serving one's.
"""

from collections.abc import Iterator, Sequence

from gatewright.model.errors import GatewrightError
from gatewright.model.names import REHEARSAL_LABEL, ROLE_LABEL, Names
from gatewright.model.objects import Json, Ref, annotations_of, dig, list_at, name_of, text_at

ROLE = "second-istiod"
CONTAINER = "discovery"
# The kubelet ends it then, even if Gatewright is gone.
LIFETIME_SECONDS = 1800

_RBAC = "rbac.authorization.k8s.io"
_READING = ("get", "list", "watch")
_REVIEWS = ("tokenreviews", "subjectaccessreviews")  # creating one stores nothing


def name_for(names: Names, attempt: str) -> str:
    return f"{names.revision[:35]}-rehearsal-{attempt}"


def mesh_ref(names: Names, attempt: str) -> Ref:
    return Ref("v1", "ConfigMap", names.operand_namespace, f"{name_for(names, attempt)}-mesh")


def objects(rendered: Sequence[Json], names: Names, attempt: str) -> list[Json]:
    """The objects to create, in order. The pod comes last."""
    by_ref = {Ref.of(obj): obj for obj in rendered}
    if not (template := dig(by_ref.get(names.istiod_ref), "spec", "template")):
        raise GatewrightError(f"the release would have no {names.istiod_ref}", "Check the Installation's values.")
    name, namespace = name_for(names, attempt), names.operand_namespace
    labels = {REHEARSAL_LABEL: names.release, ROLE_LABEL: ROLE}

    def made(api_version: str, kind: str, called: str = name, **metadata: Json) -> Json:
        place = "" if kind.startswith("Cluster") else namespace
        return Ref(api_version, kind, place, called).stub(labels=labels, **metadata)

    def of_the_release(kind: str, called: str) -> Json | None:
        return by_ref.get(Ref("v1", kind, namespace, called))

    copies, volumes, mounts = [], [], []
    for volume in list_at(template, "spec", "volumes"):
        if found := of_the_release("ConfigMap", text_at(volume, "configMap", "name")):
            copies.append(made("v1", "ConfigMap", f"{name}-{volume['name']}") | {"data": found.get("data")})
        volumes.append(volume | {"configMap": volume["configMap"] | {"name": name_of(copies[-1])}} if found else volume)
    # istiod prefers these files to the ConfigMaps.
    for part, source, path in (
        ("mesh", f"istio{names.suffix}", "/etc/istio/config"),
        ("injector", f"istio-sidecar-injector{names.suffix}", "/var/lib/istio/inject"),
    ):
        data = dig(of_the_release("ConfigMap", source), "data", default={"mesh": "{}"} if part == "mesh" else {})
        copies.append(made("v1", "ConfigMap", f"{name}-{part}") | {"data": data})
        volumes.append({"name": f"rehearsal-{part}", "configMap": {"name": f"{name}-{part}"}})
        mounts.append({"name": f"rehearsal-{part}", "mountPath": path, "readOnly": True})

    account = text_at(template, "spec", "serviceAccountName")
    own = of_the_release("ServiceAccount", account)
    containers = [
        _with_mounts(each, mounts) if each["name"] == CONTAINER else each for each in template["spec"]["containers"]
    ]
    spec = short_lived(template["spec"], LIFETIME_SECONDS) | {
        "serviceAccountName": name,
        "containers": containers,
        "volumes": volumes,
    }
    pod = made("v1", "Pod", annotations=annotations_of(template)) | {"spec": spec}
    pod["metadata"]["labels"] = _unselected(dig(template, "metadata", "labels", default={})) | labels
    policy = {
        "podSelector": {"matchLabels": labels},
        "ingress": [{"ports": [{"protocol": "TCP", "port": 15012}]}],
        "egress": [{}],
        "policyTypes": ["Ingress", "Egress"],
    }
    return [
        made("v1", "ServiceAccount", annotations=annotations_of(own))
        | {"imagePullSecrets": list_at(own, "imagePullSecrets")},
        made(f"{_RBAC}/v1", "ClusterRole") | {"rules": list(_reading_rules(rendered, account))},
        made(f"{_RBAC}/v1", "ClusterRoleBinding")
        | {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        },
        made("networking.k8s.io/v1", "NetworkPolicy") | {"spec": policy},
        *copies,
        pod,
    ]


def short_lived(spec: Json, seconds: int) -> Json:
    """A pod that ends by itself, shows its first crash, and neither pushes another out nor takes a node's ports."""
    left_out = ("priorityClassName", "priority", "topologySpreadConstraints", "hostNetwork")
    affinity = {key: part for key, part in dig(spec, "affinity", default={}).items() if key != "podAntiAffinity"}
    return {key: value for key, value in spec.items() if key not in left_out} | {
        "affinity": affinity,
        "restartPolicy": "Never",
        "activeDeadlineSeconds": seconds,
        "terminationGracePeriodSeconds": 1,
    }


def _with_mounts(container: Json, mounts: list[Json]) -> Json:
    """A file that the admin mounts there stays, as it would in the serving pod."""
    own = list_at(container, "volumeMounts")
    free = [each for each in mounts if each["mountPath"] not in (mount["mountPath"] for mount in own)]
    quick = {"readinessProbe": probe | {"periodSeconds": 1}} if (probe := container.get("readinessProbe")) else {}
    return container | quick | {"volumeMounts": [*own, *free]}


def _unselected(labels: Json) -> Json:
    """The pod's labels, without those by which the release's Service, budget and watches select istiod.

    `app` stays, since tenants' policies use it.
    """
    selected = ("istio", "istio.io/rev", "app.kubernetes.io/instance")
    return {key: value for key, value in labels.items() if key not in selected}


def _reading_rules(rendered: Sequence[Json], account: str) -> Iterator[Json]:
    bound = {
        (each["roleRef"]["kind"], each["roleRef"]["name"])
        for each in rendered
        if any(subject.get("name") == account for subject in list_at(each, "subjects"))
    }
    for rule in (
        rule for each in rendered if (each["kind"], name_of(each)) in bound for rule in list_at(each, "rules")
    ):
        verbs = rule.get("verbs") or []
        if set(rule.get("resources") or ["*"]).issubset(_REVIEWS):
            yield rule
        elif reading := [verb for verb in _READING if verb in verbs or "*" in verbs]:
            yield rule | {"verbs": reading}
