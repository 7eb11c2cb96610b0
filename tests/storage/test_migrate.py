"""The migration runner, against real Postgres."""

import asyncio

import pytest

from sayso_storage.db.errors import StorageError
from sayso_storage.db.migrate import SHIPPED, Migration, migrate, read_migrations
from tests.support.postgres import connected

FIRST = Migration(1, "0001_notes.sql", "CREATE TABLE notes (body text); INSERT INTO notes VALUES ('first');")
SECOND = Migration(2, "0002_more.sql", "INSERT INTO notes VALUES ('second');")


@pytest.fixture
def empty_url(new_database):
    return new_database(migrated=False)


@pytest.fixture
async def connection(empty_url):
    async with connected(empty_url) as connection:
        yield connection


async def notes(connection):
    return [row["body"] for row in await connection.fetch("SELECT body FROM notes ORDER BY body")]


async def test_the_shipped_migrations_are_all_applied_and_can_be_run_again(database_url):
    async with connected(database_url) as connection:
        await migrate(connection)
        applied = await connection.fetchval("SELECT array_agg(name ORDER BY version) FROM schema_migrations")
    assert applied == sorted(file.name for file in SHIPPED.iterdir() if file.name.endswith(".sql"))


async def test_an_upgrade_applies_only_what_is_missing(connection):
    await migrate(connection, [FIRST])
    await migrate(connection, [FIRST, SECOND])
    assert await notes(connection) == ["first", "second"]


async def test_racing_replicas_apply_each_migration_once(empty_url, connection):
    replicas = 6
    all_connected = asyncio.Barrier(replicas)

    async def replica():
        async with connected(empty_url) as own:
            await own.execute("SET default_transaction_isolation = 'repeatable read'")
            await all_connected.wait()
            await migrate(own, [FIRST, SECOND])

    await asyncio.gather(*(replica() for _ in range(replicas)))
    assert await notes(connection) == ["first", "second"]


async def test_a_database_newer_than_the_code_is_refused(connection):
    await migrate(connection, [FIRST, SECOND])
    with pytest.raises(StorageError, match=r"newer than this Sayso.*0002_more\.sql"):
        await migrate(connection, [FIRST])


async def test_an_edited_migration_is_refused_before_anything_runs(connection):
    await migrate(connection, [FIRST])
    with pytest.raises(StorageError, match=r"0001_notes\.sql was edited"):
        await migrate(connection, [Migration(1, FIRST.name, "SELECT 1"), SECOND])
    assert await notes(connection) == ["first"]


async def test_a_failing_migration_undoes_the_whole_upgrade(connection):
    await migrate(connection, [FIRST])
    with pytest.raises(StorageError, match=r"0003_broken\.sql failed.*nowhere"):
        await migrate(connection, [FIRST, SECOND, Migration(3, "0003_broken.sql", "DROP TABLE nowhere")])
    assert await notes(connection) == ["first"]


def test_line_endings_do_not_count_as_an_edit(tmp_path):
    (tmp_path / "0001_notes.sql").write_bytes(b"SELECT 1;\r\n")
    assert read_migrations(tmp_path) == [Migration(1, "0001_notes.sql", "SELECT 1;\n")]


@pytest.mark.parametrize("name", ["0001_twice.sql", "0003_gap.sql", "2_short.sql"])
def test_a_misnumbered_file_is_named(tmp_path, name):
    (tmp_path / "0001_notes.sql").touch()
    (tmp_path / name).touch()
    with pytest.raises(StorageError, match=f"{name} is out of sequence"):
        read_migrations(tmp_path)
