"""`gate.question`."""

import asyncio

import pytest
from aiohttp.test_utils import unused_port

from sayso import Answer, AsyncGate, InvalidRequest, NotAnswered, NotApproved, Refused, Request
from tests.support.harness import key_of, running_gate
from tests.support.questions import answer_next, waiting_question


async def test_only_an_answer_returns(gate, connect):
    agent = connect(gate.url, key_of("agent"))

    async def outcome(**answer):
        asking = agent.question("Where?", ("eu", "us", "asia"), multiple=True, free_text=True)
        return (await asyncio.gather(asking, answer_next(gate, **answer), return_exceptions=True))[0]

    answer = await outcome(choices=["eu", "us"], text="eu first")
    assert (answer.choices, answer.text, str(answer)) == (["eu", "us"], "eu first", "eu\nus\neu first")
    declined = await outcome(decline=True)
    assert (type(declined), declined.status) == (NotAnswered, "declined")
    assert "declined by first" in str(declined)
    with pytest.raises(NotAnswered, match="withdrawn"):
        await agent.question("Where?", timeout=0)
    with pytest.raises(InvalidRequest, match="list of strings"):
        await agent.question("Where?", "eu")
    with pytest.raises(Refused, match="option"):
        await agent.question("Where?", [str(number) for number in range(1000)])


async def test_a_cancelled_caller_withdraws_and_an_expired_question_raises(still_gate):
    async with AsyncGate(still_gate.url, key_of("agent")) as agent:
        asking = asyncio.create_task(agent.question("Where?"))
        question = await waiting_question(still_gate)
        asking.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asking
        assert (await still_gate.get(question))["status"] == "withdrawn"

        with pytest.raises(NotAnswered, match="still waiting"):
            await agent.question("When?", key="when", expires_in=60, timeout=0)
        still_gate.services.clock.advance(61)
        with pytest.raises(NotAnswered, match="expired"):
            await agent.question("When?", key="when", expires_in=60)


def test_a_masked_or_missing_answer_is_no_answer():
    for fields in ({"answer": {"choices": [], "text": "a mask"}, "masked": True}, {"answer": None}):
        with pytest.raises(NotApproved, match="was answered, but"):
            Answer.of(Request({"id": "1", "status": "answered"} | fields))


async def test_the_wait_lasts_through_a_restart_of_the_gate(database_url, sayso_home):
    port, pending = unused_port(), asyncio.Queue()
    async with running_gate(database_url, sayso_home, port=port) as gate:
        agent = AsyncGate(gate.url, key_of("agent"))
        asking = asyncio.create_task(agent.question("Where?", on_pending=pending.put_nowait))
        assert (await pending.get()).expires_at  # which is how long it waits for a gate that is away
    async with agent, running_gate(database_url, sayso_home, port=port) as gate:
        await answer_next(gate, text="here")
        assert (await asking).text == "here"
