"""The payment service and the policy behind the tests of `POST /mcp`."""

from tests.support.payments import Payments

RULES = """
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


class Shop(Payments):
    """Numbers its answers, so that a second refund can be told from the first one's answer given again."""

    @property
    def policy(self):
        return super().policy + RULES

    @property
    def paid(self):
        return [(refund["order"], refund["amount"]) for refund in self.refunds]

    async def answer(self, http, refund):
        response = await super().answer(http, refund)
        response.text = f'{{"refund": {len(self.received)}}}'
        return response
