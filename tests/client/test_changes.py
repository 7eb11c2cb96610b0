"""Edits, replans, stale approvals and credentials, from the caller's side, against a real gate."""

import asyncio
import inspect
from decimal import Decimal

import pytest

from sayso import AsyncGate, Gate, NotApproved, Refused
from sayso.steps import NoReply
from tests.client.test_guard import pending_request, start
from tests.support.harness import PEOPLE, key_of

CONFIG = f"""{PEOPLE}
[tools.refund]
effect = "purchase"
editable = {{ amount = "true", order = "true" }}
release = ["payments"]
[tools.pay]
amount_arg = "amount"
editable = {{ amount = "true" }}
[credentials.payments]
value = "payments-secret"
requesters = ["agent"]
[[rules]]
name = "frozen"
when = 'tool == "deploy" && target == "frozen"'
then = "deny"
"""


@pytest.fixture
async def gate(open_gate):
    return await open_gate(CONFIG)


@pytest.fixture
async def agent(gate):
    async with AsyncGate(gate.url, key_of("agent")) as client:
        yield client


async def edit_and_approve(gate, request, **args):
    edited = (await gate.decide(request, "edit", args=args)).expect(200)
    (await gate.decide(edited)).expect(200)


async def test_an_edit_runs_in_its_own_type_with_credentials_and_the_original_asks_anew(gate, agent):
    @agent.guard(workflow="support")
    async def refund(amount: Decimal, *, credentials: dict):
        return amount, credentials

    assert list(inspect.signature(refund).parameters) == list(refund.__annotations__) == ["amount"]
    call = start(refund, Decimal("40.00"))
    request = await pending_request(gate, call)
    assert request["action"]["args"] == {"amount": "40.00"}
    await edit_and_approve(gate, request, amount="25.50")
    assert await call == (Decimal("25.50"), {"payments": "payments-secret"})

    retry = start(refund, Decimal("40.00"))
    await gate.decide(await pending_request(gate, retry), "replan", comment="It is already refunded")
    with pytest.raises(NotApproved) as raised:
        await retry
    assert (raised.value.status, raised.value.comment) == ("replan", "It is already refunded")
    with pytest.raises(TypeError, match="from the gate"):
        await refund(Decimal(1), credentials={})


async def test_a_whole_amount_edited_to_a_fraction_runs_only_if_the_annotation_takes_one(gate, agent):
    async def edited_call(**annotations):
        async def pay(amount):
            return amount

        pay.__annotations__ = annotations
        call = start(agent.guard(tool="pay")(pay), 50)
        await edit_and_approve(gate, await pending_request(gate, call), amount=49.99)
        return await call

    assert await edited_call() == await edited_call(amount=float | None) == 49.99
    assert await edited_call(amount="Decimal") == Decimal("49.99")
    with pytest.raises(NotApproved, match="edited to a fraction"):
        await edited_call(amount=int)


async def test_an_edit_that_the_type_cannot_hold_is_withdrawn_unclaimed(gate, agent):
    call = start(agent.guard(tool="refund", key=lambda order: "k")(lambda order: pytest.fail("ran")), Decimal(4))
    request = await pending_request(gate, call)
    await edit_and_approve(gate, request, order="plenty")
    with pytest.raises(NotApproved, match=r"'order'.*Decimal"):
        await call
    assert (await gate.get(request))["status"] == "withdrawn"


@pytest.mark.parametrize("is_async", [False, True])
async def test_a_changed_price_asks_again_with_fresh_evidence_and_the_edited_arguments(gate, agent, is_async):
    prices = {"A": "10", "B": "10"}

    def price(order):
        return {"price": prices[order]}

    async def price_later(order):
        return price(order)

    async def refund_later(order):
        return order

    guard = agent.guard(
        tool="refund",
        target=lambda order: f"order/{order}",
        preconditions=price_later if is_async else price,
        evidence=lambda order: f"{order} costs {prices[order]}",
    )
    call = start(guard(refund_later if is_async else lambda order: order), "A")
    request = await pending_request(gate, call)
    prices["B"] = "99"
    await edit_and_approve(gate, request, order="B")
    revised = await gate.until(request, revision=3)
    assert (revised["action"]["target"], revised["action"]["preconditions"]) == ("order/B", {"price": "99"})
    assert (revised["evidence"], call.done()) == ("B costs 99", False)
    await gate.decide(revised)
    assert await call == "B"


async def test_a_function_that_alters_its_arguments_does_not_alter_what_runs(gate, agent):
    def validate(order):
        order["amount"] = 50
        return {}

    call = start(agent.guard(tool="pay", preconditions=validate)(lambda order: order), {"amount": "100"})
    request = await pending_request(gate, call)
    await gate.decide(request)
    assert await call == request["action"]["args"]["order"] == {"amount": "100"}


