"""The main job on Slack's signed HTTP and Telegram's webhook, and the answers that must decide nothing."""

import pytest
import pytest_asyncio

from sayso_bot.demo.standins.slack.delivery import NotAcknowledged, deliver_signed
from tests.support.chats import stage, user_of

pytestmark = pytest.mark.asyncio(loop_scope="module")


def routes(slack, telegram):
    return {
        "slack": [stage("first", notify=[slack.shared()])],
        "slack-decoy": [stage("first", notify=[slack.direct("first")])],
        "telegram": [stage("first", notify=[telegram.shared()])],
        "telegram-decoy": [stage("first", notify=[telegram.direct("first")])],
        "unsigned": [stage("second", notify=[slack.direct("second")])],
        "late": [stage("third", notify=[slack.direct("third")])],
    }


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def sayso(deploy, new_database):
    async with deploy(routes, new_database(), ("slack-http", "telegram-webhook")) as deployment:
        yield deployment


@pytest.mark.parametrize("platform", ["slack", "telegram"])
async def test_only_the_reviewers_tap_on_the_real_button_resumes_the_command(sayso, platform):
    seat, job = getattr(sayso, platform), await sayso.run(platform)
    decoy = await sayso.api.ask(who=f"{platform}-decoy")
    card, decoy_card = await seat.chat.card(job.name), await seat.card(decoy)
    request, approve = await sayso.request_of(platform), card.button("Approve")

    assert "not a reviewer" in await seat.press(card, "stranger", approve)
    assert "not a reviewer" in await seat.press(card, "second", approve)
    assert "not valid" in await seat.press(card, "first", approve[:20] + decoy_card.button("Approve")[20:])
    assert "another card" in await seat.press(decoy_card, "first", approve)
    (await sayso.api.decide(request, who=platform)).expect(403)
    assert [(await sayso.api.get(asked))["status"] for asked in (request, decoy)] == ["pending", "pending"]
    assert job.runs == 0

    await seat.press(card, "first", approve)
    assert await job.ending() == (0, 1)


@pytest.mark.parametrize("signature", [{"secret": "not-the-signing-secret"}, {"age": 3600}], ids=["wrong", "old"])
async def test_a_tap_with_a_bad_slack_signature_decides_nothing(sayso, signature):
    slack, request = sayso.slack.chat, await sayso.api.ask(who="unsigned")
    card = await sayso.slack.card(request)
    tap = slack.tap_payload(card, user_of(slack, "second"), card.button("Approve"))

    with pytest.raises(NotAcknowledged, match="401"):
        await deliver_signed(slack.events_url, tap, **signature)

    assert (await sayso.api.get(request))["status"] == "pending"


async def test_a_late_tap_runs_nothing(sayso):
    job = await sayso.run("late", "--key", "nightly")
    card = await sayso.slack.chat.card(job.name)
    approve = card.button("Approve")
    await sayso.end_stage("late")
    assert await job.ending() == (77, 0)

    assert "Expired" in await sayso.slack.press(card, "third", approve)

    assert await (await sayso.run("late", "--key", "nightly")).ending() == (77, 0)
