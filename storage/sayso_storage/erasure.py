"""The SQL of erasure. Tables are walked in windows of ids, so no statement grows with the history, and the writes of
running requests pay for no further index.
"""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import msgspec

from sayso_gate.model.change import KEPT, Event
from sayso_gate.model.learning import NOBODY
from sayso_gate.model.request import Request
from sayso_storage.audit.chain import ERASURE
from sayso_storage.audit.content import decode_content
from sayso_storage.db.database import Database
from sayso_storage.learning import REFUSES, UNLOCKS
from sayso_storage.learning_rows import decrypt_decision
from sayso_storage.requests.detail import decode_detail, decrypt_detail, encode_detail, workflow_hash

ROWS_AT_ONCE = 1000
HISTORY_ERASED = "history_erased"  # the event that says who asked for an erasure

Table = Literal["marks", "decisions", "requests", "audit_events"]


@dataclass(frozen=True)
class Selection:
    """Narrows a window. Each part that is given must hold."""

    before: datetime | None = None
    reviewer: str | None = None
    words: Sequence[str] | None = None  # a row's JSON holds one of these strings


@dataclass(frozen=True)
class Window:
    after: int | str
    last: int | str
    final: bool


_WITHIN = "id > $1 AND id <= $2"
_BEFORE = "coalesce($3::timestamptz, 'infinity')"

_SELECTED = f"{_WITHIN} AND at < {_BEFORE} AND ($4::text IS NULL OR reviewer = $4)"
# A refusal stays as a bare lock. Without it, the refused action and whatever it had cancelled would pass again.
_ERASE_ENTRIES = f"""
WITH dropped AS (DELETE FROM marks WHERE {_SELECTED} AND {UNLOCKS})
UPDATE marks SET reviewer = '{NOBODY}', content = '', family = NULL, tool = NULL, requester = NULL, request_id = NULL,
    batch = NULL
WHERE {_SELECTED} AND {REFUSES} AND content <> ''
"""
_OUTLASTING_RECORDS = f"""
SELECT DISTINCT key, reviewer FROM marks refusal
WHERE {_SELECTED} AND {REFUSES} AND reviewer <> '{NOBODY}' AND EXISTS (
    SELECT FROM marks WHERE (key, reviewer) = (refusal.key, refusal.reviewer) AND kind = 'approved' AND at >= {_BEFORE})
"""
_DROP_DECISIONS = f"WITH gone AS (DELETE FROM decisions WHERE {_SELECTED} RETURNING 1) SELECT count(*) FROM gone"
# The bare answer stays, so that the team's figures remain true and no tool comes to look as if it was never refused.
_DISOWN_DECISIONS = f"""
WITH gone AS (UPDATE decisions SET reviewer = '{NOBODY}', content = '' WHERE {_SELECTED} RETURNING 1)
SELECT count(*) FROM gone
"""
_REQUESTS = f"""
SELECT id, detail FROM requests
WHERE {_WITHIN} AND changed_at < {_BEFORE} AND octet_length(sealed) > 0
"""
# A revision that is kept in full is erased whole or not at all, so there is no need to read it.
_EVENTS = f"""
SELECT id, kind, request_id, CASE WHEN kind <> '{KEPT}' THEN content END FROM audit_events event
WHERE {_WITHIN} AND at < {_BEFORE} AND content IS NOT NULL AND kind <> '{ERASURE}'
  AND ((SELECT due_at FROM requests r WHERE r.id = event.request_id) IS NOT NULL) = $4
"""
# The status and the idempotency hash are not among the columns, so nothing that was spent can be used again.
_REWRITE = """
WITH wanted AS (
    SELECT * FROM unnest($1::text[], $2::integer[], $3::bytea[], $4::bytea[], $5::bytea[], $9::text[])
                  wanted (id, version, workflow_hash, action_hash, detail, automatic)
), written AS (
    UPDATE requests r
    SET version = w.version, workflow_hash = w.workflow_hash, action_hash = w.action_hash, detail = w.detail,
        automatic = w.automatic, sealed = CASE WHEN $6 THEN '' ELSE r.sealed END
    FROM wanted w WHERE r.id = w.id AND r.version = w.version - 1
    RETURNING r.id
), unlinked AS (
    DELETE FROM card_messages m USING unnest($7::text[], $8::integer[]) card (request_id, slot)
    WHERE (m.request_id, m.slot) = (card.request_id, card.slot)
)
SELECT count(*) FROM written
"""


