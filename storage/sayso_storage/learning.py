"""Decisions, and the entries on patterns, whose table is named `marks`. `EVERYONE` stands for all reviewers.

What a person changes by hand is committed together with its audit event.
"""

from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from datetime import datetime

from msgspec.structs import replace

from sayso_gate.model.change import Event
from sayso_gate.model.learning import (
    EVERYONE,
    NOBODY,
    RECENT_DECISIONS,
    DecisionRecord,
    Entries,
    PatternEntry,
)
from sayso_storage.audit import events as audit
from sayso_storage.db.batcher import Batcher
from sayso_storage.db.database import Database
from sayso_storage.db.errors import DatabaseUnavailable
from sayso_storage.learning_rows import DECISION_COLUMNS, ENTRY_COLUMNS, decision_from_row, entry_from_row, mark_write

UNLOCKS = "kind IN ('approved', 'granted')"
REFUSES = "kind IN ('rejected', 'edited')"

_LOOK_UP = f"""
SELECT {ENTRY_COLUMNS}, is_past FROM (SELECT (entry).*, is_past FROM entries_on($1, {RECENT_DECISIONS})) entries
ORDER BY id
"""

_THEIRS = f"$2 IN (reviewer, '{EVERYONE}')"

_ADD_OPT_OUT = f"""
INSERT INTO marks ({ENTRY_COLUMNS}) SELECT * FROM unnest($1::mark_write[]) opt_out
WHERE NOT EXISTS (SELECT FROM marks
                  WHERE key = opt_out.key AND standing AND kind = opt_out.kind AND reviewer = opt_out.reviewer)
"""

_FORGET = f"""
WITH dropped AS (DELETE FROM marks WHERE key = ANY ($1) AND {_THEIRS} AND {UNLOCKS})
UPDATE marks SET reviewer = '{NOBODY}' WHERE key = ANY ($1) AND {_THEIRS} AND {REFUSES}
"""

# A stored kind that is no `EntryKind`, and so reads as an opt-out for everyone.
_HELD = "held"
_HOLDS = f"marks WHERE reviewer = '{EVERYONE}' AND kind = '{_HELD}'"
IS_HELD = f"SELECT EXISTS (SELECT FROM {_HOLDS})"
_ADD_HOLD = f"""
INSERT INTO marks (key, kind, at, reviewer, content) SELECT key, '{_HELD}', at, reviewer, content
FROM unnest($1::mark_write[])
WHERE NOT EXISTS (SELECT FROM {_HOLDS}) AND EXISTS (SELECT FROM marks WHERE kind = 'approved')
"""

_LAST_ID = 2**63 - 1


class EntryStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reads = Batcher(self._look_up_all)

    async def look_up(self, keys: Collection[bytes]) -> Entries:
        """The entries on these keys, and perhaps on others."""
        return await self._reads.submit(keys) if keys else {}

    async def renew(self, grant: PatternEntry, renewed: PatternEntry) -> None:
        """In place, so that a grant which has been revoked meanwhile stays so. A failure is left to the next use."""
        sql = "UPDATE marks SET until = $3, signature = $4 WHERE key = $1 AND standing AND signature = $2"
        with suppress(DatabaseUnavailable):
            await self._database.fetch(sql, grant.key, grant.signature, renewed.until, renewed.signature)

    async def _look_up_all(self, wanted: list[Collection[bytes]]) -> list[Entries]:
        entries: dict[bytes, list[PatternEntry]] = defaultdict(list)
        for row in await self._database.fetch(_LOOK_UP, list({key for keys in wanted for key in keys})):
            entry = entry_from_row(self._database.data_key, row[:-1])
            if row["is_past"] and entry.reviewer != EVERYONE:  # a damaged entry goes on binding everyone
                entry = replace(entry, reviewer=NOBODY)
            entries[row["key"]].append(entry)
        return [entries] * len(wanted)


async def add_opt_out(database: Database, opt_out: PatternEntry, event: Event) -> None:
    await _change(database, event, opt_out.at, _ADD_OPT_OUT, [mark_write(database.data_key, opt_out)])


