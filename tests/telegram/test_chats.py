"""Chats that move, refuse the bot or ask it to wait."""

import asyncio

import pytest

from sayso_bot.channels.telegram.outbound import TelegramChannel
from sayso_gate.features.cards.redrawing import Redrawing
from sayso_storage.chats import CardMessages


@pytest.mark.parametrize("announced", [True, False])
async def test_cards_follow_a_group_that_becomes_a_supergroup(telegram, telegram_gate, announced):
    group = telegram.new_basic_group()
    async with telegram_gate(group) as gate:
        supergroup = await telegram.upgrade(group, announce=announced)
        telegram.fail("post", "lost_reply", chat=supergroup)  # so the answer surely comes before the post is stored
        request = await gate.ask()
        card = await telegram.card(request["id"], chat=supergroup)
        await telegram.reply(card, "1001", "yes")

        assert (await gate.get(request))["status"] == "approved"
        await telegram.until(lambda: list(card.buttons) == ["Revoke"])


@pytest.mark.parametrize(
    ("address", "cause"), [("1001", "blocked"), ("77", "not found"), ("-1001000000001/9", "thread")]
)
async def test_a_chat_that_cannot_be_written_to_ends_the_wait_with_the_cause(telegram, telegram_gate, address, cause):
    telegram.block_bot("1001")
    async with telegram_gate(address) as gate:
        ended = await gate.answered(await gate.ask())

        assert (ended["status"], ended["reason"]) == ("expired", "undelivered")
        assert cause in str(await gate.events(ended))


async def test_a_long_action_is_sent_as_a_file_before_its_card(telegram, ask):
    topic = telegram.new_topic(telegram.groups[0])
    _, _, card = await ask(topic, args={"script": "echo hello; " * 500 + "rm -r /data"})

    [file] = telegram.files
    assert file.chat == topic
    assert b"rm -r /data" in file.content
    assert file.name in card.text
    assert card.button("Approve")
    assert card.live == []


async def test_an_open_card_is_posted_again_when_its_group_becomes_a_supergroup(telegram, ask):
    group = telegram.new_basic_group()
    gate, request, old = await ask(group)
    await telegram.reply(old, "1002", "by now the gate knows this card")
    card = await telegram.card(request["id"], chat=await telegram.upgrade(group))
    await telegram.reply(card, "1001", "yes")

    assert (await gate.get(request))["status"] == "approved"


async def test_a_card_follows_its_group_though_its_job_still_saw_the_old_message(telegram, ask, monkeypatch):
    group = telegram.new_basic_group()
    _, request, old = await ask(group)
    await telegram.reply(old, "1002", "by now the gate knows this card")
    seen, forgotten = asyncio.Event(), asyncio.Event()
    update, forget_chat = TelegramChannel.update, CardMessages.forget_chat

    async def update_once_forgotten(*args):
        seen.set()
        await forgotten.wait()
        await update(*args)

    async def forget_once_seen(*args):
        await seen.wait()
        await forget_chat(*args)
        forgotten.set()

    monkeypatch.setattr(TelegramChannel, "update", update_once_forgotten)
    monkeypatch.setattr(CardMessages, "forget_chat", forget_once_seen)

    assert (await telegram.card(request["id"], chat=await telegram.upgrade(group))).button("Approve")


async def test_a_refused_edit_leads_to_the_supergroup_though_it_does_not_name_it(telegram, ask):
    group = telegram.new_basic_group()
    gate, request, old = await ask(group)
    await telegram.reply(old, "1001", "hm")  # by now the gate knows this card
    supergroup = await telegram.upgrade(group, announce=False)
    services = gate.services
    await Redrawing(services.database, services.requests, services.outbox, "telegram").refresh_open_cards(
        "Still there?"
    )

    assert (await telegram.card(request["id"], chat=supergroup)).button("Approve")


async def test_an_upload_that_must_wait_is_sent_again_and_its_card_can_approve(telegram, ask):
    telegram.fail("upload", "rate_limited")
    _, _, card = await ask(args={"script": "echo hello; " * 500})

    assert card.button("Approve")
    assert len(telegram.files) == 1
