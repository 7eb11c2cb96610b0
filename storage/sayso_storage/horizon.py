"""The moment before which all finished history has been erased."""

from datetime import UTC, datetime, timedelta
from typing import Any

import asyncpg

from sayso_storage.db.database import Database

_ADVANCE = """
INSERT INTO channel_memory AS noted (channel, key, value) VALUES ('erasure', 'horizon', $1)
ON CONFLICT (channel, key) DO UPDATE SET value = $1 WHERE noted.value::timestamptz < $1::timestamptz
"""
NOTED = "SELECT value::timestamptz FROM channel_memory WHERE channel = 'erasure' AND key = 'horizon'"
_NEWEST_EMPTIED = "SELECT max(id) FROM requests WHERE id >= $1 AND octet_length(sealed) = 0"
_ANY_BEFORE = "SELECT min(id) < $1 FROM requests"

_TIME_DIGITS = 13  # a request's id starts with the microsecond of its creation, in hexadecimal
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


def first_id_at(moment: datetime) -> str:
    """No request that was made since then has a lower id."""
    return f"{int(moment.timestamp() * 1e6):0{_TIME_DIGITS}x}"


async def advance(database: "Database | asyncpg.Connection[Any]", moment: datetime) -> None:
    await database.fetch(_ADVANCE, moment.isoformat())


async def later_than(database: Database, since: datetime) -> datetime | None:
    """The horizon, if it cuts into the time since then."""
    horizon: datetime | None = await database.value(NOTED)
    # Release 0.1.0 noted nothing, but the requests that it emptied tell how far it went.
    if emptied := await database.value(_NEWEST_EMPTIED, first_id_at(max(since, horizon or since))):
        horizon = _EPOCH + (int(emptied[:_TIME_DIGITS], 16) + 2) * _MICROSECOND  # past it, however the id was rounded
    if not horizon or horizon <= since:
        return None
    # Retention moves the horizon even where nothing is that old. An erased request keeps its row.
    return horizon if await database.value(_ANY_BEFORE, first_id_at(horizon)) else None
