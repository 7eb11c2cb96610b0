"""The queue of things to deliver. Whoever holds a lane's lease takes its jobs."""

from collections.abc import Iterable
from datetime import datetime

import msgspec

from sayso_storage.database import Database
from sayso_storage.records import Job
from sayso_storage.request_rows import to_json

# Hops from lane to lane along the index, so a long backlog costs no more than a short one.
_DUE_LANES = """
WITH RECURSIVE lanes (name) AS (
    SELECT min(lane) FROM outbox
    UNION ALL
    SELECT (SELECT min(lane) FROM outbox WHERE lane > lanes.name) FROM lanes WHERE lanes.name IS NOT NULL
)
SELECT name FROM lanes, LATERAL (SELECT FROM outbox WHERE lane = lanes.name AND due_at <= $1 LIMIT 1) due
"""

_NEXT_JOB = """
(SELECT * FROM outbox WHERE lane = $1 AND flow > $2 AND due_at <= $3 ORDER BY flow, id LIMIT 1)
UNION ALL
(SELECT * FROM outbox WHERE lane = $1 AND due_at <= $3 ORDER BY flow, id LIMIT 1)
LIMIT 1
"""


async def due_lanes(database: Database, now: datetime) -> list[str]:
    return [row["name"] for row in await database.fetch(_DUE_LANES, now)]


async def next_job(database: Database, lane: str, last_flow: str, now: datetime) -> Job | None:
    """The oldest due job of the flow whose turn comes after `last_flow`."""
    for row in await database.fetch(_NEXT_JOB, lane, last_flow, now):
        payload = msgspec.json.decode(row["payload"])
        return Job(
            kind=row["kind"], lane=lane, flow=row["flow"], payload=payload, id=row["id"], attempts=row["attempts"]
        )
    return None


async def enqueue(database: Database, jobs: Iterable[Job]) -> None:
    """For jobs that belong to no transition."""
    await database.fetch(
        "INSERT INTO outbox (kind, lane, flow, payload) SELECT kind, lane, flow, payload FROM unnest($1::job_write[])",
        [(None, job.kind, job.lane, job.flow, to_json(job.payload)) for job in jobs],
    )


async def finish(database: Database, job: Job) -> None:
    await database.fetch("DELETE FROM outbox WHERE id = $1", job.id)


async def postpone(database: Database, job: Job, *, until: datetime, attempts: int, failure: str) -> None:
    await database.fetch(
        "UPDATE outbox SET due_at = $2, attempts = $3, failure = $4 WHERE id = $1", job.id, until, attempts, failure
    )
