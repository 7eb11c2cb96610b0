"""Erasing a reviewer's history, and what history never held in the first place."""

import asyncio
import hashlib
import json

import pytest

from sayso.digest import action_digest
from sayso_bot.inbox.timeline import timeline
from sayso_gate.api import learning
from sayso_gate.features.audit.export import Filter, export
from sayso_gate.features.audit.verify import verify
from sayso_storage import erasure
from sayso_storage.chats import ChannelMemory
from sayso_storage.embedded.programs import binaries
from tests.gate.test_privacy import dump
from tests.learning.test_controls import WORKSPACE, change, listed, passes, read, sayso, teach
from tests.support.harness import PEOPLE, SECRET_KEY, Api, http_session, idle_services
from tests.support.stored import decrypted_history

ZELDA = (
    PEOPLE + '[reviewers.zelda]\nkey = "zelda-key-for-tests"\n[tools.refund]\neditable = { amount = "new <= old" }\n'
)
DEPLOY = {"action": {"tool": "deploy", "args": {}}}


async def finish(gate, request, **outcome):
    (await gate.claim(request)).expect(200)
    (await gate.post(request, "outcome", {"ok": True} | outcome)).expect(200)


async def ask_with_key(gate):
    return await gate.call("agent", "POST", "/v1/requests", DEPLOY, headers={"Idempotency-Key": "once"})


async def erase_all(gate, who):
    """Gives each call's answer."""
    parts = [(await change(gate, "erase", who, confirm=True)).expect(200)]
    while after := parts[-1]["next"]:
        parts.append((await change(gate, "erase", who, confirm=True, after=after)).expect(200))
    return parts


async def exported(gate, request):
    return [row async for row in export(gate.services.database, Filter()) if row["request_id"] == request["id"]]


