"""Text replies to a card, through a running gate."""

import pytest


async def status(gate, request):
    return (await gate.get(request))["status"]


@pytest.mark.parametrize("transport", ["polling", "webhook"])
async def test_yes_approves_and_is_answered(telegram, ask):
    gate, request, card = await ask()
    sent = await telegram.reply(card, "1001", "Yes!")

    assert (await gate.get(request))["decided_by"] == ["first"]  # committed before the update was confirmed
    assert "Approved by first" in await telegram.answer_to(sent)
    await telegram.until(lambda: list(card.buttons) == ["Revoke"])


async def test_a_reason_can_follow_a_one_tap_rejection(telegram, ask):
    gate, request, card = await ask()
    await telegram.tap(card, "1001", card.button("Reject"))
    await telegram.until(lambda: not card.buttons)
    await telegram.reply(card, "1001", "reject Not on a Friday")
    await telegram.reply(card, "1001", "yes")

    rejected = await gate.get(request)
    assert (rejected["status"], rejected["comment"]) == ("rejected", "Not on a Friday")


async def test_in_a_topic_only_a_reviewers_own_plain_reply_to_the_card_decides(telegram, ask):
    topic = telegram.new_topic(telegram.groups[0])
    gate, request, card = await ask(topic)
    assert card.chat == topic

    chatter = await telegram.reply(card, "1002", "looks odd")
    await telegram.write(topic, "1001", "yes")
    await telegram.reply(telegram.imitate(card, "Order lunch?"), "1001", "yes")
    unclear = await telegram.reply(card, "1001", "yes, but skip the second folder")
    await telegram.edit(unclear, "yes")
    await telegram.reply(card, "1002", "yes")
    await telegram.reply(card, "1001", "yes", anonymously=True)

    assert await status(gate, request) == "pending"
    assert "decided nothing" in await telegram.answer_to(unclear)
    assert telegram.messages[-1].chat == topic
    assert telegram.answers_to(chatter) == []
    assert {"not_reviewer", "anonymous"} <= {event.get("cause") for event in await gate.events(request)}
    await telegram.reply(card, "1001", "👍")
    assert await status(gate, request) == "approved"


async def test_a_reply_cannot_approve_a_card_whose_file_was_refused(telegram, ask):
    telegram.fail("upload", "refused")
    gate, request, card = await ask(args={"script": "echo hello; " * 500})
    assert list(card.buttons) == ["Reject", "Replan"]

    await telegram.reply(card, "1001", "yes")
    assert await status(gate, request) != "approved"
    assert "no_such_button" in {event.get("cause") for event in await gate.events(request)}


async def test_a_reply_decides_on_a_card_whose_posting_was_never_confirmed(telegram, ask):
    telegram.fail("post", "lost_reply")
    gate, request, card = await ask()
    await telegram.reply(card, "1001", "ok")

    assert await status(gate, request) == "approved"
    await telegram.until(lambda: list(card.buttons) == ["Revoke"])


async def test_start_tells_the_ids_that_the_configuration_needs(telegram, telegram_gate):
    topic = telegram.new_topic(telegram.groups[0])
    async with telegram_gate():
        for_another_bot = await telegram.write(topic, "1002", "/start@other_bot")
        in_topic = await telegram.write(topic, "1002", "/start@Sayso_Bot")
        in_private = await telegram.write("1002", "1002", "/start")

        assert f"telegram:{topic}" in await telegram.answer_to(in_topic)
        assert await telegram.answer_to(in_private) == "Your Telegram id is 1002."
        assert telegram.answers_to(for_another_bot) == []


async def test_an_unexpected_error_is_answered_and_its_stack_logged(telegram, ask, monkeypatch, caplog):
    gate, request, card = await ask()
    monkeypatch.setattr(gate.services.decisions, "decide", lambda *_: 1 / 0)

    assert "may not have counted" in await telegram.answer_to_tap(card, "1001", card.button("Approve"))
    assert "may not have counted" in await telegram.answer_to(await telegram.reply(card, "1001", "yes"))
    assert [record.exc_info[0] for record in caplog.records if record.exc_info] == [ZeroDivisionError] * 2
    assert await status(gate, request) == "pending"
