"""What the parts of OLM mode have to say, before it is weighed into one condition."""

from enum import Enum, auto
from typing import NamedTuple

from gatewright.installer.outcome import NOTHING, Outcome
from gatewright.model.objects import Json, text_at
from gatewright.model.privacy.redact import redact

_QUOTE_LIMIT = 1500  # leaves room in the condition for the remedy


class Weight(Enum):
    BLOCKER = auto()  # someone must act, even if istiod is available
    STAGE = auto()  # work goes on by itself, and an available istiod stays ready
    WARNING = auto()  # worth knowing, and holds nothing up
    NONE = auto()  # nothing to say


class Finding(NamedTuple):
    weight: Weight
    reason: str
    message: str
    work: Outcome = NOTHING  # what we do about it


def blocker(reason: str, message: str) -> Finding:
    return Finding(Weight.BLOCKER, reason, message)


def stage(reason: str, message: str, work: Outcome = NOTHING) -> Finding:
    return Finding(Weight.STAGE, reason, message, work)


def warning(reason: str, message: str) -> Finding:
    return Finding(Weight.WARNING, reason, message)


def quote(status: Json | None) -> str:
    """Another controller's reason and message, to be set into a sentence."""
    text = ": ".join(filter(None, (text_at(status, "reason"), text_at(status, "message").strip().rstrip("."))))
    text = redact(text)
    return (text[:_QUOTE_LIMIT] + "..." if len(text) > _QUOTE_LIMIT else text) or "no cause given"
