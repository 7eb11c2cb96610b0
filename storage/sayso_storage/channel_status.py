"""What each replica says about its connections to a chat platform, for the other replicas and for `sayso doctor`."""

import secrets

import msgspec

from sayso_storage.db.database import Database

RENEW_SECONDS = 60

_IS_STATUS = "key LIKE 'status:%'"
_IS_CURRENT = f"written_at > now() - interval '{2.5 * RENEW_SECONDS} seconds'"  # if not, its replica was killed
CURRENT_STATUSES = f"SELECT channel, value FROM channel_memory WHERE {_IS_STATUS} AND {_IS_CURRENT}"


class Fault(msgspec.Struct, frozen=True):
    cause: str
    mend: str
    deaf: bool  # no tap reaches this replica; otherwise some may go astray


class Status(msgspec.Struct, frozen=True):
    connections: int
    fault: Fault | None = None


def decode_status(text: str) -> Status:
    return msgspec.json.decode(text, type=Status)


class ChannelStatus:
    """One replica's entry, which it publishes again every `RENEW_SECONDS`."""

    def __init__(self, database: Database, channel: str) -> None:
        self._database = database
        self._channel = channel
        self._key = f"status:{secrets.token_hex(8)}"

    async def publish(self, status: Status) -> None:
        await self._database.fetch(
            """INSERT INTO channel_memory VALUES ($1, $2, $3)
               ON CONFLICT (channel, key) DO UPDATE SET value = $3, written_at = now()""",
            self._channel,
            self._key,
            msgspec.json.encode(status).decode(),
        )

    async def withdraw(self) -> None:
        """Those that killed replicas have left go too."""
        sql = f"DELETE FROM channel_memory WHERE channel = $1 AND {_IS_STATUS} AND (key = $2 OR NOT {_IS_CURRENT})"
        await self._database.fetch(sql, self._channel, self._key)

    async def connections_of_others(self) -> int:
        rows = await self._database.fetch(
            f"{CURRENT_STATUSES} AND channel = $1 AND key <> $2", self._channel, self._key
        )
        return sum(decode_status(row["value"]).connections for row in rows)
