"""Tells a data folder from a copy of it.

A witness is an empty file that is named after its own inode and time of birth. A copy has the name but neither of the
two, while a restart, a `chown` or a move on the same disk changes none. It is replaced as the data moves on, so an
older copy that is poured over the folder has to make its witness anew, and is noticed too.
"""

import ctypes
import os
import struct
from pathlib import Path

_DRAFT = "draft"

# See statx(2): Python's `stat` has no time of birth on Linux.
_STATX = getattr(ctypes.CDLL(None), "statx", None)
_AT_FDCWD = -100
_STATX_BTIME = 0x800
_STATX_BYTES = 256
_MASK_AND_BTIME = struct.Struct("=I76xqI")


class Witness:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def is_copy(self) -> bool:
        """False for a folder that has never had a witness."""
        if not self._folder.exists():
            return False
        files = self._files()
        try:
            return not files or any(file.name != _identity(file) for file in files)
        except FileNotFoundError:  # a running gate has just renewed it
            return False

    def renew(self) -> None:
        """Declare the folder the original, and every copy so far a copy."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        earlier, draft = self._files(), self._folder / _DRAFT
        draft.unlink(missing_ok=True)
        draft.touch(mode=0o600)
        newest = draft.rename(self._folder / _identity(draft))
        for file in set(earlier) - {newest}:
            file.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        return [file for file in self._folder.iterdir() if file.name != _DRAFT and not file.name.startswith(".")]


def _identity(file: Path) -> str:
    """Without the device, whose number can change at a reboot."""
    birth, status = _birth_on_linux(file), file.stat()
    return f"{status.st_ino}-{birth or getattr(status, 'st_birthtime', 0)}"


def _birth_on_linux(file: Path) -> str | None:
    """It tells apart the files that have had one inode number in turn."""
    answer = ctypes.create_string_buffer(_STATX_BYTES)
    if _STATX is None or _STATX(_AT_FDCWD, os.fsencode(file), 0, _STATX_BTIME, answer) != 0:
        return None
    mask, seconds, nanoseconds = _MASK_AND_BTIME.unpack_from(answer)
    return f"{seconds}.{nanoseconds:09}" if mask & _STATX_BTIME else None
