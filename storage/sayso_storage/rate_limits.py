"""The rate limits of chat platforms, which all replicas share.

The clock may be set back. So a wait that ends further off than its own length is cut to that length, counted from now.
"""

from datetime import timedelta

from sayso_storage.db.database import Database

_LEFT = "least(greatest(rate_limits.free_at - clock_timestamp(), '0'), rate_limits.span)"


async def book_time(database: Database, key: str, seconds: float) -> float:
    """Book the next free `seconds` of a limit. Returns the seconds until that booking ends."""
    return await _take_time(database, key, f"{_LEFT} + $2", seconds)


async def block_time(database: Database, key: str, seconds: float) -> None:
    await _take_time(database, key, f"greatest({_LEFT}, $2)", seconds)


async def time_blocked(database: Database, key: str) -> float:
    """The seconds until a block ends; zero if there is none."""
    left: timedelta | None = await database.value(
        f"""WITH cut AS (UPDATE rate_limits SET free_at = clock_timestamp() + span
                         WHERE key = $1 AND free_at > clock_timestamp() + span)
            SELECT {_LEFT} FROM rate_limits WHERE key = $1""",
        key,
    )
    return left.total_seconds() if left else 0


async def _take_time(database: Database, key: str, new_span: str, seconds: float) -> float:
    span: timedelta = await database.value(
        f"""INSERT INTO rate_limits VALUES ($1, clock_timestamp() + $2, $2)
            ON CONFLICT (key) DO UPDATE SET span = {new_span}, free_at = clock_timestamp() + ({new_span})
            RETURNING span""",
        key,
        timedelta(seconds=seconds),
    )
    return span.total_seconds()
