"""The gate's own tool, called by the official Python client."""

import asyncio

from tests.gate.test_questions import REGIONS, answer
from tests.mcp_server.test_tool_calls import REPEAT, cards, connect
from tests.support.clock import StillClock
from tests.support.harness import TWO_STAGES
from tests.support.waiting import eventually


async def ask(client, **fields):
    result = await client.call_tool("ask_human", REGIONS | fields)
    return result.is_error, " ".join(block.text for block in result.content)


async def test_an_equal_call_takes_up_the_question_until_its_answer_is_delivered(gate):
    async with connect(gate, wait=0) as hasty, connect(gate) as patient:
        assert [tool.name for tool in (await hasty.list_tools()).tools] == ["ask_human"]
        is_error, text = await ask(hasty, options=["Yes", "yes"])
        assert is_error
        assert "look the same" in text

        for is_error, text in await asyncio.gather(ask(hasty), ask(hasty)):
            assert is_error
            assert REPEAT in text
        [question] = await cards(gate)
        (await answer(gate, question, choices=["asia"])).expect(200)
        assert await ask(hasty) == (False, '{"choices":["Asia"],"text":null}')

        held = asyncio.create_task(ask(patient))
        [again] = await eventually(lambda: cards(gate))
        (await answer(gate, again, decline=True)).expect(200)
        assert await held == (True, "The person declined to answer. Do not assume an answer.")


async def test_a_repeat_learns_of_silence_and_never_gets_an_old_answer(open_gate):
    gate = await open_gate(TWO_STAGES, clock=StillClock())
    async with connect(gate, wait=0) as client:
        await ask(client)
        [question] = await cards(gate)
        (await answer(gate, question, choices=["Asia"])).expect(200)
        gate.services.clock.advance(3601)
        assert REPEAT in (await ask(client))[1]

        [question] = await cards(gate)
        for _ in range(3):
            gate.services.clock.advance(500)
            assert REPEAT in (await ask(client))[1]
        gate.services.clock.advance(301)
        assert (await answer(gate, question, choices=["Asia"])).refusal == (409, "expired")
        is_error, text = await ask(client)
        assert is_error
        assert "Nobody answered in time" in text
        gate.services.clock.advance(600)
        assert REPEAT in (await ask(client))[1]
