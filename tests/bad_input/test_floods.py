"""A flood of refused attempts leaves a bounded trail that still adds up, and real work goes on."""

import asyncio
from collections import Counter

import pytest

from sayso_gate.engine.refusals import KEPT_OF_STRANGERS, KEPT_PER_SOURCE, PERIOD_SECONDS, SUMMARY
from sayso_gate.model.errors import Forbidden
from sayso_storage.chats import Message
from tests.support.harness import running_gate
from tests.support.waiting import eventually


async def events_of(gate, kind):
    return [event for event in await gate.events() if event["kind"] == kind]


async def refuse_claims(gate, count, who="agent"):
    request = await gate.ask(who=who)
    assert {reply.status for reply in await asyncio.gather(*(gate.claim(request) for _ in range(count)))} == {409}


async def test_bad_keys_leave_nothing_in_the_trail(gate):
    before = await gate.events()
    replies = await asyncio.gather(*(gate.call(f"guess{n}", "POST", "/v1/requests", {}) for n in range(200)))
    assert {reply.status for reply in replies} == {401}
    assert await gate.events() == before


async def test_one_requesters_flood_is_summed_up_each_period_and_hides_nobody_else(gate):
    await refuse_claims(gate, KEPT_PER_SOURCE + 70)
    await refuse_claims(gate, 1, who="other")
    kept = Counter(event["requester"] for event in await events_of(gate, "refused"))
    assert kept == {"agent": KEPT_PER_SOURCE, "other": 1}
    gate.clock.advance(PERIOD_SECONDS)
    summaries = await eventually(lambda: events_of(gate, SUMMARY))
    assert summaries == [{"kind": SUMMARY, "count": 70, "causes": {"pending": 70}}]
    await refuse_claims(gate, 1)
    assert len(await events_of(gate, "refused")) == kept.total() + 1


async def test_strangers_share_one_ration_while_real_work_goes_on(gate):
    interactions = gate.services.interactions("telegram")

    async def tap_and_command(user):
        with pytest.raises(Forbidden):
            await interactions.press(user, Message("1", "1"), "A" * 40)
        with pytest.raises(Forbidden):
            await interactions.identify(user)

    flood = asyncio.gather(*(tap_and_command(str(user)) for user in range(500)))
    request = await gate.approved()
    (await gate.claim(request)).expect(200)
    await flood
    (await gate.decide(request, "reject", who="second")).expect(409)
    await gate.services.refusals.end_period()
    kept = Counter(event.get("reviewer") for event in await events_of(gate, "refused"))
    assert kept == {None: KEPT_OF_STRANGERS, "second": 1}
    assert [event["count"] for event in await events_of(gate, SUMMARY)] == [1000 - KEPT_OF_STRANGERS]


async def test_a_gate_that_stops_writes_its_last_summary(gate, sayso_home):
    async with running_gate(gate.database_url, sayso_home) as replica:
        await refuse_claims(replica, KEPT_PER_SOURCE + 2)
    assert [event["count"] for event in await events_of(gate, SUMMARY)] == [2]
