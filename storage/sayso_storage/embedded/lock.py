"""File locks that the kernel releases when their last holder ends, however it ends."""

import asyncio
import fcntl
import os
import time
from pathlib import Path
from typing import Self

POLL_SECONDS = 0.003


class FileLock:
    """A lock on `path`, open for the length of a `with` block. A child that inherits `descriptor` holds it too."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDONLY | os.O_CREAT | os.O_NOFOLLOW, 0o644)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def try_acquire(self) -> bool:
        try:
            fcntl.flock(self.descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    async def acquire_within(self, seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not self.try_acquire():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(POLL_SECONDS)
        return True

    def is_held_elsewhere(self) -> bool:
        if not self.try_acquire():
            return True
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)
        return False
