"""Streams the audit trail as it stood at one moment, whatever a running gate adds meanwhile."""

from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from functools import lru_cache, partial
from typing import Any, NamedTuple

import asyncpg

from sayso_gate.model.json import Json
from sayso_gate.model.keys import DataKey
from sayso_storage.audit.chain import LINK, SEALS, Link, erasure_record
from sayso_storage.audit.content import COMMITMENT_BYTES, decode_content, fits
from sayso_storage.audit.large import LEFT_OUT, SMALL_CONTENT, large_content
from sayso_storage.audit.period import PeriodView
from sayso_storage.db.database import Database
from sayso_storage.db.errors import StorageError
from sayso_storage.pacing import paced
from sayso_storage.requests.history import OF_REVIEW

ROWS_AT_ONCE = 500
PAGE_ROWS_AT_ONCE = 25  # a page may be full long before its limit

_SEALED = f"""
SELECT {LINK}, {SMALL_CONTENT}, erased_by FROM audit_events WHERE position IS NOT NULL ORDER BY position, id
"""
_UNSEALED = f"""
SELECT id, kind, request_id, commitment, {SMALL_CONTENT}, erased_by FROM audit_events WHERE position IS NULL
"""
_ERASED = """
SELECT id, erased_by, kind, request_id, content FROM audit_events
WHERE content IS NULL OR erased_by IS NOT NULL ORDER BY erased_by, id
"""

# The kind goes in front of the content, since it is needed to decrypt it.
_REVISIONS = """
SELECT other.kind::bytea || ' ' || other.content FROM audit_events other
WHERE other.request_id = event.request_id AND other.id <= event.id AND other.kind IN ('created', 'edited', 'revised')
"""
_STANDINGS = "('escalated', 'restaffed', 'voted', 'approved')"
_STANDING = f"""
CASE WHEN kind NOT IN ('created', 'edited', 'revised') AND kind NOT IN {_STANDINGS} THEN (
    SELECT kind::bytea || ' ' || coalesce(content, '') FROM audit_events other
    WHERE other.request_id = event.request_id AND other.id < event.id AND {OF_REVIEW} AND kind IN {_STANDINGS}
    ORDER BY other.id DESC LIMIT 1
) END
"""
_WITH_CONTEXT = f"""
SELECT id, position, at, kind, request_id, {SMALL_CONTENT},
       ({_REVISIONS} ORDER BY other.id LIMIT 1), ({_REVISIONS} ORDER BY other.id DESC LIMIT 1), {_STANDING}
FROM audit_events event
"""
_BY_POSITION = f"{_WITH_CONTEXT} WHERE position > $1 AND position <= $2 ORDER BY position"
_EVENTS = f"""{_WITH_CONTEXT}
WHERE at >= coalesce($1::timestamptz, '-infinity') AND at < coalesce($2::timestamptz, 'infinity')
ORDER BY id
"""

Rows = AsyncIterable[asyncpg.Record]


class StoredEvent(NamedTuple):
    id: int
    position: int | None
    at: datetime
    kind: str
    request_id: str | None
    content: Json | None  # none once erased
    first_revision: Json  # the content of the event that began its request; shared, so not to be changed
    latest_revision: Json  # likewise, of the one that began its revision
    standing: Json | None  # likewise, of the latest before it that brought other people or a yes; none if there is none


class UnreadableEvent(StorageError):
    def __init__(self, event_id: int, position: int | None) -> None:
        super().__init__(f"Event {event_id} cannot be read. Run `sayso audit verify`.")
        self.position = position


