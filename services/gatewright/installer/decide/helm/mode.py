"""Helm mode: the finalizer, the CRDs and the release while a class lives, and the uninstall when the last one goes."""

from gatewright.installer.decide import extras, istiod, migration
from gatewright.installer.decide.actions import HELM_KEY, Plan, Uninstall, key_of
from gatewright.installer.decide.choices import Choices
from gatewright.installer.decide.ensure import amend, with_finalizer
from gatewright.installer.decide.facts import ChartFacts, Facts
from gatewright.installer.decide.helm.crds import keep_crds
from gatewright.installer.decide.helm.record import read_record
from gatewright.installer.decide.helm.release import HELM_CONFIRMS, clear_the_way, converge
from gatewright.installer.decide.helm.target import Aim
from gatewright.installer.decide.values import is_community, report_unknown_values
from gatewright.model.conditions import INSTALLED, READY
from gatewright.model.gates import Gate
from gatewright.model.kinds import GATEWAY_CLASS
from gatewright.model.objects import Json, Ref, annotations_of, finalizers_of, is_deleting, name_of
from gatewright.model.versions import minor


def install(plan: Plan, facts: Facts, choices: Choices) -> None:
    settings, deployed = choices.settings, facts.releases.deployed
    stamp = istiod.sync_stamp(facts.live.get(settings.istiod_ref))
    guarded = _keep_finalizers(plan, choices, stamp)
    plan.version = deployed.version if deployed else ""
    if not migration.olm_has_let_go(plan, facts, choices):
        return
    if extras.keep_namespace(plan, facts, choices):
        extras.keep_istiod_policy(plan, facts, choices)
        if clear_the_way(plan, facts):
            _keep_release(plan, facts, choices, guarded)
        else:
            plan.related += [settings.record_ref, settings.tag_service_ref]
    _tell_installed(plan, facts)
    _announce_istiod(plan, choices, stamp)


def uninstall(plan: Plan, facts: Facts, choices: Choices) -> None:
    """No class is live. Only a finalizer of ours, or a hosted cluster's leaving, says that the release is to go."""
    settings, releases = choices.settings, facts.releases
    held = _with_our_finalizer(choices.classes, choices)
    present = bool(releases.last or releases.error) and not migration.olm_is_in_charge(facts, choices)
    if not held and not (choices.leaving and choices.classes):
        if present:
            _tell_orphan(plan, facts, choices)
        return
    plan.block("Uninstalling", "The last class is going, so istiod is being uninstalled.")
    if present:
        why = (
            "uninstalled istiod, since "
            + ("its Installation" if choices.leaving else "the last class")
            + " was deleted"
        )
        plan.add(Uninstall(reason="Uninstalled", why=why, confirm=HELM_CONFIRMS))
    extras.remove_all(plan, facts, choices, needs=(HELM_KEY,))
    first = tuple(action.key for action in plan.actions)
    plan.add(*(with_finalizer(each, settings.finalizer, False, needs=first, confirm=(GATEWAY_CLASS,)) for each in held))


def _with_our_finalizer(classes: list[Json], choices: Choices) -> list[Json]:
    return [each for each in classes if choices.settings.finalizer in finalizers_of(each)]


def _keep_finalizers(plan: Plan, choices: Choices, stamp: str) -> tuple[str, ...]:
    """Returns the step that must come first, so that some live class always guards the release."""
    finalizer = choices.settings.finalizer
    served = [each for each in choices.live if name_of(each) not in choices.refused or each is choices.leader]
    bare = [each for each in served if finalizer not in finalizers_of(each)]
    for each in bare:
        step = with_finalizer(each, finalizer, True)
        if stamp:  # saves each new class a second write
            step.patch["metadata"]["annotations"] = {choices.settings.sync_annotation: stamp}
        plan.add(step)
    guarded = () if _with_our_finalizer(choices.live, choices) else (key_of(Ref.of(bare[0])),)
    for each in filter(is_deleting, _with_our_finalizer(choices.classes, choices)):
        plan.add(with_finalizer(each, finalizer, False, needs=guarded, confirm=(GATEWAY_CLASS,)))
    return guarded


def _keep_release(plan: Plan, facts: Facts, choices: Choices, guarded: tuple[str, ...]) -> None:
    settings, deployed = choices.settings, facts.releases.deployed
    record = read_record(facts.live.get(settings.record_ref))
    aim = Aim(plan, facts, choices, record)
    target, hold = aim.decide()

    chart = _chart_for(facts, target.version) if target else None
    crd_steps = keep_crds(plan, facts, choices, chart)
    if defaults := (chart.defaults if chart else deployed.defaults if deployed else None):
        report_unknown_values(plan, choices, defaults)
    needs = (extras.namespace_key(choices), *guarded, *crd_steps)
    converge(aim, target, record.model_copy(update={"hold": hold}), needs)
    # Red Hat's istiod writes routes' status without it.
    running = target.values if target else deployed.values if deployed else None
    if running is not None and choices.gate(Gate.DEFAULT_REVISION_TAG) and is_community(running):
        extras.keep_tag_service(plan, facts, choices)


def _chart_for(facts: Facts, version: str) -> ChartFacts | None:
    """The store may lack an adopted release's patch. Any other of that minor has CRDs that fit."""
    near = (chart for chart in facts.charts.values() if minor(chart.version) == minor(version))
    return facts.charts.get(version) or next(near, None)


def _tell_installed(plan: Plan, facts: Facts) -> None:
    deployed, blocker = facts.releases.deployed, plan.conditions.get(READY)
    if deployed:
        sample = " (from the sample chart, which runs no real istiod)" if deployed.sample else ""
        plan.say(INSTALLED, True, "Installed", f"istiod {deployed.version} installed{sample}")
    elif blocker and blocker.reason != "Installing":
        plan.say(INSTALLED, False, "InstallFailed", blocker.message)
    else:
        plan.say(INSTALLED, None, "Pending", "waiting for the first install")


def _announce_istiod(plan: Plan, choices: Choices, stamp: str) -> None:
    """A starting istiod can miss Gateways that already exist. A change to their class makes it look again."""
    key = choices.settings.sync_annotation
    for each in _with_our_finalizer(choices.live, choices) if stamp else ():
        if annotations_of(each).get(key) != stamp:
            why = f"told istiod to look at {Ref.of(each)} again"
            plan.add(amend(each, {"metadata": {"annotations": {key: stamp}}}, versioned=False, why=why))


def _tell_orphan(plan: Plan, facts: Facts, choices: Choices) -> None:
    settings, deployed = choices.settings, facts.releases.deployed
    message = (
        f"Helm release {settings.release} in {settings.operand_namespace} is left with no GatewayClass, and is not "
        "kept up. Create a class to take it over; deleting that class then removes it."
    )
    plan.version = deployed.version if deployed else ""
    plan.block("OrphanedRelease", message)
    plan.warn("OrphanedRelease", message)
