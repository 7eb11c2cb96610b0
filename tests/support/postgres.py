"""Real databases for tests: one server for each pytest worker, and cheap copies of a migrated template.

Set SAYSO_TEST_DATABASE to the URL of a role that may create databases to use that server instead of the embedded one.
"""

import asyncio
import os
import threading
import uuid
from contextlib import AsyncExitStack, asynccontextmanager
from urllib.parse import urlsplit

import asyncpg
import pytest

from sayso_storage.db.migrate import migrate
from sayso_storage.embedded import embedded_postgres


@asynccontextmanager
async def connected(url):
    connection = await asyncpg.connect(url)
    try:
        yield connection
    finally:
        await connection.close()


class Databases:
    """Makes and drops databases. It has its own thread and event loop, so any test or fixture can call it."""

    def __init__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._stack = AsyncExitStack()
        self._names = {}
        self._template = None

    def open(self, folder):
        self._run(self._open(folder))

    def close(self):
        for url in list(self._names):
            self.drop(url)
        self._run(self._stack.aclose())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def create(self, *, migrated=True):
        """Return the URL of a new database."""
        template = self._migrated_template() if migrated else "template0"
        name = f"sayso_test_{uuid.uuid4().hex}"
        self._run(self._admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY file_copy"))
        server = urlsplit(self._admin_url)
        url = f"{server.scheme}://{server.netloc}/{name}?{server.query}".removesuffix("?")
        self._names[url] = name
        return url

    def drop(self, url):
        self._run(self._admin.execute(f"DROP DATABASE {self._names.pop(url)} WITH (FORCE)"))

    def _migrated_template(self):
        if self._template is None:
            url = self.create(migrated=False)
            self._run(self._migrate(url))
            self._template = self._names[url]
        return self._template

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _open(self, folder):
        external = os.environ.get("SAYSO_TEST_DATABASE")
        self._admin_url = external or await self._stack.enter_async_context(embedded_postgres(folder))
        self._admin = await self._stack.enter_async_context(connected(self._admin_url))
        if not external:
            # Flushing guards only against a power cut, and would make each new database several times dearer.
            await self._admin.execute("ALTER SYSTEM SET fsync = off")
            await self._admin.execute("SELECT pg_reload_conf()")

    @staticmethod
    async def _migrate(url):
        async with connected(url) as connection:
            await migrate(connection)
            await connection.execute("VACUUM FREEZE")  # or each copy would check and rewrite the catalog's new rows
        async with connected(url):
            pass  # A connection leaves a cache of the catalog behind, which the copies inherit.


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    databases = Databases()
    try:
        databases.open(tmp_path_factory.mktemp("postgres"))
        yield databases
    finally:
        databases.close()


@pytest.fixture(scope="session")
def new_database(databases):
    """`new_database()` gives the URL of a migrated database that lasts until the session ends."""
    return databases.create


@pytest.fixture
def database_url(databases):
    """The URL of a migrated database for this test alone."""
    url = databases.create()
    yield url
    databases.drop(url)
