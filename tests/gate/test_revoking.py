"""Taking back an approval before it is claimed."""

import asyncio

import pytest

from sayso import AsyncGate, NotApproved
from sayso.ruling import Ruling
from tests.support.harness import TWO_STAGES, key_of
from tests.support.inbox import Visitor


def read(gate, tool="read_file", **fields):
    return gate.ask(tool, {"path": "a.txt"}, action={"workspace": "/data/x"}, **fields)


async def test_a_revoked_approval_cannot_be_claimed_and_the_automation_learns_why(gate):
    request = await gate.approved()
    async with AsyncGate(gate.url, key_of("agent")) as agent, AsyncGate(gate.url, key_of("second")) as second:
        approved = await agent.get(request["id"])
        for comment in (None, "Wrong service", None):  # a repeat is no error, and may bring the reason
            await second.decide(request["id"], "revoke", digest=request["digest"], comment=comment)
        with pytest.raises(NotApproved, match="was revoked by second: Wrong service") as refusal:
            await agent.claim(approved)

    assert (refusal.value.status, refusal.value.reason) == ("rejected", "revoked")
    assert "A reviewer revoked its approval" in Ruling.refusing(refusal.value).message
    assert (await gate.decide(request)).refusal == (409, "rejected")
    [event] = [event for event in await gate.events(request) if event["kind"] == "revoked"]
    assert (event["reviewer"], event["digest"]) == ("second", request["digest"])


async def test_only_an_approval_is_revoked_and_only_by_someone_who_could_have_rejected_it(open_gate):
    gate = await open_gate(TWO_STAGES)
    request = await gate.ask()
    assert (await gate.decide(request, "revoke")).refusal == (409, "pending")
    (await gate.decide(request)).expect(200)
    for who in ("agent", "second", "outsider"):
        assert (await gate.decide(request, "revoke", who=who)).status == 403
    assert (await gate.decide(request, "revoke", digest="0" * 64)).refusal == (409, "wrong_digest")
    (await gate.claim(request)).expect(200)
    assert (await gate.decide(request, "revoke")).refusal == (409, "claimed")


async def test_a_race_with_the_claim_has_one_winner_and_the_loser_is_told_who(gate, open_gate):
    replica = await open_gate()

    async def race(number):
        request = await gate.approved(args={"number": number})
        claimer, revoker = (gate, replica) if number % 2 else (replica, gate)
        claim, revocation = await asyncio.gather(claimer.claim(request), revoker.decide(request, "revoke"))
        return claim.refusal, revocation.refusal, (await gate.get(request))["status"]

    assert set(await asyncio.gather(*map(race, range(20)))) <= {
        ((200, None), (409, "claimed"), "claimed"),
        ((409, "rejected"), (200, None), "rejected"),
    }


@pytest.mark.parametrize("revoked", [2, 3], ids=["the approval that unlocked it", "a learned approval"])
async def test_a_revocation_locks_the_pattern(gate, revoked):
    requests = []
    for _ in range(3):
        requests.append(await read(gate))
        (await gate.decide(requests[-1])).expect(200)
    requests.append(await read(gate))
    assert requests[-1]["decided_by"] == ["learned"]

    (await gate.decide(requests[revoked], "revoke", who="second")).expect(200)

    assert (await read(gate))["status"] == "pending"


async def test_a_grant_ends_with_the_approval_that_it_came_with(gate):
    request = await read(gate)
    (await gate.decide(request, "trust_project")).expect(200)
    assert (await read(gate, "edit_file"))["decided_by"] == ["learned"]
    (await gate.decide(request, "revoke", who="second")).expect(200)
    assert (await read(gate, "edit_file"))["status"] == "pending"


async def test_the_inbox_revokes_and_says_so_in_its_records(gate):
    request, visitor = await gate.approved(), await Visitor.signed_in(gate)
    here = f"/inbox/requests/{request['id']}"
    page = await visitor.post(here, (await visitor.get(here)).buttons["Revoke"])
    assert "It will not run" in page.notices[0]
    assert "Revoke" not in page.buttons
    assert "Approval revoked by first" in (await visitor.get("/inbox/history")).text
    assert "Revoked" in (await visitor.get("/inbox/learned/decisions")).text
