"""`sayso ask`."""

import json
import signal

from tests.support.processes import run_sayso, running_sayso
from tests.support.questions import answer_next, waiting_question

WHERE = ("ask", "Where?", "--option", "eu", "--option", "us", "--multiple", "--free-text")


async def test_only_the_answer_is_printed_and_a_key_comes_back_for_it(gate, env_of):
    async def attempt(*options):
        return await run_sayso(*WHERE, "--key", "where", *options, env=env_of("agent"))

    pending = await attempt("--no-wait")
    assert (pending.returncode, pending.stdout) == (75, "")
    question = await answer_next(gate, choices=["eu", "us"], text="é first")
    plain = await attempt()
    assert (plain.returncode, plain.stdout, plain.stderr) == (0, "eu\nus\né first\n", "")
    answer = {"id": question["id"], "choices": ["eu", "us"], "text": "é first", "decided_by": ["first"]}
    assert json.loads((await attempt("--json")).stdout) == answer


async def test_without_an_answer_nothing_is_printed(gate, env_of):
    async with running_sayso(*WHERE, env=env_of("agent")) as command:
        await answer_next(gate, decline=True)
        declined = await command.finished()
    assert (declined.returncode, declined.stdout) == (77, "")
    assert "declined" in declined.stderr

    async with running_sayso(*WHERE, env=env_of("agent")) as command:
        question = await waiting_question(gate)
        command.process.send_signal(signal.SIGINT)
        interrupted = await command.finished()
    assert (interrupted.returncode, interrupted.stdout) == (130, "")
    assert (await gate.get(question))["status"] == "withdrawn"
