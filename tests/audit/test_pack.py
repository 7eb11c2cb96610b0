"""`sayso audit pack`, and what an auditor can learn and check with only the pack and the public keys."""

import asyncio
import csv
import io
import json
import stat
import warnings
from datetime import UTC, datetime, timedelta
from string import ascii_lowercase
from zipfile import ZIP_DEFLATED, ZipFile

import msgspec
import pytest
from click.testing import CliRunner

from sayso.receipts import InvalidReceipt, public_keys, verify_receipt
from sayso_bot.cli import main
from sayso_gate.features.audit.pack.layout import CHAIN, EVENTS, MANIFEST, REPORT, Manifest, PackError, Period
from sayso_gate.features.audit.pack.proof import check_proof
from sayso_gate.features.audit.pack.reader import verify_pack
from sayso_gate.features.audit.pack.story import COLUMNS, Story
from sayso_gate.model.change import Event
from sayso_gate.rules.receipts import key_set
from sayso_storage.audit import events as audit_events
from tests.support.harness import PEOPLE, SECRET_KEY, running_gate

REFUNDS = PEOPLE + '[tools.refund]\neffect = "purchase"\namount_arg = "sum"\neditable = { sum = "new <= old" }\n'
FORMULA = '=HYPERLINK("x")'


async def audit(*args):
    return await asyncio.to_thread(CliRunner().invoke, main, ["audit", *map(str, args)])


class Pack:
    def __init__(self, path, keys):
        self.path = path
        self.jwks = path.with_name("jwks.json")
        self.jwks.write_bytes(msgspec.json.encode(key_set(keys)))
        with ZipFile(path) as archive:
            self.files = {name: archive.read(name) for name in archive.namelist()}
        self.rows = list(csv.DictReader(io.StringIO(self.files["requests.csv"].decode())))
        self.manifest = self.check(path.read_bytes()).manifest

    def check(self, data):
        return verify_pack(io.BytesIO(data), public_keys(json.loads(self.jwks.read_bytes())))

    def lines(self, name):
        return self.files[name].splitlines()


@pytest.fixture
def pack(tmp_path):
    async def make(services, config, *options):
        result = await audit("pack", "--out", tmp_path / "pack.zip", "--config", config, *options)
        assert result.exit_code == 0, (result.output, result.exception)
        return Pack(tmp_path / "pack.zip", services.keys)

    return make


def zipped(files):
    out = io.BytesIO()
    with ZipFile(out, "w", ZIP_DEFLATED) as archive, warnings.catch_warnings(action="ignore"):  # of a repeated name
        for name, data in files:
            archive.writestr(name, data)
    return out.getvalue()


async def run(gate, request, who="first", ok=True):
    approved = (await gate.decide(request, who=who)).expect(200)
    (await gate.claim(approved)).expect(200)
    (await gate.post(approved, "outcome", {"ok": ok})).expect(200)


