"""The rows of sign-in links and of the sign-ins that they become."""

from collections.abc import Collection
from datetime import datetime
from typing import Any, Literal

import asyncpg

from sayso_storage.db.database import Database

Kind = Literal["link", "cookie"]


async def add_link(database: Database, token_hash: bytes, reviewer: str, now: datetime, expires_at: datetime) -> None:
    """Also clears out what has expired, so the table needs no sweeper."""
    await database.fetch(
        """WITH expired AS (DELETE FROM sign_ins WHERE expires_at <= $3)
           INSERT INTO sign_ins (token_hash, kind, reviewer, expires_at) VALUES ($1, 'link', $2, $4)""",
        token_hash,
        reviewer,
        now,
        expires_at,
    )


async def holder(database: Database, kind: Kind, token_hash: bytes, now: datetime) -> str | None:
    reviewer: str | None = await database.value(
        "SELECT reviewer FROM sign_ins WHERE token_hash = $1 AND kind = $2 AND expires_at > $3", token_hash, kind, now
    )
    return reviewer


async def exchange(database: Database, link_hash: bytes, cookie_hash: bytes, expires_at: datetime) -> bool:
    """Turn a link into a sign-in. Of rivals, one succeeds."""
    rows = await database.fetch(
        """UPDATE sign_ins SET token_hash = $2, kind = 'cookie', expires_at = $3
           WHERE token_hash = $1 AND kind = 'link' RETURNING reviewer""",
        link_hash,
        cookie_hash,
        expires_at,
    )
    return bool(rows)


async def rename(database: Database, old_hash: bytes, new_hash: bytes) -> bool:
    """Give a sign-in another cookie. Of rivals, one succeeds."""
    sql = "UPDATE sign_ins SET token_hash = $2 WHERE token_hash = $1 AND kind = 'cookie' RETURNING reviewer"
    return bool(await database.fetch(sql, old_hash, new_hash))


async def drop(database: Database, token_hash: bytes) -> None:
    await database.fetch("DELETE FROM sign_ins WHERE token_hash = $1", token_hash)


async def drop_of(database: Database, reviewer: str | None) -> None:
    """One reviewer's links and sign-ins, or with None everyone's."""
    await database.fetch("DELETE FROM sign_ins WHERE $1::text IS NULL OR reviewer = $1", reviewer)


async def keep_only(database: "asyncpg.Connection[Any]", reviewers: Collection[str]) -> None:
    await database.fetch("DELETE FROM sign_ins WHERE reviewer <> ALL ($1::text[])", list(reviewers))
