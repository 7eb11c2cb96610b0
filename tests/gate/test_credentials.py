"""A credential leaves the gate only in a winning claim."""

import logging

import pytest

from sayso_bot.server.settings import read_config
from tests.gate.test_privacy import dump
from tests.support.harness import PEOPLE

VALUE = "the-payment-credential"
PAYMENTS = f"""{PEOPLE}
[tools.deploy]
release = ["payments"]
[credentials.payments]
value = "{VALUE}"
requesters = ["agent"]
[credentials.unrelated]
value = "the-unrelated-credential"
requesters = ["agent"]
"""


@pytest.fixture
async def gate(open_gate):
    return await open_gate(PAYMENTS)


async def take_the_right_away(gate):
    gate.config_path.write_text(gate.config_path.read_text().replace('["agent"]', '["other"]'))
    await gate.services.epochs.put_in_force(read_config(gate.config_path))


async def test_a_winning_claim_and_its_repeat_get_the_named_credentials(gate):
    request = await gate.approved()
    assert request["release"] == ["payments"]
    for _ in range(2):
        reply = await gate.claim(request, claim_key="one-attempt")
        assert reply.expect(200)["credentials"] == {"payments": VALUE}
        assert reply.headers["Cache-Control"] == "no-store"
    gate.clock.advance(61)
    (await gate.claim(request, claim_key="one-attempt")).expect(409)
    assert (await gate.claim(await gate.approved(tool="restart"))).expect(200)["credentials"] == {}


async def test_no_other_answer_log_or_table_holds_a_credential(gate, caplog):
    caplog.set_level(logging.DEBUG)
    request, changed = await gate.ask(), await gate.approved()
    replies = [
        await gate.claim(request),
        await gate.decide(request),
        await gate.claim(request, who="other"),
        await gate.claim(request, who="first"),
        await gate.claim(request, revision=2),
        await gate.claim(changed, action_digest="sha256:" + "0" * 64),
    ]
    won = (await gate.claim(request, claim_key="winner")).expect(200)
    assert won.pop("credentials") == {"payments": VALUE}
    replies += [
        await gate.claim(request),
        await gate.call("agent", "GET", "/v1/requests"),
        await gate.call("first", "GET", f"/v1/requests/{request['id']}"),
        await gate.post(request, "outcome", {"ok": False, "note": f"the bank refused {VALUE}"}),
        await gate.claim(request, claim_key="winner"),
    ]
    assert [reply.status for reply in replies] == [409, 200, 404, 403, 409, 409, 409, 200, 200, 200, 409]
    everything = f"{request} {won} {replies} {caplog.text} {await dump(gate)}"
    assert VALUE not in everything
    assert VALUE.encode().hex() not in everything


async def test_a_requester_that_is_not_listed_is_denied(gate):
    request = await gate.ask(who="other")
    assert (request["status"], request["reason"]) == ("denied", "credential_not_allowed")
    (await gate.claim(request)).expect(409)


async def test_a_right_taken_away_stops_a_claim_and_a_repeat(gate):
    approved, claimed = await gate.approved(), await gate.approved()
    (await gate.claim(claimed, claim_key="winner")).expect(200)
    await take_the_right_away(gate)
    assert (await gate.claim(approved)).refusal == (409, "stale")
    assert (await gate.claim(claimed, claim_key="winner")).refusal == (409, "credential_not_allowed")
