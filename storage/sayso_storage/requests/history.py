"""Reads the past: earlier requests, a request's events, and the other steps of its workflow."""

from collections.abc import Collection, Mapping
from datetime import datetime
from typing import NamedTuple

import asyncpg

from sayso_gate.model.change import KEPT
from sayso_gate.model.json import Json
from sayso_gate.model.request import Request, Status
from sayso_storage.audit.content import decode_content
from sayso_storage.db.database import Database
from sayso_storage.requests.detail import decode_holding, workflow_hash

# The limit comes before the conditions: it is what bounds the walk when few rows meet them.
_STRETCH = """
SELECT id, CASE WHEN status = ANY($3) AND stage >= ($5::integer[])[array_position($4::text[], route)]
                THEN detail END AS detail
FROM requests WHERE id < $1 ORDER BY id DESC LIMIT $2
"""

_LEARNED = """
SELECT id, CASE WHEN $3::text[] IS NULL OR route = ANY ($3) THEN detail END AS detail
FROM requests WHERE automatic = 'learned' AND id < $1 ORDER BY id DESC LIMIT $2
"""

OF_REVIEW = "kind NOT IN ('created', 'edited', 'revised', 'claimed', 'succeeded', 'failed')"  # as its index has it
_FAILURE = "(SELECT content FROM audit_events WHERE request_id = r.id AND kind = 'failed' LIMIT 1)"


def _latest(kinds: str) -> str:
    return f"""(SELECT at FROM audit_events WHERE request_id = r.id AND {OF_REVIEW} AND kind IN ({kinds})
                ORDER BY request_id DESC, id DESC LIMIT 1)"""


_COURSES = f"""
SELECT r.id, {_latest("'approved', 'rejected', 'replanned', 'revoked', 'answered', 'declined'")},
       coalesce(CASE WHEN r.status IN ('withdrawn', 'expired', 'stale')
                     THEN {_latest("'withdrawn', 'expired', 'voided'")} END, r.changed_at),
       CASE WHEN r.status = 'failed' THEN {_FAILURE} END
FROM unnest($1::text[]) wanted (id), LATERAL (SELECT * FROM requests WHERE id = wanted.id LIMIT 1) r
"""

# Each half repeats the condition of one partial index.
_EVENTS = f"""
(SELECT id, at, kind, content FROM audit_events
 WHERE request_id = $1 AND kind IN ('created', 'edited', 'revised') ORDER BY id DESC LIMIT $2)
UNION ALL
(SELECT id, at, kind, content FROM audit_events
 WHERE request_id = $1 AND {OF_REVIEW} AND kind <> '{KEPT}'
 ORDER BY id DESC LIMIT $2)
ORDER BY id DESC LIMIT $2
"""


class Happening(NamedTuple):
    at: datetime
    kind: str
    facts: Json  # empty once erased


class Course(NamedTuple):
    """What a request's record does not hold of its past."""

    decided_at: datetime | None  # none if it was settled at once, or never
    moved_at: datetime  # when it started, ended or went stale, if it has
    note: str | None  # on a failure


class Stretch(NamedTuple):
    requests: list[Request]  # newest first, and without their encrypted contents
    next: str | None  # none once the oldest request has been passed


async def past_the_newest(database: Database) -> str:
    """An id just above all that there are now."""
    return f"{int(await database.value('SELECT max(id) FROM requests') or '0', 16) + 1:020x}"


async def stretch(
    database: Database,
    after: str,
    rows: int,
    statuses: Collection[Status],
    from_stage: Mapping[str, int],
    words: Collection[str],
) -> Stretch:
    """Of the next `rows` older requests, those with one of the statuses, on a named route from its stage onwards.

    Those whose record lacks one of the case-folded `words` are left out.
    """
    wanted = [status.value for status in statuses]
    found = await database.fetch(_STRETCH, after, rows, wanted, list(from_stage), list(from_stage.values()))
    return _stretch_of(database, found, rows, words)


async def learned_stretch(
    database: Database, after: str | None, rows: int, routes: Collection[str] | None, words: Collection[str]
) -> Stretch:
    """As `stretch`, among the requests that learning approved. With no `routes`, on any."""
    start = after or "~"  # sorts after every id
    found = await database.fetch(_LEARNED, start, rows, None if routes is None else list(routes))
    return _stretch_of(database, found, rows, words)


def _stretch_of(database: Database, found: list[asyncpg.Record], rows: int, words: Collection[str]) -> Stretch:
    requests = decode_holding(database.data_key, (row for row in found if row["detail"]), words)
    return Stretch(requests, found[-1]["id"] if len(found) == rows else None)


async def happenings(database: Database, request_id: str, most: int) -> list[Happening]:
    """The latest events, oldest first. How the action ran has no index, so it is read from the request's row."""
    rows = await database.fetch(_EVENTS, request_id, most)
    ending = await database.fetch(
        f"""SELECT changed_at, status, {_FAILURE} FROM requests r
            WHERE id = $1 AND status IN ('claimed', 'succeeded', 'failed')""",
        request_id,
    )
    found = [
        Happening(at, kind, decode_content(database.data_key, kind, request_id, content) or {})
        for _, at, kind, content in reversed(rows)
    ]
    found += (Happening(at, status, _failure(database, request_id, content)) for at, status, content in ending)
    return sorted(found, key=lambda happening: happening.at)


async def courses(database: Database, request_ids: Collection[str]) -> dict[str, Course]:
    return {
        request_id: Course(decided_at, moved_at, _failure(database, request_id, failure).get("note"))
        for request_id, decided_at, moved_at, failure in await database.fetch(_COURSES, list(request_ids))
    }


def _failure(database: Database, request_id: str, content: bytes | None) -> Json:
    return (decode_content(database.data_key, "failed", request_id, content) if content else None) or {}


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
