"""The checker passes sound records, and names the promise that each kind of damage breaks."""

from dataclasses import replace

import pytest

from bench.chaos.checker import check
from bench.chaos.evidence import Evidence, Stored, Traces
from bench.chaos.ledger import Account, Answer, Ledger, Tightening
from bench.chaos.orders import ONE_OF_TWO, PIN, STORIES, Order, draw_orders
from bench.chaos.policy import PAYMENTS_KEY, SUPPLIER_KEY
from bench.chaos.promises import APPROVED, CREDENTIALS, DURABLE, ENTITLED, EXACT, ONCE, TIGHTENING, TRAIL, TRUE
from sayso_bot.demo.standins.chat import ChatMessage

ORDER = Order(0, "approve", ONE_OF_TWO, 200, 0)
APPROVAL = Answer("first", "approve", 1, {"order": 0, "amount": 200}, sent_at=2, acknowledged_at=3)
EVENTS = [
    {"kind": "created", "status": "pending"},
    {"kind": "approved", "status": "approved", "reviewer": "first", "verb": "approve", "revision": 1},
    {"kind": "claimed", "status": "claimed"},
    {"kind": "succeeded", "status": "succeeded"},
]
STORED = Stored("r1", "succeeded", EVENTS, ["m1"])
SOUND = {
    "rows": [STORED],
    "answers": [APPROVAL],
    "effects": [ORDER.action],
    "card": "Approved by first · succeeded",
    "tightenings": [Tightening("halt", range(1), at=5)],
    "credentials": [],
    "log": "",
}
DAMAGE = {
    "none": ({}, set()),
    "never approved": ({"answers": []}, {APPROVED, TRAIL}),
    "claimed too late": ({"answers": [replace(APPROVAL, acknowledged_at=-3600)]}, {APPROVED}),
    "another target": ({"effects": [ORDER.action | {"target": "elsewhere"}]}, {EXACT}),
    "an argument not shown": ({"answers": [replace(APPROVAL, args={"order": 0})]}, {ENTITLED}),
    "run twice": ({"effects": [ORDER.action] * 2}, {ONCE, TRAIL}),
    "request lost": ({"rows": []}, {DURABLE}),
    "request doubled": ({"rows": [STORED] * 2}, {DURABLE}),
    "decision lost": ({"rows": [replace(STORED, events=[EVENTS[0], *EVENTS[2:]])]}, {DURABLE, TRAIL}),
    "decision doubled": ({"rows": [replace(STORED, events=[*EVENTS[:2], *EVENTS[1:]])]}, {TRAIL}),
    "credential given": ({"credentials": [SUPPLIER_KEY]}, {CREDENTIALS}),
    "credential logged": ({"log": f"Bearer {PAYMENTS_KEY}"}, {CREDENTIALS}),
    "secret on a card": ({"card": f"{SOUND['card']} {PIN}"}, {TRAIL}),
    "claimed after a halt": ({"tightenings": [Tightening("halt", range(1), at=3)]}, {TIGHTENING}),
    "card left behind": ({"card": "Expires 17:30, then nothing runs"}, {TRUE}),
}


@pytest.mark.parametrize(("damage", "broken"), DAMAGE.values(), ids=DAMAGE)
def test_the_checker_names_the_promises_that_damage_breaks(tmp_path, damage, broken):
    records, ledger = SOUND | damage, Ledger(tmp_path / "effects")
    ledger.accounts[0] = Account("r1", 0, 1, records["answers"], wins=[4], credentials=records["credentials"])
    ledger.tightenings = records["tightenings"]
    for action in records["effects"]:
        ledger.run_side_effect(action)
    traces = Traces([ChatMessage("chat", "m1", f"{records['card']}\nRequest r1", {})], logs=[records["log"]])

    verdict = check([ORDER], ledger, Evidence({0: records["rows"]}, {}, True), traces)

    assert {promise for promise, violations in verdict.violations.items() if violations} == broken


@pytest.mark.parametrize("count", [60, 151, 5000])
def test_a_run_has_every_story_and_as_many_requests_as_were_asked_for(count):
    orders = draw_orders(count, seed=1)

    assert [order.number for order in orders] == list(range(count))
    assert {order.story for order in orders} == set(STORIES)
