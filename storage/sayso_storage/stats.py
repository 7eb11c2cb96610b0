"""Sums up recent requests, decisions and entries. Ids rise with time, so each query reads only its window's rows."""

from datetime import date, datetime
from typing import Literal, TypeVar

import asyncpg
import msgspec
from msgspec import Struct

from sayso_gate.model.keys import DataKey
from sayso_gate.model.question import NO_ACTION
from sayso_storage.db.database import Database
from sayso_storage.horizon import first_id_at
from sayso_storage.learning_rows import decrypt_entry

QUERY_SECONDS = 60
SPREAD_SECONDS = (5, 15, 60, 300, 900, 3600, 14400)  # upper bounds; an approval within the first counts as quick
LISTED = 10

_Row = TypeVar("_Row")

Settled = Literal["asked", "policy", "learned", "denied", "repeated"]


class RequestGroup(Struct, frozen=True):
    day: date
    route: str
    stage: int
    settled: Settled
    requests: int
    expired: int
    unclaimed: int


class DecisionGroup(Struct, frozen=True):
    """The decisions of one reviewer, of one day or, with neither, all of them."""

    reviewer: str | None = None
    day: date | None = None
    decisions: int = 0
    approved: int = 0
    edited: int = 0
    quickly_approved: int = 0
    median: float | None = None
    p90: float | None = None
    within: tuple[int, ...] = (0,) * len(SPREAD_SECONDS)  # cumulative


class RejectedTool(Struct, frozen=True):
    tool: str
    rejected: int
    decisions: int


class UnrefusedTool(Struct, frozen=True):
    tool: str
    approved: int
    requesters: list[str]


class AgreedPattern(Struct, frozen=True):
    pattern: str
    tool: str
    requester: str
    workspace: str | None
    reviewers: list[str]
    approved: int


class Sums(Struct, frozen=True):
    requests: list[RequestGroup]
    decisions: list[DecisionGroup]
    rejected: list[RejectedTool]
    unrefused: list[UnrefusedTool]
    agreed: list[AgreedPattern]


# Every query takes the window's start ($1), the least request id in it ($2), and the visible routes ($3).
_VISIBLE = "($3::text[] IS NULL OR r.route = ANY ($3))"
_APPROVES = "verb IN ('approve', 'allow_run', 'allow_always', 'trust_project')"
_REJECTS = "verb IN ('reject', 'replan', 'revoke')"


def _recent(table: str) -> str:
    """The rows about the window's requests. The hour allows for ids that were drawn out of the order of `at`."""
    return f"""(
        SELECT *, $3::text[] IS NULL OR (SELECT {_VISIBLE} FROM requests r WHERE r.id = t.request_id) AS visible
        FROM {table} t
        WHERE t.request_id >= $2 AND t.id > coalesce(
            (SELECT id FROM {table} WHERE at + interval '1 hour' < $1 ORDER BY id DESC LIMIT 1), 0)
        OFFSET 0  -- works out `visible` once a row
    ) recent"""


