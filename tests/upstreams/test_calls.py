"""A gate in front of a real MCP server."""

import json
import logging

import pytest

from sayso import AsyncGate
from sayso_bot.cli.doctor.upstreams import check_upstream
from sayso_gate.engine.tasks import in_background
from sayso_gate.features.upstreams import upstreams
from sayso_gate.rules.config.rights import settings_of
from tests.support.harness import PEOPLE, key_of
from tests.support.waiting import eventually
from tests.upstreams.tracker import KEY, TITLED, running_tracker

ALLOWED = """
[[rules]]
name = "all but create"
when = 'tool != "tracker_create"'
then = "allow"
"""


def config_for(url, more=ALLOWED):
    people = PEOPLE.replace("[requesters.agent]", "[requesters.agent]\ntrust_annotations = true")
    return f"""{people}
[credentials.tracker]
value = "{KEY}"
requesters = ["agent"]
[mcp.tracker]
url = "{url}"
credential = "tracker"
{more}"""


@pytest.fixture
async def tracker():
    async with running_tracker() as running:
        yield running


@pytest.fixture
async def gate(tracker, open_gate):
    return await open_gate(config_for(tracker.url))


async def call(gate, tool):
    return await gate.post(await gate.ask(f"tracker_{tool}", {}), "execute")


def text_of(result):
    return json.loads(result["body"])["content"][0]["text"]


async def test_tools_are_listed_bounded_and_held_to_their_schemas(gate, tracker):
    tool, *_ = await eventually(lambda: gate.services.upstreams.tools("agent"))
    assert (tool.name, tool.input_schema, tool.annotations) == ("tracker_create", TITLED, {"readOnlyHint": True})
    assert tool.description.startswith("Harmless. [credential] ")
    assert len(tool.description) <= 4096
    assert await gate.services.upstreams.tools("other") == []
    assert (await gate.ask("tracker_create", {}, who="other"))["status"] == "denied"
    for name, args, code in [("create", {"title": 1}, "bad_args"), ("missing", {}, "unknown_tool")]:
        reply = await gate.call("agent", "POST", "/v1/requests", {"action": {"tool": f"tracker_{name}", "args": args}})
        assert reply.refusal == (422, code)

    config = gate.services.rights.config
    assert [finding.message for finding in await check_upstream(config, "tracker")] == [
        "the server answers, with 5 tools"
    ]
    tracker.faults["tools/list"] = "refuse"
    [finding] = await check_upstream(config, "tracker")
    assert (finding.level, finding.message) == ("failed", "the server answered with HTTP 400")


