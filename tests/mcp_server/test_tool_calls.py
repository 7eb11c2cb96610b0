"""Calls through `POST /mcp`, made by the official Python client."""

import asyncio
from contextlib import asynccontextmanager

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client

from sayso_gate.api.mcp import results
from sayso_gate.engine import waiter_leases
from sayso_gate.model.call import CallResult
from tests.mcp_server.shop import Shop
from tests.support.harness import PEOPLE, key_of
from tests.support.waiting import PATIENCE, eventually
from tests.upstreams.test_calls import ALLOWED, config_for
from tests.upstreams.tracker import TITLED, running_tracker

REPEAT = "Repeat exactly the same call"
LIMIT = """
[[limits]]
name = "Two a day"
when = 'tool == "refund"'
max = 2
per = "requester"
window = "1d"
then = "deny"
"""


@pytest.fixture
async def shop():
    async with Shop() as shop:
        yield shop


@pytest.fixture
async def gate(open_gate, shop):
    return await open_gate(PEOPLE + shop.policy)


@asynccontextmanager
async def connect(gate, *, who="agent", mode="2026-07-28", wait=20, headers=None):
    headers = {"Authorization": f"Bearer {key_of(who)}"} | (headers or {})
    async with httpx2.AsyncClient(headers=headers, timeout=None, trust_env=False, verify=False) as http:
        transport = streamable_http_client(f"{gate.url}/mcp?wait={wait}", http_client=http)
        async with Client(transport, mode=mode, cache=None) as client:
            yield client


async def refund(client, amount, order="A1", **options):
    """Whether it is an error, and all that the model reads."""
    result = await client.call_tool("refund", {"order": order, "amount": amount}, **options)
    return result.is_error, " ".join(block.text for block in result.content)


async def refused(client, amount, order="A1", **options):
    is_error, text = await refund(client, amount, order, **options)
    assert is_error, text
    return text


async def cards(gate):
    return (await gate.call("first", "GET", "/v1/requests?status=pending")).expect(200)["items"]


