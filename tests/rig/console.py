"""What the console's tests share: a cluster worth looking at, and ways to reach the console."""

import http.client
import time
from contextlib import closing
from typing import NamedTuple

import orjson

from gatewright.bus import codec, subjects
from gatewright.model.messages.reports import HistoryEntry
from gatewright.model.objects import timestamp
from tests.rig.objects import DEFAULT_CLASS, GATEWAY_API, ISTIOD
from tests.rig.olm import put
from tests.rig.waiting import TIMEOUT, wait_for
from tests.unit import endpoint_objects

VIEWER = {"apiGroups": ["gatewright.dev"], "resources": ["installations/console"], "verbs": ["get"]}
MARKUP = "<img src=x onerror=alert(1)>"
PASSWORD = "hunter2"
HOSTILE = f"{MARKUP} [bold]x[/bold] \x1b]0;title\x07\x1b[2J \u202e via http://joe:{PASSWORD}@proxy.example:3128"


class Answer(NamedTuple):
    status: int
    headers: object
    body: bytes

    def json(self):
        return orjson.loads(self.body)


def connect(service, source="127.0.0.1"):
    """Any other source address in 127/8 is, to the console, another machine."""
    return http.client.HTTPConnection("127.0.0.1", service.port, TIMEOUT, (source, 0))


def request(service, path, headers=None, *, source="127.0.0.1", method="GET"):
    with closing(connect(service, source)) as connection:
        connection.request(method, path, headers=headers or {})
        response = connection.getresponse()
        return Answer(response.status, response.headers, response.read())


def events(response):
    """(name, body) for each server-sent event, until the stream ends."""
    while name := response.readline().decode().removeprefix("event: ").strip():
        yield name, orjson.loads(response.readline().removeprefix(b"data: "))
        response.readline()


def wait_state(service, state, cluster="kubernetes"):
    __tracebackhide__ = True
    path = f"/api/v1/clusters/{cluster}"
    return wait_for(
        lambda: (found := service.json(path))["state"] == state and found,
        f"cluster {cluster} to be {state}",
        explain=lambda: service.http(path)[1][:2000],
    )


def install(cluster, service, name="kubernetes"):
    cluster.make_class()
    cluster.mark_istiod_available()
    wait_state(service, "Ready", name)
    wait_for(lambda: {each["state"] for each in service.json("/api/v1/clusters")["services"]} == {"Ready"})
    cluster.wait_condition("ControllerReady")


def expose_names(cluster):
    """Four host names, of which shop.example.com is in conflict."""
    cluster.make_namespace("team-a")
    put(cluster, endpoint_objects.service("echo", ["192.0.2.10"], hostname="echo.example.com"))
    put(cluster, endpoint_objects.service("shop", ["192.0.2.11"], hostname="shop.example.com"))
    hosts = ["shop.example.com", "api.example.com", "docs.example.com"]
    put(cluster, endpoint_objects.ingress("web", hosts, ["192.0.2.12"]))


def change_image(cluster, manager="kubectl-edit"):
    """Tamper with istiod, and wait until that is put back."""
    client = cluster.client("other")
    right = cluster.get(*ISTIOD)["spec"]["template"]["spec"]["containers"][0]
    containers = [{"name": right["name"], "image": "example.com/wrong:1"}]
    body = {"metadata": {"name": ISTIOD.name, "namespace": ISTIOD.namespace}, "apiVersion": "apps/v1"}
    body |= {"kind": "Deployment", "spec": {"template": {"spec": {"containers": containers}}}}
    client.apply(body, manager=manager)
    client.close()
    wait_for(lambda: cluster.get(*ISTIOD)["spec"]["template"]["spec"]["containers"][0]["image"] == right["image"])
    cluster.mark_istiod_available()


def accept_class(cluster, message):
    """As istiod does."""
    condition = {"type": "Accepted", "status": "True", "reason": "Accepted", "message": message}
    condition |= {"lastTransitionTime": timestamp(time.time())}
    obj = {"apiVersion": GATEWAY_API, "kind": "GatewayClass", "metadata": {"name": DEFAULT_CLASS}}
    cluster.apply(obj | {"status": {"conditions": [condition]}}, manager="istiod", subresource="status")


def write_history(bus, entries, cluster="kubernetes"):
    async def write(connection):
        for entry in entries:
            body = codec.encode(HistoryEntry(**entry), source="test", cluster=cluster, cause="a test")
            await connection.request(subjects.history(cluster), body, 30)

    bus.call(write)
