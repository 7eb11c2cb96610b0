"""The default installation in the real Codex, where Sayso answers only Codex's own prompts."""

import os
import signal

import pytest

from tests.hosts.hosts import Codex

codex = Codex()
POLICY = """
[tools.execute]
editable = { command = "true" }
[[rules]]
name = "no-forbidden-file"
when = 'tool == "execute" && args.command.contains("forbidden")'
then = "deny"
"""


async def test_only_leaving_the_sandbox_asks_and_a_deny_rule_sees_every_call(open_desk):
    desk = await open_desk(codex, policy=POLICY)
    async with desk.session():
        await desk.run(codex.shell("touch inside.txt"))
        assert "Read-only file system" in await desk.run(codex.shell("touch ~/unasked.txt"))
        assert "not run" in await desk.run(codex.shell("touch forbidden.txt"))

        card = await desk.ask(codex.shell("touch ~/approved.txt", "The notes are in the home folder"))
        assert card["summary"] == "The notes are in the home folder"
        await desk.answer(card)
        await desk.gate.until(card, status="succeeded")

        card = await desk.ask(codex.shell("touch ~/rejected.txt", "Again"))
        assert "Not today" in await desk.answer(card, "reject", comment="Not today")

        card = await desk.ask(codex.shell("touch ~/proposed.txt", "Once more"))
        card = await desk.edit(card, command="touch ~/edited.txt")
        assert "touch ~/edited.txt" in await desk.answer(card)  # Codex's prompt takes no edit.
    assert sorted(path.stem for path in desk.home.rglob("*.txt") if ".codex" not in path.parts) == [
        "approved",
        "inside",
    ]


async def test_an_interrupt_at_the_prompt_closes_the_card(open_desk):
    desk = await open_desk(codex)
    async with desk.session() as process:
        card = await desk.ask(codex.shell("touch ~/interrupted.txt", "The notes are in the home folder"))
        os.killpg(process.pid, signal.SIGINT)
        await desk.gate.until(card, status="withdrawn")
        await process.wait()
    assert not (desk.home / "interrupted.txt").exists()


@pytest.mark.parametrize("option", ["--sandbox=danger-full-access", "--config=approval_policy='never'"])
async def test_every_call_asks_where_codex_would_not(open_desk, option):
    desk = await open_desk(codex)
    async with desk.session("exec", "--dangerously-bypass-hook-trust", option, "go"):
        await desk.answer(await desk.ask(codex.shell("touch rejected.txt")), "reject")
    assert not (desk.project / "rejected.txt").exists()
