"""Notices that another writer keeps undoing the same write of ours, at whatever pace."""

import time
from itertools import islice
from typing import NamedTuple

from gatewright.installer.drift import culprit
from gatewright.installer.ensure import OUR_MANAGERS, field_names
from gatewright.installer.steps import Deploy, Patch, Remove, Step, Uninstall, Write
from gatewright.model.formats.pointers import parse_pointer, value_at
from gatewright.model.objects import digest, merge

_FREE_REPAIRS = 4
_FORGET_SECONDS = 3600
_LONGEST_PAUSE_SECONDS = 300
_WHOLE = ""  # This takes the place of a field's pointer when the step is about the whole object.


class Fight(NamedTuple):
    message: str
    pause: float
    is_new: bool
    is_deletion: bool


class _Repairs(NamedTuple):
    wanted: str  # a digest
    times: int
    last_at: float
    seen: object = None  # what a patch was made from


class Fights:
    def __init__(self) -> None:
        self._repairs: dict[str, dict[str, _Repairs]] = {}  # by step key and field, the least recent first

    def about(self, step: Step, writer: str) -> Fight | None:
        counted = self._counted(step)
        times, last_at = max(((each.times, each.last_at) for each in counted.values()), default=(0, 0.0))
        if times < _FREE_REPAIRS:
            return None
        if isinstance(step, Write) and step.live is None:
            # A missing object does more harm than frequent writes, so it is still created again once a second.
            message = f"Something keeps deleting {step.key}. The API server's audit log says what."
            return Fight(message, last_at + 1 - time.monotonic(), times == _FREE_REPAIRS, True)
        if isinstance(step, Write) and step.live:
            fields = tuple(at for at, each in counted.items() if each.times >= _FREE_REPAIRS)
            what = f"{culprit(step.live, fields, OUR_MANAGERS) or 'something'} changes {field_names(fields, step.body)}"
        else:
            what = f"the last was {writer or 'not named'}"
        message = (
            f"Cannot write {step.key}: another writer keeps undoing it ({what}), so repairs are slowed. "
            "Stop that writer, or list the field in ignoreDrift."
        )
        return Fight(
            message, min(2 ** min(times - _FREE_REPAIRS, 20), _LONGEST_PAUSE_SECONDS), times == _FREE_REPAIRS, False
        )

    def note(self, step: Step) -> None:
        now, counted, known = time.monotonic(), self._counted(step), self._repairs.pop(step.key, {})
        for at, wanted in _wanted(step).items():
            seen, before = getattr(step, "seen", None), counted.get(at, _Repairs(wanted, 0, now))
            # A patch that is sent again because its watch is behind was not undone.
            known[at] = _Repairs(wanted, before.times + (seen is None or seen is not before.seen), now, seen)
        if known and not isinstance(step, Remove | Uninstall):
            self._repairs[step.key] = known
        for key, oldest in list(islice(self._repairs.items(), 1)):
            if all(each.last_at < now - _FORGET_SECONDS for each in oldest.values()):
                del self._repairs[key]

    def _counted(self, step: Step) -> dict[str, _Repairs]:
        """The earlier writes of the very same values."""
        known, since = self._repairs.get(step.key), time.monotonic() - _FORGET_SECONDS
        found = ((at, known.get(at), wanted) for at, wanted in _wanted(step).items()) if known else ()
        return {at: each for at, each, wanted in found if each and each.wanted == wanted and each.last_at > since}


def _wanted(step: Step) -> dict[str, str]:
    match step:
        case Write(live=None):
            return {_WHOLE: digest(step.body)}
        case Write():
            return {at: digest(value_at(step.body, parse_pointer(at))) for at in step.fields}
        case Patch():
            return {_WHOLE: digest(merge(step.changes, {"metadata": {"resourceVersion": None}}))}
        case Deploy():
            return {_WHOLE: digest([step.version, step.values])}
    return {}
