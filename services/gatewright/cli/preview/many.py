"""A plan for each of several clusters: with their own settings, or with a Fleet's template."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from gatewright.cli.clients.site import Site
from gatewright.cli.preview.one import plan_of
from gatewright.cli.preview.shapes import ClusterPlan, Plans
from gatewright.cli.preview.text import EFFECT_WORDS
from gatewright.cli.preview.what_if import WhatIf
from gatewright.cli.selection import Chosen, Selection
from gatewright.cli.terminal import Cell, paint, safe, table
from gatewright.model.api.fleet import fleet_spec_of, fleet_status_of
from gatewright.model.api.membership import Membership
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.versions import matches
from gatewright.model.objects import Json, dig, generation_of, merge, name_of, timestamp
from gatewright.model.privacy.redact import redact
from gatewright.model.registry.kinds import FLEET, INSTALLATION
from gatewright.model.wording import listed

_AT_ONCE = 6  # each may run Helm
_CLUSTER_SECONDS = 180
_STYLES = {"Unchanged": "green", "Changes": "yellow", "Blocked": "red", "Unknown": "red"}


async def choose(
    home: Site, selection: Selection, asked: WhatIf, file: Json | None
) -> tuple[list[Chosen], WhatIf, list[str]]:
    """The clusters, what is asked of each, and remarks. `file` stands in for the stored Fleet."""
    if (name := selection.fleet) is None:
        return await selection.read(home.management), asked, []
    installations = await home.management.list_all(INSTALLATION.ref())
    before = {name_of(each): each for each in await home.management.list_all(FLEET.ref())}
    fleets = dict(before)
    if file:
        new = FLEET.ref(name).stub(creationTimestamp=timestamp(time.time() + 1))
        fleets[name] = before.get(name, new) | {"spec": file["spec"]}
    chosen = selection.among(installations, list(fleets.values()))
    fleet_spec_of(fleets[name])
    asked = replace(asked, fleet=name, template=_template(fleets[name], before.get(name)))
    notes = _remarks(name, installations, Membership(before.values()), Membership(fleets.values()))
    return chosen, asked, list(notes)


def _template(fleet: Json, stored: Json | None) -> Json:
    """An alias stands for the version that its rollout has settled on, while the template stays as it is."""
    template: Json = dig(fleet, "spec", "template", default={})
    if not stored or dig(stored, "spec", "template", default={}) != template:
        return template
    status = fleet_status_of(stored)
    rollout = status.rollout if status.observed_generation == generation_of(stored) else None
    if rollout and rollout.version and "version" in template and matches(template["version"], rollout.version):
        return merge(template, {"version": rollout.version})
    return template


def _remarks(name: str, installations: list[Json], before: Membership, after: Membership) -> Iterator[str]:
    if lost := [name_of(each) for each in installations if name in list(after.claimants(each))[1:]]:
        yield f"An older Fleet has {listed(lost)}, so this template does not apply there."
    if gone := [name_of(each) for each in installations if before.owner(each) == name != after.owner(each)]:
        yield f"The Fleet would no longer select {listed(gone)}."


async def plans_of(home: Site, chosen: list[Chosen], asked: WhatIf, notes: list[str]) -> Plans:
    slots = asyncio.Semaphore(_AT_ONCE)

    async def plan(cluster: Chosen) -> ClusterPlan:
        entry = ClusterPlan(cluster=cluster.name, wave=cluster.wave, outcome="Unknown")
        try:
            async with slots, asyncio.timeout(_CLUSTER_SECONDS):
                entry.plan = await plan_of(replace(home, name=cluster.name, notes=[]), asked)
            entry.outcome = "Blocked" if entry.plan.blockers else "Changes" if entry.plan.changes else "Unchanged"
        except TimeoutError:
            entry.error = f"no complete answer within {_CLUSTER_SECONDS} s"
        except GatewrightError as error:
            entry.error = redact(str(error))  # here, since only this task knows the cluster's private strings
        return entry

    items = await asyncio.gather(*map(plan, chosen))
    return Plans(fleet=asked.fleet, notes=[*home.notes, *notes], items=items)


def lines(plans: Plans) -> Iterator[str]:
    header = ["CLUSTER", "WAVE", "OUTCOME", "VERSION", "CHANGES", "NOTE"]
    rows = [_row(each) for each in plans.items]
    if not plans.fleet:
        header, rows = [header[0], *header[2:]], [[row[0], *row[2:]] for row in rows]
    yield from table(rows, header)
    yield ""
    yield from (paint("Note: ", "cyan") + safe(text) for text in plans.notes)
    counts = Counter(each.outcome for each in plans.items)
    yield paint(
        f"{counts['Changes']} would change, {counts['Unchanged']} unchanged, {counts['Blocked']} blocked, "
        f"{counts['Unknown']} unknown. {'Add --cluster NAME' if plans.fleet else 'Use --cluster NAME in place of -l'} "
        "for one cluster's whole plan.",
        "bold",
    )


def _row(item: ClusterPlan) -> list[str | Cell]:
    head: list[str | Cell] = [item.cluster, item.wave, Cell(item.outcome, _STYLES[item.outcome])]
    if not (plan := item.plan):
        return [*head, "-", "-", item.error]
    now, wanted = plan.version, plan.wanted_version
    version = f"{now} -> {wanted}" if now and wanted and not matches(wanted, now) else now or wanted or "-"
    counts = Counter(change.action for change in plan.changes)
    said = [f"{each.reason}: {each.message}" for each in (*plan.blockers, *plan.waiting)[:1]]
    said += ["it is suspended"] * plan.suspended + ["it has no GatewayClass yet"] * plan.class_imagined
    said += [f"{each.subject} {EFFECT_WORDS[each.effect]}" for each in plan.effects]
    said += [f"warning: {each.reason}" for each in plan.warnings]
    return [*head, version, f"+{counts['create']} ~{counts['change']} -{counts['delete']}", "; ".join(said)]
