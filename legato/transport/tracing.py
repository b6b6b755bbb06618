"""OpenTelemetry spans, joined across processes by a `traceparent`. Off unless an endpoint is set."""

import logging
import os
import threading
from importlib import import_module

from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from legato.errors import ConfigurationError

logger = logging.getLogger(__name__)

Attribute = str | int | float | bool
_EXPORTERS = {"grpc": "grpc", "http/protobuf": "http"}
_FLUSH_S = 2.0
_PROPAGATOR = TraceContextTextMapPropagator()

# Not the global provider, with which FastAPI would trace every health check and scrape.
_provider: trace.TracerProvider = trace.NoOpTracerProvider()
_tracer = _provider.get_tracer("legato")


class Span:
    """Begins when it is made. A `parent` that is empty or malformed begins a new trace."""

    def __init__(self, name: str, parent: str, **attributes: Attribute) -> None:
        context = _PROPAGATOR.extract({"traceparent": parent})
        self._span = _tracer.start_span(name, context, trace.SpanKind.SERVER, _prefixed(attributes))

    @property
    def traceparent(self) -> str:
        """For the spans below this one."""
        carrier: dict[str, str] = {}
        _PROPAGATOR.inject(carrier, trace.set_span_in_context(self._span))
        return carrier.get("traceparent", "")

    def mark(self, event: str) -> None:
        self._span.add_event(event)

    def end(self, error: str | None = None, **attributes: Attribute) -> None:
        if self._span.is_recording():
            self._span.set_attributes(_prefixed(attributes))
            if error is not None:
                self._span.set_status(trace.StatusCode.ERROR, error)
            self._span.end()


def start_tracing(service: str) -> None:
    """If the standard variables name an OTLP endpoint."""
    global _provider, _tracer
    if not _setting("ENDPOINT") or os.environ.get("OTEL_TRACES_EXPORTER", "").lower() == "none":
        return
    protocol = _setting("PROTOCOL") or "http/protobuf"
    if protocol not in _EXPORTERS:
        raise ConfigurationError(
            f"OTEL_EXPORTER_OTLP_PROTOCOL must be grpc or http/protobuf, not '{protocol}'"
        )
    try:
        from opentelemetry.sdk.resources import SERVICE_NAME, Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor

        exporter = import_module(f"opentelemetry.exporter.otlp.proto.{_EXPORTERS[protocol]}.trace_exporter")
    except ImportError:
        logger.warning("an OTLP endpoint is set, but traces need Legato's `otel` extra")
        return
    # One environment may start all three services.
    name = f"{os.environ.get('OTEL_SERVICE_NAME') or 'legato'}-{service}"
    _provider = TracerProvider(resource=Resource.create({SERVICE_NAME: name}))
    _provider.add_span_processor(BatchSpanProcessor(exporter.OTLPSpanExporter()))
    _tracer = _provider.get_tracer("legato")


def flush_traces() -> None:
    """Before the process exits. A receiver that is away does not hold that up for long."""
    if flush := getattr(_provider, "force_flush", None):
        thread = threading.Thread(target=flush, daemon=True)  # the SDK's own timeout does not bound an export
        thread.start()
        thread.join(_FLUSH_S)


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}", ""
    )


def _prefixed(attributes: dict[str, Attribute]) -> dict[str, Attribute]:
    return {f"legato.{name}": value for name, value in attributes.items()}
