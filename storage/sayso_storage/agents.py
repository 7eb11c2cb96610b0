"""The runs of agents that were heard from, and what each has asked."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

import asyncpg
import msgspec

from sayso_gate.model.change import Job
from sayso_gate.model.keys import DataKey
from sayso_gate.model.request import Agent
from sayso_storage.db.database import Database
from sayso_storage.outbox import ENQUEUE_FROM, job_writes
from sayso_storage.requests.detail import workflow_hash

MOST_RUNS = 50  # of one requester
LONGEST_SILENCE = timedelta(minutes=30)  # after it, a run no longer counts as being at work

# Replicas write late and in any order, so only later news replaces what is there. Sorted, so that they cannot deadlock.
_NOTE = """
INSERT INTO agent_runs AS run (workflow_hash, requester, detail, heard_at, busy_since)
SELECT * FROM unnest($1::bytea[], $2::text[], $3::bytea[], $4::timestamptz[], $5::timestamptz[]) ORDER BY 1
ON CONFLICT (workflow_hash) DO UPDATE
SET detail = excluded.detail, heard_at = excluded.heard_at,
    busy_since = CASE WHEN run.finished_at >= run.heard_at OR excluded.busy_since - run.heard_at > $6
                      THEN excluded.busy_since ELSE run.busy_since END
WHERE excluded.heard_at > run.heard_at
"""
_TRIM = f"""
DELETE FROM agent_runs WHERE workflow_hash IN (
    SELECT workflow_hash FROM agent_runs WHERE workflow_hash IN (
        SELECT old.workflow_hash FROM unnest($1::text[]) named (requester), LATERAL (
            SELECT workflow_hash FROM agent_runs WHERE requester = named.requester
            ORDER BY heard_at DESC OFFSET {MOST_RUNS}) old)
    FOR UPDATE SKIP LOCKED)
"""
_FINISH = f"""
WITH finished AS (
    UPDATE agent_runs SET detail = $3, heard_at = greatest(heard_at, $4), finished_at = greatest(heard_at, $4)
    WHERE workflow_hash = $2 AND finished_at IS NOT DISTINCT FROM $5 RETURNING 1
)
{ENQUEUE_FROM} WHERE EXISTS (SELECT FROM finished)
"""


class Run(NamedTuple):
    requester: str
    workflow: str
    agent: Agent
    heard_at: datetime
    busy_since: datetime
    finished_at: datetime | None = None
    last_words: str | None = None

    @property
    def is_finished(self) -> bool:
        return self.finished_at is not None and self.finished_at >= self.heard_at


_decode = msgspec.json.Decoder(tuple[str, Agent, str | None]).decode


def id_of(database: Database, run: Run) -> bytes:
    found = workflow_hash(database.data_key, run.requester, run.workflow)
    assert found
    return found


async def note(database: Database, runs: Sequence[Run]) -> None:
    """Each was heard from between its `busy_since` and its `heard_at`."""
    await database.fetch(
        _NOTE,
        [id_of(database, run) for run in runs],
        [run.requester for run in runs],
        [_detail(database, run) for run in runs],
        [run.heard_at for run in runs],
        [run.busy_since for run in runs],
        LONGEST_SILENCE,
    )
    await database.fetch(_TRIM, list({run.requester for run in runs}))


async def finish(database: Database, run: Run, now: datetime, jobs: Sequence[Job]) -> None:
    """Does nothing if the run has finished again since it was read, so of rivals one queues its jobs."""
    await database.fetch(_FINISH, job_writes(jobs), id_of(database, run), _detail(database, run), now, run.finished_at)


async def named(database: Database, requester: str, workflow: str) -> Run | None:
    return await get(database, workflow_hash(database.data_key, requester, workflow))


async def get(database: Database, run_id: bytes | None) -> Run | None:
    rows = await database.fetch("SELECT * FROM agent_runs WHERE workflow_hash = $1", run_id)
    return _from_row(database.data_key, rows[0]) if rows else None


async def of_requesters(database: Database, requesters: Collection[str]) -> list[Run]:
    """The latest first."""
    sql = "SELECT * FROM agent_runs WHERE requester = ANY ($1) ORDER BY heard_at DESC"
    return [run for row in await database.fetch(sql, list(requesters)) if (run := _from_row(database.data_key, row))]


async def waiting(database: Database, requesters: Collection[str]) -> dict[bytes, list[tuple[str, str]]]:
    """By run, the id and the route of each pending request, oldest first."""
    rows = await database.fetch(
        """SELECT workflow_hash, array_agg(id ORDER BY id), array_agg(route ORDER BY id)
           FROM requests JOIN agent_runs USING (requester, workflow_hash)
           WHERE status = 'pending' AND requester = ANY ($1) GROUP BY workflow_hash""",
        list(requesters),
    )
    return {run_id: list(zip(ids, routes, strict=True)) for run_id, ids, routes in rows}


async def put_to_people(database: Database, run: Run, most: int) -> list[str]:
    """The ids of the latest requests since the run last finished that neither policy nor learning settled."""
    rows = await database.fetch(
        """SELECT id FROM requests
           WHERE requester = $1 AND workflow_hash = $2 AND automatic IS NULL
             AND created_at > coalesce($3::timestamptz, '-infinity') ORDER BY id DESC LIMIT $4""",
        run.requester,
        id_of(database, run),
        run.finished_at,
        most,
    )
    return [row["id"] for row in rows]


async def drop_before(database: Database, moment: datetime) -> None:
    await database.fetch("DELETE FROM agent_runs WHERE heard_at < $1", moment)


def _detail(database: Database, run: Run) -> bytes:
    plain = msgspec.json.encode((run.workflow, run.agent, run.last_words))
    return database.data_key.encrypt(plain, f"agent {id_of(database, run).hex()}")


def _from_row(key: DataKey, row: asyncpg.Record) -> Run | None:
    """None if it is damaged, or a newer release's."""
    try:
        workflow, agent, last_words = _decode(key.decrypt(row["detail"], f"agent {row['workflow_hash'].hex()}") or b"")
    except msgspec.DecodeError:
        return None
    return Run(row["requester"], workflow, agent, row["heard_at"], row["busy_since"], row["finished_at"], last_words)
