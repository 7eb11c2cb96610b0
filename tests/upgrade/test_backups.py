"""A release's data comes back through `sayso restore` as docs/reference/backup.md describes."""

import shutil

import pytest

from bench.release import TODAY
from tests.install.stranger import output_of
from tests.upgrade.filling import ask_with_key
from tests.upgrade.reading import as_far_as, sealed_events, visitor_with
from tests.upgrade.site import open_site

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_the_releases_backup_is_restored_on_a_new_machine(release, tmp_path):
    async with open_site(tmp_path / "home") as site:
        for name in ("secret.key", "audit-head.json"):
            shutil.copy(release.copy / name, site.home)
        await site.sayso(TODAY, "restore", release.backup, "--latest")
        async with site.serving(TODAY) as gate:
            assert (await gate.claim(release.made.spent_after_backup)).refusal == (409, "expired")
            await expect_restored(release, site, gate)


async def test_todays_backup_leaves_the_releases_database_as_it_is_and_can_replace_it(release, tmp_path):
    await output_of("cp", "-a", release.copy, tmp_path / "home")
    async with open_site(tmp_path / "home") as site:
        await site.sayso(TODAY, "backup", tmp_path / "today.backup")
        assert "is intact" in await site.sayso(release.code, "audit", "verify")  # it would refuse a migrated database
        await site.sayso(TODAY, "restore", tmp_path / "today.backup", "--replace")
        async with site.serving(TODAY) as gate:
            assert (await gate.claim(release.made.spent_after_backup)).refusal == (409, "succeeded")
            await expect_restored(release, site, gate)


async def test_the_releases_backup_over_the_releases_database_keeps_later_choices_and_erasures(release, tmp_path):
    await output_of("cp", "-a", release.copy, tmp_path / "home")
    async with open_site(tmp_path / "home") as site:
        await site.sayso(release.code, "learned", "always-ask", "learned", "--everyone")
        await site.sayso(release.code, "history", "erase", "--reviewer", "second", "--yes")
        assert "still hold" in await site.sayso(TODAY, "restore", release.backup, "--replace")
        async with site.serving(TODAY) as gate:
            assert (await gate.ask("learned"))["status"] == "pending"
            assert '"reviewer":"second","by_operator":true' in await site.sayso(TODAY, "audit", "export")

            (await gate.call("first", "POST", "/v1/learning/erase", {"confirm": True})).expect(200)
            events = await sealed_events(site, TODAY)
            [rejection] = [row for row in events if (row["kind"], row.get("reviewer")) == ("rejected", "first")]
            assert (rejection["request_id"], rejection.get("comment")) == (release.made.rejected["id"], None)
            assert "is intact" in await site.sayso(TODAY, "audit", "verify")


async def test_a_backup_from_before_the_upgrade_is_a_way_back_to_the_release(release, tmp_path):
    await output_of("cp", "-a", release.copy, tmp_path / "home")
    async with open_site(tmp_path / "home") as site:
        await site.sayso(TODAY, "backup", tmp_path / "today.backup")
        shutil.rmtree(site.home / "postgres")
        await site.sayso(release.code, "restore", tmp_path / "today.backup")
        async with site.serving(release.code) as gate:
            await expect_restored(release, site, gate, release.code)


async def expect_restored(release, site, gate, code=TODAY):
    made, told = release.made, release.told
    for request in (made.open, made.edited, made.approved, *made.carded.values()):
        ended = await gate.get(request)
        assert (ended["status"], ended["reason"]) == ("expired", "restored")
    assert (await gate.claim(made.approved)).refusal == (409, "expired")
    for request in (made.spent, made.rejected, made.erased):
        old = told["requests"][f"{request['id']} as agent"]
        assert as_far_as(old, await gate.get(request)) == old
    decisions = (await gate.call("first", "GET", "/v1/learning/decisions")).expect(200)
    assert as_far_as(told["decisions"]["first"], decisions) == told["decisions"]["first"]
    assert (await ask_with_key(gate)).expect(200)["id"] == made.keyed["id"]

    assert not (await visitor_with(gate, made.cookies).get("/inbox")).button("Sign out")
    assert (await gate.ask("granted", workflow="nightly"))["status"] == "pending"
    assert (await gate.ask("kept_asking"))["status"] == "pending"
    assert (await gate.ask("learned"))["decided_by"] == ["learned"]
    assert "first" in (await gate.ask(who="covered"))["waiting_for"]
    (await gate.claim(await gate.approved())).expect(200)

    events = await sealed_events(site, code)
    old = [event for event in told["events"] if event["request_id"] == made.spent["id"]]
    assert as_far_as(old, [event for event in events if event["request_id"] == made.spent["id"]]) == old != []
    assert "a backup was restored" in await site.sayso(code, "audit", "verify")
