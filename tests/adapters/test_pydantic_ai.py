"""The Pydantic AI capability, in the real framework with a scripted model."""

import asyncio
from typing import Annotated

import pytest
from pydantic import AfterValidator, Field
from pydantic_ai import Agent, ApprovalRequired, DeferredToolRequests, RunContext
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sayso.adapters.pydantic_ai import Approvals

CALL = {"order": "A-1", "amount": 40}


class Shop:
    """An agent whose model makes `calls` in one turn, with the same ids in every run, and then says what it heard."""

    def __init__(self, client, *calls, tool="refund"):
        self.ran = []
        self.has_run = asyncio.Event()

        def model(messages, _):
            if len(messages) == 1:
                return ModelResponse([ToolCallPart(tool, args, f"call-{n}") for n, args in enumerate(calls)])
            return ModelResponse([TextPart(" ".join(str(part.content) for part in messages[-1].parts))])

        self.agent = Agent(FunctionModel(model), capabilities=[Approvals(client)] if client else [])

        @self.agent.tool_plain(requires_approval=True)
        async def refund(order: Annotated[str, AfterValidator(str.upper)], amount: Annotated[int, Field(gt=0)]):
            self.ran.append({"order": order, "amount": amount})
            self.has_run.set()
            if order == "BROKEN":
                raise ConnectionError
            return "Refunded."

    def start(self, **options):
        return asyncio.create_task(self.agent.run("Refund it.", **options))


async def test_each_ending_runs_only_what_was_approved_and_tells_the_model(ending):
    shop = Shop(ending.client, {"order": "a-1", "amount": "40"})  # The card must show them validated.
    result = await ending.play(shop.start())
    await ending.check(shop.ran, result.output)


@pytest.mark.parametrize("edit", [{"order": "b-2"}, {"amount": -5}])
async def test_an_edit_that_validation_alters_or_refuses_does_not_run(client, reviewer, edit):
    shop = Shop(client, CALL)
    run = shop.start()
    await reviewer.approve(*await reviewer.pending(), **edit)
    assert "refuses or alters" in (await run).output
    assert (shop.ran, [each["status"] for each in await reviewer.requests()]) == ([], ["failed"])


async def test_calls_of_one_turn_are_asked_together_and_each_runs_on_its_own_answer(client, reviewer):
    shop = Shop(client, CALL, CALL)
    run = shop.start()
    first, second = await reviewer.pending(2)
    await reviewer.approve(second)
    await shop.has_run.wait()
    await reviewer.gate.decide(first, "reject")
    await run
    assert shop.ran == [CALL]


async def test_a_new_run_asks_again_but_a_replay_neither_asks_nor_runs(client, reviewer):
    shop = Shop(client, CALL)
    for run_id in ("one", "two"):
        run = shop.start(run_id=run_id)
        await reviewer.approve(*await reviewer.pending())
        await run
    assert "not run again" in (await shop.start(run_id="one")).output
    assert (len(shop.ran), len(await reviewer.requests())) == (2, 2)


async def test_a_history_resumed_twice_as_approved_still_asks_once_and_runs_once(client, reviewer):
    parked = await Shop(None, CALL).start(output_type=[str, DeferredToolRequests])
    shop = Shop(client, CALL)
    saved = {
        "message_history": parked.all_messages(),
        "deferred_tool_results": parked.output.build_results(approve_all=True),
    }
    runs = asyncio.gather(shop.agent.run(**saved), shop.agent.run(**saved))
    await reviewer.approve(*await reviewer.pending())
    await runs
    assert (shop.ran, len(await reviewer.requests())) == ([CALL], 1)


async def test_a_tool_that_asks_only_sometimes_is_gated_only_then(client, reviewer):
    shop = Shop(client, {"amount": 1}, {"amount": 99}, tool="tip")

    @shop.agent.tool
    async def tip(ctx: RunContext, amount: int):
        if amount > 10 and not ctx.tool_call_approved:
            raise ApprovalRequired
        shop.ran.append(amount)

    run = shop.start()
    await reviewer.gate.decide(*await reviewer.pending(), "reject")
    await run
    assert shop.ran == [1]


async def test_a_tool_that_raises_is_reported_as_failed(client, reviewer):
    run = Shop(client, CALL | {"order": "BROKEN"}).start()
    await reviewer.approve(*await reviewer.pending())
    with pytest.raises(ConnectionError):
        await run
    assert [each["status"] for each in await reviewer.requests()] == ["failed"]


@pytest.mark.parametrize("run_id", [None, "ticket-7"])
async def test_a_cancelled_run_withdraws(client, reviewer, run_id):
    assert await reviewer.status_after_cancelling(Shop(client, CALL).start(run_id=run_id)) == "withdrawn"