class Snapshot:
    def __init__(self, connection: "asyncpg.Connection[Any]", key: DataKey) -> None:
        self._connection = connection
        self._key = key
        self._revision = lru_cache(ROWS_AT_ONCE)(self._decode_revision)  # a request's events come close together

    def seals(self) -> Rows:
        return self._stream(f"{SEALS} ORDER BY position")

    async def links(self) -> AsyncIterator[tuple[Link, bool]]:
        """Each sealed event, and whether its content fits its commitment. One that is `erased` is judged there."""
        async for rows in self._batches(_SEALED):
            for position, event_id, at, kind, request_id, commitment, content, erased_by in rows:
                if content == LEFT_OUT:
                    content = await large_content(self._connection, event_id)
                erased = content is None or erased_by is not None
                intact = erased or fits(self._key, kind, request_id, content, commitment)
                yield (position, event_id, at, kind, request_id, commitment), intact

    async def unsealed(self) -> AsyncIterator[tuple[int, bool]]:
        """The id of each event that waits to be sealed, and whether it is as the gate wrote it."""
        async for event_id, kind, request_id, commitment, content, erased_by in self._stream(_UNSEALED):
            if content == LEFT_OUT:
                content = await large_content(self._connection, event_id)
            erased = content is None or erased_by is not None
            yield event_id, erased or (commitment is None and self._commitment(kind, request_id, content) != "")

    async def erased(self) -> AsyncIterator[tuple[int, int | None, str | None]]:
        """Events that lack their first content, by erasure: their id, the erasure's, and a successor's commitment."""
        async for event_id, erased_by, kind, request_id, content in self._stream(_ERASED):
            yield event_id, erased_by, None if content is None else self._commitment(kind, request_id, content)

    def _commitment(self, kind: str, request_id: str | None, content: bytes) -> str:
        """The one that the content carries, in hexadecimal. Empty if the content does not fit it."""
        commitment = content[:COMMITMENT_BYTES]
        return commitment.hex() if fits(self._key, kind, request_id, content, commitment) else ""

    async def events(self, since: datetime | None, until: datetime | None) -> AsyncIterator[StoredEvent]:
        async for rows in self._batches(_EVENTS, since, until):
            for row in rows:
                yield await self._event(row)

    async def head(self) -> int:
        """The last sealed position."""
        return await self._connection.fetchval("SELECT max(position) FROM audit_seals") or 0

    async def events_by_position(self, after: int, last: int) -> AsyncGenerator[StoredEvent, None]:
        # A plan made while the table was small must not scan it once it is large.
        await self._connection.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off")
        async for row in self._connection.cursor(_BY_POSITION, after, last, prefetch=PAGE_ROWS_AT_ONCE):
            yield await self._event(row)

    async def _event(self, row: asyncpg.Record) -> StoredEvent:
        event_id, position, at, kind, request_id, encrypted, first, latest, standing = row
        if encrypted == LEFT_OUT:
            encrypted = await large_content(self._connection, event_id)
            content = await paced(partial(decode_content, self._key, kind, request_id, encrypted))
        else:
            content = decode_content(self._key, kind, request_id, encrypted)
        if content is None and encrypted is not None:
            raise UnreadableEvent(event_id, position)
        revisions = self._revision(request_id, first), self._revision(request_id, latest)
        standing = standing and self._revision(request_id, standing)
        return StoredEvent(event_id, position, at, kind, request_id, content, *revisions, standing)

    def period(self, since: datetime | None, until: datetime | None) -> PeriodView:
        return PeriodView(self._connection, self._key, since, until)

    async def erasure(self, event_id: int | None) -> Json | None:
        return await erasure_record(self._connection, self._key, event_id)

    def _decode_revision(self, request_id: str | None, found: bytes | None) -> Json:
        kind, _, content = (found or b"").partition(b" ")
        return decode_content(self._key, kind.decode(), request_id, content) or {}

    def _stream(self, sql: str) -> Rows:
        return self._connection.cursor(sql, prefetch=ROWS_AT_ONCE)

    async def _batches(self, sql: str, *args: object) -> AsyncIterator[list[asyncpg.Record]]:
        cursor = await self._connection.cursor(sql, *args)
        while rows := await cursor.fetch(ROWS_AT_ONCE):
            yield rows


@asynccontextmanager
async def snapshot(database: Database, seconds: float | None = None) -> AsyncIterator[Snapshot]:
    async with (
        database.connection(seconds) as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):
        yield Snapshot(connection, database.data_key)
