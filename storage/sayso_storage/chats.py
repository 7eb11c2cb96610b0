"""What is kept about chats: which messages show which card, and each channel's own notes."""

from contextlib import suppress
from datetime import datetime

import asyncpg
from msgspec import Struct

from sayso_storage.db.database import Database

# Left over from a card or its answer.
_IS_NOTE = "split_part(key, ':', 1) IN ('prompt', 'feedback', 'file', 'draft', 'failure')"


class Message(Struct, frozen=True):
    """A message in a chat, by the platform's own ids."""

    chat: str
    id: str


class CardMessage(Struct, frozen=True):
    """A message that shows a card."""

    request_id: str
    slot: int
    message: Message
    complete: bool  # the whole action was shown
    shown_version: int


class CardMessages:
    def __init__(self, database: Database, channel: str) -> None:
        self._database = database
        self._channel = channel

    async def find(self, message: Message) -> CardMessage | None:
        rows = await self._database.fetch(
            "SELECT * FROM card_messages WHERE channel = $1 AND chat = $2 AND message_id = $3",
            self._channel,
            message.chat,
            message.id,
        )
        return _from_row(rows[0]) if rows else None

    async def of_card(self, request_id: str, slot: int) -> list[CardMessage]:
        rows = await self._database.fetch(
            "SELECT * FROM card_messages WHERE request_id = $1 AND slot = $2 AND message_id IS NOT NULL ORDER BY id",
            request_id,
            slot,
        )
        return [_from_row(row) for row in rows]

    async def awaiting_answer(self) -> list[CardMessage]:
        rows = await self._database.fetch(
            """SELECT DISTINCT m.* FROM card_messages m
               LEFT JOIN shared_cards s ON (s.lead_id, s.lead_slot) = (m.request_id, m.slot)
               JOIN requests r ON r.id = coalesce(s.request_id, m.request_id)
               WHERE r.status = 'pending' AND m.channel = $1 AND m.message_id IS NOT NULL""",
            self._channel,
        )
        return [_from_row(row) for row in rows]

    async def expect(self, request_id: str, slot: int) -> None:
        """Note that a post is about to be tried."""
        await self._database.fetch(
            "INSERT INTO card_messages (request_id, slot, channel) VALUES ($1, $2, $3)", request_id, slot, self._channel
        )

    async def stop_expecting(self, request_id: str, slot: int) -> None:
        """A post has failed for certain."""
        await self._database.fetch(
            """DELETE FROM card_messages WHERE message_id IS NULL AND id =
               (SELECT max(id) FROM card_messages WHERE request_id = $1 AND slot = $2 AND message_id IS NULL)""",
            request_id,
            slot,
        )

    async def confirm(self, card: CardMessage) -> None:
        """Give an expected post its message. Does nothing if none is expected, or if the message is known."""
        with suppress(asyncpg.UniqueViolationError):
            await self._database.fetch(
                """UPDATE card_messages SET chat = $3, message_id = $4, complete = $5, shown_version = $6
                   WHERE id = (SELECT id FROM card_messages WHERE request_id = $1 AND slot = $2 AND message_id IS NULL
                               LIMIT 1 FOR UPDATE)""",
                card.request_id,
                card.slot,
                card.message.chat,
                card.message.id,
                card.complete,
                card.shown_version,
            )

    async def forget_chat(self, chat: str) -> None:
        await self._database.fetch("DELETE FROM card_messages WHERE channel = $1 AND chat = $2", self._channel, chat)

    async def mark_shown(self, message: Message, version: int) -> None:
        await self._database.fetch(
            "UPDATE card_messages SET shown_version = $4 WHERE channel = $1 AND chat = $2 AND message_id = $3",
            self._channel,
            message.chat,
            message.id,
            version,
        )


def _from_row(row: asyncpg.Record) -> CardMessage:
    message = Message(row["chat"], row["message_id"])
    return CardMessage(row["request_id"], row["slot"], message, row["complete"], row["shown_version"])


class ChannelMemory:
    """Small facts that a channel keeps across restarts and shares between replicas."""

    def __init__(self, database: Database, channel: str) -> None:
        self._database = database
        self._channel = channel

    async def get(self, key: str) -> str | None:
        value: str | None = await self._database.value(
            "SELECT value FROM channel_memory WHERE channel = $1 AND key = $2", self._channel, key
        )
        return value

    async def set(self, key: str, value: str, *, author: str | None = None) -> None:
        await self._database.fetch(
            """INSERT INTO channel_memory (channel, key, value, author) VALUES ($1, $2, $3, $4)
               ON CONFLICT (channel, key) DO UPDATE SET value = $3, author = $4, written_at = now()""",
            self._channel,
            key,
            value,
            author,
        )


async def drop_notes_before(database: Database, moment: datetime) -> None:
    await database.fetch(f"DELETE FROM channel_memory WHERE {_IS_NOTE} AND written_at < $1", moment)


async def drop_notes_of(database: Database, channel: str, user: str) -> None:
    """Those that someone began in any chat, and all in their direct chat.

    The keys are `prompt:CHAT:MESSAGE`, `feedback:MESSAGE:CHAT`, `draft:FORM:USER`, `file:REVISION:CHAT` and
    `failure:BATCH:CHAT`.
    """
    sql = f"""DELETE FROM channel_memory WHERE {_IS_NOTE} AND channel = $1
              AND $2 IN (author, split_part(key, ':', CASE WHEN key LIKE 'prompt:%' THEN 2 ELSE 3 END))"""
    await database.fetch(sql, channel, user)
