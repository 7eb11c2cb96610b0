"""A payment service on loopback, and a gate's configuration that refunds through it."""

import asyncio
from contextlib import asynccontextmanager

from aiohttp import web
from aiohttp.test_utils import RawTestServer

PAYMENTS_KEY = "pay-secret-for-tests"


class Shop:
    """An order named `missing` gets a 404, and one named `lost` no answer."""

    def __init__(self):
        self.refunds = []
        self.answering = asyncio.Event()
        self.answering.set()
        self.url = None

    async def respond(self, request):
        order, amount = request.path.split("/")[2], (await request.json())["amount"]
        assert request.headers["Authorization"] == f"Bearer {PAYMENTS_KEY}"
        self.refunds.append((order, amount))
        number = len(self.refunds)
        await self.answering.wait()
        if order == "lost":
            request.transport.abort()
        return web.json_response({"refund": number}, status=404 if order == "missing" else 200)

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
            params = {{ order = "string", amount = "number", note = "string?" }}
            editable = {{ amount = "true" }}
            call = {{ method = "POST", url = "{self.url}/orders/{{order}}/refunds", credential = "payments" }}

            [tools.deploy]
            effect = "write"

            [[rules]]
            name = "Small refunds"
            when = 'tool == "refund" && args.amount <= 10'
            then = "allow"

            [[rules]]
            name = "No huge refunds"
            when = 'tool == "refund" && args.amount > 1000'
            then = "deny"
        """


@asynccontextmanager
async def open_shop():
    shop = Shop()
    async with RawTestServer(shop.respond) as server:
        shop.url = f"http://127.0.0.1:{server.port}"
        yield shop
        shop.answering.set()
