"""Conditions as the installer reports them, and their merge into a stored list."""

from collections.abc import Collection
from typing import Literal

from pydantic import BaseModel, ConfigDict, field_validator

from gatewright.model.objects import Json
from gatewright.model.privacy.redact import redact

INSTALLED = "ControllerInstalled"
CRDS_READY = "CRDsReady"
READY = "ControllerReady"
OVERRIDES_APPLIED = "OverridesApplied"
DEFAULTS_APPLIED = "DefaultsApplied"
GATEWAYS_READY = "GatewaysReady"  # on the Installation
DELETING = "Deleting"  # on a class or an Installation that waits for its Gateways
CLASS_CONDITIONS = (INSTALLED, CRDS_READY, READY, OVERRIDES_APPLIED, DEFAULTS_APPLIED, DELETING)

OTHER_CONTROLLER = "OtherController"  # the reason why nothing is written to a cluster

# The reasons for not being ready that pass by themselves.
UNDER_WAY = frozenset(
    {"Installing", "Upgrading", "Uninstalling", "RollingOut", "IstiodUnavailable", "Migrating", "RollingBack"}
    | {"Subscribing", "WaitingForInstallPlan", "InstallPlanRunning", "OperatorInstalling", "WaitingForIstioCRD"}
    | {"IstioNotReady", "Rehearsing", "Pausing", "UpgradingIstiod", "MovingGateways"}
)

MESSAGE_LIMIT = 4096


def safe_message(text: str) -> str:
    text = redact(text)
    return text if len(text) <= MESSAGE_LIMIT else text[: MESSAGE_LIMIT - 3] + "..."


class Condition(BaseModel):
    model_config = ConfigDict(frozen=True)

    type: str
    status: Literal["True", "False", "Unknown"]
    reason: str
    message: str = ""

    @field_validator("message")
    @classmethod
    def _safe(cls, message: str) -> str:
        return safe_message(message)


def condition(type_: str, holds: bool | None, reason: str, message: str = "") -> Condition:
    return Condition(
        type=type_, status="Unknown" if holds is None else "True" if holds else "False", reason=reason, message=message
    )


def merge_conditions(
    stored: list[Json], wanted: Collection[Condition], *, generation: int, now: str, dropped: Collection[str] = ()
) -> list[Json]:
    """Other writers' entries keep their place and content. A transition time moves only with the status."""
    going = set(dropped) - {new.type for new in wanted}
    merged = {entry.get("type"): entry for entry in stored if entry.get("type") not in going}
    for new in wanted:
        old = merged.get(new.type, {})
        since = old.get("lastTransitionTime", now) if old.get("status") == new.status else now
        merged[new.type] = new.model_dump() | {"observedGeneration": generation, "lastTransitionTime": since}
    return list(merged.values())
