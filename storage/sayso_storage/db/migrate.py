"""Brings a schema up to date from the numbered SQL files in `migrations/`. A released file is never edited.

Each row of the ledger also lists the objects that are Sayso's after that migration, for backup and restore.
"""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.resources import files
from importlib.resources.abc import Traversable

import asyncpg

from sayso_storage.db import catalogue
from sayso_storage.db.catalogue import ObjectId, SchemaObject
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
# Through JSON, because the ledger of release 0.1.0 lacks the column.
_LATEST_LIST = """
SELECT version, ARRAY(SELECT jsonb_array_elements_text(to_jsonb(ledger) -> 'objects'))
FROM schema_migrations AS ledger ORDER BY version DESC LIMIT 1
"""
# What each migration of release 0.1.0 creates, since that release kept no list. Nothing is ever added here.
_UNLISTED = {
    1: (
        "TABLE keyring",
        "TABLE requests",
        "TABLE requester_loads",
        "TABLE audit_events",
        "TABLE outbox",
        "TABLE card_messages",
        "TABLE channel_memory",
        "TABLE leases",
        "TABLE rate_limits",
    ),
    2: (
        "TYPE request_write",
        "TYPE event_write",
        "TYPE job_write",
        "ROUTINE commit_changes(request_write[],event_write[],job_write[],interval)",
    ),
    4: ("TABLE audit_seals",),
    5: ("TABLE decisions", "TABLE marks", "TYPE decision_write", "TYPE mark_write"),
    7: ("TABLE sign_ins",),
    8: ("TABLE absences", "TABLE group_members", "TABLE roster_version", "TABLE reminded"),
    9: ("TABLE rejoined_keys",),
}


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


async def own_objects(connection: asyncpg.Connection) -> dict[ObjectId, SchemaObject]:
    """What the applied migrations have made and kept, without the ledger, in the order of its list. It only reads."""
    version, listed = await connection.fetchrow(_LATEST_LIST) or (0, None)
    names = listed or [name for made_by, made in _UNLISTED.items() if made_by <= version for name in made]
    present = {str(found): (key, found) for key, found in (await catalogue.objects(connection)).items()}
    return dict(present[name] for name in names if name in present)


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
    own, before = await own_objects(connection), await catalogue.objects(connection)
    # Here and not at every start, because its lock waits for a backup that is under way.
    await connection.execute("ALTER TABLE schema_migrations ADD IF NOT EXISTS objects text[]")
    try:
        await connection.execute(migration.sql)
    except asyncpg.PostgresError as error:
        raise StorageError(f"Migration {migration.name} failed, and nothing was changed: {error.message}") from error
    ours = own.keys() | await catalogue.made_since(connection, before)
    await connection.execute(
        "INSERT INTO schema_migrations (version, name, checksum, objects) VALUES ($1, $2, $3, $4)",
        migration.version,
        migration.name,
        migration.checksum,
        [str(found) for key, found in (await catalogue.objects(connection)).items() if key in ours],
    )
