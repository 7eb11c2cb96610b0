"""A reviewer whose Slack account is deactivated."""

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_gate.model.change import Event
from sayso_gate.model.errors import Forbidden, Unauthenticated
from sayso_storage.chats import ChannelMemory
from sayso_storage.people import leavers
from tests.support.chats import ChatSeat, reviewer_tables, user_of
from tests.support.harness import REQUESTERS, running_gate
from tests.support.inbox import start_sign_in
from tests.support.waiting import eventually

ROUTES = """
[routes.default]
stages = [{ reviewers = ["first"] }, { reviewers = ["second"] }]
[routes.pair]
quorum = 2
stages = [{ reviewers = ["first", "second"] }, { reviewers = ["third"] }]
[[rules]]
name = "wires"
when = 'tool == "wire"'
then = "ask"
route = "pair"
"""


@pytest.fixture
async def workplace():
    async with StandInSlack("http") as stand_in:
        yield stand_in
    assert stand_in.breaches == []


def tables(slack):
    return REQUESTERS + reviewer_tables(slack) + ROUTES


async def next_round(gate):
    """Returns once every account has been checked anew."""
    memory = ChannelMemory(gate.services.database, "leavers")
    last = await eventually(lambda: memory.get("checked_at"), bool)
    gate.clock.advance(60)
    await eventually(lambda: memory.get("checked_at"), lambda at: at != last)


async def changes(gate):
    kinds = ("deactivated", "reactivated", "vote_struck")
    return [(event["kind"], event["reviewer"]) for event in await gate.events() if event["kind"] in kinds]


async def test_a_leaver_loses_everything_and_gets_back_only_the_right(open_gate, workplace):
    gate = await open_gate(tables(workplace), chats=[workplace])
    sign_ins, database = gate.services.sign_ins, gate.services.database
    cookie, link = await start_sign_in(gate, "first", "sso"), (await sign_ins.new_link("first")).rpartition("/")[2]
    approved, waiting, voted = await gate.approved(), await gate.ask(args={"n": 2}), await gate.ask("wire")
    (await gate.decide(voted)).expect(200)
    assert await database.value("SELECT count(*) FROM marks WHERE reviewer = 'first'")

    workplace.workspace.deactivated.add(user_of(workplace, "first"))
    await next_round(gate)
    await gate.until(waiting, waiting_for=["second"])
    await workplace.card(voted["id"], chat=user_of(workplace, "third"))
    assert (await gate.decide(waiting)).refusal == (401, "bad_key")
    assert gate.services.rights.config.reviewer_in_chat("slack", user_of(workplace, "first")) is None
    with pytest.raises(Forbidden, match="deactivated"):
        await start_sign_in(gate, "first", "sso")

    workplace.workspace.deactivated.clear()
    await next_round(gate)
    assert not await database.value("SELECT count(*) FROM marks WHERE reviewer = 'first'")
    assert (await gate.claim(approved)).refusal == (409, "stale")
    assert (await gate.get(approved))["reason"] == "approvers_changed"
    for attempt in (sign_ins.signed_in_as(cookie), sign_ins.redeem(link)):
        with pytest.raises(Unauthenticated):
            await attempt
    assert (await gate.decide(voted, who="second")).expect(200)["status"] == "pending"
    assert (await gate.decide(voted)).expect(200)["status"] == "approved"
    assert await changes(gate) == [("deactivated", "first"), ("vote_struck", "first"), ("reactivated", "first")]


async def test_a_leaver_cannot_tap_in_telegram_and_holds_up_no_new_request(open_gate, workplace):
    async with StandInTelegram("webhook") as telegram:
        gate = await open_gate(REQUESTERS + reviewer_tables(workplace, telegram) + ROUTES, chats=[workplace, telegram])
        earlier = await gate.ask()
        card = await telegram.card(earlier["id"], chat=user_of(telegram, "first"))
        approve = card.button("Approve")
        workplace.workspace.deactivated.add(user_of(workplace, "first"))
        await next_round(gate)
        assert "not a reviewer" in await ChatSeat(telegram).press(card, "first", approve)
        assert (await gate.get(earlier))["status"] == "pending"

        short = await gate.ask("wire")
        for name in ("second", "third"):
            await telegram.card(short["id"], chat=user_of(telegram, name))
        events = await gate.events(short)
        assert [event["reason"] for event in events if event["kind"] == "escalated"] == ["nobody_available"]


async def test_a_replica_that_has_not_heard_yet_lets_nothing_through(open_gate, workplace, monkeypatch):
    gate = await open_gate(tables(workplace), chats=[workplace])
    approved, waiting, services = await gate.approved(), await gate.ask(args={"n": 2}), gate.services
    await next_round(gate)

    async def hear_nothing(version):
        pass

    monkeypatch.setattr(services.rights, "follow", hear_nothing)
    address, event = f"slack:{user_of(workplace, 'first')}", Event("deactivated", None, {"reviewer": "first"})
    await leavers.set_active(services.database, address, False, "first", [event], gate.clock.now())
    assert (await gate.claim(approved)).refusal == (409, "stale")
    assert (await gate.decide(waiting)).refusal == (401, "bad_key")


async def test_an_outage_or_an_error_changes_nobodys_rights(open_gate, workplace, database_url, sayso_home, caplog):
    workspace = workplace.workspace
    workspace.deactivated.add(user_of(workplace, "first"))
    async with running_gate(database_url, sayso_home, tables(workplace), chats=[workplace]) as earlier:
        await eventually(lambda: changes(earlier), bool)
    workspace.deactivated = {user_of(workplace, "second")}
    workplace.api.down = True
    gate = await open_gate(tables(workplace), chats=[workplace])
    await next_round(gate)
    workspace.scopes.remove("users:read")
    workplace.api.down = False
    await next_round(gate)
    assert "add the scope users:read" in caplog.text
    assert await changes(gate) == [("deactivated", "first")]
    request = await gate.ask()
    assert (await gate.decide(request)).refusal == (401, "bad_key")
    assert (await gate.decide(request, who="second")).expect(200)["status"] == "approved"
