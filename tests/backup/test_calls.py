"""A call is not sent again because the database has forgotten it."""

import asyncio

import pytest

from sayso_bot.demo.standins.payments import PaymentService
from sayso_gate.api.mcp.results import unanswered
from sayso_gate.model.action import Action
from sayso_gate.model.request import Contents
from sayso_gate.rules.transitions.create import Asked
from tests.backup.test_rewind import in_the_head, snapshot
from tests.support.harness import AGENT, PEOPLE

REFUND = {"tool": "refund", "args": {"order": "A-1", "amount": 10}}
ALLOWED = """
[[rules]]
name = "refunds"
when = 'tool == "refund" && amount <= 50'
then = "allow"
"""


@pytest.fixture
async def service():
    async with PaymentService("the-payment-service-key") as service:
        yield service


@pytest.fixture
def start(open_gate, service):
    return lambda: open_gate(PEOPLE + service.config("agent") + ALLOWED)


async def ask(gate, status=201):
    reply = await gate.call("agent", "POST", "/v1/requests", {"action": REFUND}, headers={"Idempotency-Key": "once"})
    return reply.expect(status)


async def test_a_revived_call_that_a_rule_allowed_is_sent_by_no_repeat(start, service, database_url, sayso_home):
    one, two = await start(), await start()
    equal_call = Asked(caller=AGENT, contents=Contents(action=Action(**REFUND)))
    request, (chained, _) = await ask(one), await one.services.equal_calls.submit(equal_call)
    rewind = await snapshot(database_url)
    (await one.post(request, "execute")).expect(200)
    await in_the_head(one, sayso_home)
    await rewind()
    assert (await two.post(request, "execute")).refusal == (409, "expired")
    assert (await two.post(await ask(two, 200), "execute")).refusal == (409, "expired")
    assert len(service.received) == 1

    rejoined, _ = await two.services.equal_calls.submit(equal_call)
    assert rejoined.id == chained.id
    assert "may have been made already" in str(unanswered(rejoined, None))
    two.clock.advance(3601)
    assert (await two.services.equal_calls.submit(equal_call))[0].id != chained.id


async def test_a_rewind_that_the_head_misses_sends_nothing_again(start, service, database_url, monkeypatch):
    monkeypatch.setattr("sayso_gate.features.audit.head.HeadFile.read_own", lambda _: None)
    gate = await start()
    request = await ask(gate)
    rewind = await snapshot(database_url)
    service.answers_flow.clear()
    in_flight = asyncio.create_task(gate.post(request, "execute"))
    await service.until_received(1)
    await rewind()
    service.answers_flow.set()
    assert (await in_flight).refusal == (409, "outcome_unknown")
    assert (await gate.post(request, "execute")).refusal == (409, "outcome_unknown")
    assert len(service.received) == 1


async def test_the_repeat_of_a_lost_request_asks_and_carries_the_same_key(start, service, database_url, sayso_home):
    gate = await start()
    rewind = await snapshot(database_url)
    (await gate.post(await ask(gate), "execute")).expect(200)
    await in_the_head(gate, sayso_home)
    await rewind()
    restarted = await start()
    repeat = await ask(restarted)
    assert (await restarted.post(repeat, "execute")).refusal == (409, "pending")
    assert "may have been made already" in repeat["reasons"][0]
    (await restarted.decide(repeat)).expect(200)
    (await restarted.post(repeat, "execute")).expect(200)
    first, second = (call.headers["Idempotency-Key"] for call in service.received)
    assert first == second

    assert await restarted.services.limits.acknowledge()
    assert (await restarted.ask(**REFUND))["status"] == "approved"


async def test_each_item_of_a_lost_batch_carries_its_own_key_again(start, service, database_url, sayso_home):
    async def run(gate):
        items = [{"action": REFUND}, {"action": REFUND, "key": "its own"}, {"action": REFUND}]
        sent = await gate.call("agent", "POST", "/v1/batches", {"items": items}, headers={"Idempotency-Key": "once"})
        for item in sent.expect(201)["items"]:
            if item["status"] == "pending":
                (await gate.decide(item)).expect(200)
            (await gate.post(item, "execute")).expect(200)

    gate = await start()
    rewind = await snapshot(database_url)
    await run(gate)
    await in_the_head(gate, sayso_home)
    await rewind()
    await run(await start())
    keys = [call.headers["Idempotency-Key"] for call in service.received]
    assert (len(set(keys)), keys[:3]) == (3, keys[3:])


async def test_a_batch_asks_if_history_is_lost_while_it_is_being_judged(start, database_url, sayso_home):
    gate = await start()
    rewind = await snapshot(database_url)
    (await gate.post(await ask(gate), "execute")).expect(200)
    await in_the_head(gate, sayso_home)
    store = gate.services.requests.store

    async def commit_after_a_failover(changes):
        del store.commit_together
        await rewind()
        await gate.services.requests.rule_out_rewind()
        return await store.commit_together(changes)

    store.commit_together = commit_after_a_failover
    sent = await gate.call("agent", "POST", "/v1/batches", {"items": [{"action": REFUND, "key": "once"}]})
    [repeat] = sent.expect(201)["items"]
    assert repeat["status"] == "pending"
    assert "may have been made already" in repeat["reasons"][0]
