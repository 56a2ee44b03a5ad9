"""The Kubernetes verbs. Objects are plain dicts and are addressed by `Ref`."""

import copy
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any, Literal, NamedTuple, Self
from urllib.parse import quote

import orjson

from gatewright.kube.errors import ApiError, NotFound, api_error
from gatewright.kube.transport import AccessSource, Transport
from gatewright.model.formats.depth import cut_json
from gatewright.model.objects import Json, Ref, dig
from gatewright.model.registry.kinds import KINDS

REQUEST_SECONDS = 30

_JSON = "application/json"
_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
_DRY_RUNS = {
    "create": ("POST", _JSON),
    "apply": ("PATCH", "application/apply-patch+yaml"),
    "patch": ("PATCH", "application/strategic-merge-patch+json"),
}


class Resource(NamedTuple):
    plural: str
    namespaced: bool


_DECLARED = {(kind.group, kind.kind): Resource(kind.plural, kind.namespaced) for kind in KINDS}
_DECLARED["", "Event"] = Resource("events", True)


class Kube:
    """One cluster, as one field manager. Usable as an async context manager."""

    def __init__(self, source: AccessSource, manager: str) -> None:
        self.manager = manager
        self.transport = Transport(source, manager)
        self._discovered: dict[tuple[str, str], Resource] = {}
        self._before_write: Callable[[], None] | None = None
        self._on_warning: Callable[[str], None] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.transport.close()

    def fenced(self, before_write: Callable[[], None], on_warning: Callable[[str], None] | None = None) -> Self:
        """The same client, calling a check before each attempt to write. The check raises to forbid it."""
        fenced = copy.copy(self)
        fenced._before_write, fenced._on_warning = before_write, on_warning
        return fenced

    async def raw(self, path: str, *, accept: str = _JSON, params: Mapping[str, str] | None = None) -> bytes:
        async with self.transport.open(
            "GET", path, params=params, headers={"Accept": accept}, seconds=REQUEST_SECONDS
        ) as response:
            return await response.read()

    async def read(self, path: str, *, accept: str = _JSON, params: Mapping[str, str] | None = None) -> Json:
        return _decode(await self.raw(path, accept=accept, params=params))

    async def send(
        self, method: str, path: str, body: Any, *, content_type: str = _JSON, params: Mapping[str, str] | None = None
    ) -> Json:
        async with self.transport.open(
            method,
            path,
            params=params,
            headers={"Accept": _JSON, "Content-Type": content_type},
            body=body,
            seconds=REQUEST_SECONDS,
            before_attempt=self._before_write,
        ) as response:
            if self._on_warning:
                for warning in response.headers.getall("Warning", ()):
                    self._on_warning(warning.partition(" - ")[2].strip('"').replace('\\"', '"'))
            return _decode(await response.read())

    async def resource(self, ref: Ref) -> Resource:
        """From the registry, else from discovery. Raises `NotFound` for a kind that is not served."""
        key = (ref.group, ref.kind)
        if key not in _DECLARED and key not in self._discovered:
            for entry in (await self.read(_root(ref))).get("resources", []):
                if "/" not in entry["name"]:
                    self._discovered[ref.group, entry["kind"]] = Resource(entry["name"], entry["namespaced"])
        found = _DECLARED.get(key) or self._discovered.get(key)
        if found is None:
            raise NotFound(404, f"the cluster does not serve {ref.kind} in {ref.api_version}")
        return found

    async def serves(self, api_version: str, plural: str) -> bool:
        """By discovery, which needs no rights. A denied request does not say whether its kind exists."""
        try:
            resources = (await self.read(_root(Ref(api_version, "", "", "")))).get("resources", [])
        except NotFound:
            return False
        return any(resource["name"] == plural for resource in resources)

    async def path(self, ref: Ref, subresource: str = "") -> str:
        """With an empty name, the collection's path."""
        resource = await self.resource(ref)
        place = ("namespaces", ref.namespace) if resource.namespaced and ref.namespace else ()
        steps = filter(None, (*place, resource.plural, ref.name, subresource))
        return "/".join((_root(ref), *(quote(step, safe="") for step in steps)))

    async def get(self, ref: Ref, *, metadata_only: bool = False) -> Json | None:
        """None when the object, or its whole kind, is absent."""
        try:
            obj = await self.read(await self.path(ref), accept=_METADATA.format("") if metadata_only else _JSON)
        except NotFound:
            return None
        return obj | {"apiVersion": ref.api_version, "kind": ref.kind}

    async def pages(
        self, of: Ref, *, labels: str = "", fields: str = "", metadata_only: bool = False, page_size: int = 250
    ) -> AsyncIterator[tuple[list[Json], str]]:
        """A list, page by page, each with the list's resourceVersion. A name in `of` narrows it to that object."""
        path = await self.path(of._replace(name=""))
        params = _selectors(of, labels, fields) | {"limit": str(page_size)}
        while True:
            page = await self.read(path, accept=_METADATA.format("List") if metadata_only else _JSON, params=params)
            items = page.get("items") or []
            for item in items:
                item["apiVersion"], item["kind"] = of.api_version, of.kind
            yield items, page["metadata"].get("resourceVersion", "")
            params["continue"] = page["metadata"].get("continue", "")
            if not params["continue"]:
                return

    async def list_all(self, of: Ref, *, labels: str = "", metadata_only: bool = False) -> list[Json]:
        """Empty when the kind is absent."""
        try:
            return [o async for page, _ in self.pages(of, labels=labels, metadata_only=metadata_only) for o in page]
        except NotFound:
            return []

    @asynccontextmanager
    async def watch(
        self,
        of: Ref,
        *,
        since: str,
        seconds: int,
        silence: float,
        labels: str = "",
        fields: str = "",
        metadata_only: bool = False,
    ) -> AsyncIterator[AsyncIterator[tuple[str, Json]]]:
        """Event types and objects, bookmarks included, until the server ends the watch after `seconds`."""
        params = {"watch": "1", "resourceVersion": since, "allowWatchBookmarks": "1", "timeoutSeconds": str(seconds)}
        async with self.transport.open(
            "GET",
            await self.path(of._replace(name="")),
            params=params | _selectors(of, labels, fields),
            headers={"Accept": _METADATA.format("") if metadata_only else _JSON},
            seconds=seconds + silence,
            silence=silence,
        ) as response:
            yield _events(response.content.iter_any())

    async def create(self, obj: Json, *, manager: str = "") -> Json:
        path = await self.path(Ref.of(obj)._replace(name=""))
        return await self.send("POST", path, obj, params={"fieldManager": manager or self.manager})

    async def replace(self, obj: Json, *, subresource: str = "", manager: str = "") -> Json:
        """The body's resourceVersion is the precondition."""
        path = await self.path(Ref.of(obj), subresource)
        return await self.send("PUT", path, obj, params={"fieldManager": manager or self.manager})

    async def apply(self, obj: Json, *, manager: str = "") -> Json:
        """Server-side apply, forcing our fields. It creates a missing object unless the body has a uid."""
        # An apply refuses unknown fields anyway. Validation would parse it once more, for keys that are given twice.
        params = {"fieldManager": manager or self.manager, "force": "true", "fieldValidation": "Ignore"}
        path = await self.path(Ref.of(obj))
        return await self.send("PATCH", path, obj, content_type="application/apply-patch+yaml", params=params)

    async def patch(self, ref: Ref, changes: Json, *, subresource: str = "") -> Json:
        """A merge patch. A uid or resourceVersion in its metadata is a precondition."""
        path, params = await self.path(ref, subresource), {"fieldManager": self.manager}
        return await self.send("PATCH", path, changes, content_type="application/merge-patch+json", params=params)

    async def dry_run(self, verb: Literal["create", "apply", "patch"], ref: Ref, body: Json, manager: str = "") -> None:
        """Raises what the write would, and for an unknown field too. `patch` is a strategic merge."""
        method, content_type = _DRY_RUNS[verb]
        params = {"dryRun": "All", "fieldValidation": "Strict", "fieldManager": manager or self.manager}
        path = await self.path(ref._replace(name="") if verb == "create" else ref)
        forced = {"force": "true"} if verb == "apply" else {}
        await self.fenced(lambda: None).send(method, path, body, content_type=content_type, params=params | forced)

    async def delete(self, ref: Ref, *, uid: str, resource_version: str = "") -> None:
        """Deletes that very object. One that is gone already counts as deleted."""
        preconditions = {"uid": uid} | ({"resourceVersion": resource_version} if resource_version else {})
        try:
            body = {"preconditions": preconditions, "propagationPolicy": "Background"}
            await self.send("DELETE", await self.path(ref), body)
        except NotFound:
            return


