"""The changes that people make to their marks by hand. Each commits together with its audit event."""

from datetime import datetime

from msgspec.structs import astuple

from sayso_storage import audit
from sayso_storage.database import Database
from sayso_storage.learning_records import EVERYONE, Mark
from sayso_storage.marks import MARK_COLUMNS
from sayso_storage.records import Event

NOBODY = ""  # in place of a reviewer, on a refusal that is off their record but still locks its pattern

_THEIRS = f"$2 IN (reviewer, '{EVERYONE}')"

_ADD_WISH = f"""
INSERT INTO marks ({MARK_COLUMNS}) SELECT * FROM unnest($1::mark_write[]) wish
WHERE NOT EXISTS (SELECT FROM marks WHERE key = wish.key AND standing AND kind = wish.kind AND reviewer = wish.reviewer)
"""
_FORGET = f"""
WITH dropped AS (DELETE FROM marks WHERE key = ANY ($1) AND {_THEIRS} AND kind IN ('approved', 'granted'))
UPDATE marks SET reviewer = '{NOBODY}' WHERE key = ANY ($1) AND {_THEIRS} AND kind IN ('rejected', 'edited')
"""


async def add_wish(database: Database, wish: Mark, event: Event) -> None:
    await _change(database, event, wish.at, _ADD_WISH, [astuple(wish)])


async def drop_wish(database: Database, key: bytes, reviewer: str, event: Event, at: datetime) -> None:
    """Only the wish under that very name: the operator's for everyone and a reviewer's own do not undo each other."""
    sql = "DELETE FROM marks WHERE key = $1 AND standing AND kind = 'keep_asking' AND reviewer = $2"
    await _change(database, event, at, sql, key, reviewer)


async def drop_grants(database: Database, key: bytes, reviewer: str, event: Event, at: datetime) -> None:
    sql = f"DELETE FROM marks WHERE key = $1 AND standing AND kind = 'granted' AND {_THEIRS}"
    await _change(database, event, at, sql, key, reviewer)


async def forget(database: Database, keys: list[bytes], reviewer: str, event: Event, at: datetime) -> None:
    await _change(database, event, at, _FORGET, keys, reviewer)


async def _change(database: Database, event: Event, at: datetime, sql: str, *args: object) -> None:
    async with database.connection() as connection, connection.transaction():
        await connection.execute(sql, *args)
        await audit.append(connection, event, at)
