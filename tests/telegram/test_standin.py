"""The stand-in is as strict as Telegram, or the other tests would prove little."""

import asyncio

import pytest
from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, error

from sayso_bot.demo.standins.telegram.rules import Breach, RateLimits


@pytest.fixture
async def bot(telegram):
    async with Bot(telegram.token, base_url=f"{telegram.url}/bot") as bot:
        yield bot


async def test_it_alters_text_finds_what_is_live_and_records_broken_limits(telegram, bot):
    await bot.send_message(1001, " a\tb\r\u202e @all example.com ")
    assert (telegram.messages[0].text, telegram.messages[0].live) == ("a b @all example.com", ["@all", "example.com"])

    with pytest.raises(error.BadRequest, match="too long"):
        await bot.send_message(1001, "x" * 4097)
    keys = InlineKeyboardMarkup.from_button(InlineKeyboardButton("Go", callback_data="é" * 33))
    with pytest.raises(error.BadRequest, match="data_invalid"):
        await bot.send_message(1001, "x", reply_markup=keys)
    with pytest.raises(error.BadRequest, match="not modified"):
        await bot.edit_message_text("a b @all example.com", 1001, 1)
    assert len(telegram.breaches) == 2
    telegram.breaches.clear()


async def test_a_new_poll_ends_the_older_and_updates_repeat_until_confirmed(telegram, bot):
    await bot.send_message(1001, "card")
    older = asyncio.create_task(telegram.updates.poll(0, 100, 30))
    await telegram.until(lambda: telegram.updates.polled)
    newer = asyncio.create_task(bot.get_updates(timeout=30))
    with pytest.raises(Exception, match="terminated by other getUpdates"):
        await older

    telegram.leave_tap(telegram.messages[0], "1001", "value")
    [update] = await newer
    assert await bot.get_updates() == (update,)
    assert await bot.get_updates(offset=update.update_id + 1) == ()


@pytest.mark.parametrize(
    ("chats", "seconds_apart"), [([1] * 5, 0), ([-1] * 21, 2), (range(1, 32), 0)], ids=["chat", "group", "overall"]
)
def test_the_first_call_past_a_rate_limit_is_refused(chats, seconds_apart):
    times = (number * seconds_apart for number in range(100))
    limits = RateLimits(lambda: next(times))
    *allowed, excess = chats
    for chat in allowed:
        limits.spend(chat)
    with pytest.raises(Breach, match="retry after"):
        limits.spend(excess)
