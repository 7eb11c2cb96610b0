"""Both LangChain middlewares, in real agents with LangChain's scripted model, against a real gate."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import pytest
from langchain.agents import create_agent
from langchain.tools import ToolRuntime
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import InjectedToolCallId, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import InjectedState, ToolNode
from langgraph.types import Command, Send, interrupt
from pydantic import AfterValidator, Field

from sayso import Gate, Unreachable
from sayso.adapters.langchain import ApprovalMiddleware
from sayso.adapters.langgraph import ParkingMiddleware
from tests.support.harness import key_of

ASKED = {"order": "A-1", "amount": 40}
PROMPT = {"messages": [("user", "Refund it.")]}
THREAD = {"configurable": {"thread_id": "t1"}}


def asking(*calls):
    return AIMessage("", tool_calls=[{"name": "refund", "args": args, "id": f"c{n}"} for n, args in enumerate(calls)])


def agent_with(middleware, refund, *calls, saver=None):
    """Its model makes `calls`, if any, and then only says "Done."."""
    script = iter([*([asking(*calls)] if calls else []), "Done.", "Done."])
    return create_agent(Scripted(messages=script), [refund], middleware=[middleware], checkpointer=saver)


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def heard(state):
    return "\n".join(message.text for message in state["messages"] if isinstance(message, ToolMessage))


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refund(ran):
    @tool
    def refund(order: str, amount: Annotated[int, Field(le=100)]) -> str:
        """Pay a customer back."""
        ran.append({"order": order, "amount": amount})
        return f"Refunded {order}."

    return refund


@pytest.fixture
def blocking(gate):
    with Gate(gate.url, key_of("agent")) as client:
        yield client


@pytest.fixture
def parking(client):
    return ParkingMiddleware(client)


@pytest.mark.parametrize("awaited", [True, False])
async def test_a_waiting_agent_obeys_each_ending(ending, awaited, refund, ran):
    agent = agent_with(ApprovalMiddleware(ending.client), refund, ASKED)
    state = await ending.play(agent.ainvoke(PROMPT) if awaited else asyncio.to_thread(agent.invoke, PROMPT))
    await ending.check(ran, heard(state))


@pytest.mark.parametrize("awaited", [True, False])
async def test_a_parked_agent_obeys_each_ending(ending, awaited, refund, ran, gate):
    parking = ParkingMiddleware(ending.client)
    agent = agent_with(parking, refund, ASKED, saver=InMemorySaver())
    state = await (agent.ainvoke(PROMPT, THREAD) if awaited else asyncio.to_thread(agent.invoke, PROMPT, THREAD))

    def resume():
        return parking.aresume(agent, THREAD) if awaited else asyncio.to_thread(parking.resume, agent, THREAD)

    if ending.name != "gate down":
        [pause] = state["__interrupt__"]
        assert (await resume(), ran) == (None, [])
        request = await gate.get({"id": pause.value["sayso_request"], "requester": "agent"})
        assert (request["workflow"], request["metadata"]) == ("t1", {"thread_id": "t1"})
        await ending.answer()
        await gate.answered(request)
        state = await resume()
    await ending.check(ran, heard(state))
    assert (state["messages"][-1].text, await resume()) == ("Done.", None)


async def test_no_resume_value_runs_a_tool(parking, reviewer, refund, ran):
    agent = agent_with(parking, refund, ASKED, saver=InMemorySaver())
    state = await agent.ainvoke(PROMPT, THREAD)
    for value in (True, "approve", {"type": "approve"}, {"decisions": [{"type": "approve"}]}):
        state = await agent.ainvoke(Command(resume=value), THREAD)
        state = await agent.ainvoke(Command(resume={state["__interrupt__"][0].id: value}), THREAD)
    [request] = await reviewer.requests()
    assert (ran, request["status"]) == ([], "pending")

    await reviewer.approve(await reviewer.gate.get(request))
    assert (heard(await parking.aresume(agent, THREAD)), ran) == ("Refunded A-1.", [ASKED])


async def test_a_missing_gate_leaves_the_thread_parked(parking, reviewer, refund, ran):
    agent = agent_with(parking, refund, ASKED, saver=InMemorySaver())
    await agent.ainvoke(PROMPT, THREAD)
    await reviewer.approve(*await reviewer.pending())
    with pytest.raises(Unreachable):
        await ParkingMiddleware(Gate()).aresume(agent, THREAD)  # This SAYSO_HOME names no gate.
    assert (heard(await parking.aresume(agent, THREAD)), ran) == ("Refunded A-1.", [ASKED])


async def test_parallel_calls_are_answered_one_by_one(parking, reviewer, refund, ran):
    agent = agent_with(parking, refund, *({"order": order, "amount": 1} for order in "ABC"), saver=InMemorySaver())
    await agent.ainvoke(PROMPT, THREAD)
    cards = {request["action"]["args"]["order"]: request for request in await reviewer.pending(3)}

    await reviewer.approve(cards["B"])
    assert "__interrupt__" in await parking.aresume(agent, THREAD)
    assert (await parking.aresume(agent, THREAD), [call["order"] for call in ran]) == (None, ["B"])

    await reviewer.approve(cards["C"])
    (await reviewer.gate.decide(cards["A"], "reject")).expect(200)
    refused, *results = heard(await parking.aresume(agent, THREAD)).splitlines()
    assert ("rejected" in refused, results) == (True, ["Refunded B.", "Refunded C."])
    assert (len(ran), len(await reviewer.requests())) == (2, 3)


async def test_a_fresh_graph_resumes_from_postgres(blocking, reviewer, refund, ran, database_url):
    def park():
        with PostgresSaver.from_conn_string(database_url) as saver:
            saver.setup()
            agent_with(ParkingMiddleware(blocking), refund, ASKED, saver=saver).invoke(PROMPT, THREAD)

    def resume():
        with PostgresSaver.from_conn_string(database_url) as saver:
            parking = ParkingMiddleware(blocking)
            return parking.resume(agent_with(parking, refund, saver=saver), THREAD)

    await asyncio.to_thread(park)
    await reviewer.approve(*await reviewer.pending())
    assert (heard(await asyncio.to_thread(resume)), ran) == ("Refunded A-1.", [ASKED])


async def test_a_replayed_call_makes_no_second_card_or_execution(client, reviewer, refund, ran):
    def run():
        return agent_with(ApprovalMiddleware(client), refund, ASKED).ainvoke(PROMPT, THREAD)

    first = asyncio.create_task(run())
    await reviewer.approve(*await reviewer.pending())
    await first
    assert heard(await run()).startswith("This call was already approved and started once")
    assert (ran, len(await reviewer.requests())) == ([ASKED], 1)


async def test_the_claim_of_a_dead_worker_is_waited_for_and_never_run_again(parking, client, reviewer, refund, ran):
    agent = agent_with(parking, refund, ASKED, saver=InMemorySaver())
    await agent.ainvoke(PROMPT, THREAD)
    [request] = await reviewer.pending()
    await reviewer.approve(request)
    await client.claim(request["id"])

    assert await parking.aresume(agent, THREAD) is None
    assert "__interrupt__" in await agent.ainvoke(Command(resume=True), THREAD)
    state = await parking.aresume(agent, THREAD, take_over=True)
    assert ("started once" in heard(state), ran) == (True, [])


async def approved(client, reviewer, refund, args, **edits):
    """The arguments on the card, and what the model heard after the approval."""
    run = asyncio.create_task(agent_with(ApprovalMiddleware(client), refund, args).ainvoke(PROMPT))
    [request] = await reviewer.pending()
    await reviewer.approve(request, **edits)
    return request["action"]["args"], heard(await run)


@pytest.fixture
def halving(ran):
    @tool
    def refund(amount: Annotated[int, AfterValidator(lambda amount: amount // 2)], currency: str = "EUR") -> str:
        """Pay half back."""
        ran.append({"amount": amount, "currency": currency})
        return "Refunded."

    return refund


async def test_the_card_shows_what_validation_makes_of_the_arguments(client, reviewer, halving, ran):
    card, _ = await approved(client, reviewer, halving, {"amount": "100", "ignored": 1})
    assert [card] == ran == [{"amount": 50, "currency": "EUR"}]


async def test_an_edit_that_validation_would_change_does_not_run(client, reviewer, halving, ran):
    _, text = await approved(client, reviewer, halving, {"amount": 100}, amount=30)
    assert ("would change" in text, ran, (await reviewer.requests())[0]["status"]) == (True, [], "failed")


async def test_an_edit_must_pass_the_tools_validation(client, reviewer, refund, ran):
    _, text = await approved(client, reviewer, refund, ASKED, amount=101)
    assert ("less than or equal to 100" in text, ran) == (True, [])


async def test_injected_arguments_stay_off_the_card_and_a_command_carries_the_edit(client, reviewer):
    @tool
    async def refund(
        amount: int,
        runtime: ToolRuntime,
        state: Annotated[dict, InjectedState],
        call_id: Annotated[str, InjectedToolCallId],
    ) -> Command:
        """Pay a customer back."""
        text = f"{amount} {runtime.tool_call_id} {len(state['messages'])}"
        return Command(update={"messages": [ToolMessage(text, tool_call_id=call_id)]})

    card, text = await approved(client, reviewer, refund, {"amount": 40}, amount=25)
    assert (card, text.splitlines()[0], "edited" in text) == ({"amount": 40}, "25 c0 2", True)


async def test_a_tool_that_raises_is_reported_as_failed(client, reviewer):
    @tool
    def refund() -> str:
        """Pay a customer back."""
        raise OSError("The bank is closed.")

    with pytest.raises(OSError, match="bank"):
        await approved(client, reviewer, refund, {})
    assert (await reviewer.requests())[0]["status"] == "failed"


async def test_invalid_and_skipped_calls_ask_nobody(client, reviewer, refund, ran):
    invalid = await agent_with(ApprovalMiddleware(client), refund, {"order": "A-1"}).ainvoke(PROMPT)
    assert ("amount: Field required" in heard(invalid), ran) == (True, [])
    await agent_with(ApprovalMiddleware(client, skip=["refund"]), refund, ASKED).ainvoke(PROMPT)
    assert (ran, await reviewer.requests()) == ([ASKED], [])


def own_graph(wrap_tool_call, refund):
    """The smallest graph with a tool node, wired as the manual says."""
    graph = StateGraph(MessagesState).add_node("tools", ToolNode([refund], wrap_tool_call=wrap_tool_call))
    graph.add_conditional_edges(START, lambda state: [Send("tools", [c]) for c in state["messages"][-1].tool_calls])
    return graph.compile(InMemorySaver())


def meeting_first(wrap_tool_call, racing):
    """Holds each resume at the top of the tool node until the other is there too, so that every trial is a race."""
    both = threading.Barrier(2, timeout=20)

    def wrap(request, handler):
        if racing.is_set():
            both.wait()
        return wrap_tool_call(request, handler)

    return wrap


def race(graph, racing, config, resume):
    racing.set()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(resume, [config, config]))
    racing.clear()
    return graph.get_state(config)


async def test_two_simultaneous_resumes_run_the_tool_once_and_keep_its_result(blocking, gate, refund, ran):
    parking, racing = ParkingMiddleware(blocking), threading.Event()
    graph = own_graph(meeting_first(parking.wrap_tool_call, racing), refund)
    for trial in range(200):
        config = {"configurable": {"thread_id": f"t{trial}"}}
        parked = await asyncio.to_thread(graph.invoke, {"messages": [asking(ASKED)]}, config)
        request = await gate.get({"id": parked["__interrupt__"][0].value["sayso_request"], "requester": "agent"})
        (await gate.decide(request)).expect(200)
        state = await asyncio.to_thread(race, graph, racing, config, lambda config: parking.resume(graph, config))
        assert (len(ran), heard(state.values), state.next) == (trial + 1, "Refunded A-1.", ())


async def test_simultaneous_resumes_of_parallel_calls_keep_both_results(blocking, reviewer, refund, ran):
    parking, racing = ParkingMiddleware(blocking), threading.Event()
    graph = own_graph(meeting_first(parking.wrap_tool_call, racing), refund)
    for trial in range(15):
        config = {"configurable": {"thread_id": f"t{trial}"}}
        await asyncio.to_thread(graph.invoke, {"messages": [asking(ASKED, ASKED | {"order": "B"})]}, config)
        for request in await reviewer.pending(2):
            await reviewer.approve(request)
        await asyncio.to_thread(race, graph, racing, config, lambda config: parking.resume(graph, config))
        await asyncio.to_thread(parking.resume, graph, config)  # For when each of the two has won one call.
        state = graph.get_state(config)
        assert (len(ran), heard(state.values), state.tasks) == (2 * (trial + 1), "Refunded A-1.\nRefunded B.", ())


def test_langgraph_alone_runs_the_tool_twice_in_that_race(refund, ran):
    def ask_first(request, handler):
        assert interrupt("Run it?")
        return handler(request)

    racing = threading.Event()
    graph = own_graph(meeting_first(ask_first, racing), refund)
    for trial in range(20):
        config = {"configurable": {"thread_id": f"t{trial}"}}
        graph.invoke({"messages": [asking(ASKED)]}, config)
        race(graph, racing, config, lambda config: graph.invoke(Command(resume=True), config))
        assert len(ran) == 2 * (trial + 1)


@pytest.mark.parametrize("config", [None, THREAD])
async def test_a_cancelled_run_withdraws(client, reviewer, refund, config):
    run = asyncio.create_task(agent_with(ApprovalMiddleware(client), refund, ASKED).ainvoke(PROMPT, config))
    assert await reviewer.status_after_cancelling(run) == "withdrawn"