async def test_a_reviewer_erases_comments_and_learning_and_the_operator_every_trace(open_gate, monkeypatch):
    monkeypatch.setattr(erasure, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(learning, "ERASING_SECONDS", 0)
    gate = await open_gate(ZELDA)
    for request in [await read(gate) for _ in range(3)]:
        await gate.decide(request, who="zelda", comment="a private remark")
        await finish(gate, request)
    await finish(gate, await read(gate))
    await gate.decide(await gate.ask(workflow="w"), "reject", who="zelda", comment="a private remark")
    assert (await gate.ask(workflow="w"))["reason"] == "repeated"
    edited = (await gate.decide(await gate.ask("refund", {"amount": 9}), "edit", who="zelda", args={"amount": 5})).json
    await gate.decide(edited, "reject", comment="a colleague's remark")
    (await gate.decide(edited, who="zelda")).expect(409)
    await gate.post(await gate.ask(on_behalf_of="zelda"), "withdraw")

    parts = await erase_all(gate, "zelda")
    assert len(parts) > 10
    assert (sum(part["decisions"] for part in parts), sum(part["open_requests"] for part in parts)) == (5, 0)
    assert "private remark" not in await dump(gate)
    assert (await listed(gate, "decisions", "zelda"))["items"] == []
    assert (await gate.get(edited))["comment"] == "a colleague's remark"
    assert len((await listed(gate, "decisions"))["items"]) == 1
    assert not await passes(gate)
    assert (await gate.ask(workflow="w"))["status"] == "pending"
    checked = await sayso(gate, "audit", "verify")
    assert checked.exit_code == 0
    assert f" {sum(part['events'] for part in parts)} erased" in checked.stdout

    assert (await sayso(gate, "history", "erase", "--reviewer", "zelda", "--yes")).exit_code == 0
    traces = [row for row in (await dump(gate)).splitlines() if "zelda" in row]
    assert ["history_erased" in row for row in traces] == [True, True]
    [refusal] = [row for row in await exported(gate, edited) if row["kind"] == "rejected"]
    assert (refusal["reviewer"], refusal["comment"], refusal["args"]) == (
        "first",
        "a colleague's remark",
        {"amount": 5},
    )
    assert (await sayso(gate, "audit", "verify")).exit_code == 0
    assert (await gate.services.stats.report()).decisions.total == 6


async def test_who_approved_what_outlasts_the_approvers_own_erasures(open_gate):
    gate = await open_gate(PEOPLE + '[routes.default]\nquorum = 2\nstages = [{ reviewers = ["first", "second"] }]\n')
    request = await gate.ask("pay", {"amount": 9000})
    await gate.decide(request, comment="first's remark")
    await gate.decide(request, who="second")
    await finish(gate, request)
    before = await exported(gate, request)

    await erase_all(gate, "second")
    assert (await gate.get(request))["comment"] == "first's remark"
    await erase_all(gate, "first")
    assert "remark" not in await dump(gate)
    assert (await gate.get(request))["decided_by"] == ["first", "second"]
    told = ("id", "at", "kind", "reviewer", "decided_by", "args")
    assert [[*map(row.get, told)] for row in await exported(gate, request)] == [[*map(row.get, told)] for row in before]
    words = [entry.text for entry in await timeline(gate.services, request["id"])]
    assert words[1:3] == ["first said yes", "Approved by second"]
    assert (await sayso(gate, "audit", "verify")).exit_code == 0


async def test_a_comment_is_erased_however_its_request_ended(open_gate):
    gate = await open_gate(ZELDA)
    remark = {"who": "zelda", "comment": "a private remark"}
    stale, withdrawn, sent_back, explained = [await gate.ask(args={"number": number}) for number in range(4)]
    await gate.decide(stale, **remark)
    assert (await gate.claim(stale, action_digest=withdrawn["action_digest"])).refusal == (409, "stale")
    await gate.decide(withdrawn, **remark)
    await gate.decide(sent_back, "replan", **remark)
    await gate.decide(explained, "reject", who="zelda")
    await gate.decide(explained, "reject", **remark)
    edited = await gate.ask("refund", {"amount": 9})
    await gate.decide(edited, "edit", args={"amount": 5}, **remark)
    for request in (stale, withdrawn, edited):
        (await gate.post(request, "withdraw")).expect(200)

    await erase_all(gate, "zelda")
    assert [row for row in (await dump(gate)).splitlines() if "private remark" in row] == []


@pytest.mark.parametrize("by_operator", [False, True])
async def test_an_erasure_leaves_a_colleagues_record_and_what_was_rejected_keeps_asking(gate, by_operator):
    doubtful = await read(gate, "no.txt")
    await teach(gate, "second", times=1)
    await gate.decide(doubtful, "reject")
    await teach(gate, "second")
    record = await listed(gate, "patterns", "second")
    await gate.services.eraser.erase_history("first", by_operator=by_operator)
    assert await listed(gate, "patterns", "second") == record
    assert await passes(gate)
    assert not await passes(gate, path="no.txt")


async def test_an_erasure_spares_open_requests_spent_keys_and_wishes_to_be_asked(gate):
    spent = (await ask_with_key(gate)).expect(201)
    await gate.decide(spent)
    await finish(gate, spent)
    approved, pending = await gate.approved(), await gate.ask()
    await change(gate, "automatic", on=False, tool="read_file")

    [erased] = await erase_all(gate, "first")
    assert (erased["decisions"], erased["open_requests"]) == (2, 1)
    again = (await ask_with_key(gate)).expect(200)
    assert (again["id"], again["status"], again["decided_by"]) == (spent["id"], "succeeded", ["first"])
    (await gate.claim(spent)).expect(409)
    await finish(gate, approved)
    (await gate.decide(pending)).expect(200)
    await teach(gate)
    assert not await passes(gate)
    assert (await verify(gate.services.database, gate.services.keys, None)).faults == []


async def test_an_erasure_drops_the_notes_in_the_reviewers_own_chat(open_gate):
    gate = await open_gate(PEOPLE + '[reviewers.zelda]\nkey = "zelda-key-for-tests"\ntelegram = "1001"\n')
    memory = ChannelMemory(gate.services.database, "telegram")
    keys = ("prompt:1001:7", "feedback:7:1001", "prompt:1002:1001")
    for key in keys:
        await memory.set(key, "x")
    await erase_all(gate, "zelda")
    assert [await memory.get(key) for key in keys] == [None, None, "x"]


SECRET, CONTENT, RESPONSE = "hunter2-Zq81xw", "quokka ledger entry", '{"balance": "wombat-4471"}'
TOKEN = "ghp_" + "Ab3dE6gH9" * 4
TELLTALES = ("hunter2", "quokka", "wombat", TOKEN)
COMMANDS = [
    f"echo {CONTENT} > notes.txt",
    f'cd src && echo "a; {CONTENT}" >> notes.txt 2>&1',
    f"echo >notes.txt {CONTENT}",
    f"{{ echo one; echo '{CONTENT}'; }} > notes.txt",
    f"printf '%s\\n' '{CONTENT}' | tee notes.txt",
    f'sh -c "echo \\"a; {CONTENT}\\" > notes.txt"',
    f"cat > notes.txt <<'END'\n{CONTENT}\nEND",
    f"tee notes.txt <<< '{CONTENT}'",
    f"sed -i 's/old/{CONTENT}/' notes.txt",
    f"""python3 -c 'open("notes.txt", "w").write("{CONTENT}")'""",
    f"curl -H 'Authorization: Bearer {SECRET}' https://example.com/x",
    f"PGPASSWORD={SECRET} psql postgres://app:{SECRET}@db/prod",
    f"git clone https://{TOKEN}@example.com/a.git",
]
PLANTED = [
    *({"tool": "execute", "args": {"command": command}} for command in COMMANDS),
    {"tool": "write_file", "args": {"path": "a.txt", "content": CONTENT}},
    {"tool": "edit_file", "args": {"path": "a.txt", "edits": [{"old_string": CONTENT, "new_string": CONTENT}]}},
    {"tool": "append", "args": {"path": "a.txt", "lines": [CONTENT]}},
    {"tool": "call_service", "args": {"headers": {"Authorization": f"Bearer {SECRET}"}, "body": {"text": CONTENT}}},
    {"tool": "forward", "args": {"response": json.loads(RESPONSE), "message": RESPONSE}},
    {"tool": "login", "args": {"password": SECRET, "config": {"env": [{"name": "API_KEY", "value": SECRET}]}}},
    {"tool": "diagnose", "args": {"patient": CONTENT}, "target": CONTENT},
    {"tool": "allowed", "args": {"token": SECRET, "data": CONTENT}},
    {"tool": "denied", "args": {"token": SECRET, "data": CONTENT}},
]
POLICY = """
[tools.diagnose]
sensitivity = "high"
[[rules]]
name = "allowed"
when = 'tool == "allowed"'
then = "allow"
[[rules]]
name = "denied"
when = 'tool == "denied"'
then = "deny"
"""


def plain_hashes(*texts):
    return [hashlib.new(name, text.encode()).hexdigest() for text in texts for name in ("md5", "sha1", "sha256")]


async def end(api, request, ending):
    if request["status"] == "pending":
        if ending == "withdraw":
            revision = {"revision": 1, "action": request["action"], "attachments": {"diff": f"+{CONTENT}"}}
            (await api.post(request, "revise", revision)).expect(200)
            (await api.post(request, "withdraw")).expect(200)
        elif ending == "expire":
            await api.until(request, status="expired")
        else:
            (await api.decide(request, ending, comment=f"Why {TOKEN}?")).expect(200)
    if (await api.get(request))["status"] == "approved":
        await finish(api, request, note=RESPONSE if len(request["action"]["args"]) > 1 else f"read:\n{CONTENT}")
    assert (await api.get(request))["action"] is None


async def test_planted_secrets_contents_and_responses_reach_neither_a_dump_nor_the_log(
    start_gate, database_url, tmp_path
):
    process = await start_gate(f'database = "{database_url}"\nsecret_keys = ["{SECRET_KEY}"]\n{PEOPLE}{POLICY}')
    hidden = [*TELLTALES, *plain_hashes(SECRET, CONTENT, RESPONSE, TOKEN, *COMMANDS)]
    around = WORKSPACE | {"preconditions": {"file": plain_hashes(CONTENT)[-1], "was": CONTENT}}
    beside = {"attachments": {"plan": CONTENT}, "metadata": {"resume": SECRET}, "summary": f"With {TOKEN}"}

    async def plant(api, action, ending):
        action |= around
        hidden.append(action_digest(action).removeprefix("sha256:"))
        expires_in = 0.2 if ending == "expire" else None
        await end(api, await api.ask(action=action, expires_in=expires_in, **beside), ending)

    async with http_session() as session:
        api, endings = Api(process.url, session), ("approve", "reject", "replan", "withdraw", "expire")
        await asyncio.gather(*(plant(api, dict(action), ending) for action in PLANTED for ending in endings))
        (await api.call("agent", "POST", "/v1/requests", data=f'{{"password": "{SECRET}"')).expect(400)
        (await api.call("agent", "POST", "/v1/requests", {"action": CONTENT})).expect(422)
    await process.stop()

    pg_dump = await asyncio.create_subprocess_exec(
        binaries(tmp_path) / "pg_dump", database_url, stdout=asyncio.subprocess.PIPE
    )
    dumped = (await pg_dump.communicate())[0].decode()
    assert pg_dump.returncode == 0
    async with idle_services(database_url, process.home) as services:
        dumped += await decrypted_history(services.database)
    assert "echo (19 characters) > notes.txt" in dumped
    hidden += [text.encode().hex() for text in hidden]  # as a column of bytes would show it
    assert [line for line in (dumped + process.output).splitlines() if any(text in line for text in hidden)] == []
