"""The OpenAI Agents driver, in the real SDK with its scripted model."""

import asyncio

import pytest
from agents import Agent, Runner, RunState, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso.adapters.openai_agents import gated, run
from tests.replicas.support import eventually

set_tracing_disabled(True)

CALL = {"order": "A-1", "amount": 40}


class Shop:
    """An agent whose model makes `calls` in one turn, with the same ids in every run."""

    def __init__(self, *calls, wrap=gated):
        self.ran = []
        self.has_run = asyncio.Event()

        @function_tool(needs_approval=True)
        async def refund(order: str, amount: int):
            self.ran.append({"order": order, "amount": amount})
            self.has_run.set()
            if order == "BROKEN":
                raise ConnectionError
            return "Refunded."

        turn = [function_call("refund", args, call_id=f"call-{n}") for n, args in enumerate(calls)]
        self.model = ScriptedModel([turn, [assistant_message("Done.")], [assistant_message("Done.")]])
        self.agent = Agent(name="shop", model=self.model, tools=[wrap(refund) if wrap else refund])

    def start(self, client, **options):
        return asyncio.create_task(run(client, self.agent, "Refund it.", **options))

    @property
    def heard(self):
        return " ".join(item.get("output", "") for item in self.model.calls[-1].input)


async def statuses(reviewer):
    return [each["status"] for each in await reviewer.requests()]


async def test_each_ending_runs_only_what_was_approved_and_tells_the_model(ending):
    shop = Shop(ending.asked)
    await ending.play(shop.start(ending.client, context={"user": 7}))
    await ending.check(shop.ran, shop.heard)


async def test_an_edit_to_an_unwrapped_tool_becomes_feedback(client, reviewer):
    shop = Shop(CALL, wrap=None)
    task = shop.start(client)
    await reviewer.approve(*await reviewer.pending(), amount=25)
    await task
    assert 'made again with: {"amount": 25}' in shop.heard
    assert (shop.ran, await statuses(reviewer)) == ([], ["failed"])


@pytest.mark.parametrize("wrap", [gated, None])
async def test_a_snapshot_resumed_twice_asks_once_and_runs_once(client, reviewer, wrap):
    shop = Shop(CALL, wrap=wrap)
    snapshot = (await Runner.run(shop.agent, "Refund it.")).to_state().to_string()
    states = [await RunState.from_string(shop.agent, snapshot) for _ in range(2)]
    with pytest.raises(ValueError, match="run_id"):
        await run(client, shop.agent, states[0])
    runs = asyncio.gather(*(run(client, shop.agent, state, run_id="ticket-7") for state in states))
    await reviewer.approve(*await reviewer.pending())
    await runs
    assert (shop.ran, len(await reviewer.requests())) == ([CALL], 1)


async def test_each_call_of_a_turn_runs_on_its_own_answer_and_leaving_withdraws_the_rest(client, reviewer):
    shop = Shop(CALL, CALL)
    task = shop.start(client)
    first, second = await reviewer.pending(2)
    await reviewer.approve(second)
    await reviewer.gate.until(second, status="succeeded")
    task.cancel()
    with pytest.raises(asyncio.CancelledError):
        await task
    assert (shop.ran, (await reviewer.gate.get(first))["status"]) == ([CALL], "withdrawn")


async def test_calls_answered_one_after_another_each_run_once(client, reviewer):
    shop = Shop(CALL, CALL)
    task = shop.start(client)
    first, second = await reviewer.pending(2)
    await reviewer.approve(first)
    await shop.has_run.wait()
    await reviewer.approve(second, amount=5)
    await task
    assert shop.ran == [CALL, CALL | {"amount": 5}]


async def test_a_gated_tool_does_not_run_on_the_sdks_approval_alone():
    shop = Shop(CALL)
    parked = await Runner.run(shop.agent, "Refund it.")
    state = parked.to_state()
    state.approve(*parked.interruptions)
    await Runner.run(shop.agent, state)
    assert (shop.ran, "no approval from the gate" in shop.heard) == ([], True)


async def test_an_error_that_the_sdk_turns_into_text_is_reported_as_failed(client, reviewer):
    task = Shop(CALL | {"order": "BROKEN"}).start(client)
    await reviewer.approve(*await reviewer.pending())
    assert ((await task).final_output, await statuses(reviewer)) == ("Done.", ["failed"])


async def test_arguments_that_are_not_an_object_ask_nobody(client, reviewer):
    shop = Shop("[1")
    await shop.start(client)
    assert (shop.ran, await statuses(reviewer), "not a JSON object" in shop.heard) == ([], [], True)


async def test_a_cancelled_run_leaves_open_what_another_worker_shares(client, reviewer):
    leaving, staying = (Shop(CALL).start(client, run_id="ticket-7") for _ in range(2))
    [request] = await reviewer.pending()

    async def both_wait():
        return len((await reviewer.gate.services.requests.load(request["id"])).waiters) == 2

    await eventually(both_wait)
    assert await reviewer.status_after_cancelling(leaving) == "pending"
    assert await reviewer.status_after_cancelling(staying) == "withdrawn"
