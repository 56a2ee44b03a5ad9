"""What each service may do in Kubernetes. The chart's roles are generated from this, and `check` tests it."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from gatewright.model.objects import Json
from gatewright.model.registry import health_kinds, kinds, olm_kinds, route_kinds
from gatewright.model.registry.kind import GROUPS, Group, Kind

_MANAGE = ("get", "list", "create", "update", "patch", "delete")
_RBAC = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class Right:
    """Verbs on one resource. Its namespace and name may name settings, as in `{operand_namespace}`."""

    group: str
    resource: str  # a plural, or plural/subresource
    verbs: tuple[str, ...]
    namespace: str = ""  # empty means the whole cluster
    name: str = ""  # empty means every object
    management_only: bool = False  # not needed on a hosted cluster
    option: str = ""  # the key under the chart's `rbac` that grants it; empty means always

    def bind(self, settings: Mapping[str, Any]) -> "Right":
        """This right with the settings that it names filled in."""
        return replace(self, namespace=self.namespace.format_map(settings), name=self.name.format_map(settings))

    def rule(self) -> Json:
        """As a rule of a Role or ClusterRole."""
        names = {"resourceNames": [self.name]} if self.name else {}
        return {"apiGroups": [self.group], "resources": [self.resource], **names, "verbs": list(self.verbs)}


def _on(kind: Kind, *verbs: str, subresource: str = "") -> Right:
    """Verbs on the objects that the kind's watch covers."""
    resource = f"{kind.plural}/{subresource}" if subresource else kind.plural
    return Right(kind.group, resource, verbs, kind.namespace, kind.name, kind.management_only)


# How a service reaches a hosted cluster: it reads the kubeconfig Secret that the Installation names.
_KUBECONFIGS = _on(kinds.SOURCE_SECRET, "get")


def _watcher(group: Group) -> Iterator[Right]:
    yield _KUBECONFIGS
    covered = (kinds.CA_SECRET, kinds.INGRESS_OPERATOR)  # by the rights on other Secrets and Deployments
    yield from (_on(kind, "get", "list", "watch") for kind in kinds.kinds_of(group) if kind not in covered)


def _installer() -> Iterator[Right]:
    yield _KUBECONFIGS
    # It lists what a destructive step rests on, to confirm what the bus said.
    yield _on(kinds.INSTALLATION, "get", "list", "patch")
    yield _on(kinds.GATEWAY_CLASS, "list", "patch")
    yield _on(kinds.GATEWAY, "get", "list", "patch")  # whoever writes a policy must be able to get its parameters
    yield from (
        _on(kind, "get", "create", "update", "delete") for kind in (kinds.ADMISSION_POLICY, kinds.ADMISSION_BINDING)
    )
    yield _on(kinds.GATEWAY_DEPLOYMENT, "delete")
    yield _on(kinds.BUDGET, "patch")
    # A dry run needs the rights of the write. It tries a class's overlay on its Gateways' objects, under their own.
    for kind in kinds.OVERLAID.values():
        yield Right(kind.group, kind.plural, ("list", "patch"))
    yield Right("", "configmaps", ("get",))
    yield _on(kinds.CRD, "get", "list", "create", "update", "patch")
    yield _on(kinds.NAMESPACE, "get")
    yield replace(_on(kinds.NAMESPACE, "create", "patch"), name="{operand_namespace}")
    yield _on(kinds.PROXY, "get")
    yield from (_on(kind, *_MANAGE) for kind in (*kinds.RELEASE_KINDS, kinds.NETWORK_POLICY, kinds.GATEWAY_POLICY))
    # istiod's roles hold rights that the installer lacks, and Kubernetes lets only these two verbs hand those out.
    yield Right(_RBAC, "clusterroles", ("escalate", "bind"))
    yield Right(_RBAC, "roles", ("escalate", "bind"), "{operand_namespace}")
    yield Right("", "secrets", ("get", "create", "update", "delete"), option="pullSecretsEverywhere")
    # Not by a Role, since the Subscription's namespace exists only where OLM does.
    yield _on(olm_kinds.SUBSCRIPTION, "list", "create")
    yield replace(_on(olm_kinds.SUBSCRIPTION, "get", "update", "patch"), name="{subscription}")
    yield replace(_on(olm_kinds.SUBSCRIPTION, "patch", subresource="status"), name="{subscription}")
    yield _on(olm_kinds.INSTALL_PLAN, "list", "patch", "delete")
    yield _on(olm_kinds.CSV, "list")
    yield _on(olm_kinds.ISTIO, "get", "list", "update", "patch", "delete")
    yield replace(_on(olm_kinds.ISTIO, "create"), name="")  # a request to create carries no name
    yield _on(olm_kinds.ISTIO_REVISION, "get", "list")
    yield replace(_on(route_kinds.ISTIO_GATEWAY, "get", "create", "patch", "delete"), namespace="{operand_namespace}")
    yield from _why()
    yield from _rollouts()


