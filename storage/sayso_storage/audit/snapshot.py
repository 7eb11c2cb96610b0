"""Streams the audit trail as it stood at one moment, whatever a running gate adds meanwhile."""

from collections.abc import AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any

import asyncpg

from sayso_storage.audit.chain import COMMITMENT, ERASURE, LINK, SEALS
from sayso_storage.db.database import Database

ROWS_AT_ONCE = 500

_LINKS = f"SELECT {LINK} FROM audit_events WHERE position IS NOT NULL ORDER BY position, id"
_ALTERED = f"""
SELECT id FROM audit_events
WHERE CASE WHEN content IS NULL THEN salt IS NOT NULL
           WHEN erased_by IS NOT NULL THEN true
           WHEN position IS NULL THEN commitment IS NOT NULL
           ELSE commitment IS DISTINCT FROM {COMMITMENT} END
"""
_EMPTIED = "SELECT id, erased_by FROM audit_events WHERE content IS NULL ORDER BY erased_by, id"

_OF_THE_REQUEST = """
SELECT content FROM audit_events other
WHERE other.request_id = event.request_id AND other.id <= event.id AND other.kind IN ('created', 'edited', 'revised')
"""
_EVENTS = f"""
SELECT id, position, at, kind, request_id, content,
       ({_OF_THE_REQUEST} ORDER BY other.id LIMIT 1) AS first_revision,
       ({_OF_THE_REQUEST} ORDER BY other.id DESC LIMIT 1) AS latest_revision
FROM audit_events event
WHERE at >= coalesce($1::timestamptz, '-infinity') AND at < coalesce($2::timestamptz, 'infinity')
ORDER BY id
"""

Rows = AsyncIterable[asyncpg.Record]


class Snapshot:
    def __init__(self, connection: "asyncpg.Connection[Any]") -> None:
        self._connection = connection

    def seals(self) -> Rows:
        return self._stream(f"{SEALS} ORDER BY position")

    def links(self) -> Rows:
        return self._stream(_LINKS)

    def altered(self) -> Rows:
        """Events whose content does not fit their commitment."""
        return self._stream(_ALTERED)

    def emptied(self) -> Rows:
        """Events without content, grouped by the erasure that they name."""
        return self._stream(_EMPTIED)

    def events(self, since: datetime | None, until: datetime | None) -> Rows:
        """Each with the contents of the events that began its request and its revision."""
        return self._stream(_EVENTS, since, until)

    async def erasure(self, event_id: int | None) -> str | None:
        sql = "SELECT content FROM audit_events WHERE id = $1 AND kind = $2"
        content: str | None = await self._connection.fetchval(sql, event_id, ERASURE)
        return content

    async def count_unsealed(self) -> int:
        count: int = await self._connection.fetchval("SELECT count(*) FROM audit_events WHERE position IS NULL")
        return count

    def _stream(self, sql: str, *args: object) -> Rows:
        return self._connection.cursor(sql, *args, prefetch=ROWS_AT_ONCE)


@asynccontextmanager
async def snapshot(database: Database) -> AsyncIterator[Snapshot]:
    async with (
        database.connection(seconds=None) as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        yield Snapshot(connection)
