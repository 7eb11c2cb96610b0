"""A model's parallel calls share one card, in each real framework."""

import asyncio
from collections import Counter
from itertools import count
from typing import Annotated

import pytest
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import AfterValidator

from sayso.adapters.langchain import ApprovalMiddleware
from sayso.adapters.langgraph import ParkingMiddleware
from tests.adapters import test_openai_agents, test_pydantic_ai
from tests.adapters.test_langchain import PROMPT, THREAD, agent_with
from tests.support.waiting import eventually


def refunds(number):
    return [{"order": f"A-{n}", "amount": 40} for n in range(number)]


def refund_into(ran):
    @tool
    def refund(order: str, amount: int) -> str:
        """Pay a customer back."""
        ran.append({"order": order, "amount": amount})
        return "Refunded."

    return refund


@pytest.fixture(params=["langchain", "langchain in threads", "openai", "pydantic"])
def start(request, client):
    """Start a run whose model makes these calls. Return it, and the list of the calls that ran."""

    def start(*calls):
        if request.param == "openai":
            shop = test_openai_agents.Shop(*calls)
            return shop.start(client), shop.ran
        if request.param == "pydantic":
            shop = test_pydantic_ai.Shop(client, *calls)
            return shop.start(), shop.ran
        ran = []
        agent = agent_with(ApprovalMiddleware(client), refund_into(ran), *calls)
        run = agent.ainvoke(PROMPT) if request.param == "langchain" else asyncio.to_thread(agent.invoke, PROMPT)
        return asyncio.create_task(run), ran

    return start


async def test_parallel_calls_are_one_batch_and_each_obeys_its_own_answer(start, reviewer):
    run, ran = start(*refunds(8), {"order": "unfit"})
    asked = sorted(await reviewer.pending(8), key=lambda each: each["action"]["args"]["order"])
    await reviewer.gate.decide(asked[0], "reject")
    await reviewer.approve(asked[1], amount=25)
    for request in asked[2:]:
        await reviewer.approve(request)
    await run
    [batch] = {each["batch"] for each in await reviewer.requests()}
    assert batch
    assert sorted(ran, key=str) == [{"order": "A-1", "amount": 25}, *refunds(8)[2:]]
    assert Counter(each["status"] for each in await reviewer.requests()) == {"succeeded": 7, "rejected": 1}


async def test_a_single_call_is_an_ordinary_request(start, reviewer):
    for _ in range(2):  # A new run asks again, though its model repeats the call's id.
        run, ran = start(*refunds(1))
        [request] = await reviewer.pending()
        await reviewer.approve(request)
        await run
        assert (request.get("batch"), ran) == (None, refunds(1))


@pytest.mark.parametrize("start", ["langchain", "openai", "pydantic"], indirect=True)
async def test_a_cancelled_turn_withdraws_every_call(start, reviewer):
    run, _ = start(*refunds(3))
    asked = await reviewer.pending(3)
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    for request in asked:
        assert (await reviewer.gate.answered(request))["status"] == "withdrawn"


async def test_over_a_hundred_calls_are_split_and_another_process_resumes_them(client, reviewer):
    ran, saver = [], InMemorySaver()
    await agent_with(ParkingMiddleware(client), refund_into(ran), *refunds(102), saver=saver).ainvoke(PROMPT, THREAD)
    asked = (await client.list(limit=200)).items
    assert sorted(Counter(each.data["batch"] for each in asked).values()) == [2, 100]

    await reviewer.approve(await reviewer.gate.get(asked[0].data))
    parking = ParkingMiddleware(client)
    await parking.aresume(agent_with(parking, refund_into(ran), saver=saver), THREAD)
    assert (len(ran), len((await client.list(limit=200)).items)) == (1, 102)


async def test_a_call_that_validates_differently_each_time_is_asked_as_it_will_run(client, reviewer):
    shop, serial = test_pydantic_ai.Shop(client, {"number": 0}, {"number": 0}, tool="stamp"), count(1)

    @shop.agent.tool_plain(requires_approval=True)
    async def stamp(number: Annotated[int, AfterValidator(lambda _: next(serial))]):
        shop.ran.append(number)

    run = shop.start()

    async def both_are_asked_again():
        return len(await reviewer.requests()) == 4

    await eventually(both_are_asked_again)
    asked = await reviewer.pending(2)
    for request in asked:
        await reviewer.approve(request)
    await run
    assert sorted(shop.ran) == sorted(each["action"]["args"]["number"] for each in asked)
