"""The leases on work that one replica does at a time.

The clock may be set back. So a lease that ends further off than its own length is cut to that length, counted from now.
"""

from datetime import timedelta

from sayso_storage.db.database import Database

_OVERLONG = "leases.ends_at > clock_timestamp() + $3 + interval '1 second'"
_IS_FREE = "leases.holder = $2 OR leases.ends_at < clock_timestamp()"
_TAKE_LEASE = f"""
WITH noticed AS (INSERT INTO leases VALUES ('(grace)', '', clock_timestamp() + $3) ON CONFLICT DO NOTHING),
cut AS (UPDATE leases SET ends_at = clock_timestamp() + $3 WHERE name = '(grace)' AND {_OVERLONG})
INSERT INTO leases
SELECT $1, $2, clock_timestamp() + $3 FROM leases WHERE name = '(grace)' AND ends_at < clock_timestamp()
ON CONFLICT (name) DO UPDATE
SET holder = CASE WHEN {_IS_FREE} THEN $2 ELSE leases.holder END, ends_at = clock_timestamp() + $3
WHERE {_IS_FREE} OR {_OVERLONG}
RETURNING holder = $2
"""


async def take_lease(database: Database, name: str, holder: str, seconds: float) -> bool:
    """Take a lease that is free or has run out, or extend one's own. All leases have the same length.

    A crash or a failover empties this unlogged table while the holders work on. The row `(grace)` goes with it, and
    none is handed out until those that were lost would have run out.
    """
    return bool(await database.value(_TAKE_LEASE, name, holder, timedelta(seconds=seconds)))


async def release_lease(database: Database, name: str, holder: str) -> None:
    await database.fetch("DELETE FROM leases WHERE name = $1 AND holder = $2", name, holder)
