"""A rota that is kept in a Slack user group."""

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.server.settings import read_config
from tests.support.chats import reviewer_tables, user_of
from tests.support.harness import REQUESTERS, running_gate
from tests.support.waiting import eventually

ROTA = """
[groups.oncall]
slack = "S0ROTA"
[routes.default]
stages = [{ groups = ["oncall"] }, { reviewers = ["third"] }]
"""


@pytest.fixture
async def workplace():
    async with StandInSlack("http") as stand_in:
        put_on_call(stand_in, "first", "stranger")
        yield stand_in
    assert stand_in.breaches == []


def put_on_call(slack, *names):
    slack.workspace.user_groups["S0ROTA"] = [user_of(slack, name) for name in names]


def tables(slack):
    return REQUESTERS + reviewer_tables(slack) + ROTA


async def changes(gate, count):
    async def so_far():
        return [(event["kind"], event["reviewer"]) for event in await gate.events() if "group" in event]

    return await eventually(so_far, lambda found: len(found) >= count)


async def test_a_handover_moves_the_right_and_the_cards_on_every_replica(open_gate, workplace):
    gate = await open_gate(tables(workplace), chats=[workplace])
    replica = await open_gate(tables(workplace), chats=[workplace])
    approved, waiting = await gate.approved(), await replica.ask()
    assert waiting["waiting_for"] == ["first"]
    put_on_call(workplace, "second")
    gate.clock.advance(60)
    await workplace.card(waiting["id"], chat=user_of(workplace, "second"))
    await replica.until(waiting, waiting_for=["second"])
    assert (await replica.decide(waiting)).refusal == (403, "not_entitled")
    assert (await replica.claim(approved)).refusal == (409, "stale")
    assert (await gate.get(approved))["reason"] == "approvers_changed"
    await gate.services.epochs.put_in_force(read_config(gate.config_path))
    assert (await gate.decide(waiting, who="second")).expect(200)["status"] == "approved"
    assert await changes(gate, 3) == [("joined_group", "first"), ("left_group", "first"), ("joined_group", "second")]


async def test_members_outlast_a_restart_and_an_outage_but_not_for_ever(open_gate, workplace, database_url, sayso_home):
    async with running_gate(database_url, sayso_home, tables(workplace), chats=[workplace]):
        workplace.api.down = True
    gate = await open_gate(tables(workplace), chats=[workplace])
    gate.clock.advance(14 * 60)
    approved = await gate.approved()
    gate.clock.advance(60)
    assert (await gate.claim(approved)).refusal == (409, "stale")
    assert (await gate.ask())["waiting_for"] == ["third"]
    assert (await changes(gate, 2))[-1] == ("left_group", "first")
    workplace.api.down = False
    gate.clock.advance(60)
    assert (await changes(gate, 3))[-1] == ("joined_group", "first")


@pytest.mark.parametrize("groups", [{"S0ROTA": []}, {}], ids=["emptied", "deleted"])
async def test_a_group_with_nobody_in_it_escalates_and_approves_nothing(open_gate, workplace, groups):
    gate = await open_gate(tables(workplace), chats=[workplace])
    waiting = await gate.ask()
    workplace.workspace.user_groups = groups
    gate.clock.advance(60)
    assert (await gate.until(waiting, waiting_for=["third"]))["status"] == "pending"
    assert (await gate.decide(waiting)).refusal == (403, "not_entitled")