async def test_the_pack_alone_tells_who_approved_every_refund_over_1000_and_whether_it_ran(open_gate, pack):
    gate = await open_gate(REFUNDS)

    def refund(order, amount, **fields):
        return gate.ask("refund", {"order": order, "sum": amount}, **fields)

    await run(gate, await refund("before", 9000))
    early = await refund("early", 1500)
    gate.clock.advance(120)
    since = gate.clock.now() - timedelta(seconds=60)
    await run(gate, early, "second")
    await run(gate, await refund("small", 20, summary=FORMULA))
    await run(gate, (await gate.decide(await refund("cut", 5000), "edit", args={"sum": 1200.5})).expect(200), ok=False)
    (await gate.decide(await refund("refused", 3000), "reject")).expect(200)
    late = (await gate.decide(await refund("late", 2000))).expect(200)
    gate.clock.advance(120)
    until = gate.clock.now() - timedelta(seconds=60)
    receipt = (await gate.claim(late)).expect(200)["receipt"]
    await run(gate, await refund("after", 8000))

    made = await pack(gate.services, gate.config_path, "--since", since.isoformat(), "--until", until.isoformat())

    columns = "amount", "approved_by", "ran", "began_before_period", "continued_after_period"
    large = [row for row in made.rows if row["tool"] == "refund" and float(row["amount"]) > 1000]
    assert [tuple(row[column] for column in columns) for row in large] == [
        ("1500", "second", "yes", "yes", ""),
        ("1200.5", "first", "failed", "", ""),
        ("3000", "", "no", "", ""),
        ("2000", "first", "unknown", "", "yes"),
    ]
    assert verify_receipt(receipt, json.loads(made.jwks.read_bytes()), trail=made.rows)["sub"] == late["id"]
    events, jwks = list(map(json.loads, made.lines(EVENTS))), json.loads(made.jwks.read_bytes())
    assert verify_receipt(receipt, jwks, trail=events)["sub"] == late["id"]
    swapped = made.files[EVENTS].replace(late["action_digest"].encode(), b"sha256:0")
    with pytest.raises(InvalidReceipt, match="another action"):
        verify_receipt(receipt, jwks, trail=map(json.loads, swapped.splitlines()))
    assert made.rows[1]["summary"] == "'" + FORMULA
    assert b'"order":"before"' not in made.files[EVENTS]
    assert b'"order":"after"' not in made.files[EVENTS]
    [policy] = map(json.loads, made.lines("policies.jsonl"))
    assert (policy["hash"], policy["policy"]["tools"]["refund"]["amount_arg"]) == (large[0]["policy"], "sum")
    assert stat.S_IMODE(made.path.stat().st_mode) == 0o600
    verified = await audit("verify", "--pack", made.path, "--jwks", made.jwks)
    assert (verified.exit_code, verified.stdout.partition(" and")[0]) == (0, "The pack is intact: 5 requests")

    quiet = since.isoformat(), (since + timedelta(seconds=1)).isoformat()
    empty = await pack(gate.services, gate.config_path, "--since", quiet[0], "--until", quiet[1])
    assert (empty.rows, empty.manifest.events) == ([], 0)
    assert empty.lines(CHAIN)


async def test_any_change_is_found_and_the_file_at_fault_is_named(services, sayso_home, pack):
    made = await pack(services, sayso_home / "idle.toml")
    whole, files = made.path.read_bytes(), list(made.files.items())
    assert made.check(zipped(files)).zipped_anew

    for name, data in files:
        others = [file for file in files if file[0] != name]
        changed = data[:-2] + bytes([data[-2] ^ 1]) + data[-1:]
        for instead in ([], [changed], [data, data], [data + bytes(1 << 20)]):
            with pytest.raises(PackError, match=name):
                made.check(zipped([*others, *((name, one) for one in instead)]))
    with pytest.raises(PackError, match="extra was added"):
        made.check(zipped([*files, ("extra", b"")]))
    for archive in (whole, zipped(files)):
        for damaged in (b"", archive[:-1], archive[:500], archive + b"x", b"x" + archive):
            with pytest.raises(PackError):
                made.check(damaged)
    for place in (*range(100), *range(100, len(whole), 37), *range(len(whole) - 250, len(whole))):
        with pytest.raises(PackError):
            made.check(whole[:place] + bytes([whole[place] ^ 0x20]) + whole[place + 1 :])

    made.path.write_bytes(zipped(files[1:]))
    result = await audit("verify", "--pack", made.path, "--jwks", made.jwks)
    assert (result.exit_code, f"{EVENTS} is missing" in result.stderr) == (1, True)


async def test_even_a_signed_pack_cannot_leave_out_an_event(services, sayso_home, pack):
    made = await pack(services, sayso_home / "idle.toml")
    manifest, chain, events = made.manifest, made.lines(CHAIN), made.lines(EVENTS)
    blanked = json.dumps({**json.loads(events[0]), "erased_by": 6}).encode()
    seal = json.loads(chain[0])["seal"]
    starts_late = msgspec.convert({**json.loads(made.files[MANIFEST]), "seal_before": seal}, Manifest)
    assert manifest.period == Period()

    for fault, proof in {
        "lacks event 1": (manifest, chain, events[1:]),
        "as it was sealed": (manifest, chain, [line.replace(b'"first"', b'"other"') for line in events]),
        "no erasure accounts": (manifest, chain, [blanked, *events[1:]]),
        "is broken": (manifest, chain[1:], events),
        "reaches neither": (manifest, chain[:-1], events),
        "start before": (starts_late, chain[1:], events[seal["position"] :]),
        "did not sign": (msgspec.structs.replace(manifest, seal_keys=[]), chain, events),
    }.items():
        with pytest.raises(PackError, match=fault):
            check_proof(*proof)


