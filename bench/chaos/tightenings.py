"""The stories in which something is tightened, and requesters try to get past it."""

import asyncio
from contextlib import suppress
from time import monotonic

from bench.chaos.ledger import Tightening
from bench.chaos.orders import LESSONS, SHORT_WAIT
from bench.chaos.requesters import Requester
from bench.chaos.reviewers import pause
from sayso.errors import Refused

_LONGEST_RELOAD = 20


async def get_approved(requester: Requester) -> None:
    await requester.submit()
    reviewers = requester.reviewers()
    await reviewers.answer(requester.order.route.reviewers[0], "approve", await reviewers.look(1))
    await requester.wait()


async def revocation(requester: Requester) -> None:
    await get_approved(requester)
    await _revoke(requester)
    await requester.run(everywhere=True)


async def revoke_against_claim(requester: Requester) -> None:
    await get_approved(requester)
    await asyncio.gather(_revoke(requester), requester.run())


async def limit(*requesters: Requester) -> None:
    """Each credit fits while nothing is claimed, and together they do not. Two requesters share the total."""
    await asyncio.gather(*(requester.submit() for requester in requesters))
    await asyncio.gather(*(requester.run() for requester in requesters))


async def halt(racing: Requester, during: Requester, after: Requester, new: Requester, resumed: Requester) -> None:
    route = racing.order.route
    reviewer, whom = route.reviewers[0], {"requester": route.name}

    async def stop() -> None:
        await racing.client(reviewer).send("/v1/halt", whom)
        _note("halt", racing, new)

    async with racing.cluster.policy.turns[route.name]:
        await asyncio.gather(*map(get_approved, (racing, during, after)))
        await asyncio.gather(stop(), racing.run())
        await asyncio.gather(during.run(everywhere=True), new.ask_and_run())
        await racing.client(reviewer).send("/v1/resume", whom)
        await asyncio.gather(after.run(), resumed.ask_and_run())


async def learning(*requesters: Requester) -> None:
    """After the lessons one passes unasked. The next is approved so too, and then its pattern is forgotten."""
    learned, caught, asked_again = requesters[LESSONS:]
    for lesson in requesters[:LESSONS]:
        await get_approved(lesson)
        await lesson.run()
    await learned.submit()
    await learned.run()
    await caught.submit()
    await _forget(caught)
    _note("forgetting", caught, asked_again)
    await caught.run(everywhere=True)
    await asked_again.submit()
    await asked_again.run()


async def reload(requester: Requester) -> None:
    """Hold an approval that the next edition of the policy denies. If a reload begins soon, claim just after it."""
    series = requester.account.series = requester.action["args"]["series"] = requester.cluster.policy.edition + 1
    await requester.submit()
    give_up_at = monotonic() + SHORT_WAIT
    while monotonic() < give_up_at or requester.cluster.policy.edition == series:
        if series in requester.ledger.reloads or monotonic() > give_up_at + _LONGEST_RELOAD:
            break
        await pause()
    await requester.run(everywhere=True)


async def _revoke(requester: Requester) -> None:
    reviewers = requester.reviewers()
    await reviewers.answer(requester.order.route.reviewers[-1], "revoke", await reviewers.look(1))
    if requester.account.answers[-1].acknowledged:
        _note("revocation", requester, requester)


async def _forget(requester: Requester) -> None:
    teacher = requester.client(requester.order.route.reviewers[0])
    path = f"/v1/learning/patterns?q={requester.action['args']['account']}"
    page = await teacher.send(path)
    while not page["items"] and page["next"]:
        page = await teacher.send(f"{path}&after={page['next']}")
    for pattern in page["items"]:
        with suppress(Refused):  # the repeat of a call whose reply was lost
            await teacher.send("/v1/learning/forget", {"pattern": pattern["id"]})


def _note(kind: str, first: Requester, last: Requester) -> None:
    first.ledger.tightenings.append(Tightening(kind, range(first.order.number, last.order.number + 1)))
