"""The gates' tools, rules, limits and routes, and the stand-in services that they name."""

import asyncio
import json
from base64 import b64encode
from collections import defaultdict
from contextlib import AsyncExitStack

from bench.chaos.orders import LESSONS, ONE_OF_TWO, POT, SHORT_WAIT, Route
from bench.chaos.services import Receiver, Upstream

PAYMENTS_KEY = "chaos-payments-7c1e94b0d2a65f38"  # the gate sends it to the upstream
SUPPLIER_KEY = "chaos-supplier-e83b5a17c40d96f2"  # a claim of `buy` releases it
CALLBACK_SECRET = b"chaos-callbacks-52d9a0c7e1b83f46"


class Policy:
    """To tighten it, raise `edition`, write `text` to every replica's file, reload, and call `Ledger.note_reload`."""

    def __init__(self) -> None:
        self.edition = 0  # each one denies the transfers of one more series
        self.upstream = Upstream(PAYMENTS_KEY)
        self.receiver = Receiver()
        self.turns: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)  # to halt each requester

    async def open(self, stack: AsyncExitStack) -> None:
        await stack.enter_async_context(self.upstream)
        await stack.enter_async_context(self.receiver)

    def text(self) -> str:
        return f"""
[credentials]
payments = {{ value = "{PAYMENTS_KEY}", requesters = ["{ONE_OF_TWO.name}"] }}
supplier = {{ value = "{SUPPLIER_KEY}", requesters = ["{ONE_OF_TWO.name}"] }}

[tools]
refund = {{ effect = "purchase", secret_args = ["pin"], editable = {{ amount = "new > 0 && new <= old" }} }}
buy = {{ effect = "purchase", release = ["supplier"] }}
credit = {{ effect = "purchase", amount_arg = "amount" }}
transfer = {{ effect = "purchase" }}
note = {{ effect = "write" }}
tag = {{ effect = "write", reversible = true, learn_by = ["account"], learn_after = {LESSONS} }}

[tools.payout]
effect = "purchase"
params = {{ order = "integer", amount = "number" }}
call = {{ method = "POST", url = "{self.upstream.url}/orders/{{order}}", credential = "payments" }}

[[rules]]
name = "closed series"
when = 'tool == "transfer" && args.series <= {self.edition}'
then = "deny"

[[rules]]
name = "routine"
when = 'tool in ["note", "credit", "transfer"]'
then = "allow"

[[limits]]
name = "credits per account"
when = 'tool == "credit"'
sum = "amount"
per = "args.account"
max = {POT}
window = "24h"
then = "deny"
"""

    def route_text(self, route: Route, key: str) -> str:
        """The route, and its requester with this key."""
        stages = f"{{ reviewers = {json.dumps(route.reviewers)} }}"
        if route.escalates:
            first, second = route.reviewers
            stages = f'{{ reviewers = ["{first}"], timeout = "{SHORT_WAIT}s" }}, {{ reviewers = ["{second}"] }}'
        return f"""
[requesters.{route.name}]
key = "{key}"
route = "{route.name}"
callback_urls = ["{self.receiver.url}/orders/"]
callback_secret = "whsec_{b64encode(CALLBACK_SECRET).decode()}"

[routes.{route.name}]
quorum = {route.quorum}
claim_within = "{route.claim_within}s"
stages = [{stages}]
"""
