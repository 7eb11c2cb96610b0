"""Small facts that a channel keeps across restarts and shares between replicas."""

from datetime import datetime

from sayso_storage.database import Database

_IS_NOTE = "split_part(key, ':', 1) IN ('prompt', 'feedback')"  # left over from a reviewer's answer


class ChannelMemory:
    def __init__(self, database: Database, channel: str) -> None:
        self._database = database
        self._channel = channel

    async def get(self, key: str) -> str | None:
        value: str | None = await self._database.value(
            "SELECT value FROM channel_memory WHERE channel = $1 AND key = $2", self._channel, key
        )
        return value

    async def set(self, key: str, value: str) -> None:
        await self._database.fetch(
            """INSERT INTO channel_memory VALUES ($1, $2, $3)
               ON CONFLICT (channel, key) DO UPDATE SET value = $3, written_at = now()""",
            self._channel,
            key,
            value,
        )


async def drop_notes_before(database: Database, moment: datetime) -> None:
    await database.fetch(f"DELETE FROM channel_memory WHERE {_IS_NOTE} AND written_at < $1", moment)


async def drop_notes_in(database: Database, channel: str, chat: str) -> None:
    """Their keys are `prompt:CHAT:MESSAGE` and `feedback:MESSAGE:CHAT`."""
    sql = f"""DELETE FROM channel_memory WHERE {_IS_NOTE} AND channel = $1
              AND split_part(key, ':', CASE WHEN key LIKE 'prompt:%' THEN 2 ELSE 3 END) = $2"""
    await database.fetch(sql, channel, chat)
