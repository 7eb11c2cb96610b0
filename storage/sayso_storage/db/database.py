"""The connection pool. Every way of losing Postgres leaves here as one error.

It is not asyncpg's pool, which closes, cancels and rolls back politely, and so waits for ever on a silent connection.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from time import monotonic
from typing import Any, NoReturn

import asyncpg

from sayso_gate.model.keys import DataKey
from sayso_storage.db.breaker import Breaker
from sayso_storage.db.connecting import CONNECT_SECONDS, connect
from sayso_storage.db.errors import DatabaseUnavailable, DatabaseUnused, StorageError
from sayso_storage.db.migrate import migrate, missing_migrations, read_migrations
from sayso_storage.db.writability import Writability

POOL_SIZE = 10
STATEMENT_SECONDS = 10
IDLE_SECONDS = 120  # a firewall may forget a quiet connection without telling either end
COLLISION_RETRIES = 2

CONNECTION_LOST = (
    OSError,  # includes TimeoutError
    asyncpg.PostgresConnectionError,
    asyncpg.OperatorInterventionError,
    asyncpg.InsufficientResourcesError,
    asyncpg.IdleInTransactionSessionTimeoutError,
    asyncpg.ReadOnlySQLTransactionError,  # a failover left us on a standby
    asyncpg.InternalClientError,
    asyncpg.InterfaceError,
)
_COLLISIONS = (asyncpg.DeadlockDetectedError, asyncpg.SerializationError, asyncpg.LockNotAvailableError)
_FAILURES = (*_COLLISIONS, *CONNECTION_LOST)


class _Connection(asyncpg.Connection):
    def _get_unique_id(self, prefix: str) -> str:
        """A cursor's statement is always named. Behind a pooler, other processes' names share its server session."""
        return f"sayso_{prefix}_{secrets.token_hex(8)}"


class _Checkout:
    """One use of a connection. A lone statement needs no `interrupt`, since it fails once its connection is cut."""

    __slots__ = ("aborted", "connection", "has_slot", "interrupt", "started", "timer")

    def __init__(self, seconds: float | None) -> None:
        self.started = monotonic()
        self.timer = asyncio.get_running_loop().call_later(seconds, self.abort) if seconds else None
        self.interrupt: asyncio.Timeout | None = None
        self.connection: asyncpg.Connection[Any] | None = None
        self.has_slot = self.aborted = False

    @asynccontextmanager
    async def interruptible(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(None) as self.interrupt:
                yield
        finally:
            self.interrupt = None

    def abort(self) -> None:
        self.aborted = True
        if self.connection:
            self.connection.terminate()  # first, or the rollback of an interrupted transaction would wait on it
        if self.interrupt and not self.interrupt.expired():
            self.interrupt.reschedule(0)


class Database:
    data_key: DataKey  # set once the keyring, which is itself read through this pool, has been opened

    def __init__(self, url: str, *, behind_pooler: bool, folder: Path | None = None) -> None:
        self.url = url
        self.behind_pooler = behind_pooler  # then nothing outlives a transaction: no prepared statement, no LISTEN
        self.breaker = Breaker(self._probe, self._oldest_call, self.drop_connections)
        self.folder = folder  # of an embedded server
        self.writability = Writability(self._try_writing, folder)
        self._free = asyncio.Semaphore(POOL_SIZE)
        self._idle: list[tuple[asyncpg.Connection[Any], float]] = []  # each with the start of its last use
        self._calls: dict[_Checkout, None] = {}  # oldest first

    @asynccontextmanager
    async def connection(self, seconds: float | None = STATEMENT_SECONDS) -> AsyncIterator["asyncpg.Connection[Any]"]:
        """A connection for at most `seconds`, the wait for it included."""
        call = self._begin(seconds)
        try:
            async with call.interruptible():
                yield await self._check_out(call)
                self._check_in(call)
        except _FAILURES as error:
            self._raise_for(call, error)
        finally:
            self._end(call)

    async def fetch(self, sql: str, *args: object) -> list[asyncpg.Record]:
        retries = COLLISION_RETRIES
        while True:
            call = self._begin(STATEMENT_SECONDS)
            try:
                if not self._free.locked() and (connection := self._take_idle()):
                    call.connection = connection
                    call.has_slot = await self._free.acquire()  # at once
                else:
                    async with call.interruptible():
                        connection = await self._check_out(call)
                rows = await connection.fetch(sql, *args)
                self._check_in(call)
                return rows
            except _FAILURES as error:
                if not retries or not isinstance(error, _COLLISIONS):
                    self._raise_for(call, error)
                retries -= 1
            finally:
                self._end(call)

    async def value(self, sql: str, *args: object) -> Any:
        """The first column of the first row, if there is one."""
        rows = await self.fetch(sql, *args)
        return rows[0][0] if rows else None

    def drop_connections(self) -> None:
        """Hang up, and fail the calls that are under way."""
        self._drop_idle()
        for call in self._calls:
            call.abort()

    def _begin(self, seconds: float | None) -> _Checkout:
        if self.breaker.tripped:
            raise self.writability.explain(None) or DatabaseUnavailable("the database is not answering")
        call = _Checkout(seconds)
        self._calls[call] = None
        return call

    async def _check_out(self, call: _Checkout) -> "asyncpg.Connection[Any]":
        call.has_slot = await self._free.acquire()
        call.connection = self._take_idle() or await self._connect()
        return call.connection

    def _check_in(self, call: _Checkout) -> None:
        if call.connection and not call.connection.is_closed() and not call.connection.is_in_transaction():
            self._idle.append((call.connection, call.started))
            call.connection = None
        self.breaker.answers += 1

    def _end(self, call: _Checkout) -> None:
        del self._calls[call]
        if call.timer:
            call.timer.cancel()
        if call.has_slot:
            self._free.release()
        if call.connection:  # whatever state it was left in, nobody inherits it
            call.connection.terminate()

    def _raise_for(self, call: _Checkout, error: BaseException) -> NoReturn:
        if isinstance(error, _COLLISIONS):
            raise DatabaseUnavailable(f"the database is busy ({type(error).__name__})") from error
        if isinstance(error, ValueError):  # asyncpg files a bad argument under InterfaceError too
            raise error
        self.breaker.last_call_failed = True
        self._drop_idle()  # they have probably met the same fate
        cause = TimeoutError if call.aborted else type(error)
        silence = DatabaseUnavailable(f"the database is not answering ({cause.__name__})")
        raise self.writability.explain(error) or silence from error

    def _drop_idle(self) -> None:
        while self._idle:
            self._idle.pop()[0].terminate()

    def _take_idle(self) -> "asyncpg.Connection[Any] | None":
        while self._idle:
            connection, last_used = self._idle.pop()
            if monotonic() - last_used < IDLE_SECONDS and not connection.is_closed():
                return connection
            connection.terminate()
        return None

    async def _connect(self) -> "asyncpg.Connection[Any]":
        try:
            return await _connect(self.url, prepare=not self.behind_pooler)
        except asyncpg.PostgresError as error:  # such as a changed password, or a database that is being restored
            raise ConnectionRefusedError(type(error).__name__) from error

    async def _try_writing(self) -> None:
        """A row could fit in a page that is already on the disk, so this takes a new megabyte, and gives it back."""
        with suppress(asyncpg.InsufficientPrivilegeError):  # then the next write that fails will tell
            async with self.connection() as connection:
                await connection.execute(
                    f"""BEGIN;
                        CREATE UNLOGGED TABLE trial_{secrets.token_hex(8)} AS
                        SELECT repeat('x', 1000) FROM generate_series(1, 1000);
                        ROLLBACK"""
                )

    def _oldest_call(self) -> float:
        return next((monotonic() - call.started for call in self._calls), 0)

    async def _probe(self) -> bool:
        try:
            await _is_pooler(self.url)
        except asyncpg.TooManyConnectionsError:  # it is there, and the connections that we have still work
            return True
        except (asyncpg.PostgresError, *CONNECTION_LOST):
            return False
        return True


@contextmanager
def first_connection() -> Iterator[None]:
    """Turns a failure to connect into a message for whoever wrote the URL."""
    try:
        yield
    except ValueError:  # its text may quote the password
        raise StorageError("database: write a URL like postgresql://USER:PASSWORD@HOST:5432/NAME") from None
    except (asyncpg.PostgresError, *CONNECTION_LOST) as error:
        raise StorageError(f"database: cannot connect: {str(error) or type(error).__name__}") from None


@asynccontextmanager
async def open_database(url: str, *, upgrade: bool = False, folder: Path | None = None) -> AsyncIterator[Database]:
    """Only with `upgrade` is the schema changed. Otherwise a newer command would pull it from under a running gate.

    `folder` holds the data of an embedded server.
    """
    with first_connection():
        database = Database(url, behind_pooler=await _is_pooler(url), folder=folder)
    watching = asyncio.create_task(database.breaker.watch())
    try:
        async with database.connection(seconds=None) as connection:
            await (migrate(connection) if upgrade else _require_schema(connection))
        yield database
    finally:
        watching.cancel()
        database.breaker.tripped = True
        database.drop_connections()
        await asyncio.wait([watching])


async def _require_schema(connection: "asyncpg.Connection[Any]") -> None:
    migrations = read_migrations()
    missing = await missing_migrations(connection, migrations)
    if len(missing) == len(migrations):
        raise DatabaseUnused
    if missing:
        raise StorageError(
            "The database is an older release's. Restart the gate with this release's `sayso serve`, which upgrades it."
        )


async def _connect(url: str, *, prepare: bool) -> "asyncpg.Connection[Any]":
    return await connect(url, statement_cache_size=100 if prepare else 0, connection_class=_Connection)


async def _is_pooler(url: str) -> bool:
    """Asks over a new connection. A pooler greets its clients with a process id of its own invention."""
    connection = await _connect(url, prepare=False)
    try:
        process_id: int = await connection.fetchval("SELECT pg_backend_pid()", timeout=CONNECT_SECONDS)
        return process_id != connection.get_server_pid()
    finally:
        connection.terminate()
