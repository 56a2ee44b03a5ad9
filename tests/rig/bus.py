"""NATS as a test sees it: one server or a cluster of three, their faults, and what their streams hold."""

import asyncio
import base64
import shutil
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import nats
import orjson

from gatewright.sandbox.loopback import fetch
from gatewright.sandbox.nats_server import NatsServer
from gatewright.sandbox.ports import free_port
from tests.rig.launcher import launcher
from tests.rig.waiting import wait_for


class Message(NamedTuple):
    stream: str
    sequence: int
    subject: str
    headers: dict
    data: bytes

    def json(self):
        return orjson.loads(self.data)


class Bus:
    """Starts at once. The fault methods act on every node, or on the one with the given index."""

    def __init__(self, folder, size=1):
        routes = [f"nats://127.0.0.1:{free_port()}" for _ in range(size)]
        clustered = ["--cluster_name", "test", "--routes", ",".join(routes), "--cluster"]
        self.nodes = [
            NatsServer(folder / f"n{i}", ["--name", f"n{i}", *([*clustered, route] if size > 1 else [])], launcher())
            for i, route in enumerate(routes)
        ]
        self.url = ",".join(node.url for node in self.nodes)
        self.port = self.nodes[0].port
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self, node=None):
        stopped = [server for server in self._chosen(node) if server.server is None]
        for server in stopped:
            server.start(wait=False)
        for server in stopped:
            server.wait_ready()

    def stop(self, node=None):
        for server in self._chosen(node):
            server.stop()

    def kill(self, node=None):
        for server in self._chosen(node):
            if server.server:
                server.server.kill()
                server.server = None

    def restart(self, node=None):
        self.stop(node)
        self.start(node)

    def wipe(self, node=None):
        """Come back with an empty store."""
        self.kill(node)
        for server in self._chosen(node):
            shutil.rmtree(server.store, ignore_errors=True)
        self.start(node)

    def freeze(self, node=None):
        for server in self._chosen(node):
            server.server.freeze()

    def thaw(self, node=None):
        for server in self._chosen(node):
            server.server.thaw()

    def monitor(self, path, node=0):
        """A page of the server's monitoring, such as "/jsz?streams=true"."""
        return orjson.loads(fetch(self.nodes[node].monitor_port, path)[1])

    def leader(self):
        """The index of the node that leads a cluster's JetStream."""
        running = next(index for index, node in enumerate(self.nodes) if node.server)
        return wait_for(lambda: [int(self.monitor("/jsz", running)["meta_cluster"]["leader"][1:])])[0]

    def call(self, function):
        """Run `await function(connection)` on a new nats-py connection, and return its result."""

        async def connected():
            connection = await nats.connect([node.url for node in self.nodes if node.server], allow_reconnect=False)
            try:
                return await function(connection)
            finally:
                await connection.close()

        with ThreadPoolExecutor(1) as thread:  # the caller may have a running loop of its own
            return thread.submit(asyncio.run, connected()).result()

    def publish(self, subject, data, headers=None):
        async def send(connection):
            await connection.publish(subject, data, headers=headers)
            await connection.flush()

        self.call(send)

    def messages(self, subject=">"):
        """What all streams hold now, on subjects that match."""

        async def read(connection):
            found = []
            for info in await connection.jetstream(timeout=30).streams_info():
                name, sequence = info.config.name, 1
                while True:
                    query = orjson.dumps({"seq": sequence, "next_by_subj": subject})
                    answer = orjson.loads((await connection.request(f"$JS.API.STREAM.MSG.GET.{name}", query, 30)).data)
                    if "message" not in answer:
                        assert answer["error"]["code"] == 404, answer
                        break
                    found.append(_message(name, answer["message"]))
                    sequence = found[-1].sequence + 1
            return found

        return self.call(read)

    def _chosen(self, node):
        return self.nodes if node is None else [self.nodes[node]]


def _message(stream, stored):
    lines = base64.b64decode(stored.get("hdrs", "")).decode(errors="replace").split("\r\n")[1:]
    headers = {name: value.strip() for name, _, value in (line.partition(":") for line in lines if line)}
    return Message(stream, stored["seq"], stored["subject"], headers, base64.b64decode(stored.get("data", "")))
