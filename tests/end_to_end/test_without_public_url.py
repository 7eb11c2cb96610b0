"""The main job on Slack's Socket Mode and Telegram's long polling. The tests share a gate, each with a requester."""

import asyncio
from collections import Counter

import pytest
import pytest_asyncio

from tests.support.chats import stage, user_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


def routes(slack, telegram):
    return {
        "slack": [stage("first", notify=[slack.shared()])],
        "telegram": [stage("first", notify=[telegram.shared()])],
        "reply": [stage("first", notify=[telegram.direct("first")])],
        "rejected": [stage("first", notify=[slack.direct("first")])],
        "escalated": [
            stage("second", notify=[slack.direct("second")]),
            stage("third", notify=[telegram.direct("third")]),
        ],
        "ignored": [
            stage("third", notify=[slack.direct("third")]),
            stage("second", notify=[telegram.direct("second")]),
        ],
        "brief": [stage("third", timeout="1s"), stage("second", timeout="1s")],
        "claims": [stage("first", notify=[slack.direct("stranger")])],
        "race": [stage("first", "second", notify=[slack.shared(), telegram.shared()])],
    }


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sayso(deploy, new_database):
    async with deploy(routes, new_database()) as deployment:
        yield deployment


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_a_tap_resumes_the_command_once(sayso, platform):
    seat, job = getattr(sayso, platform), await sayso.run(platform, "--key", "nightly")
    card = await seat.chat.card(job.name)
    approve = card.button("Approve")
    assert job.runs == 0

    await asyncio.gather(seat.press(card, "first", approve), seat.press(card, "first", approve))

    assert await job.ending() == (0, 1)
    await seat.chat.until(lambda: "succeeded" in card.text)
    assert await (await sayso.run(platform, "--key", "nightly")).ending() == (0, 1)


async def test_a_reply_of_yes_resumes_the_command_once(sayso):
    telegram, job = sayso.telegram.chat, await sayso.run("reply")
    await telegram.reply(await telegram.card(job.name), user_of(telegram, "first"), "yes")
    assert await job.ending() == (0, 1)


async def test_a_rejection_exits_77_and_runs_nothing(sayso):
    job = await sayso.run("rejected")
    card = await sayso.slack.chat.card(job.name)
    await sayso.slack.press(card, "first", card.button("Reject"))
    assert await job.ending() == (77, 0)


async def test_silence_escalates_to_the_other_platform(sayso):
    job = await sayso.run("escalated")
    unanswered = await sayso.slack.chat.card(job.name)
    await sayso.end_stage("escalated")
    card = await sayso.telegram.chat.card(job.name)
    assert job.runs == 0

    await sayso.telegram.press(card, "third", card.button("Approve"))

    assert await job.ending() == (0, 1)
    assert "Approved by third" in await sayso.slack.closed(unanswered)


async def test_with_nobody_answering_the_request_expires_and_nothing_runs(sayso):
    job, cards = await sayso.run("ignored"), {}
    for seat in (sayso.slack, sayso.telegram):
        cards[seat] = await seat.chat.card(job.name)
        await sayso.end_stage("ignored")
    assert await job.ending() == (77, 0)
    request = await sayso.request_of("ignored")
    assert (request["status"], request["reason"]) == ("expired", "timeout")
    for seat, card in cards.items():
        assert "Expired" in await seat.closed(card)


async def test_the_gate_fires_its_timers_by_itself_in_real_time(sayso):
    assert await (await sayso.run("brief")).ending() == (77, 0)
    request = await sayso.request_of("brief")
    assert (request["status"], request["reason"]) == ("expired", "timeout")


async def test_of_fifty_racing_claims_one_wins(sayso):
    request = await sayso.api.ask(who="claims")
    card = await sayso.slack.card(request)
    await sayso.slack.press(card, "first", card.button("Approve"))

    replies = await asyncio.gather(*(sayso.api.claim(request) for _ in range(50)))

    assert Counter(reply.status for reply in replies) == {200: 1, 409: 49}


async def test_of_a_racing_approval_and_rejection_one_stands(sayso):
    job = await sayso.run("race")
    in_slack, in_telegram = await sayso.slack.chat.card(job.name), await sayso.telegram.chat.card(job.name)

    answers = await asyncio.gather(
        sayso.slack.press(in_slack, "first", in_slack.button("Approve")),
        sayso.telegram.press(in_telegram, "second", in_telegram.button("Reject")),
    )

    approval_stands, rejection_stands = "Approved by first" in answers[0], "Rejected by second" in answers[1]
    assert approval_stands != rejection_stands
    assert await job.ending() == ((0, 1) if approval_stands else (77, 0))
    assert (await sayso.request_of("race"))["decided_by"] == ["first" if approval_stands else "second"]