def _rollouts() -> Iterator[Right]:
    """A shadow runs in its Gateway's namespace."""
    yield _on(kinds.GATEWAY_DEPLOYMENT, "get", "patch")
    yield Right("apps", "replicasets", ("get",))
    yield _on(health_kinds.REHEARSAL_POD, "create", "delete")
    yield _on(route_kinds.TCP_ROUTE, "list")
    yield Right("coordination.k8s.io", "leases", ("get",), "{operand_namespace}")


def _why() -> Iterator[Right]:
    """The installer answers for the console, since a port-forward to any pod is for the most trusted service alone."""
    listed: tuple[Kind, ...] = (
        route_kinds.HTTP_ROUTE,
        route_kinds.GRPC_ROUTE,
        route_kinds.TLS_ROUTE,
        health_kinds.LISTENER_SET,
    )
    listed += (route_kinds.INGRESS, route_kinds.ENDPOINT_SLICE, health_kinds.GATEWAY_POD)
    yield from (_on(kind, "list") for kind in listed)
    yield Right(route_kinds.GATEWAY_API, "referencegrants", ("list",))
    yield Right("networking.istio.io", "destinationrules", ("list",))
    yield Right("security.istio.io", "peerauthentications", ("list",))
    yield _on(health_kinds.GATEWAY_POD, "get", "create", subresource="portforward")
    yield _on(kinds.ISTIOD_POD, "get", subresource="log")


def _status() -> Iterator[Right]:
    yield _KUBECONFIGS
    yield _on(kinds.GATEWAY_CLASS, "get")
    yield _on(kinds.INSTALLATION, "get")
    yield _on(kinds.GATEWAY_CLASS, "patch", subresource="status")
    yield _on(kinds.INSTALLATION, "patch", subresource="status")
    yield _on(kinds.CLUSTER_OPERATOR, "update", subresource="status")
    yield _on(kinds.CLUSTER_OPERATOR, "get", "create")
    yield Right("", "events", ("get", "create"))


def _fleet() -> Iterator[Right]:
    """The right to read the namespaces that it enrols from is given apart, by the chart's rbac.enrolNamespaces."""
    yield _on(kinds.FLEET, "list")
    yield _on(kinds.FLEET, "update", subresource="status")
    yield _on(kinds.INSTALLATION, "get", "create", "update", "patch")
    yield _on(kinds.INSTALLATION, "patch", subresource="status")
    yield _on(kinds.SOURCE_SECRET, "get", "create", "patch", "delete")


def _console() -> Iterator[Right]:
    yield Right("authentication.k8s.io", "tokenreviews", ("create",), management_only=True)
    yield Right("authorization.k8s.io", "subjectaccessreviews", ("create",), management_only=True)


def _merged(rights: Iterable[Right]) -> tuple[Right, ...]:
    """One right for each resource and scope."""
    verbs: dict[Right, dict[str, None]] = {}
    for right in rights:
        verbs.setdefault(replace(right, verbs=()), {}).update(dict.fromkeys(right.verbs))
    return tuple(replace(right, verbs=tuple(found)) for right, found in verbs.items())


# By service name. Discovery and the OpenAPI documents are open to every account, so they are not listed.
RIGHTS: Mapping[str, tuple[Right, ...]] = {
    **{f"watcher-{group}": _merged(_watcher(group)) for group in GROUPS},
    "installer": _merged(_installer()),
    "status": _merged(_status()),
    "endpoints": (),
    "schema": (_KUBECONFIGS, _on(kinds.CRD, "get")),
    "console": _merged(_console()),
    "fleet": _merged(_fleet()),
}


def rights_of(service: str) -> tuple[Right, ...]:
    """The rights of one service, or with "all" those of every service in one process."""
    return _merged(right for rights in RIGHTS.values() for right in rights) if service == "all" else RIGHTS[service]


def hosted_rights() -> tuple[Right, ...]:
    """What the account in a hosted cluster's kubeconfig needs there, since every service uses that one account."""
    return tuple(right for right in rights_of("all") if not right.management_only)
