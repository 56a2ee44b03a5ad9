"""istiod calls a Gateway's objects `<gateway>-<class>`. Where no Service can have that name, we give it another."""

import re

from gatewright.installer.observed import Observed
from gatewright.model.names import LABEL_VALUE_LIMIT, NAME_OVERRIDE
from gatewright.model.objects import Json, annotations_of, dig, digest, list_at, name_of, namespace_of, uid_of
from gatewright.model.registry.kinds import GATEWAY_DEPLOYMENT

_DIGEST_LENGTH = 8
_LEADING_DIGITS_SINCE = (1, 36)  # the Kubernetes version from which a Service's name may start with one


def needs_name(gateway: Json, kubernetes: tuple[int, int]) -> bool:
    """A Gateway with an address has its Service already, and another name would change that address."""
    if annotations_of(gateway).get(NAME_OVERRIDE) or len(name_of(gateway)) > LABEL_VALUE_LIMIT:
        return False
    name = default_name(gateway)
    if len(name) > LABEL_VALUE_LIMIT or "." in name:
        return True
    return name[0].isdigit() and kubernetes < _LEADING_DIGITS_SINCE and not list_at(gateway, "status", "addresses")


def service_name(gateway: Json) -> str:
    """Depends on the two names alone, so a Gateway that is made again gets the same. Never change it."""
    name = default_name(gateway)
    readable = re.sub(r"^(?=\d)", "gw-", name).replace(".", "-")[: LABEL_VALUE_LIMIT - _DIGEST_LENGTH - 1]
    return f"{readable.rstrip('-')}-{digest(name)[:_DIGEST_LENGTH]}"


def has_proxies(observed: Observed, gateway: Json) -> bool:
    name = annotations_of(gateway).get(NAME_OVERRIDE) or default_name(gateway)
    deployment = observed.get(GATEWAY_DEPLOYMENT, name, namespace_of(gateway))
    return bool(list_at(gateway, "status", "addresses")) or _is_owned(deployment, gateway)


def _is_owned(deployment: Json | None, gateway: Json) -> bool:
    return any(each.get("uid") == uid_of(gateway) for each in list_at(deployment, "metadata", "ownerReferences"))


def misnamed_deployment(observed: Observed, gateway: Json) -> Json | None:
    """A Deployment that istiod made under the default name, before the Service was refused.

    Its pods would take traffic, and never be upgraded.
    """
    name, namespace = annotations_of(gateway).get(NAME_OVERRIDE), namespace_of(gateway)
    if not name or name != service_name(gateway):
        return None
    misnamed = observed.get(GATEWAY_DEPLOYMENT, default_name(gateway), namespace)
    runs = dig(observed.get(GATEWAY_DEPLOYMENT, name, namespace), "status", "availableReplicas")
    return misnamed if runs and _is_owned(misnamed, gateway) else None


def default_name(gateway: Json) -> str:
    return f"{name_of(gateway)}-{dig(gateway, 'spec', 'gatewayClassName')}"
