"""Reviewers' chat accounts that have been deactivated. Each change opens an epoch, so no commit overlooks it."""

from collections.abc import Sequence
from datetime import datetime

from sayso_gate.model.change import Event
from sayso_storage import epochs
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.learning import UNLOCKS
from sayso_storage.people.roster import NEXT_VERSION

_ADD = "INSERT INTO deactivated_accounts VALUES ($1) ON CONFLICT DO NOTHING RETURNING true"
_DROP = "DELETE FROM deactivated_accounts WHERE address = $1 RETURNING true"


async def set_active(
    database: Database, address: str, active: bool, owner: str | None, events: Sequence[Event], now: datetime
) -> None:
    """The owner's sign-ins end either way, since a replica may have made one just as they left."""
    async with epochs.locked(database) as locked:
        connection = locked.connection
        if not await connection.fetchval(_DROP if active else _ADD, address):
            return
        await connection.execute(NEXT_VERSION)
        await connection.execute("DELETE FROM sign_ins WHERE reviewer = $1", owner)
        await locked.reopen(now)
        for event in events:
            await audit.append_within(connection, database.data_key, event, now)


async def undecided_or_unclaimed(database: Database) -> list[str]:
    """The ids of the requests in which a vote may still count."""
    rows = await database.fetch("SELECT id FROM requests WHERE status IN ('pending', 'approved') ORDER BY id")
    return [row["id"] for row in rows]


async def finish_clearing(database: Database, address: str, owner: str) -> None:
    """Drop the approvals and grants that learning holds of the owner. Their refusals go on locking patterns."""
    async with database.connection() as connection, connection.transaction():
        await connection.execute(f"DELETE FROM marks WHERE reviewer = $1 AND {UNLOCKS}", owner)
        await connection.execute("UPDATE deactivated_accounts SET cleared = true WHERE address = $1", address)
        await connection.execute(NEXT_VERSION)
