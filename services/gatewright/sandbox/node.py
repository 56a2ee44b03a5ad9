"""Plays a node: the real controllers make the pods, and this gives them a status and answers for their programs."""

import asyncio

import orjson
from aiohttp import web

from gatewright.model.names import Names
from gatewright.model.objects import dig, is_deleting, name_of
from gatewright.sandbox.api import Api, Object, ref
from gatewright.sandbox.kubelet import NODE, open_channels
from gatewright.sandbox.pods import PlayedPods

CONTROLLERS = ("deployment", "replicaset")


class PlayedNode:
    def __init__(self, api: Api, names: Names) -> None:
        self._api, self._names, self._pods = api, names, PlayedPods(api, names)

    def play(self) -> None:
        """Starts the new pods, ends the deleted ones, and keeps istiod's Lease."""
        api = self._api
        for pod in api.list("v1", "Pod"):
            path = api.path(*ref(pod))
            if is_deleting(pod):
                api.request("DELETE", f"{path}?gracePeriodSeconds=0")
            elif not pod["spec"].get("nodeName"):
                binding = {"metadata": {"name": name_of(pod)}, "target": {"name": NODE}}
                api.request("POST", f"{path}/binding", {"apiVersion": "v1", "kind": "Binding"} | binding)
                api.set_status(*ref(pod), self._pods.status(pod))
        lease = self._pods.lease()
        if lease["spec"]["holderIdentity"] != dig(api.get(*ref(lease)), "spec", "holderIdentity", default=""):
            api.apply(lease)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/portForward/{namespace}/{pod}", self._forward),
            web.get("/containerLogs/{namespace}/{pod}/{container}", self._log),
        ]

    def _pod(self, request: web.Request) -> Object | None:
        return self._api.get("v1", "Pod", request.match_info["namespace"], request.match_info["pod"])

    async def _log(self, request: web.Request) -> web.Response:
        pod = await asyncio.to_thread(self._pod, request)
        return web.Response(text=await asyncio.to_thread(self._pods.log, pod) if pod else "")

    async def _forward(self, request: web.Request) -> web.WebSocketResponse:
        socket = await open_channels(request)
        words = ((await socket.receive()).data or b"")[1:].split()
        pod = await asyncio.to_thread(self._pod, request)
        answer = await asyncio.to_thread(self._pods.answer, pod, words[1].decode()) if pod and words[1:] else None
        if answer is None:
            await socket.send_bytes(b"\x01error forwarding port: connection refused")
        else:
            body = orjson.dumps(answer)
            await socket.send_bytes(b"\x00HTTP/1.1 200 OK\r\ncontent-length: %d\r\n\r\n%s" % (len(body), body))
        await socket.receive()
        return socket
