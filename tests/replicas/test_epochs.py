"""Replicas agree on the rights in force: one that is behind follows its own file, or refuses to serve."""

import asyncio
import json
from datetime import timedelta

import pytest

from sayso_bot.server.settings import read_config
from tests.replicas.support import chat_config, until_ready
from tests.support.chats import CHATS, PLATFORMS, user_of
from tests.support.harness import PEOPLE, REQUESTERS, key_of, running_gate
from tests.support.inbox import Visitor
from tests.support.waiting import eventually

PAYING = f"""{PEOPLE}
[credentials.bank]
value = "the-bank-password"
requesters = ["agent"]
[tools.pay]
release = ["bank"]
"""
DENY = '[[rules]]\nname = "freeze"\nwhen = "tool == \'pay\'"\nthen = "deny"\n'
OUTDATED = (503, "outdated")


@pytest.fixture(autouse=True)
def _no_watching(monkeypatch):
    """A replica then learns of a new epoch only from a call, or when the test moves its clock."""
    monkeypatch.setattr("sayso_bot.server.reload.POLL_SECONDS", 3600)


def rewrite(gate, old, new):
    text = gate.config_path.read_text()
    assert old in text
    gate.config_path.write_text(text.replace(old, new))


async def reload(gate, old, new):
    rewrite(gate, old, new)
    return await gate.services.epochs.put_in_force(read_config(gate.config_path))


async def readiness(gate):
    return (await gate.call(None, "GET", "/readyz")).refusal


async def start_beside(open_gate, live, config):
    """Start a replica that may call the roll, which `live` hears only when its clock moves."""
    starting = asyncio.create_task(open_gate(config))
    await eventually(lambda: live.services.database.value("SELECT count(*) FROM roll_calls"))
    live.clock.advance(0)
    return await starting


FIRST_CALLS = {
    "claim": lambda gate, approved, pending, spent: gate.claim(approved),
    "repeated claim": lambda gate, approved, pending, spent: gate.claim(spent, claim_key="k"),
    "decision": lambda gate, approved, pending, spent: gate.decide(pending),
    "create": lambda gate, *_: gate.call("agent", "POST", "/v1/requests", {"action": {"tool": "pay", "args": {}}}),
    "read": lambda gate, approved, pending, spent: gate.call("first", "GET", f"/v1/requests/{pending['id']}"),
    "list": lambda gate, *_: gate.call("agent", "GET", "/v1/requests"),
    "control": lambda gate, *_: gate.call("first", "POST", "/v1/learning/automatic", {"on": True}),
}


@pytest.mark.parametrize("call", FIRST_CALLS)
@pytest.mark.parametrize("same_file", [False, True], ids=["its file is old", "its file is new"])
async def test_the_first_call_after_a_reload_elsewhere_gets_nothing_on_the_old_rights(open_gate, call, same_file):
    a, b = await open_gate(PAYING), await open_gate(PAYING)
    approved, pending, spent = await b.approved(tool="pay"), await b.ask("pay"), await b.approved(tool="pay")
    (await b.claim(spent, claim_key="k")).expect(200)

    await reload(a, "-key-for-tests", "-rotated-key")
    if same_file:
        rewrite(b, "-key-for-tests", "-rotated-key")

    reply = await FIRST_CALLS[call](b, approved, pending, spent)
    assert reply.refusal == ((401, "bad_key") if same_file else OUTDATED)
    assert await readiness(b) == ((200, None) if same_file else OUTDATED)


async def test_a_replica_that_follows_takes_the_new_key_and_rule_at_once(open_gate):
    a, b = await open_gate(PAYING), await open_gate(PAYING)
    approved = await b.approved(tool="pay")
    tightened = "[tools.pay]", f'[requesters.late]\nkey = "{key_of("late")}"\n{DENY}[tools.pay]'
    await reload(a, *tightened)
    rewrite(b, *tightened)
    await b.ask(who="late")
    assert (await b.claim(approved)).refusal == (409, "stale")


