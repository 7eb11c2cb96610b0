"""The commands that a reviewer types, which work alike on every platform."""

import re

import pytest

from sayso_bot.channels.commands.menu import MENU
from sayso_bot.channels.commands.reviewing import MOST_REPOSTED
from sayso_bot.server.settings import read_config
from sayso_gate.features.cards.pacer import Pacer
from sayso_gate.features.cards.reposting import MOST_COPIES
from sayso_gate.model.learning import EVERYONE
from tests.support.chats import CHATS, stage, user_of
from tests.support.harness import key_of

LIVELY = "<!channel> @everyone *a* https://evil.example"
LOOK = "[tools.look]\neffect = 'read'\nlearn_after = 1\n"

on_telegram = pytest.mark.parametrize("transport", ["telegram-polling"])


@pytest.fixture(autouse=True)
def unhurried(chat, monkeypatch):
    """Telegram takes one answer a second. Here it loses count, so that the gate need not wait for its turn."""

    async def turn(*_, **__):
        chat.forgive_rates()

    if chat.name == "telegram":
        monkeypatch.setattr(Pacer, "turn", turn)


@pytest.mark.parametrize("transport", CHATS)
async def test_reviewers_get_help_for_any_unknown_word_and_others_only_their_id(chat, say, gate_with):
    gate = await gate_with(agent=[stage("first")])
    helped = (await say("first", "  HeLp  me ")).text
    assert all(word in helped for word in MENU)
    assert (await say("first", "frobnicate")).text == helped

    refused = await say("stranger", "inbox")
    assert refused.text == f"You are not a reviewer. Your id here is {user_of(chat, 'stranger')}."
    assert [event["cause"] for event in await gate.events() if event["kind"] == "refused"] == ["not_reviewer"]


async def test_pending_brings_my_cards_to_my_direct_chat_where_they_decide(chat, seat, say, gate_with):
    gate = await gate_with(
        agent=[stage("first", "second", notify=[seat.shared()])], later=[stage("third"), stage("first")]
    )
    assert "Nothing is waiting" in (await say("first", "pending")).text
    mine, not_yet_mine = await gate.ask(action={"target": LIVELY}), await gate.ask(who="later")
    shared = await seat.card(mine, seat.shared())

    listed = await say("first", "PENDING ")
    assert mine["id"] in listed.text
    assert not_yet_mine["id"] not in listed.text
    assert LIVELY in listed.text
    assert listed.live == []

    direct = await seat.card(mine, seat.direct("first"))
    assert "Approved by first" in await seat.press(direct, "first", direct.button("Approve"))
    assert "Approved by first" in await seat.closed(shared)
    assert "Approved by first" in await seat.closed(direct)


@on_telegram
async def test_pending_posts_only_so_many_cards_and_none_that_i_have_answered(chat, say, gate_with):
    pair = f"[routes.default]\nquorum = 2\nstages = [{stage('first', 'second')}]\n"
    gate = await gate_with(tables=pair + f'[requesters.agent]\nkey = "{key_of("agent")}"\n')
    requests = [await gate.ask(args={"number": number}) for number in range(MOST_REPOSTED + 1)]
    assert f"more than {MOST_REPOSTED}" in (await say("first", "pending")).text

    (await gate.decide(requests[-1])).expect(200)
    listed = (await say("first", "pending")).text
    assert [request["id"] in listed for request in requests] == [True] * MOST_REPOSTED + [False]

    user = user_of(chat, "first")
    for _ in range(MOST_COPIES):
        await gate.services.reposting.repost([requests[0]["id"]], "first", chat.name, user)
    assert (
        sum(card.chat == user for card in (await gate.services.requests.load(requests[0]["id"])).cards) == MOST_COPIES
    )


async def test_history_shows_only_my_decisions_and_their_words_stay_text(seat, say, gate_with):
    gate = await gate_with(agent=[stage("first", "second")])
    request = await gate.ask()
    for name in ("first", "second"):  # a card posted after the decision has no buttons, and would pass for an answer
        await seat.card(request, seat.direct(name))
    (await gate.decide(request, "reject", comment=LIVELY + "😀" * 900)).expect(200)
    shown = await say("first", "history")
    assert f"reject · agent · deploy · service=web · {LIVELY}" in shown.text
    assert shown.live == []
    assert "No decision" in (await say("second", "history")).text


async def test_learned_pages_through_my_patterns_and_only_i_can_forget_one(seat, say, gate_with):
    gate = await gate_with(agent=[stage("first", "second")], tables=LOOK)
    places = [{"workspace": f"/data/{number}/{'😀' * 200}"} for number in range(9)]
    for place in places:
        await gate.approved(tool="look", action=place)
    if seat.chat.name == "telegram":  # each notice makes its clock jump, which would age a tap that awaits its answer
        await seat.chat.until(lambda: sum(bool(message.button("Keep asking")) for message in seat.chat.messages) == 9)
    assert "Nothing has been learned" in (await say("second", "learned")).text
    full = await say("first", "learned")
    assert len(full.buttons) == 8
    assert "learned 2" in full.text
    assert "Nothing changed" in (await say("first", "learned 3")).text

    last = await say("first", "learned   2")
    place = places[int(re.search(r"\(9\) unlocked · 1 yes, 0 no · look, for agent in /data/(\d)", last.text)[1])]
    assert "another reviewer" in await seat.press(last, "second", last.button("Forget (9)"))
    assert (await gate.ask("look", action=place))["decided_by"] == ["learned"]
    assert "look, on first's record" in (await say("first", "unasked")).text
    assert "Nothing has passed" in (await say("second", "unasked")).text
    assert "No pattern of yours matches" in (await say("first", "learned zebra")).text
    assert "Forgotten" in await seat.press(last, "first", last.button("Forget (9)"))
    assert (await gate.ask("look", action=place))["status"] == "pending"
    assert "no such pattern" in await seat.press(last, "first", last.button("Forget (9)"))


