"""Makes the preview. It does no I/O, so a bundle gives the same one offline."""

from collections.abc import Iterator

from gatewright.cli.preview.diff import changed_paths, diff
from gatewright.cli.preview.edits import Edit, edits
from gatewright.cli.preview.effects import OWNING_RESOURCE_LABEL, effects
from gatewright.cli.preview.hiding import Hider, hider_for, masked
from gatewright.cli.preview.render import Rendered
from gatewright.cli.preview.shapes import Change, Preview, Remark
from gatewright.cli.preview.situation import Situation, choices_of
from gatewright.cli.preview.stages import Stage, reason_of, stages, steps
from gatewright.installer.decide.actions import Deploy, key_of
from gatewright.model.conditions import CRDS_READY, READY, UNDER_WAY
from gatewright.model.objects import dig
from gatewright.model.settings import Settings

# The changes themselves say these.
_SELF_EVIDENT = ("Installing", "Upgrading", "Uninstalling", "Subscribing", "RollingBack")
_CHART_LABELS = {"metadata.labels.helm.sh/chart", "metadata.labels.app.kubernetes.io/version", OWNING_RESOURCE_LABEL}


def preview(situation: Situation, settings: Settings, renders: list[Rendered]) -> Preview:
    facts, hider = situation.facts, hider_for(situation.facts, settings)
    passes, notes = stages(facts, settings), list(situation.notes)
    first, last = passes[0][1], passes[-1][1]
    made: list[tuple[Edit, bool]] = []
    blockers = [
        Remark(reason=reason, message=plan.conditions[READY].message)
        for _, plan in passes
        if (reason := reason_of(plan))
    ]
    waiting = [each for each in blockers[:1] if each.reason in UNDER_WAY and each.reason not in _SELF_EVIDENT]
    blockers = [each for each in blockers if each.reason not in UNDER_WAY]
    for step, known, later in steps(passes):
        rendered = next((each for each in renders if each.fits(step)), None) if isinstance(step, Deploy) else None
        made += [(edit, later) for edit in edits(step, known, settings, rendered)]
        if rendered:
            blockers += _refusals(rendered)
        elif isinstance(step, Deploy):
            notes.append("The chart was not rendered, so the release's objects and any restarts are left out.")

    chart, choices = facts.charts.get(last.wanted_version), choices_of(facts, settings)
    if chart and chart.sample:
        notes.append(f"The chart of {chart.version} is the sample, which runs no real istiod.")
    if last.mode == "olm" and reason_of(last) in ("Subscribing", "WaitingForInstallPlan"):
        notes.append(f"InstallPlans are approved as OLM offers them, up to {(choices or settings).operator_version}.")
    result = Preview(
        cluster=situation.cluster,
        settings=situation.settings_origin,
        mode=first.mode,
        version=first.version,
        wanted_version=last.wanted_version,
        suspended=bool(dig(facts.installation, "spec", "suspend")),
        notes=notes,
        blockers=blockers,
        waiting=waiting,
        warnings=[each for each in _warnings(passes) if not any(each.message in b.message for b in blockers)],
        changes=[],
        effects=effects([edit for edit, _ in made], facts, choices) if choices else [],
    )
    said = Preview.model_validate_json(
        masked(Preview.model_validate(hider.tree(result.model_dump())).model_dump_json())
    )
    return said.model_copy(update={"changes": [_change(edit, later, hider) for edit, later in made]})


def _change(edit: Edit, later: bool, hider: Hider) -> Change:
    before, after = (hider.tree(side, readable=True) for side in (edit.before, edit.after))
    return Change(
        action=edit.action,
        kind=edit.ref.kind,
        namespace=edit.ref.namespace,
        name=edit.ref.name,
        why=masked(hider.text(edit.why)),
        by_helm=edit.by_helm,
        later=later,
        labels_only=edit.by_helm and edit.action == "change" and set(changed_paths(before, after)) <= _CHART_LABELS,
        diff=diff(before, after),
    )


def _refusals(rendered: Rendered) -> Iterator[Remark]:
    if rendered.error:
        yield Remark(reason="InstallFailed", message=rendered.error)
    if rendered.taken:
        message = (
            f"Helm would refuse to take over {', '.join(map(key_of, rendered.taken))}, which another installer made. "
            "Remove that installation first, or give Gatewright another revision and release name."
        )
        yield Remark(reason="ObjectTaken", message=message)


def _warnings(passes: list[Stage]) -> Iterator[Remark]:
    found: dict[str, str] = {}
    for _, plan in passes:
        found |= plan.warnings | dict.fromkeys(plan.value_problems, "ValuesNeedAttention")
        if plan.unknown_gates:
            found[f"These feature gates are unknown: {', '.join(plan.unknown_gates)}. Correct their names."] = (
                "InvalidFeatureGatesExisting"
            )
        for name, conditions in plan.class_conditions.items():
            found |= {f"GatewayClass {name}: {each.message}": each.reason for each in conditions}
        crds = plan.conditions.get(CRDS_READY)
        planned = {step.key.rpartition(" ")[2] for step in plan.actions}
        for line in crds.message.splitlines()[1:] if crds and crds.status == "False" else ():
            name = line.removeprefix("- ").partition(":")[0]
            if "not ready" in line and name not in planned:
                found[f"CRD {line.removeprefix('- ')}. Have its owner update it."] = "CRDsNotReady"
    return (Remark(reason=reason, message=message) for message, reason in found.items())