async def test_a_repeated_key_gets_no_credential_from_a_replica_that_is_behind(open_gate):
    a, b = [await open_gate(PAYING + DENY.replace("deny", "allow")) for _ in range(2)]
    body = {"action": {"tool": "pay", "args": {}}, "claim_key": "k", "rejoin": True}
    first = await b.call("agent", "POST", "/v1/requests", body, headers={"Idempotency-Key": "once"})
    assert first.expect(201)["credentials"]
    await reload(a, 'requesters = ["agent"]', "requesters = []")
    assert (
        await b.call("agent", "POST", "/v1/requests", body, headers={"Idempotency-Key": "once"})
    ).refusal == OUTDATED


async def test_an_outdated_replica_stays_alive_and_serves_again_once_its_file_matches(open_gate):
    a, b = await open_gate(), await open_gate()
    visitor = await Visitor.signed_in(b)
    await reload(a, "second", "third")
    assert (await visitor.get("/inbox")).status == 503
    (await b.call(None, "GET", "/healthz")).expect(200)

    rewrite(b, "second", "third")
    b.clock.advance(0)
    await until_ready(b)
    assert (await visitor.get("/inbox")).status == 200
    request = await b.ask(expires_in=60)
    b.clock.advance(60)  # its background work is back too
    assert (await b.answered(request))["status"] == "expired"


@pytest.mark.parametrize("platform", PLATFORMS)
async def test_an_outdated_replica_leaves_the_chat_to_the_others(database_url, sayso_home, platform):
    async with (
        CHATS[platform]() as chat,
        running_gate(database_url, sayso_home, chat_config(chat), chats=[chat]) as old,
        running_gate(database_url, sayso_home, chat_config(chat) + DENY, chats=[chat]) as new,
    ):
        assert await readiness(old) == OUTDATED
        for _ in range(2):  # Slack's sockets take turns
            request = await new.ask()
            card = await chat.card(request["id"])
            await chat.tap(card, user_of(chat, "first"), card.button("Approve"))
            assert (await new.answered(request))["status"] == "approved"


async def test_a_rolling_restart_moves_on_and_a_stale_replicas_restart_rolls_nobody_back(
    database_url, sayso_home, open_gate
):
    async with running_gate(database_url, sayso_home, PAYING) as old:
        new = await open_gate(PAYING.replace("second", "third") + DENY)
        assert await readiness(old) == OUTDATED
    visitor = await Visitor.signed_in(new, "third")

    stale = await start_beside(open_gate, new, PAYING)
    assert await readiness(stale) == OUTDATED
    assert (await new.ask("pay"))["status"] == "denied"
    assert (await visitor.get("/inbox")).status == 200


async def test_a_gate_that_starts_alone_may_go_back_to_earlier_rights(database_url, sayso_home):
    for config, status in ((PAYING, "pending"), (PAYING + DENY, "denied"), (PAYING, "pending")):
        async with running_gate(database_url, sayso_home, config) as gate:
            assert (await gate.ask("pay"))["status"] == status


async def test_each_change_of_rights_is_an_event_that_says_what_changed_and_holds_no_secret(database_url, sayso_home):
    before = f"""{PAYING}
    [reviewers.third]
    slack = "U111"
    [reviewers.leaver]
    [routes.default]
    quorum = 2
    stages = [{{ reviewers = ["first", "second"] }}]
    """
    swapped = before.replace("U111", "U222")
    after = swapped.replace("quorum = 2", "").replace("the-bank", "the-new-bank").replace("agent-key", "new-key")
    after = after.replace("[reviewers.leaver]", DENY)
    for config in (before, f'log_level = "error"\n{before}', swapped, after):
        async with running_gate(database_url, sayso_home, config) as gate:
            events = await gate.events()

    assert [(event["kind"], event["by"]) for event in events] == [("rights_changed", "start")] * 2
    assert events[0]["changes"] == ['reviewers.third.slack: "U111" → "U222"']
    assert events[1]["changes"] == [
        "credentials.bank.value: changed",
        "requesters.agent.key: changed",
        "reviewers.leaver: removed",
        "routes.default.quorum: 2 → 1",
        'rule_order: [] → ["freeze"]',
        "rules.freeze: added",
        'rules.freeze.name: set to "freeze"',
        'rules.freeze.then: set to "deny"',
        "rules.freeze.when: set to \"tool == 'pay'\"",
    ]
    assert not any(secret in json.dumps(events) for secret in ("bank-password", "key-for-tests", "sha256:"))


