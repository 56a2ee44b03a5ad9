"""Collects a bundle's files. A part that cannot be had is named in the manifest, and the rest is still saved."""

import asyncio
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field

from gatewright.cli.archive.container import FORMAT, MANIFEST
from gatewright.cli.archive.replay import FACTS, PLAN, SETTINGS
from gatewright.cli.archive.scrub import pack
from gatewright.cli.checks.run import run_checks
from gatewright.cli.clients.console import open_console
from gatewright.cli.clients.site import Address, Site, enter, open_management
from gatewright.cli.preview.build import preview
from gatewright.cli.preview.hiding import Hider, hider_for
from gatewright.cli.preview.reading import SituationReader
from gatewright.cli.preview.render import Rendered, render_all
from gatewright.console.history import HistoryQuery
from gatewright.health.reading import Reader
from gatewright.model.errors import GatewrightError
from gatewright.model.istio.release import unpack_record
from gatewright.model.objects import Json, dig, timestamp
from gatewright.model.privacy.private_settings import hidden_settings
from gatewright.model.privacy.redact import MASK, redact
from gatewright.model.registry.kinds import GATEWAY_CLASS, HELM_RECORD, INSTALLATION
from gatewright.runtime import VERSION

CHECK, SNAPSHOT, HISTORY, EVENTS = "check.json", "snapshot.json", "history.json", "events.json"
GATEWAYS = "gateways.json"

_CONSOLE_SECONDS = 30
_EVENTS_KEPT = 500
_REFUSED = re.compile(r'((?:Invalid|Unsupported|Duplicate) value: ")(?:[^"\\]|\\.)+')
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
            why = redact(str(error)) or "no answer in time"
            self.missing |= {name: why for name in names if name not in self.files}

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
        found = Collection(home.name, Hider(home.settings))
        with suppress(GatewrightError):  # this hider covers the Events and the history if the rest cannot be read
            found.hider = Hider(home.settings, [dig(installation or await home.installation(), "spec", "values")])
        with found.trying(FACTS, PLAN, CHECK, GATEWAYS, EVENTS):
            async with enter(home, installation) as site:
                await _from_the_cluster(found, site, address)
        found.files[SETTINGS] = hidden_settings(home.settings, found.hider.stand_in)
        with found.trying(SNAPSHOT, HISTORY):
            async with (
                asyncio.timeout(_CONSOLE_SECONDS),
                open_console(home.own_settings, address.context, address.kubeconfig) as console,
            ):
                found.add(SNAPSHOT, (await console.snapshot(home.name)).model_dump(mode="json"))
                past = (await console.history(home.name, history)).model_dump(mode="json")
                found.add(HISTORY, past | {"items": list(map(_without_refused_values, past["items"]))})
        return found


async def _from_the_cluster(found: Collection, site: Site, address: Address) -> None:
    reader, situation = SituationReader(site), None
    with found.trying(FACTS, PLAN):
        situation = await reader.read()
        renders: list[Rendered] = []
        with found.trying("the rendered chart"):
            renders = await render_all(reader, situation)
        rendered = [obj for each in renders for obj in each.objects]
        found.hider = hider_for(situation.inputs, site.settings, rendered, await _earlier_values(site))
        found.files[FACTS] = pack(situation, renders, site.settings, found.hider)
        found.files[PLAN] = preview(situation, site.settings, renders).model_dump(mode="json")
    found.add(CHECK, (await run_checks(site, address, situation)).model_dump(mode="json"))
    with found.trying(GATEWAYS):
        board = await Reader(site.kube, site.names).read()
        items = [each.model_dump(mode="json") for each in board.at(time.time())]
        found.add(GATEWAYS, {"items": items, "unknown": board.unknown})
    found.add(EVENTS, list(map(_without_refused_values, await _events(found, site))))


async def _earlier_values(site: Site) -> list[Json]:
    """The values of every revision that Helm remembers, since Events and the history can quote earlier ones."""
    kind, found = HELM_RECORD.bind(site.names), []
    with suppress(GatewrightError):
        for record in await site.kube.list_all(kind.ref("", kind.namespace), labels=kind.label_selector):
            with suppress(ValueError):
                found.append(unpack_record(dig(record, "data", "release", default="")).get("config") or {})
    return found


def _without_refused_values(entry: Json) -> Json:
    """An old message may quote values that nothing remembers any more."""
    return entry | {"message": _REFUSED.sub(rf"\1{MASK}", entry.get("message") or "")}


async def _events(found: Collection, site: Site) -> list[Json]:
    """The history as Kubernetes has it, which needs no console, and what happened to istiod's and our own pods."""
    settings = site.settings
    sources = [
        (site.kube, "default", f"involvedObject.kind={GATEWAY_CLASS.kind}"),
        (site.management, "default", f"involvedObject.kind={INSTALLATION.kind},involvedObject.name={site.name}"),
        (site.kube, site.names.operand_namespace, ""),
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