_REQUESTS = f"""
SELECT (r.created_at AT TIME ZONE 'UTC')::date AS day, r.route, r.stage,
       CASE WHEN r.status = 'denied' THEN 'denied'
            WHEN r.reason = 'repeated' THEN 'repeated'
            ELSE coalesce(r.automatic, 'asked') END AS settled,
       count(*) AS requests,
       count(*) FILTER (WHERE r.status = 'expired' AND r.reason <> 'unclaimed') AS expired,
       count(*) FILTER (WHERE r.status = 'expired' AND r.reason = 'unclaimed') AS unclaimed
FROM requests r
WHERE r.id >= $2 AND r.created_at >= $1 AND {_VISIBLE} AND r.action_hash <> '{NO_ACTION.decode()}'
GROUP BY 1, 2, 3, 4
"""
_DECISIONS = f"""
SELECT reviewer, (at AT TIME ZONE 'UTC')::date AS day, count(*) AS decisions,
       count(*) FILTER (WHERE {_APPROVES}) AS approved,
       count(*) FILTER (WHERE verb = 'edit') AS edited,
       count(*) FILTER (WHERE {_APPROVES} AND seconds <= {SPREAD_SECONDS[0]}) AS quickly_approved,
       percentile_cont(0.5) WITHIN GROUP (ORDER BY seconds) AS median,
       percentile_cont(0.9) WITHIN GROUP (ORDER BY seconds) AS p90,
       ARRAY[{", ".join(f"count(*) FILTER (WHERE seconds <= {bound})" for bound in SPREAD_SECONDS)}] AS within
FROM {_recent("decisions")} WHERE visible
GROUP BY GROUPING SETS ((), (1), (2))
"""
_REJECTED = f"""
SELECT tool, count(*) FILTER (WHERE {_REJECTS}) AS rejected, count(*) AS decisions
FROM {_recent("decisions")} WHERE visible
GROUP BY tool HAVING bool_or({_REJECTS}) ORDER BY rejected DESC, tool LIMIT {LISTED}
"""
# In these two, a refusal counts even where the reader may not see it.
_UNREFUSED = f"""
SELECT tool, count(DISTINCT request_id) FILTER (WHERE visible) AS approved, array_agg(DISTINCT requester) AS requesters
FROM {_recent("decisions")}
GROUP BY tool
HAVING bool_and({_APPROVES} AND NOT high_risk) AND count(DISTINCT request_id) FILTER (WHERE visible) >= $4
ORDER BY approved DESC, tool
"""
_AGREED = f"""
SELECT key, (SELECT content FROM marks WHERE id = min(recent.id)), min(tool) AS tool, min(requester) AS requester,
       array_agg(DISTINCT reviewer) FILTER (WHERE visible) AS reviewers, count(*) FILTER (WHERE visible) AS approved
FROM {_recent("marks")} WHERE NOT standing AND family IS DISTINCT FROM 'never'
GROUP BY key HAVING bool_and(kind = 'approved')
                AND min(reviewer) FILTER (WHERE visible) < max(reviewer) FILTER (WHERE visible)
ORDER BY approved DESC FETCH FIRST {LISTED} ROWS WITH TIES  -- the names, which settle a tie, are encrypted
"""


async def sum_up(database: Database, since: datetime, *, routes: list[str] | None, least_approvals: int) -> Sums:
    """Over the requests made since then. With no `routes`, on any."""
    window = since, first_id_at(since), routes
    async with (
        database.connection(QUERY_SECONDS) as connection,
        connection.transaction(isolation="repeatable_read", readonly=True),
    ):

        async def fetch(kind: type[list[_Row]], sql: str, *args: object) -> list[_Row]:
            return msgspec.convert([dict(row) for row in await connection.fetch(sql, *window, *args)], kind)

        # The planner cannot tell where a window starts, and must not fall back on reading whole tables.
        await connection.execute("SET LOCAL enable_seqscan = off; SET LOCAL jit = off; SET LOCAL work_mem = '32MB'")
        return Sums(
            requests=await fetch(list[RequestGroup], _REQUESTS),
            decisions=await fetch(list[DecisionGroup], _DECISIONS),
            rejected=await fetch(list[RejectedTool], _REJECTED),
            unrefused=await fetch(list[UnrefusedTool], _UNREFUSED, least_approvals),
            agreed=_most_agreed(database.data_key, await connection.fetch(_AGREED, *window)),
        )


def _most_agreed(key: DataKey, rows: list[asyncpg.Record]) -> list[AgreedPattern]:
    patterns = [
        AgreedPattern(content.name, tool, requester, content.workspace, reviewers, approved)
        for pattern_key, encrypted, tool, requester, reviewers, approved in rows
        if (content := decrypt_entry(key, pattern_key, encrypted))
    ]
    return sorted(patterns, key=lambda agreed: (-agreed.approved, agreed.pattern))[:LISTED]
