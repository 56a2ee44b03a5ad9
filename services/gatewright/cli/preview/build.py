"""Makes the preview. It does no I/O, so a bundle gives the same one offline."""

from collections.abc import Iterator

from gatewright.cli.preview.diff import changed_paths, diff
from gatewright.cli.preview.edits import Edit, edits
from gatewright.cli.preview.effects import OWNING_RESOURCE_LABEL, effects
from gatewright.cli.preview.hiding import Hider, hider_for, masked
from gatewright.cli.preview.reading import Situation
from gatewright.cli.preview.render import Rendered
from gatewright.cli.preview.shapes import Change, Preview, Remark, Stage
from gatewright.installer import api
from gatewright.installer.api import CrdOwners, Deploy, Desired, Outcome, Versions, foresee, key_of
from gatewright.model.conditions import UNDER_WAY
from gatewright.model.gates import unknown_gates
from gatewright.model.objects import dig
from gatewright.model.settings import Settings
from gatewright.model.wording import listed

# These reasons are not listed as waiting, because the plan's changes already show them.
_SELF_EVIDENT = ("Installing", "Upgrading", "Uninstalling", "Subscribing", "RollingBack")
_CHART_LABELS = {"metadata.labels.helm.sh/chart", "metadata.labels.app.kubernetes.io/version", OWNING_RESOURCE_LABEL}


def preview(situation: Situation, settings: Settings, renders: list[Rendered]) -> Preview:
    inputs, desired = situation.inputs, situation.inputs.desired(settings)
    hider = hider_for(inputs, settings, [obj for each in renders for obj in each.objects])
    stages, notes = foresee(inputs, settings), list(situation.notes)
    made: list[tuple[Edit, bool]] = []
    blockers = [Remark(reason=each.blocker.reason, message=each.blocker.message) for each in stages if each.blocker]
    waiting = [each for each in blockers[:1] if each.reason in UNDER_WAY and each.reason not in _SELF_EVIDENT]
    blockers = [each for each in blockers if each.reason not in UNDER_WAY]
    for number, step in ((number, step) for number, stage in enumerate(stages) for step in stage.steps):
        rendered = next((each for each in renders if each.fits(step)), None)
        deployed = inputs.releases.deployed if isinstance(step, Deploy) and step.previous else None
        if not (rendered and rendered.refusal):
            made += [(edit, number > 0) for edit in edits(step, inputs.names(settings), deployed, rendered)]
        if rendered:
            blockers += _refusals(rendered)
            if rendered.untried:
                notes.append(
                    f"Your account may not make a dry run on {listed(list(rendered.untried))}. The installer does."
                )
        elif isinstance(step, Deploy):
            notes.append("The chart was not rendered, so the release's objects and any restarts are left out.")

    versions = [found for each in stages if (found := each.result(Versions))] or [Versions()]
    if (chart := inputs.charts.get(versions[-1].wanted)) and chart.sample:
        notes.append(f"The chart of {chart.version} is the sample, which runs no real istiod.")
    if desired and any(edit.ref == desired.names.subscription_ref for edit, _ in made):
        notes.append(f"InstallPlans are approved as OLM offers them, up to {desired.operator_version}.")
    foreseen = effects([edit for edit, _ in made], inputs, desired) if desired else []
    moves, change = any(each.subject == "gateways" for each in foreseen), stages[0].result(api.Change)
    phases = api.outline(desired, inputs, change, moves=moves) if desired and not blockers else ()
    result = Preview(
        cluster=situation.cluster,
        settings=situation.settings_origin,
        mode=versions[0].mode,
        version=versions[0].installed,
        wanted_version=versions[-1].wanted,
        suspended=bool(dig(inputs.installation, "spec", "suspend")),
        notes=notes,
        blockers=blockers,
        waiting=waiting,
        warnings=[each for each in _warnings(stages, desired) if not any(each.message in b.message for b in blockers)],
        changes=[],
        effects=foreseen,
        stages=[Stage(phase=phase, message=message) for phase, message in phases],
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
    if rendered.refusal:
        yield Remark(reason="ValuesRefused", message=rendered.refusal)
    if rendered.error:
        yield Remark(reason="InstallFailed", message=rendered.error)
    if rendered.taken:
        message = (
            f"Helm would refuse to take over {', '.join(map(key_of, rendered.taken))}, which another installer made. "
            "Remove that installation first, or give Gatewright another revision and release name."
        )
        yield Remark(reason="ObjectTaken", message=message)


def _warnings(stages: list[Outcome], desired: Desired | None) -> Iterator[Remark]:
    found: dict[str, str] = {}
    for stage in stages:
        found |= {message: reason for reason, message in stage.warnings}
        found |= {f"GatewayClass {name}: {each.message}": each.reason for name, each in stage.class_conditions}
        if crds := stage.result(CrdOwners):
            for name, problem in crds.unready.items():
                message = f"CRD {name}: {crds.owners[name]} (not ready: {problem}). Have its owner update it."
                found[message] = "CRDsNotReady"
    if unknown := unknown_gates(desired.gates) if desired else []:
        found[f"These feature gates are unknown: {', '.join(unknown)}. Correct their names."] = (
            "InvalidFeatureGatesExisting"
        )
    return (Remark(reason=reason, message=message) for message, reason in found.items())
