"""Keeps memory flat while events are streamed: a batch of rows leaves large contents out, and each is fetched alone."""

from typing import Any

import asyncpg

LARGE_BYTES = 32 * 1024

# For a select list, in place of `content`.
SMALL_CONTENT = f"CASE WHEN length(content) > {LARGE_BYTES} THEN ''::bytea ELSE content END"
LEFT_OUT = b""


async def large_content(connection: "asyncpg.Connection[Any]", event_id: int) -> bytes | None:
    """In place of one that is `LEFT_OUT`."""
    content: bytes | None = await connection.fetchval("SELECT content FROM audit_events WHERE id = $1", event_id)
    return content
