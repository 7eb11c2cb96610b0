"""`current_claim` under `guard` and each adapter: two calls overlap, and each must see its own claim."""

import asyncio
import inspect
import threading

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sayso import NoClaim, current_claim
from sayso.adapters import openai_agents
from sayso.adapters.langchain import ApprovalMiddleware
from sayso.adapters.langgraph import ParkingMiddleware
from sayso.adapters.pydantic_ai import Approvals
from tests.adapters.test_langchain import PROMPT, agent_with
from tests.support.harness import PEOPLE
from tests.support.waiting import PATIENCE

SECRET = "the-payment-key"
CONFIG = f"""{PEOPLE}
[credentials.payments]
value = "{SECRET}"
requesters = ["agent"]
[tools.refund]
release = ["payments"]
[[rules]]
name = "refunds"
when = 'tool == "refund"'
then = "allow"
"""
CALLS = [{"order": "A"}, {"order": "B"}]


@pytest.fixture
async def gate(open_gate):
    return await open_gate(CONFIG)


def refunds(seen):
    """A plain and an async tool. Neither looks at its claim until both calls are running."""
    threads, tasks = threading.Barrier(2, timeout=PATIENCE), asyncio.Barrier(2)

    def look(order):
        seen[order] = claim = current_claim()
        return f"Refunded under {claim} with {claim.credentials}."

    def plain(order: str) -> str:
        """Pay back."""
        threads.wait()
        return look(order)

    async def awaited(order: str) -> str:
        """Pay back."""
        await tasks.wait()
        return look(order)

    plain.__name__ = awaited.__name__ = "refund"
    return plain, awaited


async def under_guard(client, refund):
    guarded = client.guard()(refund)
    start = guarded if inspect.iscoroutinefunction(refund) else lambda **args: asyncio.to_thread(guarded, **args)
    return await asyncio.gather(*(start(**args) for args in CALLS))


async def under_langchain(client, refund):
    return await agent_with(ApprovalMiddleware(client), tool(refund), *CALLS).ainvoke(PROMPT)


async def under_langgraph(client, refund):
    saver, thread = InMemorySaver(), {"configurable": {"thread_id": id(refund)}}
    graph = agent_with(ParkingMiddleware(client), tool(refund), *CALLS, saver=saver)
    if inspect.iscoroutinefunction(refund):
        await graph.ainvoke(PROMPT, thread)
    else:
        await asyncio.to_thread(graph.invoke, PROMPT, thread)
    return saver.storage, saver.writes, saver.blobs


async def under_openai_agents(client, refund):
    turn = [function_call("refund", args, call_id=args["order"]) for args in CALLS]
    model = ScriptedModel([turn, [assistant_message("Done.")]])
    agent = agents.Agent(name="shop", model=model, tools=[openai_agents.gated(agents.function_tool(refund))])
    return (await openai_agents.run(client, agent, "Refund it.")).to_state().to_string()


async def under_pydantic_ai(client, refund):
    turns = iter([[ToolCallPart("refund", args, args["order"]) for args in CALLS], [TextPart("Done.")]])
    agent = pydantic_ai.Agent(FunctionModel(lambda *_: ModelResponse(next(turns))), capabilities=[Approvals(client)])
    agent.tool_plain(requires_approval=True)(refund)
    return (await agent.run("Refund it.")).all_messages_json()


@pytest.mark.parametrize("run", [under_guard, under_langchain, under_langgraph, under_openai_agents, under_pydantic_ai])
async def test_parallel_calls_each_see_their_own_claim_and_leave_no_secret_behind(client, run):
    seen = {}
    for refund in refunds(seen):
        seen.clear()
        kept = repr(await run(client, refund))

        assert {order: claim.args["order"] for order, claim in seen.items()} == {"A": "A", "B": "B"}
        assert [claim.credentials for claim in seen.values()] == [{"payments": SECRET}] * 2
        assert len({claim.receipt for claim in seen.values()}) == 2
        assert "Refunded under" in kept
        assert SECRET not in kept
        with pytest.raises(NoClaim, match="only while an approved call runs"):
            current_claim()


async def test_a_task_that_outlives_the_call_loses_the_claim(client):
    async def later():
        await ended.wait()
        return current_claim()

    @client.guard()
    async def refund():
        return asyncio.create_task(later())

    ended = asyncio.Event()
    task = await refund()
    ended.set()
    with pytest.raises(NoClaim):
        await task
