"""Brings a schema up to date from the numbered SQL files in `migrations/`. A released file is never edited."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable

import asyncpg

from sayso_storage.db.errors import StorageError

SHIPPED = files("sayso_storage") / "migrations"

_FILE_NAME = re.compile(r"(\d{4})_\w+\.sql")
_LOCK_KEY = int.from_bytes(b"sayso:db")
_LEDGER = """
CREATE TABLE IF NOT EXISTS schema_migrations (
    version    integer PRIMARY KEY,
    name       text NOT NULL,
    checksum   text NOT NULL,
    applied_at timestamptz NOT NULL DEFAULT now()
)
"""


@dataclass(frozen=True)
class Migration:
    version: int
    name: str
    sql: str

    @property
    def checksum(self) -> str:
        return hashlib.sha256(self.sql.encode()).hexdigest()


def read_migrations(folder: Traversable = SHIPPED) -> list[Migration]:
    """The migrations in `folder`, in order. They are read as text, so line endings do not affect a checksum."""
    migrations: list[Migration] = []
    for name in sorted(file.name for file in folder.iterdir() if file.name.endswith(".sql")):
        version = len(migrations) + 1
        match = _FILE_NAME.fullmatch(name)
        if not match or int(match[1]) != version:
            raise StorageError(f"Migration {name} is out of sequence: expected {version:04}_name.sql.")
        migrations.append(Migration(version, name, folder.joinpath(name).read_text(encoding="utf-8")))
    return migrations


async def migrate(connection: asyncpg.Connection, migrations: Sequence[Migration] | None = None) -> None:
    """Apply the missing migrations (by default, of those that ship with Sayso): all of them, or none."""
    if migrations is None:
        migrations = read_migrations()
    # Whatever the server's default, a replica that waited for the lock must see what the holder committed.
    async with connection.transaction(isolation="read_committed"):
        await connection.execute("SELECT pg_advisory_xact_lock($1)", _LOCK_KEY)
        await connection.execute(_LEDGER)
        for migration in await missing_migrations(connection, migrations):
            await _apply(connection, migration)


async def missing_migrations(connection: asyncpg.Connection, migrations: Sequence[Migration]) -> Sequence[Migration]:
    """Those that the database lacks. Raises if the ones that it has are not the first of `migrations`."""
    if await connection.fetchval("SELECT to_regclass('schema_migrations') IS NULL"):
        return migrations
    applied = await connection.fetch("SELECT name, checksum FROM schema_migrations ORDER BY version")
    _check_history(applied, migrations)
    return migrations[len(applied) :]


def _check_history(applied: Sequence[asyncpg.Record], migrations: Sequence[Migration]) -> None:
    if len(applied) > len(migrations):
        raise StorageError(
            f"The database is newer than this Sayso: it has migration {applied[-1]['name']}, which this release "
            "does not know. Upgrade Sayso, or restore a backup from before the upgrade."
        )
    for row, migration in zip(applied, migrations, strict=False):
        if row["checksum"] != migration.checksum:
            raise StorageError(
                f"Migration {migration.name} was edited after it was applied to this database. "
                "Restore the file, and put the change in a new migration."
            )


async def _apply(connection: asyncpg.Connection, migration: Migration) -> None:
    try:
        await connection.execute(migration.sql)
    except asyncpg.PostgresError as error:
        raise StorageError(f"Migration {migration.name} failed, and nothing was changed: {error.message}") from error
    await connection.execute(
        "INSERT INTO schema_migrations (version, name, checksum) VALUES ($1, $2, $3)",
        migration.version,
        migration.name,
        migration.checksum,
    )
