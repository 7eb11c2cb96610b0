"""`sayso backup` and `sayso restore`."""

import shutil
import stat

import pytest

from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_bot.server.process import bind, local_url, run_gate
from sayso_bot.server.settings import read_config
from sayso_gate.engine.clock import Clock
from sayso_gate.model.errors import Unauthenticated
from sayso_gate.model.learning import EVERYONE
from sayso_storage.backup import copy
from sayso_storage.backup.file import checked_manifest
from sayso_storage.db.migrate import migrate, read_migrations
from sayso_storage.requests.detail import decrypt_detail
from tests.channels import test_batches as batches
from tests.gate import test_questions as questions
from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.harness import PEOPLE, SECRET_KEY, Api, http_session, running_gate
from tests.support.postgres import connected

CLAIM_KEY = "c" * 32
READS = PEOPLE + '[tools.look]\neffect = "read"\n'


async def test_a_restore_revives_nothing_and_the_trail_tells_of_it(database_url, sayso_home, sayso, file):
    async with running_gate(database_url, sayso_home, READS) as gate:
        pending, spent, claimed = await gate.ask(), await gate.approved(), await gate.approved()
        (await gate.claim(claimed, claim_key=CLAIM_KEY)).expect(200)
        (await gate.decide(await gate.ask("look", workflow="w"), "allow_run")).expect(200)
        assert (await gate.ask("look", workflow="w"))["status"] == "approved"
        cookie = await gate.services.sign_ins.redeem(
            (await gate.services.sign_ins.new_link("first")).rpartition("/")[2]
        )
        assert "secret_keys" in (await sayso(gate.config_path, "backup", file)).stdout
        (await gate.claim(spent)).expect(200)
        assert "Stop every replica" in (await sayso(gate.config_path, "restore", file, "--replace")).stderr
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert "not empty" in (await sayso(gate.config_path, "restore", file)).stderr
    assert "Open requests ended: 4." in (await sayso(gate.config_path, "restore", file, "--replace")).stdout

    async with running_gate(database_url, sayso_home, READS) as gate:
        assert (await gate.claim(spent)).refusal == (await gate.decide(pending)).refusal == (409, "expired")
        assert (await gate.get(spent))["reason"] == "restored"
        assert (await gate.claim(claimed, claim_key=CLAIM_KEY)).refusal == (409, "claimed")
        (await gate.post(claimed, "outcome", {"ok": True})).expect(200)
        assert await gate.services.database.value("SELECT sum(open) FROM requester_loads") == 0
        assert (await gate.ask("look", workflow="w"))["status"] == "pending"
        with pytest.raises(Unauthenticated):
            await gate.services.sign_ins.signed_in_as(cookie)
        (await gate.claim(await gate.approved())).expect(200)
    verified = await sayso(gate.config_path, "audit", "verify")
    assert (verified.exit_code, "restored, so the trail lacks the requests" in verified.stdout) == (0, True)


async def test_the_cards_of_ended_requests_lose_their_buttons(database_url, sayso_home, sayso, file):
    async with StandInTelegram("polling") as chat:
        config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat)
        async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
            card = await chat.card((await gate.ask())["id"])
            while await gate.services.database.value("SELECT count(*) FROM outbox"):
                pass
            await sayso(gate.config_path, "backup", file)
        await sayso(gate.config_path, "restore", file, "--replace")
        async with running_gate(database_url, sayso_home, config, chats=[chat]):
            await chat.until(lambda: not card.buttons)
    assert "Expired" in card.text


