"""The figures that show whether work is getting done. Each follows an index, so none grows with history."""

from dataclasses import dataclass
from datetime import datetime

from sayso_gate.model.request import Trouble
from sayso_storage.audit.content import decode_content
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
    ARRAY(SELECT (request_id, kind, content)::event_write FROM (
        SELECT at, request_id, kind, content FROM audit_events
        WHERE kind NOT IN ('created', 'edited', 'revised', 'claimed', 'succeeded', 'failed')  -- as its index says
          AND request_id IS NOT NULL
        ORDER BY request_id DESC, id DESC LIMIT {MOST_LOOKED_AT}
     ) review WHERE at >= $1 AND kind IN ('undelivered', 'escalated', 'expired')) AS troubles,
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
    figures = dict(row)
    troubles = (
        decode_content(database.data_key, kind, request_id, content)
        for request_id, kind, content in figures.pop("troubles")
    )
    return Health(
        **figures, abandoned_cards=sum(facts.get("trouble") == Trouble.ABANDONED for facts in troubles if facts)
    )
