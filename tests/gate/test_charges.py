"""Limits in force: what is charged, and what a total that is reached stops."""

import asyncio
from decimal import Decimal

import pytest

from tests.learning.test_through_the_gate import Project
from tests.support.harness import PEOPLE

REFUNDS = f"""{PEOPLE}
[routes.default]
stages = [{{ reviewers = ["first"] }}]
[routes.finance]
stages = [{{ reviewers = ["second"] }}]
[tools.refund]
effect = "purchase"
amount_arg = "amount"
editable = {{ amount = "true" }}
[[rules]]
name = "small refunds"
when = 'tool == "refund" && amount <= 50'
then = "allow"
[[limits]]
name = "per customer"
when = 'tool == "refund"'
sum = "amount"
per = "args.customer"
max = 100
window = "1h"
then = "ask"
route = "finance"
[[limits]]
name = "in all"
when = 'tool == "refund"'
sum = "amount"
max = 1000
window = "24h"
then = "deny"
"""
EDIT = "edit_file", {"path": "a.py"}


def refund(gate, amount, customer="ann", **fields):
    return gate.ask("refund", {"amount": amount, "customer": customer}, **fields)


async def spend(gate, amount, customer="ann", **fields):
    """Ask and claim in one call."""
    return await refund(gate, amount, customer, claim_key="a-claim-key-for-tests", **fields)


async def spend_approved(gate, amount, customer):
    request = await refund(gate, amount, customer)
    (await gate.decide(request, who=request["waiting_for"][0])).expect(200)
    (await gate.claim(request)).expect(200)


async def used(gate, name):
    [limit] = [limit for limit in gate.services.rights.config.limits if limit.name == name]
    uses, _ = await gate.services.limits.fullest(limit, 100)
    return {use.per: use.used for use in uses}


def revise(gate, request, amount):
    action = {"tool": "refund", "args": request["action"]["args"] | {"amount": amount}}
    return gate.post(request, "revise", {"revision": request["revision"], "action": action})


@pytest.fixture
async def gate(open_gate):
    return await open_gate(REFUNDS)


async def test_an_ask_limit_is_reached_exactly_and_then_only_a_person_passes_it(gate):
    for amount, customer in [(49.9, "Ann"), (0.1, " ann"), (50, "ANN")]:
        assert (await spend(gate, amount, customer))["status"] == "claimed"
    assert (await spend(gate, 50, "bob"))["status"] == "claimed"

    over = await spend(gate, 0.01, who="other")
    assert (over["status"], over["route"], over["limits"]) == ("pending", "finance", [])
    shown = (await gate.get(over, who="second"))["limits"]
    assert [(use["name"], Decimal(use["used"]), use["over"]) for use in shown] == [
        ("in all", 150, False),
        ("per customer", 100, True),
    ]
    (await gate.decide(over, who="second")).expect(200)
    for _ in range(2):  # a repeat is not charged again
        (await gate.claim(over, claim_key="the-same-key-for-tests")).expect(200)
    assert await used(gate, "per customer") == {"Ann": Decimal("100.01"), "bob": 50}

    await spend_approved(gate, 101, "cy")  # asked about anyway, and now on the limit's route
    (await gate.post(over, "outcome", {"ok": False})).expect(200)
    assert await used(gate, "in all") == {"": Decimal("251.01")}


async def test_an_approval_that_no_longer_fits_goes_stale_and_is_then_put_to_a_person(gate):
    late = await refund(gate, 50)
    assert late["status"] == "approved"
    await spend_approved(gate, 60, "ann")

    assert (await gate.claim(late)).refusal == (409, "stale")
    assert (await gate.get(late))["reason"] == "over_limit"
    assert await used(gate, "in all") == {"": 60}  # none of its charges has landed

    again = (await revise(gate, late, 50)).expect(200)
    assert (again["status"], again["route"]) == ("pending", "finance")
    (await gate.decide(again, who="second")).expect(200)
    (await gate.claim(again)).expect(200)


async def test_nobody_passes_a_deny_limit(gate):
    approved, waiting = await refund(gate, 90, "bob"), await refund(gate, 60, "cy")
    (await gate.decide(approved)).expect(200)
    await spend_approved(gate, 930, "ann")

    assert (await gate.claim(approved)).refusal == (409, "stale")
    assert (await revise(gate, approved, 90)).refusal == (422, "denied")
    assert (await gate.decide(waiting, "edit", args={"amount": 71})).refusal == (422, "denied")
    (await gate.decide(waiting, "edit", args={"amount": 70})).expect(200)
    for amount in (71, -1, "1,200", None):
        denied = await spend(gate, amount, "dee")
        assert (denied["status"], denied["reason"]) == ("denied", "over_limit")
    assert await used(gate, "in all") == {"": 930}


