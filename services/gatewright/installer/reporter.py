"""Publishes what has changed in one cluster's reports. It has its own task, so no repair waits for the bus."""

import asyncio
import time
from functools import partial
from typing import NoReturn

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.errors import BusError, LeaseLost, TooLarge
from gatewright.bus.leases import Lease
from gatewright.installer.controller import Context
from gatewright.installer.journal import Journal
from gatewright.installer.report import Part, class_reports, cluster_report, installation_report, merged
from gatewright.model.api.rollout import Progress
from gatewright.model.conditions import Condition
from gatewright.model.messages.reports import ObjectReport, Report
from gatewright.model.privacy.redact import redact_tree
from gatewright.model.tasks import first_of, for_each, wait_up_to
from gatewright.runtime.mirror import Cause
from gatewright.runtime.tracing import current_traceparent

log = structlog.get_logger()

_REPEAT_SECONDS = 60


class Reporter:
    def __init__(self, bus: Bus, lease: Lease, context: Context, journal: Journal, controllers: list[str]) -> None:
        """The first controller is the control plane, whose part says which objects are reported on."""
        self.readiness: Condition | None = None
        self.rollout: Progress | None = None
        self._bus, self._lease, self._context, self._controllers = bus, lease, context, controllers
        self._journal = journal
        self._parts: dict[str, Part] = {}
        self._sent: dict[str, Report | ObjectReport] = {}
        self._news, self._cause = asyncio.Event(), ("", "")
        self._patient_until = time.monotonic() + context.settings.patience_seconds

    def update(self, controller: str, part: Part, cause: Cause) -> None:
        before, self._parts[controller] = self._parts.get(controller), part
        if part.waiting and part.waiting != (before and before.waiting):
            log.warning(part.waiting.message, reason=part.waiting.reason, controller=controller)
        if part != before:
            if controller == self._controllers[0] or not self._news.is_set():
                self._cause = cause.text, current_traceparent()
            self._news.set()

    async def run(self) -> NoReturn:
        while True:
            # What NATS holds after a break is unknown, so each connection gets everything again.
            link = await self._bus.next_link()
            await first_of(self._publish_changes(), link.closed.wait(), asyncio.sleep(_REPEAT_SECONDS))

    async def _publish_changes(self) -> NoReturn:
        self._sent = {}
        while True:
            self._news.clear()
            pause = None if len(self._parts) == len(self._controllers) else 1.0
            try:
                await self._publish()
            except (BusError, LeaseLost) as error:
                if isinstance(error, TooLarge):
                    log.error("a report is too large for the bus", error=str(error))
                pause = 1
            await wait_up_to(self._news, pause)

    async def _publish(self) -> None:
        if not (main := self._parts.get(self._controllers[0])):
            return
        name, outcome = self._context.cluster, merged(main, self._parts)
        report = cluster_report(main, outcome)
        if report.istiod:
            report.istiod = report.istiod.model_copy(update=redact_tree({"image": report.istiod.image}))
        if report.readiness and report.readiness.reason != (self.readiness and self.readiness.reason):
            ready = report.readiness
            log.info(f"{ready.type} is {ready.status}", reason=ready.reason, detail=ready.message)
            self._journal.readiness(ready, main.classes)
        self.readiness, self.rollout = report.readiness, report.rollout
        objects = class_reports(main, outcome)
        # After a start, the Installation would otherwise lose the other controllers' warnings for a moment.
        if len(self._parts) == len(self._controllers) or main.waiting or time.monotonic() > self._patient_until:
            refs = {ref.kind: ref for ref in outcome.related}.values()
            plurals = {ref.kind: (await self._context.kube.resource(ref)).plural for ref in refs}
            objects += installation_report(main, outcome, plurals, hosted=self._context.hosted)
        wanted = {subjects.report(name, each.kind, each.name): each for each in objects} | {
            subjects.report(name): report
        }
        self._sent = {subject: each for subject, each in self._sent.items() if wanted.get(subject) == each}
        await for_each(
            [each for each in wanted.items() if each[0] not in self._sent], partial(self._send, *self._cause)
        )

    async def _send(self, cause: str, traceparent: str, message: tuple[str, Report | ObjectReport]) -> None:
        self._lease.check()
        await self._bus.store(message[0], self._context.cluster, message[1], cause, traceparent=traceparent)
        self._sent[message[0]] = message[1]
