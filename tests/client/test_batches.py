"""`batch`, through both clients."""

import asyncio
from functools import partial

import pytest
from aiohttp.test_utils import unused_port

from sayso import AsyncGate, Gate, InvalidRequest, Item, Refused, current_claim
from tests.adapters.conftest import CONFIG, Reviewer
from tests.support.harness import key_of, running_gate


@pytest.fixture
async def gate(open_gate):
    return await open_gate(f'{CONFIG}\n[[rules]]\nname = "looks"\nwhen = "tool == \'look\'"\nthen = "allow"\n')


@pytest.fixture(autouse=True)
def short_polls(monkeypatch):
    monkeypatch.setattr("sayso.batching._LONGEST_HOLD", 0.1)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refunds(ran):
    def refund(claim):
        assert current_claim() is claim
        ran.append(claim.args)
        if claim.args["order"] == "broken":
            raise ConnectionError("hunter2")
        return claim.args["order"]

    return lambda *orders, tool="refund": [Item(tool, {"order": order, "amount": 40}, refund) for order in orders]


async def pending(gate, count):
    return {each["action"]["args"]["order"]: each for each in await Reviewer(gate).pending(count)}


def statuses(outcomes):
    return [outcome.request.status for outcome in outcomes]


async def test_each_item_runs_on_its_own_answer_whatever_becomes_of_the_others(gate, connect, refunds, ran):
    client = connect(gate.url, key_of("agent"))
    running = asyncio.ensure_future(client.batch(refunds("A", "broken", "C"), summary="Outage"))
    asked = await pending(gate, 3)
    assert len({each["batch"] for each in asked.values()}) == 1
    await Reviewer(gate).approve(asked["C"], amount=25)
    await gate.until(asked["C"], status="succeeded")
    await gate.decide(asked["A"], "reject", comment="Paid already.")
    await gate.decide(asked["broken"])
    refused, broken, paid = outcomes = await running
    assert (statuses(outcomes), [each.ok for each in outcomes]) == (["rejected", "failed", "succeeded"], [0, 0, 1])
    assert (refused.error.comment, type(broken.error), paid.value) == ("Paid already.", ConnectionError, "C")
    assert ran == [{"order": "C", "amount": 25}, {"order": "broken", "amount": 40}]
    assert "hunter2" not in str(await gate.get(asked["broken"]))


async def test_a_plan_runs_in_turn_and_a_failure_withdraws_the_rest(gate, connect, refunds, ran):
    client = connect(gate.url, key_of("agent"))
    running = asyncio.ensure_future(client.batch(refunds("A", "broken", "C"), plan=True, key="outage"))
    asked = await pending(gate, 3)
    for order in ("C", "broken", "A"):
        await gate.decide(asked[order])
    assert statuses(await running) == ["succeeded", "failed", "withdrawn"]
    assert [each["order"] for each in ran] == ["A", "broken"]


async def test_a_plan_announces_no_wait_for_a_step_that_is_approved(gate, connect, refunds):
    announced = []
    client = connect(gate.url, key_of("agent"))
    running = asyncio.ensure_future(client.batch(refunds("A", "B", "C"), plan=True, on_pending=announced.append))
    asked = await pending(gate, 3)
    for order in "CBA":
        await gate.decide(asked[order])
    assert statuses(await running) == ["succeeded"] * 3
    assert [each.id for each in announced] == [asked["A"]["id"]]


async def test_a_call_that_the_gate_cannot_make_is_refused_before_any_step_runs(gate, connect, refunds, ran):
    items = [*refunds("A", tool="look"), Item("refund", {"order": "B"})]
    with pytest.raises(Refused, match=r"items\[1\]: The gate has no `call`"):
        await connect(gate.url, key_of("agent")).batch(items, plan=True, timeout=0)
    assert (ran, await Reviewer(gate).requests()) == ([], [])


