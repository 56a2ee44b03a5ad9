"""Puts messages in CloudEvents envelopes, and takes them out."""

import re
import secrets
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from itertools import count
from typing import Any

import orjson
from pydantic import BaseModel, ValidationError

from gatewright.bus.errors import Garbage, TooLarge
from gatewright.bus.subjects import MAX_MESSAGE_BYTES
from gatewright.model.messages.events import SCHEMA_VERSION, Envelope, M

_PROCESS = secrets.token_hex(6)
_numbers = count(1)


def new_id() -> str:
    return f"{_PROCESS}-{next(_numbers)}"


def is_earlier(id_: str, than: str) -> bool:
    """Whether one process made both ids, and in that order."""
    (sender, _, number), (other_sender, _, other_number) = id_.partition("-"), than.partition("-")
    return sender == other_sender and (len(number), number) < (len(other_number), other_number)


@cache
def event_type(model: type[BaseModel]) -> str:
    return "dev.gatewright." + re.sub(r"(?<!^)(?=[A-Z])", "-", model.__name__).lower()


def encode(message: BaseModel, *, source: str, cluster: str, cause: str, traceparent: str = "", id_: str = "") -> bytes:
    body = orjson.dumps(
        {
            "specversion": "1.0",
            "id": id_ or new_id(),
            "source": source,
            "type": event_type(type(message)),
            "time": datetime.now(UTC),
            "cluster": cluster,
            "schemaversion": SCHEMA_VERSION,
            "cause": cause,
            **({"traceparent": traceparent} if traceparent else {}),
            "data": orjson.Fragment(message.model_dump_json(by_alias=True)),
        }
    )
    if len(body) > MAX_MESSAGE_BYTES:
        raise TooLarge(f"a message of {len(body)} bytes is over the bus's limit of {MAX_MESSAGE_BYTES}")
    return body


def decode(body: bytes, model: type[M]) -> Envelope[M]:
    """Raises `Garbage`, whose text never quotes the message."""
    try:
        envelope: Envelope[M] = _envelope(model).model_validate_json(body)
    except ValidationError as error:
        with suppress(ValidationError):  # a newer schema may have any shape
            _check_version(_Versioned.model_validate_json(body).schemaversion)
        first = error.errors()[0]
        where = ".".join(map(str, first["loc"]))[:100]
        raise Garbage(f"not a {model.__name__} message ({first['type']} {where})".replace(" )", ")")) from None
    _check_version(envelope.schemaversion)
    if envelope.type != event_type(model):
        raise Garbage(f"not a {model.__name__} message (another type)")
    return envelope


class _Versioned(BaseModel):
    schemaversion: int


def _check_version(version: int) -> None:
    if version > SCHEMA_VERSION:
        raise Garbage(f"schema version {version} is newer than this release's", "Finish the upgrade.")


@cache
def _envelope(model: type[BaseModel]) -> Any:
    return Envelope[model]  # type: ignore[valid-type]
