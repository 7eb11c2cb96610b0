"""The manual's Python compiles, and the examples of the README and the client's page run against a gate."""

import ast
import asyncio
import pkgutil
from collections.abc import Mapping
from textwrap import indent
from types import SimpleNamespace

import pytest

from sayso import Gate, NotApproved, OutcomeUnknown
from tests.docs.manual import README, ROOT, blocks
from tests.support.harness import PEOPLE, key_of
from tests.support.payments import Payments
from tests.support.questions import answer_next
from tests.support.waiting import eventually

# Unpacked, so that a new example fails here until it has a test.
[FIRST_EXAMPLE] = blocks("python", pages=[README])
GUARD, STALE_APPROVALS, CALL, QUESTION, STEP_BY_STEP, TOOL_CALLS = blocks(
    "python", pages=[ROOT / "docs/reference/client.md"]
)

CONFIG = f"""{PEOPLE}
[credentials.supplier]
value = "the-supplier's-token"
requesters = ["agent"]
[tools.buy]
release = ["supplier"]
"""


def as_function(block, kind="def"):
    """Examples may `return`, as the body of a function does."""
    return f"{kind} example():\n{indent(block.text, '    ')}"


def sayso_names(tree):
    for node in ast.walk(tree):
        match node:
            case ast.ImportFrom(module=module, names=names) if module.partition(".")[0] == "sayso":
                yield from (f"{module}:{alias.name}" for alias in names)
            case ast.Import(names=names):
                yield from (alias.name for alias in names if alias.name.partition(".")[0] == "sayso")
            case ast.Attribute(value=ast.Name(id="sayso"), attr=name):
                yield f"sayso:{name}"


@pytest.mark.parametrize("block", blocks("python"), ids=str)
def test_an_example_compiles_and_what_it_takes_from_sayso_exists(block):
    tree = ast.parse(as_function(block, "async def"))
    compile(tree, str(block), "exec")
    for name in sayso_names(tree):
        pkgutil.resolve_name(name)


@pytest.fixture
async def gate(open_gate, monkeypatch):
    gate = await open_gate(CONFIG)
    monkeypatch.setenv("SAYSO_URL", gate.url)
    monkeypatch.setenv("SAYSO_KEY", key_of("agent"))
    return gate


@pytest.fixture
def client(gate):
    with Gate() as client:
        yield client


def start(block, **names):
    """Run an example in a thread, with the names that it takes for granted."""
    exec(as_function(block), names)
    return asyncio.create_task(asyncio.to_thread(names["example"]))


async def answer(gate, verb, **fields):
    """Answer the next request that waits, and return it as the reviewer saw it."""
    page = await eventually(
        lambda: gate.call("first", "GET", "/v1/requests?status=pending"), lambda got: got.json["items"]
    )
    waiting = page.json["items"]
    (await gate.decide(waiting[0], verb, **fields)).expect(200)
    return waiting[0]


@pytest.mark.parametrize(
    ("block", "verb", "status", "printed"),
    [
        (FIRST_EXAMPLE, "approve", "succeeded", "Refunded 40 on A-17\n"),
        (FIRST_EXAMPLE, "reject", "rejected", "Not refunded: rejected\n"),
        (GUARD, "approve", "succeeded", ""),
        (GUARD, "reject", "rejected", "rejected Checked\n"),
    ],
    ids=str,
)
async def test_a_guarded_refund_runs_only_if_approved(gate, capsys, block, verb, status, printed):
    running = start(block)
    request = await answer(gate, verb, comment="Checked")
    await running

    assert request["action"]["args"] == {"order": "A-17", "amount": 40}
    assert (await gate.get(request))["status"] == status
    assert capsys.readouterr().out == printed


async def test_a_purchase_asks_again_when_the_price_moves_and_gets_its_credential(gate, client):
    prices, orders = iter([10]), []
    names = {
        "gate": client,
        "Mapping": Mapping,
        "price_of": lambda sku: next(prices, 12),
        "stock_of": lambda sku: 3,
        "supplier": SimpleNamespace(order=lambda sku, count, token: orders.append((sku, count, token))),
    }
    exec(STALE_APPROVALS.text, names)

    running = asyncio.create_task(asyncio.to_thread(names["buy"], "bolt", 5))
    asked = [await answer(gate, "approve"), await answer(gate, "approve")]
    await running

    assert [request["action"]["preconditions"] for request in asked] == [{"price": "10"}, {"price": "12"}]
    assert orders == [("bolt", 5, "the-supplier's-token")]


async def test_an_automation_leaves_and_comes_back_with_its_key(gate, client):
    refunds = []
    names = {"gate": client, "refund": lambda **args: refunds.append(args)}

    await start(STEP_BY_STEP, **names)
    assert refunds == []
    request = await answer(gate, "approve")
    await start(STEP_BY_STEP, **names)

    assert refunds == [{"order": "A-17", "amount": 40}]
    assert (await gate.get(request))["status"] == "succeeded"


@pytest.mark.parametrize("verb", ["approve", "reject"])
async def test_a_model_is_told_the_result_or_why_there_is_none(gate, client, verb):
    call = SimpleNamespace(id="call-1", name="refund", args={"order": "A-17"})
    tools = {"refund": lambda order: f"Refunded {order}"}

    running = start(TOOL_CALLS, gate=client, call=call, run_id="run-1", tools=tools)
    await answer(gate, verb, comment="Checked")
    told = await running

    assert ("Refunded A-17" in told) == (verb == "approve")
    assert "Checked" in told


async def test_the_gate_makes_an_approved_call(open_gate, capsys):
    async with Payments() as payments:
        gate = await open_gate(PEOPLE + payments.policy)
        with Gate(gate.url, key_of("agent")) as client:
            running = start(CALL, gate=client, NotApproved=NotApproved, OutcomeUnknown=OutcomeUnknown)
            await answer(gate, "approve")
            await running

    assert capsys.readouterr().out == '200 {"order": "A-17", "amount": 40}\n'


async def test_the_question_prints_its_answer(gate, client, capsys):
    example = start(QUESTION, gate=client)
    await answer_next(gate, choices=["eu"])
    await example
    assert "['eu'] None ['first']" in capsys.readouterr().out
