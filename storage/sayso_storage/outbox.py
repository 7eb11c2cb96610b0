"""The queue of things to deliver. Whoever holds a lane's lease takes its jobs.

A reminder falls due at its request's own deadline less a lead, so only those that have been queued need a row.
"""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta

import msgspec

from sayso_gate.model.change import Job
from sayso_gate.model.json import Json, to_json
from sayso_gate.model.request import Request
from sayso_storage.db.database import Database

ENQUEUE_FROM = """
INSERT INTO outbox (kind, lane, flow, payload) SELECT kind, lane, flow, payload FROM unnest($1::job_write[])
"""

# A job that is further off than its own pause was put off before the clock was set back.
_IS_DUE = "(due_at <= $1 OR due_at > $1::timestamptz + pause + interval '2 seconds')"

# Hops from lane to lane along the index, so a long backlog costs no more than a short one.
_DUE_LANES = f"""
WITH RECURSIVE lanes (name) AS (
    SELECT min(lane) FROM outbox
    UNION ALL
    SELECT (SELECT min(lane) FROM outbox WHERE lane > lanes.name) FROM lanes WHERE lanes.name IS NOT NULL
)
SELECT name FROM lanes, LATERAL (SELECT FROM outbox WHERE lane = lanes.name AND {_IS_DUE} LIMIT 1) due
"""

_MAY_START = f"lane = $2 AND {_IS_DUE} AND id <> ALL ($4) AND flow <> ALL ($5) AND ($6 OR failure IS NULL)"
_NEXT_JOB = f"""
(SELECT * FROM outbox WHERE {_MAY_START} AND flow > $3 ORDER BY flow, id LIMIT 1)
UNION ALL
(SELECT * FROM outbox WHERE {_MAY_START} ORDER BY flow, id LIMIT 1)
LIMIT 1
"""


# The planner cannot see into the CASE, so it walks the index of timers in order and stops at the limit.
_DUE_REMINDERS = """
SELECT found.id FROM unnest($2::text[], $3::integer[], $4::interval[]) wanted (route, stage, lead),
LATERAL (SELECT r.id, r.due_at FROM requests r
         WHERE r.due_at > greatest($1, $5::timestamptz + wanted.lead) AND r.due_at <= $1::timestamptz + wanted.lead
           AND CASE WHEN (r.status, r.route, r.stage) = ('pending', wanted.route, wanted.stage)
                    THEN (SELECT true FROM reminded WHERE (due_at, request_id) = (r.due_at, r.id)) IS NULL END
         ORDER BY r.due_at LIMIT $6) found
ORDER BY found.due_at LIMIT $6
"""

_QUEUE_REMINDER = """
WITH fired AS (INSERT INTO reminded (request_id, due_at) VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1),
forgotten AS (DELETE FROM reminded WHERE (due_at, request_id) IN
              (SELECT due_at, request_id FROM reminded WHERE due_at < now() - interval '1 hour' FOR UPDATE SKIP LOCKED))
INSERT INTO outbox (kind, lane, flow, payload) SELECT kind, lane, flow, payload FROM fired, unnest($3::job_write[])
"""


async def due_lanes(database: Database, now: datetime) -> list[str]:
    return [row["name"] for row in await database.fetch(_DUE_LANES, now)]


async def next_job(
    database: Database,
    lane: str,
    last_flow: str,
    now: datetime,
    *,
    but: Sequence[int] = (),
    but_flows: Sequence[str] = (),
    retries: bool = True,
) -> Job | None:
    """The oldest due job of the flow whose turn comes after `last_flow`."""
    for row in await database.fetch(_NEXT_JOB, now, lane, last_flow, but, but_flows, retries):
        payload = msgspec.json.decode(row["payload"])
        return Job(
            kind=row["kind"],
            lane=lane,
            flow=row["flow"],
            payload=payload,
            id=row["id"],
            attempts=row["attempts"],
            unfinished=row["unfinished"],
        )
    return None


async def enqueue(database: Database, jobs: Iterable[Job]) -> None:
    """For jobs that belong to no transition."""
    await database.fetch(ENQUEUE_FROM, job_writes(jobs))


def job_writes(jobs: Iterable[Job]) -> list[tuple[str | None, ...]]:
    """The first argument of `ENQUEUE_FROM`."""
    return [(None, job.kind, job.lane, job.flow, to_json(job.payload)) for job in jobs]


async def begin(database: Database, job: Job, now: datetime, pause: timedelta) -> None:
    """Count an attempt as unfinished. If it stays so, the job is next due after `pause`."""
    await database.fetch(
        "UPDATE outbox SET unfinished = unfinished + 1, due_at = $2, pause = $3 WHERE id = $1",
        job.id,
        now + pause,
        pause,
    )


async def take_over(database: Database, job: Job, payloads: Iterable[Json]) -> None:
    """Drop the later jobs of its flow that have one of these payloads. It stays queued until it has done their work."""
    await database.fetch(
        "DELETE FROM outbox WHERE (lane, flow) = ($1, $2) AND id > $3 AND payload::jsonb = ANY ($4::text[]::jsonb[])",
        job.lane,
        job.flow,
        job.id,
        [to_json(payload) for payload in payloads],
    )


async def finish(database: Database, job: Job) -> None:
    await database.fetch("DELETE FROM outbox WHERE id = $1", job.id)


async def postpone(
    database: Database, job: Job, now: datetime, pause: timedelta, *, attempts: int, failure: str
) -> None:
    await database.fetch(
        "UPDATE outbox SET due_at = $2, pause = $3, attempts = $4, failure = $5, unfinished = 0 WHERE id = $1",
        job.id,
        now + pause,
        pause,
        attempts,
        failure,
    )


async def due_reminders(
    database: Database, leads: Mapping[tuple[str, int], timedelta], since: datetime | None, now: datetime, limit: int
) -> list[str]:
    """The ids of requests whose reminder has not fired, and fell due after `since`. `leads` are by route and stage."""
    routes, stages = zip(*leads, strict=True)
    rows = await database.fetch(_DUE_REMINDERS, now, routes, stages, list(leads.values()), since, limit)
    return [row["id"] for row in rows]


async def queue_reminder(database: Database, request: Request, jobs: Sequence[Job]) -> None:
    """Queue the jobs, unless a replica has done so for this deadline."""
    writes = [(request.id, job.kind, job.lane, job.flow, to_json(job.payload)) for job in jobs]
    await database.fetch(_QUEUE_REMINDER, request.id, request.due_at, writes)
