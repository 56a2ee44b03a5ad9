"""Which copies should exist, and how they are found again."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace

from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, remove
from gatewright.installer.observed import Observed
from gatewright.installer.outcome import NOTHING, Outcome, combine, warn
from gatewright.installer.steps import CLASSES, key_of
from gatewright.installer.usage import class_of
from gatewright.model.names import (
    INSTANCE_LABEL,
    OWN_PREFIX,
    PULL_SECRET_ROLE,
    PULL_SECRETS_LABEL,
    ROLE_LABEL,
    is_pull_secret_copy,
)
from gatewright.model.objects import Json, Ref, annotations_of, dig, is_deleting, labels_of, name_of, namespace_of
from gatewright.model.registry.kinds import GATEWAY, NAMESPACE, OPERAND_SECRET

# This annotation is on the copy in the operand namespace, which is called the home copy. It lists the namespaces of the
# others, so that we find them without a right to list every Secret.
_COPIES = OWN_PREFIX + "copied-to"
_TOKEN_TYPE = "kubernetes.io/service-account-token"
_NOT_COPIED = ("kubernetes.io/service-account.", "kubectl.kubernetes.io/last-applied-configuration", "meta.helm.sh/")
_PARTS = ("/data", "/metadata/labels", "/metadata/ownerReferences")


@dataclass(frozen=True, kw_only=True)
class Inputs(Observed):
    pull_secrets: Mapping[str, Json | None] = field(default_factory=dict, repr=False)  # the sources, by name
    uninstalling: bool = False


def home_refs(desired: Desired, observed: Observed) -> set[Ref]:
    """The copies in the operand namespace, wanted or existing."""
    wanted = {_ref(secret.name, desired.names.operand_namespace) for secret in desired.spec.image_pull_secrets}
    return wanted | {Ref.of(secret) for secret in observed.objects(OPERAND_SECRET) if is_pull_secret_copy(secret)}


def away_refs(desired: Desired, observed: Observed) -> set[Ref]:
    """Secrets in other namespaces that a decision needs. `observed.live` must have the home copies."""
    namespaces = (
        _opted_in(desired, observed) | _gateway_namespaces(desired, observed)
        if desired.spec.image_pull_secrets
        else set()
    )
    wanted = {_ref(secret.name, namespace) for secret in desired.spec.image_pull_secrets for namespace in namespaces}
    return wanted | {copy for home in home_refs(desired, observed) for copy in _listed(observed, home)}


def keep_copies(desired: Desired, observed: Inputs) -> Outcome:
    names, keep, parts = desired.names, set[Ref](), []
    for name in dict.fromkeys(secret.name for secret in desired.spec.image_pull_secrets):
        source, home = observed.pull_secrets.get(name), _ref(name, names.operand_namespace)
        it = f"Secret {desired.settings.secrets_namespace}/{name}"
        # The copy at home lists the others. Without it they could not be found again, so none is made.
        namespaces = () if _is_taken(observed.live.get(home)) else sorted(_opted_in(desired, observed))
        away = [_ref(name, namespace) for namespace in namespaces]
        if source is None:
            parts.append(warn("PullSecretMissing", f"{it} does not exist. Create it."))
            # A source that goes together with its Installation was not withdrawn, and the Gateways still pull with it.
            keep |= {home, *away} if desired.spec_is_kept or is_deleting(desired.installation) else set()
            continue
        keep |= {home, *away}
        if source.get("type") == _TOKEN_TYPE and not dig(source, "data", "token"):
            parts.append(warn("PullSecretMissing", f"{it} has no token yet."))
            continue
        listed = {
            ref.namespace for ref in (*away, *(ref for ref in _listed(observed, home) if _may_exist(observed, ref)))
        }
        parts.append(
            _copy(observed, source, home, {INSTANCE_LABEL: names.release}, {_COPIES: ",".join(sorted(listed))}, ())
        )
        others = combine(_copy(observed, source, ref, {}, {}, (key_of(home),)) for ref in away)
        parts += [replace(others, related=()), _report_missing(desired, observed, name)]  # too many to list
    return combine([*parts, remove_copies(desired, observed, keep)])


def remove_copies(desired: Desired, observed: Observed, keep: Collection[Ref]) -> Outcome:
    why, parts = "its source is gone or no longer wanted here", []
    for home in sorted(home_refs(desired, observed)):
        away = _listed(observed, home)
        for ref in (ref for ref in (*away, home) if ref not in keep and is_pull_secret_copy(observed.live.get(ref))):
            first = tuple(map(key_of, away if ref == home else ()))
            parts.append(remove(observed.live[ref], why, reason="TargetSecretDeleted", needs=first, confirm=(CLASSES,)))
    return combine(parts)


def _ref(name: str, namespace: str) -> Ref:
    return OPERAND_SECRET.ref(name, namespace)


def _is_taken(secret: Json | None) -> bool:
    return secret is not None and not is_pull_secret_copy(secret) and _COPIES not in annotations_of(secret)


def _may_exist(observed: Observed, ref: Ref) -> bool:
    return ref in observed.denied or is_pull_secret_copy(observed.live.get(ref))


def _listed(observed: Observed, home: Ref) -> list[Ref]:
    namespaces = annotations_of(observed.live.get(home)).get(_COPIES, "").split(",")
    return [_ref(home.name, namespace) for namespace in namespaces if observed.get(NAMESPACE, namespace)]


def _opted_in(desired: Desired, observed: Observed) -> set[str]:
    willing = (each for each in observed.objects(NAMESPACE) if labels_of(each).get(PULL_SECRETS_LABEL) == "true")
    return {name_of(each) for each in willing if not is_deleting(each)} - {desired.names.operand_namespace}


def _gateway_namespaces(desired: Desired, observed: Observed) -> set[str]:
    classes = set(desired.served)
    ours = (each for each in observed.objects(GATEWAY) if class_of(each) in classes)
    return set(map(namespace_of, ours)) - {desired.names.operand_namespace}


def _copy(observed: Observed, source: Json, ref: Ref, labels: Json, marks: Json, needs: tuple[str, ...]) -> Outcome:
    live, place = observed.live.get(ref), f"{ref.namespace}/{ref.name}"
    if ref in observed.denied:
        return warn("PullSecretMissing", f"Secret {place} cannot be kept: {observed.denied[ref]}")
    if _is_taken(live):
        same = dig(live, "data") == source.get("data")
        return NOTHING if same else warn("PullSecretTaken", f"Secret {place} is not ours and is left as it is.")
    annotations = {key: text for key, text in annotations_of(source).items() if not key.startswith(_NOT_COPIED)}
    body = ref.stub(labels=labels_of(source) | labels | {ROLE_LABEL: PULL_SECRET_ROLE}, annotations=annotations | marks)
    body["type"] = "Opaque" if source.get("type") in (None, _TOKEN_TYPE) else source["type"]
    return ensure(observed, body | {"data": source.get("data") or {}}, whole=_PARTS, needs=needs)


def _report_missing(desired: Desired, observed: Observed, name: str) -> Outcome:
    """A gateway's pods name the Secret too, and find it only in their own namespace."""
    others = sorted(_gateway_namespaces(desired, observed) - _opted_in(desired, observed))
    if not (lacking := [namespace for namespace in others if not observed.live.get(_ref(name, namespace))]):
        return NOTHING
    state = "may be missing" if _ref(name, lacking[0]) in observed.denied else "is missing"
    return warn(
        "PullSecretMissing",
        f"Pull Secret {name} {state} in {', '.join(lacking[:10])}, where Gateways run. "
        f"Create it there, or label the namespace {PULL_SECRETS_LABEL}=true to get a copy.",
    )
