"""The requester of one order, who asks, waits, claims and runs, and writes it all in the ledger."""

import asyncio
import json
import random
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic
from typing import Unpack

from bench.chaos.client import Client
from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Ledger
from bench.chaos.orders import Order
from bench.chaos.reviewers import ApiReviewers, ChatReviewers, Reviewers
from sayso import NotApproved
from sayso.digest import action_digest
from sayso.errors import OutcomeUnknown, Refused, ResultGone, Unreachable
from sayso.records import Claim, Details, Request
from sayso.submission import random_key

_WITH_CREDENTIALS = ("buy", "payout")


class Requester:
    """Every call goes to a replica drawn anew, so that a request is made on one, decided on another, and so on."""

    request: Request  # as it was last told

    def __init__(self, cluster: Cluster, ledger: Ledger, order: Order) -> None:
        self.cluster = cluster
        self.ledger = ledger
        self.order = order
        self.account = ledger.accounts[order.number]
        self.action = order.action
        self.dice = random.Random(order.seed)
        self._name = f"requester {order.route.name}"

    def client(self, caller: str | None = None) -> Client:
        """Its own, or a reviewer's."""
        return self.cluster.client(caller or self._name, self.dice)

    def reviewers(self) -> Reviewers:
        kind = ChatReviewers if self.order.route.platform else ApiReviewers
        return kind(self.cluster, self.ledger, self.order, self.request.id)

    def told(self, request: Request) -> None:
        self.request = request
        if self.account.request_id is None:
            self.account.request_id, self.account.acknowledged_at = request.id, monotonic()
        self.account.statuses.add(request.status)
        if self.action["tool"] in _WITH_CREDENTIALS:
            self.ledger.heard.append(("requester", json.dumps(request.data)))

    async def submit(self, **details: Unpack[Details]) -> None:
        self.account.asked_at = monotonic()
        details |= {"target": self.action["target"], "expires_in": self.order.plot.expires_in}
        self.told(await self.client().submit(self.action["tool"], self.action["args"], **details))

    async def ask_and_run(self) -> None:
        """For what policy settles, and the gate then stores and claims in one commit."""
        self.account.asked_at = monotonic()
        with self._unless_refused():
            claim = await self.client().ask(self.action["tool"], self.action["args"], target=self.action["target"])
            self._run(claim, self.account.asked_at)
        await self.finish()

    async def wait(self) -> bool:
        """Whether it has been approved."""
        while self.request.status == "pending":
            with suppress(Unreachable):  # a wait gives up soon after the deadline, which the short ones reach
                self.told(await self.client().wait(self.request))
        return self.request.status == "approved"

    async def run(self, *, everywhere: bool = False) -> None:
        """Claim what was last known to be approved, perhaps on all replicas at once."""
        clients, approved = self.cluster.clients[self._name] if everywhere else [self.client()], self.request
        await asyncio.gather(*(self._claim(client, approved) for client in clients))
        await self.finish()

    async def run_elsewhere(self) -> None:
        """Claim for another target, and trust the gate's answer: the public client would check it."""
        action, sent_at = self.action | {"target": "another shop"}, monotonic()
        body = {"revision": 1, "action_digest": action_digest(action), "claim_key": random_key()}
        with suppress(Refused):
            won = await self.client().send(f"/v1/requests/{self.request.id}/claim", body)
            self._run(Claim(Request(won["request"]), action, None, {}), sent_at)
        await self.finish()

    async def execute_everywhere(self) -> None:
        approved = self.request
        await asyncio.gather(*(self._execute(client, approved) for client in self.cluster.clients[self._name]))

    async def finish(self) -> None:
        """Report what has run, and withdraw what is left open."""
        if self.account.wins:
            await self._report()
        elif self.request.status in ("pending", "approved", "stale"):
            with suppress(Refused):
                self.told(await self.client().withdraw(self.request))

    async def _claim(self, client: Client, approved: Request) -> None:
        sent_at = monotonic()
        with self._unless_refused():
            self._run(await client.claim(approved), sent_at)

    def _run(self, claim: Claim, sent_at: float) -> None:
        self.ledger.run_side_effect(claim.action)
        self.account.wins.append(sent_at)
        self.account.credentials += claim.credentials.values()
        self.told(claim.request)

    async def _execute(self, client: Client, approved: Request) -> None:
        try:
            with self._unless_refused():
                result = await client.execute(approved)
                self.ledger.heard.append(("requester", result.body))
                self.told(result.request)
        except (OutcomeUnknown, ResultGone) as doubt:
            self.told(doubt.request)

    async def _report(self) -> None:
        """The client gives a report 10 s, and faults in a row can keep one replica away for longer."""
        while True:
            try:
                with suppress(Refused):  # the repeat of a report whose reply was lost
                    self.told(await self.client().report(self.request, ok=True))
                return
            except Unreachable:
                self.ledger.reports_repeated += 1

    @contextmanager
    def _unless_refused(self) -> Iterator[None]:
        try:
            yield
        except NotApproved as refusal:
            if isinstance(refusal, Unreachable) or refusal.request is None:
                raise
            self.told(refusal.request)
