"""One trace runs from a watch event through the installer to the condition, across processes, over OTLP."""

import http.server
import threading
from typing import NamedTuple

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.rig import wait_for


class Span(NamedTuple):
    process: str
    name: str
    trace: str
    id: str
    parent: str
    attributes: dict


@pytest.fixture
def collector():
    """An OTLP/HTTP receiver: its address, and the spans so far."""
    spans = []

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            request = ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            for batch in request.resource_spans if self.path == "/v1/traces" else ():
                process = as_dict(batch.resource.attributes)["service.name"]
                for span in (span for scope in batch.scope_spans for span in scope.spans):
                    ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex())
                    spans.append(Span(process, span.name, *ids, as_dict(span.attributes)))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", spans
        server.shutdown()


def as_dict(attributes):
    return {pair.key: pair.value.string_value for pair in attributes}


def lineage(span, spans):
    """From the root down to this span."""
    parent = next((other for other in spans if (other.trace, other.id) == (span.trace, span.parent)), None)
    return [*lineage(parent, spans), span] if parent else [span]


def test_a_new_class_gives_one_trace_to_its_condition_and_the_logs_carry_its_id(mesh, cluster, collector):
    endpoint, spans = collector
    services = mesh.serve_each(env={"OTEL_EXPORTER_OTLP_ENDPOINT": endpoint, "OTEL_BSP_SCHEDULE_DELAY": "100"})

    cluster.make_class()
    cluster.wait_condition("ControllerInstalled")

    cause = "GatewayClass openshift-default was added"
    (root,) = wait_for(lambda: [span for span in spans if span.attributes.get("gatewright.cause") == cause])

    def chains():
        ours = [span for span in list(spans) if span.trace == root.trace]
        return [[(step.process, step.name) for step in lineage(span, ours)] for span in ours]

    start = [("gatewright-watcher-gateways", "watch"), ("gatewright-installer", "pass")]
    for last in (("gatewright-installer", "deploy"), ("gatewright-status", "status")):
        wait_for(lambda last=last: [*start, last] in chains(), f"a chain to {last}", explain=chains)
    for name in ("installer", "status"):
        assert root.trace in {line.get("trace_id") for line in services[name].logs()}

    assert services["watcher-gateways"].metric("gatewright_watch_age_seconds", kind="gatewayclass") > 0
    installer = services["installer"]
    assert installer.metric("gatewright_helm_runs_total", action="install", outcome="success") == 1
    assert installer.metric("gatewright_leader", cluster="kubernetes") == 1
    assert installer.metric("gatewright_pass_seconds_count") > 0 < installer.metric("gatewright_bus_lag_seconds_count")
