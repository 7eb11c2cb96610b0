"""Calls that the gate makes, asked for from both clients, from the shell and from the TypeScript example."""

import asyncio
import json
import os
import pickle
import socket
from datetime import timedelta

import pytest

from sayso import NotApproved, NotSent, OutcomeUnknown, Refused, ResultGone, Unreachable
from sayso_bot.cli.pairs import typed
from sayso_gate.rules.params import params_in
from tests.docs.manual import ROOT
from tests.support.harness import PEOPLE, key_of
from tests.support.payments import Payments
from tests.support.processes import run_sayso
from tests.support.waiting import eventually

POLICY = """
[tools.closed]
call = { method = "POST", url = "http://127.0.0.1:CLOSED/" }
[[rules]]
name = "small"
when = 'tool == "closed" || tool == "refund" && amount <= 10'
then = "allow"
"""
SMALL, LARGE = {"order": "A-17", "amount": 10}, {"order": "A-17", "amount": 40}


@pytest.fixture
async def payments():
    async with Payments() as service:
        yield service


@pytest.fixture
async def gate(open_gate, payments):
    with socket.socket() as closed:  # bound, so that it stays ours, and not listening
        closed.bind(("127.0.0.1", 0))
        yield await open_gate(PEOPLE + payments.policy + POLICY.replace("CLOSED", str(closed.getsockname()[1])))


@pytest.fixture
def client(gate, connect):
    return connect(gate.url, key_of("agent"))


@pytest.fixture
def env(gate):
    return {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}


async def requests(gate, query=""):
    return (await gate.call("agent", "GET", f"/v1/requests{query}")).expect(200)["items"]


async def pending(gate):
    [request] = await eventually(lambda: requests(gate, "?status=pending"))
    return await gate.get(request)


async def test_an_edited_call_is_made_once_and_its_key_gives_the_result_again(gate, client, payments):
    calling = asyncio.create_task(client.call("refund", LARGE, key="once", summary="Charged twice"))
    (await gate.decide(request := await pending(gate), "edit", args={"amount": 25})).expect(200)
    (await gate.decide(await gate.get(request))).expect(200)
    result, again = await calling, await client.call("refund", LARGE, key="once")

    assert (result.ok, result.status, result.cut) == (True, 200, False)
    assert [result.json()] == [result.args] == payments.refunds == [LARGE | {"amount": 25}]
    assert result.receipt
    assert (again.body, again.args) == (result.body, None)

    gate.clock.advance(timedelta(hours=2).total_seconds())
    with pytest.raises(ResultGone, match="already ran, and succeeded"):
        await client.call("refund", LARGE, key="once")
    assert len(payments.refunds) == 1


@pytest.mark.parametrize("key", [None, "once"])
async def test_an_absent_gate_does_not_pass_for_proof_that_a_key_never_ran(connect, key):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        client = connect(f"http://127.0.0.1:{closed.getsockname()[1]}", key_of("agent"), reconnect_for=0)
        with pytest.raises(Unreachable) as absent:
            await client.call("refund", SMALL, key=key, timeout=0)
    assert ("may have been made" in str(absent.value)) == bool(key)


async def test_each_way_of_not_succeeding_is_told_apart(gate, client, payments):
    declined = await client.call("refund", SMALL | {"order": "declined"}, key="declined")
    assert (declined.ok, declined.status) == (False, 402)
    assert (await client.call("refund", declined.args, key="declined")).args == declined.args

    with pytest.raises(NotSent):
        await client.call("closed", {})

    for _ in range(2):
        with pytest.raises(OutcomeUnknown, match="Do not repeat it") as unknown:
            await client.call("refund", SMALL | {"order": "lost"}, key="lost")
    assert not isinstance(unknown.value, NotApproved)
    assert str(unknown.value).count("taken effect") == 1
    assert str(pickle.loads(pickle.dumps(unknown.value))) == str(unknown.value)

    (await gate.decide(await gate.get(unknown.value.request.data), "no_effect", comment="Not there.")).expect(200)
    with pytest.raises(ResultGone, match=r"is over.*had no effect"):
        await client.call("refund", SMALL | {"order": "lost"}, key="lost")

    calling = asyncio.create_task(client.call("refund", LARGE))
    await gate.decide(await pending(gate), "reject", comment="No.")
    with pytest.raises(NotApproved) as refusal:
        await calling
    assert (refusal.value.status, refusal.value.comment) == ("rejected", "No.")
    assert [refund["order"] for refund in payments.refunds] == ["declined", "lost"]


