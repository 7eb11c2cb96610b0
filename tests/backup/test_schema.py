"""Backup and restore cover whatever the migrations make, however their SQL is written, and nothing else."""

import asyncio

import asyncpg
import pytest

from sayso_storage.backup import copy
from sayso_storage.backup.file import checked_manifest
from sayso_storage.db import migrate as migrating
from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import Migration, migrate, own_objects, read_migrations
from tests.support.postgres import connected

SHIPPED = read_migrations()
UNLISTED = 9  # the migrations of the release that kept no list of objects
LATER = (
    """
    CREATE TABLE IF NOT EXISTS parts (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, whole int);
      create table "Wholes" ("Id" serial PRIMARY KEY, best bigint REFERENCES parts);
    ALTER TABLE parts ADD FOREIGN KEY (whole) REFERENCES "Wholes";
    DO $$ BEGIN CREATE TYPE mood AS ENUM ('calm'); EXCEPTION WHEN duplicate_object THEN END $$;
    CREATE TABLE drafts (body text);
    CREATE TABLE scraps (body text);
    CREATE SEQUENCE tickets;
    CREATE VIEW part_ids AS SELECT id FROM parts;
    CREATE FUNCTION feel(mood) RETURNS int RETURN 1;
    CREATE FUNCTION noted() RETURNS trigger LANGUAGE plpgsql
        AS $$ BEGIN INSERT INTO notes VALUES ('a part'); RETURN NEW; END $$;
    /*
    CREATE TABLE orders is only a comment.
    */
    """,
    """
    ALTER TABLE drafts RENAME TO notes;
    ALTER TABLE reminded RENAME TO reminders_sent;
    DROP TABLE scraps;
    CREATE OR REPLACE FUNCTION feel(mood) RETURNS int RETURN 2;
    CREATE FUNCTION feel(mood, int) RETURNS int RETURN 3;
    CREATE TRIGGER noting AFTER INSERT ON parts FOR EACH ROW EXECUTE FUNCTION noted();
    CREATE TABLE days (day int) PARTITION BY RANGE (day);
    CREATE TABLE all_days PARTITION OF days DEFAULT;
    """,
)
ROWS = """
INSERT INTO keyring VALUES (true, 'key');
INSERT INTO parts DEFAULT VALUES;
INSERT INTO "Wholes" (best) VALUES (1);
UPDATE parts SET whole = 1;
INSERT INTO days VALUES (7);
SELECT nextval('tickets');
"""


@pytest.fixture
def ship(monkeypatch):
    """`ship(SQL, …)` adds migrations to those that Sayso comes with."""

    def ship(*scripts):
        later = [
            Migration(number, f"{number:04}_later.sql", sql) for number, sql in enumerate(scripts, len(SHIPPED) + 1)
        ]
        for module in (copy, migrating):
            monkeypatch.setattr(module, "read_migrations", lambda: SHIPPED + later)

    return ship


async def rows(connection, query):
    return [tuple(row) for row in await connection.fetch(query)]


async def forget_lists(connection):
    await connection.execute("ALTER TABLE schema_migrations DROP objects")


@pytest.mark.parametrize("released", [False, True], ids=["new database", "released database"])
async def test_later_migrations_are_covered_and_the_users_own_things_are_not(new_database, ship, tmp_path, released):
    url, file = new_database(migrated=False), tmp_path / "gate.backup"
    ship(*LATER)
    async with connected(url) as connection:
        await connection.execute("CREATE TABLE orders AS SELECT 'mine' AS body")
        if released:
            await migrate(connection, SHIPPED[:UNLISTED])
            await forget_lists(connection)
        await migrate(connection)
        await connection.execute(ROWS)
        await connection.execute("CREATE FUNCTION feel(text) RETURNS text RETURN 'mine'")  # shares a name with ours
    assert "orders" not in (await copy.dump(url, file)).tables

    await copy.load(url, file, checked_manifest(file), replace=True)

    async with connected(url) as connection:
        for query in ("TABLE orders", "SELECT feel(''::text)"):
            assert await rows(connection, query) == [("mine",)]
        assert await rows(connection, 'TABLE parts UNION ALL TABLE "Wholes"') == [(1, 1), (1, 1)]
        assert await rows(connection, "TABLE days") == [(7,)]
        assert await rows(connection, "TABLE notes") == [("a part",)]
        assert await rows(connection, "INSERT INTO parts DEFAULT VALUES RETURNING id") == [(2,)]
        assert await rows(connection, "TABLE notes") == [("a part",)] * 2
        assert await rows(connection, 'INSERT INTO "Wholes" DEFAULT VALUES RETURNING "Id"') == [(2,)]
        assert await rows(connection, "SELECT nextval('tickets')") == [(2,)]
        with pytest.raises(asyncpg.ForeignKeyViolationError):
            await connection.execute("UPDATE parts SET whole = 99")


@pytest.mark.parametrize("name", ["scraps", "drafts", "reminded"])
async def test_a_users_table_under_a_name_that_sayso_gave_up_is_left_alone(database_url, ship, tmp_path, name):
    file = tmp_path / "gate.backup"
    ship(*LATER)
    async with connected(database_url) as connection:
        await migrate(connection)
        await connection.execute(f"{ROWS} CREATE TABLE {name} AS SELECT 'mine'")
    assert name not in (await copy.dump(database_url, file)).tables
    with pytest.raises(StorageError, match=f'nothing was changed: relation "{name}" already exists'):
        await copy.load(database_url, file, checked_manifest(file), replace=True)
    async with connected(database_url) as connection:
        assert await rows(connection, f"TABLE {name}") == [("mine",)]
        assert await rows(connection, "TABLE days") == [(7,)]


async def test_a_ledger_without_lists_names_the_same_objects(new_database):
    async with connected(new_database(migrated=False)) as connection:
        for version in range(1, UNLISTED + 1):
            undo = connection.transaction(isolation="read_committed")
            await undo.start()
            await migrate(connection, SHIPPED[:version])
            listed = await own_objects(connection)
            await forget_lists(connection)
            assert await own_objects(connection) == listed != {}
            await undo.rollback()


async def test_a_table_that_the_user_makes_during_a_migration_stays_theirs(database_url, ship):
    ship("SELECT pg_advisory_xact_lock(7); CREATE TABLE notes ()")
    async with connected(database_url) as gate, connected(database_url) as user:
        await user.execute("SELECT pg_advisory_lock(7)")
        migration = asyncio.create_task(migrate(gate))
        while not await user.fetchval("SELECT pg_blocking_pids($1)", gate.get_server_pid()):
            assert not migration.done()
        await user.execute("CREATE TABLE orders ()")
        await user.execute("SELECT pg_advisory_unlock(7)")
        await migration
        names = {found.name for found in (await own_objects(user)).values()}
    assert names & {"notes", "orders"} == {"notes"}
