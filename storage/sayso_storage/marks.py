"""Looks up the marks on patterns, for many requests in one query."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import asyncpg

from sayso_storage.batcher import Batcher
from sayso_storage.database import Database
from sayso_storage.learning_records import Mark, MarkKind

RECENT_DECISIONS = 50  # of a pattern; older ones no longer count

MARK_COLUMNS = ", ".join(Mark.__struct_fields__)

_LOOK_UP = f"""
SELECT {MARK_COLUMNS} FROM (
    SELECT found.* FROM unnest($1::bytea[]) wanted (key), (VALUES (false), (true)) sort (standing),
    LATERAL (SELECT * FROM marks m WHERE m.key = wanted.key AND m.standing = sort.standing
             ORDER BY m.key DESC, m.standing DESC, m.id DESC
             LIMIT CASE WHEN NOT sort.standing THEN {RECENT_DECISIONS} END) found
) recent ORDER BY id
"""

Marks = Mapping[bytes, Sequence[Mark]]  # by key, oldest first


class MarkStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._reads = Batcher(self._look_up_all)

    async def look_up(self, keys: Collection[bytes]) -> Marks:
        """The marks on these keys, and perhaps on others."""
        return await self._reads.submit(keys)

    async def _look_up_all(self, wanted: list[Collection[bytes]]) -> list[Marks]:
        marks: dict[bytes, list[Mark]] = defaultdict(list)
        for row in await self._database.fetch(_LOOK_UP, list({key for keys in wanted for key in keys})):
            marks[row["key"]].append(mark_from_row(row))
        return [marks] * len(wanted)


def mark_from_row(row: asyncpg.Record) -> Mark:
    return Mark(**{**row, "kind": MarkKind(row["kind"])})
