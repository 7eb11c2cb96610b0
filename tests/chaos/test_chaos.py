"""A short chaos run passes."""

from bench.chaos.orders import STORIES, draw_orders
from bench.chaos.plan import FAULTS, Kind, draw_faults
from bench.chaos.run import run


async def test_every_promise_holds_through_a_short_run_with_every_kind_of_fault(tmp_path):
    outcome = await run(tmp_path, requests=150, faults=len(FAULTS), seed=1, rate=10)

    assert outcome.verdict.passed, "\n".join(outcome.report())
    assert outcome.fsync
    assert outcome.verdict.endings.total() == 150
    assert {order.story for order in outcome.orders} == set(STORIES)
    assert outcome.verdict.cards >= 6
    assert outcome.ledger.faults == dict.fromkeys(Kind, 1)
    assert outcome.ledger.taps["on slack by webhook"]
    assert outcome.ledger.taps["on telegram by webhook"]


def test_the_seed_fixes_the_plan():
    assert draw_orders(500, 7) == draw_orders(500, 7) != draw_orders(500, 8)
    orders = draw_orders(500, 7)
    assert draw_faults(50, orders, 7) == draw_faults(50, orders, 7) != draw_faults(50, orders, 8)
