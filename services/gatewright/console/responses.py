"""JSON answers, without passwords."""

from typing import Any

import orjson
from fastapi import Response
from pydantic import BaseModel

from gatewright.console.shapes import ErrorBody
from gatewright.model.privacy.redact import redact_tree


def encoded(body: BaseModel | None) -> bytes:
    data: Any = body.model_dump(mode="json") if body else {}
    text = orjson.dumps(data)
    return orjson.dumps(redact_tree(data)) if b"@" in text or b"?" in text else text


def json_response(body: BaseModel, status: int = 200) -> Response:
    return Response(encoded(body), status, media_type="application/json")


def error_response(status: int, error: str, remedy: str = "") -> Response:
    return json_response(ErrorBody(error=error, remedy=remedy), status)
