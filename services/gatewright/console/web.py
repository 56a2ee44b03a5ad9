"""The page's files, and the door that every request passes."""

from importlib.resources import files
from typing import Any

import orjson
from fastapi import FastAPI, Response
from pydantic import BaseModel
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gatewright.console.guard import Guard
from gatewright.console.shapes import ErrorBody
from gatewright.model.redact import redact_tree

_FOLDER = files("gatewright.console") / "page"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
_ASSETS = {f"/assets/{file.name}": file.name for file in _FOLDER.iterdir() if file.name.endswith(("css", "js", "svg"))}
# The page's files hold no data, and must load before the user can give a token.
_OPEN = frozenset({"/healthz", "/readyz", "/metrics", *_ASSETS})
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def encoded(body: BaseModel | None) -> bytes:
    data: Any = body.model_dump(mode="json") if body else {}
    text = orjson.dumps(data)
    return orjson.dumps(redact_tree(data)) if b"@" in text else text


def json_response(body: BaseModel, status: int = 200) -> Response:
    return Response(encoded(body), status, media_type="application/json")


def error_response(status: int, error: str, remedy: str = "") -> Response:
    return json_response(ErrorBody(error=error, remedy=remedy), status)


def _file(name: str, status: int = 200) -> Response:
    return Response((_FOLDER / name).read_bytes(), status, media_type=_TYPES[name.rpartition(".")[2]])


class Door:
    """Whatever is not listed as open is guarded, so a new route cannot be forgotten."""

    def __init__(self, app: ASGIApp, guard: Guard) -> None:
        self._app, self._guard = app, guard

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
            await send(message)

        answer = self._app
        if scope["path"] not in _OPEN and (refusal := await self._guard.refusal(HTTPConnection(scope))):
            # A browser shows the page all the same, and the page asks for the token.
            answer = response = (
                _file("index.html", refusal.status) if scope["path"] == "/" else error_response(*refusal)
            )
            if refusal.status == 401:
                response.headers["WWW-Authenticate"] = 'Bearer realm="gatewright"'
        await answer(scope, receive, send_with_headers)


def mount_page(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return _file("index.html")

    @app.get("/assets/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        return _file(name) if f"/assets/{name}" in _ASSETS else error_response(404, "there is no such file")
