"""Streams what a pack needs of one period. Postgres does the grouping and sorting, so the reader keeps nothing."""

from collections.abc import AsyncIterator
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg

from sayso_gate.model.keys import DataKey
from sayso_storage.audit.chain import LINK, SEALS, Link, Seal
from sayso_storage.audit.content import decrypt_content
from sayso_storage.audit.large import LEFT_OUT, SMALL_CONTENT, large_content

ROWS_AT_ONCE = 200

_SINCE = "at >= coalesce($1::timestamptz, '-infinity')"
_UNTIL = "($2::timestamptz IS NULL OR at < $2)"
_OF_REQUESTS = f"""
position IS NOT NULL
AND request_id IN (SELECT request_id FROM audit_events WHERE position IS NOT NULL AND {_SINCE} AND {_UNTIL})
"""
_COLUMNS = f"position, id, timestamptz_send(at), kind, request_id, {SMALL_CONTENT}, erased_by"
_EVENTS = f"""
WITH own AS (
    SELECT id, erased_by FROM audit_events WHERE position IS NOT NULL AND {_SINCE} AND ({_UNTIL} OR kind = ANY ($3))
    UNION SELECT id, erased_by FROM audit_events WHERE {_OF_REQUESTS}
), erasures AS (
    SELECT erased_by AS id, array_agg(id ORDER BY id) AS erased FROM own WHERE erased_by IS NOT NULL GROUP BY erased_by
)
SELECT {_COLUMNS}, erased FROM audit_events JOIN (own FULL JOIN erasures USING (id)) shown (id, own_erasure) USING (id)
ORDER BY position
"""
_BY_REQUEST = f'SELECT {_COLUMNS}, NULL FROM audit_events WHERE {_OF_REQUESTS} ORDER BY request_id COLLATE "C", id'
_EXTENT = f"""
SELECT coalesce(max(position), 0), min(position) FILTER (WHERE {_SINCE}), max(position) FILTER (WHERE {_UNTIL}),
       count(*) FILTER (WHERE position IS NULL AND {_SINCE} AND {_UNTIL})
FROM audit_events
"""


class Extent(NamedTuple):
    """Times do not rise strictly with positions, so these bounds come from every event's time."""

    trail_end: int
    before: int  # no event up to this position is as late as the period
    after: int  # every event from this position on is later than the period
    unsealed: int  # events in the period


class OpenedEvent(NamedTuple):
    position: int | None
    id: int
    at: bytes  # as in its link
    kind: str
    request_id: str | None
    salted: bytes  # the salt and the JSON; empty once erased
    erased_by: int | None
    accounts_for: tuple[int, ...]


class PeriodView:
    """Part of a snapshot that has been verified."""

    def __init__(
        self, connection: "asyncpg.Connection[Any]", key: DataKey, since: datetime | None, until: datetime | None
    ) -> None:
        self._connection = connection
        self._key = key
        self._period = since, until

    async def extent(self) -> Extent:
        [(end, first, last, unsealed)] = await self._connection.fetch(_EXTENT, *self._period)
        return Extent(end, end if first is None else first - 1, (last or 0) + 1, unsealed)

    def events(self, later_kinds: list[str]) -> AsyncIterator[OpenedEvent]:
        """In the chain's order: the period's, all others of its requests, later ones of these kinds, and erasures."""
        return self._opened(_EVENTS, later_kinds)

    def by_request(self) -> AsyncIterator[OpenedEvent]:
        """All events of each request that has one in the period, together and oldest first."""
        return self._opened(_BY_REQUEST)

    async def seal_before(self, position: int) -> Seal | None:
        row = await self._connection.fetchrow(f"{SEALS} WHERE position < $1 ORDER BY position DESC LIMIT 1", position)
        return Seal(*row) if row else None

    async def seals(self, after: int) -> AsyncIterator[Seal]:
        async for row in self._stream(f"{SEALS} WHERE position > $1 ORDER BY position", after):
            yield Seal(*row)

    async def links(self, after: int) -> AsyncIterator[Link]:
        async for row in self._stream(f"SELECT {LINK} FROM audit_events WHERE position > $1 ORDER BY position", after):
            yield tuple(row)

    async def _opened(self, sql: str, *args: object) -> AsyncIterator[OpenedEvent]:
        # No index finds all of a request's events, so a nested loop would scan the table for each request.
        await self._connection.execute("SET LOCAL enable_nestloop = off; SET LOCAL jit = off")
        rows = self._stream(sql, *self._period, *args)
        async for position, event_id, at, kind, request_id, content, erased_by, erased in rows:
            stored = await large_content(self._connection, event_id) if content == LEFT_OUT else content
            salted = stored and decrypt_content(self._key, kind, request_id, stored)
            yield OpenedEvent(position, event_id, at, kind, request_id, salted or b"", erased_by, tuple(erased or ()))

    async def _stream(self, sql: str, *args: object) -> AsyncIterator[asyncpg.Record]:
        cursor = await self._connection.cursor(sql, *args)
        while rows := await cursor.fetch(ROWS_AT_ONCE):
            for row in rows:
                yield row
