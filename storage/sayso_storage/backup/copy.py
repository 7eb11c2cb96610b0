"""Copies Sayso's tables to a file and back.

Only rows are copied, and the migrations rebuild the schema, so a backup fits an older Postgres and a newer Sayso.
"""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

import asyncpg
import msgspec

from sayso_storage.backup import recovery as backup_recovery
from sayso_storage.backup.file import Manifest, read_frames, writing
from sayso_storage.db.database import CONNECT_SECONDS, CONNECTION_LOST, first_connection
from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import Migration, migrate, read_migrations

LOOKS_FOR_A_GATE = 10  # the connections of one that has just stopped linger for a moment
SECONDS_BETWEEN_LOOKS = 0.05

_LEDGER = "schema_migrations"
_CREATED = re.compile(r"^CREATE (?:OR REPLACE |UNLOGGED )?(TABLE|TYPE|FUNCTION) (\w+)", re.MULTILINE)
_COLUMNS = """
SELECT attname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
WHERE attrelid = to_regclass($1) AND relpersistence = 'p' AND attnum > 0 AND NOT attisdropped AND attgenerated = ''
ORDER BY attnum
"""
_IDENTITIES = "SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attidentity <> ''"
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
        tables = {
            table: [column["attname"] for column in columns]
            for table in _tables(_known(applied, "The database"))
            if (columns := await connection.fetch(_COLUMNS, table))  # unlogged tables matter for seconds only
        }
        manifest = Manifest(await connection.fetchval("SELECT now()"), applied, sealed_key, tables)
        with writing(path) as write:

            async def copy(data: bytes) -> None:
                write(data)

            write(msgspec.json.encode(manifest))
            for table, names in tables.items():
                await connection.copy_from_table(table, columns=names, output=copy, format="binary")
                write(b"")
    return manifest


async def load(url: str, path: Path, manifest: Manifest, *, replace: bool) -> None:
    """Put a backup in place of Sayso's tables in one transaction, which also notes that recovery is owed."""
    migrations = _known(manifest.migrations, "The backup")
    async with _connected(url) as connection:
        await _refuse_running_gate(connection)
        async with connection.transaction(isolation="read_committed"):
            await _clear(connection, replace)
            await migrate(connection, migrations)
            await _fill(connection, path, manifest, _tables(migrations))
            await migrate(connection)
            await backup_recovery.owe(connection, manifest.taken_at)


async def _refuse_running_gate(connection: asyncpg.Connection) -> None:
    for _ in range(LOOKS_FOR_A_GATE):
        if not await connection.fetchval(_OTHER_CONNECTIONS):
            return
        await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
    raise StorageError("A gate or another program is connected to the database. Stop every replica, then restore.")


async def _clear(connection: asyncpg.Connection, replace: bool) -> None:
    """Drop what Sayso's migrations made, and nothing else."""
    applied = await _applied(connection)
    if not applied:
        return
    used = "SELECT EXISTS (SELECT FROM requests) OR EXISTS (SELECT FROM audit_events)"
    if not replace and await connection.fetchval(used):
        raise StorageError("The database is not empty. Back it up, then add --replace to overwrite it.")
    for kind, name in [*reversed(_created(_known(applied, "The database"))), ("TABLE", _LEDGER)]:
        await connection.execute(f"DROP {kind} IF EXISTS {name} CASCADE")


async def _fill(connection: asyncpg.Connection, path: Path, manifest: Manifest, tables: list[str]) -> None:
    await connection.execute(f"TRUNCATE {', '.join(tables)}")  # of the rows that migrations insert
    frames = read_frames(path)
    next(frames)  # the manifest
    for table, columns in manifest.tables.items():
        await connection.copy_to_table(table, columns=columns, source=_one_table(frames), format="binary")
    for table in tables:
        for (column,) in await connection.fetch(_IDENTITIES, table):
            await connection.execute(
                f"SELECT setval(pg_get_serial_sequence('{table}', '{column}'), max({column})) FROM {table}"
            )
        await connection.execute(f"ANALYZE {table}")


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


def _created(migrations: Sequence[Migration]) -> list[tuple[str, str]]:
    return [found for migration in migrations for found in _CREATED.findall(migration.sql)]


def _tables(migrations: Sequence[Migration]) -> list[str]:
    """In the order of their creation, which satisfies their foreign keys."""
    return [name for kind, name in _created(migrations) if kind == "TABLE"]


@asynccontextmanager
async def _connected(url: str) -> AsyncIterator[asyncpg.Connection]:
    with first_connection():
        connection = await asyncpg.connect(url, timeout=CONNECT_SECONDS)
    try:
        yield connection
    except (asyncpg.PostgresError, *CONNECTION_LOST) as error:
        cause = getattr(error, "message", None) or type(error).__name__  # the details may quote a row
        raise StorageError(f"database: the copy failed: {cause}") from None
    finally:
        connection.terminate()
