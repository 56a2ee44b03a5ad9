"""HTTP to a pod through the API server's port-forward. No port is opened on this machine.

kubernetes-asyncio opens the socket, and has nothing that speaks through it.
"""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import h11
from aiohttp import ClientError, ClientWebSocketResponse, WSMsgType

from gatewright.kube.client import Kube
from gatewright.kube.errors import ApiError, Forbidden, KubeError

_DATA, _ERROR = 0, 1  # the channels of a forwarded port
_SILENCE_SECONDS = 40


class ForwardFailed(KubeError):
    pass


class Pod(NamedTuple):
    namespace: str
    name: str
    port: int

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


@asynccontextmanager
async def get(kube: Kube, pod: Pod, target: str) -> AsyncIterator[tuple[int, AsyncIterator[bytes]]]:
    """The status, and the body as it arrives."""
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/portforward?ports={pod.port}"
    try:
        socket = await kube.transport.websocket(path)
    except ApiError as error:
        remedy = (
            f"You need `get` and `create` on pods/portforward in namespace {pod.namespace}."
            if isinstance(error, Forbidden)
            else "Check the pod and its node."
        )
        raise ForwardFailed(f"cannot forward a port to pod {pod} (HTTP {error.status})", remedy) from None
    async with socket, aclosing(_exchange(socket, pod, target)) as events:
        head = await anext(events)
        assert isinstance(head, h11.Response)
        yield head.status_code, (bytes(event.data) async for event in events if isinstance(event, h11.Data))


async def _exchange(socket: ClientWebSocketResponse, pod: Pod, target: str) -> AsyncGenerator[object, None]:
    http = h11.Connection(h11.CLIENT)
    request = http.send(h11.Request(method="GET", target=target, headers=[("Host", "localhost")]))
    opened: set[int] = set()
    try:
        await socket.send_bytes(bytes([_DATA]) + request + http.send(h11.EndOfMessage()))
        while not isinstance(event := http.next_event(), h11.EndOfMessage):
            if event is not h11.NEED_DATA:
                if not isinstance(event, h11.InformationalResponse):
                    yield event
                continue
            async with asyncio.timeout(_SILENCE_SECONDS):
                message = await socket.receive()
            if message.type is not WSMsgType.BINARY:
                raise ConnectionError("the connection closed")
            if not message.data:
                continue
            # Each channel opens with two bytes that repeat the port's number.
            channel = message.data[0]
            payload = message.data[1 if channel in opened else 3 :]
            opened.add(channel)
            if payload and channel == _ERROR:
                raise ConnectionError(payload[:500].decode(errors="replace"))
            if payload:
                http.receive_data(payload)
    except (OSError, ClientError, h11.ProtocolError) as error:
        cause = f"lost the port-forward to pod {pod}: {str(error) or 'no answer in time'}"
        raise ForwardFailed(cause, "Check that the pod is healthy, and try again.") from None
