"""Start-up, long polling and the webhook."""

import logging
import traceback

import pytest

from sayso_bot.channels.telegram.gaps import TAP_AGAIN
from sayso_bot.demo.standins.telegram.updates import Webhook
from sayso_gate.engine.clock import Clock
from sayso_gate.rules.config import ConfigError
from sayso_storage.chats import ChannelMemory
from tests.support.postgres import connected
from tests.support.waiting import eventually, until_delivered

on_both_transports = pytest.mark.parametrize("transport", ["polling", "webhook"])


async def test_a_wrong_token_stops_the_start_and_is_shown_nowhere(telegram, telegram_gate, caplog):
    caplog.set_level(logging.DEBUG)
    table = telegram.config("").replace(telegram.token, "4242:mistyped-token")
    telegram.config = lambda url: table

    with pytest.raises(ConfigError, match=r"telegram\.token.*BotFather") as raised:
        async with telegram_gate():
            pass
    assert "mistyped" not in caplog.text + "".join(traceback.format_exception(raised.value))


async def test_a_webhook_that_telegram_refuses_stops_the_start(telegram, telegram_gate):
    table = telegram.config("") + 'webhook_url = "https://localhost/hook"'
    telegram.config = lambda url: table

    with pytest.raises(ConfigError, match=r"telegram\.webhook_url: .*ad webhook"):
        async with telegram_gate():
            pass


@on_both_transports
async def test_the_gate_starts_without_telegram_and_catches_up(telegram, telegram_gate):
    telegram.reachable = False
    async with telegram_gate() as gate:
        telegram.reachable = True
        request = await gate.ask()
        card = await telegram.card(request["id"])
        await telegram.tap(card, "1001", card.button("Approve"))
        assert (await gate.get(request))["status"] == "approved"


async def test_polling_removes_a_webhook_left_from_before(telegram, telegram_gate):
    telegram.updates.set_webhook(Webhook(f"{telegram.url}/gone", "secret"))
    async with telegram_gate():
        await telegram.until(lambda: telegram.updates.polled)
    assert telegram.updates.webhook is None


@on_both_transports
async def test_an_update_is_confirmed_only_after_its_commit(telegram, ask):
    gate, request, card = await ask()
    await until_delivered(gate)  # or the card's own write could be the one that is blocked
    blocked = "SELECT pid FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
    async with connected(gate.database_url) as connection, connection.transaction():
        await connection.execute("SELECT FROM requests FOR UPDATE")
        update_id, tap = telegram.leave_tap(card, "1001", card.button("Approve"))
        committer = await eventually(lambda: connection.fetchval(blocked))
        assert not tap.answered
        await connection.execute("SELECT pg_terminate_backend($1)", committer)
        await telegram.until(lambda: telegram.told("1001"))
        assert "try again" in telegram.told("1001")[0]
        assert update_id in telegram.updates.waiting()

    assert (await gate.answered(request))["status"] == "approved"


async def test_a_hanging_answer_or_an_unreadable_update_holds_up_nothing(telegram, ask):
    gate, request, card = await ask()
    telegram.answers_flow.clear()
    telegram.leave_tap(card, "1002", card.button("Approve"))
    telegram.updates.add("message", {"message_id": 1, "of_a_later_api": True})
    telegram.leave_tap(card, "1001", card.button("Approve"))

    assert (await gate.answered(request))["status"] == "approved"
    await telegram.until(lambda: list(card.buttons) == ["Revoke"])
    assert telegram.told("1002") == []
    telegram.answers_flow.set()


async def test_one_replica_polls_and_another_takes_over(telegram, telegram_gate, caplog):
    first = telegram_gate()
    await first.__aenter__()
    await telegram.until(lambda: telegram.updates.polled)
    async with telegram_gate() as second:
        request = await second.ask()
        card = await telegram.card(request["id"])
        await first.__aexit__(None, None, None)
        await telegram.reply(card, "1001", "yes")
        assert (await second.get(request))["status"] == "approved"
    assert "Conflict" not in caplog.text


@on_both_transports
async def test_after_a_long_gap_open_cards_say_to_tap_again(telegram, telegram_gate):
    async with telegram_gate() as gate:
        request = await gate.ask()
        card = await telegram.card(request["id"])
        await telegram.reply(card, "1002", "the gate knows this card, and has listened")
        assert await ChannelMemory(gate.services.database, "telegram").get("listened_at")
    telegram.leave_tap(card, "1001", card.button("Approve"))
    telegram.skip(151)
    later = Clock()
    later.advance(151)

    async with telegram_gate(clock=later) as gate:
        await telegram.until(lambda: TAP_AGAIN in card.text)
        assert (await gate.get(request))["status"] == "pending"
        await telegram.tap(card, "1001", card.button("Approve"))
        assert (await gate.get(request))["status"] == "approved"


@pytest.mark.parametrize("transport", ["webhook"])
async def test_the_webhook_takes_only_json_with_the_secret_token(telegram, ask):
    gate, request, card = await ask()
    webhook, header = telegram.updates.webhook, "X-Telegram-Bot-Api-Secret-Token"
    telegram.updates.set_webhook(None)
    update_id, _ = telegram.leave_tap(card, "1001", card.button("Approve"))
    update = telegram.updates.waiting()[update_id]

    async def post(headers, **body):
        async with gate.session.post(webhook.url, headers=headers, **body) as response:
            return response.status

    for headers in ({}, {header: ""}, {header: "wrong"}, {header: "é"}):
        assert await post(headers, json=update) == 401
    assert await post({header: webhook.secret}, data=b"\xff{") == 400
    assert (await gate.get(request))["status"] == "pending"
    assert [await post({header: webhook.secret}, json=update) for _ in range(2)] == [200, 200]
    assert (await gate.get(request))["decided_by"] == ["first"]