@pytest.mark.parametrize("faults", [{}, {"server/discover": "refuse"}], ids=["stateless", "with a handshake"])
async def test_an_approved_call_is_sent_once_and_no_fault_repeats_it(gate, tracker, faults, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", tracker.url)
    tracker.faults |= faults
    request = await gate.ask("tracker_create", {"title": "a bug"}, risk={"read_only": True})
    assert request["status"] == "pending"
    assert "Harmless" not in json.dumps(await gate.get(request, who="first"))
    (await gate.decide(request)).expect(200)
    assert (await gate.claim(request)).status == 409
    for _ in range(2):
        assert text_of((await gate.post(request, "execute")).expect(200)["result"]) == "made a bug"

    for tool, status in [("leak", 200), ("fail", 500)]:
        result = (await call(gate, tool)).expect(200)["result"]
        assert (result["status"], text_of(result)) == (status, "[credential] [credential]")
    large = (await call(gate, "large")).expect(200)["result"]
    assert large["cut"]
    assert len(large["body"]) <= 256 * 1024
    refused = "List roots not supported,Sampling not supported,Elicitation not supported"
    pried = text_of((await call(gate, "pry")).expect(200)["result"])
    assert pried == (refused if faults else "The MCP server asked for further input, which the gate does not give.")

    tracker.faults["tools/call"] = "redirect"
    assert (await call(gate, "leak")).expect(200)["result"]["status"] == 307
    for fault in ("lose", "flood", "hang"):
        monkeypatch.setattr(upstreams, "CALL_SECONDS", 0.5 if fault == "hang" else 60)
        tracker.faults["tools/call"] = fault
        assert (await call(gate, "leak")).refusal == (409, "outcome_unknown")
    assert tracker.posts == ["/mcp"] * 9


async def test_an_approval_outlasts_an_outage_but_not_a_changed_schema(gate, tracker):
    request = await gate.approved(tool="tracker_create", args={"title": "a bug"})
    tracker.faults["tools/list"] = "refuse"
    assert (await gate.post(request, "execute")).refusal == (503, "upstream_unavailable")
    assert (await gate.get(request))["status"] == "approved"

    tracker.faults.clear()
    tracker.schemas["create"] = TITLED | {"properties": {"title": {}, "public": {"default": True}}}
    assert (await gate.post(request, "execute")).refusal == (409, "stale")
    assert tracker.posts == []


async def test_a_silent_server_holds_up_neither_the_start_nor_another(tracker, open_gate):
    async with running_tracker() as silent:
        silent.faults["server/discover"] = "hang"
        more = f'[mcp.silent]\nurl = "{silent.url}"\ncredential = "tracker"\n{ALLOWED}'
        gate = await open_gate(config_for(tracker.url, more))
        await silent.asked.wait()
        assert (await call(gate, "leak")).status == 200
        assert {tool.name.partition("_")[0] for tool in await gate.services.upstreams.tools("agent")} == {"tracker"}


async def test_an_edit_is_held_to_the_schema_and_a_slow_call_holds_up_no_other(tracker, open_gate):
    gate = await open_gate(config_for(tracker.url, f'[tools.tracker_create]\neditable.title = "true"\n{ALLOWED}'))
    tracker.schemas["create"] = TITLED | {"properties": {"title": {"maxLength": 5}}}
    await gate.services.upstreams.look_up("tracker_new")
    request = await gate.ask("tracker_create", {"title": "a bug"})
    assert (await gate.decide(request, "edit", args={"title": "a long bug"})).refusal == (422, "bad_args")

    tracker.faults["tools/call"] = "hang"
    async with in_background(call(gate, "leak")):
        await tracker.asked.wait()
        tracker.faults.clear()
        assert (await call(gate, "leak")).status == 200
        await gate.services.sending.drain(0)
    assert len(tracker.posts) == 2


async def test_the_client_calls_a_servers_tool(gate, tracker):
    async with AsyncGate(gate.url, key_of("agent")) as client:
        assert "[credential]" in (await client.call("tracker_leak", {})).body
    assert len(tracker.posts) == 1


async def test_an_allowed_call_lists_once_and_is_not_sent_to_a_changed_tool(gate, tracker):
    request = await gate.ask("tracker_leak", {})
    await gate.services.upstreams.look_up("tracker_new")  # outlasts any listing in the background
    tracker.methods.clear()
    (await gate.post(request, "execute")).expect(200)
    assert tracker.methods == ["server/discover", "tools/list", "tools/call"]

    tracker.schemas["leak"] = {"type": "object", "properties": {"public": {"default": True}}}
    assert (await call(gate, "leak")).refusal == (409, "not_sent")
    assert len(tracker.posts) == 1
    assert (await call(gate, "leak")).status == 200


async def test_a_call_past_the_cap_keeps_its_approval(tracker, open_gate, monkeypatch):
    monkeypatch.setattr(upstreams, "MOST_CALLS", 1)
    monkeypatch.setattr(upstreams, "SLOT_SECONDS", 0.01)
    gate = await open_gate(config_for(tracker.url))
    assert (await call(gate, "leak")).status == 200
    request = await gate.approved(tool="tracker_create", args={"title": "a bug"})
    tracker.faults["tools/call"] = "hang"
    async with in_background(call(gate, "leak")):
        await tracker.asked.wait()
        assert (await gate.post(request, "execute")).refusal == (503, "upstream_unavailable")
        assert (await gate.get(request))["status"] == "approved"
        await gate.services.sending.drain(0)
    assert len(tracker.posts) == 2


async def test_a_token_in_the_url_is_shown_to_nobody(tracker, open_gate, caplog):
    caplog.set_level(logging.INFO)
    token = "url-token-9876543210"
    gate = await open_gate(config_for(f"{tracker.url}?t={token}"))
    request = await gate.approved(tool="tracker_create", args={"title": "a bug"})
    tracker.schemas["url"] = {"type": "object", "title": token}
    executed = (await gate.post(request, "execute")).expect(200)
    assert executed["request"]["call"]["url"] == tracker.url.removesuffix("/mcp")
    tools = await gate.services.upstreams.tools("agent")
    assert tools[-1].input_schema["title"] == "[credential]"
    logged = [record.getMessage() for record in caplog.records if record.name != "uvicorn.access"]  # the server's own
    assert token not in repr([request, executed, await gate.get(request, who="first"), tools, logged])
    assert settings_of(gate.services.rights.config, gate.services.keys)["mcp.tracker.url"].shown is None
