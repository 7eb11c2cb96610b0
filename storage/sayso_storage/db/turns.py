"""How replicas take turns: leases on work, and shares of a rate limit."""

from datetime import timedelta

from sayso_storage.db.database import Database


async def take_lease(database: Database, name: str, holder: str, seconds: float) -> bool:
    """Take a lease that is free or has run out, or extend one's own.

    A crash or a failover empties this unlogged table while the holders work on. The row `(grace)` goes with it, and
    none is handed out until those that were lost would have run out.
    """
    taken = await database.fetch(
        """WITH noticed AS (INSERT INTO leases VALUES ('(grace)', '', clock_timestamp() + $3) ON CONFLICT DO NOTHING)
           INSERT INTO leases
           SELECT $1, $2, clock_timestamp() + $3 FROM leases WHERE name = '(grace)' AND ends_at < clock_timestamp()
           ON CONFLICT (name) DO UPDATE SET holder = $2, ends_at = clock_timestamp() + $3
           WHERE leases.holder = $2 OR leases.ends_at < clock_timestamp()
           RETURNING true""",
        name,
        holder,
        timedelta(seconds=seconds),
    )
    return bool(taken)


async def release_lease(database: Database, name: str, holder: str) -> None:
    await database.fetch("DELETE FROM leases WHERE name = $1 AND holder = $2", name, holder)


async def book_time(database: Database, key: str, seconds: float) -> float:
    """Book the next free `seconds` of a limit. Returns the seconds until that booking ends."""
    left: timedelta = await database.value(
        """INSERT INTO rate_limits VALUES ($1, clock_timestamp() + $2)
           ON CONFLICT (key) DO UPDATE SET free_at = greatest(rate_limits.free_at, clock_timestamp()) + $2
           RETURNING free_at - clock_timestamp()""",
        key,
        timedelta(seconds=seconds),
    )
    return left.total_seconds()


async def block_time(database: Database, key: str, seconds: float) -> None:
    await database.fetch(
        """INSERT INTO rate_limits VALUES ($1, clock_timestamp() + $2)
           ON CONFLICT (key) DO UPDATE SET free_at = greatest(rate_limits.free_at, clock_timestamp() + $2)""",
        key,
        timedelta(seconds=seconds),
    )


async def time_blocked(database: Database, key: str) -> float:
    """The seconds until a block ends; zero or less if there is none."""
    rows = await database.fetch("SELECT free_at - clock_timestamp() AS remaining FROM rate_limits WHERE key = $1", key)
    return float(rows[0]["remaining"].total_seconds()) if rows else 0
