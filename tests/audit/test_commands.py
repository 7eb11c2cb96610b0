"""`sayso audit verify` and `sayso audit export`, and what an auditor can read from a row."""

import asyncio
import csv
import io
import json
from datetime import timedelta

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.features.audit.head import HEAD_FILE
from tests.support.harness import PEOPLE
from tests.support.processes import run_sayso

REFUNDS = PEOPLE + '[tools.refund]\neffect = "purchase"\neditable = { amount = "new <= old" }\n'
EVIDENCE = '=HYPERLINK("x"), Zoë’s parcel\nnever came'


async def audit(config_path, *args):
    return await asyncio.to_thread(CliRunner().invoke, main, ["audit", *args, "--config", str(config_path)])


@pytest.fixture
async def gate(open_gate):
    """A refund that was edited, tried on its old digest and approved; and an hour later, a deploy."""
    gate = await open_gate(REFUNDS)
    asked = await gate.ask("refund", {"order": "A1", "amount": 90}, evidence=EVIDENCE, workflow="w", on_behalf_of="ops")
    edited = (await gate.decide(asked, "edit", args={"amount": 40})).expect(200)
    (await gate.decide(asked)).expect(409)
    (await gate.decide(edited, who="second")).expect(200)
    (await gate.post(edited, "withdraw")).expect(200)
    gate.clock.advance(3600)
    await gate.ask()
    return gate


async def test_one_row_tells_who_approved_which_refund_of_how_much_on_what_evidence(gate):
    rows = [json.loads(line) for line in (await audit(gate.config_path, "export")).stdout.splitlines()]
    created, _, refused, approved = rows[:4]
    assert created["args"]["amount"] == 90
    told = {"tool": "refund", "args": {"order": "A1", "amount": 40}, "evidence": EVIDENCE, "on_behalf_of": "ops"}
    told |= {"channel": "api", "policy": gate.services.rights.config.policy_hash, "digest": rows[1]["digest"]}
    assert approved == approved | told | {"kind": "approved", "reviewer": "second"}
    assert refused == refused | told | {"kind": "refused", "reviewer": "first", "cause": "wrong_digest"}


async def test_csv_keeps_a_formula_as_text(gate):
    result = await audit(gate.config_path, "export", "--format", "CSV", "--person", "second", "--since", "2020-01-01")
    [row] = csv.DictReader(io.StringIO(result.stdout))
    assert (row["evidence"], json.loads(row["args"])["amount"]) == ("'" + EVIDENCE, 40)


async def test_filters_narrow_the_export(gate):
    async def ids(**filters):
        return [row["id"] async for row in export(gate.services.database, Filter(**filters))]

    between = gate.clock.now() - timedelta(minutes=30)
    refund = [1, 2, 3, 4, 5]
    assert await ids(until=between) == await ids(tool=" Refund") == await ids(workflow="w") == refund
    assert await ids(person="ops") == refund
    assert await ids(since=between) == [6]
    assert await ids(person="first") == [2, 3]
    assert await ids(person="first", tool="deploy") == []


async def test_a_time_that_cannot_be_read_is_explained(tmp_path):
    result = await audit(tmp_path / "sayso.toml", "export", "--since", "yesterday")
    assert (result.exit_code, "like 2027-01-31" in result.stderr) == (2, True)


async def test_verify_exits_zero_only_if_intact_and_says_when_it_has_no_head(services, sayso_home):
    config = sayso_home / "idle.toml"
    intact = await run_sayso("audit", "verify", "--config", str(config))
    assert intact.returncode == 0
    assert intact.stdout == "The audit trail is intact: 6 events sealed, 0 erased, 0 not sealed yet.\n"

    (sayso_home / HEAD_FILE).unlink()
    await services.database.fetch("UPDATE audit_events SET content = '{}' WHERE id = 2")
    changed = await audit(config, "verify")
    assert changed.exit_code == 1
    assert "There is no signed head" in changed.stdout
    assert "Event 2 was changed." in changed.stdout
