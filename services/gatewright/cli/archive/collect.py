"""Collects a bundle's files. A part that cannot be had is named in the manifest, and the rest is still saved."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field

from gatewright.cli.archive.container import FORMAT, MANIFEST
from gatewright.cli.archive.replay import FACTS, PLAN, SETTINGS
from gatewright.cli.archive.scrub import pack
from gatewright.cli.checks.run import run_checks
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.hiding import Hider, hider_for
from gatewright.cli.preview.render import Rendered, render_all
from gatewright.cli.preview.situation import Surveyor
from gatewright.cli.reach.console import open_console
from gatewright.cli.reach.site import Address, Site, enter, open_management
from gatewright.console.history import HistoryQuery
from gatewright.model.errors import GatewrightError
from gatewright.model.kinds import GATEWAY_CLASS, INSTALLATION
from gatewright.model.objects import Json, dig, timestamp
from gatewright.runtime import VERSION

CHECK, SNAPSHOT, HISTORY, EVENTS = "check.json", "snapshot.json", "history.json", "events.json"

_CONSOLE_SECONDS = 30
_EVENTS_KEPT = 500
_EVENT_FIELDS = ("lastTimestamp", "type", "reason", "message", "count", "involvedObject", "source")


@dataclass
class Collection:
    cluster: str
    hider: Hider
    files: Json = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)  # a part, and why the bundle lacks it

    def add(self, name: str, content: object) -> None:
        self.files[name] = self.hider.tree(content)

    @contextmanager
    def trying(self, *names: str) -> Iterator[None]:
        try:
            yield
        except (GatewrightError, TimeoutError) as error:
            self.missing |= {name: str(error) or "no answer in time" for name in names if name not in self.files}

    def manifest(self) -> Json:
        return {
            "format": FORMAT,
            "gatewright": VERSION,
            "created": timestamp(time.time()),
            "cluster": self.cluster,
            "files": [MANIFEST, *self.files],
            "missing": self.hider.tree(self.missing),
        }


async def collect(address: Address, history: HistoryQuery) -> Collection:
    async with open_management(address) as home:
        installation = await home.installation() if home.hosted else None
        settings = home.settings.model_dump(mode="json", exclude={"nats_password"})
        found = Collection(home.name, Hider(installation, settings))
        with found.trying(FACTS, PLAN, CHECK, EVENTS):
            async with enter(home, installation) as site:
                await _from_the_cluster(found, site, address)
        found.add(SETTINGS, settings)
        with found.trying(SNAPSHOT, HISTORY):
            async with (
                asyncio.timeout(_CONSOLE_SECONDS),
                open_console(home.own_settings, address.context, address.kubeconfig) as console,
            ):
                found.add(SNAPSHOT, (await console.snapshot(home.name)).model_dump(mode="json"))
                found.add(HISTORY, (await console.history(home.name, history)).model_dump(mode="json"))
        return found


async def _from_the_cluster(found: Collection, site: Site, address: Address) -> None:
    surveyor, situation = Surveyor(site), None
    with found.trying(FACTS, PLAN):
        situation = await surveyor.look()
        found.hider = hider_for(situation.facts, site.settings)
        renders: list[Rendered] = []
        with found.trying("the rendered chart"):
            renders = await render_all(surveyor, situation)
        found.files[FACTS] = pack(situation, renders, site.settings, found.hider)
        found.files[PLAN] = preview(situation, site.settings, renders).model_dump(mode="json")
    found.add(CHECK, (await run_checks(site, address, situation)).model_dump(mode="json"))
    found.add(EVENTS, await _events(found, site))


async def _events(found: Collection, site: Site) -> list[Json]:
    """The history as Kubernetes has it, which needs no console, and what happened to istiod's and our own pods."""
    settings = site.settings
    sources = [
        (site.kube, "default", f"involvedObject.kind={GATEWAY_CLASS.kind}"),
        (site.management, "default", f"involvedObject.kind={INSTALLATION.kind},involvedObject.name={site.name}"),
        (site.kube, settings.operand_namespace, ""),
        (site.management, settings.namespace, ""),
    ]
    events = []
    for kube, namespace, selector in sources:
        # A hosted cluster's account need not be able to list them.
        with nullcontext() if kube is site.management else found.trying("the hosted cluster's Events"):
            query = {"fieldSelector": selector, "limit": "5000"}
            page = await kube.read(f"/api/v1/namespaces/{namespace}/events", params=query)
            events += sorted(page.get("items") or [], key=_moment)[-_EVENTS_KEPT:]
    return [{key: event.get(key) for key in _EVENT_FIELDS} for event in sorted(events, key=_moment)]


def _moment(event: Json) -> str:
    return str(event.get("lastTimestamp") or dig(event, "metadata", "creationTimestamp"))
