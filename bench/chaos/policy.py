"""The gates' tools, rules, limits and routes, and the stand-in services that they name."""

import json
from contextlib import AsyncExitStack

from bench.chaos.orders import Route
from sayso_bot.demo.standins.payments import PaymentService

PAYMENTS_KEY = "chaos-payments-7c1e94b0d2a65f38"  # the gate sends it to the upstream


class Policy:
    """To tighten it, raise `edition`, write `text` to every replica's file, reload, and call `Ledger.note_reload`."""

    def __init__(self) -> None:
        self.edition = 0  # each one denies the transfers of one more series
        self.upstream = PaymentService(PAYMENTS_KEY)

    async def open(self, stack: AsyncExitStack) -> None:
        await stack.enter_async_context(self.upstream)

    def text(self) -> str:
        return f"""
[tools.refund]
effect = "purchase"
editable = {{ amount = "new > 0 && new <= old" }}

[[rules]]
name = "closed series"
when = 'tool == "transfer" && args.series <= {self.edition}'
then = "deny"
"""

    def route_text(self, route: Route, key: str) -> str:
        """The route, and its requester with this key."""
        return f"""
[requesters.{route.name}]
key = "{key}"
route = "{route.name}"

[routes.{route.name}]
quorum = {route.quorum}
stages = [{{ reviewers = {json.dumps(route.reviewers)} }}]
"""
