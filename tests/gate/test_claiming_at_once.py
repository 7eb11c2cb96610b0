"""A call that nobody need be asked about is asked and claimed in one round trip."""

import asyncio

import pytest

from sayso import AsyncGate, NotApproved
from tests.support.clock import StillClock
from tests.support.harness import PEOPLE, key_of

LOOK = {"tool": "look", "args": {}}
RULE = """
[[rules]]
name = "looks"
when = 'tool == "look"'
then = "allow"
"""


@pytest.fixture
async def gate(open_gate):
    return await open_gate(PEOPLE + RULE, clock=StillClock())


async def submit(gate, claim_key, action=LOOK):
    body = {"action": action, "claim_key": claim_key}
    return await gate.call("agent", "POST", "/v1/requests", body, headers={"Idempotency-Key": "job"})


async def commits(gate):
    return await gate.services.database.value("SELECT sum(commits) FROM requester_loads")


async def test_an_allowed_call_is_stored_claimed_by_one_commit_with_both_events(gate):
    async with AsyncGate(gate.url, key_of("agent")) as agent:
        claim = await agent.ask(**LOOK)
    assert claim.receipt
    assert not claim.request.data.keys() & {"receipt", "credentials"}
    assert await commits(gate) == 1
    events = [(event["kind"], event["status"]) for event in await gate.events(claim.request.data)]
    assert events == [("created", "approved"), ("claimed", "claimed")]
    assert (await gate.claim(claim.request.data)).refusal == (409, "claimed")
    assert (await gate.post(claim.request.data, "outcome", {"ok": True})).expect(200)["status"] == "succeeded"


async def test_only_the_same_claim_key_gets_the_receipt_again_and_only_for_sixty_seconds(gate):
    first = (await submit(gate, "k")).expect(201)
    gate.clock.advance(50)
    assert (await submit(gate, "k")).expect(200) == first
    others = [await submit(gate, "other"), await submit(gate, None)]
    gate.clock.advance(10)
    for reply in [*others, await submit(gate, "k")]:
        assert reply.expect(200)["status"] == "claimed"
        assert not reply.json.keys() & {"receipt", "credentials"}


async def test_of_racing_submissions_with_one_idempotency_key_one_gets_a_receipt(gate):
    replies = await asyncio.gather(*(submit(gate, f"k{n}") for n in range(20)))
    assert sum("receipt" in reply.json for reply in replies) == 1


async def test_the_key_claims_nothing_that_people_are_asked_about(gate):
    action = {"tool": "deploy", "args": {}}
    request = (await submit(gate, "k", action)).expect(201)
    (await gate.decide(request)).expect(200)
    repeat = (await submit(gate, "k", action)).expect(200)
    assert (request["status"], repeat["status"]) == ("pending", "approved")
    assert "receipt" not in request | repeat


async def test_a_replay_through_the_client_does_not_run_again(gate):
    async with AsyncGate(gate.url, key_of("agent")) as agent:
        await agent.ask(**LOOK, key="job")
        with pytest.raises(NotApproved, match="already claimed"):
            await agent.ask(**LOOK, key="job")
