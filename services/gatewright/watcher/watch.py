"""One kind on one cluster: list, then watch from the list's resourceVersion, and resume when the watch breaks."""

import asyncio
import random
import time
from collections.abc import Collection
from contextlib import aclosing
from typing import NoReturn

from gatewright.kube.client import Kube
from gatewright.kube.errors import Expired, Forbidden, KubeError, NotFound, Unreachable
from gatewright.model.messages.events import Key
from gatewright.model.objects import Json, Ref, last_writer, object_key, resource_version_of
from gatewright.model.privacy.redact import redact
from gatewright.model.registry.kind import Kind
from gatewright.model.settings import Settings
from gatewright.model.tasks import Backoff, first_of, read_ahead, wait_up_to
from gatewright.runtime.metrics import WATCH_EVENTS
from gatewright.runtime.tracing import span
from gatewright.watcher.feed import Feed, Ledger
from gatewright.watcher.space import OverBudget

_OVER_BUDGET_POLL_SECONDS = 60
_SHORTEST_WATCH_SECONDS = 0.2
_RESUMES = 3  # a server that stays away for longer may come back from a backup, so it is listed again


class Watch:
    def __init__(self, kind: Kind, kube: Kube, feed: Feed, settings: Settings) -> None:
        self.kind = kind
        self.crd_changed = asyncio.Event()
        self._kube, self._feed, self._settings = kube, feed, settings
        self._progress = feed.progress[kind.key]
        self._doubted = asyncio.Event()  # a reader has asked for everything again
        self._draft: Ledger | None = None  # a new epoch, until one of its lists has come to an end
        self._watch_failed = False  # then a list alone does not make the kind synced
        self._labels = {"cluster": feed.cluster, "kind": kind.key}

    def republish(self, epoch: str) -> None:
        """Many readers may ask about one epoch; only the first request counts."""
        if epoch == self._progress.ledger.epoch:
            self._doubted.set()
            self.crd_changed.set()

    async def run(self) -> NoReturn:
        relist = self._settings.relist_seconds  # an absent kind too, in case the event of its CRD was lost
        failures, absence = Backoff(0.05, 3), Backoff(0.01, relist)
        crowding, prompted = Backoff(1, _OVER_BUDGET_POLL_SECONDS), False
        while True:
            self.crd_changed.clear()
            listed = None
            try:
                listed = await self._list_served_version()
                if listed is None:
                    # A CRD is served a moment after its last change, so a prompt starts a quick series of lists.
                    pause = absence.pause() if prompted else relist * random.uniform(0.5, 1)
                    if await wait_up_to(self.crd_changed, pause):
                        absence.reset()
                        prompted = True
                    continue
                crowding.reset()
                await first_of(self._follow(*listed, failures), self._doubted.wait())
            except OverBudget as error:
                self._feed.announce(self.kind, "failing", str(error))
                await asyncio.sleep(crowding.pause())
            except (Expired, NotFound):
                await asyncio.sleep(failures.pause())
            except KubeError as error:
                self._watch_failed |= listed is not None
                self._feed.announce(self.kind, "failing", redact(str(error)))
                await asyncio.sleep(failures.pause())

    async def _list_served_version(self) -> tuple[Ref, str] | None:
        for api_version in self.kind.api_versions:
            of = Ref(api_version, self.kind.kind, self.kind.namespace, self.kind.name)
            try:
                return of, await self._list(of)
            except NotFound:
                if not self.kind.custom:
                    raise KubeError(f"the server does not serve {api_version}", "Check its address.") from None
            except Forbidden:
                # Authorization comes before routing, so an absent kind can be forbidden too.
                if not self.kind.custom or await self._kube.serves(api_version, self.kind.plural):
                    raise
        self._progress.last_contact = time.time()
        if self._progress.state != "absent" or self._doubted.is_set():
            self._draft = self._draft or Ledger()
            await self._delete_others(self._draft, ())
            self._finish_list(self._draft, absent=True)
        return None

    async def _list(self, of: Ref) -> str:
        """Publishes only what differs from the epoch so far."""
        resource_version, kind, progress = "", self.kind, self._progress
        if not self._draft and (self._doubted.is_set() or progress.state == "absent" or not progress.ledger.epoch):
            self._draft = Ledger()
        ledger, found, refusal = self._draft or progress.ledger, set[Key](), None
        pages = self._kube.pages(
            of,
            labels=kind.label_selector,
            fields=kind.field_selector,
            metadata_only=kind.metadata_only,
            page_size=self._settings.page_size,
        )
        async with aclosing(read_ahead(pages)) as ahead:
            async for page, resource_version in ahead:  # noqa: B007
                progress.last_contact = time.time()
                for obj in page:
                    key, kept = object_key(obj), kind.normalize(obj, of.api_version)
                    found.add(key)
                    try:
                        if not ledger.has(key, kept):
                            await self._feed.publish(kind, ledger, key, kept, "listed", last_writer(obj))
                    except OverBudget as error:
                        refusal = error  # the list goes on, since its deletions may make the room
        await self._delete_others(ledger, found)
        if refusal:
            raise refusal
        self._finish_list(ledger)
        return resource_version

    async def _delete_others(self, ledger: Ledger, found: Collection[Key]) -> None:
        for key in self._feed.space.objects[self.kind.key].keys() - found:
            await self._feed.publish(self.kind, ledger, key, None, "missing from the list")

    def _finish_list(self, listed: Ledger, *, absent: bool = False) -> None:
        ledger = listed if listed is self._draft else None
        if ledger:
            self._draft = None
            self._doubted.clear()
        self._watch_failed &= not absent
        if self._watch_failed:
            self._feed.announce(self.kind, "failing", self._progress.reason, ledger)
        else:
            self._feed.announce(self.kind, "absent" if absent else "synced", ledger=ledger)

    async def _follow(self, of: Ref, resource_version: str, failures: Backoff) -> None:
        """Returns when it is time to list again."""
        kind, silence, breaks = self.kind, self._settings.watch_silence_seconds, 0
        end = time.monotonic() + self._settings.relist_seconds * random.uniform(0.8, 1.2)
        while (began := time.monotonic()) < end:
            # The server ends a healthy watch before the silence limit, so silence means a dead connection.
            seconds = max(1, int(min(silence * random.uniform(0.5, 0.75), end - began + 1)))
            try:
                async with self._kube.watch(
                    of,
                    since=resource_version,
                    seconds=seconds,
                    silence=max(silence, seconds + 1),
                    labels=kind.label_selector,
                    fields=kind.field_selector,
                    metadata_only=kind.metadata_only,
                ) as events:
                    self._progress.last_contact, self._watch_failed, breaks = time.time(), False, 0
                    self._feed.announce(kind, "synced")
                    async for type_, obj in events:
                        self._progress.last_contact, resource_version = time.time(), resource_version_of(obj)
                        if type_ != "BOOKMARK":
                            await self._on_event(type_, obj, of.api_version)
                failures.reset()
            except Unreachable as error:
                if (breaks := breaks + 1) > _RESUMES:
                    raise
                if time.time() - self._progress.last_contact >= silence:
                    self._feed.announce(kind, "failing", redact(str(error)))
            await asyncio.sleep(max(0.0, began + _SHORTEST_WATCH_SECONDS - time.monotonic()))

    async def _on_event(self, type_: str, obj: Json, api_version: str) -> None:
        key, ledger = object_key(obj), self._progress.ledger
        kept = None if type_ == "DELETED" else self.kind.normalize(obj, api_version)
        if kept is not None and ledger.has(key, kept):
            return  # only fields that nobody reads have changed
        cause = f"{self.kind.kind} {key[1]} was {type_.lower()}"
        with span("watch", cause=cause, **self._labels):
            await self._feed.publish(self.kind, ledger, key, kept, cause, last_writer(obj) if kept else "")
        WATCH_EVENTS.add(1, self._labels)