async def test_a_call_that_times_out_or_drifts_is_withdrawn(gate, client, payments):
    with pytest.raises(NotApproved, match="in time, so it was withdrawn"):
        await client.call("refund", LARGE, timeout=0)

    balances = iter("12")
    with pytest.raises(NotApproved, match="preconditions have changed"):
        await client.call("refund", SMALL, preconditions=lambda **_: {"balance": next(balances)})

    assert ([each["status"] for each in await requests(gate)], payments.refunds) == (["withdrawn"] * 2, [])


async def test_the_wrong_method_for_a_tool_names_the_right_one_and_asks_nobody(gate, client):
    with pytest.raises(Refused, match=r"Use `gate\.call`"):
        await client.ask("refund", LARGE)
    with pytest.raises(Refused, match="no `call` for a tool named deploy"):
        await client.call("deploy", {})
    assert await requests(gate) == []


async def test_a_requester_is_offered_only_the_tools_that_it_may_use(gate):
    mine, others = [(await gate.call(who, "GET", "/v1/tools")).expect(200)["items"] for who in ("agent", "other")]
    assert [[tool["name"] for tool in tools] for tools in (mine, others)] == [["refund", "closed"], ["closed"]]
    assert mine[0]["params"] == {"order": "string", "amount": "number", "notify": "boolean?"}


def test_a_remote_tools_plain_properties_are_offered_as_params():
    properties = {
        "id": {"type": "string"},
        "page": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        "open": {"type": ["boolean", "null"]},
        "labels": {"type": "array"},
        "anything": True,
    }
    found = params_in({"properties": properties, "required": ["id"]})
    assert found == {"id": "string", "page": "integer?", "open": "boolean?"}


@pytest.mark.parametrize(
    ("kind", "text", "value"),
    [
        ("string", "007", "007"),
        ("string?", "true", "true"),
        ("integer", " 007 ", 7),
        ("number", "12.50", 12.5),
        ("number", "0.12345678901234567891", "0.12345678901234567891"),
        ("number", "9007199254740993", "9007199254740993"),
        ("number", "NaN", "NaN"),
        ("boolean?", " FALSE", False),
        ("boolean", "maybe", "maybe"),
    ],
)
def test_a_value_from_the_shell_takes_its_parameters_type(kind, text, value):
    [found] = typed({"a": text}, {"a": kind}).values()
    assert (found, type(found)) == (value, type(value))


async def test_the_command_prints_the_body_and_exits_by_what_happened(env):
    lines = {
        "refund order=1042 amount=2.50 notify=true": 0,
        "refund order=declined amount=1": 1,
        "closed": 69,
        "refund order=A amount=40 --no-wait": 75,
        "refund order=lost amount=1": 76,
        "refund order=A amount=lots": 77,
    }
    ran = await asyncio.gather(*(run_sayso("call", *line.split(), env=env) for line in lines))

    assert [each.returncode for each in ran] == list(lines.values())
    assert json.loads(ran[0].stdout) == {"order": "1042", "amount": 2.5, "notify": True}
    assert "Do not repeat it" in ran[4].stderr
    assert "amount must be a number" in ran[5].stderr


async def test_the_typescript_example_refunds_once_however_often_it_runs(env, payments):
    for _ in range(2):
        node = await asyncio.create_subprocess_exec(
            "node", ROOT / "examples/typescript/refund.mjs", env=os.environ | env, stdout=asyncio.subprocess.PIPE
        )
        assert (await node.communicate())[0].decode() == f"200 {json.dumps(SMALL)}\n"
    assert payments.refunds == [SMALL]


async def test_a_batch_file_has_the_gate_make_each_call_once(gate):
    orders = ("A-17", "declined", "A-18")
    lines = "".join(json.dumps({"tool": "refund", "args": SMALL | {"order": order}}) + "\r\n" for order in orders)
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of("agent")}
    finished = await run_sayso("batch", "--keep-going", "-", env=env, stdin=lines)
    assert [json.loads(line)["order"] for line in finished.stdout.splitlines()] == list(orders)
    assert (finished.returncode, "2 of 3 succeeded" in finished.stderr) == (1, True)