async def test_auto_turns_automatic_approval_off_and_on(say, gate_with):
    gate = await gate_with(agent=[stage("first")], tables=LOOK)
    await gate.approved(tool="look")
    assert "is off for you" in (await say("first", "auto OFF")).text
    assert "Nothing changed" in (await say("first", "auto maybe")).text
    assert "is off for you" in (await say("first", "auto")).text
    assert (await gate.ask("look"))["status"] == "pending"
    assert "is on" in (await say("first", "auto on")).text
    assert (await gate.ask("look"))["decided_by"] == ["learned"]

    await gate.services.controls.set_automatic(EVERYONE, on=False, by_operator=True)
    assert "off for everyone" in (await say("first", "auto on")).text


async def test_away_sends_requests_to_the_next_stage_until_i_am_back(say, gate_with):
    gate = await gate_with(agent=[stage("first"), stage("second")])
    assert "Nothing changed" in (await say("first", "away soon")).text
    for back in ("back", "away off"):
        assert "You are away until" in (await say("first", "away 2 Hours")).text
        assert "Nothing changed" in (await say("first", "back tomorrow")).text
        await gate.until(await gate.ask(), waiting_for=["first", "second"])
        assert "You are back" in (await say("first", back)).text
        assert (await gate.ask())["waiting_for"] == ["first"]


async def test_a_sign_in_link_asked_for_in_a_group_is_seen_by_nobody_else(chat, say, gate_with):
    await gate_with(agent=[stage("first")])
    answer = await say("first", "inbox", chat.groups[0])
    assert re.search(r"http://\S{30,}", answer.text)
    assert "a link preview" not in answer.live
    assert [message for message in chat.messages if message.chat != user_of(chat, "first")] == []


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_where_single_sign_on_is_required_only_the_inboxs_address_is_given(chat, say, gate_with):
    gate = await gate_with(agent=[stage("first")])
    sign_on = '[sign_on]\nissuer = "http://127.0.0.1:1"\nclient_id = "sayso"\nrequired = true'
    gate.config_path.write_text(f'public_url = "{gate.url}"\n{gate.config_path.read_text()}\n{sign_on}')
    await gate.services.epochs.put_in_force(read_config(gate.config_path))
    answer = (await say("first", "inbox")).text
    assert ("single sign-on" in answer, f"{gate.url}/inbox" in answer, "/sign-in/" in answer) == (True, True, False)


@pytest.mark.parametrize("transport", ["slack-socket"])
async def test_a_reviewers_id_from_another_workspace_commands_nothing(chat, say, gate_with):
    await gate_with(agent=[stage("first")])
    chat.move_out(user_of(chat, "first"))
    assert (await say("first", "inbox")).text.startswith("Only members of the Slack workspace")


@on_telegram
async def test_telegram_lists_the_commands_and_leaves_other_text_alone(chat, seat, say, gate_with):
    gate = await gate_with(agent=[stage("first")])
    assert list(await chat.until(lambda: chat.menu)) == list(MENU)
    group, user = chat.groups[0], user_of(chat, "first")
    for text in ("/help@other_bot", "/roll"):
        await chat.write(group, user, text)
    for text in ("history@Sayso_Bot", "sayso  history", "sayso@sayso_bot history"):
        assert "No decision" in (await say("first", text, group)).text
    assert len(chat.messages) == 3

    request = await gate.ask()
    await seat.replan(await seat.card(request), "first", "/tmp is the wrong place")
    assert (await gate.get(request))["comment"] == "/tmp is the wrong place"


@on_telegram
async def test_a_reviewer_whom_the_bot_cannot_reach_is_told_only_that_in_the_group(chat, say, gate_with):
    await gate_with(agent=[stage("first")])
    chat.block_bot(user_of(chat, "first"))
    answer = await say("first", "inbox", chat.groups[0])
    assert "press Start" in answer.text
    assert (chat.messages, answer.live) == ([answer], [])


@pytest.mark.parametrize("transport", CHATS)
async def test_halt_stops_a_requester_and_shows_in_status_until_its_resume(chat, seat, say, gate_with):
    gate = await gate_with(agent=[stage("first")])
    card = await seat.card(await gate.ask())
    assert "no requester has that name" in (await say("first", "halt agnet")).text
    assert "Halted: agent, by first: See INC-7" in (await say("first", "HALT Agent See INC-7")).text
    assert "Expired: the requester was halted" in await seat.closed(card)
    assert (await gate.ask())["reason"] == "halted"
    assert "Halted: agent" in (await say("first", "status")).text
    assert "Lifted the halt on agent" in (await say("first", "resume")).text
    assert (await gate.ask())["status"] == "pending"
