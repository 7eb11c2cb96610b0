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

_WIDENING = 6
_LONGEST_STRETCH = 2000

# Parameters hide in subqueries, or Postgres would plan anew for each call, which takes longer than running it.
_WALK = """
SELECT r.due_at, r.id FROM requests r
WHERE r.status = 'pending'
  AND (r.requester, r.route, r.stage, r.tool, r.risky) = (q.requester, q.route, q.stage, q.tool, q.risky)
  AND (r.due_at, r.id) > ((SELECT coalesce($6::timestamptz, '-infinity')), (SELECT $7::text))
ORDER BY r.due_at, r.id
"""
# The ids of a batch's items differ only in the last two characters. This is worded so that only the primary key can
# serve it.
_MORE_URGENT_SIBLING = """
SELECT FROM requests sibling
WHERE sibling.id BETWEEN left(found.id, -2) || '00' AND left(found.id, -2) || 'ff'
  AND sibling.status IS NOT DISTINCT FROM 'pending' AND (sibling.due_at, sibling.id) < (found.due_at, found.id)
  AND (sibling.requester, sibling.route, sibling.stage, sibling.tool, sibling.risky) IN (TABLE wanted)
OFFSET 0
"""
# Only the queues with the most urgent heads can have a request in the stretch, so only those are walked further.
# Siblings are looked for after the limit: before it, a queue of nothing but later items would be walked to its end.
_STRETCH = f"""
WITH wanted (requester, route, stage, tool, risky) AS (
    SELECT *
    FROM unnest((SELECT $1::text[]), (SELECT $2::text[]), (SELECT $3::integer[]), (SELECT $4::text[]),
                (SELECT $5::boolean[]))
), foremost AS (
    SELECT q.* FROM wanted q, LATERAL ({_WALK} LIMIT 1) head
    ORDER BY head.due_at, head.id LIMIT (SELECT $8::integer)
), found AS (
    SELECT step.due_at, step.id FROM foremost q, LATERAL ({_WALK} LIMIT (SELECT $8)) step
    ORDER BY step.due_at, step.id LIMIT (SELECT $8)
)
SELECT due_at, id, NOT EXISTS ({_MORE_URGENT_SIBLING}) AS leads FROM found ORDER BY due_at, id
"""


async def reached(database: Database, from_stage: Mapping[str, int]) -> list[Queue]:
    """The queues of the named routes, each from a stage onwards, in which something waits."""
    return [Queue(*row) for row in await database.fetch(_REACHED, list(from_stage), list(from_stage.values()))]


async def most_urgent(database: Database, queues: Sequence[Queue], limit: int, after: Place | None) -> list[Place]:
    """A batch takes one place, that of its most urgent item. So it may take several stretches to fill a page."""
    if not queues:
        return []
    *keys, _ = zip(*queues, strict=True)
    places: list[Place] = []
    length = limit
    while True:
        rows = await database.fetch(_STRETCH, *keys, *(after or (None, "")), length)
        places += (Place(due_at, request_id) for due_at, request_id, leads in rows if leads)
        if len(places) >= limit or len(rows) < length:
            return places[:limit]
        after, length = Place(*rows[-1][:2]), min(length * _WIDENING, _LONGEST_STRETCH)
