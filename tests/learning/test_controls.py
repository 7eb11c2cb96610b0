"""What reviewers and the operator can see and change of what was learned."""

import asyncio
import json

import pytest
from click.testing import CliRunner

from sayso_bot.cli import main
from tests.support.harness import key_of

WORKSPACE = {"workspace": "/data/x"}


async def read(gate, path="a.txt", **fields):
    return await gate.ask("read_file", {"path": path}, action=WORKSPACE, **fields)


async def run(gate, command):
    return await gate.ask("execute", {"command": command}, action=WORKSPACE)


async def teach(gate, who="first", times=3):
    for request in [await read(gate) for _ in range(times)]:
        (await gate.decide(request, who=who)).expect(200)


async def passes(gate, **fields):
    return (await read(gate, **fields))["decided_by"] == ["learned"]


async def listed(gate, what, who="first"):
    return (await gate.call(who, "GET", f"/v1/learning/{what}")).expect(200)


async def pattern(gate, name="read_file", who="first"):
    [found] = [item for item in (await listed(gate, "patterns", who))["items"] if item["name"] == name]
    return found


async def change(gate, operation, who="first", **body):
    return await gate.call(who, "POST", f"/v1/learning/{operation}", body)


async def sayso(gate, *args, who=None):
    """As a reviewer through the API or, with nobody, as the operator."""
    env = {"SAYSO_URL": gate.url, "SAYSO_KEY": key_of(who)} if who else {}
    args = args if who else (*args, "--config", str(gate.config_path))
    return await asyncio.to_thread(CliRunner().invoke, main, args, env=env)


async def test_a_pattern_shows_its_record_and_progress_to_its_reviewer_alone(gate):
    await teach(gate, times=2)
    shown = await pattern(gate)
    assert (shown["requester"], shown["workspace"], shown["approved"]) == ("agent", "/data/x", 2)
    assert (shown["rate"], shown["confidence"], shown["approvals_to_go"], shown["unlocked"]) == (1, 0.2, 1, False)
    await teach(gate, times=1)
    assert (await pattern(gate))["unlocked"]

    for what in ("patterns", "decisions"):
        assert (await listed(gate, what, "second"))["items"] == []
        (await gate.call("agent", "GET", f"/v1/learning/{what}")).expect(403)
    assert (await change(gate, "forget", "second", pattern=shown["id"])).refusal == (404, "no_such_pattern")


async def test_listings_come_in_pages_and_show_a_reason_that_came_late(gate):
    await teach(gate, times=1)
    rejected = await run(gate, "ls")
    await gate.decide(rejected, "reject")
    await gate.decide(rejected, "reject", comment="not now")
    newest = await listed(gate, "decisions?limit=1")
    older = await listed(gate, f"decisions?limit=1&after={newest['next']}")
    answers = [(item["verb"], item["comment"]) for item in newest["items"] + older["items"]]
    assert (answers, older["next"]) == ([("reject", "not now"), ("approve", None)], None)

    first = await listed(gate, "patterns?limit=2")
    rest = await listed(gate, f"patterns?after={first['next']}")
    assert sorted(item["name"] for item in first["items"] + rest["items"]) == [
        "every known shell reader",
        "ls",
        "read_file",
    ]


async def test_a_forgotten_reader_asks_again_though_every_reader_was_unlocked(gate):
    for request in [await run(gate, command) for command in ["ls", "cat a", "wc a", "head a", "tail a"] * 2]:
        await gate.decide(request)
    unclaimed = await run(gate, "ls")
    assert unclaimed["status"] == "approved"
    ls = await pattern(gate, "ls")
    assert ls["unlocked"]

    forgotten = (await change(gate, "forget", pattern=f" {ls['id'].upper()} ")).expect(200)
    assert forgotten == {"name": "ls", "other_readers_ask": True}
    assert (await run(gate, "ls"))["status"] == "pending"
    assert (await gate.claim(unclaimed)).refusal == (409, "stale")
    assert [event["pattern"] for event in await gate.events() if event["kind"] == "pattern_forgotten"] == ["ls"]


@pytest.mark.parametrize("how", ["forget", "erase"])
async def test_removing_a_rejection_does_not_revive_what_it_had_locked(gate, how):
    doubtful = await read(gate, "b.txt")
    await teach(gate, "second")
    await gate.decide(doubtful, "reject")
    body = {"pattern": (await pattern(gate))["id"]} if how == "forget" else {"confirm": True}
    (await change(gate, how, **body)).expect(200)
    assert (await listed(gate, "patterns"))["items"] == []
    assert not await passes(gate)
    await teach(gate, "second")
    assert await passes(gate)


