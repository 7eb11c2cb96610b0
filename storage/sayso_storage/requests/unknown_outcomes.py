"""Finds the calls whose outcome is unknown, and that no reviewer has yet recorded."""

from collections.abc import Mapping

from sayso_storage.db.database import Database

# Many requests stay claimed because nobody reported on them, so the walk starts from these far rarer events.
_UNRECORDED = """
SELECT event.request_id
FROM audit_events event, LATERAL (SELECT * FROM requests WHERE id = event.request_id LIMIT 1) r
WHERE event.kind = 'outcome_unknown' AND r.status = 'claimed'
  AND r.stage >= ($2::integer[])[array_position($1::text[], r.route)]
ORDER BY event.id DESC LIMIT $3
"""


async def newest(database: Database, from_stage: Mapping[str, int], limit: int) -> list[str]:
    """`from_stage` keeps the named routes, each from a stage onwards."""
    rows = await database.fetch(_UNRECORDED, list(from_stage), list(from_stage.values()), limit)
    return [row["request_id"] for row in rows]
