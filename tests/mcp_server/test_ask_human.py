"""The gate's own tool, called by the official Python client."""

import asyncio

from tests.gate.test_questions import REGIONS, answer
from tests.mcp_server.test_tool_calls import REPEAT, cards, connect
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
