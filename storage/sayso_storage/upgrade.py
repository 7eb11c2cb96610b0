"""Encrypts the history that an older release stored plain. SQL has no key, so its migration can only list the tables.

Each batch commits with a note of how far it got, so the work resumes after a crash and replicas can share it. Nothing
else reads or writes history until the list is empty.
"""

import logging
from collections.abc import Callable
from datetime import datetime
from typing import Any, NamedTuple

import asyncpg
import msgspec

from sayso_gate.model.keys import DataKey
from sayso_gate.model.request import automatic
from sayso_storage.audit.content import encrypt_content
from sayso_storage.db.database import Database
from sayso_storage.embedded.write_ahead_log import overwrite_log
from sayso_storage.learning_rows import DecisionContent, EntryContent, encrypt_decision, encrypt_entry
from sayso_storage.requests.detail import encrypt_detail, workflow_hash

ROWS_AT_ONCE = 500
ANY_PLAIN_HISTORY = "SELECT EXISTS (SELECT FROM plain_history)"
_PLAIN_LOG = "channel_memory WHERE channel = 'upgrade' AND key = 'log'"

# A plan made from the statistics of before the migration must not scan a table for each batch.
_BEGIN = f"""
SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL jit = off;
SET LOCAL idle_in_transaction_session_timeout = '30s';
SELECT pg_advisory_xact_lock({int.from_bytes(b"sayso:en")})
"""

log = logging.getLogger(__name__)


class _Outline(msgspec.Struct):
    created_at: datetime
    workflow: str | None = None
    reason: str | None = None
    decided_by: tuple[str, ...] = ()


def _request(key: DataKey, row: asyncpg.Record) -> tuple[object, ...]:
    try:
        outline = msgspec.json.decode(row["detail"], type=_Outline)
    except msgspec.DecodeError:  # it stays as unreadable as it was, and holds up no other
        outline = _Outline(row["changed_at"])
    return (
        encrypt_detail(key, row["id"], row["detail"]),
        workflow_hash(key, row["requester"], outline.workflow),
        outline.created_at,
        outline.reason,
        automatic(outline.decided_by),
    )


def _event(key: DataKey, row: asyncpg.Record) -> tuple[object, ...]:
    """The salt and the JSON stay byte for byte as they were, so they still fit the commitment in the chain."""
    return (row["content"] and encrypt_content(key, row["kind"], row["request_id"], row["content"]),)


def _decision(key: DataKey, row: asyncpg.Record) -> tuple[object, ...]:
    return (encrypt_decision(key, row["request_id"], msgspec.json.decode(row["content"], type=DecisionContent)),)


def _entry(key: DataKey, row: asyncpg.Record) -> tuple[object, ...]:
    return (encrypt_entry(key, row["key"], msgspec.json.decode(row["content"], type=EntryContent)),)


class _Conversion(NamedTuple):
    id_type: str
    reads: str
    writes: dict[str, str]  # columns and their types; the first is the encrypted one
    convert: Callable[[DataKey, asyncpg.Record], tuple[object, ...]]


_CONVERSIONS = {
    "requests": _Conversion(
        "text",
        "requester, changed_at, detail",
        {
            "detail": "bytea",
            "workflow_hash": "bytea",
            "created_at": "timestamptz",
            "reason": "text",
            "automatic": "text",
        },
        _request,
    ),
    "audit_events": _Conversion("bigint", "kind, request_id, content", {"content": "bytea"}, _event),
    "decisions": _Conversion("bigint", "request_id, content", {"content": "bytea"}, _decision),
    "marks": _Conversion("bigint", "key, content", {"content": "bytea"}, _entry),
}


async def encrypt_plain_history(database: Database) -> None:
    if await database.value(ANY_PLAIN_HISTORY):
        log.info("Encrypting the history that an older release stored. This happens once.")
        if database.folder:  # noted first, so that a crash does not leave the log as it is
            await database.fetch("INSERT INTO channel_memory VALUES ('upgrade', 'log', '') ON CONFLICT DO NOTHING")
        while await _take_step(database):
            pass
    if database.folder and await database.value(f"SELECT EXISTS (SELECT FROM {_PLAIN_LOG})"):
        async with database.connection(seconds=None) as connection:
            await connection.execute("VACUUM FULL pg_statistic")  # its dead rows hold samples of the plain columns
        await overwrite_log(database)
        await database.fetch(f"DELETE FROM {_PLAIN_LOG}")


async def encrypt_table(connection: "asyncpg.Connection[Any]", key: DataKey, table: str) -> None:
    """All of one table, as part of the connection's transaction, while no gate runs."""
    done_until = await connection.fetchval("DELETE FROM plain_history WHERE name = $1 RETURNING done_until", table)
    if done_until is None:
        return
    while done_until is not None:
        done_until = await _encrypt_batch(connection, key, table, done_until)
    await _rewrite(connection, table)


async def _take_step(database: Database) -> bool:
    """False if nothing was left to do."""
    async with database.connection(seconds=None) as connection, connection.transaction(isolation="read_committed"):
        await connection.execute(_BEGIN)
        left = await connection.fetchrow("SELECT name, done_until FROM plain_history ORDER BY name LIMIT 1")
        if left is None:
            return False
        table, done_until = left
        if last := await _encrypt_batch(connection, database.data_key, table, done_until):
            await connection.execute("UPDATE plain_history SET done_until = $2 WHERE name = $1", table, last)
        else:
            await _rewrite(connection, table)
            await connection.execute("DELETE FROM plain_history WHERE name = $1", table)
        return True


async def _encrypt_batch(connection: "asyncpg.Connection[Any]", key: DataKey, table: str, after: str) -> str | None:
    """Returns the last id, or None if no row follows `after`."""
    id_type, reads, writes, convert = _CONVERSIONS[table]
    sql = f"SELECT id, {reads} FROM {table} WHERE id > $1::text::{id_type} ORDER BY id LIMIT $2"
    rows = await connection.fetch(sql, after, ROWS_AT_ONCE)
    if not rows:
        return None
    arrays = ", ".join(f"${number}::{kind}[]" for number, kind in enumerate([id_type, *writes.values()], start=1))
    await connection.execute(
        f"""UPDATE {table} SET {", ".join(f"{column} = batch.{column}" for column in writes)}
            FROM unnest({arrays}) batch (id, {", ".join(writes)}) WHERE {table}.id = batch.id""",
        *zip(*((row["id"], *convert(key, row)) for row in rows), strict=True),
    )
    return str(rows[-1]["id"])


async def _rewrite(connection: "asyncpg.Connection[Any]", table: str) -> None:
    """Copy the live rows to a new file, and so drop their plain versions, which even VACUUM FULL may keep."""
    column = next(iter(_CONVERSIONS[table].writes))
    await connection.execute(
        f"""ALTER TABLE {table} ALTER {column} TYPE bytea USING {column} || '';
            ALTER TABLE {table} ALTER {column} SET STORAGE EXTERNAL;
            ANALYZE {table}"""
    )
