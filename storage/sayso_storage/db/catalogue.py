"""What Postgres's catalogue holds in Sayso's schema, where the user may keep things of their own too."""

from typing import NamedTuple

import asyncpg


class SchemaObject(NamedTuple):
    kind: str  # as DROP takes it
    name: str  # quoted for SQL; a routine's includes its argument types

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


ObjectId = tuple[int, int]  # a system table and a row of it; it lasts through a rename or CREATE OR REPLACE

# Whatever is part of something else, such as a table's row type or an identity's sequence, goes with its owner.
_OBJECTS = """
SELECT * FROM (
    SELECT tableoid, oid, xmin::text::bigint AS writer, relnamespace AS schema, oid::regclass::text AS name,
           CASE relkind WHEN 'v' THEN 'VIEW' WHEN 'm' THEN 'MATERIALIZED VIEW' WHEN 'S' THEN 'SEQUENCE'
                        ELSE 'TABLE' END AS kind
    FROM pg_class WHERE relkind IN ('r', 'p', 'v', 'm', 'S')
    UNION ALL
    SELECT tableoid, oid, xmin::text::bigint, typnamespace, oid::regtype::text, 'TYPE' FROM pg_type
    UNION ALL
    SELECT tableoid, oid, xmin::text::bigint, pronamespace, oid::regprocedure::text, 'ROUTINE' FROM pg_proc
) AS object
WHERE schema = (SELECT relnamespace FROM pg_class WHERE oid = 'schema_migrations'::regclass)
  AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = object.tableoid AND objid = object.oid AND objsubid = 0
                                          AND deptype IN ('i', 'e'))
ORDER BY oid
"""
_WRAP = 2**32  # a row holds only the low half of its writer's transaction id


async def objects(connection: asyncpg.Connection) -> dict[ObjectId, SchemaObject]:
    return {_id(row): SchemaObject(row["kind"], row["name"]) for row in await connection.fetch(_OBJECTS)}


async def made_since(connection: asyncpg.Connection, before: dict[ObjectId, SchemaObject]) -> set[ObjectId]:
    """What this transaction has created since `before`, and not what another connection did meanwhile."""
    ours = await connection.fetchval("SELECT pg_current_xact_id()::text::bigint")
    made = set()
    for row in await connection.fetch(_OBJECTS):
        if _id(row) in before:
            continue
        # A savepoint has an id of its own, so ask for the status: the only uncommitted rows that we see are ours.
        writer = ours + (row["writer"] - ours + _WRAP // 2) % _WRAP - _WRAP // 2
        if await connection.fetchval("SELECT pg_xact_status($1::text::xid8) = 'in progress'", str(writer)):
            made.add(_id(row))
    return made


def _id(row: asyncpg.Record) -> ObjectId:
    return row["tableoid"], row["oid"]
