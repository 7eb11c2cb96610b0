"""A payment service on loopback, and the configuration that has a gate call it."""

from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import TestServer

PAYMENTS_KEY = "the-payment-service-key"


class Payments:
    """Refunds whatever comes with its key. It ignores `Idempotency-Key`, so any repeat shows in `refunds`."""

    def __init__(self):
        self.refunds = []
        self.url = None

    @property
    def config(self):
        return f"""
[credentials.payments]
value = "{PAYMENTS_KEY}"
requesters = ["agent"]
[tools.refund]
effect = "purchase"
amount_arg = "amount"
description = "Refund part of an order"
params = {{ order = "string", amount = "number", notify = "boolean?" }}
editable = {{ amount = "true" }}
call = {{ method = "POST", url = "{self.url}/orders/{{order}}/refunds", credential = "payments" }}
"""

    async def answer(self, http, refund):
        return web.json_response(refund)

    async def _refund(self, http):
        if http.headers.get("Authorization") != f"Bearer {PAYMENTS_KEY}":
            raise web.HTTPUnauthorized
        self.refunds.append(refund := {"order": http.match_info["order"], **await http.json()})
        return await self.answer(http, refund)

    @asynccontextmanager
    async def running(self):
        app = web.Application()
        app.router.add_post("/orders/{order}/refunds", self._refund)
        async with TestServer(app) as server:
            self.url = f"http://127.0.0.1:{server.port}"
            yield self
