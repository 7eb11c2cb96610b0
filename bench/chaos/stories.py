"""Plays one order's story: a requester who waits, claims and runs, and reviewers who answer meanwhile."""

import asyncio
import random
from contextlib import suppress

from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Ledger
from bench.chaos.orders import OUTSIDER, Order
from bench.chaos.reviewers import ApiReviewers, ChatReviewers, Reviewers
from sayso import AsyncGate, NotApproved
from sayso.errors import Refused, Unreachable
from sayso.records import Claim, Request

_STUCK_AFTER = 150
_SHORT_DEADLINE = 2
_RIVALS = 3


class Story:
    """Every call goes to a replica drawn anew, so that a request is made on one, decided on another, and so on."""

    def __init__(self, cluster: Cluster, ledger: Ledger, order: Order) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._order = order
        self._account = ledger.accounts[order.number]
        self._dice = random.Random(order.seed)

    async def play(self) -> None:
        try:
            async with asyncio.timeout(_STUCK_AFTER), asyncio.TaskGroup() as parts:
                request = await self._submit()
                kind = ChatReviewers if self._order.route.platform else ApiReviewers
                parts.create_task(self._review(kind(self._cluster, self._ledger, self._order, request.id)))
                parts.create_task(self._wait_and_run(request))
        except* (TimeoutError, NotApproved) as errors:
            self._account.failure = repr(errors.exceptions[0])

    def _requester(self) -> AsyncGate:
        return self._cluster.client(f"requester {self._order.route.name}", self._dice)

    def _told(self, request: Request) -> Request:
        self._account.statuses.add(request.status)
        return request

    async def _submit(self) -> Request:
        order = self._order
        request = await self._requester().submit(
            "refund",
            {"order": order.number, "amount": order.amount},
            target="shop",
            expires_in=_SHORT_DEADLINE if order.story in ("silence", "last moment") else None,
        )
        self._account.request_id = request.id
        return self._told(request)

    async def _wait_and_run(self, request: Request) -> None:
        while request.status == "pending":
            with suppress(Unreachable):  # a wait gives up soon after the deadline, which the short ones reach
                request = self._told(await self._requester().wait(request))
        if request.status != "approved":
            return
        claimers = _RIVALS if self._order.story == "rival claimers" else 1
        if any(await asyncio.gather(*(self._claim_and_run(request) for _ in range(claimers)))):
            await self._report(request)
        elif self._order.story == "changed target":
            with suppress(Refused):
                self._told(await self._requester().withdraw(request))

    async def _report(self, request: Request) -> None:
        """The client gives a report 10 s, and faults in a row can keep one replica away for longer."""
        while True:
            try:
                with suppress(Refused):  # the repeat of a report whose reply was lost
                    self._told(await self._requester().report(request, ok=True))
                return
            except Unreachable:
                self._ledger.reports_repeated += 1

    async def _claim_and_run(self, request: Request) -> Claim | None:
        target = "another shop" if self._order.story == "changed target" else "shop"
        try:
            claim = await self._requester().claim(request, target=target)
        except Unreachable:
            raise
        except NotApproved as refusal:
            if refusal.request:
                self._told(refusal.request)
            return None
        self._ledger.run_side_effect(claim.action)
        self._told(claim.request)
        return claim

    async def _review(self, reviewers: Reviewers) -> None:
        story, route = self._order.story, self._order.route
        if story == "silence":
            return
        first, second = route.reviewers[0], route.reviewers[-1]
        seen = await reviewers.look(1)
        match story:
            case "approve" | "rival claimers" | "changed target":
                await reviewers.answer(first, "approve", seen)
            case "reject":
                await reviewers.answer(first, "reject", seen)
                self._count_late_tap()
                await reviewers.answer(second, "approve", seen)
            case "edit" | "outdated approval":
                await reviewers.halve_amount()
                edited = await reviewers.look(2)
                self._count_late_tap()
                await reviewers.answer(first, "approve", seen)
                await reviewers.answer(first, "approve" if story == "edit" else "reject", edited)
            case "last moment":
                await asyncio.sleep(_SHORT_DEADLINE * self._dice.uniform(0.8, 1.05))
                await reviewers.answer(first, "approve", seen)
            case "wrong reviewer":
                await reviewers.answer(OUTSIDER, "approve", seen)
                await reviewers.answer(first, "reject", seen)
            case "approve against reject":
                await asyncio.gather(reviewers.answer(first, "approve", seen), reviewers.answer(second, "reject", seen))
            case "quorum" | "half a quorum":
                await asyncio.gather(*(reviewers.answer(first, "approve", seen) for _ in range(2)))
                await reviewers.answer(second, "approve" if story == "quorum" else "reject", seen)

    def _count_late_tap(self) -> None:
        if self._order.route.platform:
            self._ledger.taps["out of order"] += 1
