"""What Helm would apply for a step of the plan. Helm only renders, and contacts no cluster."""

import asyncio
import re
from contextlib import suppress
from dataclasses import dataclass

from gatewright.cli.preview.situation import Situation, Surveyor
from gatewright.cli.preview.stages import stages, steps
from gatewright.helm.runner import Helm, HelmError, HelmMissing
from gatewright.installer.decide.actions import Deploy
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.helm.repair import RELEASE_ANNOTATION
from gatewright.kube.errors import Forbidden
from gatewright.model.objects import Json, Ref, annotations_of


@dataclass(frozen=True)
class Rendered:
    version: str
    values: Json
    objects: tuple[Json, ...] = ()
    taken: tuple[Ref, ...] = ()  # exist already and are not the release's, so Helm would refuse
    error: str = ""  # the chart refuses these values

    def fits(self, step: Deploy) -> bool:
        return (self.version, self.values) == (step.version, step.values)


async def render_all(surveyor: Surveyor, situation: Situation) -> list[Rendered]:
    """Raises `HelmMissing`, but only if there is something to render."""
    return [
        await _render(surveyor, step, facts, situation.kubernetes, later=later)
        for step, facts, later in steps(stages(situation.facts, surveyor.site.settings))
        if isinstance(step, Deploy)
    ]


async def _render(surveyor: Surveyor, step: Deploy, facts: Facts, kubernetes: str, *, later: bool) -> Rendered:
    settings, releases = surveyor.site.settings, facts.releases
    helm = Helm({}, settings.operand_namespace, settings.release)
    numbers = re.match(r"v?\d+\.\d+\.\d+", kubernetes)
    try:
        chart = step.kept_chart(releases) or surveyor.charts.store.chart(step.version)
        objects = await helm.render(
            chart,
            step.values,
            upgrade=releases.last is not None,
            kube_version=numbers[0] if numbers else None,
            pins=step.pins,
        )
    except HelmMissing:
        raise
    except HelmError as error:
        return Rendered(step.version, step.values, error=str(error))
    placed = await surveyor.gatherer.releases.place(objects)
    known = releases.deployed.by_ref if releases.deployed else {}
    new = [] if later else [Ref.of(obj) for obj in placed if Ref.of(obj) not in known]
    foreign = await asyncio.gather(*(_is_anothers(surveyor, ref) for ref in new))
    return Rendered(step.version, step.values, placed, tuple(ref for ref, no in zip(new, foreign, strict=True) if no))


async def _is_anothers(surveyor: Surveyor, ref: Ref) -> bool:
    live = None
    with suppress(Forbidden):
        live = await surveyor.site.kube.get(ref, metadata_only=True)
    return live is not None and annotations_of(live).get(RELEASE_ANNOTATION) != surveyor.site.settings.release
