"""The database goes away during an answer. The reviewer is told the truth, and nothing is decided twice."""

import pytest

from sayso_bot.demo.drill.proxy import PostgresProxy
from tests.replicas.support import until_ready
from tests.support.chats import CHATS, stage, user_of
from tests.support.inbox import Visitor
from tests.support.waiting import until_delivered

pytestmark = pytest.mark.usefixtures("unpaced")

ANSWERS = ("voted", "approved", "rejected", "edited")


@pytest.fixture
async def proxy(databases):
    url = databases.create()
    async with PostgresProxy(url) as proxy:
        yield proxy
    databases.drop(url)


@pytest.fixture
def database_url(proxy):
    return proxy.url


async def answers_to(gate, request):
    return [(event["kind"], event["reviewer"]) for event in await gate.events(request) if event["kind"] in ANSWERS]


async def assert_counted_once(gate, request):
    assert await answers_to(gate, request) == [("approved", "first")]
    count = "SELECT count(*) FROM decisions WHERE request_id = $1"
    assert await gate.services.database.value(count, request["id"]) == 1


@pytest.mark.parametrize("transport", [name for name in CHATS if name.startswith("slack")])
async def test_slack_asks_for_another_tap_which_counts_once(seat, gate_with, proxy):
    gate = await gate_with(agent=[stage("first")])
    request = await gate.ask()
    card = await seat.card(request)
    approve = card.button("Approve")
    await until_delivered(gate)

    proxy.refuse()
    assert "may not have counted. Please try again" in await seat.press(card, "first", approve)
    proxy.resume()
    await until_ready(gate)
    assert await answers_to(gate, request) == []

    proxy.lose_next_commit_reply()
    assert "may not have counted" in await seat.press(card, "first", approve)
    assert "Approved by first" in await seat.closed(card)  # it did count, and the card says so unasked
    assert "Approved" in await seat.press(card, "first", approve)
    await assert_counted_once(gate, request)


@pytest.mark.parametrize("transport", [name for name in CHATS if name.startswith("telegram")])
async def test_telegram_says_that_it_keeps_the_tap_and_counts_it_once(seat, gate_with, proxy):
    gate = await gate_with(agent=[stage("first")])
    for fault in (proxy.refuse, proxy.lose_next_commit_reply):
        request = await gate.ask()
        card = await seat.card(request)
        await until_delivered(gate)
        fault()
        assert "will try again by itself" in await seat.press(card, "first", card.button("Approve"))
        proxy.resume()
        assert "Approved by first" in await seat.closed(card)
        await assert_counted_once(gate, request)


@pytest.mark.parametrize("transport", ["telegram-polling"])
async def test_an_edit_that_telegram_sends_again_makes_one_revision(chat, seat, gate_with, proxy):
    gate = await gate_with(tables='[tools.refund]\neditable = { amount = "new <= old" }\n', agent=[stage("first")])
    request, user = await gate.ask("refund", {"amount": 300}), user_of(chat, "first")
    card = await seat.card(request)
    await until_delivered(gate)

    lost = proxy.lose_next_commit_reply()
    await chat.reply(card, user, "edit amount=240")
    await lost.wait()
    await seat.revision(request, 2)
    assert "an edit by first has replaced it" in (await chat.until(lambda: chat.told(user)))[0]
    assert await answers_to(gate, request) == [("edited", "first")]


@pytest.mark.parametrize("transport", ["inbox"])
async def test_the_inbox_keeps_the_sign_in_and_a_form_sent_again_counts_once(gate_with, proxy):
    gate = await gate_with(agent=[stage("first")])
    request, visitor = await gate.ask(), await Visitor.signed_in(gate)
    page = await visitor.open(request)

    async def approve():
        return await visitor.press(page, "Approve", {"comment": "Checked with the shop"})

    proxy.refuse()
    refused = await approve()
    assert (refused.status, "may not have counted" in refused.text) == (503, True)
    assert refused.button("Back to the request")["comment"] == "Checked with the shop"
    proxy.resume()
    await until_ready(gate)
    assert await answers_to(gate, request) == []

    proxy.lose_next_commit_reply()
    unsure = await approve()
    assert (unsure.status, "may not have counted" in unsure.text) == (503, True)
    assert "Approved" in (await approve()).notices[0]
    assert (await gate.get(request))["comment"] == "Checked with the shop"
    await assert_counted_once(gate, request)
