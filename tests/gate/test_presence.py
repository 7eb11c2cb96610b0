"""Reviewers who are away, groups that are listed in the configuration, and reminders."""

from datetime import timedelta

import pytest

from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_bot.server.settings import read_config
from sayso_gate.features.cards.reminders import Reminders
from sayso_gate.model.action import Action
from sayso_gate.model.errors import Refusal
from sayso_gate.model.request import Contents
from sayso_gate.rules.config import ConfigError
from sayso_gate.rules.transitions.create import Asked
from tests.support.chats import reviewer_tables, user_of
from tests.support.harness import AGENT, PEOPLE, REQUESTERS, TWO_STAGES, idle_services

GROUPED = """
[groups.pair]
reviewers = ["first", "second"]
[routes.default]
stages = [{ groups = ["pair"], timeout = "30m", remind_before = "10m" }, { reviewers = ["third"] }]
"""


async def queue_reminders(services):
    await Reminders(services.database, services.rights, services.requests, services.outbox, services.clock, {}).queue()


def away_until(services, reviewer):
    return services.rights.stored.absences[reviewer] if reviewer in services.rights.config.roster.away else None


async def leave(gate, *reviewers, hours=1):
    for reviewer in reviewers:
        await gate.services.presence.set_away(reviewer, gate.clock.now() + timedelta(hours=hours))


@pytest.fixture
async def chat():
    async with StandInTelegram("polling") as stand_in:
        yield stand_in
    assert stand_in.breaches == []


@pytest.fixture
def open_grouped(open_gate, chat):
    return lambda route=GROUPED: open_gate(REQUESTERS + reviewer_tables(chat) + route, chats=[chat])


async def carded(gate, request):
    return [card.chat for card in (await gate.services.requests.load(request["id"])).cards]


async def test_a_stage_that_is_away_is_passed_over_and_may_still_answer(open_gate):
    gate = await open_gate(TWO_STAGES)
    waiting = await gate.ask()
    await leave(gate, "first", "second")
    await gate.until(waiting, waiting_for=["first", "second"])
    new = await gate.ask()
    assert (new["status"], new["waiting_for"]) == ("pending", ["first", "second"])
    for request in (waiting, new):
        trail = [(event["kind"], event.get("reason")) for event in await gate.events(request)]
        assert trail == [("created", None), ("escalated", "nobody_available")]
    assert (await gate.decide(new)).expect(200)["status"] == "approved"


async def test_an_absence_is_audited_and_ends_by_itself_by_a_return_or_by_erasure(open_gate):
    gate = await open_gate(TWO_STAGES)
    await leave(gate, "first")
    assert away_until(gate.services, "first") > gate.clock.now()
    gate.clock.advance(3600)
    assert (await gate.ask())["waiting_for"] == ["first"]
    await leave(gate, "first")
    await gate.services.presence.set_away("first", None)
    assert away_until(gate.services, "first") is None
    assert [event["kind"] for event in await gate.events() if event.get("reviewer")] == ["away", "away", "back"]
    await leave(gate, "first")
    await gate.services.eraser.erase_history("first", by_operator=True)
    assert not gate.services.rights.stored.absences
    assert "first" not in str([event for event in await gate.events() if event["kind"] in ("away", "back")])


async def test_an_absence_needs_a_reviewer_and_a_near_end(gate):
    for reviewer, hours in (("nobody", 1), ("first", -1), ("first", 24 * 400)):
        with pytest.raises(Refusal):
            await leave(gate, reviewer, hours=hours)
    assert not gate.services.rights.stored.absences


async def test_an_absence_reaches_other_replicas_and_survives_a_reload(open_gate):
    one, other = await open_gate(TWO_STAGES), await open_gate(TWO_STAGES)
    await leave(one, "first")
    await other.until(await other.ask(), waiting_for=["first", "second"])
    await other.services.waiters.poll()
    assert away_until(other.services, "first") == away_until(one.services, "first")
    await one.services.epochs.put_in_force(read_config(one.config_path))
    assert (await one.ask())["waiting_for"] == ["first", "second"]


