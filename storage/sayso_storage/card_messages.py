"""Which chat messages show which card."""

from contextlib import suppress

import asyncpg

from sayso_storage.database import Database
from sayso_storage.records import CardMessage, Message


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
            """SELECT m.* FROM card_messages m JOIN requests r ON r.id = m.request_id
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
