"""The proxy between the real MCP SDK's client and server. Processes are slow to start, so a test has several scenes."""

import asyncio
import json
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from sayso_bot.demo.drill.process import SAYSO_COMMAND
from tests.support.harness import REVIEWERS, key_of

CONFIG = f"""{REVIEWERS}
[requesters.agent]
key = "agent-key-for-tests"
[requesters.trusted]
key = "trusted-key-for-tests"
trust_annotations = true
[tools.refund]
editable = {{ amount = "new <= old" }}
[[rules]]
name = "Reads are free"
when = 'effect == "read"'
then = "allow"
"""


def connect(gate, who, hold, mode):
    program, *words = SAYSO_COMMAND
    server = [sys.executable, str(Path(__file__).with_name("shop.py"))]
    args = [*words, "mcp", "--name", "shop", "--hold", str(hold), "--", *server]
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of(who)}
    return Client(StdioServerParameters(command=program, args=args, env=env), mode=mode, cache=None)


def text_of(result):
    return " ".join(block.text for block in result.content)


class Scene:
    def __init__(self, gate, client):
        self.gate, self.client = gate, client

    async def pending(self):
        return (await self.gate.call("first", "GET", "/v1/requests?status=pending")).expect(200)["items"]

    async def start(self, tool, **args):
        """The call's task, once it shows progress, and its request if it has one pending."""
        shown = asyncio.Event()

        async def on_progress(*_):
            shown.set()

        call = asyncio.create_task(self.client.call_tool(tool, args, progress_callback=on_progress))
        await asyncio.wait_for(shown.wait(), 20)
        return call, next(iter(await self.pending()), None)

    async def read(self, name):
        return (await self.client.read_resource(f"shop://{name}")).contents[0].text

    async def runs(self, order):
        return [what for name, what in json.loads(await self.read("runs")) if name == order]


async def approval_runs_the_call_and_its_outcome_is_reported(scene):
    for amount, outcome in ((10, "succeeded"), (-1, "failed")):
        call, request = await scene.start("refund", order="a", amount=amount)
        assert request["action"] == {"tool": "refund", "args": {"order": "a", "amount": amount}, "target": "shop"}
        await scene.gate.decide(request)
        assert (await call).is_error == (outcome == "failed")
        await scene.gate.until(request, status=outcome)
    assert await scene.runs("a") == [10]


async def a_refusal_reaches_the_model_and_nothing_runs(scene):
    for verb, words in (("reject", "rejected"), ("replan", "different plan")):
        call, request = await scene.start("refund", order=verb)
        await scene.gate.decide(request, verb, comment="Offer a voucher")
        result = await call
        assert result.is_error
        assert words in text_of(result)
        assert "Offer a voucher" in text_of(result)
        assert await scene.runs(verb) == []


async def an_edit_is_applied_and_told(scene):
    call, request = await scene.start("refund", order="e", amount=50)
    (await scene.gate.decide(request, "edit", args={"amount": 5}, comment="Only postage")).expect(200)
    if (edited := await scene.gate.get(request))["status"] == "pending":
        await scene.gate.decide(edited)
    result = await call
    assert '{"amount": 5}' in result.structured_content["sayso_note"]
    text = text_of(result)
    assert all(part in text for part in ("Refunded 5", '{"amount": 5}', "Only postage"))
    assert await scene.runs("e") == [5]


async def a_file_that_changes_during_the_wait_is_asked_about_again(scene, file):
    call, request = await scene.start("save", to=str(file), text="ours")
    for revision, theirs in enumerate(("made meanwhile", "then rewritten"), 2):
        file.write_text(theirs)
        await scene.gate.decide(request)
        request = await scene.gate.until(request, revision=revision)
        assert file.read_text() == theirs
    await scene.gate.decide(request)
    assert not (await call).is_error
    assert file.read_text() == "ours"


async def cancelling_a_held_call_withdraws_it(scene):
    call, request = await scene.start("refund", order="c")
    call.cancel()
    await scene.gate.until(request, status="withdrawn")
    assert await scene.runs("c") == []


