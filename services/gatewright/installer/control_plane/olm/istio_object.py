"""The `Istio` object, which tells the service mesh operator what to run, and what the operator answers on it."""

from gatewright.installer.control_plane import change as changes
from gatewright.installer.control_plane import istiod
from gatewright.installer.control_plane.extras import in_namespace
from gatewright.installer.control_plane.inputs import Inputs
from gatewright.installer.control_plane.olm.findings import Finding, blocker, quote, stage
from gatewright.installer.control_plane.olm.subscription import empty_override, is_blank
from gatewright.installer.control_plane.values.istiod_size import with_second_istiod
from gatewright.installer.control_plane.values.layers import olm_values, refused_values, unusable_values
from gatewright.installer.control_plane.values.proxy_pods import Configuration
from gatewright.installer.control_plane.values.waiting import with_waiting_defaults
from gatewright.installer.control_plane.versions import labelled
from gatewright.installer.desired import Desired
from gatewright.installer.ensure import ensure, patch
from gatewright.installer.outcome import NOTHING, Outcome, blocked, do, give
from gatewright.installer.results import Change
from gatewright.installer.steps import CLASSES, changed_overlays
from gatewright.model.conditions import READY
from gatewright.model.istio.versions import VersionError, is_exact, matches, normalize
from gatewright.model.objects import (
    Json,
    Ref,
    condition_of,
    dig,
    generation_of,
    is_deleting,
    list_at,
    name_of,
    text_at,
    uid_of,
)
from gatewright.model.registry.olm_kinds import ISTIO

_OWNERS = "/metadata/ownerReferences"


def wanted_version(desired: Desired) -> str:
    """The operator accepts version names that we do not know, so those are passed on for its CRD to judge."""
    try:
        return normalize(desired.version)
    except VersionError:
        return desired.version


def running_version(desired: Desired, observed: Inputs) -> str:
    """The operator resolves an alias when it writes the revision."""
    names = desired.names
    istio = observed.live.get(names.istio_ref)
    reported = text_at(istio, "spec", "version") if _says(istio, "Ready") == "True" and _is_observed(istio) else ""
    return text_at(observed.live.get(names.istio_revision_ref), "spec", "version") or reported


def available_message(desired: Desired, observed: Inputs) -> str:
    running = text_at(observed.live.get(desired.names.istio_revision_ref), "spec", "version")
    return f"istiod {running if matches(desired.version, running) else wanted_version(desired)} is available"


def earlier_istiod_serves(desired: Desired, observed: Inputs) -> bool:
    """Whether istiod is available at the wanted version while the operator has said nothing of it yet."""
    names = desired.names
    return (
        not _says(observed.live.get(names.istio_ref), "Ready")
        and not is_deleting(observed.live.get(names.istio_ref))
        and istiod.is_available(observed.live.get(names.istiod_ref))
        and matches(desired.version, labelled(desired, observed))
    )


def keep_istio(desired: Desired, observed: Inputs) -> Outcome:
    live, blank = observed.live.get(desired.names.istio_ref), is_blank(desired, "istio-version")
    if blank and not live:
        return NOTHING
    work = _write(desired, observed, live, text_at(live, "spec", "version") if blank else wanted_version(desired))
    return work if live or observed.serves(ISTIO) else Outcome(then=work)  # the operator brings the CRD


def disown(istio: Json | None) -> Outcome:
    if not istio or is_deleting(istio) or not list_at(istio, "metadata", "ownerReferences"):
        return NOTHING
    why = f"took the owners off {Ref.of(istio)}, so that no class's deletion removes it"
    return do(patch(istio, {"metadata": {"ownerReferences": None}}, why=why))


def readiness(desired: Desired, observed: Inputs) -> list[Finding]:
    """Finds nothing when istiod is available at the wanted version."""
    ref = desired.names.istio_ref
    if is_blank(desired, "istio-version"):
        return [empty_override(desired, "istio-version")]
    if not (live := observed.live.get(ref)) and not observed.serves(ISTIO):
        return [stage("WaitingForIstioCRD", f"Waiting for the operator to install the CRD {ISTIO.crd_name}.")]
    if is_deleting(live):
        return [stage("IstioNotReady", f"{ref} is being deleted, and is made again once the operator lets it go.")]
    return _readiness(desired, observed, live)


def _write(desired: Desired, observed: Inputs, live: Json | None, version: str) -> Outcome:
    names = desired.names
    # The garbage collector waits for the last owner, so istiod outlives any one class. A foreground deletion waits
    # for no finalizer, so while istiod must stay it has no owner.
    stays = desired.policy == "Orphan" or (desired.policy == "Wait" and desired.usage.any_on(desired.classes))
    owners = [
        {"apiVersion": each["apiVersion"], "kind": each["kind"], "name": name_of(each), "uid": uid_of(each)}
        for each in ([] if stays else desired.active)
    ]
    if stays and (freeing := disown(live)).steps:
        return freeing
    unusable, running = unusable_values(desired, observed, {}), dig(live, "spec", "values", default={})
    if unusable and not live:
        return unusable
    values, waiting = (running, unusable) if unusable else _values(desired, observed, live, version)
    version = text_at(live, "spec", "version") if unusable else version
    if live:
        cleared, staged = _staged(desired, observed, live, Configuration(version, values))
        version, values, waiting = cleared.version, cleared.values, waiting + staged
    spec = {
        "namespace": names.operand_namespace,
        "updateStrategy": {"type": "InPlace"},
        "version": version,
        "values": values,
    }
    body, said = names.istio_ref.stub(ownerReferences=owners) | {"spec": spec}, waiting + refused_values(desired)
    known = {dig(owner, "uid") for owner in list_at(live, "metadata", "ownerReferences")}
    if live and not is_deleting(live) and any(owner["uid"] not in known for owner in owners):
        # The owners are written apart from the spec, because the CRD may refuse the spec.
        step = patch(
            live,
            {"metadata": {"ownerReferences": owners}},
            unchanged=True,
            why=f"made every class an owner of {names.istio_ref}",
        )
        return said + Outcome(steps=(step,), related=(step.ref,), then=ensure(observed, body, whole=("/spec",)))
    # The garbage collector can remove it before we hear that the last class is gone.
    confirm = () if live else (CLASSES,)
    how: Json = {"needs": in_namespace(desired), "confirm": confirm, "overlays": changed_overlays(running, values)}
    return said + ensure(observed, body, whole=("/spec", _OWNERS), **how)


