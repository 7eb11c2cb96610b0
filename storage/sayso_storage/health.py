"""The figures that show whether work is getting done. Each follows an index, so none grows with history."""

from dataclasses import dataclass
from datetime import datetime

import msgspec

from sayso_storage.db.database import Database

MOST_LOOKED_AT = 10_000

_HEALTH = f"""
WITH pending AS MATERIALIZED (SELECT id FROM requests WHERE status = 'pending')
SELECT
    (SELECT count(*) FROM pending) AS pending,
    (SELECT detail FROM requests WHERE id = (SELECT min(id) FROM pending)) AS oldest_pending,
    (SELECT min(due_at) FROM requests) AS next_timer,
    (SELECT at FROM audit_events WHERE position IS NULL ORDER BY id LIMIT 1) AS oldest_unsealed,
    (SELECT count(*) FROM requester_loads load, LATERAL (
        SELECT changed_at FROM requests WHERE status = 'claimed' AND requester = load.requester
        ORDER BY id DESC LIMIT {MOST_LOOKED_AT}
     ) claim WHERE changed_at BETWEEN $1 AND $2) AS silent_claims,
    (SELECT count(*) FROM (
        SELECT at, kind, content FROM audit_events
        WHERE kind NOT IN ('created', 'edited', 'revised', 'claimed', 'succeeded', 'failed')  -- as its index says
          AND request_id IS NOT NULL
        ORDER BY request_id DESC, id DESC LIMIT {MOST_LOOKED_AT}
     ) review WHERE at >= $1 AND kind IN ('undelivered', 'escalated', 'expired')
                AND content LIKE '%"trouble":"abandoned"%') AS abandoned_cards,
    queue.*
FROM (SELECT count(*) AS jobs, count(*) FILTER (WHERE attempts > 0) AS failing_jobs, min(created_at) AS oldest_job
      FROM outbox) queue
"""


@dataclass(frozen=True)
class Health:
    pending: int
    oldest_pending: datetime | None
    next_timer: datetime | None
    oldest_unsealed: datetime | None
    silent_claims: int
    abandoned_cards: int
    jobs: int
    failing_jobs: int
    oldest_job: datetime | None


class _Made(msgspec.Struct):
    created_at: datetime


async def read_health(database: Database, *, since: datetime, claimed_before: datetime) -> Health:
    """Abandoned cards and claims with no outcome stay for ever, so only those from `since` on are counted."""
    (row,) = await database.fetch(_HEALTH, since, claimed_before)
    figures = dict(row)
    if detail := figures["oldest_pending"]:
        figures["oldest_pending"] = msgspec.json.decode(detail, type=_Made).created_at
    return Health(**figures)
