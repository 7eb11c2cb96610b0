"""Walks back through requests a stretch at a time, so that a step costs the same on any size of table."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from sayso_storage.database import Database
from sayso_storage.records import Request, Status
from sayso_storage.request_rows import decode_detail

# The limit comes before the conditions: it is what bounds the walk when few rows meet them.
_STRETCH = """
SELECT id, CASE WHEN status = ANY($3) AND stage >= ($5::integer[])[array_position($4::text[], route)]
                THEN detail END AS detail
FROM requests WHERE id < $1 ORDER BY id DESC LIMIT $2
"""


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
    requests = [decode_detail(row["detail"]) for row in found if row["detail"]]
    return Stretch(requests, found[-1]["id"] if len(found) == rows else None)
