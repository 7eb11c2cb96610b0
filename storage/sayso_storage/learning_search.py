"""Finds a reviewer's decisions and patterns. `EVERYONE` stands for all reviewers."""

from sayso_storage.database import Database
from sayso_storage.learning_records import EVERYONE, DecisionRecord, Mark
from sayso_storage.mark_changes import NOBODY
from sayso_storage.marks import MARK_COLUMNS, mark_from_row

_LAST_ID = 2**63 - 1


def of_reviewer(reviewer: str) -> str:
    """A condition on $1. Each case has its own text, so that each gets its own plan."""
    return f"$1 = '{EVERYONE}' AND reviewer <> '{NOBODY}'" if reviewer == EVERYONE else "reviewer = $1"


async def decisions(database: Database, reviewer: str, before: int | None, most: int) -> dict[int, DecisionRecord]:
    """By id, newest first."""
    sql = f"""SELECT id, {", ".join(DecisionRecord.__struct_fields__)} FROM decisions
              WHERE {of_reviewer(reviewer)} AND id < $2 ORDER BY id DESC LIMIT $3"""
    rows = await database.fetch(sql, reviewer, before or _LAST_ID, most)
    return {row["id"]: DecisionRecord(**{name: row[name] for name in DecisionRecord.__struct_fields__}) for row in rows}


async def pattern_keys(database: Database, reviewer: str, start: bytes, most: int) -> list[bytes]:
    """The keys of the patterns that bear a mark of theirs, in order from `start` on."""
    sql = f"""SELECT DISTINCT key FROM marks WHERE {of_reviewer(reviewer)} AND key >= $2 AND family IS NOT NULL
              ORDER BY key LIMIT $3"""
    return [row["key"] for row in await database.fetch(sql, reviewer, start, most)]


async def switches(database: Database, reviewer: str) -> list[Mark]:
    """The wishes to be asked about a tool, or about everything, that bind this reviewer."""
    sql = f"""SELECT {MARK_COLUMNS} FROM marks WHERE kind = 'keep_asking' AND family IS NULL
              AND ($1 = '{EVERYONE}' OR reviewer IN ($1, '{EVERYONE}')) ORDER BY id"""
    return [mark_from_row(row) for row in await database.fetch(sql, reviewer)]


async def has_records(database: Database, reviewer: str) -> bool:
    sql = "SELECT EXISTS (SELECT FROM decisions WHERE reviewer = $1) OR EXISTS (SELECT FROM marks WHERE reviewer = $1)"
    return bool(await database.value(sql, reviewer))
