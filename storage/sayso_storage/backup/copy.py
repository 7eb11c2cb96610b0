"""Copies Sayso's tables to a file and back.

Only rows are copied, and the migrations rebuild the schema, so a backup fits an older Postgres and a newer Sayso.

A user's own tables in the same database are neither copied nor dropped. A restore loads its rows in one transaction
and runs every migration again, so it stops, with nothing changed, at a user's table with a name that Sayso once used.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg
import msgspec

from sayso_storage.backup import recovery as backup_recovery
from sayso_storage.backup.carry_over import (
    Lineage,
    carry_entries,
    carry_erasures,
    carry_halts,
    carry_leavers,
    set_aside,
)
from sayso_storage.backup.file import Manifest, read_frames, writing
from sayso_storage.backup.recovery import Since
from sayso_storage.db.connecting import connect
from sayso_storage.db.database import CONNECTION_LOST, first_connection
from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import Migration, migrate, own_objects, read_migrations

LOOKS_FOR_A_GATE = 10  # the connections of one that has just stopped linger for a moment
SECONDS_BETWEEN_LOOKS = 0.05

_LEDGER = "schema_migrations"
# Unlogged tables matter for seconds only, and a partitioned table's rows are in its partitions.
# The order given is kept, because release 0.1.0 can restore a table only after those that it refers to.
_COLUMNS = """
SELECT relname, array_agg(attname ORDER BY attnum) FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid
WHERE pg_class.oid = ANY ($1::text[]::regclass[]) AND relkind = 'r' AND relpersistence = 'p'
  AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
GROUP BY pg_class.oid, relname ORDER BY array_position($1::text[]::regclass[], pg_class.oid::regclass)
"""
_IDENTITIES = """
SELECT quote_ident(attname), pg_get_serial_sequence($1, attname) FROM pg_attribute
WHERE attrelid = to_regclass($1) AND attidentity <> '' AND NOT attisdropped
"""
_FOREIGN_KEYS = """
SELECT conrelid::regclass::text, quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
WHERE contype = 'f' AND conparentid = 0 AND conrelid = ANY ($1::text[]::regclass[])
"""
_TRIGGERS = """
SELECT tgrelid::regclass::text, quote_ident(tgname) FROM pg_trigger
WHERE NOT tgisinternal AND tgenabled = 'O' AND tgrelid = ANY ($1::text[]::regclass[])
"""
_OTHER_CONNECTIONS = """
SELECT count(*) FROM pg_stat_activity
WHERE datname = current_database() AND usename = current_user AND backend_type = 'client backend'
  AND pid <> pg_backend_pid()
"""


async def dump(url: str, path: Path) -> Manifest:
    """Write the database as it stands at one moment. It is not migrated, and no gate has to wait."""
    async with _connected(url) as connection, connection.transaction(isolation="repeatable_read", readonly=True):
        applied = await _applied(connection)
        sealed_key = applied and await connection.fetchval("SELECT sealed_lookup_key FROM keyring")
        if not sealed_key:
            raise StorageError("No gate has used this database yet, so there is nothing to back up.")
        _known(applied, "The database")
        tables = {row[0]: row[1] for row in await connection.fetch(_COLUMNS, await _own(connection, "TABLE"))}
        sequences = {
            name: value
            for name in await _own(connection, "SEQUENCE")
            if (value := await connection.fetchval(f"SELECT last_value FROM {name} WHERE is_called")) is not None
        }
        manifest = Manifest(await connection.fetchval("SELECT now()"), applied, sealed_key, tables, sequences)
        with writing(path) as write:

            async def copy(data: bytes) -> None:
                write(data)

            write(msgspec.json.encode(manifest))
            for table, names in tables.items():
                await connection.copy_from_table(table, columns=names, output=copy, format="binary")
                write(b"")
    return manifest


async def load(
    url: str, path: Path, manifest: Manifest, *, replace: bool, lineage: Lineage | None = None, latest: bool = False
) -> bool:
    """Put a backup in place of Sayso's tables in one transaction, which also notes that recovery is owed.

    `latest` is the operator's word that nothing happened since the backup. Returns whether the tables were of its
    `lineage`, so that what they knew was carried over.
    """
    migrations = _known(manifest.migrations, "The backup")
    async with _connected(url) as connection:
        await _refuse_running_gate(connection)
        async with connection.transaction(isolation="read_committed"):
            replaced, since = None, Since(complete=latest)
            if await _has_tables_to_replace(connection, replace):
                replaced = lineage and await set_aside(connection, lineage)
                await _clear(connection)
            await migrate(connection, migrations)
            await _fill(connection, path, manifest)
            await migrate(connection)
            if replaced:
                await carry_halts(connection, replaced)
                await carry_leavers(connection, replaced)
                complete = await carry_entries(connection, replaced)
                since = Since(complete or latest, await carry_erasures(connection, replaced))
            await backup_recovery.owe(connection, manifest.taken_at, since)
    return replaced is not None


async def _refuse_running_gate(connection: asyncpg.Connection) -> None:
    for _ in range(LOOKS_FOR_A_GATE):
        if not await connection.fetchval(_OTHER_CONNECTIONS):
            return
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
    raise StorageError("A gate or another program is connected to the database. Stop every replica, then restore.")


async def _has_tables_to_replace(connection: asyncpg.Connection, replace: bool) -> bool:
    """Raises if they may not be replaced."""
    applied = await _applied(connection)
    if not applied:
        return False
    used = "SELECT EXISTS (SELECT FROM requests) OR EXISTS (SELECT FROM audit_events)"
    if not replace and await connection.fetchval(used):
        raise StorageError("The database is not empty. Back it up, then add --replace to overwrite it.")
    _known(applied, "The database")
    return True


async def _clear(connection: asyncpg.Connection) -> None:
    """Drop what Sayso's migrations made, and nothing else."""
    # Routines go first: once a type has gone, a signature that names it can no longer be parsed.
    for found in sorted((await own_objects(connection)).values(), key=lambda found: found.kind != "ROUTINE"):
        await connection.execute(f"DROP {found.kind} IF EXISTS {found.name} CASCADE")
    await connection.execute(f"DROP TABLE {_LEDGER} CASCADE")


