"""A payment service on loopback. It ignores `Idempotency-Key`, so a call that is sent twice shows twice."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Self

from aiohttp import web

Reply = Callable[[web.Request], Awaitable[web.StreamResponse]]


@dataclass(frozen=True)
class Received:
    method: str
    path: str  # with its query, exactly as it came
    headers: Mapping[str, str]
    body: str


class PaymentService:
    """Takes any method and path. To play a fault, clear `answers_flow` or set `reply`."""

    def __init__(self, key: str, port: int = 0) -> None:
        self.key = key
        self._port = port
        self.url = ""  # known once it has started
        self.received: list[Received] = []
        self.answers_flow = asyncio.Event()  # while it is clear, calls take effect and are not answered
        self.answers_flow.set()
        self.reply: Reply = self.refund
        self._arrival = asyncio.Condition()
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._serve)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", self._port, backlog=2048).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *error: object) -> None:
        self.answers_flow.set()
        await self._runner.cleanup()

    def config(self, *requesters: str) -> str:
        """The credential `payments` for these requesters, and the tool `refund`."""
        return f"""
[credentials.payments]
value = {json.dumps(self.key)}
requesters = {json.dumps(requesters)}

[tools.refund]
effect = "purchase"
amount_arg = "amount"
description = "Refund part of an order"
params = {{ order = "string", amount = "number" }}
call = {{ method = "POST", url = "{self.url}/orders/{{order}}/refunds", credential = "payments" }}
"""

    async def until_received(self, count: int) -> None:
        async with self._arrival:
            await self._arrival.wait_for(lambda: len(self.received) >= count)

    async def refund(self, request: web.Request) -> web.StreamResponse:
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            return web.json_response({"error": "bad key"}, status=401)
        return web.json_response({"refund": f"re_{len(self.received)}", "status": "succeeded"})

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        self.received.append(Received(request.method, request.raw_path, request.headers, await request.text()))
        async with self._arrival:
            self._arrival.notify_all()
        await self.answers_flow.wait()
        return await self.reply(request)


async def hang_up(request: web.Request) -> web.StreamResponse:
    """A `reply` that is lost."""
    if request.transport:
        request.transport.abort()
    return web.Response()
