"""A Postgres primary with a synchronous standby, both real servers."""

import asyncio
import os
import shutil
import signal
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, Self

import asyncpg
import psutil

from sayso_storage.embedded import binaries, embedded_postgres
from sayso_storage.embedded.programs import DATA
from sayso_storage.embedded.server import Postmaster, read_postmaster

_SETTINGS = {
    "max_wal_size": "256MB",  # bounds the disk, and the time that crash recovery takes
    "wal_keep_size": "256MB",
    "wal_retrieve_retry_interval": "50ms",  # commits wait until the standby is back after a restart
    "dynamic_shared_memory_type": "mmap",  # so that a killed server leaves nothing outside its folder
}
_IS_SYNCHRONOUS = "SELECT count(*) = 1 FROM pg_stat_replication WHERE state = 'streaming' AND sync_state = 'sync'"
_PATIENCE = 120
_POLL_SECONDS = 0.05


@dataclass(frozen=True)
class _Server:
    folder: Path
    url: str
    running: AsyncExitStack  # until it is closed, a server that stops is started again

    @property
    def postmaster(self) -> Postmaster:
        postmaster = read_postmaster(self.folder)
        assert postmaster, f"no Postgres runs in {self.folder}"
        return postmaster

    async def ask(self, *statements: str) -> Any:
        """The value of the last statement."""
        connection = await asyncpg.connect(self.url)
        try:
            return [await connection.fetchval(statement, timeout=_PATIENCE) for statement in statements][-1]
        finally:
            await connection.close()

    async def configure(self, **settings: str) -> None:
        changes = (f"ALTER SYSTEM SET {name} = '{value}'" for name, value in settings.items())
        await self.ask(*changes, "SELECT pg_reload_conf()")


class ReplicatedPostgres:
    """Use it with `async with`, and call one method at a time."""

    _primary: _Server
    _standby: _Server

    def __init__(self, folder: Path) -> None:
        self._folders = (folder / f"postgres{number}" for number in count())
        self._servers = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as self._servers:
            self._primary = await self._start(next(self._folders))
            await self._primary.configure(**_SETTINGS)
            await self.build_standby()
            self._servers = self._servers.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._servers.aclose()

    @property
    def url(self) -> str:
        """The primary's, which is another after a failover."""
        return self._primary.url

    async def ask(self, statement: str) -> Any:
        return await self._primary.ask(statement)

    async def restart(self, shutdown: signal.Signals) -> None:
        old = self._primary.postmaster
        os.kill(old.pid, shutdown)
        async with asyncio.timeout(_PATIENCE):
            while not ((new := read_postmaster(self._primary.folder)) and new.ready and new.pid != old.pid):  # noqa: ASYNC110
                await asyncio.sleep(_POLL_SECONDS)
        await self._standby_caught_up()

    async def fail_over(self) -> None:
        """Kill the primary, destroy its data and promote the standby, which then commits alone."""
        lost = self._primary
        _kill_all(psutil.Process(lost.postmaster.pid))
        await lost.running.aclose()
        assert await self._standby.ask("SELECT pg_promote()"), "the standby was not promoted"
        self._primary = self._standby
        await self._primary.configure(synchronous_standby_names="")
        await asyncio.to_thread(shutil.rmtree, lost.folder / DATA)

    async def build_standby(self) -> None:
        """Copy the primary while it serves. From the return on, no commit is acknowledged before the copy has it."""
        folder = next(self._folders)
        backup = await asyncio.create_subprocess_exec(
            binaries(folder) / "pg_basebackup",
            *(f"--dbname={self.url}", f"--pgdata={folder / DATA}"),
            *("--write-recovery-conf", "--checkpoint=fast", "--no-sync", "--no-manifest"),
        )
        assert await backup.wait() == 0, "pg_basebackup failed"
        self._standby = await self._start(folder)
        await self._primary.configure(synchronous_standby_names="*")
        await self._standby_caught_up()

    async def _start(self, folder: Path) -> _Server:
        running = await self._servers.enter_async_context(AsyncExitStack())
        return _Server(folder, await running.enter_async_context(embedded_postgres(folder)), running)

    async def _standby_caught_up(self) -> None:
        async with asyncio.timeout(_PATIENCE):
            while not await self._primary.ask(_IS_SYNCHRONOUS):  # noqa: ASYNC110 - nothing announces it
                await asyncio.sleep(_POLL_SECONDS)
        # This commit returns once the standby has it, and so all that was committed without the standby.
        await self._primary.ask("SELECT pg_logical_emit_message(true, 'chaos', '')")


def _kill_all(postmaster: psutil.Process) -> None:
    """As the loss of a machine would. A backend that outlived the rest could show what the standby never got."""
    postmaster.suspend()
    for process in (*postmaster.children(), postmaster):
        with suppress(psutil.NoSuchProcess):
            process.kill()
