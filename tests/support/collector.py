"""An OTLP/HTTP collector on loopback, which decodes the real protobuf."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiohttp import web
from aiohttp.test_utils import TestServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.waiting import eventually

COLLECTOR_KEY = "the-collector-key"


@dataclass
class Span:
    name: str
    trace: str
    id: str
    parent: str
    seconds: float
    failed: bool
    attributes: dict

    @classmethod
    def of(cls, span):
        ids = span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex()
        attributes = {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}
        seconds = (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9
        return cls(span.name, *ids, seconds, span.status.code == span.status.STATUS_CODE_ERROR, attributes)


class Collector:
    def __init__(self):
        self.spans, self.headers, self.received = [], [], b""
        self.status = 200
        self.answering = asyncio.Event()
        self.answering.set()

    def spans_of(self, request):
        return [span for span in self.spans if span.attributes["sayso.request.id"] == request["id"]]

    async def until(self, request, name):
        """The request's spans by name, once that one has come."""
        return await eventually(lambda: {span.name: span for span in self.spans_of(request)}, lambda got: name in got)

    async def _export(self, http):
        body = await http.read()
        self.headers.append(http.headers)
        self.received += body
        for resource in ExportTraceServiceRequest.FromString(body).resource_spans:
            self.spans += [Span.of(span) for scope in resource.scope_spans for span in scope.spans]
        await self.answering.wait()
        return web.Response(status=self.status, body=b"\n\0", content_type="application/x-protobuf")

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        app.router.add_post("/v1/traces", self._export)
        async with TestServer(app) as server:
            self.url = f"http://127.0.0.1:{server.port}"
            self.config = f'[telemetry]\nendpoint = "{self.url}"\nheaders = {{ x-api-key = "{COLLECTOR_KEY}" }}\n'
            try:
                yield self
            finally:
                self.answering.set()
