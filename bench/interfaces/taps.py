"""From a tap in a stand-in chat until the waiting requester hears of the commit, on each transport."""

import asyncio
import time

import click

from bench.interfaces.setting import Setting, median_of, prose
from bench.interfaces.table import Cost, Table
from sayso import AsyncGate
from sayso_bot.demo.drill.process import GateProcess
from sayso_bot.demo.standins.chat import StandInChat
from sayso_bot.demo.standins.slack import StandInSlack
from sayso_bot.demo.standins.telegram import StandInTelegram

_USERS = 4  # each is asked in a chat of their own, as a chat takes one message a second


async def measure(setting: Setting, table: Table) -> None:
    pairs: tuple[dict[str, StandInChat], ...] = (
        {"Slack, Socket Mode": StandInSlack("socket"), "Telegram, polling": StandInTelegram("polling")},
        {"Slack, HTTP": StandInSlack("http"), "Telegram, webhook": StandInTelegram("webhook")},
    )
    for number, pair in enumerate(pairs):
        gate = GateProcess("", setting.folder / f"chats-{number}")  # a new stand-in uses the same message ids again
        slack, telegram = pair.values()
        async with slack, telegram:
            gate.config_text = _tables(slack, gate.url) + _tables(telegram, gate.url)
            async with gate:
                await asyncio.gather(*(_taps(gate.url, chat, "to warm up") for chat in pair.values()))
                for characters in (setting.characters, setting.characters * 10):
                    for name, chat in pair.items():
                        costs = await _taps(gate.url, chat, prose(characters))
                        table.add(f"A tap: {name}", f"{characters:,} characters", median_of(costs))


def _tables(chat: StandInChat, gate_url: str) -> str:
    return f"{chat.config(gate_url)}\n" + "".join(
        f'[reviewers.{name}]\n{chat.name} = "{user}"\n'
        f'[requesters.{name}]\nkey = "{_key(name)}"\nroute = "{name}"\n'
        f'[[routes.{name}.stages]]\nreviewers = ["{name}"]\nnotify = ["{chat.name}:{user}"]\n'
        for name, user in _people(chat).items()
    )


def _people(chat: StandInChat) -> dict[str, str]:
    return {f"{chat.name}-{number}": user for number, user in enumerate(chat.users[:_USERS])}


def _key(name: str) -> str:
    return f"bench-key-of-{name}"


async def _taps(url: str, chat: StandInChat, text: str) -> list[Cost]:
    """Cards are posted side by side, since they wait for the chat's rate limits. Taps take turns."""
    turn, posted = asyncio.Lock(), asyncio.Barrier(_USERS)

    async def tap(name: str, user: str) -> Cost:
        async with AsyncGate(url, _key(name)) as requester:
            request = await requester.submit("refund", {"note": text})
            waiting = asyncio.create_task(requester.wait(request, timeout=30))
            card = await chat.card(request.id)
            await posted.wait()
            async with turn:
                started = time.perf_counter()
                tapping = asyncio.create_task(chat.tap(card, user, card.button("Approve") or ""))
                answered = await waiting
                seconds = time.perf_counter() - started
                await tapping
        if answered.status != "approved":
            raise click.ClickException(f"A tap in {chat.name} left its request {answered.status}.")
        return Cost(seconds)

    return await asyncio.gather(*(tap(name, user) for name, user in _people(chat).items()))