def _configuration(istio: Json) -> Configuration:
    return Configuration(text_at(istio, "spec", "version"), dig(istio, "spec", "values", default={}))


def _staged(desired: Desired, observed: Inputs, live: Json, wanted: Configuration) -> tuple[Configuration, Outcome]:
    """The configuration that the rollout lets the `Istio` object have now.

    The operator cannot roll back, so whatever the object holds counts as the good configuration.
    """
    now = _configuration(live)
    lacking, aim = changes.differs(now, wanted), changes.identity(wanted)
    cause = changes.failure_of(observed.clearance, aim, desired.resumes) if lacking else ""
    aimed = now if cause else wanted
    deployment, revision = (
        observed.live.get(ref) for ref in (desired.names.istiod_ref, desired.names.istio_revision_ref)
    )
    caught_up = _is_observed(live) and _is_observed(revision) and not _readiness(desired, observed, live)
    gated = lacking and not cause
    change = Change(
        id=changes.identity(aimed),
        summary=changes.summary(now, aimed),
        gated=gated,
        applied=not gated,
        available=not gated and (bool(cause) or caught_up) and istiod.is_rolled_out(deployment),
        good=not gated,
        istiod_runs=istiod.is_available(deployment),
        reaches_istiod=not gated or changes.reaches_istiod(now, aimed),
        classes=frozenset(changes.changed_classes(now, aimed)),
        held=cause,
        resumes=desired.resumes,
        overlays=changed_overlays(now.values, aimed.values),
    )
    held = (
        blocked("UpgradeHeld", changes.held_message("The change is held", cause, now.version, wanted.version))
        if cause
        else NOTHING
    )
    if cause or (gated and not changes.is_cleared(observed.clearance, aim)):
        wanted = Configuration(now.version, changes.with_harmless_parts(now, wanted.values))
    return wanted, held + give(change) + changes.progress(observed.clearance, change)


def _values(desired: Desired, observed: Inputs, live: Json | None, version: str) -> tuple[Json, Outcome]:
    running = _configuration(live) if live else None
    if running and matches(version, running_version(desired, observed)):  # another name for what runs
        version = running.version
    # The seccomp profile would restart running pods, so it waits for a change of version.
    confined = not running or version != running.version or bool(dig(running.values, "pilot", "seccompProfile"))
    values = olm_values(desired, observed, confined=confined)
    values = with_second_istiod(desired, observed, values, running.values if running else None)
    return with_waiting_defaults(desired, observed, Configuration(version, values), running, {})


def _readiness(desired: Desired, observed: Inputs, istio: Json | None) -> list[Finding]:
    names, wanted = desired.names, wanted_version(desired)
    revision, deployment = observed.live.get(names.istio_revision_ref), observed.live.get(names.istiod_ref)
    waiting = [stage("IstioNotReady", f"Waiting for the operator to act on {names.istio_ref}, for istiod {wanted}.")]
    if text_at(istio, "spec", "version") != wanted:
        return waiting
    current = _is_observed(istio) and _is_observed(revision)
    if _says(istio, "Reconciled") == "False" and _is_observed(istio):
        cause = quote(condition_of(istio, "Reconciled"))
        return [blocker("IstioFailed", f"The operator cannot apply {names.istio_ref}: {cause}. See its log.")]
    # New values, such as one more class, leave a ready istiod ready while the operator catches up.
    running = text_at(revision, "spec", "version")
    was_ready = condition_of(desired.leader, READY).get("status") == "True" and matches(wanted, running)
    behind = is_exact(running) and not matches(wanted, running)
    if not _says(istio, "Ready") or behind or not (current or was_ready):
        return waiting
    advice = f"See `kubectl -n {names.operand_namespace} describe deployment {names.istiod_ref.name}` and its pods."
    advice = f"{trouble}. {advice}" if (trouble := istiod.pod_trouble(observed)) else advice
    # The operator wants every pod ready, so it says no whenever one is added or replaced.
    serves = (
        was_ready and condition_of(istio, "Ready").get("reason") == "IstiodNotReady" and istiod.is_available(deployment)
    )
    if _says(istio, "Ready") != "True" and not serves:
        return [
            stage("IstioNotReady", f"{names.istio_ref} is not ready: {quote(condition_of(istio, 'Ready'))}. {advice}")
        ]
    if deployment and not istiod.is_available(deployment):  # An operator that is down leaves its last status unchanged.
        return [stage("IstiodUnavailable", f"Waiting for a pod of istiod {wanted} to become available. {advice}")]
    return []


def _says(obj: Json | None, type_: str) -> str:
    """The operator writes a bare `Unknown` before it has looked, which says nothing."""
    found = condition_of(obj, type_) if list_at(obj, "status", "conditions") else {}
    return "" if found.get("status") == "Unknown" and not found.get("reason") else text_at(found, "status")


def _is_observed(obj: Json | None) -> bool:
    return bool(dig(obj, "status", "observedGeneration", default=generation_of(obj)) == generation_of(obj))
