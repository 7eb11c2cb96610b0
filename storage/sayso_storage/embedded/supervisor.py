"""Decides which process runs the server for a folder, and keeps that server up.

Two locks settle it. `gate.lock` is held by the one gate that may use the folder. `server.lock` is held by whoever
runs the server and by each of the server's processes, so it is free only when the last of them has gone.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from sayso_storage.db.errors import DatabaseUnavailable, StorageError
from sayso_storage.embedded.lock import POLL_SECONDS, FileLock
from sayso_storage.embedded.server import Server, read_postmaster

logger = logging.getLogger(__name__)

_GATE_LOCK_SECONDS = 0.5  # outlasts a gate that was just killed, or a command looking at the lock
_SERVER_LOCK_SECONDS = 60
_WATCH_SECONDS = 0.25
_RETRY_SECONDS = 2


@asynccontextmanager
async def embedded_postgres(folder: Path, *, share: bool = False) -> AsyncIterator[str]:
    """Run Postgres on the data in `folder`, creating it on first use, and yield its URL.

    With `share`, a running gate's server is used instead, if there is one. Without it, a running gate is an error.
    """
    async with AsyncExitStack() as stack:
        try:
            url = await _open(stack, _private_folder(folder), share)
        except OSError as error:
            raise StorageError(f"The embedded Postgres cannot use {folder}: {error}") from error
        yield url


def running_gates_url(folder: Path) -> str | None:
    """The URL of a running gate's server, which is another after each of its starts."""
    with FileLock(folder / "gate.lock") as gate_lock:
        postmaster = read_postmaster(folder) if gate_lock.is_held_elsewhere() else None
    return postmaster.url if postmaster and postmaster.ready else None


def _private_folder(folder: Path) -> Path:
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder.resolve()


async def _open(stack: AsyncExitStack, folder: Path, share: bool) -> str:
    gate_lock = stack.enter_context(FileLock(folder / "gate.lock"))
    if not share and not await gate_lock.acquire_within(_GATE_LOCK_SECONDS):
        raise StorageError(f"Another gate is already running on {folder}. Stop it, or set another SAYSO_HOME.")

    # Only a gate's server is shared. One that is shutting down, or is another command's, would vanish under us.
    server_lock = stack.enter_context(FileLock(folder / "server.lock"))
    deadline = time.monotonic() + _SERVER_LOCK_SECONDS
    while not server_lock.try_acquire():
        if share and (url := running_gates_url(folder)):
            return url
        if time.monotonic() > deadline:
            raise DatabaseUnavailable(f"Another command is still using the database in {folder}. Try again later.")
        await asyncio.sleep(POLL_SECONDS)

    server = Server(folder, server_lock)
    stack.push_async_callback(server.close)
    await server.prepare()
    url = await server.start()
    stack.callback(asyncio.create_task(_keep_up(server)).cancel)
    return url


async def _keep_up(server: Server) -> None:
    while True:
        await asyncio.sleep(_WATCH_SECONDS)
        if not server.running:
            logger.warning("The embedded Postgres has stopped; starting it again")
        elif server.swept:
            logger.warning("Something has removed the embedded Postgres's socket folder from /tmp; making it again")
        else:
            continue
        try:
            await server.restart()
        except (StorageError, OSError) as error:
            logger.error("%s", error)
            await asyncio.sleep(_RETRY_SECONDS)