async def _fill(connection: asyncpg.Connection, path: Path, manifest: Manifest) -> None:
    tables = await _own(connection, "TABLE")
    frames = read_frames(path)
    next(frames)  # the manifest
    async with _loading(connection, tables):
        await connection.execute(f"TRUNCATE {', '.join(tables)}")  # of the rows that migrations insert
        for table, columns in manifest.tables.items():
            await connection.copy_to_table(table, columns=columns, source=_one_table(frames), format="binary")
    for sequence, value in manifest.sequences.items():
        await connection.execute("SELECT setval($1::text::regclass, $2)", sequence, value)
    for table in tables:
        for column, sequence in await connection.fetch(_IDENTITIES, table):
            await connection.execute(f"SELECT setval($1::text::regclass, max({column})) FROM {table}", sequence)
        await connection.execute(f"ANALYZE {table}")


@asynccontextmanager
async def _loading(connection: asyncpg.Connection, tables: list[str]) -> AsyncIterator[None]:
    """No trigger fires inside, and foreign keys are checked only at the end, so tables can come in any order."""
    keys, triggers = await connection.fetch(_FOREIGN_KEYS, tables), await connection.fetch(_TRIGGERS, tables)
    for table, name, _ in keys:
        await connection.execute(f"ALTER TABLE {table} DROP CONSTRAINT {name}")
    for table, name in triggers:
        await connection.execute(f"ALTER TABLE {table} DISABLE TRIGGER {name}")
    yield  # after a failure, the rollback puts both back
    for table, name in triggers:
        await connection.execute(f"ALTER TABLE {table} ENABLE TRIGGER {name}")
    for table, name, definition in keys:
        await connection.execute(f"ALTER TABLE {table} ADD CONSTRAINT {name} {definition}")


async def _one_table(frames: Iterator[bytes]) -> AsyncIterator[bytes]:
    while frame := next(frames):
        yield frame


async def _applied(connection: asyncpg.Connection) -> list[str]:
    if await connection.fetchval("SELECT to_regclass($1) IS NULL", _LEDGER):
        return []
    return [row[0] for row in await connection.fetch(f"SELECT checksum FROM {_LEDGER} ORDER BY version")]


def _known(checksums: list[str], whose: str) -> list[Migration]:
    migrations = read_migrations()[: len(checksums)]
    if [migration.checksum for migration in migrations] != checksums:
        raise StorageError(f"{whose} has migrations that this release does not know. Use the release that wrote it.")
    return migrations


async def _own(connection: asyncpg.Connection, kind: str) -> list[str]:
    return [found.name for found in (await own_objects(connection)).values() if found.kind == kind]


@asynccontextmanager
async def _connected(url: str) -> AsyncIterator[asyncpg.Connection]:
    with first_connection():
        connection = await connect(url)
    try:
        yield connection
    except (asyncpg.PostgresError, *CONNECTION_LOST) as error:
        cause = getattr(error, "message", None) or type(error).__name__  # the details may quote a row
        raise StorageError(f"database: the copy failed: {cause}") from None
    finally:
        connection.terminate()