async def test_a_key_takes_a_plan_up_where_it_stood(gate, connect, refunds, ran):
    attempt = partial(connect(gate.url, key_of("agent")).batch, refunds("A", "B"), plan=True, key="k", timeout=0)
    assert statuses(await attempt()) == ["pending", "pending"]
    asked = await pending(gate, 2)
    await gate.decide(asked["A"])
    assert statuses(await attempt()) == ["succeeded", "pending"]
    await gate.decide(asked["B"])
    assert all(outcome.ok for outcome in [*await attempt(), *await attempt()])
    assert [each["order"] for each in ran] == ["A", "B"]


async def test_a_step_that_policy_allows_does_not_lapse_while_people_think(gate, connect, refunds, ran):
    items = [*refunds("A"), *refunds("B", tool="look")]
    attempt = partial(connect(gate.url, key_of("agent")).batch, items, plan=True, key="k", timeout=0)
    first, _ = await attempt()
    gate.clock.advance(3601)
    await gate.decide(await gate.get(first.request.data))
    assert statuses([*await attempt(), *await attempt()]) == ["succeeded"] * 4
    assert len(ran) == 2


async def test_leaving_early_withdraws_what_is_left(gate, refunds):
    async with AsyncGate(gate.url, key_of("agent")) as client:
        assert statuses(await client.batch(refunds("A", "B"), timeout=0)) == ["withdrawn"] * 2
        running = asyncio.create_task(client.batch(refunds("C", "D"), key="k"))
        await pending(gate, 2)
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
    assert [each["status"] for each in await Reviewer(gate).requests()] == ["withdrawn"] * 4


async def test_guarded_functions_are_items_and_bad_batches_ask_nobody(gate, refunds):
    async with AsyncGate(gate.url, key_of("agent")) as client:

        @client.guard()
        async def refund(order: str, amount: int = 40):
            return order, amount, current_claim().request.status

        for items in ([], refunds(*range(101)), [partial(print)], ["refund"]):
            with pytest.raises(InvalidRequest):
                await client.batch(items)
        with pytest.raises(TypeError, match="AsyncGate"):
            Gate(gate.url, key_of("agent")).batch([partial(refund, "A")])
        assert await Reviewer(gate).requests() == []

        running = asyncio.create_task(client.batch([partial(refund, "A"), partial(refund, "B", amount=9)], plan=True))
        asked = await pending(gate, 2)
        await Reviewer(gate).approve(asked["A"], amount=25)
        await gate.decide(asked["B"])
        assert [outcome.value for outcome in await running] == [("A", 25, "claimed"), ("B", 9, "claimed")]


async def test_the_wait_lasts_through_a_restart_of_the_gate(database_url, sayso_home, connect, refunds):
    port, loop, waiting = unused_port(), asyncio.get_running_loop(), asyncio.Event()
    async with running_gate(database_url, sayso_home, port=port) as gate:
        client = connect(gate.url, key_of("agent"))
        running = asyncio.ensure_future(
            client.batch(refunds("A", "B"), on_pending=lambda _: loop.call_soon_threadsafe(waiting.set))
        )
        await waiting.wait()
    async with running_gate(database_url, sayso_home, port=port) as gate:
        for request in (await pending(gate, 2)).values():
            await gate.decide(request)
        assert statuses(await running) == ["succeeded"] * 2


async def test_a_guards_key_names_one_request_alone_or_in_a_batch(gate):
    async with AsyncGate(gate.url, key_of("agent")) as client:

        @client.guard(key=lambda order: order)
        async def look(order: str):
            return order

        assert await look("A") == "A"
        for orders, cause in (("BA", "key_reused"), ("BB", "bad_idempotency_key")):
            with pytest.raises(Refused) as refusal:
                await client.batch([partial(look, order) for order in orders])
            assert refusal.value.reason == cause
        for values in (["B", "C"], [None, None]):
            outcomes = await client.batch([partial(look, order) for order in "BC"])
            assert [(outcome.ok, outcome.value) for outcome in outcomes] == [(True, value) for value in values]
    assert len(await Reviewer(gate).requests()) == 3
