"""Telegram's token, webhook, groups and people."""

import socket
from contextlib import suppress

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram
from sayso_bot.demo.standins.telegram.rules import ApiError
from sayso_bot.demo.standins.telegram.updates import Webhook
from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.waiting import eventually


@pytest.fixture
async def telegram():
    async with StandInTelegram() as chat:
        yield chat


async def test_a_running_gates_poll_is_left_alone_and_nobody_gets_a_message(doctor, telegram, open_gate):
    gate = await open_gate(config := reviewer_tables(telegram), chats=[telegram])
    await telegram.until(lambda: telegram.updates.polled)
    poll = telegram.updates._poll
    report = await doctor.beside(gate, config, chats=[telegram])
    assert all(report.shows("ok", name) for name in ("telegram.token", "telegram webhook", "reviewers.first.telegram"))
    assert (report.failures, telegram.messages, poll.done()) == ([], [], False)


async def test_a_wrong_token_fails_and_is_not_shown(doctor, telegram):
    report = await doctor(telegram.config("").replace(telegram.token, "1:mistaken"))
    assert report.shows("failed", "telegram.token", "@BotFather")
    assert "mistaken" not in str(report)


async def test_a_silent_platform_fails_and_the_other_is_still_checked(doctor, monkeypatch):
    monkeypatch.setattr("sayso_bot.channels.telegram.checkup.CALL_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        table = f'[telegram]\ntoken = "1:a"\napi_url = "http://127.0.0.1:{silent.getsockname()[1]}"'
        async with StandInSlack() as slack:
            report = await doctor(table, chats=[slack])
    assert report.shows("failed", "telegram.token", "no answer")
    assert report.shows("ok", "slack.bot_token")


async def test_each_reason_why_a_person_cannot_be_reached_has_its_mend(doctor, telegram):
    telegram.block_bot(telegram.users[0])
    telegram.refuse(telegram.users[1], "user is deactivated")
    telegram.refuse(telegram.users[2], "bot can't initiate conversation with a user")
    report = await doctor(reviewer_tables(telegram) + "[reviewers.typo]\ntelegram = 404", chats=[telegram])
    assert report.shows("failed", "reviewers.first.telegram", "unblock")
    assert report.shows("failed", "reviewers.second.telegram", "deleted")
    assert report.shows("failed", "reviewers.third.telegram", "https://t.me/sayso_bot and press Start")
    assert report.shows("failed", "reviewers.typo.telegram", "check the id")


async def test_someone_who_answers_only_in_a_group_need_not_be_reachable(doctor, telegram):
    telegram.block_bot(telegram.users[0])
    route = f"[routes.default]\nstages = [{stage('first', notify=[f'telegram:{telegram.groups[0]}'])}]"
    report = await doctor(reviewer_tables(telegram) + route, chats=[telegram])
    assert report.shows("warning", "reviewers.first.telegram", "no stage sends them cards")
    assert not report.failures


async def test_groups_are_checked_for_the_bot_its_rights_and_their_topics(doctor, telegram):
    forum, kicked, muted, plain = telegram.groups[:4]
    topic, old = telegram.new_topic(forum), telegram.new_basic_group()
    new = await telegram.upgrade(old, announce=False)
    telegram.refuse(kicked, "bot was kicked from the supergroup chat")
    telegram.mute(muted)
    notify = [f"telegram:{chat}" for chat in (topic, kicked, muted, f"{plain}/5", old, "-404")]
    config = reviewer_tables(telegram) + requester_tables(agent=[stage("first", notify=notify)])
    report = await doctor(config, chats=[telegram])
    assert report.shows("ok", f"telegram:{topic}")
    assert report.shows("failed", f"telegram:{kicked}", "add @sayso_bot")
    assert report.shows("failed", f"telegram:{muted}", "may not write")
    assert report.shows("failed", f"telegram:{plain}/5", "no topics")
    assert report.shows("warning", f"telegram:{old}", f"telegram:{new}")
    assert report.shows("failed", "telegram:-404", "not found")


async def test_another_programs_webhook_is_named_by_its_host_and_left_in_place(doctor, telegram, gate):
    telegram.updates.set_webhook(theirs := Webhook(f"http://127.0.0.1:{doctor.closed_port}/{telegram.token}", ""))
    report = await doctor.beside(gate, chats=[telegram])
    assert report.shows("failed", "telegram webhook", "another webhook, at 127.0.0.1")
    assert telegram.token not in str(report)
    assert telegram.updates.webhook == theirs


async def test_a_webhook_is_checked_for_being_registered_and_answered(doctor):
    async with StandInTelegram("webhook") as telegram:
        assert (await doctor(chats=[telegram])).shows("warning", "telegram webhook", "none is registered")
        telegram.updates.set_webhook(Webhook(f"http://127.0.0.1:{doctor.closed_port}/telegram/updates", ""))
        assert (await doctor.again()).shows("ok", "telegram webhook")
        telegram.updates.add("message", {})
        await telegram.until(lambda: telegram.updates.last_error)
        assert (await doctor.again()).shows("warning", "telegram webhook", "has 1 update waiting")


async def test_another_program_that_polls_with_the_token_is_named(doctor, telegram, open_gate):
    config = reviewer_tables(telegram)
    gate = await open_gate(config, chats=[telegram])

    async def poll_and_examine():
        with suppress(ApiError):  # each poll ends the other
            await telegram.updates.poll(0, 100, 0.01)
        return await doctor.beside(gate, config, chats=[telegram])

    await eventually(poll_and_examine, lambda report: report.shows("warning", "telegram connection", "another program"))
