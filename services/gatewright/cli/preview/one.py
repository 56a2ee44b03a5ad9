"""The plan for one cluster, as it is or as it would be."""

from contextlib import suppress
from dataclasses import replace

from gatewright.cli.clients.site import Site, enter
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.reading import SituationReader
from gatewright.cli.preview.render import render_all
from gatewright.cli.preview.shapes import Preview
from gatewright.cli.preview.what_if import WhatIf
from gatewright.kube.errors import Forbidden
from gatewright.model.api.inheritance import effective, fleet_of
from gatewright.model.api.membership import Membership
from gatewright.model.objects import Json
from gatewright.model.registry.kinds import FLEET


async def plan_of(home: Site, asked: WhatIf) -> Preview:
    stored = await home.stored_installation(required=asked.manifest is None)
    installation = asked.applied_to(stored, home.name, home.settings)
    joining = await _joining(home, installation) if asked.manifest and installation else []
    async with enter(home, installation or (stored and effective(stored))) as site:
        reader = SituationReader(site)
        situation = await reader.read(installation, may_pull=True)
        situation = replace(situation, notes=asked.notes(situation.inputs, site.settings) + joining + situation.notes)
        return preview(situation, site.settings, await render_all(reader, situation))


async def _joining(home: Site, installation: Json) -> list[str]:
    with suppress(Forbidden):
        owner = Membership(await home.management.list_all(FLEET.ref())).owner(installation)
        if owner not in ("", fleet_of(installation)):
            return [f"Fleet {owner} would select it. That Fleet's template comes later, and is not in this plan."]
    return []