async def test_each_wish_to_be_asked_holds_until_it_is_undone_and_is_audited(gate):
    await teach(gate)
    chosen = {"pattern": (await pattern(gate))["id"]}
    for operation, wish, undo in [
        ("keep-asking", chosen, chosen | {"undo": True}),
        ("automatic", {"on": False}, {"on": True}),
        ("automatic", {"on": False, "tool": " read_file "}, {"on": True, "tool": "read_file"}),
    ]:
        for _ in range(2):
            (await change(gate, operation, **wish)).expect(200)
        (await change(gate, "automatic", "second", on=True)).expect(200)
        assert not await passes(gate)
        assert not (await pattern(gate))["unlocked"]
        (await change(gate, operation, **undo)).expect(200)
        assert await passes(gate)
    kinds = {event["kind"] for event in await gate.events() if event.get("reviewer") == "first"}
    assert kinds == {"approved", "keep_asking", "keep_asking_undone", "automatic_off", "automatic_on"}


async def test_a_grant_is_listed_and_can_be_revoked(gate):
    (await gate.decide(await read(gate, workflow="w"), "allow_run")).expect(200)
    granted = await pattern(gate)
    assert [grant["workflow"] for grant in granted["grants"]] == ["w"]
    assert await passes(gate, workflow="w")
    (await change(gate, "revoke", pattern=granted["id"])).expect(200)
    assert not await passes(gate, workflow="w")
    assert (await pattern(gate))["approved"] == 1
    assert (await change(gate, "revoke", pattern=granted["id"])).refusal == (404, "no_grant")


async def test_bad_input_is_refused_by_name(gate):
    for operation, body, refusal in [
        ("forget", {"pattern": "ls"}, (404, "no_such_pattern")),
        ("automatic", {"on": False, "tool": "a\nb"}, (422, "bad_tool")),
        ("automatic", {"on": False, "reviewer": "second"}, (422, "invalid")),
        ("erase", {"confirm": False}, (422, "not_confirmed")),
        ("erase", {"confirm": True, "after": "0:x"}, (422, "invalid")),
    ]:
        assert (await change(gate, operation, **body)).refusal == refusal


async def test_the_commands_serve_a_reviewer_and_the_operator(gate):
    await teach(gate)
    assert "3/0/0" in (await sayso(gate, "learned", "list", who="first")).stdout
    [shown] = json.loads((await sayso(gate, "learned", "list", "--everyone", "--json")).stdout)["items"]
    assert shown == await pattern(gate)
    assert await passes(gate)
    for whose, who in (([], "first"), (["--everyone"], None)):
        listing = await sayso(gate, "learned", "unasked", shown["id"], *whose, who=who)
        assert "read_file, on first's record" in listing.stdout
    assert "No pattern" in (await sayso(gate, "learned", "list", "--state=asking", who="first")).stdout
    assert len((await sayso(gate, "history", "list", "--limit=2", who="first")).stdout.splitlines()) == 3

    await sayso(gate, "learned", "always-ask", "read_file", "--everyone")
    undone = await sayso(gate, "learned", "always-ask", "read_file", "--undo", who="first")
    assert undone.stdout.splitlines()[1:] == ["Learned approval of read_file is off for everyone."]
    assert not await passes(gate)
    await sayso(gate, "learned", "always-ask", "read_file", "--undo", "--everyone")
    assert await passes(gate)

    assert "No reviewer is called frist" in (await sayso(gate, "learned", "off", "--reviewer=frist")).stderr
    assert "Add --yes" in (await sayso(gate, "history", "erase", who="first")).stderr
    assert (await sayso(gate, "learned", "forget", shown["id"], "--reviewer=first")).stdout == "Forgotten: read_file\n"
    assert (await gate.events())[-1]["by_operator"]
    assert not await passes(gate)
    erased = await sayso(gate, "history", "erase", "--yes", who="first")
    assert erased.stdout.startswith("Erased: 3 decisions")
    assert "Left as they are: 5 open requests" in erased.stdout


async def test_a_grant_after_a_plain_approval_is_refused_and_the_approval_stands(gate):
    request = await read(gate, workflow="w")
    (await gate.decide(request)).expect(200)
    assert (await gate.decide(request, "allow_run")).refusal == (409, "grant_too_late")
    assert (await gate.get(request))["status"] == "approved"
    assert not await passes(gate, workflow="w")


async def test_a_grant_can_be_repeated_but_not_widened(gate):
    request = await read(gate, workflow="w")
    for verb in ("allow_run", "allow_run", "approve"):
        (await gate.decide(request, verb)).expect(200)
    assert (await gate.decide(request, "allow_always")).refusal == (409, "grant_too_late")
    shown = await pattern(gate)
    assert (shown["approved"], [grant["workflow"] for grant in shown["grants"]]) == (1, ["w"])


async def test_a_pattern_that_only_a_grant_unlocks_counts_nothing_down(gate):
    for request in (await run(gate, "pytest -q"), await gate.ask()):
        (await gate.decide(request)).expect(200)
    items = (await listed(gate, "patterns"))["items"]
    assert [(item["only_by_grant"], item["approvals_to_go"]) for item in items] == [(True, None)] * 2
    listing = (await sayso(gate, "learned", "list", who="first")).output
    assert "asks" in listing
    assert "to go" not in listing
