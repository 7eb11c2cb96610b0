"""Redraws open cards when something has happened to their chat, such as an outage or a move to a new id."""

from sayso_gate.engine.outbox import Outbox
from sayso_gate.engine.requests import Requests
from sayso_gate.rules.transitions.context import card_job
from sayso_storage.chats import CardMessage, CardMessages, ChannelMemory
from sayso_storage.db.database import Database


def moved_key(chat: str) -> str:
    """Under which a channel remembers the id that a chat has moved to."""
    return f"moved:{chat}"


class Redrawing:
    def __init__(self, database: Database, requests: Requests, outbox: Outbox, channel: str) -> None:
        self._requests = requests
        self._outbox = outbox
        self._messages = CardMessages(database, channel)
        self._memory = ChannelMemory(database, channel)

    async def refresh_open_cards(self, notice: str) -> None:
        """Show `notice` on every card that still waits for an answer."""
        await self._redraw(await self._messages.awaiting_answer(), notice)

    async def successor_of(self, chat: str) -> str | None:
        """The id that a chat has moved to."""
        return await self._memory.get(moved_key(chat))

    async def chat_moved(self, old: str, new: str) -> None:
        """A chat's messages are out of reach for good, so its open cards are posted again."""
        await self._memory.set(moved_key(old), new)
        stranded = [shown for shown in await self._messages.awaiting_answer() if shown.message.chat == old]
        # A job that runs before the messages are forgotten tries to show the notice, fails, and so leads back here.
        await self._redraw(stranded, "This chat has moved.", new=True)
        await self._messages.forget_chat(old)
        # A job that read its message just before this comes back too late to find it, so each card gets another.
        await self._redraw(stranded, None, new=True)

    async def _redraw(self, cards: list[CardMessage], notice: str | None, *, new: bool = False) -> None:
        requests = {each.id: each for each in await self._requests.outlines({card.request_id for card in cards})}
        await self._outbox.enqueue(
            card_job(requests[card.request_id], card.slot, new=new, notice=notice)
            for card in cards
            if card.request_id in requests
        )
