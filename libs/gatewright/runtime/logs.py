"""One JSON object a line on standard error, with the trace id and without secrets."""

import logging
import sys
from typing import Any

import orjson
import structlog
from opentelemetry import trace
from structlog.typing import EventDict

from gatewright.model.privacy.redact import redact, redact_tree

_OUR_WORDS = ("time", "level", "service", "cluster", "reason", "trace_id", "span_id")


def configure_logs(level: str) -> None:
    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper(fmt="iso", key="time"),
            structlog.processors.format_exc_info,
            _render,
        ],
        wrapper_class=structlog.make_filtering_bound_logger(logging.getLevelNamesMapping()[level.upper()]),
        logger_factory=structlog.BytesLoggerFactory(sys.stderr.buffer),
        cache_logger_on_first_use=True,
    )
    logging.basicConfig(level=logging.WARNING, handlers=[_Forward()], force=True)
    logging.captureWarnings(True)


class _Forward(logging.Handler):
    """Brings libraries' logs into the same format."""

    def emit(self, record: logging.LogRecord) -> None:
        level = logging.ERROR if record.levelno >= logging.ERROR else logging.WARNING
        structlog.get_logger().log(level, record.getMessage(), logger=record.name, exc_info=record.exc_info)


def _render(_logger: Any, _method: str, event: EventDict) -> bytes:
    span = trace.get_current_span().get_span_context()
    if span.is_valid:
        event["trace_id"], event["span_id"] = f"{span.trace_id:032x}", f"{span.span_id:016x}"
    said = {key: value if key in _OUR_WORDS else redact_tree(value, key, each=redact) for key, value in event.items()}
    return orjson.dumps(said, default=lambda value: redact(str(value)))