async def test_later_erasures_and_restores_are_told(services, sayso_home, pack):
    until = services.clock.now()
    await services.database.fetch("UPDATE requests SET due_at = NULL")
    for kind, facts in (("restored", {}), ("gap_acknowledged", {"comment": "<script>"})):
        await audit_events.append(services.database, Event(kind, None, facts), services.clock.now())
    await services.eraser.erase_history("first", by_operator=True)

    made = await pack(services, sayso_home / "idle.toml", "--until", until.isoformat())

    assert [(row["approved_by"], row["erased"]) for row in made.rows] == [("(erased)", "yes")] * 2
    assert (made.manifest.erased, made.manifest.unsealed) == (6, 0)
    report = made.files[REPORT].decode()
    for told in ("The operator ordered the erasure of the name and comments of first", "A backup was restored", "&lt;"):
        assert told in report
    assert "erased by order of the operator: 6." in report


async def test_an_erasure_names_who_ordered_it_even_if_it_starts_midway(open_gate, pack):
    gate = await open_gate()
    (await gate.decide(await gate.ask(), "reject", comment="Too much.")).expect(200)
    await gate.services.database.fetch("UPDATE requests SET due_at = NULL")
    (await gate.call("first", "POST", "/v1/learning/erase", {"confirm": True, "after": "3:"})).expect(200)

    made = await pack(gate.services, gate.config_path)

    assert b"erased by order of the reviewer first: 1." in made.files[REPORT]
    assert b"first" not in made.lines(EVENTS)[-1]  # the erasure's own record, which can never be erased


async def test_a_row_finds_what_was_kept_in_full_and_no_hash_gives_a_masked_rule_away(open_gate, pack):
    rule = f"[[rules]]\nname = 'leak'\nwhen = 'tool == \"ghp_{'a1B2' * 9}\"'\nthen = 'deny'\n"
    gate = await open_gate(f'{REFUNDS}keep = "full"\n{rule}')
    await gate.ask("refund", {**dict.fromkeys(ascii_lowercase, 0), "sum": 5000})

    made = await pack(gate.services, gate.config_path)

    [row], [policy] = made.rows, map(json.loads, made.lines("policies.jsonl"))
    assert (row["amount"], row["kept_in_full"], "sum" in row["args"]) == ("5000", "yes", False)
    assert (policy["hash"], policy["policy"]["rules"][0]["name"]) == (row["policy"], "leak")
    for secret in ("a1B2" * 9, gate.services.rights.config.policy_hash):
        assert secret.encode() not in b"".join(made.files.values())


async def test_seals_of_a_dropped_key_are_vouched_for_by_a_later_one(
    services, run_once, database_url, sayso_home, pack
):
    new = "ab" * 32
    [(until,)] = await services.database.fetch("SELECT at FROM audit_events WHERE id = 2")
    await run_once(secret_keys=(new, SECRET_KEY))
    async with running_gate(database_url, sayso_home, secret_keys=(new,)) as gate:
        made = await pack(gate.services, gate.config_path, "--until", until.isoformat())
    assert json.loads(made.lines(CHAIN)[-1])["links"] == []
    with pytest.raises(PackError, match="None of these keys"):
        Pack(made.path, services.keys)


async def test_events_that_only_a_gate_may_seal_are_counted_as_lacking(services, sayso_home):
    await audit_events.append(services.database, Event("reloaded", None, {}), services.clock.now())
    config = sayso_home / "idle.toml"
    config.write_text(config.read_text().replace("secret_keys = [", f'secret_keys = ["{"ab" * 32}", '))
    result = await audit("pack", "--out", sayso_home / "pack.zip", "--config", config)
    assert "It lacks 1 events of the period" in result.stdout
    with ZipFile(sayso_home / "pack.zip") as archive:
        assert b"This pack is incomplete" in archive.read(REPORT)


