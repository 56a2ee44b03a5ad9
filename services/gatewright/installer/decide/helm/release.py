"""Moves the Helm release toward its target, and keeps each change on trial until istiod is available on it."""

from gatewright.installer.decide import istiod
from gatewright.installer.decide.actions import Deploy, Plan, Uninstall, Unlock, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.drift import differences
from gatewright.installer.decide.ensure import ensure, field_names
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.images import IMAGES_LABEL, image_settings
from gatewright.installer.decide.helm.record import Record, identity, record_secret
from gatewright.installer.decide.helm.repair import pins, repair
from gatewright.installer.decide.helm.target import Aim, Target
from gatewright.model.gates import Gate
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.names import OWN_PREFIX
from gatewright.model.objects import Ref, dig, digest
from gatewright.model.olm_kinds import ISTIO, ISTIO_REVISION
from gatewright.model.release import Release

# Set while a release's manifest holds ignored fields, so that dropping the rule renders it again.
_PINNED_LABEL = OWN_PREFIX + "pinned"
_FOREIGN_PENDING_SECONDS = 120
HELM_CONFIRMS = (GATEWAY_CLASS, ISTIO, ISTIO_REVISION)


def clear_the_way(plan: Plan, facts: Facts) -> bool:
    """Deals with a release that an interrupted run left half done. True when there is none."""
    last = facts.releases.last
    if facts.releases.error:
        plan.block("ReleaseDamaged", facts.releases.error)
    elif last and last.status.startswith("pending"):
        # Our own Helm ends with its lease. Someone else's may still be at work.
        free_at = 0 if IMAGES_LABEL in last.labels else last.deployed_at + _FOREIGN_PENDING_SECONDS
        if facts.now < free_at:
            plan.recheck(free_at)
            plan.block(
                "ReleaseLocked",
                f"Another program's Helm run has left revision {last.revision} {last.status}. "
                f"It is taken over {_FOREIGN_PENDING_SECONDS} s after it began.",
            )
        else:
            why = f"unlocked revision {last.revision}, which an interrupted Helm run left {last.status}"
            plan.add(Unlock(release=last, reason="Unlocked", why=why))
    elif last and last.status in ("uninstalling", "uninstalled"):
        plan.add(Uninstall(reason="Uninstalled", why="finished an interrupted uninstall", confirm=HELM_CONFIRMS))
    else:
        return True
    return False


def converge(aim: Aim, target: Target | None, record: Record, needs: tuple[str, ...]) -> None:
    """`record` is the stored one, with only the hold that is still in force."""
    plan, facts, choices = aim.plan, aim.facts, aim.choices
    settings, deployed, good = choices.settings, facts.releases.deployed, facts.releases.good
    deployment = facts.live.get(settings.istiod_ref)
    deploy = target and _deploy(facts, choices, target, (*needs, key_of(settings.record_ref)))

    if deployed:
        repair(plan, facts, choices, deployed, needs=needs[:1])
        if IMAGES_LABEL not in deployed.labels and not record.adopted_with:
            record = record.model_copy(update={"adopted_with": image_settings(settings, deployed.version)})
        # A run that Helm calls failed may still have changed istiod's pods, so it is on trial too.
        tried = facts.releases.last or deployed
        is_target = target is not None and (tried.version, tried.values) == (target.version, target.values)
        if _is_good(plan, facts, settings.istiod_ref):
            good = deployed if not good or identity(good) != identity(deployed) else good
        elif (
            good
            and target
            and (is_target or not deploy)
            and (cause := _failed_trial(plan, facts, choices, tried, good))
        ):
            record = record.model_copy(update={"hold": aim.new_hold(tried, good, cause)})
    if good:
        labels = {key: value for key, value in good.labels.items() if key.startswith(OWN_PREFIX)}
        record = record.model_copy(update={"good": identity(good), "good_labels": labels})
    if record != Record() or facts.live.get(settings.record_ref):
        secret = record_secret(settings, record, good)
        ensure(plan, facts, secret, whole=("/data",), needs=needs[:1], reason="", why="recorded the release's state")
    if deploy:
        plan.add(deploy)
        plan.arriving = (
            set(choices.served) - set(dig(deployed.values, "gatewayClasses", default={})) if deployed else set()
        )
    if deployed and (not target or target.version == deployed.version):
        proven = good is not None and _pods(good, choices) == _pods(deployed, choices)
        istiod.tell_readiness(plan, settings.istiod_ref, deployment, deployed.version, proven=proven)
    elif target:
        plan.block("Upgrading" if deployed else "Installing", f"Helm is installing istiod {target.version}.")


def _deploy(facts: Facts, choices: Choices, target: Target, needs: tuple[str, ...]) -> Deploy | None:
    last, deployed = facts.releases.last, facts.releases.deployed
    rules = choices.spec.ignore_drift
    labels = {IMAGES_LABEL: target.images_label}
    if rules:
        labels[_PINNED_LABEL] = digest([rule.as_json() for rule in rules])

    if deployed is None:
        reason, why = "Installed", f"installed istiod {target.version}"
    elif target.rollback:
        reason, why = "RolledBack", f"went back to the last good release, istiod {target.version}"
    elif target.version != deployed.version:
        reason, why = "Upgraded", f"moved istiod from {deployed.version} to {target.version}"
    elif target.values != deployed.values and facts.given != (deployed.revision, target.values):
        changed = differences(target.values, deployed.values, whole=("",)) or ["/values"]
        topics = tuple("/".join(at.split("/")[: 2 if at.startswith("/gatewayClasses") else None]) for at in changed)
        reason, why = "Upgraded", f"changed {field_names(topics)} in the values of istiod {target.version}"
    elif last and last.revision != deployed.revision:
        reason, why = "Upgraded", f"restored istiod {target.version} after a failed Helm run"
    elif deployed.labels.get(_PINNED_LABEL) not in (None, labels.get(_PINNED_LABEL)):
        reason, why = "Upgraded", "took back the fields that ignoreDrift no longer names"
    else:
        return None
    return Deploy(
        version=target.version,
        source=target.source,
        values=target.values,
        labels=labels,
        pins=pins(facts, choices),
        reason=reason,
        why=why,
        needs=needs,
        confirm=HELM_CONFIRMS,
    )


def _pods(release: Release, choices: Choices) -> object:
    return dig(release.by_ref.get(choices.settings.istiod_ref), "spec", "template")


def _is_good(plan: Plan, facts: Facts, istiod_ref: Ref) -> bool:
    """Whether istiod has rolled out as the deployed release has it."""
    as_deployed = istiod_ref in plan.intact or istiod_ref in facts.settled
    return as_deployed and istiod.is_rolled_out(facts.live.get(istiod_ref))


def _failed_trial(plan: Plan, facts: Facts, choices: Choices, tried: Release, good: Release) -> str:
    """Why to go back, or empty. Going back to the same pods would cure nothing."""
    if not choices.gate(Gate.AUTOMATIC_ROLLBACK) or _pods(good, choices) == _pods(tried, choices):
        return ""
    deployment, patience = facts.live.get(choices.settings.istiod_ref), choices.settings.upgrade_timeout_seconds
    if cause := istiod.stall(deployment):
        return cause
    if facts.now < tried.deployed_at + patience:
        plan.recheck(tried.deployed_at + patience)
        return ""
    return istiod.replica_failure(deployment) or f"its rollout did not finish within {patience:g} s"
