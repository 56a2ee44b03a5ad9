"""Puts the release's objects back without Helm, and leaves alone what others rightly write."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase

from gatewright.installer.control_plane.extras import in_namespace
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.desired import Desired
from gatewright.installer.drift import differences, keep_live
from gatewright.installer.ensure import ensure, fold_string_data, is_in_release, patch, release_marks
from gatewright.installer.outcome import Outcome, combine, do
from gatewright.installer.steps import Scope
from gatewright.model.formats.pointers import Path, parse_pointer, value_at
from gatewright.model.istio.release import Pin, Release
from gatewright.model.names import REVISION_LABEL, Names
from gatewright.model.objects import Json, Ref, dig, is_deleting, list_at, merge, resource_version_of
from gatewright.model.registry.kinds import HELM_RECORD

_VALIDATOR = "ValidatingWebhookConfiguration"
_ISTIOS_TERMS = (REVISION_LABEL, "istio-injection")  # the keys of the chart's own namespace terms
# The defaults of fields that the chart leaves out. Without them, nothing would undo a change that exposes istiod's
# Service.
_IMPLIED = {"Service": {"spec": {"type": "ClusterIP"}}}


def as_deployed(obj: Json, names: Names, *, namespaced: bool) -> Json:
    """A manifest's object with what Helm adds on its way to the cluster."""
    marked = merge(_IMPLIED.get(obj["kind"], {}), obj, {"metadata": release_marks(names)})
    namespace = marked["metadata"].pop("namespace", None) or names.operand_namespace
    if namespaced:
        marked["metadata"]["namespace"] = namespace
    return fold_string_data(marked) if "stringData" in marked else marked


class IntactObjects:
    """Remembers which objects had no drift.

    An unchanged object is the very same dict, so checking it again is quick.
    """

    def __init__(self) -> None:
        self._known: dict[Ref, object] = {}

    def among(self, desired: Desired, release: Release | None, live: Mapping[Ref, Json | None]) -> frozenset[Ref]:
        self._known = {
            ref: compared
            for ref, obj in (release.by_ref.items() if release else ())
            if (found := live[ref])
            and not is_deleting(found)
            and (
                (compared := (obj, found, desired.spec.ignore_drift)) == self._known.get(ref)
                or not _drifted(obj, found, desired)
            )
        }
        return frozenset(self._known)


def repair(desired: Desired, observed: Inputs) -> Outcome:
    releases, last = observed.releases, observed.releases.last
    pending = last if last and last.is_pending else None
    if not (release := releases.running) or (last and last.is_half_done and not pending):
        return Outcome()
    # With Helm's records gone or damaged, our own copy may be of an earlier release than the one that runs.
    certain = release is releases.deployed or release.helm_revision == releases.newest
    # Helm may have begun since its records were read.
    step = {"needs": in_namespace(desired), "confirm": (Scope(HELM_RECORD),) if observed.helm_running else ()}
    tried, parts, kept = (*releases.failed, *filter(None, [pending])), [], []
    for ref, deployed in release.by_ref.items():
        live = observed.live.get(ref)
        # While Helm runs, a repair writes what Helm is writing, so that the two agree.
        obj = pending.by_ref.get(ref) if pending else deployed
        # A failed upgrade is tried again, so undoing its writes in between would restart istiod again and again.
        if obj is None or ref in observed.intact or _is_of_any((release, *tried) if tried else (), ref, live, desired):
            kept += [ref] * bool(live)
        elif certain or not live:
            body = _body(obj, live, desired, unchanged=observed.helm_running)
            parts.append(ensure(observed, body, in_release=True, whole=(), **step))
        elif not is_in_release(live, desired.names):  # Helm would refuse to take it back
            why = f"something removed Helm's marks from {ref}; put back"
            parts.append(do(patch(live, {"metadata": release_marks(desired.names)}, reason="Repaired", why=why)))
    return combine([Outcome(related=tuple(kept)), *parts])


def is_as_deployed(desired: Desired, observed: Inputs, ref: Ref) -> bool:
    deployed = tuple(filter(None, [observed.releases.deployed]))
    return (
        ref in observed.intact or ref in observed.settled or _is_of_any(deployed, ref, observed.live.get(ref), desired)
    )


def _is_of_any(releases: tuple[Release, ...], ref: Ref, live: Json | None, desired: Desired) -> bool:
    return any(live and ref in each.by_ref and not _drifted(each.by_ref[ref], live, desired) for each in releases)


def _drifted(obj: Json, live: Json, desired: Desired) -> bool:
    return bool(differences(_body(obj, live, desired), live))


def pins(desired: Desired, observed: Inputs) -> tuple[Pin, ...]:
    """The live values that a Helm upgrade must not change."""
    found: list[Pin] = []
    release = observed.releases.running or observed.releases.last
    for ref, obj in release.by_ref.items() if release else ():
        live = observed.live.get(ref)
        if live:
            found += [Pin(ref, at, value_at(live, parse_pointer(at))) for at in _ignored(ref, desired)]
        for index, webhook in enumerate(list_at(live, "webhooks")):
            added = (term for term in _terms(webhook) if term.get("key") not in _ISTIOS_TERMS)
            found += [Pin(ref, f"/webhooks/{index}/namespaceSelector/matchExpressions/-", term) for term in added]
        # The chart leaves the field out of upgrades, which would close the validator before istiod can answer.
        for index, webhook in enumerate((live or obj).get("webhooks") or [] if ref.kind == _VALIDATOR else ()):
            if live is None or webhook.get("failurePolicy") == "Ignore":
                found.append(Pin(ref, f"/webhooks/{index}/failurePolicy", "Ignore"))
    return tuple(found)


def _body(obj: Json, live: Json | None, desired: Desired, *, unchanged: bool = False) -> Json:
    if live is None:
        if obj["kind"] != _VALIDATOR:
            return obj
        # It starts open, as on install; istiod closes it once it has put in its CA.
        return obj | {"webhooks": [{"failurePolicy": "Ignore"} | webhook for webhook in obj.get("webhooks") or []]}
    body = obj
    for path in (*_theirs(obj, live), *map(parse_pointer, _ignored(Ref.of(obj), desired))):
        body = keep_live(body, live, path)
    if body is obj and not unchanged:
        return obj
    # Values carried over from the live object are right only while it is unchanged.
    return body | {"metadata": dig(body, "metadata", default={}) | {"resourceVersion": resource_version_of(live)}}


def _ignored(ref: Ref, desired: Desired) -> list[str]:
    rules = [rule for rule in desired.spec.ignore_drift if rule.kind == ref.kind and fnmatchcase(ref.name, rule.name)]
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
        terms, own = _terms(webhook), [term for term in _terms(wanted) if term.get("key") in _ISTIOS_TERMS]
        if terms != _terms(wanted) and all(term in terms for term in own):
            yield ("webhooks", index, "namespaceSelector", "matchExpressions")


def _terms(webhook: Json) -> list[Json]:
    return list_at(webhook, "namespaceSelector", "matchExpressions")
