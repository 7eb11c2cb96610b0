"""Remembers that Postgres refuses writes. Reads go on working then, so no other check would notice."""

import logging
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from time import monotonic

import asyncpg

from sayso_storage.db.errors import CannotWrite

DISK_FULL = "the database's disk is full"
READ_ONLY = "the database is read-only"
TRIAL_SECONDS = 1

_CAUSES = {asyncpg.DiskFullError: DISK_FULL, asyncpg.ReadOnlySQLTransactionError: READ_ONLY}
_LEAST_FREE = 2**20
LOG_SEGMENT = 16 * 2**20  # Postgres stops when it has no room for the next file of its write-ahead log

log = logging.getLogger(__name__)


def is_full(folder: Path, needed: int = _LEAST_FREE) -> bool:
    """For an account other than root, as Postgres's always is."""
    with suppress(OSError):
        disk = os.statvfs(folder)
        return disk.f_bavail * disk.f_frsize < needed or (disk.f_files > 0 and disk.f_favail == 0)
    return False


class Writability:
    def __init__(self, try_writing: Callable[[], Awaitable[None]], folder: Path | None) -> None:
        """`folder` holds the data, if that is on this machine."""
        self._try_writing = try_writing
        self._folder = folder
        self._cause: str | None = None
        self._next_trial = 0.0

    def explain(self, error: BaseException | None) -> CannotWrite | None:
        """Why a call failed, if it is for a lasting refusal of writes. Give None if Postgres is known to be away."""
        cause = next((cause for kind, cause in _CAUSES.items() if isinstance(error, kind)), None)
        if cause is None and self._folder and is_full(self._folder, LOG_SEGMENT):
            cause = DISK_FULL
        return self._refusal(cause) if cause else None

    async def require(self) -> None:
        """Raise `CannotWrite` until a write works again. Nothing is written unless one has failed."""
        if self._folder and is_full(self._folder):
            raise self._refusal(DISK_FULL)
        if self._cause is None:
            return
        if monotonic() < self._next_trial:
            raise CannotWrite(self._cause)
        self._next_trial = monotonic() + TRIAL_SECONDS
        await self._try_writing()
        self._cause = None
        log.warning("The database takes writes again.")

    def _refusal(self, cause: str) -> CannotWrite:
        if cause != self._cause:
            log.error("Nothing can be stored, because %s.", cause)
        self._cause = cause
        return CannotWrite(cause)
