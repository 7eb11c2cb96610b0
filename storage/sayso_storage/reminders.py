"""The reminders' timers. Each is its request's own deadline less a lead, so only those that have fired need a row."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from sayso_storage.database import Database
from sayso_storage.records import Job, Request
from sayso_storage.request_rows import to_json

# The planner cannot see into the CASE, so it walks the index of timers in order and stops at the limit.
_DUE = """
SELECT found.id FROM unnest($2::text[], $3::integer[], $4::interval[]) wanted (route, stage, lead),
LATERAL (SELECT r.id, r.due_at FROM requests r
         WHERE r.due_at > greatest($1, $5::timestamptz + wanted.lead) AND r.due_at <= $1::timestamptz + wanted.lead
           AND CASE WHEN (r.status, r.route, r.stage) = ('pending', wanted.route, wanted.stage)
                    THEN (SELECT true FROM reminded WHERE (due_at, request_id) = (r.due_at, r.id)) IS NULL END
         ORDER BY r.due_at LIMIT $6) found
ORDER BY found.due_at LIMIT $6
"""
_FIRE = """
WITH fired AS (INSERT INTO reminded (request_id, due_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1),
forgotten AS (DELETE FROM reminded WHERE (due_at, request_id) IN
              (SELECT due_at, request_id FROM reminded WHERE due_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED))
INSERT INTO outbox (kind, lane, flow, payload) SELECT kind, lane, flow, payload FROM fired, unnest($3::job_write[])
"""


async def due(
    database: Database, leads: Mapping[tuple[str, int], timedelta], since: datetime | None, now: datetime, limit: int
) -> list[str]:
    """The ids of requests whose reminder has not fired, and fell due after `since`. `leads` are by route and stage."""
    routes, stages = zip(*leads, strict=True)
    rows = await database.fetch(_DUE, now, routes, stages, list(leads.values()), since, limit)
    return [row["id"] for row in rows]


async def fire(database: Database, request: Request, jobs: Sequence[Job]) -> None:
    """Queue the jobs, unless a replica has done so for this deadline."""
    writes = [(request.id, job.kind, job.lane, job.flow, to_json(job.payload)) for job in jobs]
    await database.fetch(_FIRE, request.id, request.due_at, writes)