async def test_a_revision_that_policy_denies_is_withdrawn(gate, agent):
    targets = iter(["web", "frozen", "frozen"])
    call = start(agent.ask, "deploy", {}, key="k", target=lambda: next(targets))
    request = await pending_request(gate, call)
    await gate.decide(request)
    with pytest.raises(NotApproved) as raised:
        await call
    assert (raised.value.status, (await gate.get(request))["status"]) == ("denied", "withdrawn")


async def test_a_precondition_that_raises_withdraws(gate, agent):
    versions = [{"version": "1"}]
    call = start(agent.ask, "deploy", {}, key="k", preconditions=versions.pop)
    request = await pending_request(gate, call)
    await gate.decide(request)
    with pytest.raises(IndexError):
        await call
    assert (await gate.get(request))["status"] == "withdrawn"


async def test_a_blocking_call_refuses_an_async_function(gate):
    with pytest.raises(TypeError, match="async function"):
        await asyncio.to_thread(Gate(gate.url, key_of("agent")).ask, "deploy", {}, target=lambda: asyncio.sleep(0))


async def test_a_key_finds_its_request_whatever_has_changed_but_never_for_another_call(gate, connect):
    client = connect(gate.url, key_of("agent"))

    async def attempt(version, amount=40, **details):
        try:
            return await client.ask(
                "refund", {"amount": amount}, key="k", timeout=0, preconditions={"v": version}, **details
            )
        except NotApproved as refusal:
            return refusal

    first = (await attempt("1")).request
    assert (await attempt("2")).request.data == first.data
    await edit_and_approve(gate, first.data, amount=5)
    revised = (await attempt("2")).request
    assert (revised.id, revised.status, revised.revision) == (first.id, "pending", 3)
    await gate.decide(revised.data)
    assert (await attempt("2")).args == {"amount": 5}
    await client.report(first, True)
    assert (await attempt("3")).status == "succeeded"
    for other in (await attempt("3", amount=41), await attempt("3", target="elsewhere")):
        assert (type(other), other.reason) == (Refused, "key_reused")
    assert len((await client.list()).items) == 1


async def test_workers_that_share_a_key_revise_once_and_run_once(gate, agent):
    world = {"v": "1"}
    calls = [start(agent.ask, "deploy", {}, key="k", preconditions=world.copy) for _ in range(5)]
    request = await pending_request(gate, calls[0])
    world["v"] = "2"
    await gate.decide(request)
    await gate.decide(await gate.until(request, revision=2))
    results = await asyncio.gather(*calls, return_exceptions=True)
    assert sorted(getattr(result, "status", "ran") for result in results) == ["claimed"] * 4 + ["ran"]


async def test_a_caller_that_comes_back_claims_with_what_holds_now_and_survives_a_lost_reply(gate, agent, monkeypatch):
    request = await agent.submit("deploy", {}, preconditions={"v": "1"}, risk={"reversible": False})
    await gate.decide(request.data)
    with pytest.raises(NotApproved) as raised:
        await agent.claim(request.id, preconditions={"v": "2"})
    assert raised.value.status == "stale"

    perform, lost = agent._awaiting._perform, []

    async def lose_one_reply(step):
        reply = await perform(step)
        if getattr(step, "path", "").endswith("/revise") and not lost:
            lost.append(reply.status)
            raise NoReply("reset")
        return reply

    monkeypatch.setattr(agent._awaiting, "_perform", lose_one_reply)
    revised = await agent.revise(request.id, preconditions={"v": "2"}, attachments={"diff": "+v2"})
    assert (lost, revised.revision, revised.data["attachments"]) == ([200], 2, {"diff": "+v2"})
    await gate.decide(revised.data)
    assert (await agent.claim(revised)).action["preconditions"] == {"v": "2"}


async def test_a_policy_that_was_tightened_asks_again(gate, open_gate, agent):
    request = await agent.submit("deploy", {}, key="k")
    await gate.decide(request.data)
    stricter = await open_gate(
        CONFIG + '[routes.default]\nquorum = 2\nstages = [{ reviewers = ["first", "second"], timeout = "1h" }]'
    )
    async with AsyncGate(stricter.url, key_of("agent")) as client:
        with pytest.raises(NotApproved) as raised:
            await client.ask("deploy", {}, key="k", timeout=0)
    again = raised.value.request
    assert (again.id, again.status, again.revision, again.data["quorum"]) == (request.id, "pending", 2, 2)


async def test_a_callback_url_reaches_the_gate_which_holds_it_to_the_allowed_ones(gate, agent):
    with pytest.raises(Refused, match="callback_urls"):
        await agent.submit("deploy", {}, callback=f"{gate.url}/hook")
