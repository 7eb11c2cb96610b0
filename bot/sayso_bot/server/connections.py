"""Keeps clients that do nothing from holding the gate's memory and file descriptors."""

import asyncio
import logging
import resource
import time
from collections import OrderedDict
from collections.abc import Callable
from functools import partial
from typing import cast

from aiohttp import StreamReader, web
from aiohttp.typedefs import Handler

WRITE_SECONDS = 30
SPARE_DESCRIPTORS = 128  # for the database, chats, callbacks and files
KEPT_IDLE = 16  # the newest, which may not have had the time to send their call
_WARN_EVERY = 60

log = logging.getLogger(__name__)


class Connections:
    """A connection is busy from when a call has arrived whole until its answer is made. Only idle ones are closed."""

    def __init__(self) -> None:
        self._open = 0
        self._idle: OrderedDict[_Connection, None] = OrderedDict()  # longest idle first
        self._quiet_until = time.monotonic()

    def watching(self, new_protocol: Callable[[], asyncio.Protocol]) -> Callable[[], asyncio.Protocol]:
        return lambda: _Connection(self, new_protocol())

    @web.middleware
    async def note_calls(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        transport = request.transport
        connection = transport.get_protocol() if transport else None
        if not isinstance(connection, _Connection):  # the client has left
            return await handler(request)
        body = connection.body = request.content
        if body.is_eof():
            self._idle.pop(connection, None)
        else:
            self._rest(connection)
            body.on_eof(partial(self._arrived, connection, body))
        try:
            return await handler(request)
        finally:
            connection.body = None
            self._rest(connection)

    def opened(self, connection: "_Connection") -> None:
        self._open += 1
        self._rest(connection)
        limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
        if limit != resource.RLIM_INFINITY and (excess := self._open - max(limit // 2, limit - SPARE_DESCRIPTORS)) > 0:
            self._make_room(excess, limit)

    def closed(self, connection: "_Connection") -> None:
        if not connection.closed:
            connection.closed = True
            self._open -= 1
            self._idle.pop(connection, None)

    def _arrived(self, connection: "_Connection", body: StreamReader) -> None:
        if connection.body is body:  # or its call has been answered already
            self._idle.pop(connection, None)

    def _rest(self, connection: "_Connection") -> None:
        if not connection.closed:
            self._idle[connection] = None
            self._idle.move_to_end(connection)

    def _make_room(self, excess: int, limit: int) -> None:
        if time.monotonic() >= self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_EVERY
            message = "%d connections, %d of them idle, are near the limit of %d open files; the oldest idle ones go"
            log.warning(message, self._open, len(self._idle), limit)
        for _ in range(min(excess, len(self._idle) - KEPT_IDLE)):
            oldest = next(iter(self._idle))
            self.closed(oldest)
            oldest.transport.abort()


class _Connection(asyncio.Protocol):
    """Stands before aiohttp's protocol, which has no deadline for writes and no hook for a connection's life."""

    transport: asyncio.Transport

    def __init__(self, connections: Connections, http: asyncio.Protocol) -> None:
        self.closed = False
        self.body: StreamReader | None = None  # of the call under way
        self._connections = connections
        self._http = http
        self._deadline: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport = cast(asyncio.Transport, transport)
        self._http.connection_made(transport)
        self._connections.opened(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._lift_deadline()
        self._connections.closed(self)
        self._http.connection_lost(exc)

    def data_received(self, data: bytes) -> None:
        self._http.data_received(data)

    def eof_received(self) -> bool | None:
        return self._http.eof_received()

    def pause_writing(self) -> None:
        self._deadline = asyncio.get_running_loop().call_later(WRITE_SECONDS, self.transport.abort)
        self._http.pause_writing()

    def resume_writing(self) -> None:
        self._lift_deadline()
        self._http.resume_writing()

    def _lift_deadline(self) -> None:
        if self._deadline:
            self._deadline.cancel()
