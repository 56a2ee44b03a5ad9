"""What a Gateway of our classes may not ask for. `admission.py` says the same in CEL."""

import re
from typing import NamedTuple

from gatewright.installer.desired import Desired
from gatewright.installer.gateways.service_names import default_name
from gatewright.model.api.admission import IDENTITY_ANNOTATIONS, LOAD_BALANCER_ANNOTATIONS
from gatewright.model.names import INSTANCE_LABEL, NAME_OVERRIDE
from gatewright.model.objects import Json, annotations_of, dig, labels_of, list_at, namespace_of, text_at

# istiod writes a listener's protocol into YAML as it is, and the Gateway API lets it span lines.
PLAIN_PROTOCOL = "^[-A-Za-z0-9./]*$"

_COPYING = "PILOT_ENABLE_GATEWAY_API_COPY_LABELS_ANNOTATIONS"

NOT_PASSED = "istiod does not pass these annotations to the Service, so its load balancer could be public"
MOVE_THEM = "Move them to spec.infrastructure.annotations."
FORBIDDEN = "No Gateway in a namespace of the control plane may have this"
ELSEWHERE = "Remove that, or create the Gateway in another namespace."


class Rules(NamedTuple):
    copies: bool  # istiod passes on a Gateway's own labels and annotations, where spec.infrastructure has none
    guarded: tuple[str, ...]  # namespaces whose service accounts and Secrets are as good as a cluster admin's
    reserved: tuple[str, ...]  # names of istiod's own objects
    control_labels: str  # a pattern for `key=value`: with it, a pod or a Service passes for the control plane's


def rules_of(desired: Desired) -> Rules:
    names, settings = desired.names, desired.settings
    labels = (
        *("app=istiod", "istio=(istiod|pilot)", "istio.io/tag=.*", "sidecar.istio.io/inject=([^f].*)?"),
        *(f"{INSTANCE_LABEL}={names.release}", "app.kubernetes.io/name=(istiod|gatewright)", "gatewright.dev/role=.*"),
    )
    return Rules(
        copies=_copies(desired.spec.values),
        guarded=tuple(sorted({names.operand_namespace, settings.namespace, settings.secrets_namespace, "kube-system"})),
        reserved=("istiod", names.istiod_ref.name, names.tag_service_ref.name),
        control_labels=f"^({'|'.join(labels)})$",
    )


def _copies(values: Json) -> bool:
    """An admin may give istiod's variables as a map, or as a list like the one in a pod's spec."""
    listed = {text_at(each, "name"): dig(each, "value") for each in list_at(values, "pilot", "env")}
    return str(dig(values, "pilot", "env", _COPYING, default=listed.get(_COPYING))).lower() in ("true", "t", "1")


def objections(gateway: Json, rules: Rules) -> str:
    """What is wrong with the Gateway, in the admission policy's words. Empty if the policy would admit it."""
    found = ((NOT_PASSED, _not_passed(gateway, rules), MOVE_THEM), (FORBIDDEN, _overreach(gateway, rules), ELSEWHERE))
    return " ".join(f"{cause}: {', '.join(items[:5])}. {remedy}" for cause, items, remedy in found if items)


def _not_passed(gateway: Json, rules: Rules) -> list[str]:
    """The load balancer annotations that its Service would lack."""
    own, passed = annotations_of(gateway), dig(gateway, "spec", "infrastructure", "annotations")
    if passed is None and rules.copies:
        return []
    return sorted(key for key in own if key.startswith(LOAD_BALANCER_ANNOTATIONS) and dig(passed, key) != own[key])


def _overreach(gateway: Json, rules: Rules) -> list[str]:
    """What nobody may ask for in a guarded namespace."""
    if namespace_of(gateway) not in rules.guarded:
        return []
    annotations = [*annotations_of(gateway), *_infrastructure(gateway, "annotations")]
    labels = [*labels_of(gateway).items(), *_infrastructure(gateway, "labels").items()]
    names = (default_name(gateway), annotations_of(gateway).get(NAME_OVERRIDE))
    protocols = (text_at(each, "protocol") for each in list_at(gateway, "spec", "listeners"))
    found = {
        *(f"the annotation {key}" for key in annotations if key.startswith(IDENTITY_ANNOTATIONS)),
        *(f"the label {key}" for key, value in labels if re.fullmatch(rules.control_labels, f"{key}={value}")),
        *(f"the name {name}" for name in names if name in rules.reserved),
        *("a protocol that is no plain name" for each in protocols if not re.fullmatch(PLAIN_PROTOCOL, each)),
    }
    return sorted(found)


def _infrastructure(gateway: Json, field: str) -> Json:
    found = dig(gateway, "spec", "infrastructure", field)
    return found if isinstance(found, dict) else {}