async def test_a_request_whose_events_are_all_erased_still_has_a_row(services, sayso_home, pack):
    await services.database.fetch("UPDATE requests SET due_at = NULL")
    await services.eraser.erase_history("*", by_operator=True)
    made = await pack(services, sayso_home / "idle.toml")
    told = [(row["approved_by"], row["status"], row["erased"]) for row in made.rows]
    assert told == [("(erased)", "claimed", "yes")] * 2


def _by(reviewer, **facts):
    return {"reviewer": reviewer, **facts}


ASKED = "created", {"status": "pending"}


@pytest.mark.parametrize(
    ("events", "approved_by", "ran"),
    [
        ([ASKED, ("voted", _by("a")), ("approved", _by("b")), ("claimed", {}), ("succeeded", {})], "a; b", "yes"),
        ([ASKED, ("voted", _by("a")), ("edited", _by("c")), ("approved", _by("b"))], "b", "not yet"),
        ([ASKED, ("voted", _by("a")), ("rejected", _by("b")), ("refused", _by("c", status="pending"))], "", "no"),
        ([ASKED, ("approved", _by("a")), ("voided", {}), ("revised", {}), ("expired", {})], "", "no"),
        ([ASKED, ("approved", _by("a")), ("expired", {"reason": "restored"})], "a", "unknown"),
        ([("created", {"status": "approved", "decided_by": ["policy"]})], "policy", "not yet"),
        ([("created", {"status": "denied", "decided_by": ["policy"]})], "", "no"),
    ],
)
def test_a_row_names_only_those_whose_approval_counted(events, approved_by, ran):
    story = Story("id", Period())
    for kind, content in events:
        story.add(kind, datetime.now(UTC), content)
    row = dict(zip(COLUMNS, story.cells(lambda *_: "amount"), strict=True))
    assert (row["approved_by"], row["ran"]) == (approved_by, ran)


@pytest.mark.parametrize(
    ("redacted", "erased"),
    [
        ({"could_answer": ["a", "(erased)"], "approvers": ["a"]}, ""),
        ({"could_answer": ["a", "(erased)"], "approvers": ["(erased)", "a"]}, "yes"),
        ({"could_answer": ["a", "(erased)"], "on_behalf_of": "(erased)"}, "yes"),
        ({"could_answer": ["a"]}, "yes"),
    ],
)
def test_erasing_a_bystander_does_not_flag_a_row(redacted, erased):
    story = Story("id", Period())
    story.add("approved", datetime.now(UTC), _by("a", redacted=True, **redacted))
    assert story.cells(lambda *_: "amount")[COLUMNS.index("erased")] == erased


async def test_the_report_counts_amounts_that_a_filter_would_miss(open_gate, pack):
    gate = await open_gate(REFUNDS)
    for args in ({"sum": "1,200.00"}, {"sum": "1200.00"}, {"sum": -5}, {}):
        await gate.ask("refund", args)
    made = await pack(gate.services, gate.config_path)
    assert b"is not a plain number: 1." in made.files[REPORT]


async def test_a_pack_given_as_a_receipts_trail_is_to_be_unzipped(open_gate, pack):
    gate = await open_gate(REFUNDS)
    approved = (await gate.decide(await gate.ask("refund", {"sum": 5}))).expect(200)
    receipt = (await gate.claim(approved)).expect(200)["receipt"]
    made = await pack(gate.services, gate.config_path)
    options = "--allow-expired", "--jwks", str(made.jwks), "--trail", str(made.path)
    result = CliRunner().invoke(main, ["receipt", "verify", receipt, *options])
    assert (result.exit_code, "unzip it" in result.stderr) == (1, True)


async def test_a_trail_that_does_not_verify_is_not_signed(services, sayso_home, tmp_path):
    await services.database.fetch("UPDATE audit_events SET content = '{}' WHERE id = 2")
    out = tmp_path / "packs"
    out.mkdir()
    result = await audit("pack", "--out", out / "pack.zip", "--config", sayso_home / "idle.toml")
    assert (result.exit_code, "Event 2 was changed." in result.stderr, list(out.iterdir())) == (1, True, [])
