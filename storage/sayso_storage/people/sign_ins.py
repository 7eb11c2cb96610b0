"""The rows of sign-in links and of the sign-ins that they become."""

from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from typing import Any, Literal

import asyncpg
from msgspec import Struct

from sayso_gate.model.change import Event, Job
from sayso_storage.audit import events as audit
from sayso_storage.db.database import Database
from sayso_storage.outbox import ENQUEUE_FROM, job_writes

Kind = Literal["link", "cookie"]
Method = Literal["link", "sso"]


class SignIn(Struct, frozen=True):
    id: str
    reviewer: str
    method: Method
    started_at: datetime | None
    last_used_at: datetime | None
    expires_at: datetime


class Allowed(Struct, frozen=True):
    """The sign-ins that a configuration lets stand."""

    reviewers: Collection[str]
    links: bool
    admission_digests: Collection[bytes]  # of single sign-ons


_EXCHANGE = f"""
WITH exchanged AS (
    UPDATE sign_ins SET token_hash = $3, link_hash = $2, kind = 'cookie', started_at = $4, expires_at = $5
    WHERE token_hash = $2 AND kind = 'link' RETURNING 1
), queued AS ({ENQUEUE_FROM} WHERE EXISTS (SELECT FROM exchanged))
SELECT FROM exchanged
"""


_USE = """
WITH found AS (SELECT * FROM sign_ins WHERE token_hash = $1 AND kind = 'cookie' AND expires_at > $2),
noted AS (
    UPDATE sign_ins SET used_at = $2 WHERE token_hash IN (
        SELECT token_hash FROM found WHERE used_at IS NULL OR used_at <= $2 - interval '1 minute'))
SELECT reviewer FROM found
"""


async def add_link(
    database: Database, token_hash: bytes, reviewer: str, method: Method, now: datetime, expires_at: datetime
) -> None:
    """Also clears out what has expired, so the table needs no sweeper."""
    await database.fetch(
        """WITH expired AS (DELETE FROM sign_ins WHERE expires_at <= $3)
           INSERT INTO sign_ins (token_hash, kind, reviewer, expires_at, method) VALUES ($1, 'link', $2, $4, $5)""",
        token_hash,
        reviewer,
        now,
        expires_at,
        method,
    )


async def holder(database: Database, kind: Kind, token_hash: bytes, now: datetime) -> str | None:
    reviewer: str | None = await database.value(
        "SELECT reviewer FROM sign_ins WHERE token_hash = $1 AND kind = $2 AND expires_at > $3", token_hash, kind, now
    )
    return reviewer


async def use(database: Database, cookie_hash: bytes, now: datetime) -> str | None:
    """As `holder`, noting the time at most once a minute."""
    reviewer: str | None = await database.value(_USE, cookie_hash, now)
    return reviewer


async def in_force(database: Database, now: datetime) -> list[SignIn]:
    sql = """SELECT id, reviewer, method, started_at, used_at, expires_at FROM sign_ins
             WHERE kind = 'cookie' AND expires_at > $1 ORDER BY reviewer, started_at NULLS FIRST, expires_at"""
    return [SignIn(*row) for row in await database.fetch(sql, now)]


async def exchange(
    database: Database,
    link_hash: bytes,
    cookie_hash: bytes,
    now: datetime,
    expires_at: datetime,
    announcements: Sequence[Job],
    event: Event,
) -> bool:
    """Turn a link into a sign-in, which never lands without its announcements and event. Of rivals, one succeeds."""
    async with database.connection() as connection, connection.transaction():
        exchanged = await connection.fetch(
            _EXCHANGE, job_writes(announcements), link_hash, cookie_hash, now, expires_at
        )
        if exchanged:
            await audit.append_within(connection, database.data_key, event, now)
    return bool(exchanged)


async def vouch(
    database: Database, link_hash: bytes, admission_digest: bytes, groups: Sequence[str], epoch: bytes | None
) -> bool:
    """Note what the provider has said for a link, unless `epoch`, by which that was judged, is over.

    Its latest word on groups also holds for the reviewer's earlier single sign-ons.
    """
    sql = """UPDATE sign_ins SET grounds = $2, groups = $3
             WHERE method = 'sso' AND reviewer = (SELECT reviewer FROM sign_ins WHERE token_hash = $1)
                 AND $4 = (SELECT configured FROM epochs ORDER BY number DESC LIMIT 1)
             RETURNING 1"""
    async with database.connection() as connection, connection.transaction(isolation="read_committed"):
        await connection.execute("LOCK TABLE epochs IN SHARE MODE")  # so that the next epoch finds this digest
        return bool(await connection.fetch(sql, link_hash, admission_digest, list(groups), epoch))


async def end(database: Database, reviewer: str, link_hash: bytes, event: Event, now: datetime) -> bool:
    """Drop the sign-in that a link became, and the reviewer's unused links. The event lands if any was in force."""
    sql = """WITH gone AS (DELETE FROM sign_ins WHERE reviewer = $1 AND (link_hash = $2 OR kind = 'link') RETURNING *)
             SELECT kind FROM gone WHERE expires_at > $3"""
    async with database.connection() as connection, connection.transaction():
        kinds = [row["kind"] for row in await connection.fetch(sql, reviewer, link_hash, now)]
        if kinds:
            await audit.append_within(connection, database.data_key, event, now)
    return "cookie" in kinds


async def end_all(
    database: Database, reviewer: str | None, only: str | None, event_for: Callable[[str], Event], now: datetime
) -> int:
    """Drop a reviewer's sign-ins and links, or everyone's. With the id in `only`, no other sign-in goes.

    An event lands for each reviewer who lost anything. Returns how many sign-ins were in force.
    """
    sql = """WITH gone AS (
                 DELETE FROM sign_ins
                 WHERE reviewer = coalesce($1, reviewer) AND (id = coalesce($2, id) OR kind = 'link') RETURNING *)
             SELECT reviewer, count(*) FILTER (WHERE kind = 'cookie') AS ended FROM gone
             WHERE expires_at > $3 GROUP BY reviewer ORDER BY reviewer"""
    async with database.connection() as connection, connection.transaction():
        rows = await connection.fetch(sql, reviewer, only, now)
        for row in rows:
            await audit.append_within(connection, database.data_key, event_for(row["reviewer"]), now)
    return sum(row["ended"] for row in rows)


async def rename(database: Database, old_hash: bytes, new_hash: bytes) -> bool:
    """Give a sign-in another cookie. Of rivals, one succeeds."""
    sql = "UPDATE sign_ins SET token_hash = $2 WHERE token_hash = $1 AND kind = 'cookie' RETURNING reviewer"
    return bool(await database.fetch(sql, old_hash, new_hash))


async def drop(database: Database, token_hash: bytes) -> None:
    await database.fetch("DELETE FROM sign_ins WHERE token_hash = $1", token_hash)


async def drop_of(database: Database, reviewer: str | None) -> None:
    """One reviewer's links and sign-ins, or with None everyone's."""
    await database.fetch("DELETE FROM sign_ins WHERE $1::text IS NULL OR reviewer = $1", reviewer)


async def keep_only(database: "asyncpg.Connection[Any]", allowed: Allowed) -> None:
    sql = """DELETE FROM sign_ins WHERE reviewer <> ALL ($1::text[])
             OR CASE method WHEN 'link' THEN NOT $2 ELSE (grounds = ANY ($3::bytea[])) IS NOT TRUE END"""
    await database.fetch(sql, list(allowed.reviewers), allowed.links, list(allowed.admission_digests))
