"""The SQL that makes a restored or rewound database safe to serve from."""

from datetime import datetime

import asyncpg
import msgspec
from msgspec.structs import replace

from sayso_gate.model.errors import NewerRecord
from sayso_gate.model.json import to_json
from sayso_gate.model.request import OPEN
from sayso_storage.audit.chain import Seal
from sayso_storage.db.database import Database
from sayso_storage.requests.detail import decode_detail, encode_detail

# Kinds of audit event. A kind and its time outlast any erasure, so verification rests on nothing else.
RESTORED = "restored"
REWOUND = "rewound"
ACKNOWLEDGED = "gap_acknowledged"
COPIED = "copied"

VERSION_LEAP = 1_000_000

_OWED = "channel = 'restore'"


class Erasures(msgspec.Struct, frozen=True):
    """Those that came after a backup."""

    reviewers: list[tuple[str, bool]] = []  # each with whether the operator asked for it
    before: datetime | None = None  # all finished history up to then
    everything: bool = False  # that moment is later than the whole backup


class Since(msgspec.Struct, frozen=True):
    """What a restore knows of the time since its backup."""

    complete: bool = False  # no refusal or choice can be missing
    erasures: Erasures = Erasures()


async def owe(connection: asyncpg.Connection, taken_at: datetime, since: Since) -> None:
    """Leave a note, so that a gate finishes the work if the restore is interrupted after its commit."""
    await connection.execute(f"DELETE FROM channel_memory WHERE {_OWED}")
    await connection.execute("DELETE FROM replicas")  # those that ran when the backup was taken
    # No gate is running, so there are no lost leases to wait out.
    await connection.execute("INSERT INTO leases VALUES ('(grace)', '', '-infinity') ON CONFLICT DO NOTHING")
    notes = "INSERT INTO channel_memory VALUES ('restore', 'taken_at', $1), ('restore', 'since', $2)"
    await connection.execute(notes, taken_at.isoformat(), to_json(since))


async def standing(database: Database, head: Seal | None) -> tuple[bool, str | None]:
    """Whether the trail lacks this head; and, if a restore is unfinished, when its backup was taken."""
    sql = "SELECT lost, taken_at FROM standing($1, $2)"
    [(lost, taken_at)] = await database.fetch(sql, head and head.position, head and head.chain_hash)
    return lost, taken_at


async def known_since(database: Database) -> Since:
    """Nothing is known after a rewind."""
    noted = await database.value(f"SELECT (SELECT value FROM channel_memory WHERE {_OWED} AND key = 'since')")
    return msgspec.json.decode(noted, type=Since) if noted else Since()


async def settle(database: Database) -> None:
    await database.fetch(f"DELETE FROM channel_memory WHERE {_OWED}")


async def live_requests(database: Database) -> list[str]:
    """Those that are open, or whose claim can still be repeated."""
    sql = "SELECT id FROM requests WHERE due_at IS NOT NULL AND (status = 'claimed' OR status = ANY ($1))"
    return [row["id"] for row in await database.fetch(sql, [status.value for status in OPEN])]


async def skip_lost_versions(database: Database, request_id: str) -> None:
    """A replica may remember a version from the lost history. Its number must never come up again."""
    while True:
        detail = await database.value("SELECT detail FROM requests WHERE id = $1", request_id)
        request = decode_detail(database.data_key, request_id, detail)
        if request is None:  # recovery stays owed, for a replica that can read it
            raise NewerRecord
        leapt = replace(request, version=request.version + VERSION_LEAP)
        sql = "UPDATE requests SET version = $3, detail = $4 WHERE id = $1 AND version = $2 RETURNING id"
        if await database.fetch(
            sql, request_id, request.version, leapt.version, encode_detail(database.data_key, leapt)
        ):
            return


async def drop_grants(database: Database) -> int:
    count: int = await database.value(
        "WITH dropped AS (DELETE FROM marks WHERE kind = 'granted' RETURNING 1) SELECT count(*) FROM dropped"
    )
    return count


async def gaps(database: Database) -> list[tuple[str, datetime]]:
    """The kinds and times of the events about lost history, oldest first."""
    sql = "SELECT kind, at FROM audit_events WHERE kind = ANY ($1) AND isfinite(at) ORDER BY id"
    async with database.connection(seconds=None) as connection:
        return [(kind, at) for kind, at in await connection.fetch(sql, [RESTORED, REWOUND, ACKNOWLEDGED, COPIED])]


def unacknowledged(gaps: list[tuple[str, datetime]]) -> bool:
    """Whether a rewind still waits for the operator's word. Copying the folder does not give it."""
    return [kind for kind, _ in gaps if kind != COPIED][-1:] == [REWOUND]
