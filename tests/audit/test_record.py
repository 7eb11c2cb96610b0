"""What one row of the export says of a decision, and how an action is proved to be the approved one."""

import asyncio
import csv
import hashlib
import io
import json

import pytest
from click.testing import CliRunner

from sayso import InvalidReceipt, verify_receipt
from sayso_bot.cli import main
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.model.learning import EVERYONE
from sayso_storage.audit import policies
from tests.audit.test_commands import audit
from tests.support.harness import PEOPLE, SECRET_KEY
from tests.support.inbox import Visitor

POLICY = f"""{PEOPLE}
[routes.default]
stages = [{{ reviewers = ["first"], timeout = "1m" }}, {{ reviewers = ["second"] }}]

[tools.refund]
effect = "purchase"
secret_args = ["pin"]

[tools.publish]
keep = "full"
secret_args = ["pin"]

[[limits]]
name = "daily refunds"
when = 'tool == "refund"'
sum = "args.amount"
max = 100
window = "1d"
then = "ask"
"""
PIN = "pin-4f9a-77"


@pytest.fixture
async def gate(open_gate):
    return await open_gate(POLICY)


async def rows_of(gate, request, **filters):
    rows = export(gate.services.database, Filter(**filters))
    return [row async for row in rows if row["request_id"] == request["id"]]


async def run(gate, request, who="first"):
    """Approves, claims and reports. Returns the receipt."""
    (await gate.decide(request, who=who)).expect(200)
    receipt = (await gate.claim(request)).expect(200)["receipt"]
    (await gate.post(request, "outcome", {"ok": True})).expect(200)
    return receipt


async def test_the_last_row_tells_the_whole_decision_until_a_person_is_erased(gate):
    asked = await gate.ask("refund", {"order": "A1", "amount": 900})
    gate.clock.advance(61)
    await run(gate, asked, who="second")
    created, *_, approved, _, last = await rows_of(gate, asked)
    assert (created["stage"], created["could_answer"], "approvers" in created) == (0, ["first"], False)
    told = {name: asked[name] for name in ("action_digest", "digest", "reasons", "dangers", "expires_at", "route")}
    told |= {"limits": ["daily refunds"], "stage": 1, "could_answer": ["first", "second"], "quorum": 1}
    told |= {"approvers": ["second"], "args": {"order": "A1", "amount": 900}}
    assert approved == approved | told | {"reviewer": "second"}
    assert last == last | told | {"status": "succeeded"}
    *_, cells = csv.DictReader(io.StringIO((await audit(gate.config_path, "export", "--format", "csv")).stdout))
    assert (cells["quorum"], cells["approvers"], cells["expires_at"]) == ("1", '["second"]', asked["expires_at"])

    policy = await policies.read(gate.services.database, last["policy"])
    assert (policy["limits"][0]["when"], policy["reviewers"][:2]) == ('tool == "refund"', ["first", "second"])

    await gate.services.eraser.erase_history("second", by_operator=True)
    assert "second" not in str(await rows_of(gate, asked))


async def test_a_concealed_action_is_proved_only_with_its_receipt(gate, open_gate, tmp_path):
    asked = await gate.ask("refund", {"amount": 5, "pin": PIN})
    rotated = await open_gate(POLICY, secret_keys=["c3" * 32, SECRET_KEY])
    receipt, jwks = await run(rotated, asked), (await rotated.call(None, "GET", "/.well-known/jwks.json")).expect(200)
    rows = await rows_of(gate, asked)
    claims = verify_receipt(receipt, jwks, action=asked["action"], trail=rows)
    recipe = hashlib.sha256((claims["salt"] + asked["action_digest"]).encode()).hexdigest()
    assert {row["action_digest"] for row in rows} == {f"salted-sha256:{recipe}"}
    assert not any(secret in str(rows) for secret in (PIN, claims["salt"], asked["action_digest"][7:]))
    for cause, trail in [
        ("no approval", rows[:1]),
        ("another action", [row | {"action_digest": "sha256:0"} for row in rows]),
        ("another action", [row | {"digest": "0"} for row in rows]),
    ]:
        with pytest.raises(InvalidReceipt, match=cause):
            verify_receipt(receipt, jwks, trail=trail)

    keys, trail = tmp_path / "keys.json", tmp_path / "trail"
    keys.write_text(json.dumps(jwks))
    exports = [(await audit(rotated.config_path, "export", "--format", form)).stdout for form in ("jsonl", "csv")]
    for text, exit_code in [*((f"\ufeff{text}", 0) for text in exports), ("", 1), ("{broken", 1), ("a,b", 1)]:
        trail.write_text(text)
        command = ["receipt", "verify", receipt, "--jwks", str(keys), "--trail", str(trail)]
        result = await asyncio.to_thread(CliRunner().invoke, main, command)
        assert (result.exit_code, bool(result.stderr)) == (exit_code, bool(exit_code)), result.stderr


async def test_each_revision_is_kept_in_full_until_it_is_erased(gate):
    long = "A line of the article.\n" * 2000
    asked = await gate.ask("publish", {"body": long, "pin": PIN}, attachments={"plan.md": "First this."})
    action = {"tool": "publish", "args": {"body": "Short.\nOr not."}}
    revised = (await gate.post(asked, "revise", {"revision": 1, "action": action})).expect(200)
    (await gate.post(revised, "withdraw")).expect(200)
    first, second = (row for row in await rows_of(gate, asked) if row["kind"] == "kept")
    assert (first["full"]["action"]["args"]["body"], PIN in str(first)) == (long, False)
    assert first["action_digest"].startswith("salted-")
    assert second["full"] == {"action": action, "texts": {}, "attachments": {"plan.md": "First this."}}
    assert second["action_digest"] == revised["action_digest"]
    assert (await audit(gate.config_path, "verify")).exit_code == 0
    visitor, earlier = await Visitor.signed_in(gate), f"/inbox/requests/{asked['id']}/revisions/1"
    page = (await visitor.open(asked)).html
    assert all(text in page for text in ("Or not.", "First this.", earlier))
    assert json.loads((await visitor.get(earlier)).html) == first["full"]
    assert (await (await Visitor.signed_in(gate, "second")).get(earlier)).status == 404

    await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
    assert (await (await Visitor.signed_in(gate)).get(earlier)).status == 404
    assert all(row["erased"] for row in await rows_of(gate, asked))


async def test_a_batch_item_and_a_question_have_their_terms(gate):
    items = [{"action": {"tool": "publish", "args": {"body": "Hello"}}}]
    batch = (await gate.call("agent", "POST", "/v1/batches", {"items": items})).expect(201)
    decision = {"verb": "approve", "digest": batch["digest"]}
    (await gate.call("first", "POST", f"/v1/batches/{batch['id']}/decisions", decision)).expect(200)
    _, kept, approved = await rows_of(gate, batch["items"][0])
    assert kept["full"]["action"] == items[0]["action"]
    assert (approved["batch"], approved["approvers"]) == (batch["id"], ["first"])

    question = (await gate.call("agent", "POST", "/v1/questions", {"text": "Which region?"})).expect(201)
    [row] = await rows_of(gate, question)
    assert (row["could_answer"], row["quorum"], row["expires_at"]) == (["first"], 1, question["expires_at"])
