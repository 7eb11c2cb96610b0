"""A relay between one automation and the gate, which keeps every answer, so that checks see what really left."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

import aiohttp
from aiohttp import web

_RELAYED_HEADERS = ("Authorization", "Content-Type", "Idempotency-Key")


@dataclass(frozen=True)
class Answer:
    path: str
    status: int
    body: str

    @property
    def is_granted_claim(self) -> bool:
        return self.status == 200 and self.path.endswith("/claim")


@dataclass
class Wiretap:
    url: str = ""
    answers: list[Answer] = field(default_factory=list)


@asynccontextmanager
async def wiretap(gate_url: str) -> AsyncIterator[Wiretap]:
    tap = Wiretap()

    async def relay(call: web.BaseRequest) -> web.Response:
        headers = {name: call.headers[name] for name in _RELAYED_HEADERS if name in call.headers}
        try:
            reply = await http.request(call.method, gate_url + call.path_qs, data=await call.read(), headers=headers)
            body = await reply.text()
        except aiohttp.ClientError:
            return web.Response(status=502)  # as any proxy says while the gate is down
        tap.answers.append(Answer(call.path, reply.status, body))
        return web.Response(status=reply.status, text=body, content_type=reply.content_type)

    async with aiohttp.ClientSession() as http:
        runner = web.ServerRunner(web.Server(relay, access_log=None, handler_cancellation=True), shutdown_timeout=1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            tap.url = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield tap
        finally:
            await runner.cleanup()
