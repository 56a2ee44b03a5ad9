"""Puts the release's objects back without Helm, and leaves alone what others rightly write."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.drift import differences, keep_live
from gatewright.installer.decide.ensure import ensure, fold_string_data
from gatewright.installer.decide.facts import Facts
from gatewright.model.names import Names
from gatewright.model.objects import Json, Ref, dig, is_deleting, merge, version_of
from gatewright.model.pointers import Path, parse_pointer, value_at
from gatewright.model.release import Pin, Release

RELEASE_ANNOTATION = "meta.helm.sh/release-name"

_VALIDATOR = "ValidatingWebhookConfiguration"
# What leaving a field out means. Otherwise nothing would undo an istiod made public.
_IMPLIED = {"Service": {"spec": {"type": "ClusterIP"}}}


def as_deployed(obj: Json, names: Names, *, namespaced: bool) -> Json:
    """A manifest's object with what Helm adds on its way to the cluster."""
    marks = {
        "labels": {"app.kubernetes.io/managed-by": "Helm"},
        "annotations": {RELEASE_ANNOTATION: names.release, "meta.helm.sh/release-namespace": names.operand_namespace},
    }
    marked = merge(_IMPLIED.get(obj["kind"], {}), obj, {"metadata": marks})
    namespace = marked["metadata"].pop("namespace", None) or names.operand_namespace
    if namespaced:
        marked["metadata"]["namespace"] = namespace
    return fold_string_data(marked) if "stringData" in marked else marked


def repair(plan: Plan, facts: Facts, choices: Choices, release: Release, needs: tuple[str, ...]) -> None:
    for ref, obj in release.by_ref.items():
        live = facts.live.get(ref)
        comparison = (obj, live, _ignored(ref, choices))
        # Unchanged objects are the very same dicts as in the last pass, so this is quick.
        if facts.intact.get(ref) == comparison:
            plan.intact[ref] = comparison
            plan.related.append(ref)
        elif live and _is_from_failed_run(ref, live, facts, choices) and _drifted(obj, live, choices):
            plan.related.append(ref)
        elif not ensure(plan, facts, _body(obj, live, choices), in_release=True, needs=needs) and not (
            is_deleting(live) or ref in facts.settled
        ):
            plan.intact[ref] = comparison


def _is_from_failed_run(ref: Ref, live: Json, facts: Facts, choices: Choices) -> bool:
    """A failed upgrade is tried again, so undoing its writes in between would only restart istiod again and again."""
    tried = [failed.by_ref[ref] for failed in facts.releases.failed if ref in failed.by_ref]
    return not all(_drifted(obj, live, choices) for obj in tried)


def _drifted(obj: Json, live: Json, choices: Choices) -> bool:
    return bool(differences(_body(obj, live, choices), live))


def pins(facts: Facts, choices: Choices) -> tuple[Pin, ...]:
    """The live values that a Helm upgrade must not change."""
    found: list[Pin] = []
    release = facts.releases.deployed or facts.releases.last
    for ref, obj in release.by_ref.items() if release else ():
        live = facts.live.get(ref)
        if live:
            found += [Pin(ref, at, value_at(live, parse_pointer(at))) for at in _ignored(ref, choices)]
        # The chart leaves the field out of upgrades, which would close the validator before istiod can answer.
        for index, webhook in enumerate((live or obj).get("webhooks") or [] if ref.kind == _VALIDATOR else ()):
            if live is None or webhook.get("failurePolicy") == "Ignore":
                found.append(Pin(ref, f"/webhooks/{index}/failurePolicy", "Ignore"))
    return tuple(found)


def _body(obj: Json, live: Json | None, choices: Choices) -> Json:
    if live is None:
        if obj["kind"] != _VALIDATOR:
            return obj
        # It starts open, as on install; istiod closes it once it has put in its CA.
        return obj | {"webhooks": [{"failurePolicy": "Ignore"} | webhook for webhook in obj.get("webhooks") or []]}
    body = obj
    for path in (*_theirs(obj, live), *map(parse_pointer, _ignored(Ref.of(obj), choices))):
        body = keep_live(body, live, path)
    if body is obj:
        return obj
    # Values carried over from the live object are right only for that version of it.
    return body | {"metadata": dig(body, "metadata", default={}) | {"resourceVersion": version_of(live)}}


def _ignored(ref: Ref, choices: Choices) -> list[str]:
    rules = [rule for rule in choices.spec.ignore_drift if rule.kind == ref.kind and fnmatchcase(ref.name, rule.name)]
    return [at for rule in rules for at in rule.paths]


def _theirs(obj: Json, live: Json) -> Iterator[Path]:
    if dig(obj, "spec", "replicas") is not None:
        yield ("spec", "replicas")
    ours = {webhook.get("name"): webhook for webhook in obj.get("webhooks") or []}
    for index, webhook in enumerate(live.get("webhooks") or []):
        wanted = ours.get(webhook.get("name"), {})
        if obj["kind"] == _VALIDATOR:
            yield ("webhooks", index, "failurePolicy")
        if "caBundle" in dig(wanted, "clientConfig", default={}) and not wanted["clientConfig"]["caBundle"]:
            yield ("webhooks", index, "clientConfig", "caBundle")
        # Some platforms narrow every webhook, to keep it away from their own namespaces.
        terms = dig(webhook, "namespaceSelector", "matchExpressions", default=[])
        own_terms = dig(wanted, "namespaceSelector", "matchExpressions", default=[])
        if len(terms) > len(own_terms) and all(term in terms for term in own_terms):
            yield ("webhooks", index, "namespaceSelector", "matchExpressions")
