"""Lets a hook that is interrupted find out whether another hook waits on the same request.

Equal calls of one session share a request, and each has a process of its own on this machine. Each process holds a
shared lock on one byte of an empty file, at an offset that stands for the call. The system releases it on exit.
"""

import fcntl
import os
from contextlib import suppress

from sayso.home import home

_LOCK_FILE = "hook-waiters.lock"


class Waiter:
    def __init__(self, call_digest: str) -> None:
        """Make one before submitting, so that no process is on the request without holding the lock."""
        self._offset = int(call_digest[-15:], 16)
        self._file: int | None = None
        with suppress(OSError, RuntimeError):  # The state folder may be read-only, or there may be no home at all.
            home().mkdir(mode=0o700, parents=True, exist_ok=True)
            file = os.open(home() / _LOCK_FILE, os.O_RDWR | os.O_CREAT, 0o600)
            fcntl.lockf(file, fcntl.LOCK_SH, 1, self._offset)
            self._file = file

    def leave(self) -> bool:
        """Whether this was surely the last waiter. If so, an equal call waits until this process has ended."""
        if self._file is None:
            return False
        try:
            # Unlock first: otherwise two hooks that leave together would each see the other, and neither withdraw.
            fcntl.lockf(self._file, fcntl.LOCK_UN, 1, self._offset)
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, self._offset)
        except OSError:
            return False
        return True
