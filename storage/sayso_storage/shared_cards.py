"""Which items of a batch share a card. Each is named by its request's id and its slot."""

from collections.abc import Sequence

from sayso_storage.db.database import Database

_SHARING = """
SELECT request_id, slot FROM shared_cards
WHERE (lead_id, lead_slot) = (SELECT lead_id, lead_slot FROM shared_cards WHERE (request_id, slot) = ($1, $2))
ORDER BY position
"""
_SHARE = """
INSERT INTO shared_cards (request_id, slot, position, lead_id, lead_slot)
SELECT *, ($1::text[])[1], ($2::integer[])[1] FROM unnest($1::text[], $2::integer[]) WITH ORDINALITY
"""
_OTHERS_PENDING = """
SELECT count(*) FROM unnest($1::text[], $2::integer[]) given (request_id, slot)
JOIN shared_cards own USING (request_id, slot)
JOIN shared_cards other USING (lead_id, lead_slot)
JOIN requests ON id = other.request_id
WHERE other.request_id <> own.request_id AND status = 'pending'
"""


async def sharing(database: Database, request_id: str, slot: int) -> list[tuple[str, int]]:
    """All that are on one card with this one, the lead first. Empty if it is on none yet."""
    return [(row["request_id"], row["slot"]) for row in await database.fetch(_SHARING, request_id, slot)]


async def placed(database: Database, request_ids: Sequence[str]) -> set[tuple[str, int]]:
    rows = await database.fetch("SELECT request_id, slot FROM shared_cards WHERE request_id = ANY ($1)", request_ids)
    return {(row["request_id"], row["slot"]) for row in rows}


async def count_others_pending(database: Database, items: Sequence[tuple[str, int]]) -> int:
    count: int = await database.value(_OTHERS_PENDING, *zip(*items, strict=True))
    return count


async def share(database: Database, items: Sequence[tuple[str, int]]) -> None:
    await database.fetch(_SHARE, *zip(*items, strict=True))
