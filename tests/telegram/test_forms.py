"""Edits and feedback by reply, by prompt and by the offer that follows an unclear reply."""

import pytest

from sayso_bot.channels.telegram.replies import Reply, parse_prompted, parse_reply
from sayso_gate.model.request import Verb
from tests.support.chats import requester_tables, reviewer_tables, stage
from tests.support.harness import running_gate

REFUND = {"order": "A1", "amount": 100, "note": "late"}


@pytest.fixture
def start(telegram, database_url, sayso_home):
    config = requester_tables(agent=[stage("first", "second", notify=["telegram:1001"])]) + reviewer_tables(telegram)
    config += '[tools.refund]\neditable = { amount = "new <= old", note = "true" }\n'
    return lambda: running_gate(database_url, sayso_home, config, chats=[telegram])


async def causes(gate, request):
    return [event["cause"] for event in await gate.events(request) if event["kind"] == "refused"]


@pytest.mark.parametrize(
    ("text", "edits"),
    [
        ("edit amount=60", {"amount": "60"}),
        (" Edit: amount = 60, note=two words\r\n", {"amount": "60", "note": "two words"}),
        ("edit note=“a b=c”\nurl=https://x/?a=b", {"note": "a b=c", "url": "https://x/?a=b"}),
        ('edit note="" tags=["a", "b"]', {"note": "", "tags": '["a", "b"]'}),
    ],
)
def test_an_edit_is_read_as_people_type_it(text, edits):
    assert parse_reply(text) == parse_prompted(Verb.EDIT, text) == Reply(Verb.EDIT, edits=edits)


@pytest.mark.parametrize("text", ["edit the amount", "edit a=1 a=2", "edited a=1", "replanning", "amount=60"])
def test_what_only_resembles_a_command_decides_nothing(text):
    assert parse_reply(text) is None


async def test_replies_edit_and_replan_and_a_yes_to_the_old_card_approves_nothing(telegram, start):
    async with start() as gate:
        request = await gate.ask("refund", REFUND)
        old = await telegram.card(request["id"])
        await telegram.reply(old, "1001", "edit Amount=60 note=very late")
        new = await telegram.card("revision 2")
        await telegram.reply(old, "1001", "yes")
        for text in ("edit order=B2", "edit amount=lots", "edit note=a⟨tab⟩b"):
            await telegram.reply(new, "1001", text)

        assert await causes(gate, request) == ["wrong_digest", "not_editable", "wrong_type", "masked_value"]
        assert (await gate.get(request))["action"]["args"] == {"order": "A1", "amount": 60, "note": "very late"}
        await telegram.reply(new, "1001", "Replan Use a voucher")
        assert (await gate.get(request))["comment"] == "Use a voucher"


async def test_a_prompt_outlives_a_restart_and_serves_one_reviewer_and_one_revision(telegram, start):
    async with start() as gate:
        request = await gate.ask("refund", REFUND)
        card = await telegram.card(request["id"])
        prompt = await telegram.prompt_after(card, "1001", card.button("Edit"))
        assert "amount: At most " in prompt.text
    async with start() as gate:
        await telegram.reply(prompt, "1002", "amount=1")
        await telegram.reply(prompt, "1001", "amount=60")
        await telegram.reply(prompt, "1001", "amount=2")

        assert await causes(gate, request) == ["not_yours", "wrong_digest"]
        assert (await gate.get(request))["action"]["args"]["amount"] == 60


async def test_an_unclear_reply_can_be_sent_as_feedback_by_its_author_as_first_written(telegram, start):
    words = "yes, but skip the second folder"
    async with start() as gate:
        request = await gate.ask()
        unclear = await telegram.reply(await telegram.card(request["id"]), "1001", words)
        offer = await telegram.card("decided nothing")
        await telegram.edit(unclear, "something else")
        await telegram.reply(offer, "1001", "yes")
        await telegram.tap(offer, "1002", offer.button("Replan"))
        assert await causes(gate, request) == ["not_yours"]

        await telegram.tap(offer, "1001", offer.button("Replan"))
        answered = await gate.get(request)
        assert (answered["status"], answered["comment"]) == ("replan", words)
