"""Whether the gate traces. Until it does, it keeps no `traceparent`, passes none on, and imports no SDK."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from importlib import import_module
from threading import Thread

from sayso.traceparent import well_formed
from sayso_gate.engine.clock import Clock
from sayso_gate.engine.requests import Requests
from sayso_gate.engine.rights import Rights
from sayso_gate.features.tracing.spans import Span, spans_of, traceparent_of_call
from sayso_gate.features.tracing.variables import without_otel_variables
from sayso_gate.model.change import Change
from sayso_gate.model.request import Request
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.config.telemetry import Telemetry

FLUSH_SECONDS = 2
NO_SDK = "OpenTelemetry is not installed"
HOW_TO_GET_SDK = "run `pip install '.[otel]'` in your clone of Sayso, or remove the [telemetry] table"

Export = Callable[[Span], None]

log = logging.getLogger(__name__)


class Tracing:
    def __init__(self, rights: Rights, requests: Requests, clock: Clock) -> None:
        self._rights = rights
        self._requests = requests
        self._clock = clock
        self._is_on = False

    def start(self, export: Export) -> None:
        self._is_on = True
        self._requests.after_commit = partial(self._trace, export)

    def parent_among(self, *sent: object) -> str | None:
        """The first that is a traceparent. A malformed one is no reason to refuse a request."""
        return next(filter(None, map(well_formed, sent)), None) if self._is_on else None

    def passed_on(self, request: Request) -> str | None:
        """The traceparent of the gate's own call."""
        return traceparent_of_call(request) if self._is_on else None

    def _trace(self, export: Export, change: Change) -> None:
        try:
            for span in spans_of(change, self._rights.config, self._clock.now()):
                export(span)
        except Exception:  # the change has landed, and its caller must hear so
            log.exception("a span could not be made")


def has_sdk() -> bool:
    with without_otel_variables():
        try:
            import_module("sayso_gate.features.tracing.collector")
        except ImportError:
            return False
    return True


@asynccontextmanager
async def exporting(settings: Telemetry | None) -> AsyncIterator[Export | None]:
    if settings is None:
        yield None
        return
    if not has_sdk():
        raise ConfigError(f"telemetry: {NO_SDK}; {HOW_TO_GET_SDK}")
    from sayso_gate.features.tracing.collector import Collector

    with without_otel_variables():
        collector = Collector(settings)
    try:
        yield collector.export
    finally:
        closing = Thread(target=collector.close, daemon=True)  # the SDK would wait half a minute for a hung collector
        closing.start()
        await asyncio.to_thread(closing.join, FLUSH_SECONDS)