async def drop_opt_out(database: Database, key: bytes, reviewer: str, event: Event, at: datetime) -> None:
    """Only the opt-out under that very name: the operator's and a reviewer's own do not undo each other."""
    sql = "DELETE FROM marks WHERE key = $1 AND standing AND kind = 'keep_asking' AND reviewer = $2"
    await _change(database, event, at, sql, key, reviewer)


async def drop_grants(database: Database, key: bytes, reviewer: str, event: Event, at: datetime) -> None:
    sql = f"DELETE FROM marks WHERE key = $1 AND standing AND kind = 'granted' AND {_THEIRS}"
    await _change(database, event, at, sql, key, reviewer)


async def drop_grant(database: Database, grant: PatternEntry, event: Event, at: datetime) -> None:
    """Not by its signature, which a use may renew meanwhile."""
    sql = """DELETE FROM marks WHERE key = $1 AND standing AND kind = 'granted' AND reviewer = $2 AND at = $3
             AND request_id IS NOT DISTINCT FROM $4"""
    await _change(database, event, at, sql, grant.key, grant.reviewer, grant.at, grant.request_id)


async def forget(database: Database, keys: list[bytes], reviewer: str, event: Event, at: datetime) -> None:
    await _change(database, event, at, _FORGET, keys, reviewer)


async def add_hold(database: Database, entry: PatternEntry) -> None:
    await database.fetch(_ADD_HOLD, [mark_write(database.data_key, entry)])


async def is_held(database: Database) -> bool:
    return bool(await database.value(IS_HELD))


async def drop_hold(database: Database, event: Event, at: datetime) -> None:
    await _change(database, event, at, f"DELETE FROM {_HOLDS}")


async def _change(database: Database, event: Event, at: datetime, sql: str, *args: object) -> None:
    async with database.connection() as connection, connection.transaction():
        await connection.execute(sql, *args)
        await audit.append_within(connection, database.data_key, event, at)


def of_reviewer(reviewer: str) -> str:
    """A condition on $1. Each case has its own text, so that each gets its own plan."""
    return f"$1 = '{EVERYONE}' AND reviewer <> '{NOBODY}'" if reviewer == EVERYONE else "reviewer = $1"


async def decisions(database: Database, reviewer: str, before: int | None, most: int) -> dict[int, DecisionRecord]:
    """By id, newest first."""
    sql = f"""SELECT id, {DECISION_COLUMNS} FROM decisions
              WHERE {of_reviewer(reviewer)} AND id < $2 ORDER BY id DESC LIMIT $3"""
    rows = await database.fetch(sql, reviewer, before or _LAST_ID, most)
    return {row["id"]: decision_from_row(database.data_key, row) for row in rows}


async def pattern_keys(database: Database, reviewer: str, start: bytes, most: int) -> list[bytes]:
    """The keys of the patterns that bear an entry of theirs, in order from `start` on."""
    sql = f"""SELECT DISTINCT key FROM marks WHERE {of_reviewer(reviewer)} AND key >= $2 AND family IS NOT NULL
              ORDER BY key LIMIT $3"""
    return [row["key"] for row in await database.fetch(sql, reviewer, start, most)]


async def switches(database: Database, reviewer: str) -> list[PatternEntry]:
    """The opt-outs to be asked about a tool, or about everything, that bind this reviewer."""
    sql = f"""SELECT {ENTRY_COLUMNS} FROM marks WHERE kind = 'keep_asking' AND family IS NULL
              AND ($1 = '{EVERYONE}' OR reviewer IN ($1, '{EVERYONE}')) ORDER BY id"""
    return [entry_from_row(database.data_key, row) for row in await database.fetch(sql, reviewer)]


async def has_records(database: Database, reviewer: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM decisions WHERE reviewer = $1) OR EXISTS (SELECT FROM marks WHERE reviewer = $1)"
    return bool(await database.value(sql, reviewer))
