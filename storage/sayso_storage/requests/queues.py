"""Counts and orders pending requests. A queue is those that no filter tells apart, and each commit keeps its length."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from sayso_storage.db.database import Database


class Queue(NamedTuple):
    requester: str
    route: str
    stage: int
    tool: str  # empty for requests that an older release stored
    risky: bool
    waiting: int


class Place(NamedTuple):
    """Where a request stands in the order of urgency."""

    due_at: datetime
    id: str


_REACHED = """
SELECT requester, route, stage, tool, risky, waiting FROM queues
WHERE waiting > 0 AND stage >= ($2::integer[])[array_position($1::text[], route)]
"""

# Parameters hide in subqueries, or Postgres would plan anew for each call, which takes longer than running it.
# A batch takes one place, that of its most urgent item. The ids of its items differ only in the last two characters.
# The test of a sibling is worded so that only the primary key can serve it.
_WALK = """
SELECT r.due_at, r.id FROM requests r
WHERE r.status = 'pending'
  AND (r.requester, r.route, r.stage, r.tool, r.risky) = (q.requester, q.route, q.stage, q.tool, q.risky)
  AND (r.due_at, r.id) > ((SELECT coalesce($6::timestamptz, '-infinity')), (SELECT $7::text))
  AND NOT EXISTS (
    SELECT FROM requests sibling
    WHERE sibling.id BETWEEN left(r.id, -2) || '00' AND left(r.id, -2) || 'ff'
      AND sibling.status IS NOT DISTINCT FROM 'pending' AND (sibling.due_at, sibling.id) < (r.due_at, r.id)
      AND (sibling.requester, sibling.route, sibling.stage, sibling.tool, sibling.risky) IN (TABLE wanted)
    OFFSET 0
  )
ORDER BY r.due_at, r.id
"""
# Only the queues with the most urgent heads can have a request on the page, so only those are walked further.
_MOST_URGENT = f"""
WITH wanted (requester, route, stage, tool, risky) AS (
    SELECT *
    FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::integer[]), (SELECT $4::text[]),
                (SELECT $5::boolean[]))
), foremost AS (
    SELECT q.* FROM wanted q, LATERAL ({_WALK} LIMIT 1) head
    ORDER BY head.due_at, head.id LIMIT (SELECT $8::integer)
)
SELECT found.due_at, found.id FROM foremost q, LATERAL ({_WALK} LIMIT (SELECT $8)) found
ORDER BY found.due_at, found.id LIMIT (SELECT $8)
"""


async def reached(database: Database, from_stage: Mapping[str, int]) -> list[Queue]:
    """The queues of the named routes, each from a stage onwards, in which something waits."""
    return [Queue(*row) for row in await database.fetch(_REACHED, list(from_stage), list(from_stage.values()))]


async def most_urgent(database: Database, queues: Sequence[Queue], limit: int, after: Place | None) -> list[Place]:
    if not queues:
        return []
    *keys, _ = zip(*queues, strict=True)
    return [Place(*row) for row in await database.fetch(_MOST_URGENT, *keys, *(after or (None, "")), limit)]
