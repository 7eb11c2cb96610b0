"""The figures that show whether work is getting done. Each follows an index, so none grows with history."""

from dataclasses import dataclass
from datetime import datetime

from sayso_storage.db.database import Database

MOST_LOOKED_AT = 10_000

_HEALTH = f"""
WITH pending AS MATERIALIZED (SELECT id FROM requests WHERE status = 'pending')
SELECT
    (SELECT count(*) FROM pending) AS pending,
    (SELECT created_at FROM requests WHERE id = (SELECT min(id) FROM pending)) AS oldest_pending,
    (SELECT min(due_at) FROM requests) AS next_timer,
    (SELECT at FROM audit_events WHERE position IS NULL ORDER BY id LIMIT 1) AS oldest_unsealed,
    (SELECT count(*) FROM requester_loads load, LATERAL (
        SELECT changed_at FROM requests WHERE status = 'claimed' AND requester = load.requester
        ORDER BY id DESC LIMIT {MOST_LOOKED_AT}
     ) claim WHERE changed_at BETWEEN $1 AND $2) AS silent_claims,
    (SELECT count(*) FROM audit_events WHERE card_abandoned AND at >= $1) AS abandoned_cards,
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


async def read_health(database: Database, *, since: datetime, claimed_before: datetime) -> Health:
    """Abandoned cards and claims with no outcome stay for ever, so only those from `since` on are counted."""
    (row,) = await database.fetch(_HEALTH, since, claimed_before)
    return Health(**row)
