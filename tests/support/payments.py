"""The demo's payment service, with the orders and the tool that tests need."""

import json

from aiohttp import web

from sayso_bot.demo.standins.payments import PaymentService, hang_up

PAYMENTS_KEY = "the-payment-service-key"


def _refund_in(path, body):
    return {"order": path.split("/")[2], **json.loads(body)}


class Payments(PaymentService):
    """Answers with the refund that it made. An order named `declined` gets a 402, and one named `lost` no answer."""

    def __init__(self):
        super().__init__(PAYMENTS_KEY)

    @property
    def policy(self):
        """The requester `agent` may refund. The tool has an optional argument, and an amount that may be edited."""
        declared = self.config("agent").replace('amount = "number"', 'amount = "number", notify = "boolean?"')
        return declared + 'editable = { amount = "true" }\n'

    @property
    def refunds(self):
        return [_refund_in(call.path, call.body) for call in self.received]

    async def refund(self, request):
        assert request.headers["Authorization"] == f"Bearer {self.key}"
        refund = _refund_in(request.path, await request.text())
        return await (hang_up(request) if refund["order"] == "lost" else self.answer(request, refund))

    async def answer(self, http, refund):
        return web.json_response(refund, status=402 if refund["order"] == "declined" else 200)
