"""A short chaos run passes, and its checker notices a gate without its guards and a record that has lost facts."""

import asyncio
import os
import re
import shutil
import sys

import pytest

from bench.chaos import checker
from bench.chaos.evidence import Evidence, Stored
from bench.chaos.ledger import Account, Answer, Ledger
from bench.chaos.orders import ONE_OF_TWO, STORIES, Order, draw_orders
from bench.chaos.plan import FAULTS, Kind, draw_faults
from bench.chaos.run import run
from sayso_bot.demo.standins.chat import ChatMessage
from tests.demo.test_demo import MUTATIONS, ROOT


async def test_every_promise_holds_through_a_short_run_with_every_kind_of_fault(tmp_path):
    outcome = await run(tmp_path, requests=150, faults=len(FAULTS), seed=1, rate=30)

    assert outcome.verdict.passed, "\n".join(outcome.report())
    assert outcome.fsync
    assert outcome.verdict.endings.total() == 150
    assert {order.story for order in outcome.orders} == set(STORIES)
    assert outcome.verdict.cards >= 6
    assert outcome.ledger.faults == dict.fromkeys(Kind, 1)


async def test_the_run_fails_when_guards_are_taken_out_of_a_copy_of_the_gate(tmp_path):
    source = MUTATIONS["single use"].copy_source(tmp_path / "source")
    shutil.copytree(ROOT / "bench", source / "bench")
    digest = MUTATIONS["digest"]
    (source / digest.file).write_text((source / digest.file).read_text().replace(digest.check, digest.without))

    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-m", "bench.chaos", "--requests=40", "--faults=0"),
        cwd=source,
        env=os.environ | {"PYTHONPATH": str(source), "TMPDIR": str(tmp_path)},
        stdout=asyncio.subprocess.PIPE,
    )
    report = (await process.communicate())[0].decode()

    assert process.returncode == 1
    for check, story in [(checker.TWICE, "rival claimers"), (checker.UNAPPROVED, "outdated approval")]:
        assert re.search(rf"{check}\n( +order .*\n)* +order \d+ \({story},", report), report


def test_the_seed_fixes_the_plan():
    assert draw_orders(500, 7) == draw_orders(500, 7) != draw_orders(500, 8)
    orders = draw_orders(500, 7)
    assert draw_faults(50, orders, 7) == draw_faults(50, orders, 7) != draw_faults(50, orders, 8)


CREATED = {"kind": "created", "status": "pending"}
REJECTED = {"kind": "rejected", "status": "rejected", "reviewer": "first", "verb": "reject", "revision": 1}
SOUND = Stored("r1", "rejected", [CREATED, REJECTED], ["m1"])
FINAL = "❌ Rejected by first"


@pytest.mark.parametrize(
    ("rows", "headline", "failed"),
    [
        ([SOUND], FINAL, set()),
        ([], FINAL, {checker.LOST_REQUEST}),
        ([SOUND, SOUND], FINAL, {checker.LOST_REQUEST}),
        ([SOUND], "Expires 17:30, then nothing runs", {checker.WRONG_CARD}),
        (
            [Stored("r1", "pending", [CREATED], ["m1"])],
            FINAL,
            {checker.LOST_DECISION, checker.UNTRUE, checker.STUCK, checker.WRONG_CARD},
        ),
        ([Stored("r1", "rejected", [CREATED, REJECTED, REJECTED], ["m1"])], FINAL, {checker.AUDIT}),
    ],
    ids=["sound", "request lost", "request doubled", "card left behind", "decision lost", "decision doubled"],
)
def test_the_checker_names_what_a_record_has_lost(tmp_path, rows, headline, failed):
    ledger = Ledger(tmp_path / "effects")
    ledger.accounts[0] = Account(
        "r1", answers=[Answer("first", "reject", 1, {}, 1, 2)], statuses={"pending", "rejected"}
    )
    card = ChatMessage("chat", "m1", f"{headline}\nRequest r1", {})

    verdict = checker.check([Order(0, "reject", ONE_OF_TWO, 100, 0)], ledger, Evidence({0: rows}, {}, True), [card])

    assert {name for name, violations in verdict.violations.items() if violations} == failed
