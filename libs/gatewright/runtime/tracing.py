"""Traces that cross the bus, and their export."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import metrics, propagate, trace

from gatewright.model.privacy.redact import redact, redact_urls
from gatewright.runtime import VERSION

_tracer = trace.get_tracer("gatewright")


@contextmanager
def span(name: str, parent: str = "", /, **attributes: str) -> Iterator[None]:
    """`parent` is a message's traceparent. Without one, the span goes under the current span."""
    context = propagate.extract({"traceparent": parent}) if parent else None
    labelled = {f"gatewright.{key}": redact_urls(value) for key, value in attributes.items()}
    # The SDK would record an exception's text as it is, with any value that it quotes.
    with _tracer.start_as_current_span(
        name, context, attributes=labelled, record_exception=False, set_status_on_exception=False
    ) as current:
        try:
            yield
        except Exception as error:
            current.set_status(trace.StatusCode.ERROR, redact(str(error)))
            raise


def current_traceparent() -> str:
    """For a message that another task sends later."""
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier.get("traceparent", "")


@contextmanager
def telemetry(process: str) -> Iterator[None]:
    """Spans always have ids, for the logs. They are exported when the standard OTLP variables say where."""
    from opentelemetry.exporter.prometheus import PrometheusMetricReader
    from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider

    name = os.environ.get("OTEL_SERVICE_NAME") or f"gatewright-{process}"
    resource = Resource.create({"service.name": name, "service.version": VERSION})
    metrics.set_meter_provider(
        MeterProvider([PrometheusMetricReader(scope_info_enabled=False)], resource, AlwaysOffExemplarFilter())
    )
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    endpoint = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    if endpoint and os.environ.get("OTEL_TRACES_EXPORTER") != "none":
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()
