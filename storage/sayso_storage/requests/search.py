"""Finds the ids of requests: for listings, for timers, and for waiters whose notification was lost."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sayso_gate.model.request import Request, Status
from sayso_storage.db.database import Database
from sayso_storage.requests.detail import workflow_hash

PAGE_BYTES = 8 * 1024 * 1024

# Hops along the index from queue to queue, starting before the first, and takes one short walk down each that the
# caller may see. So a page costs the same on any size of table, even for a reviewer whom few requests reach. With `=`
# for BETWEEN, the planner could walk the primary key instead, through every other queue's rows. Parameters hide in
# subqueries, or Postgres would plan anew for each call, which takes longer than running it.
_NEWEST = """
WITH RECURSIVE queues (status, requester, route, stage) AS (
    SELECT status COLLATE "C", coalesce($4::text, '') COLLATE "C", '', -1
    FROM unnest((SELECT $1::text[])) wanted (status)
    UNION ALL
    SELECT q.status, hop.requester, hop.route, hop.stage
    FROM queues q,
    LATERAL (SELECT r.requester, r.route, r.stage FROM requests r
             WHERE r.status = q.status AND (r.requester, r.route, r.stage) > (q.requester, q.route, q.stage)
             ORDER BY r.requester, r.route, r.stage LIMIT 1) hop
    WHERE hop.requester = coalesce((SELECT $4), hop.requester)
), page AS (
    SELECT found.id
    FROM queues q,
    LATERAL (SELECT r.id FROM requests r
             WHERE r.status = q.status AND r.requester = q.requester AND r.route = q.route
               AND r.stage BETWEEN q.stage AND q.stage AND r.id < (SELECT $2::text)
             ORDER BY r.stage DESC, r.id DESC LIMIT (SELECT $3::integer)) found
    WHERE q.stage >= CASE WHEN (SELECT $5::text[]) IS NULL THEN 0 ELSE ($6::integer[])[array_position($5, q.route)] END
    ORDER BY found.id DESC LIMIT (SELECT $3)
)
SELECT id, (SELECT octet_length(sealed) FROM requests r WHERE r.id = page.id) AS size FROM page ORDER BY id DESC
"""


async def newest(
    database: Database,
    *,
    statuses: Collection[Status],
    limit: int,
    after: str | None = None,
    requester: str | None = None,
    from_stage: Mapping[str, int] | None = None,
) -> tuple[list[str], bool]:
    """A page of ids, and whether more follow. `from_stage` keeps the named routes, each from a stage onwards."""
    rows = await database.fetch(
        _NEWEST,
        [status.value for status in statuses],
        after or "~",  # sorts after every id
        limit + 1,
        requester,
        None if from_stage is None else list(from_stage),
        None if from_stage is None else list(from_stage.values()),
    )
    page: list[str] = []
    size = 0
    for row in rows[:limit]:
        page.append(row["id"])
        if (size := size + row["size"]) > PAGE_BYTES:
            break
    return page, len(page) < len(rows)


async def rejected_since(database: Database, like: Sequence[Request], since: datetime) -> list[str]:
    """For each of one requester's requests, the latest with its action and workflow that a person rejected.

    Repeats are born rejected, at version 1.
    """
    if not like:
        return []
    requester = like[0].requester
    hashes = {name: workflow_hash(database.data_key, requester, name) for name in {each.workflow for each in like}}
    rows = await database.fetch(
        """SELECT found.id FROM unnest((SELECT $1::bytea[]), (SELECT $2::bytea[])) asked (action, workflow),
           LATERAL (SELECT id FROM requests
                    WHERE status = 'rejected' AND version > 1 AND action_hash = asked.action
                      AND workflow_hash = asked.workflow AND changed_at > $3
                      AND requester || '' = $4  -- spelled so that the index of rejections is the only one that fits
                    ORDER BY changed_at DESC LIMIT 1) found""",
        [each.action_hash for each in like],
        [hashes[each.workflow] for each in like],
        since,
        requester,
    )
    return [row["id"] for row in rows]


async def since_replan(database: Database, like: Request, among: int) -> list[str]:
    """Of a workflow's latest requests, the last that was sent back for a new plan, and then those after it."""
    rows = await database.fetch(
        """WITH latest AS (
               SELECT id, status FROM requests WHERE requester = $1 AND workflow_hash = $2 ORDER BY id DESC LIMIT $3
           )
           SELECT id FROM latest WHERE id >= (SELECT max(id) FROM latest WHERE status = 'replan') ORDER BY id""",
        like.requester,
        workflow_hash(database.data_key, like.requester, like.workflow),
        among,
    )
    return [row["id"] for row in rows]


async def to_rejoin(database: Database, rejoin_hash: bytes, answered_since: datetime) -> str | None:
    """A call's open request, or else its latest if that has just been sent back with feedback."""
    found: str | None = await database.value("SELECT request_to_rejoin($1, $2)", rejoin_hash, answered_since)
    return found


async def latest_call(database: Database, rejoin_hash: bytes) -> str | None:
    """One whose result is undelivered comes first: a late answer can arrive after a few more equal calls were made."""
    sql = """SELECT (
        SELECT id FROM (SELECT id FROM requests WHERE rejoin_hash = $1 ORDER BY rejoin_hash DESC, id DESC LIMIT 10) few
        ORDER BY (SELECT true FROM call_results WHERE request_id = few.id AND NOT delivered) NULLS LAST, id DESC LIMIT 1
    )"""
    found: str | None = await database.value(sql, rejoin_hash)
    return found


async def has_event_since(database: Database, request_id: str, kind: str, since: datetime) -> bool:
    sql = "SELECT EXISTS (SELECT FROM audit_events WHERE request_id = $1 AND kind = $2 AND at > $3)"
    return bool(await database.value(sql, request_id, kind, since))


async def next_timers(database: Database, limit: int, but: Collection[str] = ()) -> list[tuple[str, datetime]]:
    rows = await database.fetch(
        "SELECT id, due_at FROM requests WHERE due_at IS NOT NULL AND id <> ALL ($2) ORDER BY due_at LIMIT $1",
        limit,
        list(but),
    )
    return [(row["id"], row["due_at"]) for row in rows]


async def no_longer_pending(database: Database, ids: Collection[str]) -> list[str]:
    rows = await database.fetch(
        """SELECT waited.id FROM unnest(string_to_array($1, ',')) waited (id)
           WHERE (SELECT status FROM requests r WHERE r.id = waited.id) IS DISTINCT FROM 'pending'""",
        ",".join(ids),  # thousands go out every second, and one text is far quicker to send than an array
    )
    return [row["id"] for row in rows]


async def poll(database: Database) -> tuple[datetime, int, int]:
    """The database's time, a number that rises whenever any replica changes a request, and the roster's version."""
    [(now, commits, roster_version)] = await database.fetch(
        "SELECT clock_timestamp(), coalesce(sum(commits), 0), (SELECT version FROM roster_version) FROM requester_loads"
    )
    return now, int(commits), roster_version
