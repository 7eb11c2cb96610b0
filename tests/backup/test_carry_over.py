"""What happened after a backup: a restore carries it over, or else keeps learning from unlocking anything."""

from sayso_storage.people import leavers
from tests.backup.test_rewind import snapshot
from tests.gate.test_privacy import dump
from tests.learning.test_controls import change, listed, passes, read, teach
from tests.learning.test_privacy import erase_all, finish
from tests.support.harness import PEOPLE, running_gate
from tests.support.inbox import Visitor

READS = PEOPLE + '[tools.look]\neffect = "read"\n[tools.peek]\neffect = "read"\n'


async def test_later_erasures_refusals_and_choices_outlast_restores(database_url, sayso_home, sayso, file):
    async with running_gate(database_url, sayso_home, READS) as gate:
        doubtful, remarked = await gate.ask("peek"), await gate.ask()
        await teach(gate)
        for tool in ("look", "peek") * 3:
            await gate.approved(tool=tool)
        await gate.decide(remarked, who="second", comment="a private remark")
        await sayso(gate.config_path, "backup", file)
        await finish(gate, remarked)
        await erase_all(gate, "second")
        (await change(gate, "automatic", on=False, tool="look")).expect(200)
        await gate.decide(doubtful, "reject")
    for _ in range(2):
        assert "still hold" in (await sayso(gate.config_path, "restore", file, "--replace")).stdout

    async with running_gate(database_url, sayso_home, READS) as gate:
        assert [(await gate.ask(tool))["status"] for tool in ("look", "peek")] == ["pending"] * 2
        assert await passes(gate)
        assert "private remark" not in await dump(gate)
        assert (await gate.get(remarked))["decided_by"] == ["second"]
        assert (await sayso(gate.config_path, "audit", "verify")).exit_code == 0


async def test_a_later_deactivation_outlasts_a_restore(database_url, sayso_home, sayso, file):
    people = PEOPLE.replace("[reviewers.first]", '[reviewers.first]\nslack = "U01"')
    async with running_gate(database_url, sayso_home, people) as gate:
        await sayso(gate.config_path, "backup", file)
        await leavers.set_active(gate.services.database, "slack:U01", False, "first", [], gate.clock.now())
    await sayso(gate.config_path, "restore", file, "--replace")
    async with running_gate(database_url, sayso_home, people) as gate:
        assert "is deactivated" in (await sayso(gate.config_path, "link", "first")).stderr
        request = await gate.ask()
        assert (await gate.decide(request)).refusal == (401, "bad_key")
        assert (await gate.decide(request, who="second")).expect(200)["status"] == "approved"


async def test_an_erasure_of_everything_outlasts_a_restore(database_url, sayso_home, sayso, file):
    async with running_gate(database_url, sayso_home) as gate:
        open_in_the_backup = await gate.ask(args={"service": "ancient"})
        await sayso(gate.config_path, "backup", file)
        await gate.decide(open_in_the_backup, "reject")
        await gate.services.eraser.erase_history("*", by_operator=True)
        await gate.decide(await read(gate, "no.txt"), "reject")
    await sayso(gate.config_path, "restore", file, "--replace")
    async with running_gate(database_url, sayso_home) as gate:
        assert "ancient" not in await dump(gate)
        assert (await listed(gate, "patterns"))["items"][0]["rejected"] == 1


async def test_in_an_empty_database_nothing_unlocks_until_the_operator_confirms(new_database, sayso_home, sayso, file):
    source, target, vouched_for = (new_database() for _ in range(3))
    async with running_gate(source, sayso_home) as gate:
        await teach(gate)
        await sayso(gate.config_path, "backup", file)
    config = gate.config_path

    config.write_text(config.read_text().replace(source, target))
    assert "sayso learned confirm" in (await sayso(config, "restore", file)).stdout
    assert "sayso learned confirm" in (await sayso(config, "restore", file, "--replace")).stdout
    async with running_gate(target, sayso_home) as gate:
        await sayso(config, "learned", "on", "--everyone")
        assert not await passes(gate)
        [kept] = (await listed(gate, "patterns"))["items"]
        assert (kept["approved"], kept["unlocked"]) == (3, False)
        assert "sayso learned confirm" in (await sayso(config, "learned", "list", "--everyone")).stdout
        assert "sayso learned confirm" in (await (await Visitor.signed_in(gate, "first")).get("/inbox/learned")).text
        assert "passes again" in (await sayso(config, "learned", "confirm")).stdout
        assert await passes(gate)

    config.write_text(config.read_text().replace(target, vouched_for))
    assert "confirm" not in (await sayso(config, "restore", file, "--latest")).stdout
    async with running_gate(vouched_for, sayso_home) as gate:
        assert await passes(gate)


async def test_after_a_rewind_nothing_unlocks_until_the_operator_confirms(database_url, sayso_home):
    async with running_gate(database_url, sayso_home) as gate:
        await teach(gate)
        rewind = await snapshot(database_url)
        await gate.ask()
    await rewind()
    async with running_gate(database_url, sayso_home) as gate:
        assert not await passes(gate)
        assert await gate.services.hold.confirm()
        assert await passes(gate)


async def test_restoring_too_old_a_backup_by_mistake_erases_nothing_from_the_right_one(
    database_url, sayso_home, sayso, file, tmp_path
):
    async with running_gate(database_url, sayso_home) as gate:
        await gate.ask()
        await sayso(gate.config_path, "backup", tmp_path / "too-old")
        await gate.services.eraser.erase_history("*", by_operator=True)
        for who in ("first", "second"):
            await gate.decide(await gate.ask(), "reject", who=who, comment=f"remark of {who}")
        await sayso(gate.config_path, "backup", file)
        await erase_all(gate, "second")
    for backup in (tmp_path / "too-old", file):
        assert (await sayso(gate.config_path, "restore", backup, "--replace")).exit_code == 0
    async with running_gate(database_url, sayso_home) as gate:
        stored = await dump(gate)
        assert ["remark of first" in stored, "remark of second" in stored] == [True, False]