async def test_charges_roll_out_of_their_window_and_are_swept(gate):
    await spend(gate, 50)
    gate.clock.advance(1800)
    await spend(gate, 50)
    gate.clock.advance(1801)
    assert [(await spend(gate, amount))["status"] for amount in (50, 1)] == ["claimed", "pending"]

    gate.clock.advance(24 * 3600 + 1)  # the first is now a day past the shorter window
    await gate.services.limits.sweep()
    assert await gate.services.database.value("SELECT count(*) FROM charges") == 5
    await spend(gate, 7)
    assert await used(gate, "per customer") == {"ann": 7}

    gate.clock.advance(49 * 3600)
    await gate.services.limits.sweep()
    assert not await gate.services.database.fetch("SELECT FROM charges UNION ALL SELECT FROM counters")


async def test_erasure_keeps_the_totals_but_not_whose_they_are(gate):
    (await gate.post(await spend(gate, 50), "outcome", {"ok": True})).expect(200)
    await gate.services.eraser.erase_history("*", by_operator=True)
    assert await used(gate, "per customer") == {None: 50}
    assert [(await spend(gate, 50))["status"] for _ in range(2)] == ["claimed", "pending"]


async def test_a_grant_settles_and_passes_only_what_fits(open_gate):
    limit = """[[limits]]\nname = "edits"\nwhen = 'tool == "edit_file"'\nmax = 1\nwindow = "1h"\nthen = "ask"\n"""
    gate = await open_gate(PEOPLE + limit)
    project = Project(gate, "/data/shop")
    spent, granted, waiting = [await project.ask(EDIT) for _ in range(3)]
    (await gate.decide(spent)).expect(200)
    (await gate.claim(spent)).expect(200)

    (await gate.decide(granted, "trust_project")).expect(200)
    assert [(await gate.get(waiting))["status"], (await project.ask(EDIT))["status"]] == ["pending"] * 2
    (await gate.post(waiting, "withdraw")).expect(200)

    gate.clock.advance(3601)
    learned = [await project.ask(EDIT) for _ in range(2)]
    assert [request["decided_by"] for request in learned] == [["learned"]] * 2
    assert [(await gate.claim(request)).status for request in learned] == [200, 409]


async def test_limits_count_as_reached_while_they_are_held(gate):
    earlier = await refund(gate, 1)
    await gate.services.limits.hold()
    assert (await gate.claim(earlier)).refusal == (409, "stale")
    denied = await spend(gate, 0)
    assert denied["status"] == "denied"
    assert "acknowledges a restore" in denied["comment"]

    assert [await gate.services.limits.acknowledge() for _ in range(2)] == [True, False]
    assert (await spend(gate, 1))["status"] == "claimed"
    assert [event["kind"] for event in await gate.events()].count("limits_acknowledged") == 1


async def test_a_call_under_a_limit_is_never_cleared_by_screening(gate):
    for tool, is_clear in [("refund", False), ("lookup", True)]:
        body = {"action": {"tool": tool, "args": {"amount": 1, "customer": "ann"}}}
        assert (await gate.call("agent", "POST", "/v1/screenings", body)).expect(200)["clear"] is is_clear


async def test_200_racing_claims_on_three_replicas_never_pass_a_limit_by_a_cent(open_gate):
    replicas = [await open_gate(REFUNDS) for _ in range(3)]
    gate, cents = replicas[0], [1001 + 37 * (number % 23) for number in range(200)]
    requests = await asyncio.gather(
        *(refund(gate, cent / 100, f"c{n % 11}", who=("agent", "other")[n % 2]) for n, cent in enumerate(cents))
    )

    replies = await asyncio.gather(*(replicas[n % 3].claim(request) for n, request in enumerate(requests)))

    spent, refused = {f"c{n}": Decimal(0) for n in range(11)}, []
    for n, reply in enumerate(replies):
        customer, amount = f"c{n % 11}", Decimal(cents[n]) / 100
        if reply.status == 200:
            spent[customer] += amount
        else:
            assert reply.refusal == (409, "stale")
            refused.append((customer, amount))
    total = sum(spent.values())
    assert max(spent.values()) <= 100
    assert total <= 1000
    assert all(spent[customer] + amount > 100 or total + amount > 1000 for customer, amount in refused)
    assert await used(gate, "per customer") == {customer: amount for customer, amount in spent.items() if amount}
    assert await used(gate, "in all") == {"": total}
