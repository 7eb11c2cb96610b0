"""A payment service on loopback, which the gate calls with a key that the automation never sees."""

import json
import secrets
from collections.abc import Iterable
from typing import Self

from aiohttp import web

from sayso_bot.demo.shop import Order, Payment


class Bank:
    def __init__(self) -> None:
        self.key = secrets.token_hex(16)
        self.orders: dict[str, Order] = {}
        app = web.Application()
        app.router.add_post("/orders/{order}/refunds", self._refund)
        self._runner = web.AppRunner(app, access_log=None)

    async def __aenter__(self) -> Self:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def config(self, requesters: Iterable[str]) -> str:
        url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/orders/{{order}}/refunds"
        return f"""
[credentials.bank]
value = "{self.key}"
requesters = {json.dumps([*requesters])}

[tools.bank_refund]
effect = "purchase"
reversible = false
amount_arg = "amount"
params = {{ order = "string", amount = "integer" }}
call = {{ method = "POST", url = "{url}", credential = "bank" }}
"""

    async def _refund(self, request: web.Request) -> web.Response:
        order, amount = self.orders[request.match_info["order"]], (await request.json())["amount"]
        key = request.headers.get("Authorization", "").removeprefix("Bearer ")
        order.payments.append(Payment(order.number, amount, order.account, key))
        if order.loses_reply and request.transport:
            request.transport.abort()
        return web.json_response({"refunded": amount})