async def test_a_bad_file_or_a_wrong_key_restores_nothing(database_url, sayso_home, sayso, file, tmp_path):
    async with running_gate(database_url, sayso_home) as gate:
        await sayso(gate.config_path, "backup", file)
        later = await gate.approved()
    whole, config = file.read_bytes(), gate.config_path
    for content, cause in [
        (b"", "not a Sayso backup"),
        (whole.replace(b"format 1", b"format 2"), "Upgrade Sayso"),
        *((whole[:cut], "damaged") for cut in (23, 40, len(whole) // 2, -1)),
        (whole[:-30] + bytes([whole[-30] ^ 1]) + whole[-29:], "damaged"),
    ]:
        file.write_bytes(content)
        assert cause in (await sayso(config, "restore", file, "--replace")).stderr
    file.write_bytes(whole)
    other_key = tmp_path / "other.toml"
    other_key.write_text(config.read_text().replace(SECRET_KEY, "7b" * 32))
    assert "No key fits" in (await sayso(other_key, "restore", file, "--replace")).stderr
    assert "is not a backup" in (await sayso(config, "backup", other_key)).stderr
    assert "Cannot write" in (await sayso(config, "backup", tmp_path / "missing" / "file")).stderr
    async with running_gate(database_url, sayso_home) as gate:
        (await gate.claim(later)).expect(200)


async def test_an_older_schema_is_migrated_and_an_interrupted_restore_is_finished(new_database, sayso_home, file):
    source, target, old = new_database(), new_database(migrated=False), new_database(migrated=False)
    async with running_gate(source, sayso_home) as gate:
        approved = await gate.approved()
    async with connected(source) as new, connected(old) as connection:
        await migrate(connection, read_migrations()[:3])
        for table in ("keyring", "requester_loads"):
            await connection.copy_records_to_table(table, records=await new.fetch(f"TABLE {table}"))
        columns = [column.name for column in (await connection.prepare("TABLE requests")).get_attributes()]
        row = dict(await new.fetchrow("SELECT *, NULL AS workflow FROM requests"))
        row["detail"] = decrypt_detail(gate.services.database.data_key, row["id"], row["detail"]).decode()
        await connection.copy_records_to_table("requests", records=[[row[column] for column in columns]])
    await copy.dump(old, file)
    await copy.load(target, file, checked_manifest(file), replace=False)
    async with running_gate(target, file.parent) as gate:
        assert (await gate.claim(approved)).refusal == (409, "expired")


async def test_a_move_from_the_embedded_database_to_an_external_one(new_database, sayso_home, sayso, file):
    config = sayso_home / "sayso.toml"
    config.write_text(f'listen = "127.0.0.1:0"\n{PEOPLE}')
    with bind(read_config(config)) as listener:
        async with run_gate(read_config(config), sayso_home, listener, Clock()), http_session() as session:
            gate = Api(local_url(listener), session)
            rejected, approved = await gate.ask(), await gate.approved()
            (await gate.decide(rejected, "reject", comment="not today")).expect(200)
            assert "secret.key" in (await sayso(config, "backup", file)).stdout
            assert "already running" in (await sayso(config, "restore", file, "--replace")).stderr
    assert (await sayso(config, "restore", file, "--replace")).exit_code == 0
    assert (await sayso(config, "backup", file)).exit_code == 0

    url, key = new_database(migrated=False), (sayso_home / "secret.key").read_text().strip()
    shutil.rmtree(sayso_home / "postgres")
    config.write_text(f'database = "{url}"\nsecret_keys = ["{key}"]\n{PEOPLE}')
    assert (await sayso(config, "restore", file)).exit_code == 0
    async with running_gate(url, sayso_home, secret_keys=[key]) as gate:
        assert (await gate.get(rejected))["comment"] == "not today"
        assert (await gate.claim(approved)).refusal == (409, "expired")
        (await gate.claim(await gate.approved())).expect(200)
    assert (await sayso(config, "audit", "verify")).exit_code == 0


async def test_a_restore_keeps_an_answer_and_ends_a_pending_question(database_url, sayso_home, sayso, file):
    async with running_gate(database_url, sayso_home) as gate:
        pending, answered = await questions.ask(gate), await questions.ask(gate, free_text=True)
        (await questions.answer(gate, answered, text=questions.TOKEN)).expect(200)
        await sayso(gate.config_path, "backup", file)
    await sayso(gate.config_path, "restore", file, "--replace")
    async with running_gate(database_url, sayso_home) as gate:
        assert (await questions.read(gate, pending)).json["status"] == "expired"
        assert (await questions.read(gate, answered)).json["answer"]["text"] == questions.TOKEN
    assert (await sayso(gate.config_path, "audit", "verify")).exit_code == 0


async def test_a_restore_ends_a_batch_and_its_card_which_can_then_be_erased(database_url, sayso_home, sayso, file):
    async with StandInTelegram("polling") as chat:
        config = requester_tables(agent=[stage("first")]) + reviewer_tables(chat)
        async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
            batch = await batches.refunds(gate, 3)
            card = await chat.card(batch["id"])
            await batches.delivered(gate)
            await sayso(gate.config_path, "backup", file)
        await sayso(gate.config_path, "restore", file, "--replace")
        async with running_gate(database_url, sayso_home, config, chats=[chat]) as gate:
            await chat.until(lambda: "3 expired" in card.text and not card.buttons)
            await gate.services.eraser.erase_history(EVERYONE, by_operator=True)
            await batches.delivered(gate)
            assert await batches.statuses(gate, batch) == ["expired"] * 3
            assert not await gate.services.database.fetch("SELECT FROM card_messages")
