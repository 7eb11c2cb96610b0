"""Guarded functions against a real gate."""

import asyncio
import inspect
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import pytest

from sayso import AsyncGate, Gate, InvalidRequest, NotApproved
from tests.support.harness import key_of


@pytest.fixture
async def agent(gate):
    async with AsyncGate(gate.url, key_of("agent")) as client:
        yield client


def start(function, *args, **kwargs):
    if inspect.iscoroutinefunction(function):
        return asyncio.create_task(function(*args, **kwargs))
    return asyncio.create_task(asyncio.to_thread(function, *args, **kwargs))


async def pending_request(gate, call):
    """The request that `call` waits on."""
    while not call.done():
        if items := (await gate.call("agent", "GET", "/v1/requests?status=pending")).expect(200)["items"]:
            return items[0]
    raise AssertionError(f"The call ended without waiting: {call.result()!r}")


def blocking_refund(order, amount=40):
    return order, amount


async def async_refund(order, amount=40):
    return order, amount


@pytest.mark.parametrize("client", [Gate, AsyncGate])
@pytest.mark.parametrize("function", [blocking_refund, async_refund])
async def test_either_client_guards_either_kind_of_function(gate, client, function):
    call = start(client(gate.url, key_of("agent")).guard()(function), "A-17")
    request = await pending_request(gate, call)
    assert request["action"] == {"tool": function.__name__, "args": {"order": "A-17", "amount": 40}}
    await gate.decide(request)
    assert await call == ("A-17", 40)
    assert (await gate.get(request))["status"] == "succeeded"


async def test_a_rejection_raises_with_the_comment_and_runs_nothing(gate, agent):
    ran = []
    call = start(agent.guard(tool="refund")(lambda: ran.append(1)))
    await gate.decide(await pending_request(gate, call), "reject", comment="Wrong customer")
    with pytest.raises(NotApproved, match=r"rejected by first.*Wrong customer") as raised:
        await call
    assert (raised.value.status, raised.value.comment, ran) == ("rejected", "Wrong customer", [])


async def test_silence_is_an_expiry_and_not_a_rejection(gate, agent):
    call = start(agent.guard(expires_in=60)(async_refund), "A-17")
    await pending_request(gate, call)
    gate.clock.advance(61)
    with pytest.raises(NotApproved) as raised:
        await call
    assert (raised.value.status, raised.value.reason) == ("expired", "timeout")


@dataclass
class Order:
    lines: list[Decimal]


async def test_what_runs_is_what_was_shown_whatever_the_caller_changes_meanwhile(gate, agent):
    @agent.guard()
    async def ship(order, /, *labels, to=Path("/out"), **options):
        return order, labels, to, options

    order, labels, rush = Order([Decimal("1.10")]), ["a"], {"days": 1}
    call = start(ship, order, labels, 2**60, rush=rush)
    request = await pending_request(gate, call)
    assert request["action"]["args"] == {
        "order": {"lines": ["1.10"]},
        "labels": [["a"], "1152921504606846976"],
        "to": "/out",
        "rush": {"days": 1},
    }
    order.lines.append(Decimal(9999))
    labels.clear()
    rush["days"] = 0
    await gate.decide(request)
    assert await call == (Order([Decimal("1.10")]), (["a"], 2**60), Path("/out"), {"rush": {"days": 1}})


async def test_a_method_gets_its_own_object_and_its_omitted_arguments(gate, agent):
    class Table:
        name = "users"

        @agent.guard(omit=["db"], target=lambda self, db, rows: self.name, summary="Clean up")
        async def trim(self, db, rows):
            return self, db

    table = Table()
    with closing(sqlite3.connect(":memory:")) as db:
        call = start(table.trim, db, rows=3)
        request = await pending_request(gate, call)
        assert request["action"] == {"tool": "trim", "args": {"rows": 3}, "target": "users"}
        assert request["summary"] == "Clean up"
        await gate.decide(request)
        assert await call == (table, db)

        with pytest.raises(InvalidRequest, match=r"'rows'.*Connection.*omit"):
            await table.trim(db, rows=db)


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_failure_is_raised_and_reported_without_its_text(gate, agent, is_async):
    def fail():
        raise LookupError("password hunter2")

    async def fail_later():
        fail()

    call = start(agent.guard()(fail_later if is_async else fail))
    request = await pending_request(gate, call)
    await gate.decide(request)
    with pytest.raises(LookupError):
        await call
    assert (await gate.get(request))["status"] == "failed"
    trail = str(await gate.events(request))
    assert "LookupError" in trail
    assert "hunter2" not in trail


@pytest.mark.parametrize("cancellations", [1, 2])
async def test_a_cancelled_caller_withdraws_however_often_it_is_cancelled(gate, agent, cancellations):
    call = start(agent.guard()(async_refund), "A-17")
    request = await pending_request(gate, call)
    for _ in range(cancellations):
        call.cancel()
        await asyncio.sleep(0)
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (await gate.answered(request))["status"] == "withdrawn"


async def test_replays_of_a_keyed_call_share_one_request_and_one_run(gate, agent):
    ran = []

    @agent.guard(key=lambda order: f"refund-{order}")
    async def refund(order):
        ran.append(order)

    calls = [start(refund, "A-17") for _ in range(10)]
    await gate.decide(await pending_request(gate, calls[0]))
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert ran == ["A-17"]
    assert sum(isinstance(result, NotApproved) for result in results) == 9
    assert len((await agent.list()).items) == 1