async def cancelling_a_running_call_reaches_the_server(scene):
    started = asyncio.Event()

    async def on_progress(progress, total, message):
        if message == "Started":
            started.set()
        else:
            await asyncio.gather(*map(scene.gate.decide, await scene.pending()))

    call = asyncio.create_task(scene.client.call_tool("linger", progress_callback=on_progress))
    async with asyncio.timeout(20):
        await started.wait()
        call.cancel()
        while not (runs := await scene.runs("linger")):
            pass
    assert runs == ["cancelled"]


async def untrusted_annotations_only_raise_risk(scene):
    for tool, args, name, reason in (
        ("look_up", {"text": "x"}, "look_up", "has not declared"),
        ("purge", {}, "purge", "cannot be undone"),
        ("read_file", {"path": "a.txt"}, "mcp.read_file", "has not declared"),
    ):
        call, request = await scene.start(tool, **args)
        assert request["action"]["tool"] == name
        assert reason in " ".join(request["reasons"])
        await scene.gate.decide(request, "reject")
        assert (await call).is_error


async def expiry_runs_nothing(scene):
    call, _ = await scene.start("refund", order="x")
    scene.gate.clock.advance(9 * 3600)
    assert "expired" in text_of(await call)
    assert await scene.runs("x") == []


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_each_answer_is_carried_out_in_both_generations_of_the_protocol(open_gate, mode, tmp_path):
    gate = await open_gate(CONFIG)
    async with connect(gate, "agent", 60, mode) as client:
        scene = Scene(gate, client)
        assert (client.protocol_version >= "2026") == (mode == "auto")
        assert "refund" in [tool.name for tool in (await client.list_tools()).tools]
        assert await scene.read("key") == "none"
        await approval_runs_the_call_and_its_outcome_is_reported(scene)
        await a_refusal_reaches_the_model_and_nothing_runs(scene)
        await an_edit_is_applied_and_told(scene)
        await a_file_that_changes_during_the_wait_is_asked_about_again(scene, tmp_path / "notes")
        await cancelling_a_held_call_withdraws_it(scene)
        await cancelling_a_running_call_reaches_the_server(scene)
        await untrusted_annotations_only_raise_risk(scene)
        await expiry_runs_nothing(scene)


async def a_repeat_makes_one_request_and_one_run(scene):
    for _ in range(2):
        assert "Repeat exactly the same call" in text_of(await scene.client.call_tool("refund", {"order": "p"}))
    [request] = await scene.pending()
    await scene.gate.decide(request)
    assert await scene.runs("p") == []
    results = await asyncio.gather(*(scene.client.call_tool("refund", {"order": "p"}) for _ in range(3)))
    assert sorted(result.is_error for result in results) == [False, True, True]
    assert await scene.runs("p") == [10]
    for later in await scene.pending():
        await scene.gate.decide(later, "reject")


async def the_servers_own_rounds_ask_once(scene):
    await scene.client.call_tool("ship", {"order": "s"})
    [request] = await scene.pending()
    await scene.gate.decide(request)
    assert text_of(await scene.client.call_tool("ship", {"order": "s"})) == "Shipped"
    assert await scene.runs("s") == ["shipped"]
    await scene.gate.until(request, status="succeeded")


async def test_a_short_hold_with_a_trusted_server(open_gate):
    gate = await open_gate(CONFIG)
    async with connect(gate, "trusted", 0.1, "auto") as client:
        scene = Scene(gate, client)
        await client.list_tools()
        large = await client.call_tool("look_up", {"text": "é " * 50_000, "times": 5})
        assert text_of(large) == "é " * 250_000
        await a_repeat_makes_one_request_and_one_run(scene)
        await the_servers_own_rounds_ask_once(scene)
        await client.call_tool("refund", {"order": "left"})
        [leftover] = await scene.pending()
    assert (await gate.get(leftover))["status"] == "withdrawn"


async def test_trust_never_overrides_what_the_operator_declared(open_gate):
    gate = await open_gate(CONFIG)
    for tool, status in (("look_up", "approved"), ("refund", "pending"), ("execute", "pending")):
        assert (await gate.ask(tool, who="trusted", risk={"read_only": True}))["status"] == status
