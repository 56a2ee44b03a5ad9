"""Copies image pull Secrets to the operand namespace, and to namespaces that opt in."""

from collections.abc import Collection

from gatewright.installer.decide.actions import Plan, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import ensure, remove
from gatewright.installer.decide.facts import Facts
from gatewright.model.kinds import GATEWAY, NAMESPACE, OPERAND_SECRET
from gatewright.model.names import INSTANCE_LABEL, OWN_PREFIX, PULL_SECRETS_LABEL, ROLE_LABEL
from gatewright.model.objects import Json, Ref, annotations_of, dig, is_deleting, labels_of, name_of, namespace_of

_ROLE = "pull-secret"
# On the copy in the operand namespace. It finds the others again without a right to list every Secret.
_COPIES = OWN_PREFIX + "copied-to"
_TOKEN_TYPE = "kubernetes.io/service-account-token"
_NOT_COPIED = ("kubernetes.io/service-account.", "kubectl.kubernetes.io/last-applied-configuration", "meta.helm.sh/")
_PARTS = ("/data", "/metadata/labels", "/metadata/ownerReferences")


def home_refs(facts: Facts, choices: Choices) -> set[Ref]:
    """The copies in the operand namespace, wanted or existing."""
    wanted = {_ref(secret.name, choices.settings.operand_namespace) for secret in choices.spec.image_pull_secrets}
    return wanted | {Ref.of(secret) for secret in facts.objects(OPERAND_SECRET) if _is_copy(secret)}


def away_refs(facts: Facts, choices: Choices) -> set[Ref]:
    """Secrets in other namespaces that a decision needs. `facts.live` must have the home copies."""
    namespaces = (
        _opted_in(facts, choices) | _gateway_namespaces(facts, choices) if choices.spec.image_pull_secrets else set()
    )
    wanted = {_ref(secret.name, namespace) for secret in choices.spec.image_pull_secrets for namespace in namespaces}
    return wanted | {copy for home in home_refs(facts, choices) for copy in _listed(facts, home)}


def keep_copies(plan: Plan, facts: Facts, choices: Choices) -> None:
    settings, keep = choices.settings, set[Ref]()
    for name in dict.fromkeys(secret.name for secret in choices.spec.image_pull_secrets):
        source, home = facts.pull_secrets.get(name), _ref(name, settings.operand_namespace)
        # The copy at home lists the others. Without it they could not be found again, so none is made.
        namespaces = () if _is_taken(facts.live.get(home)) else sorted(_opted_in(facts, choices))
        away = [_ref(name, namespace) for namespace in namespaces]
        if source is None:
            plan.warn("PullSecretMissing", f"Secret {settings.secrets_namespace}/{name} does not exist. Create it.")
            continue
        keep |= {home, *away}
        if source.get("type") == _TOKEN_TYPE and not dig(source, "data", "token"):
            plan.warn("PullSecretMissing", f"Secret {settings.secrets_namespace}/{name} has no token yet.")
            continue
        listed = {ref.namespace for ref in (*away, *(ref for ref in _listed(facts, home) if _may_exist(facts, ref)))}
        marks = {_COPIES: ",".join(sorted(listed))}
        _copy(
            plan, facts, source, home, {INSTANCE_LABEL: settings.release}, marks, key_of(NAMESPACE.ref(home.namespace))
        )
        for ref in away:
            _copy(plan, facts, source, ref, {}, {}, key_of(home))
        _report_missing(plan, facts, choices, name)
    remove_copies(plan, facts, choices, keep)


def remove_copies(
    plan: Plan, facts: Facts, choices: Choices, keep: Collection[Ref], needs: tuple[str, ...] = ()
) -> None:
    for home in sorted(home_refs(facts, choices)):
        away = _listed(facts, home)
        for ref in (*away, home):
            if ref not in keep and _is_copy(facts.live.get(ref)):
                first = (*needs, *map(key_of, away if ref == home else ()))
                why = "its source is gone or no longer wanted here"
                remove(plan, facts.live[ref], why, reason="TargetSecretDeleted", needs=first)


def _ref(name: str, namespace: str) -> Ref:
    return OPERAND_SECRET.ref(name, namespace)


def _is_copy(secret: Json | None) -> bool:
    return labels_of(secret).get(ROLE_LABEL) == _ROLE


def _is_taken(secret: Json | None) -> bool:
    return secret is not None and not _is_copy(secret) and _COPIES not in annotations_of(secret)


def _may_exist(facts: Facts, ref: Ref) -> bool:
    return ref in facts.unreadable or _is_copy(facts.live.get(ref))


def _listed(facts: Facts, home: Ref) -> list[Ref]:
    namespaces = annotations_of(facts.live.get(home)).get(_COPIES, "").split(",")
    return [_ref(home.name, namespace) for namespace in namespaces if facts.get(NAMESPACE, namespace)]


def _opted_in(facts: Facts, choices: Choices) -> set[str]:
    willing = (each for each in facts.objects(NAMESPACE) if labels_of(each).get(PULL_SECRETS_LABEL) == "true")
    return {name_of(each) for each in willing if not is_deleting(each)} - {choices.settings.operand_namespace}


def _gateway_namespaces(facts: Facts, choices: Choices) -> set[str]:
    classes = set(choices.served)
    ours = (each for each in facts.objects(GATEWAY) if dig(each, "spec", "gatewayClassName") in classes)
    return set(map(namespace_of, ours)) - {choices.settings.operand_namespace}


def _copy(plan: Plan, facts: Facts, source: Json, ref: Ref, labels: Json, marks: Json, needs: str) -> None:
    live, place = facts.live.get(ref), f"{ref.namespace}/{ref.name}"
    if ref in facts.unreadable:
        plan.warn("PullSecretMissing", f"Secret {place} cannot be kept: {facts.unreadable[ref]}")
    elif _is_taken(live):
        if dig(live, "data") != source.get("data"):
            plan.warn("PullSecretTaken", f"Secret {place} is not ours and is left as it is.")
    else:
        annotations = {key: text for key, text in annotations_of(source).items() if not key.startswith(_NOT_COPIED)}
        body = ref.stub(labels=labels_of(source) | labels | {ROLE_LABEL: _ROLE}, annotations=annotations | marks)
        body["type"] = "Opaque" if source.get("type") in (None, _TOKEN_TYPE) else source["type"]
        ensure(plan, facts, body | {"data": source.get("data") or {}}, whole=_PARTS, needs=(needs,))


def _report_missing(plan: Plan, facts: Facts, choices: Choices, name: str) -> None:
    """A gateway's pods name the Secret too, and find it only in their own namespace."""
    others = sorted(_gateway_namespaces(facts, choices) - _opted_in(facts, choices))
    if lacking := [namespace for namespace in others if not facts.live.get(_ref(name, namespace))]:
        state = "may be missing" if _ref(name, lacking[0]) in facts.unreadable else "is missing"
        plan.warn(
            "PullSecretMissing",
            f"Pull Secret {name} {state} in {', '.join(lacking[:10])}, where Gateways run. "
            f"Create it there, or label the namespace {PULL_SECRETS_LABEL}=true to get a copy.",
        )
