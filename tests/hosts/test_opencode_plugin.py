"""Sayso's plugin in the real opencode."""

import subprocess
import sys
from contextlib import asynccontextmanager
from pathlib import Path

from aiohttp.test_utils import unused_port

from tests.hosts.hosts import Opencode
from tests.support.questions import answer_next

opencode = Opencode()
PLUGIN = ".config/opencode/plugins/sayso.js"


async def test_its_tools_reach_the_gate_as_the_gates_own(open_desk):
    desk = await open_desk(opencode)
    async with desk.session():
        await desk.run(opencode.tool("todowrite", todos=[]))
        for call, tool in [
            (opencode.tool("write", filePath="a.txt", content="one"), "write_file"),
            (opencode.tool("edit", filePath="a.txt", oldString="one", newString="two"), "edit_file"),
        ]:
            card = await desk.ask(call)
            assert (card["action"]["tool"], card["action"]["args"]["path"]) == (tool, str(desk.project / "a.txt"))
            await desk.answer(card)
        assert "not run" in await desk.run(opencode.tool("read", filePath=str(desk.home / PLUGIN)))

        card = await desk.ask(opencode.shell("make-believe"))
        await desk.answer(card)
        await desk.gate.until(card, status="failed")
    assert (desk.project / "a.txt").read_text() == "two"


async def test_it_denies_without_the_hooks_program_until_it_is_uninstalled(open_desk):
    desk = await open_desk(opencode)
    plugin = desk.home / PLUGIN
    plugin.write_text(plugin.read_text().replace(str(Path(sys.executable).parent), str(desk.home / "gone")))
    async with desk.session():
        assert "sayso-hook failed" in await desk.run(opencode.shell("touch unasked.txt"))
    assert not (desk.project / "unasked.txt").exists()

    await desk.hook("uninstall")
    assert not plugin.exists()


async def test_a_hook_that_says_nothing_lets_nothing_through(open_desk):
    desk = await open_desk(opencode)
    plugin = desk.home / PLUGIN
    plugin.write_text(plugin.read_text().replace('["-c", COMMAND]', '["-c", "cat > /dev/null"]'))
    async with desk.session():
        assert "no decision" in await desk.run(opencode.shell("touch unasked.txt"))
    assert not (desk.project / "unasked.txt").exists()


@asynccontextmanager
async def serving(desk):
    """opencode's screen is a client of its server. Gives a session that awaits a call, and a way to call the server."""
    port = unused_port()

    async def call(method, path, body=None):
        async with desk.gate.session.request(method, f"http://127.0.0.1:{port}{path}", json=body) as response:
            response.raise_for_status()
            return await response.json(content_type=None)

    async with desk.running(desk.program, "serve", "--port", str(port), stdout=subprocess.PIPE) as server:
        while b"listening" not in await server.stdout.readuntil():
            pass
        session = (await call("POST", "/session", {}))["id"]
        await call("POST", f"/session/{session}/prompt_async", {"parts": [{"type": "text", "text": "go"}]})
        await desk.model.hear()
        yield session, call
        assert server.returncode is None


async def test_esc_closes_the_card_while_opencode_stays_open(open_desk):
    desk = await open_desk(opencode)
    async with serving(desk) as (session, call):
        card = await desk.ask(opencode.shell("touch interrupted.txt"))
        await call("POST", f"/session/{session}/abort", {})
        await desk.gate.until(card, status="withdrawn")
    assert not (desk.project / "interrupted.txt").exists()


async def test_a_question_is_answered_on_its_card_or_at_the_desk(open_desk):
    desk = await open_desk(opencode)
    options = [{"label": "north", "description": "Cold"}, {"label": "south", "description": "Warm"}]
    asked = {"question": "Where?", "header": "Region", "options": options, "multiple": True}
    async with serving(desk) as (_, call):

        async def answer_at_the_desk():
            [shown] = await call("GET", "/question")
            await call("POST", f"/question/{shown['id']}/reply", {"answers": [["at home"]]})
            assert "at home" in await desk.model.hear()

        desk.model.call(opencode.tool("question", questions=[asked]))
        await answer_next(desk.gate, choices=["north", "south"], text="by rail")
        assert "north, south, by rail" in await desk.model.hear()

        card = await desk.ask(opencode.tool("question", questions=[asked]))
        await answer_at_the_desk()
        await desk.gate.until(card, status="withdrawn")

        desk.model.call(opencode.tool("question", questions=[asked]))
        await answer_next(desk.gate, decline=True)
        await answer_at_the_desk()
