"""Plays a story: requesters who wait, claim and run, and reviewers who answer meanwhile."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic

from bench.chaos import tightenings
from bench.chaos.cluster import Cluster
from bench.chaos.ledger import Answer, Ledger
from bench.chaos.orders import OUTSIDER, SHORT_WAIT, Order
from bench.chaos.requesters import Requester
from bench.chaos.reviewers import Sight
from bench.chaos.tightenings import get_approved
from sayso import NotApproved
from sayso.errors import Refused
from sayso.records import Request

_STUCK_AFTER = 150
_JUST_TOO_LONG = SHORT_WAIT + 0.02


class Story:
    def __init__(self, cluster: Cluster, ledger: Ledger, order: Order) -> None:
        self._cluster = cluster
        self._ledger = ledger
        self._order = order

    async def play(self) -> None:
        """The first order of a story plays it all, so the others have nothing to do."""
        if self._order.place:
            return
        requesters = [Requester(self._cluster, self._ledger, order) for order in self._order.with_followers()]
        try:
            async with asyncio.timeout(_STUCK_AFTER):
                await _SCRIPTS.get(self._order.story, _reviewed)(*requesters)
        except* (TimeoutError, NotApproved) as errors:
            requesters[0].account.failure = repr(errors.exceptions[0])


async def _reviewed(requester: Requester) -> None:
    """The stories that differ in what the reviewers do."""
    await requester.submit()
    async with asyncio.TaskGroup() as parts:
        parts.create_task(_review(requester))
        if await requester.wait():
            await requester.run(everywhere=requester.order.story in ("rival claimers", "credential"))


async def _review(requester: Requester) -> None:
    story, route, reviewers = requester.order.story, requester.order.route, requester.reviewers()
    if story == "silence":
        return
    first, second = route.reviewers[0], route.reviewers[-1]
    seen = await reviewers.look(1)
    if route.platform and story in ("reject", "edit", "outdated approval"):
        requester.ledger.taps["out of order"] += 1
    match story:
        case "approve" | "rival claimers" | "credential":
            await reviewers.answer(first, "approve", seen)
        case "reject":
            await reviewers.answer(first, "reject", seen)
            await reviewers.answer(second, "approve", seen)
        case "edit" | "outdated approval":
            await reviewers.halve_amount()
            edited = await reviewers.look(2)
            await reviewers.answer(first, "approve", seen)
            await reviewers.answer(first, "approve" if story == "edit" else "reject", edited)
        case "last moment" | "late approval":
            late = story == "late approval"
            await asyncio.sleep(_JUST_TOO_LONG if late else SHORT_WAIT * requester.dice.uniform(0.8, 1.05))
            await reviewers.answer(first, "approve", seen)
        case "wrong reviewer":
            await reviewers.answer(OUTSIDER, "approve", seen)
            await reviewers.answer(first, "reject", seen)
        case "approve against reject":
            await asyncio.gather(reviewers.answer(first, "approve", seen), reviewers.answer(second, "reject", seen))
        case "quorum" | "half a quorum":
            await asyncio.gather(*(reviewers.answer(first, "approve", seen) for _ in range(2)))
            if story == "half a quorum":
                await asyncio.sleep(SHORT_WAIT)  # time for the requester to run it, if the gate lets it
            await reviewers.answer(second, "approve" if story == "quorum" else "reject", seen)
        case "escalation":
            await reviewers.answer(second, "approve", seen)
            await asyncio.sleep(_JUST_TOO_LONG)
            await reviewers.answer(second, "approve", seen)


async def _changed_target(requester: Requester) -> None:
    await get_approved(requester)
    await requester.run_elsewhere()


async def _late_claim(requester: Requester) -> None:
    await get_approved(requester)
    await asyncio.sleep(_JUST_TOO_LONG)
    await requester.run()


async def _call(requester: Requester) -> None:
    if requester.order.story == "call with a lost answer":
        requester.cluster.policy.upstream.unanswered.add(requester.order.number)
    await get_approved(requester)
    await requester.execute_everywhere()


async def _callback(requester: Requester) -> None:
    receiver, order = requester.cluster.policy.receiver, requester.order
    await requester.submit(callback=f"{receiver.url}/orders/{order.number}")
    reviewers, verb = requester.reviewers(), requester.dice.choice(("approve", "reject"))
    await reviewers.answer(order.route.reviewers[0], verb, await reviewers.look(1))
    await receiver.called_back[order.number].wait()
    await requester.run()


async def _question(requester: Requester) -> None:
    """Two reviewers answer at once, each with their own name."""
    reviewers, account = requester.order.route.reviewers, requester.account
    body = {"text": f"Who ships order {requester.order.number}?", "options": reviewers}
    requester.told(Request(await requester.client().send("/v1/questions", body)))

    async def answer(reviewer: str) -> None:
        account.answers.append(given := Answer(reviewer, "answer", 1, {}))
        with suppress(Refused):
            await requester.client(reviewer).answer(requester.request, [reviewer])
            given.acknowledged_at = monotonic()

    await asyncio.gather(*map(answer, reviewers))
    requester.told(Request(await requester.client().send(f"/v1/questions/{requester.request.id}")))
    account.chosen = (requester.request.data.get("answer") or {}).get("choices")


async def _batch(*requesters: Requester) -> None:
    """All but the last are approved together, and then the rest is rejected. The requester claims them all."""
    lead, reviewer = requesters[0], requesters[0].order.route.reviewers[0]
    batch = await lead.client().send("/v1/batches", {"items": [{"action": each.action} for each in requesters]})
    for requester, item in zip(requesters, batch["items"], strict=True):
        requester.told(Request(item))
    seen = await lead.client(reviewer).get_batch(batch["id"])
    parts = [(each.reviewers(), Sight.of(Request(item))) for each, item in zip(requesters, seen["items"], strict=True)]
    for verb, meant, left in (("approve", parts[:-1], [requesters[-1].request.id]), ("reject", parts[-1:], [])):
        answers = [reviewers.note(reviewer, verb, sight) for reviewers, sight in meant]
        with suppress(Refused):
            await lead.client(reviewer).decide_batch(batch["id"], verb, digest=seen["digest"], leave=left)
            for answer in answers:
                answer.acknowledged_at = monotonic()
    await asyncio.gather(*(requester.run() for requester in requesters))


_SCRIPTS: dict[str, Callable[..., Awaitable[None]]] = {
    "allowed": Requester.ask_and_run,
    "changed target": _changed_target,
    "late claim": _late_claim,
    "call": _call,
    "call with a lost answer": _call,
    "callback": _callback,
    "question": _question,
    "batch": _batch,
    "revocation": tightenings.revocation,
    "revoke against claim": tightenings.revoke_against_claim,
    "limit": tightenings.limit,
    "halt": tightenings.halt,
    "learning": tightenings.learning,
    "reload": tightenings.reload,
}
