"""The HTTP API. Every route only reads."""

import warnings
from collections.abc import AsyncIterator
from contextlib import aclosing
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Depends, FastAPI, Header, Path, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPBearer

from gatewright.console.auth import Auth
from gatewright.console.history import HistoryQuery
from gatewright.console.responses import encoded, error_response, json_response
from gatewright.console.shapes import (
    ClusterDetail,
    ClusterSnapshot,
    ErrorBody,
    Fleet,
    FleetList,
    HistoryPage,
    UnknownCluster,
)
from gatewright.console.views import Views
from gatewright.health.why.target import BadTarget
from gatewright.model.errors import GatewrightError
from gatewright.model.messages.endpoints import EndpointPage, EndpointQuery
from gatewright.model.messages.health import Explanation, GatewayPage, GatewayQuery, WhyQuery
from gatewright.model.messages.schema_file import SchemaChunk, SchemaKeepsChanging, SchemaRequest, read_whole

MAX_STREAMS = 64

Name = Annotated[str, Path(max_length=253, description="The cluster's name.")]

_ERRORS: dict[int | str, dict[str, Any]] = {
    "4XX": {"model": ErrorBody, "description": "A bad parameter (400), token (401), right (403) or cluster (404)."},
    503: {"model": ErrorBody, "description": "NATS, or the service that has the answer, is away."},
}
# Only for the OpenAPI document; the middleware does the checking.
_TOKEN = HTTPBearer(auto_error=False, description="A Kubernetes token. Not needed on loopback.")


def mount_api(app: FastAPI, views: Views, auth: Auth) -> None:
    # FastAPI sets this off, harmlessly, when it describes a query model that has aliases.
    warnings.filterwarnings("ignore", "The 'alias' attribute with value")
    api = APIRouter(prefix="/api/v1", responses=_ERRORS, dependencies=[Depends(_TOKEN)])
    streams: set[object] = set()

    @api.get("/clusters", response_model=Fleet, summary="Every cluster, and the health of the services")
    async def clusters() -> Response:
        return json_response(await views.fleet())

    @api.get("/fleets", response_model=FleetList, summary="Every Fleet, with its waves")
    async def fleets() -> Response:
        return json_response(await views.fleets())

    @api.get("/clusters/{name}", response_model=ClusterDetail, summary="One cluster, with its objects and watches")
    async def cluster(name: Name) -> Response:
        return json_response(await views.cluster(name))

    @api.get("/clusters/{name}/history", response_model=HistoryPage, summary="What the installer did, and why")
    async def history(name: Name, query: Annotated[HistoryQuery, Query()]) -> Response:
        return json_response(await views.history(name, query))

    @api.get("/clusters/{name}/endpoints", response_model=EndpointPage, summary="The host names that it exposes")
    async def endpoints(name: Name, query: Annotated[EndpointQuery, Query()]) -> Response:
        return json_response(await views.endpoints(name, query))

    @api.get("/clusters/{name}/gateways", response_model=GatewayPage, summary="Its Gateways, and how each is")
    async def gateways(name: Name, query: Annotated[GatewayQuery, Query()]) -> Response:
        return json_response(await views.gateways(name, query))

    @api.get("/clusters/{name}/why", response_model=Explanation, summary="Why a host does or does not work")
    async def why(name: Name, query: Annotated[WhyQuery, Query()]) -> Response:
        return json_response(await views.why(name, query))

    @api.get("/clusters/{name}/snapshot", response_model=ClusterSnapshot, summary="What the watchers last saw")
    async def snapshot(name: Name) -> Response:
        return json_response(await views.snapshot(name))

    @api.get("/clusters/{name}/schema", summary="Its API schema file", responses={304: {"description": "Unchanged."}})
    async def schema(name: Name, if_none_match: Annotated[str, Header()] = "") -> Response:
        if if_none_match:
            head = await views.schema(name, SchemaRequest(length=0))
            if head.etag and {head.etag, "*"} & {tag.strip().removeprefix("W/") for tag in if_none_match.split(",")}:
                return Response(status_code=304, headers=_schema_headers(head))
        try:
            head, content = await read_whole(partial(views.schema, name))
        except SchemaKeepsChanging as error:
            return error_response(503, str(error), "Try again.")
        if not head.etag:
            return error_response(503, head.error or f"the schema of cluster {name} is not built yet", "Try again.")
        return Response(content, media_type="application/json", headers=_schema_headers(head))

    @api.get(
        "/events",
        summary="Server-sent events: fleet, fleets, problem and ping; with a cluster also cluster and history",
        response_class=Response,
        responses={200: {"content": {"text/event-stream": {}}}},
    )
    async def events(request: Request, cluster: Annotated[str, Query(max_length=253)] = "") -> Response:
        async def frames() -> AsyncIterator[bytes]:
            streams.add(request)
            try:
                async with aclosing(views.updates(cluster)) as updates:
                    async for event, body in updates:
                        if await auth.refusal(request):  # a token can be revoked while its stream is open
                            return
                        yield b"event: %s\ndata: %s\n\n" % (event.encode(), encoded(body))
            finally:
                streams.remove(request)

        if len(streams) >= MAX_STREAMS:
            return error_response(503, f"the console already serves {MAX_STREAMS} live pages", "Close one.")
        return StreamingResponse(frames(), media_type="text/event-stream", headers={"X-Accel-Buffering": "no"})

    app.include_router(api)
    app.exception_handler(GatewrightError)(_failed)
    app.exception_handler(RequestValidationError)(_invalid)


def _schema_headers(head: SchemaChunk) -> dict[str, str]:
    return {"ETag": head.etag, "Cache-Control": "private, no-cache", "X-Stale-Groups": str(len(head.stale_groups))}


async def _failed(_: Request, error: GatewrightError) -> Response:
    status = 404 if isinstance(error, UnknownCluster) else 400 if isinstance(error, BadTarget) else 503
    return error_response(status, error.cause, error.remedy)


async def _invalid(_: Request, error: RequestValidationError) -> Response:
    problems = (f"{e['loc'][1]}: {e['msg'].removeprefix('Value error, ')}" for e in error.errors()[:5])
    return error_response(400, "; ".join(problems))
