"""An approval is spent once, on the action that was approved."""

import asyncio
from collections import Counter


async def test_of_fifty_racing_claims_on_two_replicas_exactly_one_wins(open_gate):
    gate, replica = await open_gate(), await open_gate()
    request = await gate.approved()
    await replica.get(request)
    replies = await asyncio.gather(*(one.claim(request) for one in [gate, replica] * 25))
    assert Counter(reply.status for reply in replies) == {200: 1, 409: 49}
    await asyncio.gather(gate.services.refusals.end_period(), replica.services.refusals.end_period())
    left_out = sum(event["count"] for event in await gate.events() if event["kind"] == "refusals_left_out")
    kinds = [event["kind"] for event in await gate.events(request)]
    assert kinds == ["created", "approved", "claimed", *["refused"] * (49 - left_out)]


async def test_a_replica_does_not_trust_an_approval_that_it_remembers(open_gate):
    gate, replica = await open_gate(), await open_gate()
    request = await gate.approved()
    (await replica.claim(request)).expect(200)
    assert (await gate.claim(request)).refusal == (409, "claimed")


async def test_a_claim_key_can_be_repeated_for_sixty_seconds(still_gate):
    gate = still_gate
    request = await gate.approved()
    first = (await gate.claim(request, claim_key="k")).expect(200)
    gate.clock.advance(50)
    assert (await gate.claim(request, claim_key="k")).expect(200) == first
    (await gate.claim(request, claim_key="k", action_digest="sha256:other")).expect(409)
    gate.clock.advance(10)
    assert (await gate.claim(request, claim_key="k")).refusal == (409, "claimed")
    assert (await gate.get(request))["action"] is None
    assert (await gate.post(request, "outcome", {"ok": True})).expect(200)["status"] == "succeeded"


async def test_an_outcome_is_reported_once_and_ends_repeats(gate):
    request = await gate.approved()
    assert (await gate.post(request, "outcome", {"ok": True})).refusal == (409, "approved")
    await gate.claim(request, claim_key="k")
    assert (await gate.post(request, "withdraw")).refusal == (409, "claimed")
    (await gate.post(request, "outcome", {"ok": False})).expect(200)
    assert (await gate.post(request, "outcome", {"ok": True})).refusal == (409, "failed")
    assert (await gate.claim(request, claim_key="k")).refusal == (409, "failed")


async def test_another_revision_changes_nothing_and_another_action_voids_the_approval(gate):
    request = await gate.approved()
    assert (await gate.claim(request, revision=2)).refusal == (409, "wrong_revision")
    assert (await gate.get(request))["status"] == "approved"
    assert (await gate.claim(request, action_digest="sha256:" + "0" * 64)).refusal == (409, "stale")
    assert (await gate.claim(request)).refusal == (409, "stale")
    assert (await gate.decide(request)).refusal == (409, "stale")
