"""Who has asked for a daily digest, and the requests that one counts."""

from collections.abc import Collection, Sequence
from datetime import datetime, time
from typing import Any, NamedTuple

import asyncpg

from sayso_gate.model.change import Job
from sayso_gate.model.request import Request
from sayso_storage.db.database import Database
from sayso_storage.outbox import ENQUEUE_FROM, job_writes
from sayso_storage.requests.detail import decode_detail

_COLUMNS = "reviewer, channel, local_time, zone, covers_since, due_at"
_SUBSCRIBE = f"""
INSERT INTO daily_digests ({_COLUMNS}) VALUES ($1, $2, $3, $4, $5, $6)
ON CONFLICT (reviewer) DO UPDATE SET channel = $2, local_time = $3, zone = $4, due_at = $6
"""
_ADVANCE = f"""
WITH advanced AS (
    UPDATE daily_digests SET covers_since = $4, due_at = $5 WHERE reviewer = $2 AND due_at = $3 RETURNING 1
)
{ENQUEUE_FROM} WHERE EXISTS (SELECT FROM advanced)
"""
# The limit comes before the conditions: it is what bounds the walk when few rows meet them.
_PASSED = """
SELECT id, CASE WHEN automatic IS NOT NULL AND status IN ('approved', 'claimed', 'succeeded', 'failed')
                 AND route = ANY ($3) THEN detail END
FROM requests WHERE id > $1 AND id < $2 ORDER BY id LIMIT $4
"""
_ROWS_AT_ONCE = 250


class Subscription(NamedTuple):
    reviewer: str
    channel: str  # in which they asked
    local_time: time
    zone: str
    covers_since: datetime  # where the next digest starts
    due_at: datetime


async def subscribe(database: Database, subscription: Subscription) -> None:
    """A change of time keeps `covers_since`, so that no hour is left out."""
    await database.fetch(_SUBSCRIBE, *subscription)


async def unsubscribe(database: Database, reviewer: str) -> None:
    await database.fetch("DELETE FROM daily_digests WHERE reviewer = $1", reviewer)


async def keep_only(database: "asyncpg.Connection[Any]", reviewers: Collection[str]) -> None:
    await database.fetch("DELETE FROM daily_digests WHERE reviewer <> ALL ($1::text[])", list(reviewers))


async def of_reviewer(database: Database, reviewer: str) -> Subscription | None:
    rows = await database.fetch(f"SELECT {_COLUMNS} FROM daily_digests WHERE reviewer = $1", reviewer)
    return Subscription(*rows[0]) if rows else None


async def due(database: Database, now: datetime) -> list[Subscription]:
    rows = await database.fetch(f"SELECT {_COLUMNS} FROM daily_digests WHERE due_at <= $1", now)
    return [Subscription(*row) for row in rows]


async def advance(database: Database, sent: Subscription, now: datetime, due_at: datetime, jobs: Sequence[Job]) -> None:
    """Queue a digest, and set the next one's time. Of rival replicas, one succeeds."""
    await database.fetch(_ADVANCE, job_writes(jobs), sent.reviewer, sent.due_at, now, due_at)


async def passed_unasked(
    database: Database, after: str, before: str, routes: Collection[str]
) -> tuple[list[Request], str | None]:
    """Of the next few requests between two ids, those that policy or learning approved; and where to go on."""
    rows = await database.fetch(_PASSED, after, before, list(routes), _ROWS_AT_ONCE)
    requests = (decode_detail(database.data_key, request_id, detail) for request_id, detail in rows if detail)
    return list(filter(None, requests)), rows[-1]["id"] if len(rows) == _ROWS_AT_ONCE else None
