"""The `Istio` object, which tells the service mesh operator what to run, and what the operator answers on it."""

from gatewright.installer.decide import istiod
from gatewright.installer.decide.actions import Plan
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import amend, ensure
from gatewright.installer.decide.extras import namespace_key
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.olm.findings import Finding, blocker, quote, stage
from gatewright.installer.decide.olm.subscription import empty_override, is_blank
from gatewright.installer.decide.values import olm_values
from gatewright.model.conditions import READY
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import (
    Json,
    condition_of,
    dig,
    generation_of,
    is_deleting,
    list_at,
    name_of,
    text_at,
    uid_of,
)
from gatewright.model.olm_kinds import ISTIO
from gatewright.model.versions import VersionError, is_exact, matches, normalize

_OWNERS = "/metadata/ownerReferences"


def wanted_version(choices: Choices) -> str:
    """The operator knows names that we do not, so its CRD is the judge."""
    try:
        return normalize(choices.version)
    except VersionError:
        return choices.version


def running_version(facts: Facts, choices: Choices) -> str:
    """The operator resolves an alias when it writes the revision."""
    names = choices.settings
    istio = facts.live.get(names.istio_ref)
    reported = text_at(istio, "spec", "version") if _says(istio, "Ready") == "True" and _is_observed(istio) else ""
    return text_at(facts.live.get(names.istio_revision_ref), "spec", "version") or reported


def available_message(facts: Facts, choices: Choices) -> str:
    running = text_at(facts.live.get(choices.settings.istio_revision_ref), "spec", "version")
    return f"istiod {running if matches(choices.version, running) else wanted_version(choices)} is available"


def keep_istio(plan: Plan, facts: Facts, choices: Choices) -> list[Finding]:
    """Finds nothing when istiod is available at the wanted version."""
    ref = choices.settings.istio_ref
    live, blank = facts.live.get(ref), is_blank(choices, "istio-version")
    if live or (facts.serves(ISTIO) and not blank):
        _write(plan, facts, choices, live, text_at(live, "spec", "version") if blank else wanted_version(choices))
    if blank:
        return [empty_override(choices, "istio-version")]
    if live is None and not facts.serves(ISTIO):
        return [stage("WaitingForIstioCRD", f"Waiting for the operator to install the CRD {ISTIO.crd_name}.")]
    if is_deleting(live):
        return [stage("IstioNotReady", f"{ref} is being deleted, and is made again once the operator lets it go.")]
    return _readiness(facts, choices, live)


def _write(plan: Plan, facts: Facts, choices: Choices, live: Json | None, version: str) -> None:
    names = choices.settings
    # The garbage collector waits for the last owner, so istiod outlives any one class.
    owners = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": name_of(each), "uid": uid_of(each)}
        for each in choices.live
    ]
    spec = {
        "namespace": names.operand_namespace,
        "updateStrategy": {"type": "InPlace"},
        "version": version,
        "values": olm_values(plan, facts, choices),
    }
    known = {dig(owner, "uid") for owner in list_at(live, "metadata", "ownerReferences")}
    if live and not is_deleting(live) and any(owner["uid"] not in known for owner in owners):
        # Apart from the spec, which the CRD may refuse.
        plan.related.append(names.istio_ref)
        why = f"made every class an owner of {names.istio_ref}"
        plan.add(amend(live, {"metadata": {"ownerReferences": owners}}, why=why))
        return
    body = names.istio_ref.stub(ownerReferences=owners) | {"spec": spec}
    # The garbage collector can remove it before we hear that the last class is gone.
    confirm = () if live else (GATEWAY_CLASS,)
    ensure(plan, facts, body, whole=("/spec", _OWNERS), needs=(namespace_key(choices),), confirm=confirm)


def _readiness(facts: Facts, choices: Choices, istio: Json | None) -> list[Finding]:
    names, wanted = choices.settings, wanted_version(choices)
    revision, deployment = facts.live.get(names.istio_revision_ref), facts.live.get(names.istiod_ref)
    waiting = [stage("IstioNotReady", f"Waiting for the operator to act on {names.istio_ref}, for istiod {wanted}.")]
    if text_at(istio, "spec", "version") != wanted:
        return waiting
    observed = _is_observed(istio) and _is_observed(revision)
    if _says(istio, "Reconciled") == "False" and _is_observed(istio):
        cause = quote(condition_of(istio, "Reconciled"))
        return [blocker("IstioFailed", f"The operator cannot apply {names.istio_ref}: {cause}. See its log.")]
    # New values, such as one more class, leave a ready istiod ready while the operator catches up.
    was_ready = text_at(condition_of(choices.leader, READY), "message").startswith(available_message(facts, choices))
    running = text_at(revision, "spec", "version")
    behind = is_exact(running) and not matches(wanted, running)
    if not _says(istio, "Ready") or behind or not (observed or was_ready):
        return waiting
    look = f"See `kubectl -n {names.operand_namespace} describe deployment {names.istiod_ref.name}` and its pods."
    if _says(istio, "Ready") != "True":
        return [
            stage("IstioNotReady", f"{names.istio_ref} is not ready: {quote(condition_of(istio, 'Ready'))}. {look}")
        ]
    if deployment and not istiod.is_available(deployment):  # an operator that is down leaves its last word standing
        return [stage("IstiodUnavailable", f"Waiting for a pod of istiod {wanted} to become available. {look}")]
    return []


def _says(obj: Json | None, type_: str) -> str:
    return text_at(condition_of(obj, type_), "status") if list_at(obj, "status", "conditions") else ""


def _is_observed(obj: Json | None) -> bool:
    return bool(dig(obj, "status", "observedGeneration", default=generation_of(obj)) == generation_of(obj))
