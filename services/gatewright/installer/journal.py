"""What the installer says about one cluster: its log, its history entries and its report."""

import time
from collections import deque
from contextlib import suppress

import structlog

from gatewright.bus import subjects
from gatewright.bus.bus import Bus
from gatewright.bus.codec import new_id
from gatewright.bus.errors import BusError
from gatewright.installer.causes import Causes
from gatewright.installer.decide.actions import (
    HELM_KEY,
    Action,
    Amend,
    Deploy,
    Plan,
    Remove,
    Uninstall,
    Unlock,
    Write,
    WriteCrd,
)
from gatewright.installer.decide.choices import our_classes
from gatewright.installer.decide.drift import culprit
from gatewright.installer.decide.ensure import OUR_MANAGERS
from gatewright.installer.decide.facts import Facts
from gatewright.installer.decide.verdict import Failure
from gatewright.model.kinds import GATEWAY, GATEWAY_CLASS
from gatewright.model.objects import Ref, digest, uid_of
from gatewright.model.reports import HistoryEntry, Report
from gatewright.model.settings import Settings
from gatewright.runtime.metrics import REPAIRS
from gatewright.runtime.mirror import Cause

log = structlog.get_logger()

_REPEAT_REPORT_SECONDS = 60
_MEMORY = 1000


class Journal:
    def __init__(self, bus: Bus, cluster: str, settings: Settings) -> None:
        self.report: Report | None = None
        self.causes = Causes(settings)
        self._bus, self._cluster, self._settings = bus, cluster, settings
        self._unsent: deque[tuple[str, HistoryEntry, str]] = deque(maxlen=_MEMORY)
        self._warned: set[str] = set()
        self._reported: tuple[object, float] = (None, 0)

    def done(self, step: Action, facts: Facts, cause: Cause) -> None:
        entry = HistoryEntry(reason=step.reason, message=step.why, object=getattr(step, "ref", None))
        if isinstance(step, Write):
            entry.fields = list(step.fields[:20])
            entry.manager = culprit(step.live, step.fields, OUR_MANAGERS) if step.live else ""
        if step.reason == "Repaired" and entry.object:
            REPAIRS.add(1, {"cluster": self._cluster, "kind": entry.object.kind})
            if self.causes.on(entry.object):
                entry.milliseconds = round(max(0.0, time.time() - cause.at) * 1000, 1)
                entry.message += f" in {entry.milliseconds:.0f} ms"
        if isinstance(step, Deploy | Uninstall | Unlock):
            entry.object, entry.warning = self._settings.istiod_ref, step.reason == "RolledBack"
            if isinstance(step, Deploy) and cause is self.causes.input and not entry.warning:
                entry.manager = cause.writer
                entry.message = f"{cause.text}{' by ' + cause.writer if cause.writer else ''}; {entry.message}"
        log.info(entry.message or f"wrote {step.key}", reason=step.reason, cause=cause.text)
        if step.reason:
            self._record(new_id(), entry, facts, cause.text, step)

    def failed(self, step: Action, facts: Facts, failure: Failure) -> None:
        if step.key == HELM_KEY:
            reason = failure.reason
        else:
            created = (isinstance(step, Write) and not step.live) or (
                isinstance(step, WriteCrd) and not step.resource_version
            )
            verb = "Delete" if isinstance(step, Remove) else "Create" if created else "Update"
            reason = f"{step.key.partition(' ')[0]}{verb}Failed"
        self._warn(facts, reason, failure.message, step)

    def warn(self, facts: Facts, plan: Plan) -> None:
        """Says each warning once, for as long as it lasts."""
        warnings = plan.warnings | dict.fromkeys(plan.value_problems, "ValuesNeedAttention")
        for message in warnings.keys() - self._warned:
            self._warn(facts, warnings[message], message)
        self._warned = set(warnings)

    async def publish(self, report: Report | None = None) -> None:
        """Sends what is new. What the bus does not take is kept for the next call."""
        with suppress(BusError):
            link, sent_at = self._reported
            if report and (
                report != self.report
                or link is not self._bus.link
                or time.monotonic() - sent_at > _REPEAT_REPORT_SECONDS
            ):
                self._log_readiness(report)
                self.report, self._reported = report, (None, 0)
                await self._bus.store(subjects.report(self._cluster), self._cluster, report, self.causes.main.text)
                self._reported = self._bus.link, time.monotonic()
            while self._unsent:
                id_, entry, cause = self._unsent[0]
                await self._bus.store(subjects.history(self._cluster), self._cluster, entry, cause, id_)
                self._unsent.popleft()

    @property
    def behind(self) -> bool:
        return bool(self._unsent) or (self.report is not None and self._reported[0] is None)

    def _log_readiness(self, report: Report) -> None:
        now, before = report.readiness, self.report and self.report.readiness
        if now and not (before and before.reason == now.reason):
            log.info(f"{now.type} is {now.status}", reason=now.reason, detail=now.message)

    def _warn(self, facts: Facts, reason: str, message: str, step: Action | None = None) -> None:
        log.warning(message, reason=reason)
        entry = HistoryEntry(reason=reason, message=message, warning=True, object=getattr(step, "ref", None))
        # The same words get the same id, so a restart makes no second Event.
        self._record("", entry, facts, self.causes.main.text, step)

    def _record(self, id_: str, entry: HistoryEntry, facts: Facts, cause: str, step: Action | None) -> None:
        if isinstance(step, Amend) and step.ref.kind in (GATEWAY.kind, GATEWAY_CLASS.kind):
            subject = step.seen
        else:
            subject = next(iter(our_classes(facts, self._settings)), {})
        if subject:
            entry.regarding, entry.regarding_uid = Ref.of(subject), uid_of(subject)
        self._unsent.append((id_ or digest([self._cluster, entry.model_dump(mode="json")]), entry, cause))