async def test_swapping_a_chat_account_changes_the_policy_hash(tmp_path):
    hashes = set()
    for account in ("U111", "U222"):
        (tmp_path / "sayso.toml").write_text(f'[reviewers.first]\nslack = "{account}"')
        hashes.add(read_config(tmp_path / "sayso.toml").policy_hash)
    assert len(hashes) == 2


async def test_a_rewind_brings_back_no_old_rights(open_gate):
    a, b = await open_gate(PAYING), await open_gate(PAYING)
    await reload(a, "[tools.pay]", f"{DENY}[tools.pay]")
    await a.services.database.fetch("DELETE FROM epochs WHERE number > (SELECT min(number) FROM epochs)")
    assert (await a.ask("pay"))["status"] == "denied"
    assert await readiness(b) == OUTDATED


async def test_the_roster_follows_a_database_that_was_rewound(open_gate):
    a, b = await open_gate(), await open_gate()
    database, presence = a.services.database, a.services.presence
    version = await database.value("SELECT version FROM roster_version")
    await presence.set_away("first", a.clock.now() + timedelta(days=1))
    await b.services.waiters.poll()

    await database.fetch("WITH lost AS (DELETE FROM absences) UPDATE roster_version SET version = $1", version)
    await presence.set_away("second", a.clock.now() + timedelta(days=1))
    await b.services.waiters.poll()
    assert a.services.rights.config.roster.away == b.services.rights.config.roster.away == {"second"}


async def test_a_rolling_return_to_earlier_rights_ends_with_every_replica_serving(database_url, sayso_home, open_gate):
    async with running_gate(database_url, sayso_home, PAYING):
        pass
    async with running_gate(database_url, sayso_home, PAYING + DENY) as last:
        first = await start_beside(open_gate, last, PAYING)
    second = await start_beside(open_gate, first, PAYING)
    assert (await second.ask("pay"))["status"] == "pending"
    first.clock.advance(0)
    await until_ready(first)


async def test_a_start_on_a_file_that_was_cut_short_stops_nobody(open_gate):
    healthy = await open_gate()
    visitor = await Visitor.signed_in(healthy)
    assert await readiness(await start_beside(open_gate, healthy, REQUESTERS)) == OUTDATED
    assert (await visitor.get("/inbox")).status == 200


async def test_a_reload_just_after_a_rewind_is_not_undone_by_a_replica_that_remembers_more(open_gate):
    a = await open_gate(PAYING)
    await reload(a, "second", "third")
    await reload(a, "third", "fourth")
    b = await open_gate(PAYING.replace("second", "fourth"))
    await a.services.database.fetch("DELETE FROM epochs WHERE number > (SELECT min(number) FROM epochs)")
    await reload(a, "[tools.pay]", f"{DENY}[tools.pay]")
    assert await readiness(b) == OUTDATED
    assert (await a.ask("pay"))["status"] == "denied"


async def test_a_tool_with_a_dot_in_its_name_hides_no_other_tools_setting(open_gate):
    gate = await open_gate(PAYING + '[tools."pay.release"]')
    assert await reload(gate, 'release = ["bank"]', "") == ['tools.pay.release: ["bank"] → []']


async def test_nobody_is_told_approved_for_a_requester_that_has_been_removed(gate):
    request = await gate.ask(who="other")
    await reload(gate, "requesters.other", "requesters.renamed")
    assert (await gate.decide(request)).refusal == (409, "no_requester")
    (await gate.decide(request, "reject")).expect(200)
