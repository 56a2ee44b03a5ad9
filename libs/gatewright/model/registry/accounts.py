"""Rights as the objects that grant them."""

from collections.abc import Iterable, Iterator

from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref
from gatewright.model.registry.rights import Right, hosted_rights

_RBAC = "rbac.authorization.k8s.io"
HOSTED_ACCOUNT = Ref("v1", "ServiceAccount", "kube-system", "gatewright-hosted")


def grants(name: str, account: Ref, rights: Iterable[Right]) -> Iterator[Json]:
    """A role and its binding for each scope that those bound rights have."""
    scopes: dict[str, list[Json]] = {}
    for right in rights:
        scopes.setdefault(right.namespace, []).append(right.rule())
    for namespace, rules in sorted(scopes.items()):
        role = Ref(f"{_RBAC}/v1", "Role" if namespace else "ClusterRole", namespace, name)
        yield role.stub() | {"rules": rules}
        yield role._replace(kind=f"{role.kind}Binding").stub() | {
            "roleRef": {"apiGroup": _RBAC, "kind": role.kind, "name": name},
            "subjects": [{"kind": account.kind, "name": account.name, "namespace": account.namespace}],
        }


def hosted_account(names: Names) -> list[Json]:
    """What to apply to a hosted cluster that has those names."""
    rights = [right.bind(names.placeholders) for right in hosted_rights() if not right.option]
    # To renew its own token.
    rights.append(Right("", "serviceaccounts/token", ("create",), HOSTED_ACCOUNT.namespace, HOSTED_ACCOUNT.name))
    return [names.namespace_ref.stub(), HOSTED_ACCOUNT.stub(), *grants(HOSTED_ACCOUNT.name, HOSTED_ACCOUNT, rights)]
