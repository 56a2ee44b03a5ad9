"""Stands in for a kubelet's port-forward, behind the real API server: every pod's ports are this machine's."""

import asyncio
import contextlib

from aiohttp import web

from gatewright.sandbox.kubelet import NODE, kubelet, open_channels


class Kubelet:
    def __init__(self, cluster):
        self.cluster = cluster
        routes = [web.get("/portForward/{namespace}/{pod}", _forward)]
        self._server = kubelet(cluster, cluster.plane.folder / "certs", routes)

    def __enter__(self):
        self._server.__enter__()
        return self

    def __exit__(self, *ending):
        self._server.__exit__(*ending)

    def run_pod(self, namespace, name, port, labels, ready=True):
        self.cluster.make_namespace(namespace)
        metadata = {"name": "default", "namespace": namespace}
        self.cluster.apply({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
        container = {"name": "main", "image": "none", "ports": [{"name": "http", "containerPort": port}]}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata | {"name": name, "labels": labels}}
        self.cluster.create(pod | {"spec": {"nodeName": NODE, "containers": [container]}})
        status = {"phase": "Running", "conditions": [{"type": "Ready", "status": str(ready)}]}
        self.cluster.set_status("v1", "Pod", namespace, name, status)


async def _forward(request):
    port, socket = int(request.query["port"]), await open_channels(request)
    try:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
    except OSError:
        await socket.send_bytes(b"\x01error forwarding port: connection refused")
        return socket

    async def downstream():
        with contextlib.suppress(OSError):
            while data := await reader.read(1000):
                await socket.send_bytes(b"\x00" + data)
        await socket.close()

    pump = asyncio.create_task(downstream())
    async for message in socket:
        writer.write(message.data[1:])
    pump.cancel()
    writer.close()
    return socket
