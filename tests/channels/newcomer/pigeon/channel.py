"""A GET takes the next message that the gate has sent, and a POST presses a button."""

import asyncio
from contextlib import asynccontextmanager
from itertools import count

from aiohttp import web

from sayso_bot.channels.cards.build import build_card
from sayso_bot.channels.cards.plain import plain_text
from sayso_bot.channels.cards.wording import acknowledgement
from sayso_gate.features.cards.channel import Posted
from sayso_gate.model.errors import Refusal
from sayso_storage.chats import Message


class Pigeon:
    def __init__(self, interactions):
        self._interactions = interactions
        self._sent = asyncio.Queue()
        self._ids = map(str, count())

    async def post(self, chat, card):
        message = Message(chat, next(self._ids))
        await self.update(message, card)
        return Posted(message)

    async def update(self, message, card):
        text = plain_text(build_card(card))
        await self._sent.put({"chat": message.chat, "id": message.id, "text": text, "buttons": dict(card.buttons)})

    async def notify(self, chat, notice):
        message = Message(chat, next(self._ids))
        await self.update_notice(message, notice)
        return message

    async def update_notice(self, message, notice):
        await self._sent.put({"chat": message.chat, "id": message.id, "text": notice.title})

    async def is_up(self):
        return True

    async def take(self, _):
        return web.json_response(await self._sent.get())

    async def press(self, http):
        tap = await http.json()
        try:
            answered = await self._interactions.press(tap["user"], Message(tap["chat"], tap["id"]), tap["token"])
        except Refusal as refusal:
            return web.json_response(str(refusal))
        return web.json_response(acknowledgement(answered.request, answered.verb))


@asynccontextmanager
async def open_channel(settings, services):
    pigeon = Pigeon(services.interactions)
    services.router.add_get(settings.path, pigeon.take)
    services.router.add_post(settings.path, pigeon.press)
    yield pigeon
