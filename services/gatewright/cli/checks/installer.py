"""Makes the installer's own plan, and reports what blocks it or what it warns of."""

import re

from gatewright.cli.checks.results import Result, Scene, failed, passed, skipped, warned
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.shapes import Remark


async def installer(scene: Scene) -> list[Result]:
    if scene.situation is None:
        return [skipped("The installer's inputs could not be read")]
    plan = preview(scene.situation, scene.site.settings, [])
    # The check of the chart store reports these, and it knows whether the store is this machine's or the installer's.
    blockers = [each for each in plan.blockers if each.reason not in ("VersionUnavailable", "ChartUnusable")]
    results = [failed(*_split(each)) for each in blockers] + [warned(*_split(each)) for each in plan.warnings]
    results += [warned(*_split(each)) for each in plan.waiting]
    if plan.suspended:
        results.append(warned("The cluster is suspended, so nothing is repaired", "Run `gatewright resume`."))
    if not results and plan.blockers:
        return [skipped("The installer's plan cannot be checked without the chart")]
    work = "`gatewright plan` shows what it would do" if plan.changes else "it has nothing to do"
    return results or [passed(f"Nothing blocks the installer; {work}")]


def _split(remark: Remark) -> tuple[str, str]:
    """The installer's messages begin with the cause, and most go on with the remedy."""
    cause, *remedy = re.split(r"(?<=\.)\s+(?=[A-Z])", remark.message, maxsplit=1)
    in_the_docs = f"See {remark.reason} in docs/conditions.md or docs/modes.md."
    return f"{cause.rstrip('.')} ({remark.reason})", remedy[0] if remedy else in_the_docs
