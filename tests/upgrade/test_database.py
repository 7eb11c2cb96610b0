"""Today's gate opens a release's database whole. Each test changes only things that no other one uses."""

import asyncio
import csv
import io
import json
import re
from zipfile import ZipFile

import pytest
from standardwebhooks import Webhook

from bench.release import TODAY
from sayso_storage.backup.file import read_frames
from sayso_storage.embedded import embedded_postgres
from sayso_storage.embedded.programs import binaries
from tests.install.stranger import output_of
from tests.support.stored import found_in
from tests.upgrade.filling import ask_with_key, refund
from tests.upgrade.reading import as_far_as, visitor_with
from tests.upgrade.site import CALLBACK_SECRET, PATIENCE_SECONDS

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.mark.parametrize("part", ["requests", "decisions", "patterns", "stats", "searches", "receipt keys"])
async def test_it_reads_the_same(release, upgraded, part):
    old, new = release.told[part], upgraded.told[part]
    assert as_far_as(old, new) == old != {}


async def test_no_request_appears_and_a_search_finds_the_right_ones(release, upgraded):
    assert upgraded.told["requests"].keys() == release.told["requests"].keys()
    found = upgraded.told["searches"]
    assert found["A-5"] == found["not+today"] == [release.made.rejected["id"]]
    assert found["words+to+forget"] == []


async def test_the_trail_is_the_same_and_goes_on_intact(release, upgraded):
    old = release.told["events"]
    assert as_far_as(old, upgraded.told["events"][: len(old)]) == old
    await upgraded.gate.approved()
    head = release.copy / "audit-head.json"
    for options in ([], ["--head", head]):
        said = await release.site.sayso(TODAY, "audit", "verify", *options)
        assert int(re.match(r"The audit trail is intact: (\d+) events sealed", said)[1]) >= len(old)


async def test_the_releases_events_make_a_pack_that_verifies(release, upgraded, tmp_path):
    pack, jwks = tmp_path / "pack.zip", tmp_path / "jwks.json"
    jwks.write_text(json.dumps((await upgraded.gate.call(None, "GET", "/.well-known/jwks.json")).expect(200)))
    await release.site.sayso(TODAY, "audit", "pack", "--out", pack)
    assert "is intact" in await release.site.sayso(TODAY, "audit", "verify", "--pack", pack, "--jwks", jwks)
    with ZipFile(pack) as archive:
        rows = {row["request_id"]: row for row in csv.DictReader(io.TextIOWrapper(archive.open("requests.csv")))}
    assert (rows[release.made.spent["id"]]["approved_by"], rows[release.made.rejected["id"]]["ran"]) == ("first", "no")


async def test_the_releases_texts_are_in_no_new_backup_and_no_dump(release, upgraded, tmp_path):
    texts = ["arrived broken", '"order"', "not today", "returns", "nightly"]
    await release.site.sayso(TODAY, "backup", tmp_path / "today.backup")
    old, new = (b"".join(read_frames(file)).hex() for file in (release.backup, tmp_path / "today.backup"))
    assert (found_in(old, texts), found_in(new, texts)) == (texts, [])
    folder = release.site.home / "postgres"
    async with embedded_postgres(folder, share=True) as url:
        dumped = await output_of(binaries(folder) / "pg_dump", "--data-only", url)
    assert found_in(dumped, [release.made.rejected["id"], *texts]) == [release.made.rejected["id"]]
    assert not any(b"arrived broken" in segment.read_bytes() for segment in folder.glob("data/pg_wal/0*"))


async def test_an_open_request_is_answered_with_its_old_digest(release, upgraded):
    (await upgraded.gate.decide(release.made.open)).expect(200)
    claimed = (await upgraded.gate.claim(release.made.open)).expect(200)
    assert claimed["request"]["action"]["args"] == refund("A-1")["args"]


async def test_an_edit_is_what_gets_approved(release, upgraded):
    edited = await upgraded.gate.get(release.made.edited)
    (await upgraded.gate.decide(edited)).expect(200)
    assert (await upgraded.gate.claim(edited)).expect(200)["request"]["action"]["args"]["amount"] == 20


async def test_an_approval_is_claimed_once(release, upgraded):
    gate, made = upgraded.gate, release.made
    assert (await gate.claim(made.approved)).expect(200)["credentials"] == {"payments": "the-payments-credential"}
    assert (await gate.claim(made.approved)).refusal == (409, "claimed")
    assert (await gate.claim(made.spent)).refusal == (409, "succeeded")
    assert (await gate.claim(made.rejected)).refusal == (409, "rejected")


async def test_a_repeat_finds_its_request(release, upgraded):
    gate, made = upgraded.gate, release.made
    assert (await ask_with_key(gate)).expect(200)["id"] == made.keyed["id"]
    assert (await ask_with_key(gate, "another")).refusal == (422, "key_reused")
    again = {"action": made.rejoinable["action"], "workflow": "returns", "rejoin": True}
    assert (await gate.call("agent", "POST", "/v1/requests", again)).expect(200)["id"] == made.rejoinable["id"]
    assert (await gate.ask(**refund("A-5"), workflow="returns"))["reason"] == "repeated"


async def test_learning_goes_on_where_it_was(upgraded):
    gate = upgraded.gate
    learned = await gate.ask("learned")
    assert learned["decided_by"] == ["learned"]
    (await gate.claim(learned)).expect(200)
    (await gate.decide(await gate.ask("half_learned"))).expect(200)
    assert (await gate.ask("half_learned"))["decided_by"] == ["learned"]
    assert (await gate.ask("granted", workflow="nightly"))["status"] == "approved"
    assert (await gate.ask("granted", workflow="another"))["status"] == "pending"
    assert (await gate.ask("kept_asking"))["status"] == "pending"


async def test_an_absent_reviewer_is_passed_over(upgraded):
    assert "first" in (await upgraded.gate.ask(who="covered"))["waiting_for"]


async def test_an_erased_reviewer_stays_erased(release, upgraded):
    erased = await upgraded.gate.get(release.made.erased)
    assert (erased["decided_by"], erased["comment"]) == (["(erased)"], None)
    assert "words to forget" not in str(upgraded.told)


async def test_the_cookie_still_decides(release, upgraded):
    visitor, request = visitor_with(upgraded.gate, release.made.cookies), release.made.open_for_inbox
    await visitor.press(await visitor.open(request), "Approve")
    assert (await upgraded.gate.get(request))["decided_by"] == ["first"]


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_an_old_cards_button_works(release, upgraded, platform):
    chat, request = getattr(release.site, platform), release.made.carded[platform]
    card, button = release.made.buttons[platform]
    await chat.tap(card, chat.users[0], button)
    assert (await upgraded.gate.answered(request))["decided_by"] == ["tapper"]
    await chat.until(lambda: list(card.buttons) == ["Revoke"])
    (await upgraded.gate.claim(request)).expect(200)


@pytest.mark.usefixtures("upgraded")
async def test_a_waiting_callback_goes_out(release):
    headers, body = await asyncio.wait_for(release.site.receiver.taken.get(), PATIENCE_SECONDS)
    data = Webhook(CALLBACK_SECRET).verify(body, headers)["data"]
    assert (data["id"], data["metadata"]) == (release.made.called_back["id"], {"order": "1042"})
    assert headers["webhook-id"] == release.made.refused_callback["webhook-id"]
