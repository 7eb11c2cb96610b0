"""The reviewer's side of a question, for tests of whoever asks it."""

from tests.support.waiting import eventually


async def waiting_question(gate):
    """The one that is pending, once there is one."""

    async def pending():
        return (await gate.call("agent", "GET", "/v1/requests?status=pending")).expect(200)["items"]

    [question] = await eventually(pending)
    return question


async def answer_next(gate, **answer):
    question = await waiting_question(gate)
    (await gate.call("first", "POST", f"/v1/questions/{question['id']}/answers", answer)).expect(200)
    return question
