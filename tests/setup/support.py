"""Ways to run set-up's commands and to see what they left behind."""

import asyncio
import re

from click.testing import CliRunner

from sayso_bot.cli import main
from sayso_bot.demo.standins.slack.api import APP_TOKEN, BOT_TOKEN

PAIRING_LINK = r"https://t\.me/sayso_bot\?start=([\w-]+)\s"


async def sayso(*words):
    """Run a command in a thread, which is quicker than a process and lets the stand-ins answer."""
    return await asyncio.to_thread(CliRunner().invoke, main, words, catch_exceptions=False)


def telegram_flags(chat):
    return "--telegram-token", chat.token, "--api-url", chat.url


def slack_flags(chat):
    return "--slack-bot-token", BOT_TOKEN, "--slack-app-token", APP_TOKEN, "--api-url", f"{chat.workspace.url}/api/"


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Screen:
    """All that a process has written to a stream."""

    def __init__(self, stream):
        self.text = ""
        self._stream = stream

    async def shows(self, pattern):
        async with asyncio.timeout(30):
            while not (found := re.search(pattern, self.text)):
                chunk = await self._stream.read(2**16)
                assert chunk, self.text
                self.text += chunk.decode(errors="replace")
        return found


async def approve_test_card(chat, user):
    card = await chat.until(lambda: next((m for m in chat.messages if m.buttons and m.chat == user), None), timeout=60)
    await chat.tap(card, user, card.button("Approve"))
    return card
