"""Slack's tokens, scopes, channels and people."""

import pytest

from sayso_bot.channels.slack import socket_mode
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN
from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.waiting import eventually

SUBJECT = "slack connection"


@pytest.fixture
async def slack():
    async with StandInSlack() as chat:
        yield chat


def in_channels(slack, *channels):
    return reviewer_tables(slack) + requester_tables(agent=[stage("first", notify=[f"slack:{c}" for c in channels])])


async def test_an_app_made_from_the_manifest_passes_and_channels_stay_unchecked(doctor, slack):
    report = await doctor(in_channels(slack, slack.groups[0]), chats=[slack])
    for subject in ("slack.bot_token", "slack.app_token", "slack scopes", "reviewers.first.slack"):
        assert report.shows("ok", subject)
    assert report.shows("unchecked", f"slack:{slack.groups[0]}", "cannot check")
    assert (report.failures, slack.messages, slack.breaches) == ([], [], [])


@pytest.mark.parametrize(
    ("token", "wrong", "fine"),
    [(BOT_TOKEN, "slack.bot_token", "slack.app_token"), (APP_TOKEN, "slack.app_token", "slack.bot_token")],
)
async def test_a_wrong_token_fails_alone_and_is_not_shown(doctor, slack, token, wrong, fine):
    report = await doctor(slack.config("").replace(token, "xoxb-mistaken"))
    assert report.shows("failed", wrong, "invalid_auth")
    assert report.shows("ok", fine)
    assert "mistaken" not in str(report)


async def test_missing_scopes_are_named_and_fail_if_no_card_can_be_posted(doctor, slack):
    slack.workspace.scopes -= {"files:write"}
    assert (await doctor(chats=[slack])).shows("warning", "slack scopes", "lacks files:write")
    slack.workspace.scopes -= {"chat:write"}
    assert (await doctor.again()).shows("failed", "slack scopes", "chat:write")


async def test_channels_are_checked_if_the_app_may_read_them(doctor, slack):
    joined, left, archived = slack.groups[:3]
    slack.workspace.scopes |= {"channels:read"}
    slack.workspace.without_bot.add(left)
    slack.workspace.archived.add(archived)
    report = await doctor(in_channels(slack, joined, left, archived, "C404"), chats=[slack])
    assert report.shows("ok", f"slack:{joined}")
    assert report.shows("failed", f"slack:{left}", "/invite")
    assert report.shows("failed", f"slack:{archived}", "archived")
    assert report.shows("failed", "slack:C404", "channel_not_found")


async def test_deactivated_foreign_and_unknown_people_fail(doctor, slack):
    slack.workspace.deactivated.add(slack.users[0])
    slack.move_out(slack.users[1])
    report = await doctor(reviewer_tables(slack) + '[reviewers.typo]\nslack = "U404"', chats=[slack])
    assert report.shows("failed", "reviewers.first.slack", "deactivated")
    assert report.shows("failed", "reviewers.second.slack", "another workspace")
    assert report.shows("ok", "reviewers.third.slack")
    assert report.shows("failed", "reviewers.typo.slack", "user_not_found")


async def test_user_groups_must_exist_and_should_have_members(doctor, slack):
    slack.workspace.scopes |= {"usergroups:read"}
    slack.workspace.user_groups |= {"S0FULL": [slack.users[0]], "S0EMPTY": []}
    groups = "".join(f'[groups.{name}]\nslack = "S0{name.upper()}"\n' for name in ("full", "empty", "gone"))
    report = await doctor(reviewer_tables(slack) + groups, chats=[slack])
    assert report.shows("ok", "groups.full")
    assert report.shows("warning", "groups.empty")
    assert report.shows("failed", "groups.gone", "no_such_subteam")


async def test_a_refused_card_shows_what_no_probe_can_until_one_arrives(doctor, slack, open_gate):
    channel = slack.groups[0]
    gate = await open_gate(config := in_channels(slack, channel), chats=[slack])
    slack.fail("post", "refused")
    await gate.answered(await gate.ask())
    assert (await doctor.beside(gate, config, chats=[slack])).shows("failed", f"slack:{channel}", "not_in_channel")
    await slack.card((await gate.ask())["id"])
    assert not (await doctor.again()).failures


async def test_an_outage_fails_and_a_signing_secret_stays_unchecked(doctor):
    async with StandInSlack("http") as slack:
        slack.api.down = True
        report = await doctor(chats=[slack])
    assert report.shows("failed", "slack.bot_token", "503")
    assert report.shows("unchecked", "slack.signing_secret")


async def test_sockets_that_slack_turns_away_or_shares_with_a_stranger_are_reported(
    doctor, slack, open_gate, monkeypatch, caplog
):
    monkeypatch.setattr(socket_mode, "_FIRST_PAUSE_IF_REFUSED", 0.01)
    config = in_channels(slack, slack.groups[0])
    gate = await open_gate(config, chats=[slack])
    await open_gate(config, chats=[slack])
    await slack.until(lambda: len(slack.sockets.open) == 2)

    async def reported(level, words):
        await eventually(lambda: words in caplog.text)
        await eventually(lambda: doctor.beside(gate, config, chats=[slack]), lambda r: r.shows(level, SUBJECT, words))

    await slack.sockets.switch_off()
    await reported("failed", "link_disabled")
    assert "another program may" not in caplog.text  # the second socket was a replica's
    slack.sockets.enabled, slack.sockets.of_others = True, 10
    await reported("failed", "too_many_websockets")
    slack.sockets.of_others = 3
    await reported("warning", "another program may be taking taps")
