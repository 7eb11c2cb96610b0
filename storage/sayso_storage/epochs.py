"""The epochs, each of which names the rights that were in force, and the roll calls among replicas.

The latest row holds the truth, and `commit_changes` refuses a write that was judged by another epoch. Opening an epoch
waits for the commits under way, so none that was judged by the old rights lands after it.
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg

from sayso_gate.model.change import Event
from sayso_gate.model.keys import DataKey
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.halts import HALTED_REQUESTERS
from sayso_storage.people import digests, sign_ins

LATEST_EPOCH = "FROM epochs ORDER BY number DESC LIMIT 1"
# Every commit holds one of these rows while it reads the epoch. They are written as well as locked, so that a commit
# at a stricter isolation level than the default starts again instead of going on with what it has read.
_STOP_COMMITS = """
UPDATE requester_loads SET commits = commits
WHERE requester = ANY (ARRAY(SELECT requester FROM requester_loads ORDER BY requester FOR UPDATE))
"""
_OPEN = """INSERT INTO epochs (number, configured, fingerprint, settings)
           VALUES ($1, $2, $2::bytea || deactivated_digest(), $3)"""


class Epoch(NamedTuple):
    number: int
    fingerprint: bytes  # of the configuration; commits are also checked against the deactivated accounts

    def next(self, fingerprint: bytes, now: datetime) -> "Epoch":
        """Numbered from the clock, so that one opened after a rewind outranks those that the database has lost."""
        return Epoch(max(self.number + 1, int(now.timestamp() * 1e6)), fingerprint)


NO_EPOCH = Epoch(0, b"")


class Reply(NamedTuple):
    """One replica's row in a roll call."""

    address: str
    answer: str | None


async def latest(database: Database) -> Epoch:
    rows = await database.fetch(f"SELECT number, configured {LATEST_EPOCH}")
    return Epoch(*rows[0]) if rows else NO_EPOCH


async def latest_with_halts(database: Database) -> tuple[Epoch, frozenset[str]]:
    """With the requesters that are halted, in the same round trip."""
    rows = await database.fetch(f"SELECT number, configured, {HALTED_REQUESTERS} AS halted {LATEST_EPOCH}")
    return (Epoch(*rows[0][:2]), frozenset(rows[0]["halted"])) if rows else (NO_EPOCH, frozenset())


class LockedEpochs:
    """One transaction, during which nobody else opens an epoch."""

    def __init__(self, connection: "asyncpg.Connection[Any]", key: DataKey) -> None:
        self.connection = connection
        self._key = key

    async def latest(self) -> tuple[Epoch, bytes | None]:
        """With its encrypted settings."""
        row = await self.connection.fetchrow(f"SELECT number, configured, settings {LATEST_EPOCH}")
        return (Epoch(row["number"], row["configured"]), row["settings"]) if row else (NO_EPOCH, None)

    async def has_seen(self, fingerprint: bytes) -> bool:
        return bool(await self.connection.fetchval("SELECT true FROM epochs WHERE configured = $1", fingerprint))

    async def reopen(self, now: datetime) -> Epoch:
        """Open an epoch with the same configuration: a reload confirmed it, or an account's standing changed."""
        latest, settings = await self.latest()
        await self._insert(epoch := latest.next(latest.fingerprint, now), settings)
        return epoch

    async def _insert(self, epoch: Epoch, settings: bytes | None) -> None:
        await self.connection.execute(_STOP_COMMITS)
        await self.connection.execute("UPDATE epochs SET settings = NULL WHERE settings IS NOT NULL")
        await self.connection.execute(_OPEN, *epoch, settings)

    async def open(
        self, epoch: Epoch, settings: bytes, allowed: sign_ins.Allowed, event: Event | None, now: datetime
    ) -> None:
        """Once this is committed, no write that was judged by other rights can land."""
        await self._insert(epoch, settings)
        await sign_ins.keep_only(self.connection, allowed)  # so that undoing the change revives none
        await digests.keep_only(self.connection, allowed.reviewers)
        if event:
            await audit.append_within(self.connection, self._key, event, now)


@asynccontextmanager
async def locked(database: Database) -> AsyncIterator[LockedEpochs]:
    async with database.connection() as connection, connection.transaction(isolation="read_committed"):
        # Every commit waits for this transaction, so a replica that freezes in it must not hold them for long.
        await connection.execute(
            "SET LOCAL idle_in_transaction_session_timeout = '5s'; LOCK TABLE epochs IN SHARE ROW EXCLUSIVE MODE"
        )
        yield LockedEpochs(connection, database.data_key)


async def attend(database: Database, replica: str, address: str) -> list[tuple[str, str | None]]:
    """Be on the list of replicas. Returns the roll calls that wait for an answer, each with what it asks to reload."""
    sql = """WITH listed AS (INSERT INTO replicas VALUES ($1, $2) ON CONFLICT DO NOTHING)
             SELECT id, reload FROM roll_calls WHERE replica = $1 AND answer IS NULL"""
    return [(row["id"], row["reload"]) for row in await database.fetch(sql, replica, address)]


async def leave(database: Database, replica: str) -> None:
    await database.fetch("DELETE FROM replicas WHERE id = $1", replica)


async def answer(database: Database, call: str, replica: str, text: str) -> None:
    await database.fetch("UPDATE roll_calls SET answer = $3 WHERE id = $1 AND replica = $2", call, replica, text)


async def begin_call(database: Database, call: str, reload: str | None, but: str, only: str | None = None) -> None:
    sql = "INSERT INTO roll_calls SELECT $1, id, address, $2 FROM replicas WHERE id <> $3 AND id = coalesce($4, id)"
    await database.fetch(sql, call, reload, but, only)


async def replies(database: Database, call: str) -> list[Reply]:
    return [Reply(*row) for row in await database.fetch("SELECT address, answer FROM roll_calls WHERE id = $1", call)]


async def end_call(database: Database, call: str) -> list[Reply]:
    """Those who stayed silent are struck off. One that lives after all puts itself back."""
    sql = """WITH ended AS (DELETE FROM roll_calls WHERE id = $1 RETURNING *),
             struck AS (DELETE FROM replicas WHERE id IN (SELECT replica FROM ended WHERE answer IS NULL))
             SELECT address, answer FROM ended ORDER BY address"""
    return [Reply(*row) for row in await database.fetch(sql, call)]
