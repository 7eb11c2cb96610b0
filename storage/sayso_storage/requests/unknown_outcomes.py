"""Finds the calls whose outcome is unknown, and that no reviewer has yet recorded."""

from collections.abc import Mapping

from sayso_storage.db.database import Database

# Many requests stay claimed because nobody reported on them, so the walk starts from these far rarer events.
_UNRECORDED = """
SELECT event.request_id
FROM audit_events event, LATERAL (SELECT * FROM requests WHERE id = event.request_id LIMIT 1) r
WHERE event.kind = 'outcome_unknown' AND r.status = 'claimed'
  AND (r.requester = $4 OR r.stage >= ($2::integer[])[array_position($1::text[], r.route)]) AND r.id < $5
ORDER BY r.id DESC LIMIT $3
"""


async def newest(
    database: Database,
    from_stage: Mapping[str, int],
    limit: int,
    *,
    requester: str | None = None,
    after: str | None = None,
) -> list[str]:
    """Those on the routes of `from_stage`, each from a stage onwards, and those of `requester`."""
    before = after or "~"  # sorts after every id
    rows = await database.fetch(_UNRECORDED, list(from_stage), list(from_stage.values()), limit, requester, before)
    return [row["request_id"] for row in rows]
