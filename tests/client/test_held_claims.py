"""Waiting and claiming in one call."""

import asyncio

import pytest

from sayso import AsyncGate, NotApproved
from sayso_bot.server.settings import read_config
from tests.support.harness import key_of
from tests.support.waiting import eventually

ARGS = {"order": "17", "amount": 40}


@pytest.fixture
def agent(gate, connect):
    return connect(gate.url, key_of("agent"))


async def until_held(gate, request, held=True):
    async with asyncio.timeout(20):
        while (request.id in gate.services.waiters._waiting) != held:
            await gate.get(request.data)


async def held_claim(gate, agent, **binding):
    request = await agent.submit("refund", ARGS, **binding)
    claiming = asyncio.ensure_future(agent.claim(request, wait=30, **binding))
    await until_held(gate, request)
    return request, claiming


async def kinds(gate, request):
    return [event["kind"] for event in await gate.events(request.data)]


async def test_a_held_claim_wins_as_soon_as_the_request_is_approved(gate, agent):
    request, claiming = await held_claim(gate, agent, target="shop")
    (await gate.decide(request.data)).expect(200)
    claim = await claiming
    assert claim.action == {"tool": "refund", "args": ARGS, "target": "shop"}
    assert claim.receipt
    assert await kinds(gate, request) == ["created", "approved", "claimed"]


async def test_a_wait_that_runs_out_is_no_refused_attempt(gate, agent):
    request = await agent.submit("refund", ARGS)
    with pytest.raises(NotApproved) as raised:
        await agent.claim(request, wait=0.1)
    assert raised.value.status == "pending"
    assert await kinds(gate, request) == ["created"]


async def test_a_rejection_ends_a_held_claim(gate, agent):
    request, claiming = await held_claim(gate, agent)
    (await gate.decide(request.data, verb="reject")).expect(200)
    with pytest.raises(NotApproved) as raised:
        await claiming
    assert raised.value.status == "rejected"


async def test_a_later_revision_refuses_the_held_claim_and_is_claimed_by_itself(gate, agent):
    request, claiming = await held_claim(gate, agent)
    revised = await agent.revise(request, ARGS | {"amount": 30})
    (await gate.decide(revised.data)).expect(200)
    assert (await claiming).args == ARGS | {"amount": 30}
    assert await kinds(gate, request) == ["created", "revised", "approved", "refused", "claimed"]


async def test_live_preconditions_are_worked_out_after_the_wait(gate, agent):
    world = {"price": "1"}
    request, claiming = await held_claim(gate, agent, preconditions=lambda **_: dict(world))
    world["price"] = "2"
    (await gate.decide(request.data)).expect(200)
    with pytest.raises(NotApproved) as raised:
        await claiming
    assert raised.value.status == "stale"


async def test_a_caller_that_has_hung_up_claims_nothing(gate):
    async with AsyncGate(gate.url, key_of("agent")) as agent:
        request, claiming = await held_claim(gate, agent)
        claiming.cancel()
        await until_held(gate, request, held=False)
        (await gate.decide(request.data)).expect(200)
        assert (await agent.claim(request)).args == ARGS


async def reload(gate, agent_key):
    gate.config_path.write_text(gate.config_path.read_text().replace(key_of("agent"), agent_key))
    await gate.services.epochs.put_in_force(read_config(gate.config_path))


async def test_a_key_that_is_revoked_during_the_wait_claims_nothing(gate, agent):
    request, claiming = await held_claim(gate, agent)
    await reload(gate, key_of("successor"))
    (await gate.decide(request.data)).expect(200)
    with pytest.raises(NotApproved, match="revoked"):
        await claiming
    (await gate.claim(request.data, who="successor")).expect(200)


async def test_a_key_that_is_revoked_during_the_wait_reads_nothing(gate, agent):
    request = await agent.submit("refund", ARGS)
    reading = asyncio.ensure_future(gate.call("agent", "GET", f"/v1/requests/{request.id}?wait=30"))
    await until_held(gate, request)
    await reload(gate, key_of("successor"))
    (await gate.decide(request.data)).expect(200)
    assert (await reading).refusal == (401, "bad_key")


async def test_a_reload_that_keeps_the_key_keeps_the_held_claim(gate, agent):
    request, claiming = await held_claim(gate, agent)
    await reload(gate, key_of("agent"))
    (await gate.decide(request.data)).expect(200)
    assert (await claiming).args == ARGS


async def test_a_caller_gets_whole_requests_although_the_wait_takes_short_answers(gate, agent):
    async def answered_with(verb):
        asking = asyncio.ensure_future(agent.ask("refund", ARGS))
        [request_id] = await eventually(lambda: list(gate.services.waiters._waiting))
        request = await agent.get(request_id)
        (await gate.decide(request.data, verb, comment="because")).expect(200)
        return await asking

    with pytest.raises(NotApproved) as raised:
        await answered_with("reject")
    claim = await answered_with("approve")
    assert claim.args == ARGS
    for request in (raised.value.request, claim.request):
        assert (request.comment, request.decided_by, request.data["tool"]) == ("because", ["first"], "refund")
