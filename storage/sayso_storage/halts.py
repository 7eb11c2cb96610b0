"""The halts in effect, and the requests that they have struck. `commit_changes` enforces both.

Each requester has a count of its halts, and each request keeps the count at which it was made. A halt raises the count,
which strikes all earlier requests in one write. They stay struck after the halt is lifted, so a gate that dies before
it has closed them leaves none that can be claimed.
"""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple

import asyncpg
import msgspec

from sayso_gate.model.change import Event
from sayso_gate.model.halt import ALL_REQUESTERS, Halt
from sayso_gate.model.keys import DataKey
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.learning_rows import decrypt_entry

HALTED_REQUESTERS = "ARRAY(SELECT requester FROM halts WHERE in_effect)"
ROWS = "SELECT requester, number, in_effect, detail FROM halts"
PUT_IF_LATER = """
INSERT INTO halts VALUES ($1, $2, $3, $4)
ON CONFLICT (requester) DO UPDATE SET number = $2, in_effect = $3, detail = $4 WHERE halts.number < $2
RETURNING true
"""
_COVERED = f"$1 IN (requester, '{ALL_REQUESTERS}')"
_STRUCK = "requests r JOIN requester_loads load USING (requester) WHERE r.halts < load.halts AND r.due_at IS NOT NULL"


class HaltRow(NamedTuple):
    """The latest word on one requester, or on all."""

    requester: str
    number: int
    in_effect: bool
    detail: bytes | None

    def halts(self, key: DataKey) -> list[Halt]:
        """One for each person who has halted. A damaged row holds all the same, and is the operator's to lift."""
        if not self.in_effect:
            return []
        if plain := key.decrypt(self.detail or b"", f"halt {self.requester}"):
            return msgspec.msgpack.decode(plain, type=list[Halt])
        return [Halt(self.requester or None, None, None, datetime.fromtimestamp(self.number / 1e6, UTC))]


async def rows(database: Database) -> list[HaltRow]:
    return [HaltRow(*row) for row in await database.fetch(f"{ROWS} ORDER BY requester")]


class LockedHalts:
    """One transaction, during which no request is written."""

    def __init__(self, connection: "asyncpg.Connection[Any]", key: DataKey, now: datetime) -> None:
        self._connection = connection
        self._key = key
        self._now = now

    async def in_effect(self) -> list[Halt]:
        found = await self._connection.fetch(f"{ROWS} ORDER BY requester")
        return [halt for row in found for halt in HaltRow(*row).halts(self._key)]

    async def put(self, requester: str | None, halts: Sequence[Halt]) -> None:
        """Replace the halts on a requester, or those on all."""
        name = requester or ALL_REQUESTERS
        latest = await self._connection.fetchval("SELECT number FROM halts WHERE requester = $1", name)
        # From the clock, so that a word given after a rewind outranks those that the database has lost.
        number = max((latest or 0) + 1, int(self._now.timestamp() * 1e6))
        detail = self._key.encrypt(msgspec.msgpack.encode(halts), f"halt {name}") if halts else None
        await self.put_if_later(HaltRow(name, number, bool(halts), detail))

    async def put_if_later(self, row: HaltRow) -> bool:
        return bool(await self._connection.fetchval(PUT_IF_LATER, *row))

    async def strike(self, requester: str | None) -> None:
        """End the grants for a run, and leave no request made so far that could still be claimed."""
        name = requester or ALL_REQUESTERS
        await self._connection.execute(f"UPDATE requester_loads SET halts = halts + 1 WHERE {_COVERED}", name)
        sql = f"SELECT id, key, content FROM marks WHERE kind = 'granted' AND until > $2 AND {_COVERED}"
        for_a_run = [
            grant["id"]
            for grant in await self._connection.fetch(sql, name, self._now)
            if (content := decrypt_entry(self._key, grant["key"], grant["content"])) and content.workflow
        ]
        await self._connection.execute("DELETE FROM marks WHERE id = ANY ($1)", for_a_run)

    async def record(self, event: Event) -> None:
        await audit.append_within(self._connection, self._key, event, self._now)


@asynccontextmanager
async def locked(database: Database, now: datetime) -> AsyncIterator[LockedHalts]:
    async with database.connection() as connection, connection.transaction(isolation="read_committed"):
        # The whole table, so that no requester is enrolled meanwhile either. A replica that freezes must let go soon.
        await connection.execute(
            "SET LOCAL idle_in_transaction_session_timeout = '5s'; LOCK TABLE requester_loads IN EXCLUSIVE MODE"
        )
        yield LockedHalts(connection, database.data_key, now)


async def is_struck(database: Database, request_id: str) -> bool:
    return bool(await database.value(f"SELECT EXISTS (SELECT FROM {_STRUCK} AND r.id = $1)", request_id))


async def unclosed(database: Database) -> list[tuple[str, int]]:
    """The requesters that may have struck requests left, each with its count of halts."""
    sql = "SELECT requester, halts FROM requester_loads WHERE halts_closed < halts"
    return [(requester, halts) for requester, halts in await database.fetch(sql)]


async def struck(database: Database, requester: str) -> list[str]:
    return [row["id"] for row in await database.fetch(f"SELECT r.id FROM {_STRUCK} AND requester = $1", requester)]


async def note_closed(database: Database, requester: str, halts: int) -> None:
    sql = "UPDATE requester_loads SET halts_closed = $2 WHERE requester = $1 AND halts_closed < $2 AND $2 <= halts"
    await database.fetch(sql, requester, halts)
