"""The SQL that seals and erases audit events."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

import asyncpg
from msgspec import Struct

from sayso_gate.model.change import Event
from sayso_gate.model.json import Json
from sayso_gate.model.keys import DataKey
from sayso_storage.audit.content import COMMITMENT_BYTES, decode_content, encode_content, fits
from sayso_storage.db.database import Database

ERASURE = "erased"

COMMITMENT = f"substring(content FOR {COMMITMENT_BYTES})"
# What the chain holds of an event.
LINK = "position, id, timestamptz_send(at), kind, request_id, commitment"
Link = tuple[Any, ...]

SEALS = "SELECT position, events_hash, chain_hash, signature FROM audit_seals"
LAST_SEAL = f"{SEALS} ORDER BY position DESC LIMIT 1"
_LOCK_KEY = int.from_bytes(b"sayso:au")

_NUMBER = f"""
WITH batch AS (SELECT ARRAY(SELECT id FROM audit_events WHERE position IS NULL ORDER BY id LIMIT $2) AS ids)
UPDATE audit_events SET position = $1 + place, commitment = coalesce({COMMITMENT}, commitment)
FROM batch, unnest(ids) WITH ORDINALITY chosen (event_id, place)
WHERE id = event_id
RETURNING {LINK}
"""
# A plan made while the table was small must not scan it once it is large.
_BEGIN = f"""
SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
SET LOCAL idle_in_transaction_session_timeout = '10s';
SELECT pg_advisory_xact_lock({_LOCK_KEY})
"""


class Seal(Struct, frozen=True):
    """The signed end of one batch of events."""

    position: int
    events_hash: bytes
    chain_hash: bytes
    signature: bytes


class LockedChain:
    """One transaction, during which nobody else seals or erases. No transition ever waits for it."""

    def __init__(self, connection: "asyncpg.Connection[Any]", key: DataKey) -> None:
        self.connection = connection
        self.key = key

    async def last_seal(self) -> Seal | None:
        row = await self.connection.fetchrow(LAST_SEAL)
        return Seal(*row) if row else None

    async def number_events(self, after: int, most: int) -> list[Link]:
        """Give the oldest unsealed events the next positions."""
        return sorted(map(tuple, await self.connection.fetch(_NUMBER, after, most)))

    async def add_seal(self, seal: Seal) -> None:
        values = seal.position, seal.events_hash, seal.chain_hash, seal.signature
        await self.connection.execute("INSERT INTO audit_seals VALUES ($1, $2, $3, $4)", *values)

    async def erasable(self, event_ids: Sequence[int]) -> list[int]:
        """Those that still have content. The record of an erasure stays, since verification rests on it."""
        sql = "SELECT id FROM audit_events WHERE id = ANY ($1) AND content IS NOT NULL AND kind <> $2 ORDER BY id"
        return [row["id"] for row in await self.connection.fetch(sql, event_ids, ERASURE)]

    async def intact(self, event_ids: Sequence[int]) -> list[tuple[int, Event, bytes, int | None]]:
        """Those whose content fits its commitment: each with its id, that commitment, and any earlier erasure's id.

        After an erasure the content is a successor, and the caller must ask that erasure's record about it.
        """
        sql = f"""SELECT id, kind, request_id, content, erased_by,
                         coalesce(CASE WHEN erased_by IS NULL THEN commitment END, {COMMITMENT})
                  FROM audit_events WHERE id = ANY ($1) AND content IS NOT NULL AND kind <> $2 ORDER BY id"""
        rows = await self.connection.fetch(sql, event_ids, ERASURE)
        return [
            (event_id, Event(kind, request_id, facts), commitment, erased_by)
            for event_id, kind, request_id, content, erased_by, commitment in rows
            if fits(self.key, kind, request_id, content, commitment)
            and (facts := decode_content(self.key, kind, request_id, content))
        ]

    async def erasure(self, event_id: int) -> Json | None:
        return await erasure_record(self.connection, self.key, event_id)

    async def erase(
        self, event_ids: Sequence[int], record: Json, at: datetime, successors: Sequence[bytes] = ()
    ) -> None:
        """`successors`, if given, are the encoded contents that take the place of the erased ones."""
        sql = f"""
        WITH erasure AS (INSERT INTO audit_events (at, kind, content) VALUES ($2, $3, $4) RETURNING id)
        UPDATE audit_events
        SET commitment = coalesce(commitment, {COMMITMENT}), content = successor, erased_by = (SELECT id FROM erasure)
        FROM unnest($1::bigint[], $5::bytea[]) erased (event_id, successor) WHERE id = event_id
        """
        content = encode_content(self.key, Event(ERASURE, None, record))
        await self.connection.execute(sql, event_ids, at, ERASURE, content, successors)


async def erasure_record(connection: "asyncpg.Connection[Any]", key: DataKey, event_id: int | None) -> Json | None:
    sql = "SELECT content FROM audit_events WHERE id = $1 AND kind = $2"
    return decode_content(key, ERASURE, None, await connection.fetchval(sql, event_id, ERASURE))


@asynccontextmanager
async def locked_chain(database: Database) -> AsyncIterator[LockedChain]:
    async with database.connection() as connection, connection.transaction(isolation="read_committed"):
        await connection.execute(_BEGIN)
        yield LockedChain(connection, database.data_key)


async def progress(database: Database) -> tuple[int, bool]:
    """The last sealed position, and whether any event waits to be sealed."""
    [(position, waiting)] = await database.fetch(
        "SELECT (SELECT max(position) FROM audit_seals), (SELECT min(id) FROM audit_events WHERE position IS NULL)"
    )
    return position or 0, waiting is not None


async def last_seal(database: Database) -> Seal | None:
    rows = await database.fetch(LAST_SEAL)
    return Seal(*rows[0]) if rows else None


async def seals_after(database: Database, position: int, most: int) -> list[Seal]:
    rows = await database.fetch(f"{SEALS} WHERE position > $1 ORDER BY position LIMIT $2", position, most)
    return [Seal(*row) for row in rows]
