"""HTTP to the console's pod through the API server's port-forward. No port is opened on this machine."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import NamedTuple

import h11
from aiohttp import ClientError, ClientWebSocketResponse, WSMsgType

from gatewright.kube.client import Kube
from gatewright.kube.errors import ApiError, Forbidden
from gatewright.model.errors import GatewrightError
from gatewright.model.objects import Json, condition_of, dig, is_deleting, name_of, namespace_of

CONSOLE_LABEL = "gatewright.dev/console=true"

_DATA, _ERROR = 0, 1  # the channels of a forwarded port
_SILENCE_SECONDS = 40


class ConsoleUnreachable(GatewrightError):
    pass


class Pod(NamedTuple):
    namespace: str
    name: str
    port: int

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"


async def find_console(kube: Kube, namespace: str, *, elsewhere_too: bool) -> Pod:
    """A ready pod if there is one, else any that runs: an unready console can still say what is wrong."""
    selector = {"labelSelector": CONSOLE_LABEL}
    pods: list[Json] = []
    refused = None
    for path in (f"/api/v1/namespaces/{namespace}/pods", *(["/api/v1/pods"] if elsewhere_too else [])):
        try:
            if pods := (await kube.read(path, params=selector)).get("items") or []:
                break
        except Forbidden as error:
            refused = refused or (error if "namespaces" in path else None)
    if not pods:
        raise refused or ConsoleUnreachable(
            f"found no Gatewright console (a pod labelled {CONSOLE_LABEL}) in namespace {namespace}",
            "Install Gatewright, name its namespace with --namespace, or set GATEWRIGHT_NATS_URL.",
        )
    if len(namespaces := sorted(set(map(namespace_of, pods)))) > 1:
        raise ConsoleUnreachable(f"there are consoles in {', '.join(namespaces)}", "Choose one with --namespace.")
    running = [pod for pod in pods if dig(pod, "status", "phase") == "Running" and _http_port(pod)]
    if not running:
        raise ConsoleUnreachable(
            f"the console's pod {name_of(pods[0])} is not running, or has no port named http",
            f"See `kubectl --namespace {namespaces[0]} describe pod {name_of(pods[0])}`.",
        )
    best = min(running, key=lambda pod: (is_deleting(pod), condition_of(pod, "Ready").get("status") != "True"))
    return Pod(namespace_of(best), name_of(best), _http_port(best))


def _http_port(pod: Json) -> int:
    ports = (port for container in pod["spec"]["containers"] for port in container.get("ports", []))
    return next((int(port["containerPort"]) for port in ports if port.get("name") == "http"), 0)


@asynccontextmanager
async def get(kube: Kube, pod: Pod, target: str) -> AsyncIterator[tuple[int, AsyncIterator[bytes]]]:
    """The status, and the body as it arrives."""
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/portforward?ports={pod.port}"
    try:
        socket = await kube.transport.websocket(path, "v4.channel.k8s.io")
    except ApiError as error:
        remedy = (
            f"You need `get` and `create` on pods/portforward in namespace {pod.namespace}."
            if isinstance(error, Forbidden)
            else "Check the pod and its node, or set GATEWRIGHT_NATS_URL."
        )
        raise ConsoleUnreachable(f"cannot forward a port to pod {pod} (HTTP {error.status})", remedy) from None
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
        raise ConsoleUnreachable(cause, "Check that the pod is healthy, and try again.") from None
