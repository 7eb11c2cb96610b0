"""The leases of waiters, timed by the database's clock so that every replica agrees."""

from sayso_storage.db.database import Database


async def renew(database: Database, request_id: str, waiter: str, seconds: float) -> None:
    await database.fetch(
        """INSERT INTO waiter_leases VALUES ($1, $2, clock_timestamp() + make_interval(secs => $3))
           ON CONFLICT (request_id, waiter) DO UPDATE SET held_until = excluded.held_until""",
        request_id,
        waiter,
        seconds,
    )


async def release(database: Database, request_id: str, waiter: str) -> None:
    await database.fetch("DELETE FROM waiter_leases WHERE request_id = $1 AND waiter = $2", request_id, waiter)


async def lapsed(database: Database) -> list[tuple[str, str]]:
    """Each as its request's id and its waiter."""
    rows = await database.fetch("SELECT request_id, waiter FROM waiter_leases WHERE held_until < clock_timestamp()")
    return [(row["request_id"], row["waiter"]) for row in rows]