def _root(ref: Ref) -> str:
    return f"/apis/{quote(ref.api_version)}" if ref.group else f"/api/{quote(ref.api_version)}"


def _selectors(of: Ref, labels: str, fields: str) -> dict[str, str]:
    selectors = {"labelSelector": labels, "fieldSelector": f"metadata.name={of.name}" if of.name else fields}
    return {key: value for key, value in selectors.items() if value}


def _decode(body: bytes | bytearray) -> Json:
    decoded = None
    try:
        decoded = orjson.loads(body)
    except orjson.JSONDecodeError:
        with suppress(orjson.JSONDecodeError):  # one object past orjson's depth must not hide a whole list
            decoded = orjson.loads(cut_json(bytes(body)))
    if not isinstance(decoded, dict):
        raise ApiError(502, "the API server's answer is not a JSON object", "Check the kubeconfig's server address.")
    return decoded


async def _events(chunks: AsyncIterator[bytes]) -> AsyncIterator[tuple[str, Json]]:
    # aiohttp's own line reader has a size limit that a legal object can pass.
    unfinished = bytearray()
    async for chunk in chunks:
        unfinished += chunk
        if b"\n" not in chunk:
            continue
        *lines, unfinished = unfinished.split(b"\n")
        for line in filter(None, lines):
            event = _decode(line)
            if event.get("type") == "ERROR":
                raise api_error(dig(event, "object", "code", default=500), dig(event, "object", "message", default=""))
            yield event["type"], event["object"]
