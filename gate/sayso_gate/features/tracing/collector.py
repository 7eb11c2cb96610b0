"""Sends spans to a collector over OTLP/HTTP, from the SDK's own thread. It needs the extra `otel`."""

import logging
import ssl
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version
from time import monotonic

import requests
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, SERVICE_VERSION, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.id_generator import IdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, StatusCode, set_span_in_context

from sayso_gate.features.tracing.spans import CALL, REQUEST, Span
from sayso_gate.rules.config.telemetry import Telemetry

MOST_QUEUED = 4096  # past that, the oldest are dropped
SEND_EVERY_MILLISECONDS = 1000
WARN_EVERY_SECONDS = 600

_KINDS = {REQUEST: SpanKind.SERVER, CALL: SpanKind.CLIENT}

log = logging.getLogger(__name__)
logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # it would write a line for every batch that is lost


class Collector:
    def __init__(self, settings: Telemetry) -> None:
        resource = Resource.create({SERVICE_NAME: settings.service_name, SERVICE_VERSION: version("sayso")})
        self._ids = _GivenIds()
        # Not the global provider, or the MCP SDK would add spans of its own, which quote what servers send.
        self._provider = TracerProvider(ALWAYS_ON, resource, shutdown_on_exit=False, id_generator=self._ids)
        self._provider.add_span_processor(
            BatchSpanProcessor(_Exporter(settings), MOST_QUEUED, schedule_delay_millis=SEND_EVERY_MILLISECONDS)
        )
        self._tracer = self._provider.get_tracer("sayso")

    def export(self, span: Span) -> None:
        """Only queues it."""
        self._ids.span, parent = span, Context()
        if span.parent_id:
            parent = set_span_in_context(NonRecordingSpan(SpanContext(span.trace_id, span.parent_id, True)), parent)
        kind = _KINDS.get(span.name, SpanKind.INTERNAL)
        made = self._tracer.start_span(span.name, parent, kind, span.attributes, start_time=_nanoseconds(span.start))
        if span.failed:
            made.set_status(StatusCode.ERROR)
        made.end(_nanoseconds(max(span.start, span.end)))  # another replica's clock may have timed the start

    def close(self) -> None:
        """Blocks while what is queued is sent."""
        self._provider.shutdown()


class _GivenIds(IdGenerator):
    """The SDK's way to start a span whose ids are known already."""

    span: Span

    def generate_span_id(self) -> int:
        return self.span.id

    def generate_trace_id(self) -> int:
        return self.span.trace_id


class _Exporter(SpanExporter):
    """The SDK's exporter, with a warning now and then while it fails."""

    def __init__(self, settings: Telemetry) -> None:
        session = requests.Session()
        session.trust_env = False  # no proxy variables, and no .netrc
        session.max_redirects = 0  # the headers would go along
        session.hooks["response"].append(lambda response, **_: response.close())  # its body could be of any size
        self._otlp = OTLPSpanExporter(
            settings.endpoint,
            certificate_file=ssl.get_default_verify_paths().cafile,
            headers={name: value.get_secret_value() for name, value in settings.headers.items()},
            session=session,
        )
        self._quiet_until = 0.0

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        result = self._otlp.export(spans)
        if result is SpanExportResult.FAILURE and monotonic() >= self._quiet_until:
            self._quiet_until = monotonic() + WARN_EVERY_SECONDS
            log.warning("spans are being dropped: the collector is away or refuses them; check [telemetry]")
        return result

    def shutdown(self) -> None:
        self._otlp.shutdown()  # type: ignore[no-untyped-call]


def _nanoseconds(moment: datetime) -> int:
    return round(moment.timestamp() * 1e6) * 1000