async def test_a_stage_of_only_the_person_who_asked_is_passed_over(open_gate):
    gate = await open_gate(TWO_STAGES + "self_approval = false")
    assert (await gate.ask(on_behalf_of="first"))["waiting_for"] == ["second"]


async def test_cards_spare_those_who_are_away_until_they_return_or_nobody_else_is_left(open_grouped, chat):
    gate = await open_grouped()
    first, second, third = (user_of(chat, name) for name in ("first", "second", "third"))
    await leave(gate, "first")
    request = await gate.ask()
    assert await carded(gate, request) == [second]
    await gate.services.presence.set_away("first", None)
    await chat.card(request["id"], chat=first)
    await leave(gate, "first", "second", "third")
    assert await carded(gate, await gate.ask()) == [third]


async def test_one_reminder_goes_to_those_who_have_not_answered_and_changes_nothing(open_grouped, chat):
    gate = await open_grouped(GROUPED + "quorum = 2")
    request = await gate.ask()
    await chat.card(request["id"], chat=user_of(chat, "second"))
    (await gate.decide(request)).expect(200)
    (await gate.post(await gate.ask(), "withdraw")).expect(200)
    before = await gate.services.requests.load(request["id"])
    gate.clock.advance(1200)
    [reminder] = await chat.until(lambda: [message for message in chat.messages if "Still waiting" in message.text])
    assert (reminder.chat, request["id"] in reminder.text) == (user_of(chat, "second"), True)
    assert 'escalates in 10 min\ndeploy: service="web"' in reminder.text
    last_job = "SELECT last_value FROM outbox_id_seq"
    queued = await gate.services.database.value(last_job)
    await queue_reminders(gate.services)
    assert await gate.services.database.value(last_job) == queued
    assert await gate.services.requests.load(request["id"]) == before
    assert (await gate.decide(request, who="second")).expect(200)["status"] == "approved"


async def test_a_stage_cut_shorter_than_its_lead_gets_no_reminder(database_url, sayso_home, chat):
    async with idle_services(
        database_url, sayso_home, REQUESTERS + reviewer_tables(chat) + GROUPED + chat.config("")
    ) as services:
        contents = Contents(action=Action("deploy", {}))
        await services.submissions.submit(Asked(caller=AGENT, contents=contents, expires_in=300))
        await queue_reminders(services)
        assert {row["kind"] for row in await services.database.fetch("SELECT kind FROM outbox")} == {"card"}


SLACK = '[reviewers.third]\nslack = "U3"\n[slack]\nbot_token = "xoxb-1"\napp_token = "xapp-1"\n'
ROTA = '[groups.rota]\nslack = "S1"\n[routes.default]\nstages = [{ reviewers = ["first"], groups = ["rota"] }]\n'


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        ('[groups.a]\nreviewers = ["ghost"]', r"groups.a.reviewers: there is no \[reviewers.ghost\]"),
        ("[groups.a]", "groups.a: give either"),
        ('[groups.a]\nslack = "S1"', r"there is no \[slack\]"),
        (SLACK + '[groups.a]\nslack = "@oncall"', "not its handle"),
        (SLACK + ROTA + "quorum = 3", "3 cannot be reached by 2"),
        ('[routes.a]\nstages = [{ groups = ["ghosts"] }]', r"there is no \[groups.ghosts\]"),
        ('[routes.a]\nstages = [{ reviewers = ["first"], remind_before = "8h" }]', "shorter than"),
        ('[roster]\naway = ["first"]', "roster: unknown key"),
    ],
)
def test_mistakes_are_named(tmp_path, tables, message):
    (tmp_path / "sayso.toml").write_text(PEOPLE + tables)
    with pytest.raises(ConfigError, match=message):
        read_config(tmp_path / "sayso.toml")


def test_a_quorum_may_count_on_whoever_could_join_a_rota(tmp_path):
    (tmp_path / "sayso.toml").write_text(PEOPLE + SLACK + ROTA + "quorum = 2")
    assert read_config(tmp_path / "sayso.toml").route("default").reviewers(0) == ["first"]
