"""What reviewers say to the bot, and what they and the requester hear back."""

import pytest

from sayso_bot.demo.standins.slack import StandInSlack
from sayso_gate.features.erasure.scopes import Comments
from tests.support.chats import stage, user_of

pytestmark = pytest.mark.usefixtures("unpaced")

PAIR = """
[routes.pair]
quorum = 2
stages = [{ reviewers = ["first", "second"] }]
[[rules]]
name = "two people"
when = "true"
then = "ask"
route = "pair"
"""


@pytest.fixture(params=["slack-socket", "telegram-polling"])
def transport(request):
    return request.param


async def heard(chat, name, text):
    user = user_of(chat, name)
    return await chat.until(lambda: next((m for m in chat.messages if m.chat == user and text in m.text), None))


async def approve_saying(chat, card, name, reason):
    user = user_of(chat, name)
    if isinstance(chat, StandInSlack):
        assert await chat.submit(await chat.open_form(card, user, "Approve with a reason"), reason) == []
    else:
        await chat.reply(card, user, f"approve: {reason}")


async def test_both_reasons_reach_the_requester_and_a_failure_reaches_the_approvers(chat, gate_with, say):
    gate = await gate_with(agent=[stage("first", "second")], tables=PAIR)
    request = await gate.ask("execute", {"command": "make release"})
    for name, reason in (("first", "tests pass"), ("second", "notes read")):
        await approve_saying(chat, await chat.card(request["id"], chat=user_of(chat, name)), name, reason)
    approved = await gate.answered(request)
    assert approved["comment"] == "first: tests pass\nsecond: notes read"

    (await gate.claim(approved)).expect(200)
    (await gate.post(request, "outcome", {"ok": False, "note": "exit status 3"})).expect(200)
    for name in ("first", "second"):
        notice = await heard(chat, name, "you approved has failed")
        assert "make release" in notice.text
        assert "exit status 3" in notice.text
    await heard(chat, "first", "Failure: exit status 3")
    assert "make release · tests pass" in (await say("first", "history")).text

    left = Comments("first", {}).remains(await gate.services.requests.load(request["id"]), False)
    assert (left.comment, [vote.comment for vote in left.votes]) == ("notes read", [None, "notes read"])


async def test_a_direct_message_gets_help_and_decides_nothing(chat, gate_with, say):
    gate = await gate_with(agent=[stage("first")])
    request, user = await gate.ask(), user_of(chat, "first")
    await chat.card(request["id"])
    assert "public_url" in (await say("first", "inbox")).text
    await (chat.write(user, "yes") if isinstance(chat, StandInSlack) else chat.write(user, user, "yes"))
    assert "pending" in (await heard(chat, "first", "That decided nothing")).text
    assert (await gate.get(request))["status"] == "pending"