async def window_after(database: Database, table: Table, position: str) -> Window:
    """An empty `position` is the table's start."""
    after = position if table == "requests" else int(position or 0)
    sql = f"SELECT max(id), count(*) FROM (SELECT id FROM {table} WHERE id > $1 ORDER BY id LIMIT $2) ids"
    [(last, count)] = await database.fetch(sql, after, ROWS_AT_ONCE)
    return Window(after, last or after, final=count < ROWS_AT_ONCE)


async def windows(database: Database, table: Table) -> AsyncIterator[Window]:
    yield (window := await window_after(database, table, ""))
    while not window.final:
        yield (window := await window_after(database, table, str(window.last)))


async def has_rows_of_own(database: Database, reviewer: str) -> bool:
    """An absence, a sign-in or a daily digest."""
    sql = """SELECT $1 IN (SELECT reviewer FROM absences UNION ALL SELECT reviewer FROM sign_ins
                           UNION ALL SELECT reviewer FROM daily_digests)"""
    return bool(await database.value(sql, reviewer))


async def erase_entries(database: Database, window: Window, selection: Selection) -> None:
    """All but the opt-outs to be asked."""
    await database.fetch(_ERASE_ENTRIES, window.after, window.last, selection.before, selection.reviewer)


async def records_losing_a_refusal(database: Database, window: Window, selection: Selection) -> list[tuple[bytes, str]]:
    """Those that would keep later approvals, each as a pattern's key and a reviewer."""
    rows = await database.fetch(_OUTLASTING_RECORDS, window.after, window.last, selection.before, selection.reviewer)
    return [(key, reviewer) for key, reviewer in rows]


async def drop_approvals(database: Database, key: bytes, reviewer: str) -> None:
    await database.fetch("DELETE FROM marks WHERE key = $1 AND reviewer = $2 AND kind = 'approved'", key, reviewer)


async def erase_decisions(database: Database, window: Window, selection: Selection) -> int:
    sql = _DROP_DECISIONS if selection.reviewer is None else _DISOWN_DECISIONS
    count: int = await database.value(sql, window.after, window.last, selection.before, selection.reviewer)
    return count


async def commented_by_colleagues(database: Database, requests: Sequence[Request], selection: Selection) -> set[str]:
    """The ids of those whose comment is not the selected reviewer's. A request does not record who wrote it."""
    comments = {request.id: request.comment for request in requests if request.comment}
    if selection.reviewer is None or not comments:
        return set()
    sql = "SELECT request_id, content FROM decisions WHERE request_id = ANY ($1) AND reviewer <> $2"
    return {
        request_id
        for request_id, content in await database.fetch(sql, list(comments), selection.reviewer)
        if decrypt_decision(database.data_key, request_id, content).comment == comments[request_id]
    }


async def requests_in(database: Database, window: Window, selection: Selection) -> list[Request | None]:
    """Without their encrypted parts, and None for a newer release's. Those emptied already are left out."""
    rows = await database.fetch(_REQUESTS, window.after, window.last, selection.before)
    key, words = database.data_key, _quoted(selection)
    return [decode_detail(key, *row) for row in rows if _mentions(decrypt_detail(key, *row), words)]


async def events_in(
    database: Database, window: Window, selection: Selection, *, under_way: bool = False
) -> dict[int, Event]:
    """By id. Those of requests that are still `under_way`, or else all the others."""
    rows = await database.fetch(_EVENTS, window.after, window.last, selection.before, under_way)
    return {
        event_id: Event(kind, request_id, decode_content(database.data_key, kind, request_id, content) or {})
        for event_id, kind, request_id, content in rows
    }


async def rewrite(database: Database, requests: Sequence[Request], *, emptied: bool) -> int:
    """Store the next versions of finished requests, and unlink the cards that have lost their chat.

    Returns how many landed: a request that has changed meanwhile does not.
    """
    cards = [(request.id, slot) for request in requests for slot, card in enumerate(request.cards) if not card.chat]
    count: int = await database.value(
        _REWRITE,
        [request.id for request in requests],
        [request.version for request in requests],
        [workflow_hash(database.data_key, request.requester, request.workflow) for request in requests],
        [request.action_hash for request in requests],
        [encode_detail(database.data_key, request) for request in requests],
        emptied,
        [request_id for request_id, _ in cards],
        [slot for _, slot in cards],
        [request.automatic for request in requests],
    )
    return count


def _quoted(selection: Selection) -> list[bytes] | None:
    return None if selection.words is None else [msgspec.json.encode(word) for word in selection.words]


def _mentions(record: bytes, words: list[bytes] | None) -> bool:
    return words is None or any(word in record for word in words)
