"""The annotation by which a Gatewright says that it serves a cluster."""

from contextlib import suppress
from typing import Any

from pydantic import BaseModel, ConfigDict

from gatewright.model.names import CLAIM_ANNOTATION, IDENTITY, Names
from gatewright.model.objects import Json, annotations_of


class Claim(BaseModel):
    model_config = ConfigDict(frozen=True)

    namespace: str
    management: str = ""  # the id of the cluster that it runs on, unless that is this one
    bus: str
    names: dict[str, Any] = {}  # those of its identity that are not the defaults
    asked_by: str = ""  # the bus of a newcomer
    refused: str = ""


def claim_on(gateway_class: Json) -> Claim | None:
    with suppress(ValueError):
        text = annotations_of(gateway_class).get(CLAIM_ANNOTATION)
        return Claim.model_validate_json(text) if text else None
    return None


def claimed_names(names: Names) -> dict[str, Any]:
    return names.model_dump(include={*IDENTITY, "has_no_revision"}, exclude_defaults=True)