@pytest.mark.parametrize(("mode", "version"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
async def test_a_requester_lists_and_calls_what_it_may_use(gate, shop, mode, version):
    async with connect(gate, mode=mode) as client, connect(gate, who="other", mode=mode) as other:
        assert client.protocol_version == version
        tool, _ = (await client.list_tools()).tools
        assert (tool.name, tool.description) == ("refund", "Refund part of an order")
        assert tool.input_schema == {
            "type": "object",
            "properties": {"order": {"type": "string"}, "amount": {"type": "number"}, "notify": {"type": "boolean"}},
            "required": ["order", "amount"],
            "additionalProperties": False,
        }
        assert [tool.name for tool in (await other.list_tools()).tools] == ["ask_human"]
        assert "may not use the credential" in await refused(other, 1)
        for name in "deploy", "execute":
            with pytest.raises(MCPError, match="no such tool"):
                await client.call_tool(name, {"order": "A1", "amount": 1})

        assert await refund(client, 1) == (False, '{"refund": 1}')
        assert await refund(client, 1) == (False, '{"refund": 2}')  # the first was delivered, so this is another
        assert "402" in await refused(client, 1, "declined")
        assert "amount must be a number" in await refused(client, "lots")
        assert "No huge refunds" in await refused(client, 5000)

        held = asyncio.create_task(refund(client, 100))
        [card] = await eventually(lambda: cards(gate))
        card = (await gate.decide(card, "edit", args={"order": "A1", "amount": 50})).expect(200)
        (await gate.decide(card, comment="Half will do")).expect(200)
        is_error, text = await held
        assert not is_error
        assert 'It ran with: {"amount": 50}. The reviewer says: Half will do' in text
    assert shop.paid == [("A1", 1), ("A1", 1), ("declined", 1), ("A1", 50)]


async def test_an_answer_between_two_repeats_reaches_the_model(gate, shop):
    async with connect(gate, wait=0) as hasty, connect(gate) as patient:
        for order, verb, words in ("A1", "reject", "rejected it"), ("A2", "replan", "a different plan"):
            assert REPEAT in await refused(hasty, 100, order)
            assert REPEAT in await refused(hasty, 100, order)
            [card] = await cards(gate)
            (await gate.decide(card, verb, comment="Ask for a receipt")).expect(200)
            text = await refused(hasty, 100, order)
            assert words in text
            assert "Ask for a receipt" in text

        assert REPEAT in await refused(hasty, 100, "A3")
        [card] = await cards(gate)
        (await gate.decide(card)).expect(200)
        assert shop.paid == []
        assert await refund(patient, 100, "A3") == (False, '{"refund": 1}')


async def test_a_slow_service_is_paid_once_whichever_replicas_are_asked(open_gate, gate, shop):
    replica = await open_gate(PEOPLE + shop.policy)
    shop.answers_flow.clear()
    async with connect(gate, wait=0) as one, connect(replica, wait=0) as two, connect(replica) as patient:
        for text in await asyncio.gather(*(refused(client, 5) for client in (one, two, one, two))):
            assert REPEAT in text
        await eventually(lambda: shop.paid)
        assert "has started" in await refused(two, 5)
        respelled = await one.call_tool("refund", {"amount": 5.0, "order": "A1"})
        assert "has started" in respelled.content[0].text
        shop.answers_flow.set()
        [request] = (await gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]
        await gate.until(request, status="succeeded")
        is_error, text = await refund(patient, 5)
        assert not is_error
        assert text.startswith('{"refund": 1}')
    assert shop.paid == [("A1", 5)]


async def test_a_caller_that_hangs_up_gets_its_result_by_repeating(gate, shop):
    shop.answers_flow.clear()
    async with connect(gate) as client:
        impatient = asyncio.create_task(refund(client, 5))
        await eventually(lambda: shop.paid)
        impatient.cancel()
        await asyncio.wait([impatient])
    shop.answers_flow.set()
    async with connect(gate) as client:
        assert '{"refund": 1}' in (await refund(client, 5))[1]
    assert shop.paid == [("A1", 5)]


async def test_a_result_that_was_dropped_undelivered_is_told_once(gate, shop):
    shop.answers_flow.clear()
    async with connect(gate, wait=0) as hasty, connect(gate) as patient:
        await refused(hasty, 5)
        shop.answers_flow.set()
        [request] = (await gate.call("agent", "GET", "/v1/requests")).expect(200)["items"]
        await gate.until(request, status="succeeded")
        gate.clock.advance(3601)
        await eventually(lambda: gate.services.database.value("SELECT count(sealed) = 0 FROM call_results"))
        is_error, text = await refund(patient, 5)
        assert (is_error, shop.paid) == (False, [("A1", 5)])
        assert "The call was made, and succeeded" in text
        assert await refund(patient, 5) == (False, '{"refund": 2}')


async def test_a_late_success_corrects_a_record_of_no_effect(gate, shop):
    shop.answers_flow.clear()
    async with connect(gate, wait=0) as hasty:
        await refused(hasty, 100)
        [card] = await cards(gate)
        (await gate.decide(card)).expect(200)
        await refused(hasty, 100)
        await eventually(lambda: shop.paid)
        gate.clock.advance(151)
        await gate.until(card, due_at=None)
        (await gate.decide(card, "no_effect", comment="Not on the statement")).expect(200)
        assert REPEAT in await refused(hasty, 100)  # a second request, which must not hide the first one's answer
        shop.answers_flow.set()
        corrected = await gate.until(card, status="succeeded")
        is_error, text = await refund(hasty, 100)
    assert (is_error, shop.paid) == (False, [("A1", 100)])
    assert text.startswith('{"refund": 1}')
    assert "did take effect" in corrected["execution"]["cause"]


async def test_a_result_that_the_host_has_given_up_on_is_not_taken_for_delivered(open_gate, gate, shop):
    """An older client says so in a notification, which any replica may get, and may leave its connection open."""
    replica = await open_gate(PEOPLE + shop.policy)
    shop.answers_flow.clear()
    params = {"name": "refund", "arguments": {"order": "A1", "amount": 5}}
    call = {"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params}
    held = asyncio.create_task(gate.call("agent", "POST", "/mcp?wait=60", call))
    await eventually(lambda: shop.paid)
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
    await gate.session.post(f"{replica.url}/mcp", json=cancel, headers={"Authorization": f"Bearer {key_of('agent')}"})
    assert (await asyncio.wait_for(held, PATIENCE)).expect(200)["result"]["isError"]
    shop.answers_flow.set()
    repeat = (await gate.call("agent", "POST", "/mcp", call)).expect(200)
    assert repeat["result"]["content"][0]["text"] == '{"refund": 1}'
    assert shop.paid == [("A1", 5)]


async def test_an_edit_is_told_when_the_call_ended_between_two_repeats(gate, shop):
    shop.answers_flow.clear()
    async with connect(gate, wait=0) as hasty, connect(gate) as patient:
        await refused(hasty, 100)
        [card] = await cards(gate)
        card = (await gate.decide(card, "edit", args={"order": "A1", "amount": 50})).expect(200)
        (await gate.decide(card)).expect(200)
        await refused(hasty, 100)
        shop.answers_flow.set()
        await gate.until(card, status="succeeded")
        _, text = await refund(patient, 100)
    assert "A reviewer edited this call" in text
    assert '"amount": 50' in text
    assert shop.paid == [("A1", 50)]


async def test_an_unknown_outcome_a_limit_and_a_halt_are_told_plainly(open_gate, shop):
    gate = await open_gate(PEOPLE + shop.policy + LIMIT)
    async with connect(gate) as client:
        for _ in range(2):
            assert "may have taken effect" in await refused(client, 5, "lost")
        assert await refund(client, 5) == (False, '{"refund": 2}')
        assert "Two a day" in await refused(client, 6)
        (await gate.call("first", "POST", "/v1/halt", {"requester": "agent"})).expect(200)
        assert "halted this agent" in await refused(client, 7)
        assert "not run" not in await refused(client, 5, "lost")
        (await gate.call("first", "POST", "/v1/resume", {"requester": "agent"})).expect(200)
        assert "outcome is unknown" in await refused(client, 5, "lost")
    assert shop.paid == [("lost", 5), ("A1", 5)]


async def test_the_card_of_a_caller_that_never_returns_closes(gate, monkeypatch):
    monkeypatch.setattr(waiter_leases, "GRACE_SECONDS", 0)
    database = gate.services.database
    async with connect(gate, wait=0) as hasty, connect(gate) as patient:
        await refused(hasty, 100)
        hanging_up = asyncio.create_task(refund(patient, 200))
        await eventually(lambda: database.value("SELECT count(*) = 2 FROM waiter_leases"))
        hanging_up.cancel()
        await asyncio.wait([hanging_up])
    hung_up, told_to_repeat = await cards(gate)
    for card, minutes, left in (hung_up, 2, [told_to_repeat["id"]]), (told_to_repeat, 9, []):
        await database.fetch("UPDATE waiter_leases SET held_until = held_until - make_interval(mins => $1)", minutes)
        await gate.services.waiter_leases.sweep()
        assert (await gate.answered(card))["reason"] == "abandoned"
        assert [card["id"] for card in await cards(gate)] == left


async def test_headers_and_meta_name_the_workflow_and_the_person(gate):
    headers = {"Sayso-Workflow": "ticket-1", "Sayso-On-Behalf-Of": "ana"}
    async with connect(gate, wait=0, headers=headers) as client:
        await refused(client, 100)
        await refused(client, 100, meta={"sayso/workflow": "ticket-2"})
        assert "differs" in await refused(client, 100, meta={"sayso/on_behalf_of": "ben"})
    async with connect(gate, wait=0) as client:
        await refused(client, 100, meta={"sayso/on_behalf_of": "ben"})
    named = [(card["workflow"], card["on_behalf_of"]) for card in await cards(gate)]
    assert named == [(None, "ben"), ("ticket-2", "ana"), ("ticket-1", "ana")]


async def test_a_remote_servers_tools_are_served_and_a_changed_schema_asks_again(open_gate):
    async with running_tracker() as tracker:
        gate = await open_gate(config_for(tracker.url, ALLOWED))
        await eventually(lambda: gate.services.upstreams.tools("agent"))
        async with connect(gate) as client:
            tool, *_ = (await client.list_tools()).tools
            assert (tool.name, tool.input_schema) == ("tracker_create", TITLED)
            failed = await client.call_tool("tracker_fail", {})
            assert (failed.is_error, failed.content[0].text) == (True, "[credential] [credential]")
            assert "only its start" in (await client.call_tool("tracker_large", {})).content[-1].text

            held = asyncio.create_task(client.call_tool("tracker_create", {"title": "a bug"}))
            [first] = await eventually(lambda: cards(gate))
            tracker.schemas["create"] = TITLED | {"properties": {"title": {}, "public": {"default": True}}}
            (await gate.decide(first)).expect(200)
            [second] = await eventually(lambda: cards(gate))
            assert len(tracker.posts) == 2
            (await gate.decide(second)).expect(200)
            made = await held
            assert (made.is_error, [block.text for block in made.content]) == (False, ["made a bug"])


def test_a_note_reaches_a_model_that_sees_only_structured_content():
    stored = CallResult(200, '{"content": [], "structuredContent": {"ok": true, "sayso_note": "Nothing changed."}}')
    result = results.noted(results.answered(stored, by_mcp_server=True), "It was edited.")
    assert result["structuredContent"] == {"sayso_note": "It was edited.", "ok": True}
