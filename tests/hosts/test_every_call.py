"""Each real host, with every call gated."""

import os
import signal

import pytest

from tests.hosts.hosts import Codex, Gemini, Opencode

pytestmark = pytest.mark.parametrize("host", [Codex(), Gemini(), Opencode()], ids=lambda host: host.name)

EDITABLE = '[tools.execute]\neditable = { command = "true" }'


def made(desk):
    return sorted(path.stem for path in desk.project.glob("*.txt"))


async def test_only_what_the_reviewer_approved_or_wrote_runs(open_desk, host):
    desk = await open_desk(host, "--every-call", policy=EDITABLE)
    async with desk.session():
        card = await desk.ask(host.shell("touch approved.txt"))
        assert (card["action"]["tool"], card["action"]["workspace"], made(desk)) == ("execute", str(desk.project), [])
        await desk.answer(card)
        await desk.gate.until(card, status="succeeded")

        card = await desk.ask(host.shell("touch rejected.txt"))
        assert "Not today" in await desk.answer(card, "reject", comment="Not today")

        card = await desk.ask(host.shell("touch proposed.txt"))
        card = await desk.edit(card, command="touch edited.txt")
        assert "A reviewer edited this call" in await desk.answer(card)
    assert made(desk) == ["approved", "edited"]


async def test_an_answer_after_the_wait_runs_the_repeated_call(open_desk, host):
    desk = await open_desk(host, "--every-call", "--wait", "3")
    async with desk.session():
        assert "not run" in await desk.run(host.shell("touch late.txt"))
        [card] = await desk.cards()
        (await desk.gate.decide(card)).expect(200)
        assert made(desk) == []
        await desk.run(host.shell("touch late.txt"))
    assert (made(desk), await desk.cards()) == (["late"], [])


async def test_an_interrupt_closes_the_card(open_desk, host):
    desk = await open_desk(host, "--every-call")
    async with desk.session() as process:
        card = await desk.ask(host.shell("touch interrupted.txt"))
        os.killpg(process.pid, signal.SIGINT)  # what stands for Esc in a host without a screen
        await desk.gate.until(card, status="withdrawn")
        await process.wait()
    assert made(desk) == []


async def test_nothing_runs_while_the_gate_is_dead(open_desk, gate_lifetime, host):
    desk = await open_desk(host, "--every-call")
    await gate_lifetime.aclose()
    async with desk.session():
        assert "not run" in await desk.run(host.shell("touch unasked.txt"))
    assert made(desk) == []
