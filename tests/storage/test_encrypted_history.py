"""Nothing that people wrote can be read without the keys, and no rotation of them loses it."""

import asyncio
from decimal import Decimal

import pytest

from sayso_gate.engine.keyring import unlock_keys
from sayso_gate.model.keys import DataKey
from sayso_gate.model.request import Status
from sayso_storage import learning, upgrade
from sayso_storage.audit.content import fits
from sayso_storage.backup import copy
from sayso_storage.backup.file import read_frames
from sayso_storage.db.database import open_database
from sayso_storage.db.migrate import migrate, read_migrations
from sayso_storage.embedded import embedded_postgres
from sayso_storage.requests.detail import encrypt_detail
from tests.support.harness import PEOPLE, SECRET_KEY, running_gate
from tests.support.postgres import connected
from tests.support.stored import decrypted_history, found_in, without_keys

NEW_KEY = "c3" * 32
TOOLS = PEOPLE + '[tools.look]\neffect = "read"\n'
WORDS = ["diagnosis", "shingles", "ward-nine", "Mrs Okafor", "555-0142", "her insurer", "night-round", "/srv/clinic"]
WORDS += ["ask her doctor", "chart is locked"]
RELEASED_MIGRATIONS = 9
ROWS = 5

# Rows as release 0.1.0 stored them.
PLAIN_ROWS = f"""
CREATE TEMPORARY TABLE numbers AS SELECT n, to_hex(n) AS id FROM generate_series(1, {ROWS}) n;
INSERT INTO requests (id, requester, version, status, route, stage, workflow, action_hash, changed_at, detail, sealed)
SELECT id, 'agent', 1, 'denied', 'default', 0, 'night-round', '', now(),
       json_build_object('created_at', now(), 'workflow', 'night-round', 'comment', 'shingles'), '' FROM numbers;
INSERT INTO audit_events (at, kind, request_id, content)
SELECT now(), 'created', id, '{{"comment": "shingles, café"}}' FROM numbers;
UPDATE audit_events SET commitment = sha256(uuid_send(salt) || convert_to(content, 'UTF8'));
INSERT INTO decisions (at, request_id, reviewer, requester, workflow, tool, verb, comment, seconds, high_risk)
SELECT now(), id, 'first', 'agent', 'night-round', 'look', 'reject', 'shingles', 1, false FROM numbers;
INSERT INTO marks (key, kind, at, reviewer, name, workspace, amount, workflow)
SELECT 'k', 'approved', now(), 'first', 'shingles', '/srv/clinic', 0.1::float8 + 0.2::float8, 'night-round' FROM numbers
"""
FILES = """
SELECT string_agg(encode(pg_read_binary_file(pg_relation_filepath(oid)), 'hex'), '') FROM pg_class
WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')
"""


async def test_neither_a_dump_nor_a_backup_is_readable_and_a_retired_key_loses_nothing(
    database_url, sayso_home, tmp_path
):
    asked = {
        "args": {"diagnosis": "shingles"},
        "action": {"target": "ward-nine", "workspace": "/srv/clinic"},
        "summary": "For Mrs Okafor",
        "evidence": "She rang from 555-0142",
        "impact": "Goes to her insurer",
        "workflow": "night-round",
    }
    async with running_gate(database_url, sayso_home, TOOLS) as gate:
        request = await gate.ask("look", **asked)
        (await gate.decide(request, "allow_run", comment="ask her doctor")).expect(200)
        (await gate.claim(request)).expect(200)
        (await gate.post(request, "outcome", {"ok": False, "note": "chart is locked"})).expect(200)
        assert found_in(await without_keys(gate.services.database), WORDS) == []
    await copy.dump(database_url, tmp_path / "backup")
    assert found_in(b"".join(read_frames(tmp_path / "backup")).hex(), WORDS) == []

    async with running_gate(database_url, sayso_home, TOOLS, secret_keys=[NEW_KEY, SECRET_KEY]):
        pass
    async with running_gate(database_url, sayso_home, TOOLS, secret_keys=[NEW_KEY]) as gate:
        database = gate.services.database
        assert found_in(await decrypted_history(database), WORDS) == WORDS
        found = await gate.services.history.search("first", "SHINGLES okafor", list(Status))
        assert [item.id for item, _ in found.items] == [request["id"]]
        assert (await gate.ask("look", **asked))["status"] == "approved"


