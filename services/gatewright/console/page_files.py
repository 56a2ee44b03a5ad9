"""Serves the files in page/."""

from importlib.resources import files

from fastapi import FastAPI, Response

from gatewright.console.responses import error_response

_FOLDER = files("gatewright.console") / "page"
_TYPES = {"html": "text/html", "css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}
ASSETS = {f"/assets/{file.name}": file.name for file in _FOLDER.iterdir() if file.name.endswith(("css", "js", "svg"))}


def file_response(name: str, status: int = 200) -> Response:
    return Response((_FOLDER / name).read_bytes(), status, media_type=_TYPES[name.rpartition(".")[2]])


def mount_page(app: FastAPI) -> None:
    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return file_response("index.html")

    @app.get("/assets/{name}", include_in_schema=False)
    async def asset(name: str) -> Response:
        return file_response(name) if f"/assets/{name}" in ASSETS else error_response(404, "there is no such file")
