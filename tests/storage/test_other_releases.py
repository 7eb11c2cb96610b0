"""Releases side by side: what a newer one has written is left whole, and only `serve` and `restore` migrate."""

import json

import pytest

from sayso_storage.db.migrate import migrate, read_migrations
from sayso_storage.requests.detail import decrypt_detail, encrypt_detail
from tests.support.harness import PEOPLE, SECRET_KEY
from tests.support.inbox import Visitor
from tests.support.postgres import connected
from tests.support.processes import run_sayso

NEWER = {
    "value": {"offers": ["a_verb_of_tomorrow"]},
    "field": {"only_if": "a_condition_of_tomorrow"},
    "inner field": {"brief": {"tool": "deploy", "danger": "high"}},
}


@pytest.mark.parametrize("novelty", NEWER)
async def test_only_the_newer_request_fails_and_it_is_never_overwritten(gate, novelty, monkeypatch):
    monkeypatch.setattr("sayso_gate.engine.timers.TIMERS_AT_ONCE", 1)  # so that it fills a whole batch
    newer, ordinary = await gate.ask(expires_in=60), await gate.ask(expires_in=120)
    database, row = gate.services.database, f"FROM requests WHERE id = '{newer['id']}'"
    record = json.loads(decrypt_detail(database.data_key, newer["id"], await database.value(f"SELECT detail {row}")))
    detail = encrypt_detail(
        database.data_key, newer["id"], json.dumps(record | NEWER[novelty] | {"version": 2}).encode()
    )
    await database.fetch("UPDATE requests SET detail = $2, version = 2 WHERE id = $1", newer["id"], detail)

    assert (await gate.decide(newer)).refusal == (503, "newer_record")
    listed = (await gate.call("first", "GET", "/v1/requests")).expect(200)["items"]
    assert [item["id"] for item in listed] == [ordinary["id"]]
    visitor = await Visitor.signed_in(gate)
    assert [(await visitor.get(path)).status for path in ("/inbox", "/inbox/history")] == [200, 200]

    gate.clock.advance(120)
    assert (await gate.answered(ordinary))["status"] == "expired"
    assert (await gate.services.eraser.erase_history("*")).open_requests == 1
    assert await database.value(f"SELECT detail {row}") == detail
    (await gate.call(None, "GET", "/healthz")).expect(200)


async def test_a_newer_kind_of_entry_on_a_pattern_makes_it_ask(gate):
    read = {"tool": "read_file", "args": {"path": "a.txt"}, "action": {"workspace": "/data/x"}}
    for _ in range(3):
        await gate.approved(**read)
    assert (await gate.ask(**read))["status"] == "approved"
    await gate.services.database.fetch(
        "INSERT INTO marks (key, kind, at, reviewer, content) "
        "SELECT key, 'frozen', at, reviewer, content FROM marks LIMIT 1"
    )
    assert (await gate.ask(**read))["status"] == "pending"
    (await gate.call("first", "GET", "/v1/learning/patterns")).expect(200)


@pytest.mark.parametrize(("applied", "cause"), [(0, "No gate has used"), (9, "an older release's")])
async def test_an_operators_command_migrates_nothing(databases, tmp_path, applied, cause):
    url = databases.create(migrated=False)
    (tmp_path / "sayso.toml").write_text(f'database = "{url}"\nsecret_keys = ["{SECRET_KEY}"]\n{PEOPLE}')
    async with connected(url) as connection:
        await migrate(connection, read_migrations()[:applied])
        finished = await run_sayso("stats", "--config", tmp_path / "sayso.toml")
        assert (finished.returncode, cause in finished.stderr) == (1, True)
        assert await connection.fetchval("SELECT count(*) FROM schema_migrations") == applied
