"""Reads the past: earlier requests, a request's events, and the other steps of its workflow."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

from sayso_gate.model.json import Json
from sayso_gate.model.request import Request, Status
from sayso_storage.audit.content import decode_content
from sayso_storage.db.database import Database
from sayso_storage.requests.detail import decode_detail, workflow_hash

# The limit comes before the conditions: it is what bounds the walk when few rows meet them.
_STRETCH = """
SELECT id, CASE WHEN status = ANY($3) AND stage >= ($5::integer[])[array_position($4::text[], route)]
                THEN detail END AS detail
FROM requests WHERE id < $1 ORDER BY id DESC LIMIT $2
"""


# Each half repeats the condition of one partial index.
_EVENTS = """
(SELECT id, at, kind, content FROM audit_events
 WHERE request_id = $1 AND kind IN ('created', 'edited', 'revised') ORDER BY id DESC LIMIT $2)
UNION ALL
(SELECT id, at, kind, content FROM audit_events
 WHERE request_id = $1 AND kind NOT IN ('created', 'edited', 'revised', 'claimed', 'succeeded', 'failed')
 ORDER BY id DESC LIMIT $2)
ORDER BY id DESC LIMIT $2
"""


class Happening(NamedTuple):
    at: datetime
    kind: str
    facts: Json  # empty once erased


class Stretch(NamedTuple):
    requests: list[Request]  # newest first, and without their encrypted contents
    next: str | None  # none once the oldest request has been passed


async def stretch(
    database: Database, after: str | None, rows: int, statuses: Collection[Status], from_stage: Mapping[str, int]
) -> Stretch:
    """Of the next `rows` older requests, those with one of the statuses, on a named route from its stage onwards."""
    found = await database.fetch(
        _STRETCH,
        after or "~",  # sorts after every id
        rows,
        [status.value for status in statuses],
        list(from_stage),
        list(from_stage.values()),
    )
    requests = (decode_detail(database.data_key, request_id, detail) for request_id, detail in found if detail)
    return Stretch(list(filter(None, requests)), found[-1]["id"] if len(found) == rows else None)


async def happenings(database: Database, request_id: str, most: int) -> list[Happening]:
    """The latest events, oldest first. How the action ran has no index, so it is read from the request's row."""
    rows = await database.fetch(_EVENTS, request_id, most)
    ending = await database.fetch(
        "SELECT changed_at, status FROM requests WHERE id = $1 AND status IN ('claimed', 'succeeded', 'failed')",
        request_id,
    )
    found = [
        Happening(at, kind, decode_content(database.data_key, kind, request_id, content) or {})
        for _, at, kind, content in reversed(rows)
    ]
    return sorted([*found, *(Happening(at, status, {}) for at, status in ending)], key=lambda happening: happening.at)


async def steps_around(database: Database, request: Request, reach: int) -> list[str]:
    """The ids of a request and of up to `reach` steps on each side of it in its requester's workflow, in order."""
    rows = await database.fetch(
        """(SELECT id FROM requests WHERE requester = $1 AND workflow_hash = $2 AND id <= $3
            ORDER BY id DESC LIMIT $4 + 1)
           UNION ALL
           (SELECT id FROM requests WHERE requester = $1 AND workflow_hash = $2 AND id > $3 ORDER BY id LIMIT $4)
           ORDER BY id""",
        request.requester,
        workflow_hash(database.data_key, request.requester, request.workflow),
        request.id,
        reach,
    )
    return [row["id"] for row in rows]