async def test_a_ciphertext_that_is_moved_to_another_row_approves_nothing(database_url, sayso_home):
    async with running_gate(database_url, sayso_home, TOOLS) as gate:
        approved, pending = await gate.approved(), await gate.ask()
        for _ in range(3):
            await gate.approved(tool="look")
        assert (await gate.ask("look"))["status"] == "approved"
        database, moved = gate.services.database, "SELECT version, detail FROM requests WHERE id = $1"
        await database.fetch(
            f"UPDATE requests SET (version, detail) = ({moved}) WHERE id = $2", approved["id"], pending["id"]
        )
        assert (await gate.call("agent", "GET", f"/v1/requests/{pending['id']}")).status == 503
        await database.fetch("UPDATE marks SET content = (SELECT content FROM decisions LIMIT 1)")
        assert (await gate.ask("look"))["status"] == "pending"


@pytest.mark.parametrize("damaged", [b"", b"short", bytes(13), bytes(64)])
def test_what_is_no_ciphertext_does_not_decrypt(damaged):
    assert DataKey(b"k" * 32).decrypt(damaged, "row") is None


async def test_plain_rows_are_encrypted_once_despite_a_crash_and_rival_replicas(new_database, monkeypatch):
    url, masters = new_database(migrated=False), [bytes.fromhex(SECRET_KEY)]
    async with connected(url) as connection:
        await migrate(connection, read_migrations()[:RELEASED_MIGRATIONS])
        await connection.execute(PLAIN_ROWS)
    monkeypatch.setattr(upgrade, "ROWS_AT_ONCE", 2)

    async def start():
        async with open_database(url, upgrade=True) as database:
            await unlock_keys(database, masters)

    def crash_midway(key, request_id, record):
        if request_id == "4":
            raise RuntimeError("killed")
        return encrypt_detail(key, request_id, record)

    with monkeypatch.context() as patch:
        patch.setattr(upgrade, "encrypt_detail", crash_midway)
        with pytest.raises(RuntimeError, match="killed"):
            await start()
    await asyncio.gather(start(), start(), start())

    async with open_database(url) as database:
        await unlock_keys(database, masters)
        assert (await decrypted_history(database)).count("shingles") == 4 * ROWS
        events = await database.fetch("SELECT kind, request_id, content, commitment FROM audit_events")
        assert [fits(database.data_key, *event) for event in events] == [True] * ROWS
        entries = (await learning.EntryStore(database).look_up([b"k"]))[b"k"]
        assert {(e.workspace, e.amount, e.workflow) for e in entries} == {
            ("/srv/clinic", Decimal(repr(0.1 + 0.2)), "night-round")
        }
        await database.fetch("CHECKPOINT")
        assert found_in(await database.value(FILES), ["agent", *WORDS]) == ["agent"]  # dead rows included


async def test_no_file_of_the_embedded_database_keeps_the_plain_rows(tmp_path):
    def files_with_plain_rows():
        return [file for file in tmp_path.rglob("*") if file.is_file() and b"shingles" in file.read_bytes()]

    async with embedded_postgres(tmp_path) as url:
        async with connected(url) as connection:
            await migrate(connection, read_migrations()[:RELEASED_MIGRATIONS])
            for statement in (PLAIN_ROWS, "ANALYZE", "SELECT pg_switch_wal()", "CHECKPOINT"):  # recycles a segment
                await connection.execute(statement)
        async with open_database(url, upgrade=True, folder=tmp_path) as database:
            await unlock_keys(database, [bytes.fromhex(SECRET_KEY)])
            assert files_with_plain_rows() == []
