"""Rebuilds one cluster's schema file, once discovery and OpenAPI have caught up with its CRDs."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from gatewright.kube.client import Kube
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.schema_file import SchemaChanged
from gatewright.model.objects import condition_of, dig, is_deleting
from gatewright.model.registry.kinds import CRD
from gatewright.schema.definitions import Definitions, merge, render
from gatewright.schema.discovery import (
    DISCOVERY_ACCEPT,
    Discovery,
    DocumentLink,
    group_version,
    parse_indexes,
)
from gatewright.schema.documents import Document, Documents
from gatewright.schema.store import SchemaFile, Stored

# The API server refreshes its OpenAPI index once a second. If a changed CRD's hash is the same after that, then the
# change did not touch its schema.
INDEX_LAG_SECONDS = 1.25
# A CRD that never shows must not hold up the rest for ever.
PATIENCE_SECONDS = 30.0


class Inputs(NamedTuple):
    crds: Mapping[str, str]  # each name, with the object's resourceVersion
    aggregated: Collection[str]  # group versions that other servers provide


class _Built(NamedTuple):
    discovery: Discovery
    documents: dict[str, Document]
    stored: Stored

    def part(self, name: str) -> object:
        """What one group version adds to the file. The hash is left out, because a document can change before it."""
        return (self.documents[name].definitions, self.discovery[name]) if name in self.documents else None


class Builder:
    def __init__(
        self,
        cluster: str,
        kube: Kube,
        file: SchemaFile,
        on_late: Callable[[], None],
        patience: float = PATIENCE_SECONDS,
    ) -> None:
        self.documents = Documents(kube, file.path, on_late)
        self.merged: Definitions = {}
        self.rebuilds = 0
        self.given_up: dict[str, str] = {}  # CRDs that did not show in time, with their resourceVersion
        self.stale_groups: list[str] = []  # group versions that the file lacks, or has in an older state
        self._cluster = cluster
        self._kube = kube
        self._file = file
        self._patience = patience
        self._discovery: Discovery = {}
        self._aggregated: set[str] = set()
        self._built: _Built | None = None
        self._never_served: dict[str, str] = {}
        self._coming: dict[str, list[str]] = {}  # CRDs that discovery lacks, with their group versions
        self._touched: dict[str, float] = {}
        self._waiting_since: float | None = None

    def touch(self, crd_name: str) -> None:
        """Note that a CRD changed, so its group's document is about to."""
        self._touched[crd_name.partition(".")[2]] = time.monotonic()

    async def refresh(self, inputs: Inputs) -> str:
        """Fetch what changed. Returns what must still be waited for, or "" when the file can be written."""
        links = await self._read_indexes()
        self._aggregated = {*inputs.aggregated, *(name for name, served in self._discovery.items() if served.stale)}
        for known in (self._never_served, self.given_up):
            for name in [name for name, version in known.items() if inputs.crds.get(name) != version]:
                del known[name]
        awaited = inputs.crds.keys() - self._never_served.keys() - self.given_up.keys()
        if self._hold(await self._undiscovered(awaited, inputs), inputs):
            return "a new CRD is not in discovery yet"
        if self._index_may_lag(links):
            return "the OpenAPI index may not show the last change yet"
        before = dict(self.documents.held)
        await self.documents.update(self._discovery, links, self._aggregated)
        for name in self._lagging(awaited).keys() & links.keys():
            if self.documents.held.get(name) is before.get(name):
                await self.documents.fetch(name, links[name])
        if self._hold({crd for crds in self._lagging(awaited).values() for crd in crds}, inputs):
            return "an OpenAPI document lags behind discovery"
        self._waiting_since = None
        self.stale_groups = sorted(self._stale(links))
        return ""

    async def write(self, check: Callable[[], None]) -> SchemaChanged | None:
        """Make the file agree with the last refresh. Returns None if it did already."""
        held = {name: document for name, document in self.documents.held.items() if name in self._discovery}
        built = self._built or _Built({}, {}, Stored("", 0))
        now = _Built(self._discovery, held, built.stored)
        changed = sorted(name for name in held.keys() | built.documents.keys() if now.part(name) != built.part(name))
        if not changed and built.stored == await asyncio.to_thread(self._file.stored):
            self._built = now
            return None
        self.rebuilds += 1
        # Shared types such as ObjectMeta differ between servers. The core group's version wins.
        order = sorted(held, key=lambda name: (name != "v1", name in self._aggregated, name))
        merged = await merge((held[name].definitions for name in order), self._discovery)
        stored, written = await asyncio.to_thread(self._file.write_if_changed, lambda: render(merged), check)
        self._built, self.merged = now._replace(stored=stored), merged
        if not written:
            return None
        return SchemaChanged(
            cluster=self._cluster,
            etag=stored.etag,
            size=stored.size,
            definitions=len(merged),
            changed_groups=changed,
            stale_groups=self.stale_groups,
        )

    async def _read_indexes(self) -> dict[str, DocumentLink]:
        try:
            core, groups = [await self._kube.raw(path, accept=DISCOVERY_ACCEPT) for path in ("/api", "/apis")]
            discovery, links = parse_indexes(core, groups, await self._kube.raw("/openapi/v3"))
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise GatewrightError(f"cannot read discovery or the OpenAPI index: {error}") from error
        if "v1" not in links:
            raise GatewrightError("discovery or the OpenAPI index lacks the core group; the API server may be starting")
        self._discovery = discovery
        return links

    async def _undiscovered(self, awaited: set[str], inputs: Inputs) -> set[str]:
        """The CRDs that discovery will list but does not yet. Only missing ones are read, as a CRD can be large."""
        self._coming = {name: versions for name, versions in self._coming.items() if name in self.given_up}
        coming = set()
        for name in sorted(awaited.difference(*(served.resources for served in self._discovery.values()))):
            crd = await self._kube.get(CRD.ref(name))
            serves = [version["name"] for version in dig(crd, "spec", "versions", default=[]) if version.get("served")]
            if serves and not is_deleting(crd) and condition_of(crd, "NamesAccepted").get("status") != "False":
                coming.add(name)
                self._coming[name] = [group_version(name.partition(".")[2], version) for version in serves]
            else:
                self._never_served[name] = inputs.crds[name]
        return coming

    def _stale(self, links: Mapping[str, DocumentLink]) -> set[str]:
        held, discovered = self.documents.held, {crd for served in self._discovery.values() for crd in served.resources}
        return {
            *self.documents.broken,
            *(name for name in self._discovery if name not in held),
            *(name for name, link in links.items() if name in held and held[name].hash != link.hash),
            *self._lagging(set(self.given_up)),
            *(name for crd, versions in self._coming.items() if crd not in discovered for name in versions),
        }

    def _index_may_lag(self, links: Mapping[str, DocumentLink]) -> bool:
        now = time.monotonic()
        self._touched = {group: at for group, at in self._touched.items() if now - at < INDEX_LAG_SECONDS}
        if self._built is None or (self._waiting_since and now - self._waiting_since > self._patience):
            return False
        listed = {(name, link.hash) for name, link in links.items()}
        written = {(name, document.hash) for name, document in self._built.documents.items()}
        if not self._touched.keys() - {name.rpartition("/")[0] for name, _ in listed ^ written}:
            return False
        self._waiting_since = self._waiting_since or now
        return True

    def _lagging(self, crds: set[str]) -> dict[str, list[str]]:
        """For each group version, the CRDs that discovery lists and its document does not."""
        lagging = {}
        for name, served in self._discovery.items():
            if name not in self._aggregated and (awaited := crds & served.resources.keys()):
                document = self.documents.held.get(name)
                described = document.kinds(name) if document else set()
                if missing := [crd for crd in awaited if served.resources[crd] not in described]:
                    lagging[name] = missing
        return lagging

    def _hold(self, crds: set[str], inputs: Inputs) -> bool:
        """Whether to wait for these CRDs. Once the time is up, they are not waited for again until they change."""
        if not crds:
            return False
        self._waiting_since = self._waiting_since or time.monotonic()
        if time.monotonic() - self._waiting_since < self._patience:
            return True
        self.given_up |= {name: inputs.crds[name] for name in crds}
        return False
