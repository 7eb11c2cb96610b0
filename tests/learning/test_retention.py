"""Old history is erased by itself, and all of it when the operator says so."""

import json

from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_gate.features.audit.verify import verify
from sayso_storage import horizon
from sayso_storage.chats import CardMessages, ChannelMemory
from tests.gate.test_privacy import dump
from tests.learning.test_controls import change, listed, passes, pattern, read, sayso, teach
from tests.learning.test_privacy import ask_with_key, finish
from tests.support.chats import reviewer_tables
from tests.support.harness import PEOPLE, REQUESTERS
from tests.support.inbox import Visitor
from tests.support.waiting import eventually

DAY = 86400
LONG_WAIT = PEOPLE + '[routes.default]\nstages = [{ reviewers = ["first"], timeout = "30d" }]\n'


async def test_the_sweep_erases_what_is_old_and_finished_and_nothing_else(open_gate):
    gate = await open_gate(f'retention = "10d"\n{LONG_WAIT}')
    spent = (await ask_with_key(gate)).expect(201)
    await gate.decide(spent, comment="ancient remark")
    await finish(gate, spent)
    await gate.decide(await gate.ask(args={"service": "ancient"}, workflow="ancient"), "reject")
    await teach(gate)
    still_open = await gate.ask(args={"service": "patient"})
    memory = ChannelMemory(gate.services.database, "telegram")
    for key in ("prompt:1:ancient", "feedback:1:ancient", "moved:1"):
        await memory.set(key, "x")

    gate.clock.advance(9 * DAY)
    recent = await gate.ask(args={"service": "recent"})
    await gate.decide(recent, "reject", comment="recent remark")
    assert "ancient remark" in await dump(gate)
    assert await passes(gate)
    gate.clock.advance(2 * DAY)
    await eventually(lambda: dump(gate), lambda stored: "ancient" not in stored)

    assert not await passes(gate)
    assert [item["comment"] for item in (await listed(gate, "decisions"))["items"]] == ["recent remark"]
    assert await memory.get("moved:1") == "x"
    assert (await ask_with_key(gate)).expect(200)["status"] == "succeeded"
    (await gate.claim(spent)).expect(409)
    assert "patient" in str(await gate.events(still_open))
    await gate.decide(still_open)
    await finish(gate, still_open)
    report = await verify(gate.services.database, gate.services.keys, None)
    assert report.faults == []
    assert report.erased > 6


async def test_without_retention_nothing_is_erased(gate):
    await gate.decide(await gate.ask(), "reject", comment="ancient remark")
    gate.clock.advance(3000 * DAY)
    await gate.services.eraser.erase_old_history()
    assert "ancient remark" in str(await gate.events())


async def test_the_operator_erases_everything_and_every_report_still_works(open_gate):
    async with StandInTelegram("polling") as telegram:
        gate = await open_gate(REQUESTERS + reviewer_tables(telegram), chats=[telegram])
        rejected = await gate.ask(args={"service": "ancient"})
        cards = CardMessages(gate.services.database, "telegram")
        await eventually(lambda: cards.of_card(rejected["id"], 0))
        await gate.decide(rejected, "reject", comment="ancient remark")

        erased = await sayso(gate, "history", "erase", "--everyone", "--yes", "--json")
        assert json.loads(erased.stdout) == {"decisions": 1, "requests": 1, "events": 2, "open_requests": 0}
        assert "ancient" not in await dump(gate)
        assert await cards.of_card(rejected["id"], 0) == []
        assert (await gate.get(rejected, who="first"))["status"] == "rejected"
        for command in (["audit", "verify"], ["audit", "export"]):
            assert (await sayso(gate, *command)).exit_code == 0
        report = (await gate.call("first", "GET", "/v1/stats")).expect(200)
        assert (report["requests"]["total"], report["erased_before"]) == (0, report["since"])


async def test_a_report_leaves_out_the_days_that_are_erased_and_says_so(open_gate):
    gate = await open_gate(f'retention = "30d"\n{PEOPLE}[[rules]]\nname = "all"\nwhen = "true"\nthen = "allow"\n')
    await finish(gate, await gate.ask())
    gate.clock.advance(40 * DAY)
    await finish(gate, await gate.ask())
    await eventually(lambda: gate.services.database.value("SELECT count(*) FROM requests WHERE sealed = ''"))

    report = (await gate.call("first", "GET", "/v1/stats?since=90d")).expect(200)
    assert [report["requests"][count] for count in ("total", "policy", "asked")] == [1, 1, 0]
    assert (report["erased_before"], len(report["days"])) == (report["since"], 31)
    assert (await gate.call("first", "GET", "/v1/stats?since=7d")).expect(200)["erased_before"] is None
    assert "Earlier history is erased" in (await sayso(gate, "stats", "--since", "90d")).stdout
    visitor = await Visitor.signed_in(gate, "first")
    assert "is erased, and left out" in (await visitor.get("/inbox/burden?days=90")).text

    await gate.services.database.fetch("DELETE FROM channel_memory")  # release 0.1.0 did not note how far it had erased
    assert (await gate.services.stats.report("90d")).requests.asked == 0


async def test_what_was_rejected_keeps_asking_after_all_history_is_erased(gate):
    await teach(gate, times=1)
    kept = await pattern(gate)
    await change(gate, "keep-asking", pattern=kept["id"])
    await gate.decide(await read(gate, "no.txt"), "reject")
    await gate.services.eraser.erase_history("*", by_operator=True)

    left = "SELECT DISTINCT reviewer, content, tool, requester, request_id FROM marks WHERE kind = 'rejected'"
    assert [tuple(row) for row in await gate.services.database.fetch(left)] == [("", b"", None, None, None)]
    (await change(gate, "keep-asking", pattern=kept["id"], undo=True)).expect(200)
    await teach(gate)
    assert [await passes(gate), await passes(gate, path="no.txt")] == [True, False]


async def test_no_record_unlocks_because_its_rejection_has_grown_old(open_gate):
    gate = await open_gate(f'retention = "10d"\n{PEOPLE}[tools.look]\neffect = "read"\n')
    await gate.decide(await read(gate, "no.txt"), "reject")
    await gate.decide(await gate.ask("look", {"at": "that"}), "reject")
    gate.clock.advance(9 * DAY)
    await teach(gate)
    for _ in range(9):  # enough to outweigh the rejection
        await gate.approved(tool="look")
    gate.clock.advance(2 * DAY)
    await eventually(lambda: listed(gate, "decisions"), lambda page: len(page["items"]) == 12)

    assert not await passes(gate)
    assert [(await gate.ask("look", {"at": at}))["status"] for at in ("this", "that")] == ["approved", "pending"]


async def test_a_report_speaks_of_no_erasure_where_nothing_was_old_enough(open_gate):
    gate = await open_gate(f'retention = "30d"\n{PEOPLE}')
    await gate.ask()
    await gate.services.eraser.erase_old_history()
    await eventually(lambda: gate.services.database.value(horizon.NOTED))
    assert (await gate.services.stats.report("90d")).erased_before is None


async def test_the_operator_erases_only_a_name_that_has_left_a_trace(gate):
    async def erase(name):
        return await sayso(gate, "history", "erase", "--reviewer", name, "--yes")

    refused = await erase("anne")
    assert (refused.exit_code, "No reviewer is called anne" in refused.stderr) == (1, True)
    assert not await gate.services.eraser.finds_trace_of("anne")
    await gate.post(await gate.ask(on_behalf_of="anne"), "withdraw")
    assert [(await erase("anne")).exit_code for _ in range(2)] == [0, 0]  # the second, as after an interruption
