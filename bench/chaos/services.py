"""The stand-ins that the gates call: an upstream service and a receiver of callbacks. Each logs all that reaches it."""

import asyncio
from collections import Counter, defaultdict

from aiohttp import web

from sayso_bot.demo.standins.payments import PaymentService, hang_up


class Upstream(PaymentService):
    """Echoes the credential, as a careless service might."""

    def __init__(self, key: str) -> None:
        super().__init__(key)
        self.unanswered: set[int] = set()  # the orders whose call takes effect, and gets no answer
        self.reply = self._pay

    async def _pay(self, request: web.Request) -> web.StreamResponse:
        if order_in(request.path) in self.unanswered:
            return await hang_up(request)
        return web.json_response({"paid_with": request.headers.get("Authorization")})


class Receiver(PaymentService):
    """Fails the first callback of every third order."""

    def __init__(self) -> None:
        super().__init__("")
        self.called_back: defaultdict[int, asyncio.Event] = defaultdict(asyncio.Event)
        self._attempts: Counter[int] = Counter()
        self.reply = self._receive

    async def _receive(self, request: web.Request) -> web.StreamResponse:
        order = order_in(request.path)
        self._attempts[order] += 1
        if order % 3 == 0 and self._attempts[order] == 1:
            return web.Response(status=500)
        self.called_back[order].set()
        return web.Response()


def order_in(path: str) -> int:
    return int(path.removeprefix("/orders/"))
