"""Which of a requester's waiting requests have a card in a chat, and which are folded into one message there."""

import secrets
from collections.abc import Sequence

import asyncpg
from msgspec import Struct
from msgspec.structs import astuple

from sayso_gate.model.change import Job
from sayso_gate.model.json import to_json
from sayso_storage.chats import Message
from sayso_storage.db.database import Database

FOLD_ID_BYTES = 24

_IN_SCOPE = "(channel, chat, requester) = ($1, $2, $3)"
# A request's row goes a moment after it has ended.
_WAITING = f"card_places p WHERE {_IN_SCOPE} AND (SELECT status FROM requests WHERE id = p.request_id) = 'pending'"
_PLACE = """
INSERT INTO card_places (channel, chat, requester, request_id, slot, digest, folded)
SELECT $1, $2, $3, $4, $5, $6, {folded} WHERE {condition}
ON CONFLICT (request_id, channel, chat) DO UPDATE
SET slot = $5, digest = $6, folded = card_places.folded AND excluded.folded,
    position = CASE WHEN card_places.digest = $6 THEN card_places.position ELSE excluded.position END
RETURNING folded
"""
_CROWDED = f"""
EXISTS (SELECT FROM {_WAITING} AND folded) OR (SELECT count(*) FROM {_WAITING} AND NOT folded) >= $7
"""
_FOLD_IF_CROWDED = f"""
WITH placed AS ({_PLACE.format(folded="true", condition=_CROWDED)}),
opened AS (INSERT INTO folds (id, channel, chat, requester) SELECT $8, $1, $2, $3 FROM placed WHERE folded
           ON CONFLICT DO NOTHING)
SELECT folded FROM placed
"""
_UNFOLD = f"""
WITH unfolded AS (UPDATE card_places SET folded = false
                  WHERE {_IN_SCOPE} AND folded
                    AND (request_id, slot) IN (SELECT * FROM unnest($4::text[], $5::integer[])) RETURNING request_id)
INSERT INTO outbox (kind, lane, flow, payload)
SELECT kind, lane, flow, payload FROM unnest($6::job_write[]) WITH ORDINALITY
WHERE request_id IN (SELECT request_id FROM unfolded) ORDER BY ordinality
"""


class FoldScope(Struct, frozen=True):
    """One requester's cards in one chat."""

    channel: str
    chat: str
    requester: str


class Place(Struct, frozen=True):
    request_id: str
    slot: int
    digest: str
    position: int = 0


class Fold(Struct, frozen=True):
    id: str
    scope: FoldScope
    message: Message | None
    shown_count: int
    shown_up_to: int


class Folds:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def fold_if_crowded(self, scope: FoldScope, place: Place, most_open: int) -> bool:
        """Whether the request is folded now. One that has been given a card in this chat never is."""
        fold_id = secrets.token_hex(FOLD_ID_BYTES)
        return bool(await self._database.value(_FOLD_IF_CROWDED, *_columns(scope, place), most_open, fold_id))

    async def keep_open(self, scope: FoldScope, place: Place) -> None:
        await self._database.fetch(_PLACE.format(folded="false", condition="true"), *_columns(scope, place))

    async def vacate(self, scope: FoldScope, request_ids: Sequence[str]) -> None:
        await self._database.fetch(
            f"DELETE FROM card_places WHERE {_IN_SCOPE} AND request_id = ANY ($4)", *astuple(scope), request_ids
        )

    async def any_folded(self, scope: FoldScope, request_ids: Sequence[str]) -> bool:
        sql = f"SELECT true FROM card_places WHERE {_IN_SCOPE} AND folded AND request_id = ANY ($4)"
        return bool(await self._database.value(sql, *astuple(scope), request_ids))

    async def unfold(self, scope: FoldScope, jobs: Sequence[Job]) -> None:
        """Queue each job whose very card is still folded, and count its card as open from now on."""
        writes = [(job.payload["request_id"], job.kind, job.lane, job.flow, to_json(job.payload)) for job in jobs]
        ids, slots = ([job.payload[key] for job in jobs] for key in ("request_id", "slot"))
        await self._database.fetch(_UNFOLD, *astuple(scope), ids, slots, writes)

    async def count_open(self, scope: FoldScope) -> int:
        count: int = await self._database.value(f"SELECT count(*) FROM {_WAITING} AND NOT folded", *astuple(scope))
        return count

    async def folded(self, scope: FoldScope) -> list[Place]:
        """Oldest first."""
        sql = f"SELECT request_id, slot, digest, position FROM {_WAITING} AND folded ORDER BY position"
        return [Place(*row) for row in await self._database.fetch(sql, *astuple(scope))]

    async def queue_if_folding(self, scope: FoldScope, job: Job) -> None:
        """Queue a fold's job if the scope has a fold, unless one waits in that flow already."""
        await self._database.fetch(
            f"""INSERT INTO outbox (kind, lane, flow, payload) SELECT $4, $5, $6, $7 FROM folds WHERE {_IN_SCOPE}
                ON CONFLICT DO NOTHING""",
            *astuple(scope),
            job.kind,
            job.lane,
            job.flow,
            to_json(job.payload),
        )

    async def of_scope(self, scope: FoldScope) -> Fold | None:
        return _first(await self._database.fetch(f"SELECT * FROM folds WHERE {_IN_SCOPE}", *astuple(scope)))

    async def get(self, fold_id: str) -> Fold | None:
        return _first(await self._database.fetch("SELECT * FROM folds WHERE id = $1", fold_id))

    async def mark_shown(self, fold: Fold, message: Message, count: int, up_to: int) -> None:
        await self._database.fetch(
            "UPDATE folds SET message_chat = $2, message_id = $3, shown_count = $4, shown_up_to = $5 WHERE id = $1",
            fold.id,
            message.chat,
            message.id,
            count,
            up_to,
        )

    async def close(self, fold: Fold) -> None:
        await self._database.fetch("DELETE FROM folds WHERE id = $1", fold.id)


def _columns(scope: FoldScope, place: Place) -> tuple[object, ...]:
    return *astuple(scope), place.request_id, place.slot, place.digest


def _first(rows: Sequence[asyncpg.Record]) -> Fold | None:
    for row in rows:
        message = Message(row["message_chat"], row["message_id"]) if row["message_id"] else None
        scope = FoldScope(row["channel"], row["chat"], row["requester"])
        return Fold(row["id"], scope, message, row["shown_count"], row["shown_up_to"])
    return None
