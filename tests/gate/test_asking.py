"""Creating, repeating, listing and waiting."""

import asyncio
import hashlib
from collections import Counter

from tests.support.harness import PEOPLE, TWO_STAGES
from tests.support.waiting import start_waiting

ACTION = {"tool": "deploy", "args": {"service": "web"}}
THREE_OPEN = PEOPLE.replace("[requesters.agent]", "[requesters.agent]\nmax_open = 3")


def create(gate, key, action=ACTION, who="agent"):
    return gate.call(who, "POST", "/v1/requests", {"action": action}, headers={"Idempotency-Key": key})


async def listed(gate, who, query=""):
    page = (await gate.call(who, "GET", f"/v1/requests?{query}")).expect(200)
    return [item["id"] for item in page["items"]], page["next"]


async def test_the_action_comes_back_as_sent_with_its_canonical_digest(gate):
    request = await gate.ask("pay", {"b": 1.0, "a": "é"}, metadata={"run": [7]})
    assert (request["action"], request["metadata"]) == ({"tool": "pay", "args": {"b": 1, "a": "é"}}, {"run": [7]})
    canonical = '{"args":{"a":"é","b":1},"tool":"pay"}'.encode()
    assert request["action_digest"] == "sha256:" + hashlib.sha256(canonical).hexdigest()


async def test_a_repeated_key_gives_the_request_as_it_is_now(gate):
    request = (await create(gate, "k")).expect(201)
    await gate.decide(request, "reject")
    again = (await create(gate, '"k"', dict(reversed(ACTION.items())))).expect(200)
    assert (again["id"], again["status"]) == (request["id"], "rejected")
    assert (await create(gate, "k", {"tool": "drop", "args": {}})).refusal == (422, "key_reused")
    assert (await create(gate, "")).refusal == (422, "bad_idempotency_key")
    assert (await create(gate, "k", who="other")).expect(201)["id"] != request["id"]


async def test_racing_repeats_make_one_request(open_gate):
    gates = [await open_gate(THREE_OPEN), await open_gate(THREE_OPEN)]
    replies = await asyncio.gather(*(create(gate, "k") for gate in gates * 10))
    assert Counter(reply.status for reply in replies) == {201: 1, 200: 19}
    assert len({reply.json["id"] for reply in replies}) == len(await gates[0].events()) == 1


async def test_max_open_is_exact_under_a_race(open_gate):
    gate, replica = await open_gate(THREE_OPEN), await open_gate(THREE_OPEN)
    replies = await asyncio.gather(*(create(one, str(key)) for key, one in enumerate([gate, replica] * 10)))
    assert Counter(reply.status for reply in replies) == {201: 3, 429: 17}
    key, request = next((str(key), reply.json) for key, reply in enumerate(replies) if reply.status == 201)
    (await create(gate, key)).expect(200)
    await gate.ask(who="other")

    await gate.decide(request)
    assert (await create(gate, "next")).refusal == (429, "too_many_open")
    await gate.claim(request)
    assert [(await create(gate, key)).status for key in ("next", "one more")] == [201, 429]


async def test_pages_hold_each_own_request_once_and_newest_first(gate):
    requests = [await gate.ask() for _ in range(4)]
    await gate.ask(who="other")
    await gate.decide(requests[1], "reject")
    first, following = await listed(gate, "agent", "limit=2&status=")
    await gate.ask()
    second, end = await listed(gate, "agent", f"limit=2&after={following}")
    assert (first + second, end) == ([request["id"] for request in reversed(requests)], None)
    assert await listed(gate, "agent", "status=rejected") == ([requests[1]["id"]], None)


async def test_a_page_of_large_requests_ends_early(gate, monkeypatch):
    monkeypatch.setattr("sayso_storage.requests.search.PAGE_BYTES", 1000)
    older, newer = [(await gate.ask(args={"text": "x" * 1000}))["id"] for _ in range(2)]
    assert await listed(gate, "agent") == ([newer], newer)
    assert await listed(gate, "agent", f"after={newer}") == ([older], None)


async def test_a_reviewer_lists_only_what_has_reached_their_stage(open_gate):
    gate = await open_gate(TWO_STAGES)
    request = await gate.ask()
    assert [(await listed(gate, who))[0] for who in ("first", "second", "outsider")] == [[request["id"]], [], []]
    gate.clock.advance(601)
    await gate.until(request, waiting_for=["first", "second"])
    assert (await listed(gate, "second"))[0] == [request["id"]]


async def test_a_listing_merges_stages_by_age_and_pages_through_them(open_gate):
    gate = await open_gate(TWO_STAGES)
    escalated = await gate.ask()
    gate.clock.advance(601)
    await gate.until(escalated, waiting_for=["first", "second"])
    older, newer = escalated["id"], (await gate.ask())["id"]
    for who in ("agent", "first"):
        assert await listed(gate, who, "limit=1") == ([newer], newer)
        assert await listed(gate, who, f"after={newer}") == ([older], None)
    assert await listed(gate, "second", "limit=1") == ([older], None)


async def test_a_wait_that_runs_out_gives_the_pending_request(gate):
    request = await gate.ask()
    assert await gate.get(request, wait=0.05) == request


async def test_a_withdrawal_ends_a_wait(gate):
    request = await gate.ask()
    waiting = await start_waiting(gate, request)
    await gate.post(request, "withdraw")
    assert (await waiting)["status"] == "withdrawn"


async def test_a_closing_gate_sends_its_waiters_away(gate):
    waiting = await start_waiting(gate, await gate.ask())
    gate.services.waiters.close()
    assert (await waiting)["status"] == "pending"
